"""The loop's promises, on a toy model: stages, the best model, resuming, and stopping cleanly."""

import dataclasses
import errno
import json
import os
import shutil
import signal
import threading

import keras
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toy_task import ToyConfig, ToyTask

from dc_tf import saving
from dc_tf.errors import InputError
from dc_tf.training import checkpoints, loop, reporting, runs, stages
from dc_tf.training.step import TrainingStep
from dc_tf.training.stopping import Stopped

CONFIG = ToyConfig()


def train(workdir, config=CONFIG, task=None):
    return loop.train(task or ToyTask(config), config, workdir)


def summary(workdir):
    return json.loads((workdir / runs.SUMMARY).read_text())


def state(workdir):
    """Everything that a finished run has learned: its model, and its last weights and optimiser."""
    checkpoint = checkpoints.read(workdir / runs.CHECKPOINT)
    arrays = saving.load(workdir / runs.MODEL).get_weights() + checkpoint.weights + checkpoint.moments
    return [array.tobytes() for array in arrays], checkpoint.progress.best


def before_step(monkeypatch, number, action):
    """Calls `action(batch)` just before the run's step of that number, counting from 1."""
    original, count = TrainingStep.__call__, iter(range(1, 10**6))

    def call(self, batch, *arguments):
        if next(count) == number:
            action(batch)
        return original(self, batch, *arguments)

    monkeypatch.setattr(TrainingStep, "__call__", call)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("unbroken")
    train(workdir)
    return workdir


def test_a_second_model_learns(tmp_path):
    config = ToyConfig(first_steps=100, second_steps=100, dropout=0.0, batch_size=32, validate_every=100)
    task = ToyTask(config)
    network = saving.load(train(tmp_path, config), "float32")
    assert task.validate(network)["error"] == pytest.approx(summary(tmp_path)["validation"]["error"])
    assert task.validate(network)["error"] < 0.1 * task.y.var()
    assert float(network.finished) == 1


def test_a_stage_changes_only_its_own_layers_and_starts_a_fresh_optimiser(tmp_path, monkeypatch):
    seen, original = [], TrainingStep.__call__

    def call(self, *arguments):
        moving = any(moment.numpy().any() for moment in self.optimiser.moments)
        seen.append((self._network.body.get_weights(), self._network.head.get_weights(), moving))
        return original(self, *arguments)

    def changed(before, after):
        return [not np.array_equal(*pair) for pair in zip(before, after, strict=True)]

    monkeypatch.setattr(TrainingStep, "__call__", call)
    train(tmp_path)
    bodies, heads, moving = zip(*seen, strict=True)
    assert all(changed(bodies[0], bodies[6])) and not any(changed(heads[0], heads[6]))
    assert not any(changed(bodies[6], bodies[-1])) and all(changed(heads[6], heads[-1]))
    assert moving == (False, True, True, True, True, True) * 2


@pytest.mark.parametrize(
    ("scores", "chosen"),
    [([9, 9, 2, 1], 2), ([9, 9, 1, 1], 3), ([0, 0, np.nan, 1], 3), ([0, 0, 1, np.nan], 2)],
    ids=["earlier stages do not count", "a tie goes to the later", "NaN first", "NaN last"],
)
def test_the_model_is_the_best_of_the_last_stage(tmp_path, scores, chosen):
    task, seen = ToyTask(CONFIG), []

    def validate(network):
        seen.append(network.head.get_weights())
        return {"score": scores[len(seen) - 1]}

    task.validate = validate
    np.testing.assert_equal(saving.load(train(tmp_path, task=task)).head.get_weights(), seen[chosen])
    assert summary(tmp_path)["validation"]["step"] == (4, 6)[chosen - 2]


def test_tensorboard_reads_the_scalars_and_pictures(unbroken):
    events = EventAccumulator(str(unbroken / runs.LOGS)).Reload()
    assert {"first/copy", "first/loss", "second/learning_rate"} <= set(events.Tags()["scalars"])
    assert events.Scalars("first/loss")[0].value == pytest.approx(2 * events.Scalars("first/copy")[0].value)
    assert [event.step for event in events.Scalars("validation/score")] == [4, 6, 10, 12]
    assert (events.Images("grey")[-1].height, events.Images("grey")[-1].width) == (4, 6)


def test_progress_gives_the_time_left_in_plain_lines_when_not_on_a_terminal(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(reporting, "SECONDS_BETWEEN_LINES", 0)
    train(tmp_path)
    printed = capsys.readouterr().err
    assert "second (2/2) 3/6" in printed and " left" in printed and "\r" not in printed


def test_a_finished_run_is_left_as_it_is(unbroken):
    before = {name: (unbroken / name).read_bytes() for name in (runs.MODEL, runs.SUMMARY)}
    assert train(unbroken) == unbroken / runs.MODEL
    assert before == {name: (unbroken / name).read_bytes() for name in before}


def test_a_run_resumes_to_the_same_weights_from_every_state_of_its_folder(tmp_path, monkeypatch, unbroken):
    """A kill leaves the folder as it was at that moment. It changes at renames, so copy it before each."""
    workdir, copies = tmp_path / "run", []

    def replace(source, target, original=os.replace):
        copies.append(shutil.copytree(workdir, tmp_path / str(len(copies))))
        original(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace)
        train(workdir)
    assert len(copies) >= 9 and all(list(copy.glob(".dc-tf-*")) for copy in copies)
    expected = state(unbroken)
    for copy in copies:
        train(copy)
        assert state(copy) == expected
        assert not list(copy.glob(".dc-tf-*"))


@pytest.mark.parametrize(("number", "at"), [(signal.SIGINT, 3), (signal.SIGTERM, 11)])
def test_a_signal_saves_first(tmp_path, monkeypatch, unbroken, number, at):
    handler = signal.getsignal(number)
    with monkeypatch.context() as patch, pytest.raises(Stopped, match="saved"):
        before_step(patch, at - 1, lambda _: signal.raise_signal(number))
        train(tmp_path)
    assert signal.getsignal(number) is handler
    stopped = checkpoints.read(tmp_path / runs.CHECKPOINT)
    assert 6 * stopped.progress.stage + stopped.progress.step == at

    stopped.progress.wall_seconds = stopped.progress.cpu_seconds = 10**6
    checkpoints.write(tmp_path / runs.CHECKPOINT, stopped)
    train(tmp_path)
    assert state(tmp_path) == state(unbroken)
    figures = summary(tmp_path)
    assert min(figures["wall_seconds"], figures["cpu_seconds"]) >= 10**6  # Summed over both processes.
    assert (figures["steps"], figures["resumes"]) == (12, 1) and figures["peak_memory_bytes"] > 10**7


def test_a_long_stretch_between_validations_is_saved_too(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 0)
    before_step(monkeypatch, 3, lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train(tmp_path)
    assert checkpoints.read(tmp_path / runs.CHECKPOINT).progress.step == 2


def test_a_non_finite_loss_leaves_the_last_good_checkpoint(tmp_path, monkeypatch, unbroken):
    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"diverged at step 6 of the first"):
        before_step(patch, 6, lambda batch: batch["x"].fill(np.nan))
        train(tmp_path)
    assert checkpoints.read(tmp_path / runs.CHECKPOINT).progress.step == 4
    assert not (tmp_path / runs.MODEL).exists()
    train(tmp_path)
    assert state(tmp_path) == state(unbroken)


def test_weights_that_overflow_after_a_finite_loss_are_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "learning_rates", lambda *_: np.full(6, np.inf, np.float32))
    with pytest.raises(InputError, match=r"not finite: weights.*nothing was saved"):
        train(tmp_path, ToyConfig(validate_every=1))
    assert not (tmp_path / runs.CHECKPOINT).exists()


def test_a_full_disk_leaves_the_last_good_checkpoint(tmp_path, monkeypatch, unbroken):
    def full(file, array, **options):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="the disk is full"):
        before_step(patch, 5, lambda _: patch.setattr(np, "save", full))
        train(tmp_path)
    assert checkpoints.read(tmp_path / runs.CHECKPOINT).progress.step == 4
    assert not list(tmp_path.glob(".dc-tf-*"))
    train(tmp_path)
    assert state(tmp_path) == state(unbroken)


def test_other_settings_and_other_data_are_refused(unbroken):
    with pytest.raises(InputError, match="seed is 0 there and 1 here"):
        train(unbroken, dataclasses.replace(CONFIG, seed=1))
    with pytest.raises(InputError, match="other data"):
        train(unbroken, task=ToyTask(CONFIG, data_seed=1))


def test_a_setting_that_is_newer_than_the_run_has_its_default(unbroken):
    fields, data = [("newer", int, 3)], ToyTask(CONFIG).data_checksum
    later = dataclasses.make_dataclass("Later", fields, bases=(ToyConfig,), frozen=True)
    runs.check_same_run(unbroken, later(), data)
    with pytest.raises(InputError, match="newer is 3 there and 4 here"):
        runs.check_same_run(unbroken, later(newer=4), data)


def test_a_newer_setting_may_say_what_it_was_before(unbroken):
    fields = [("newer", int, dataclasses.field(default=3, metadata={"before": 0}))]
    later = dataclasses.make_dataclass("Later", fields, bases=(ToyConfig,), frozen=True)
    runs.check_same_run(unbroken, later(newer=0), ToyTask(CONFIG).data_checksum)
    assert runs.read_record(unbroken).settings(later())["newer"] == 0


def test_a_model_that_is_not_this_runs_is_never_replaced(tmp_path):
    (tmp_path / runs.MODEL).write_text("precious")
    with pytest.raises(InputError, match=r"holds a model\.keras but no run\.json"):
        train(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_a_run_that_never_began_leaves_its_folder_free(tmp_path):
    task = ToyTask(CONFIG)
    task.network = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        train(tmp_path, task=task)
    assert runs.read_record(tmp_path) is None


def test_two_runs_at_once_in_one_folder_are_refused(tmp_path):
    claim = runs.claimed(tmp_path, CONFIG, ToyTask(CONFIG).data_checksum, {})
    with claim, pytest.raises(InputError, match="another process is training"):
        train(tmp_path)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (runs.CHECKPOINT, lambda data: data[: len(data) // 2], "is damaged"),
        (runs.CHECKPOINT, lambda data: b"", "is damaged"),
        (runs.CHECKPOINT, lambda data: data[:300] + b"x" * 8 + data[308:], "is damaged"),
        (runs.RECORD, lambda data: b"[]", "is damaged"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, unbroken, name, damage, message):
    shutil.copytree(unbroken, tmp_path, dirs_exist_ok=True)
    (tmp_path / runs.MODEL).unlink()
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(InputError, match=f"{name}: {message}"):
        train(tmp_path)


def test_a_checkpoint_of_another_format_or_network_is_refused(unbroken, monkeypatch):
    path = unbroken / runs.CHECKPOINT
    with pytest.raises(InputError, match="other layers"):
        checkpoints.restore([keras.Variable(np.zeros(2))], path, "weights")
    monkeypatch.setattr(checkpoints, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="is in format 1"):
        checkpoints.read(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"batch_size": 7}, "multiple of 2"),
        ({"first_steps": 0, "second_steps": 0}, "nothing to train"),
        ({"schedule": "linear"}, "cosine or staircase"),
    ],
)
def test_impossible_settings_leave_no_folder(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path / "run", ToyConfig(**changes))
    assert not (tmp_path / "run").exists()


def test_batches_follow_from_the_seed_the_stage_and_the_step():
    task = ToyTask(CONFIG)
    made = list(stages.batches(task, dataclasses.replace(CONFIG, seed=7), index=1, start=2))
    wanted = [task.batch(task.stages[1], 8, np.random.default_rng([7, 1, step])) for step in range(2, 6)]
    np.testing.assert_equal(made, wanted)


def test_batches_are_made_before_they_are_asked_for():
    task, made = ToyTask(CONFIG), threading.Semaphore(0)
    task.batch = lambda *_: made.release()
    batches = stages.batches(task, CONFIG, 0)
    next(batches)
    assert all(made.acquire(timeout=60) for _ in range(4))
    batches.close()
