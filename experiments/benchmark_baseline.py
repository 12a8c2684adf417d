"""The baseline: configs/paper_literal.toml in float32, with the gather resampler and Keras's own Adam."""

import itertools
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from dc_tf.config import PRESETS
from dc_tf.geometry.chairs import PART_NAMES
from dc_tf.kernels import Tensor
from dc_tf.kernels.resampling import voxel_centres
from dc_tf.models.paper import PaperNetwork
from dc_tf.paper import task
from dc_tf.training import settings, stages

CONFIG = settings.read(str(Path(__file__).parent / "configs" / "paper_literal.toml"), PRESETS)
GRID = (32, 32, 32)


def gather_resample(volumes: Tensor, transforms: Tensor) -> Tensor:
    """Trilinear resampling as it is usually written: a weighted sum of eight gathers."""
    size = GRID[0]
    points = np.stack([*np.meshgrid(*map(voxel_centres, GRID), indexing="ij"), np.ones(GRID)]).reshape(4, -1)
    positions = (tf.matmul(transforms, points.astype("float32")) + 0.5) * size - 0.5
    neighbours = []
    for position, stride in zip(tf.unstack(positions, axis=1), (size * size, size, 1), strict=True):
        below = tf.floor(position)
        pair = []
        for index, weight in (below, below + 1 - position), (below + 1, position - below):
            inside = tf.clip_by_value(index, 0, size - 1)
            pair.append((tf.cast(inside, "int32") * stride, weight * tf.cast(inside == index, "float32")))
        neighbours.append(pair)
    flat, first = tf.reshape(volumes, (-1,)), tf.range(tf.shape(volumes)[0])[:, None] * size**3
    corners = itertools.product(*neighbours)
    return tf.add_n([tf.gather(flat, first + i + j + k) * (u * v * w) for (i, u), (j, v), (k, w) in corners])


def network() -> PaperNetwork:
    made = PaperNetwork(PART_NAMES, sizes=CONFIG.layers, dtype="float32")
    made.composer.transformer = gather_resample
    return made


def training_step(stage_name: str) -> Callable[[Tensor], Tensor]:
    """A step on a batch of labels."""
    model, stage = network(), next(stage for stage in task.stages(CONFIG) if stage.name == stage_name)
    weights = [weight for weight in stages.stage_weights(model, stage) if weight.trainable]
    optimiser = keras.optimizers.Adam(CONFIG.learning_rate)
    optimiser.build(weights)

    @tf.function(autograph=False)
    def step(labels: Tensor) -> Tensor:
        with tf.GradientTape() as tape:
            loss = stages.total_loss(model.loss_terms({"labels": labels}, stage, training=True), stage)
        optimiser.apply(tape.gradient(loss, weights), weights)
        return loss

    return step
