"""What the fast networks are built from.

A CPU is quick on wide channels and small grids, so voxels are moved into channels. The grid is also folded
across its mirror plane: both halves stay, as separate channels, and the work halves.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from dc_tf.kernels import SYNCHRONIZED, Tensor, bits
from dc_tf.kernels.gradients import gathered, reordered

CELLS = (8, 8, 4)  # The folded grid that the networks work on, at any resolution.


def fold(volumes: Tensor) -> Tensor:
    """Volumes [N,R,R,R] -> [N,8,8,4,2(R/8)³], with the axes Y, Z and half of X.

    The short axis is not first, for oneDNN's gradients are slow, and in bfloat16 wrong, if that is 2 long.
    """
    f = volumes.shape[1] // 8
    cells = ops.reshape(_HalfMirrored()(volumes), (-1, 2, 4, f, 8, f, 8, f))
    return ops.reshape(ops.transpose(cells, (0, 4, 6, 2, 1, 3, 5, 7)), (-1, *CELLS, 2 * f**3))


def fold_slices(words: Tensor, slices: Tensor, dtype: str) -> Tensor:
    """`fold` of the volumes made of these slices [N,3,R] of words [N,W,R,R], as flat cells [N 256, 2(R/8)³].

    The slices are picked in the cells' order while they are still bits, which leaves little to move.
    """
    size, f, (x, y, z) = words.shape[-1], words.shape[-1] // 8, ops.unstack(slices, axis=1)
    rows = ops.reshape(y * size, (-1, 8, 1, f, 1)) + ops.reshape(z, (-1, 1, 8, 1, f))
    planes = ops.reshape(ops.arange(ops.size(words) // size**2, dtype=rows.dtype), (-1, words.shape[1], 1))
    picked = gathered(ops.reshape(words, (-1,)), planes * size**2 + ops.reshape(rows, (-1, 1, size**2)))
    xs = _half_mirrored(size).reshape(2, 4, f).swapaxes(0, 1).ravel()
    voxels = bits.unpack(ops.reshape(picked, (-1, *words.shape[1:])), ops.take(x, xs, axis=1))
    cells = ops.swapaxes(ops.reshape(ops.cast(voxels, dtype), (-1, size, 64, f**2)), 1, 2)
    return ops.reshape(cells, (-1, 2 * f**3))


def unfold(cells: Tensor, size: int, channels: int = 1) -> Tensor:
    """The inverse of `fold`, for several channels a voxel: [N,8,8,4,C 2(R/8)³] -> [N,C,R,R,R]."""
    f = size // 8
    cells = ops.transpose(ops.reshape(cells, (-1, *CELLS, channels * 2, f, f, f)), (0, 4, 3, 5, 1, 6, 2, 7))
    volumes = _HalfMirrored()(ops.reshape(cells, (-1, size, size, size)))
    return ops.reshape(volumes, (-1, channels, size, size, size))


class _HalfMirrored(keras.Operation):
    """Reverses the upper half of X in volumes [N,R,R,R]."""

    def call(self, volumes: Tensor) -> Tensor:
        return reordered(volumes, _half_mirrored(volumes.shape[1]), axis=1)

    def compute_output_spec(self, volumes: Tensor) -> Tensor:
        return keras.KerasTensor(volumes.shape, volumes.dtype)


def _half_mirrored(size: int) -> np.ndarray:
    return np.r_[: size // 2, size - 1 : size // 2 - 1 : -1]


def coarsen(features: Tensor, channels: int) -> Tensor:
    """Halves the grid: a stride-2 convolution, as a matrix product."""
    a, b, c, width = features.shape[1:]
    blocks = ops.reshape(features, (-1, a // 2, 2, b // 2, 2, c // 2, 2 * width))
    blocks = ops.reshape(
        ops.transpose(blocks, (0, 1, 3, 5, 2, 4, 6)), (-1, a // 2, b // 2, c // 2, 8 * width)
    )
    return pointwise(blocks, channels)


def refine(features: Tensor, channels: int) -> Tensor:
    """Doubles the grid: a stride-2 transposed convolution, as a matrix product."""
    a, b, c = features.shape[1:4]
    blocks = ops.reshape(pointwise(features, 8 * channels), (-1, a, b, c, 2, 2, 2 * channels))
    return ops.reshape(ops.transpose(blocks, (0, 1, 4, 2, 5, 3, 6)), (-1, 2 * a, 2 * b, 2 * c, channels))


def pointwise(features: Tensor, channels: int, **options: Any) -> Tensor:
    """A dense layer on each cell."""
    flat = layers.Dense(channels, **options)(ops.reshape(features, (-1, features.shape[-1])))
    return ops.reshape(flat, (-1, *features.shape[1:-1], channels))


class Conv3D(layers.Conv3D):
    """A 3³ convolution of features whose last two axes `_turned` has swapped. Its kernel is not swapped."""

    def __init__(self, filters: int, **options: Any) -> None:
        super().__init__(filters, 3, padding="same", **options)

    def convolution_op(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        return super().convolution_op(inputs, ops.swapaxes(kernel, 1, 2))


def _turned(features: Tensor) -> Tensor:
    """Swaps the short axis with the one before it: oneDNN is nearly twice as fast with a long axis last."""
    return ops.swapaxes(features, 2, 3)


def activated(features: Tensor) -> Tensor:
    """Batch norm, and then ReLU."""
    return ops.relu(layers.BatchNormalization(momentum=0.95, synchronized=SYNCHRONIZED)(features))


def residual(features: Tensor, inner: int | None = None, normalised: bool = False) -> Tensor:
    """Two convolutions beside a shortcut. The block starts as the identity."""
    channels, features = features.shape[-1], _turned(features)
    if normalised:
        hidden = activated(Conv3D(inner or channels, use_bias=False)(features))
    else:
        hidden = Conv3D(inner or channels, activation="relu", kernel_initializer="he_normal")(features)
    return _turned(features + Conv3D(channels, kernel_initializer="zeros")(hidden))


def with_overview(features: Tensor, width: int) -> Tensor:
    """Tells every cell about the whole grid."""
    overview = layers.Dense(width, "relu")(layers.Flatten()(pointwise(features, 16)))
    overview = layers.Dense(features.shape[-1], kernel_initializer="zeros")(overview)
    return features + ops.reshape(overview, (-1, 1, 1, 1, features.shape[-1]))


class Positioned(keras.layers.Layer):
    """Adds a learned vector to each cell, which tells it where it is."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.positions = self.add_weight(shape=input_shape[1:], initializer="zeros")

    def call(self, features: Tensor) -> Tensor:
        return features + self.positions


def embed(volumes: Tensor, channels: int) -> Tensor:
    """Volumes [N,R,R,R] -> features [N,8,8,4,channels]."""
    return _turned(Conv3D(channels)(_turned(pointwise(fold(volumes), channels))))


def paint(features: Tensor, size: int, outputs: int) -> Tensor:
    """Features [N,8,8,4,C] -> logits [N,outputs,R,R,R]."""
    return unfold(pointwise(features, outputs * 2 * (size // 8) ** 3), size, outputs)


def before_unfolding(model: keras.Model) -> keras.Model:
    """A model that ends in `paint`, cut short at its cells [N 256, outputs 2(R/8)³].

    A loss does not mind the order of its voxels, and so spares moving whole grids through memory, twice.
    """
    return keras.Model(model.input, model.layers[-1].output)


def after_folding(model: keras.Model) -> keras.Model:
    """A model that begins with `fold` and `pointwise`, from its flat cells on."""
    return keras.Model(model.layers[1].input, model.output)


def outputs_last(model: keras.Model, inputs: Tensor) -> Tensor:
    """`before_unfolding`, with each voxel's outputs side by side, in the order of `painted_places` of one."""
    head, outputs = model.layers[-1], model.output.shape[1]
    features = keras.Model(model.input, head.input)(inputs)
    order = np.arange(head.units).reshape(outputs, -1).T.ravel()
    kernel, bias = (ops.cast(ops.take(w, order, axis=-1), features.dtype) for w in (head.kernel, head.bias))
    return ops.add(ops.matmul(features, kernel), bias)


def painted_places(size: int, outputs: int) -> np.ndarray:
    """[R³, outputs]: where each voxel's logits lie among one shape's flattened cells."""
    f, (x, y, z) = size // 8, np.indices((size,) * 3).reshape(3, -1, 1)
    half, x = x // (size // 2), np.minimum(x, size - 1 - x)
    place = (y // f, z // f, x // f, np.arange(outputs), half, x % f, y % f, z % f)
    return np.ravel_multi_index(np.broadcast_arrays(*place), (*CELLS, outputs, 2, f, f, f))
