"""Looks for conditions under which the cycle loss helps, by continuing one model. Scores are on validation.

usage: python experiments/cycle.py RUN [CONDITION...]

RUN is the folder of a finished `paper` run without the cycle, such as table.py's without_cycle-0.
"""

import contextlib
import dataclasses
import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from dc_tf import hardware, saving
from dc_tf.config import Config
from dc_tf.datasets.loading import load_shapes
from dc_tf.evaluation import tables
from dc_tf.kernels import Tensor, volumes
from dc_tf.metrics import draws
from dc_tf.metrics import grids as metrics
from dc_tf.models.paper import PaperNetwork
from dc_tf.models.part_model import PartModel
from dc_tf.paper.model import demix, mix
from dc_tf.training import runs, stages
from dc_tf.training.composite_task import CompositeTask
from dc_tf.training.step import TrainingStep

STEPS, DRAWS = 250, 3


@dataclasses.dataclass(frozen=True)
class Condition:
    weight: float = 10.0
    hard: bool = False  # The second pass sees zeros and ones, and the gradient goes straight through them.
    batch_statistics: bool = False  # Its batch norms use the mixes' own statistics, and remember them.
    learning: str = "both"  # The pass whose networks the gradient reaches, or "first" or "second".


CONDITIONS = {
    "none": Condition(0),
    "weight 1": Condition(1),
    "weight 10": Condition(),
    "hard mixes": Condition(hard=True),
    "batch statistics": Condition(batch_statistics=True),
    "first pass only": Condition(learning="first"),
    "second pass only": Condition(learning="second"),
}


class Varied(PaperNetwork):
    condition: Condition

    def cycle(self, codes: Tensor, parts: Tensor) -> Tensor:
        c, codes, parts = self.condition, mix(codes), mix(parts)
        mixed = volumes.union(self.composer.place(parts, self.composer.locate(parts, codes)))
        if c.hard:
            mixed += ops.stop_gradient(ops.cast(mixed > self.threshold, mixed.dtype) - mixed)
        if c.learning == "second":
            mixed = ops.stop_gradient(mixed)
        fixed = keras.StatelessScope([(weight, ops.stop_gradient(weight.value)) for weight in self.weights])
        with fixed if c.learning == "first" else contextlib.nullcontext():
            codes = demix(self.decomposer(mixed, training=c.batch_statistics))
            return volumes.union(self.composer(codes, training=c.batch_statistics))


def continued(start: PaperNetwork, task: CompositeTask, condition: Condition) -> PartModel:
    with hardware.precision_scope():
        network = Varied.from_config(
            {key: value for key, value in start.get_config().items() if key != "dtype"}
        )
    network.set_weights(start.get_weights())
    network.condition = condition
    step = TrainingStep(network, task.stages[0], task.config, tf.distribute.get_strategy())
    rates = stages.learning_rates(task.config, task.stages, 0)
    for number, batch in enumerate(stages.batches(task, task.config, 0)):
        step(batch, rates[number], number)
    return PartModel(network)


def scores(model: PartModel, true: np.ndarray) -> list[str]:
    codes, rng = model.decompose(true > 0), np.random.default_rng(0)
    rebuilt = model.compose(codes)
    whole = [metrics.connected(rebuilt).mean()]
    for draw in (draws.swaps, draws.mixes):
        sources = np.concatenate([draw(len(codes), codes.shape[1], rng) for _ in range(DRAWS)])
        whole.append(metrics.connected(model.compose(draws.gather(codes, sources))).mean())
    return [f"{metrics.mean_iou(rebuilt, true).mean():.3f}", " / ".join(f"{share:.2f}" for share in whole)]


def main(run: Path, names: list[str]) -> None:
    record = runs.read_record(run)
    if record is None or not set(names) <= set(CONDITIONS):
        sys.exit(f"{__doc__}The conditions are: {', '.join(CONDITIONS)}")
    start, data = saving.load(run / runs.MODEL), load_shapes(str(record.origin["dataset"]))
    only_cycle: dict[str, Any] = {
        "pose_steps": 0,
        "part_steps": 0,
        "placement_steps": 0,
        "cycle_steps": STEPS,
    }
    task, rows = CompositeTask(Config(**record.config | only_cycle), data), []
    for name in names or CONDITIONS:
        task.config = dataclasses.replace(task.config, w_cycle=CONDITIONS[name].weight)
        rows.append(
            [name, *scores(continued(start, task, CONDITIONS[name]), data.splits["validation"].labels)]
        )
        print(*rows[-1], sep="\t", file=sys.stderr, flush=True)
    print(tables.markdown(["Cycle", "mIoU", "In one piece"], rows))


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "."), sys.argv[2:])
