"""Starting from a trained model, and mirroring in the task."""

import dataclasses
import json

import numpy as np
import pytest
from labelled_sources import make_folder

from dc_tf import hardware
from dc_tf.cli.main import main
from dc_tf.config import PRESETS, Config
from dc_tf.datasets.generated import generated_shapes
from dc_tf.datasets.shapes import Split
from dc_tf.errors import InputError
from dc_tf.parts import inheriting
from dc_tf.training import loop, runs, starting
from dc_tf.training.composite_task import CompositeTask

SHAPES = generated_shapes((6, 1, 1))


def relabelled(part_names, change):
    splits = {name: Split(change(split.labels), split.shape_ids) for name, split in SHAPES.splits.items()}
    return dataclasses.replace(SHAPES, category="stool", part_names=part_names, splits=splits)


@pytest.mark.parametrize(
    ("part_names", "table"),
    [(("arm", "foot", "back", "seat"), [0, 3, 4, 2, 1]), (("rest", "foot", "seat"), [0, 1, 3, 2, 0])],
)
def test_other_parts_begin_as_good_as_those_they_are_like(part_names, table, chair, capsys):
    data = relabelled(part_names, np.array(table, np.uint8).take)
    task = CompositeTask(Config(init="chair", pose_steps=0, **starting.sizes_of("chair")), data)
    with hardware.precision_scope():
        task.start(network := task.network())
    assert "foot from its leg" in capsys.readouterr().err
    assert not np.any(network.pose_finder.logits.kernel) and not network.prior.fitted

    true = data.splits["train"].labels[:2]
    voxels = (true > 0).astype("float32")
    assert (np.asarray(network.segment(voxels)) == true)[true > 0].mean() > 0.85
    ours, theirs = (np.asarray(n.composer(n.decompose(voxels))) > 0.5 for n in (network, chair.network))
    chosen = inheriting.forebears(part_names, chair.network, true)
    assert (ours & theirs[:, chosen]).sum() / (ours | theirs[:, chosen]).sum() > 0.85


def test_a_segmenter_of_another_width_starts_from_nothing_and_the_rest_is_inherited(chair):
    sizes = starting.sizes_of("chair") | {"segmenter_width": 4}
    task = CompositeTask(Config(init="chair", generated_share=0, **sizes), SHAPES)
    task.start(network := task.network())
    assert network.decomposer.segmenter.count_params() < 20_000
    assert np.any(network.pose_finder.local.kernel)  # Zeros, as in a model that has none, would never learn.
    for ours, theirs in zip(network.composer.weights, chair.network.composer.weights, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_model_of_other_sizes_is_refused_by_name(chair):
    task = CompositeTask(Config(init="chair", width=2, code_channels=1, generated_share=0), SHAPES)
    with pytest.raises(
        InputError, match=r"cannot start from chair: its code_channels is \d+, and here it is 1"
    ):
        task.start(task.network())


def test_the_nearest_model_cuts_most_like_the_labels(chair, monkeypatch):
    blank = type(chair.network)(["a", "b"], width=2, code_channels=1)
    tried = []
    monkeypatch.setattr(starting.loading, "bundled", lambda: starting.CATEGORIES)
    monkeypatch.setattr(
        starting, "_network", lambda name: tried.append(name) or (chair.network if name == "chair" else blank)
    )
    stools = relabelled(("a", "b", "c", "d"), np.copy)
    assert starting.nearest_bundled(stools) == tried[0] == "chair" and len(tried) == 3
    assert starting.nearest_bundled(dataclasses.replace(stools, category="table")) == "table"
    assert starting.nearest_bundled(dataclasses.replace(stools, resolution=64)) is None


def test_own_shapes_are_tuned_by_default_and_the_same_command_resumes(tmp_path, monkeypatch):
    configs = []

    def train(task, config, workdir, strategy, origin, data):
        configs.append(config)
        with runs.claimed(workdir, config, task.data_checksum, origin):
            return workdir

    monkeypatch.setattr(loop, "train", train)
    monkeypatch.setattr(starting, "nearest_bundled", lambda _: "bench")
    monkeypatch.setattr(starting, "sizes_of", lambda _: {"width": 20})
    monkeypatch.chdir(make_folder(tmp_path / "mine").parent)
    for words in (
        ["--source=mine", "--seed=3"],
        *[["--dataset=mine", "--config=fast", "--workdir=full"]] * 2,
        ["--dataset=mine", "--init=none", "--workdir=none"],
        ["--dataset=mine", "--width=8", "--workdir=narrow"],
    ):
        assert main(["train", "--data_dir=data", *words]) == 0
    full = Config(init="bench", width=20)
    tuned = dataclasses.replace(PRESETS["tune"], init="bench", width=20, seed=3)
    assert configs == [tuned, full, full, Config(init="none"), Config(width=8)]
    assert json.loads((tmp_path / "runs/mine" / runs.RECORD).read_text())["config"]["init"] == "bench"


@pytest.mark.parametrize("share", [0.0, 1.0])
def test_left_stays_left_in_training_and_a_stored_run_mirrors_as_it_did(share):
    at_plus_x = np.arange(32)[:, None, None] >= 16
    data = relabelled(
        ("back", "seat", "right", "arm", "left"), lambda a: np.where((a == 3) & at_plus_x, 5, a)
    )
    config = Config(augmented_share=share)
    stored = {name: value for name, value in dataclasses.asdict(config).items() if name != "mirror"}

    def are_on_their_sides(config):
        task = CompositeTask(config, data)
        labels = task.batch(task.stages[-1], 12, np.random.default_rng(0))["labels"]
        return [np.argwhere(shape == 5)[:, 0].mean() > 16 for shape in labels]

    assert all(are_on_their_sides(config))
    assert not all(are_on_their_sides(Config(**runs.Record(stored, "", {}).settings(config))))
