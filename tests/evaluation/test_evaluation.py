"""The metrics, the draws, and the commands that report them."""

import importlib.util
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dc_tf.cli.main import main
from dc_tf.datasets import loading
from dc_tf.datasets.generated import generated_shapes
from dc_tf.evaluation import classifier, scores
from dc_tf.metrics import draws
from dc_tf.metrics import grids as metrics


def blocks(*boxes):
    labels = np.zeros((1, 32, 32, 32), "uint8")
    for part, box in boxes:
        labels[0][box] = part
    return labels


def test_miou_leaves_out_empty_space_and_parts_that_neither_has():
    true = blocks((1, np.s_[:4, :4, :4]), (3, np.s_[8:12, :4, :4]))
    half = blocks((1, np.s_[:2, :4, :4]), (3, np.s_[8:10, :4, :4]))
    assert metrics.mean_iou(half, true)[0] == 0.5
    assert metrics.mean_iou(half + blocks((4, np.s_[20, 20, 20])), true)[0] == pytest.approx(1 / 3)


def test_part_miou_is_of_the_decoders_own_parts_and_fidelity_forgives_proportions(chair):
    shapes = generated_shapes((3, 1, 1)).splits["train"].labels
    codes = chair.decompose(shapes > 0)
    own, others = (scores.canonical_iou(chair, codes, true) for true in (shapes, np.roll(shapes, 1, 0)))
    assert own.mean() > 0.5 > others.mean()
    true, squat = blocks((1, np.s_[:8, :4, :4])), blocks((1, np.s_[:8, :2, :4]))
    assert metrics.fidelity(squat, true, np.zeros((1, 1), int))[0] == 1
    assert metrics.fidelity(true * 0, true, np.zeros((1, 1), int))[0] == 0


def test_connectivity_and_symmetry():
    by_a_corner = blocks((1, np.s_[15, 0, 0]), (2, np.s_[16, 1, 1]))
    assert metrics.connected(by_a_corner)[0]
    assert not metrics.connected(by_a_corner, 6)[0]
    assert not metrics.connected(blocks())[0]
    assert metrics.symmetry(by_a_corner)[0] == 1 - 4 / 32**3


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(4, 30), st.integers(2, 4), st.integers(0, 100))
def test_a_swap_changes_one_part_and_a_mix_all(count, parts, seed):
    rng = np.random.default_rng(seed)
    assert ((draws.swaps(count, parts, rng) != np.arange(count)[:, None]).sum(axis=1) == 1).all()
    mixes = draws.mixes(count, parts, rng)
    assert all(len(set(row)) == parts for row in mixes)
    np.testing.assert_array_equal(np.sort(mixes, axis=0), draws.reconstructions(count, parts))


def test_the_interval_matches_the_standard_error():
    found = scores.interval(np.tile([0.0, 1.0], 200))
    assert found == pytest.approx({"mean": 0.5, "low": 0.451, "high": 0.549}, abs=0.006)


def test_the_classifier_learns_to_tell_naive_mixes(tmp_path):
    shapes = generated_shapes((64, 16, 32), resolution=16)
    judge = classifier.trained_classifier(shapes, tmp_path, steps=200)
    assert judge.accuracy(shapes.splits["test"].labels) > 0.65


@pytest.fixture
def few_shapes(monkeypatch):
    shapes = generated_shapes((8, 4, 5))
    shapes.splits["train"].labels[0] = shapes.splits["test"].labels[0]
    monkeypatch.setattr(loading, "load_shapes", lambda *_, **__: shapes)
    monkeypatch.setattr(scores, "SAMPLES", 16)


@pytest.mark.usefixtures("few_shapes", "coarse_pictures")
def test_evaluate_writes_every_column_and_its_sheets(chair, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("dc_tf.models.loading.load", lambda *_: chair)
    judge = ["--classifier_dir", str(tmp_path / "judge"), "--classifier_steps", "2"]
    assert main(["evaluate", "--out", str(tmp_path / "out"), "--draws", "2", *judge]) == 0
    result = json.loads((tmp_path / "out/scores.json").read_text())
    assert result["twins"] == 1
    for group in (result["all"], result["without_twins"]):
        assert group["reconstruction"]["miou"]["low"] > 0.6
        for edit in ("reconstruction", "swap", "mix"):
            assert {"connectivity", "connectivity_6", "classifier", "symmetry"} <= set(group[edit])
    assert sum(result["projections"]["effective_ranks"].values()) == pytest.approx(192, abs=4)
    pictures = {path.stem for path in (tmp_path / "out").glob("*.png")}
    assert {"mix", "mix_worst", "interpolation", "latent_space", "projections", "samples"} <= pictures
    assert "mIoU (parts)" in capsys.readouterr().out


@pytest.mark.usefixtures("few_shapes", "unoptimised_graphs", "unvalidated")
def test_the_table_command_resumes(tmp_path, capsys):
    spec = importlib.util.spec_from_file_location("table", Path(__file__).parents[2] / "experiments/table.py")
    table = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(table)
    budget = tmp_path / "budget.toml"
    budget.write_text("width=8\npose_steps=0\npart_steps=1\ngenerated_share=0")
    table.TRAINED["segmentation_stn"].changes["placement_steps"] = 1
    options = [f"--workdir={tmp_path}", f"--budget={budget}", f"--classifier_dir={tmp_path}", "--draws=1"]
    table.FLAGS(["table", "--rows=naive,segmentation_stn", "--classifier_steps=2", *options])
    table.main()
    first, written = (
        (tmp_path / "table.md").read_text(),
        {p: p.stat().st_mtime_ns for p in tmp_path.rglob("*-draws-2.json")},
    )
    table.main()
    assert "Naive placement" in first
    assert first in capsys.readouterr().out
    assert len(written) == 2
    assert written == {path: path.stat().st_mtime_ns for path in written}
