"""Files written by earlier releases. If this fails, a change has broken people's models or runs."""

import dataclasses
import json
import shutil

import make_preset_fixtures as presets
import numpy as np
import pytest
from make_format_fixture import FIXTURES, answers, tree_answers
from toy_task import ToyConfig, ToyTask
from training_scenarios import flat

from dc_tf import saving
from dc_tf.cli import train
from dc_tf.cli.main import main
from dc_tf.errors import InputError
from dc_tf.training import checkpoints, loop, runs

pytestmark = pytest.mark.usefixtures("unoptimised_graphs")


@pytest.mark.parametrize("version", range(1, saving.FORMAT_VERSION + 1))
def test_a_stored_model_opens_and_gives_the_same_answers(version):
    folder = FIXTURES / f"model_format_{version}"
    network, stored = saving.load(folder / "model.keras", "float32"), np.load(folder / "answers.npz")
    assert network.part_names == ("back", "seat", "leg", "arm")
    for name, answer in answers(network, stored["voxels"]).items():
        assert stored[name].std() > 0
        np.testing.assert_allclose(answer, stored[name], atol=1e-3)


def test_a_stored_tree_model_opens_and_gives_the_same_answers():
    folder = FIXTURES / "model_format_1"
    stored = np.load(folder / "tree_answers.npz")
    for name, answer in tree_answers(saving.load(folder / "tree.keras", "float32")).items():
        assert stored[name].std() > 0
        np.testing.assert_allclose(answer, stored[name], atol=1e-3)


@pytest.mark.parametrize("version", range(1, checkpoints.FORMAT_VERSION + 1))
def test_a_stored_run_resumes(tmp_path, version):
    folder, config = FIXTURES / f"checkpoint_format_{version}", ToyConfig(dropout=0.0)
    shutil.copytree(folder / "run", tmp_path, dirs_exist_ok=True)
    loop.train(ToyTask(config), config, tmp_path)
    finished = checkpoints.read(tmp_path / runs.CHECKPOINT)
    assert finished.progress.resumes == 1
    np.testing.assert_allclose(flat(finished.weights), np.load(folder / "resumed.npy"), atol=1e-4)


@pytest.mark.parametrize("preset", ["fast", "paper", "tree-fast", "tree-paper"])
def test_a_stored_run_keeps_its_settings_whatever_the_presets_become(tmp_path, monkeypatch, preset):
    stored, resumed = json.loads((FIXTURES / "presets-0.1.0.json").read_text())[preset], []

    def stop(flags, config, *_):
        resumed.append(config)
        raise InputError("far enough")

    monkeypatch.setattr(train, "_data", stop)
    runs.write_json(tmp_path / runs.RECORD, dataclasses.asdict(runs.Record(stored, "", {})))
    main(["train", f"--workdir={tmp_path}"])
    (config,) = resumed
    newer = [field for field in dataclasses.fields(config) if field.name not in stored]
    assert dataclasses.asdict(config) == stored | {field.name: field.metadata["before"] for field in newer}


def test_a_stored_run_of_an_unchanged_preset_resumes_under_that_preset():
    stored = json.loads((FIXTURES / "presets-0.1.0.json").read_text())["tree-paper"]
    config, recorded = train._PRESETS["tree-paper"], runs.Record(stored, "", {})
    runs.check_config(FIXTURES, recorded, config)
    assert recorded.settings(config) == dataclasses.asdict(config) | {"mirror": "always"}
    with pytest.raises(InputError, match="seed is 0 there and 1 here"):
        runs.check_config(FIXTURES, recorded, dataclasses.replace(config, seed=1))


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(FIXTURES / "presets-445c467.tar.xz", folder)
    yield folder
    shutil.rmtree(folder)  # The paper's networks unpack to hundreds of megabytes.


@pytest.mark.parametrize("name", presets.RUNS)
def test_every_released_preset_and_variant_opens_and_gives_the_same_answers(released, name):
    network, stored = (
        saving.load(released / name / "model.keras", "float32"),
        np.load(released / name / "answers.npz"),
    )
    for key, answer in presets.answers(network).items():
        assert stored[key].std() > 0, key
        np.testing.assert_allclose(answer, stored[key], atol=1e-3, rtol=1e-3)
    checkpoint = checkpoints.arrays(released / name / "run" / runs.CHECKPOINT, "weights")
    for weight, array in zip(network.weights, checkpoint, strict=True):
        assert np.array_equal(weight, array)


def test_a_released_run_of_the_papers_method_resumes(released, monkeypatch, unvalidated):
    monkeypatch.setattr(train, "_data", lambda *_: None)
    monkeypatch.setattr(train, "_task", lambda config, *_: presets.task_of(config))
    assert main(["train", f"--workdir={released / 'paper' / 'run'}"]) == 0
    progress = json.loads((released / "paper" / "run" / runs.SUMMARY).read_bytes())
    assert (progress["resumes"], progress["steps"]) == (1, 3)
