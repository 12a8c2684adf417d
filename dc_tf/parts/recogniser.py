"""One network for all sixteen categories, which says what a shape is and which way up.

It looks at a view (dc_tf.geometry.views) of a shape in one pose, and gives a logit for each category: that
this is one of its shapes, upright. Being of no category has the logit 0. A softmax over every pose and
category of one shape then answers both questions, and the right poses of a symmetric shape simply tie.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from dc_tf.config import Stage
from dc_tf.geometry.frames import VIEW_RESOLUTION
from dc_tf.kernels import Tensor
from dc_tf.parts import blocks

_GRID = (VIEW_RESOLUTION,) * 3


@keras.saving.register_keras_serializable("dc_tf")
class RecognitionNetwork(keras.Model):
    """Views, as voxels [B,16,16,16] and sides [B,3] -> float32 logits [B, categories]."""

    def __init__(self, categories: Sequence[str], width: int = 48, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.categories, self.width = tuple(categories), width
        voxels, sides = keras.Input(_GRID, dtype=self.compute_dtype), keras.Input((3,), dtype="float32")
        proportions = ops.concatenate([4 * sides - 2.5, ops.log(sides + 0.02) + 0.5], axis=1)
        proportions = layers.Dense(32, "relu")(proportions)
        cells = ops.transpose(ops.reshape(voxels, (-1, 8, 2, 8, 2, 8, 2)), (0, 1, 3, 5, 2, 4, 6))
        x = layers.Conv3D(width, 3, activation="relu")(ops.reshape(cells, (-1, 8, 8, 8, 8)) - 0.3)
        x = blocks.coarsen(x, 3 * width)
        x = ops.reshape(x, (-1, 27, 3 * width)) + layers.Dense(3 * width)(proportions)[:, None]
        x = blocks.activated(ops.reshape(blocks.Positioned()(x), (-1, 3 * width)))
        x = ops.reshape(layers.Dense(3 * width // 2, "relu")(x), (-1, 27 * 3 * width // 2))
        x = layers.Dense(5 * width)(ops.concatenate([x, proportions], axis=1))
        for _ in range(2):
            hidden = layers.Dense(8 * width, "relu")(_normalised(x))
            x = x + layers.Dense(5 * width)(hidden)
        logits = layers.Dense(
            len(categories), bias_initializer=keras.initializers.Constant(-5), dtype="float32"
        )
        self.body = keras.Model([voxels, sides], logits(_normalised(x)))
        self.built = True

    def call(self, views: Sequence[Tensor], training: bool = False) -> Tensor:
        voxels, sides = views
        return self.body([ops.cast(voxels, self.compute_dtype), sides], training=training)

    def answer(self, voxels: Tensor, sides: Tensor) -> dict[str, Tensor]:
        return {"logits": self([voxels, sides])}

    def example(self) -> dict[str, np.ndarray]:
        return {"voxels": np.indices(_GRID) < 4, "sides": np.eye(3, dtype="float32") / 2 + 0.5}

    def loss_terms(self, batch: Mapping[str, Tensor], stage: Stage, training: bool) -> dict[str, Tensor]:
        """The softmax over a sample of each shape's poses, from `dc_tf.datasets.recognition.batch_of`."""
        views = [ops.reshape(batch["voxels"], (-1, *_GRID)), ops.reshape(batch["sides"], (-1, 3))]
        logits = ops.reshape(
            self(views, training=training), (-1, batch["counts"].shape[1], len(self.categories))
        )
        rivals = ops.logsumexp(logits + ops.log(batch["counts"])[..., None], axis=(1, 2))
        true = ops.sum(logits[:, 0] * ops.one_hot(batch["category"], len(self.categories)), axis=1)
        return {"recognition": ops.mean(ops.softplus(rivals) - true)}

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "categories": self.categories, "width": self.width}


def _normalised(features: Tensor) -> Tensor:
    return layers.RMSNormalization()(features)
