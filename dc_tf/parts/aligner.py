"""The fast localiser's second look: it sees the parts in place, and nudges their boxes until they line up.

Boxes alone cannot tell that a leg stands a voxel proud of the seat's corner. The aligner learns that from
real shapes whose parts have been jolted out of place.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from dc_tf.kernels import Tensor, volumes
from dc_tf.parts import blocks, boxes

NOISE_SIZE = 7
_JOLT = 1.5  # The typical error that it learns to undo, in 32nds of the grid.


class Aligner(keras.layers.Layer):
    """Placed parts [B,K,R,R,R] and their boxes -> how far to move each box's faces [B,K,2,3], in voxels."""

    def __init__(self, parts: int, size: int, width: int, anchor: int, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.size, self.anchor = size, anchor
        self.network = _network(parts, size, width)
        self.built = True

    def call(self, placed: Tensor, where: Tensor, present: Tensor) -> Tensor:
        unit = self.size / 32
        from_anchor = ops.tanh((where - where[:, self.anchor : self.anchor + 1]) / (4 * unit))
        places = ops.concatenate([from_anchor, where / self.size - 0.5], axis=-1) * present[..., None, None]
        moves = self.network([ops.cast(placed > 0.5, placed.dtype), places])
        return self.allowed(moves * unit, where, present)

    def allowed(self, moves: Tensor, where: Tensor, present: Tensor) -> Tensor:
        """Keeps the anchor still, what stands on the floor on it, and every part's middle across X."""
        floor = boxes.enclosing_box(where, present)[:, :, :1]
        grounded = ops.cast(where <= floor, "float32") * np.array([[0, 1, 0], [0, 0, 0]], "float32")
        off_centre = ops.mean(moves, axis=2, keepdims=True) * np.array([1, 0, 0], "float32")
        movable = present * (np.arange(present.shape[1]) != self.anchor).astype("float32")
        return (moves - off_centre) * (1 - grounded) * movable[..., None, None]

    def loss(self, masks: Tensor, noise: Tensor) -> Tensor:
        """Its error on true parts [B,K,R,R,R] jolted by standard normal noise [B,K,NOISE_SIZE]."""
        true, present = volumes.find_boxes(masks)
        jolts = ops.reshape(noise[..., :6] * ops.abs(noise[..., 6:]), (-1, *true.shape[1:]))
        jolted = boxes.snap(true + self.allowed(jolts * _JOLT * self.size / 32, true, present), self.size)
        placed = boxes.refit(boxes.stretch(masks, true), boxes.sides(true), jolted)
        error = (jolted + self(placed, jolted, present) - true) * (32 / self.size)
        return ops.mean(ops.sqrt(ops.square(error) + 0.25) - 0.5)


def _network(parts: int, size: int, width: int) -> keras.Model:
    """Each cell votes on each face of each box, with a confidence."""
    placed = keras.Input((parts, size, size, size), dtype=keras.config.dtype_policy().compute_dtype)
    places = keras.Input((parts, 2, 6))
    summary = layers.Dense(2 * width, "gelu")(layers.Flatten()(places))
    cells = ops.concatenate([blocks.fold(part) for part in ops.unstack(placed, axis=1)], axis=-1)
    cells = blocks.pointwise(cells, width) + ops.reshape(layers.Dense(width)(summary), (-1, 1, 1, 1, width))
    cells = ops.relu(blocks.residual(blocks.residual(blocks.Positioned()(cells))))
    votes, confidence = (
        ops.cast(ops.reshape(blocks.pointwise(cells, 6 * parts, **start), (-1, 256, 6 * parts)), "float32")
        for start in ({"kernel_initializer": "zeros"}, {})
    )
    moves = ops.sum(votes * ops.softmax(confidence, axis=1), axis=1)
    moves += layers.Dense(6 * parts, kernel_initializer="zeros", dtype="float32")(summary)
    return keras.Model([placed, places], ops.reshape(moves, (-1, parts, 2, 3)), name="aligner")
