"""The training loop of every model: stages, validation, checkpoints and the final network."""

import contextlib
import errno
import math
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from dc_tf import hardware, outputs, saving
from dc_tf.config import Settings
from dc_tf.datasets.shapes import LabelledShapes
from dc_tf.datasets.solids import Solids
from dc_tf.errors import InputError
from dc_tf.training import checkpoints, run_data, runs, settings, stages, stopping, workers
from dc_tf.training.reporting import Reporter
from dc_tf.training.step import TrainingStep
from dc_tf.training.task import Task

SAVE_EVERY_SECONDS = 120.0  # Besides after each validation.


def train(
    task: Task,
    config: Settings,
    workdir: outputs.PathLike,
    strategy: tf.distribute.Strategy | None = None,
    origin: runs.Origin | None = None,
    data: LabelledShapes | Solids | None = None,
) -> Path:
    """Trains the task's network, or resumes the run in `workdir`, and returns the path of model.keras.

    Args:
        task: The model and its data.
        config: A dataclass with the fields of `Settings`, or those of them that differ from the defaults.
        workdir: The run's folder. Several workers must all see the same one, and the first writes to it.
        strategy: By default `hardware.strategy()`.
        origin: Notes on where the data came from, kept in run.json.
        data: The task's shapes, for the run to keep, so that it knows later which of them it has seen.

    Raises:
        InputError: The folder is another run's, the loss is not finite, the disk is full or a worker is lost.
        stopping.Stopped: After Ctrl-C or SIGTERM, once the run is saved.
    """
    workdir = Path(workdir).expanduser()
    strategy = strategy or hardware.strategy()
    settings.check(config)
    common = settings.of_the_loop(config)
    stages.check_batch_size(task, common.batch_size, strategy.num_replicas_in_sync)
    if not task.stages:
        raise InputError("every stage has 0 steps, so there is nothing to train")

    runs.check_same_run(workdir, config, task.data_checksum)
    precision = hardware.precision(common.precision, strategy)
    claim = runs.claimed(workdir, config, task.data_checksum, origin or {})
    with (
        _explained_failures(workdir),
        claim if workers.leads(strategy) else contextlib.nullcontext(),
        hardware.precision_scope(precision),
    ):
        if not runs.is_finished(workdir):
            print(hardware.describe(strategy, precision), file=sys.stderr)
            if data is not None and workers.leads(strategy):
                run_data.keep(workdir, data)
            _Run(task, config, workdir, strategy).complete()
    return workdir / runs.MODEL


class _Run:
    """One process's part in a run. Every worker trains. The one that `leads` also validates and writes."""

    def __init__(self, task: Task, config: Settings, workdir: Path, strategy: tf.distribute.Strategy) -> None:
        self.task, self.workdir, self.strategy = task, workdir, strategy
        self.config, self.described = settings.of_the_loop(config), str(config)
        self.leads = workers.leads(strategy)
        self.counted_wall, self.counted_cpu = time.monotonic(), time.process_time()
        keras.utils.set_random_seed(self.config.seed)
        with strategy.scope():
            self.network = task.network()
        # The task validates and finishes an ordinary network, and need not know about replicas.
        self.plain = self.network if strategy is tf.distribute.get_strategy() else task.network()

        self.path = workdir / runs.CHECKPOINT
        self.progress = checkpoints.Progress()
        if self.path.exists():
            self.progress = checkpoints.read(self.path).progress
            self.progress.resumes += 1
            checkpoints.restore(self.network.weights, self.path, "weights")
        elif hasattr(task, "start"):
            task.start(self.network)

    def complete(self) -> None:
        workers.meet(self.strategy, f"{self.described} {self.task.data_checksum} {self._place()}")
        with stopping.deferred_signals() as asked_to_stop:
            for index in range(self.progress.stage, len(self.task.stages)):
                if index > self.progress.stage:
                    self.progress.stage, self.progress.step = index, 0
                    self.progress.best.pop(self.task.stages[index].name, None)  # Of a namesake before it.
                if self.progress.step < self.task.stages[index].steps:
                    self._train_stage(asked_to_stop)
        if self.leads:
            self._finish()
        workers.part(self.strategy, "finished")

    def _train_stage(self, asked_to_stop: threading.Event) -> None:
        progress, index = self.progress, self.progress.stage
        stage = self.task.stages[index]
        rates = stages.learning_rates(self.config, self.task.stages, index)
        step = TrainingStep(self.network, stage, self.config, self.strategy)
        if progress.step:
            checkpoints.restore(step.optimiser.moments, self.path, "moments")

        with contextlib.ExitStack() as stack:
            stack.callback(step.optimiser.release)
            batches = stages.batches(self.task, self.config, index, progress.step)
            stack.callback(batches.close)
            if self.leads:
                reporter = Reporter(self.workdir / runs.LOGS, self.task.stages, index, progress.step)
                stack.callback(reporter.close)
            for rate in rates[progress.step :]:
                began = time.monotonic()
                batch = next(batches)
                fed = time.monotonic()
                figures = step(batch, rate, progress.step, asked_to_stop.is_set())
                progress.input_seconds += fed - began
                progress.step_seconds += time.monotonic() - fed
                progress.step += 1
                stops = bool(figures.pop("stop"))
                if faulty := [name for name, value in figures.items() if not math.isfinite(value)]:
                    raise self._diverged(", ".join(faulty))
                if self.leads:
                    reporter.trained(progress.step, {**figures, "learning_rate": rate})
                    self._validate_and_save_if_due(step, reporter, stops)
                if stops:
                    workers.part(self.strategy, "saved")
                    raise stopping.Stopped(f"stopped and saved at {self._place()}")

    def _validate_and_save_if_due(self, step: TrainingStep, reporter: Reporter, stops: bool) -> None:
        done = self.progress.step
        validates = (
            done % self.config.validate_every == 0 or done == self.task.stages[self.progress.stage].steps
        )
        if validates or stops or time.monotonic() - self.counted_wall > SAVE_EVERY_SECONDS:
            self._check_weights()
            self._save(step, is_best=validates and self._validate(reporter))

    def _diverged(self, faulty: str) -> InputError:
        kept = f"{self.path} is the last good state" if self.path.exists() else "nothing was saved"
        return InputError(
            f"training diverged at {self._place()} (not finite: {faulty}); {kept}. "
            "Try a lower learning_rate in a new folder"
        )

    def _check_weights(self) -> None:
        """A step's loss is from before its update, so it cannot vouch for what is about to be saved."""
        floats = (weight for weight in self.network.weights if keras.backend.is_float_dtype(weight.dtype))
        if not all(tf.reduce_all(tf.math.is_finite(weight.value)) for weight in floats):
            raise self._diverged("weights")

    def _validate(self, reporter: Reporter) -> bool:
        """Whether the network is the stage's best so far."""
        if self.plain is not self.network:
            self.plain.set_weights(self.network.get_weights())
        figures = {name: float(value) for name, value in self.task.validate(self.plain).items()}
        reporter.validated(self.progress.step, figures, self.task.pictures(self.plain))
        name = self.task.stages[self.progress.stage].name
        to_beat = self.progress.best.get(name, {}).get("score", math.nan)
        is_best = math.isnan(to_beat) or figures["score"] >= to_beat
        if is_best:
            self.progress.best[name] = {"step": self.progress.step, **figures}
            saving.save(self.plain, self.workdir / runs.BEST)
        return is_best

    def _save(self, step: TrainingStep, is_best: bool) -> None:
        """The stage's best weights pass from one checkpoint to the next, and take no memory in between."""
        self._count_costs()
        weights = self.network.weights
        best: Iterable[Any] = []
        if self.task.stages[self.progress.stage].name in self.progress.best:
            best = weights if is_best else checkpoints.arrays(self.path, "best_weights")
        checkpoints.write(
            self.path, checkpoints.Checkpoint(self.progress, weights, step.optimiser.moments, best)
        )

    def _finish(self) -> None:
        checkpoints.restore(self.plain.weights, self.path, "best_weights")
        self.task.finish(self.plain)
        saving.save(self.plain, self.workdir / runs.MODEL, self.config.half)
        (self.workdir / runs.BEST).unlink(missing_ok=True)
        self._count_costs()
        progress = self.progress
        summary = {
            "steps": sum(stage.steps for stage in self.task.stages),
            "wall_seconds": round(progress.wall_seconds, 2),
            "cpu_seconds": round(progress.cpu_seconds, 2),
            "step_seconds": round(progress.step_seconds, 2),
            "input_wait_share": round(
                progress.input_seconds / (progress.input_seconds + progress.step_seconds), 4
            ),
            "peak_memory_bytes": progress.peak_memory_bytes,
            "resumes": progress.resumes,
            "replicas": self.strategy.num_replicas_in_sync,
            "precision": hardware.precision(self.config.precision, self.strategy),
            "validation": progress.best[self.task.stages[-1].name],
            "best_by_stage": progress.best,
        }
        runs.write_json(self.workdir / runs.SUMMARY, summary)

    def _count_costs(self) -> None:
        wall, cpu = time.monotonic(), time.process_time()
        self.progress.wall_seconds += wall - self.counted_wall
        self.progress.cpu_seconds += cpu - self.counted_cpu
        self.counted_wall, self.counted_cpu = wall, cpu
        self.progress.peak_memory_bytes = max(self.progress.peak_memory_bytes, hardware.peak_memory_bytes())

    def _place(self) -> str:
        return f"step {self.progress.step} of the {self.task.stages[self.progress.stage].name} stage"


@contextlib.contextmanager
def _explained_failures(workdir: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise InputError(
            f"{workdir}: the disk is full. Whatever was last saved is intact: free some space and run again"
        ) from error
    except workers.LOST_WORKER as error:
        raise InputError(
            f"another worker has stopped or cannot be reached; start them all again to resume {workdir}"
        ) from error
    except tf.errors.ResourceExhaustedError as error:
        raise InputError("the device is out of memory; try a smaller batch_size in a new folder") from error
