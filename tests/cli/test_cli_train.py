"""dc-tf train, on the real model at a tiny size."""

import dataclasses
import json
import signal
import subprocess
import sys

import pytest
from toy_task import ToyConfig, ToyTask
from training_scenarios import tiny_shapes

import dc_tf
from dc_tf.cli import train
from dc_tf.cli.main import main
from dc_tf.config import PRESETS
from dc_tf.datasets import loading
from dc_tf.training import runs
from dc_tf.training.step import TrainingStep

TINY = "width = 4\ncode_channels = 2\nbatch_size = 4\npose_steps = 2\npart_steps = 0\ncycle_steps = 0\n"


@pytest.mark.usefixtures("unoptimised_graphs", "unvalidated")
def test_a_run_stopped_by_sigterm_resumes_from_its_folder_alone(tmp_path, monkeypatch, capsys):
    asked = []
    monkeypatch.setattr(loading, "load_shapes", lambda *origin, **_: asked.append(origin) or tiny_shapes())
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiny.toml").write_text(TINY + "placement_steps = 9\n")
    start = ["train", "--config=tiny.toml", "--placement_steps=4", "--dataset=mine", "--data_dir=data"]
    assert main([*start, "--workdir=unbroken"]) == 0
    assert "model.keras: 6 steps in" in capsys.readouterr().out

    def call(self, batch, rate, step, stop, original=TrainingStep.__call__):
        if step == 1 and "jolts" in batch:
            signal.raise_signal(signal.SIGTERM)
        return original(self, batch, rate, step, stop)

    with monkeypatch.context() as patch:
        patch.setattr(TrainingStep, "__call__", call)
        assert main([*start, "--workdir=my run"]) == 130
    assert (
        "step 3 of the placement stage. To go on: dc-tf train --workdir 'my run'" in capsys.readouterr().err
    )

    monkeypatch.chdir(tmp_path / "unbroken")
    assert main(["train", "--workdir", str(tmp_path / "my run")]) == 0
    assert asked == [("mine", str(tmp_path / "data"), None)] * 2  # Resuming used the run's own shapes.
    resumed, unbroken = (dc_tf.load(tmp_path / name).network.get_weights() for name in ("my run", "unbroken"))
    assert [weight.tobytes() for weight in resumed] == [weight.tobytes() for weight in unbroken]
    assert json.loads((tmp_path / "my run" / runs.SUMMARY).read_text())["resumes"] == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--part_step=1"], "no flag --part_step"),
        (["--batch_size=many"], "batch_size"),
        (["--part_steps=-1"], "part_steps must be from 0"),
        (["--networks=slow"], "networks must be one of fast, paper"),
        (["--variant=ful"], "variant must be"),
        (["--config=slow"], "slow: is neither a preset"),
        (["--dataset=generated", "--batch_size=6"], "batch_size must be a multiple of 4"),
        (["fast"], "flags only"),
        (["--workdir="], "--workdir must name"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.setattr(loading, "load_shapes", lambda *_, **__: tiny_shapes())
    assert main(["train", f"--workdir={tmp_path / 'run'}", *words]) in (1, 2)
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not list(tmp_path.iterdir())


def test_another_runs_folder_is_refused_before_tensorflow_loads(tmp_path):
    record = runs.Record(dataclasses.asdict(PRESETS["paper"]), "", {})
    runs.write_json(tmp_path / runs.RECORD, dataclasses.asdict(record))
    program = (
        "import sys; from dc_tf.cli.main import main;"
        "print(main(['train', '--workdir', sys.argv[1], '--seed=5']), 'tensorflow' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, tmp_path], capture_output=True, text=True, check=True
    )
    assert done.stdout == "1 False\n" and "(seed is 0 there and 5 here)" in done.stderr


def test_a_run_of_format_1_adopts_its_folders_new_grids_once(tmp_path, monkeypatch, capsys):
    config = ToyConfig()
    task, origin = ToyTask(config), {"dataset": "mine", "data_dir": None, "source": str(tmp_path / "meshes")}
    monkeypatch.setattr(train, "_config", lambda *_: config)
    monkeypatch.setattr(train, "_task", lambda *_: task)
    monkeypatch.setattr(train, "_data", lambda *_: None)
    record = {"config": dataclasses.asdict(config), "data_checksum": "sampled", "origin": origin}
    runs.write_json(tmp_path / runs.RECORD, record)
    resume = ["train", f"--workdir={tmp_path}"]
    assert main([*resume, "--source=elsewhere"]) == 1 and "other data" in capsys.readouterr().err
    assert main(resume) == 0 and "gives other grids" in capsys.readouterr().err
    task.data_checksum = "edited"
    assert main(resume) == 1 and "other data" in capsys.readouterr().err
