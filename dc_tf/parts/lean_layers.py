"""Stock Keras layers computed another way, which is faster or smaller on a CPU.

Each has the variables of the layer it stands for and computes the same function.

A CPU's convolution kernels fill their vector registers along the channels, so a layer with one input or
output channel leaves most of each register idle. Those layers work here on *octants*: a grid
[N,2X,2Y,2Z,C] held as [N,X,Y,Z,8,C], with the eight voxels of each 2³ cell side by side. A 5³ kernel on
voxels is then a 3³ kernel on cells, with eight times the channels.
"""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from dc_tf.kernels import Tensor
from dc_tf.kernels.fusing import fused_if_large
from dc_tf.parts import spectral
from dc_tf.parts.blocks import SYNCHRONIZED

_MIXER = np.array([[16, 13], [0x85EBCA6B, 0xC2B2AE35]], "uint32")  # MurmurHash3's shifts and factors.
_SPECTRAL_BATCH = 16  # With fewer grids, transforming a kernel on cells costs more than it saves.
# Along one axis: the neighbouring cell, the half of it that is read, and the half that is written.
_CELL, _READ, _WRITTEN = np.ogrid[-1:2, :2, :2]


def _convolve_cells(cells: Tensor, kernel: Tensor, taps: np.ndarray) -> Tensor:
    """Convolves cells with a kernel [5,5,5,in,out] on voxels.

    `taps[cell, read, written]` is the kernel's index, along any axis, that joins those two halves. Where it
    lies beyond the kernel they are not joined.
    """
    selection = ops.cast(taps[..., None] == np.arange(5), kernel.dtype)
    for _ in range(3):
        kernel = ops.tensordot(kernel, selection, [[0], [3]])
    kernel = ops.transpose(kernel, (2, 5, 8, 3, 6, 9, 0, 4, 7, 10, 1))
    kernel = ops.reshape(kernel, (3, 3, 3, math.prod(kernel.shape[3:7]), -1))
    cells = ops.reshape(cells, (-1, *cells.shape[1:4], kernel.shape[3]))
    if min(kernel.shape[3:]) >= 32 and (cells.shape[0] or 0) >= _SPECTRAL_BATCH:
        return spectral.conv_transpose(cells, ops.swapaxes(ops.flip(kernel, (0, 1, 2)), 3, 4))
    return ops.conv(cells, kernel, padding="same")


def _from_octants(cells: Tensor) -> Tensor:
    x, y, z = cells.shape[1:4]
    channels = math.prod(cells.shape[4:]) // 8
    voxels = ops.transpose(ops.reshape(cells, (-1, x, y, z, 2, 2, 2, channels)), (0, 1, 4, 2, 5, 3, 6, 7))
    return ops.reshape(voxels, (-1, 2 * x, 2 * y, 2 * z, channels))


def _finish(layer: keras.Layer, sums: Tensor) -> Tensor:
    """Applies a layer's bias and activation. `ops.add` has a kernel for biases, which + lacks."""
    return layer.activation(ops.add(sums, layer.bias))


class Conv3DToOctants(keras.layers.Conv3D):
    """`Conv3D(filters, 5, padding="same")` with its output in octants."""

    def __init__(self, filters: int, **kwargs: Any) -> None:
        super().__init__(filters, 5, padding="same", **kwargs)

    def call(self, inputs: Tensor) -> Tensor:
        _, x, y, z, _, filters = self.compute_output_shape(inputs.shape)
        halves = ops.reshape(inputs, (-1, x, 2, y, 2, z, 2, inputs.shape[-1]))
        cells = ops.transpose(halves, (0, 1, 3, 5, 2, 4, 6, 7))
        outputs = _convolve_cells(cells, self.kernel, 2 * _CELL + _READ - _WRITTEN + 2)
        return ops.reshape(
            self.activation(ops.add(outputs, ops.tile(self.bias, [8]))), (-1, x, y, z, 8, filters)
        )

    def compute_output_shape(self, input_shape: Sequence[int]) -> tuple:
        return (input_shape[0], *(size // 2 for size in input_shape[1:4]), 8, self.filters)


class Conv3DFromOctants(keras.layers.Conv3D):
    """`Conv3D(filters, 5, 2, padding="same")` with its input in octants."""

    def __init__(self, filters: int, **kwargs: Any) -> None:
        super().__init__(filters, 5, 2, padding="same", **kwargs)

    def build(self, input_shape: Sequence[int]) -> None:
        super().build((input_shape[0], *(2 * size for size in input_shape[1:4]), input_shape[-1]))
        self.input_spec = keras.InputSpec(ndim=6)

    def convolution_op(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        return super().convolution_op(_from_octants(inputs), kernel)

    def compute_output_shape(self, input_shape: Sequence[int]) -> tuple:
        return (*input_shape[:4], self.filters)


class OctantConv3DTranspose(keras.layers.Conv3DTranspose):
    """`Conv3DTranspose(filters, 5, 2, padding="same")`, computed in octants and then unpacked."""

    def __init__(self, filters: int, **kwargs: Any) -> None:
        super().__init__(filters, 5, 2, padding="same", **kwargs)

    def call(self, inputs: Tensor) -> Tensor:
        cells = _convolve_cells(inputs, ops.swapaxes(self.kernel, 3, 4), _WRITTEN - 2 * _CELL + 1)
        return _finish(self, _from_octants(cells))


class Conv3DTranspose(OctantConv3DTranspose):
    """The same, for a layer that stored models know by the stock class's name."""


class SpectralConv3DTranspose(keras.layers.Conv3DTranspose):
    """`Conv3DTranspose(filters, kernel_size, padding="same")` as a product of spectra."""

    def __init__(self, filters: int, kernel_size: int, **kwargs: Any) -> None:
        super().__init__(filters, kernel_size, padding="same", **kwargs)

    def call(self, inputs: Tensor) -> Tensor:
        return _finish(self, spectral.conv_transpose(inputs, self.kernel))


def _patch_matrix() -> np.ndarray:
    """Picks from a flat 4³ grid the 3³ taps of each cell of a 2³ grid, at stride 2: [8 × 27, 64]."""
    axis = np.arange(2)[:, None, None] * 2 + np.arange(3)[:, None] == np.arange(4)
    return np.einsum("aix,bjy,ckz->abcijkxyz", axis, axis, axis).reshape(8 * 27, 64)


class CoarseConv3D(keras.layers.Conv3D):
    """`Conv3D(filters, 3, 2, padding="same")`, which goes from 4³ to 2³ by two matrix products.

    On a grid of side 2, oneDNN's kernel gradient is slow, and in bfloat16 it has come out as NaN.
    """

    def __init__(self, filters: int, **kwargs: Any) -> None:
        super().__init__(filters, 3, 2, padding="same", **kwargs)

    def convolution_op(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        *grid, channels = inputs.shape[1:]
        if grid != [4, 4, 4]:
            return super().convolution_op(inputs, kernel)
        patches = ops.matmul(ops.cast(_patch_matrix(), inputs.dtype), ops.reshape(inputs, (-1, 64, channels)))
        outputs = ops.matmul(
            ops.reshape(patches, (-1, 27 * channels)), ops.reshape(kernel, (27 * channels, -1))
        )
        return ops.reshape(outputs, (-1, 2, 2, 2, self.filters))


class CoarseConv3DTranspose(keras.layers.Conv3DTranspose):
    """`Conv3DTranspose(filters, 3, 2, padding="same")`, which goes from 2³ to 4³ as `CoarseConv3D` does."""

    def __init__(self, filters: int, **kwargs: Any) -> None:
        super().__init__(filters, 3, 2, padding="same", **kwargs)

    def call(self, inputs: Tensor) -> Tensor:
        *grid, channels = inputs.shape[1:]
        if grid != [2, 2, 2]:
            return super().call(inputs)
        kernel = ops.transpose(ops.reshape(self.kernel, (-1, channels)))
        patches = ops.reshape(
            ops.matmul(ops.reshape(inputs, (-1, channels)), kernel), (-1, 8 * 27, self.filters)
        )
        outputs = ops.matmul(ops.cast(_patch_matrix().T, inputs.dtype), patches)
        return _finish(self, ops.reshape(outputs, (-1, 4, 4, 4, self.filters)))


class BatchNormalization(keras.layers.BatchNormalization):
    """`BatchNormalization(synchronized=True)` on the last axis, in four passes through memory.

    The stock layer makes dozens, and keeps a float32 copy of its input. oneDNN's kernel is faster still, but
    its sums over a million voxels are 1% off.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(synchronized=SYNCHRONIZED, **kwargs)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not (training and self.trainable):
            return super().call(inputs)
        rows = ops.reshape(inputs, (-1, inputs.shape[-1]))
        mean, square = _over_replicas(*fused_if_large(_means, rows)(ops.stop_gradient(rows)))
        variance = ops.maximum(square - mean * mean, 0)
        for moving, new in (self.moving_mean, mean), (self.moving_variance, variance):
            moving.assign(moving * self.momentum + new * (1 - self.momentum))
        statistics = ops.stack([mean, ops.rsqrt(variance + self.epsilon)])
        outputs = _normalise(rows, ops.stack([self.gamma.value, self.beta.value]), statistics)
        return ops.reshape(outputs, ops.shape(inputs))


@ops.custom_gradient
def _normalise(rows: Tensor, weights: Tensor, statistics: Tensor) -> tuple[Tensor, Any]:
    """Normalises rows [M,C]. `weights` are γ and β, and `statistics` the rows' mean and 1 / deviation."""
    (gamma, beta), (mean, inverse) = ops.unstack(weights), ops.unstack(statistics)
    scale, combine = gamma * inverse, fused_if_large(_combine, rows)

    def gradient(upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        upstream = ops.reshape(upstream, ops.shape(rows))
        to_beta, product = fused_if_large(_means, rows)(upstream, rows)
        to_gamma = (product - mean * to_beta) * inverse
        level, tilt = _over_replicas(to_beta, to_gamma * inverse)
        to_rows = combine([upstream, rows], [scale, -scale * tilt], scale * (mean * tilt - level))
        return to_rows, ops.stack([to_gamma, to_beta]) * ops.cast(ops.shape(rows)[0], "float32"), None

    return combine([rows], [scale], beta - mean * scale), gradient


def _means(rows: Tensor, others: Tensor = None) -> tuple[Tensor, Tensor]:
    """The float32 means [C] of rows [M,C], and of their products with others, by default themselves."""
    rows = ops.cast(rows, "float32")
    others = rows if others is None else ops.cast(others, "float32")
    return ops.mean(rows, axis=0), ops.mean(rows * others, axis=0)


def _combine(terms: list[Tensor], factors: list[Tensor], shift: Tensor) -> Tensor:
    """A weighted sum, made in float32: what the statistics take back is too small to add in bfloat16."""
    products = (ops.cast(term, "float32") * factor for term, factor in zip(terms, factors, strict=True))
    return ops.cast(sum(products, shift), terms[0].dtype)


def _over_replicas(*means: Tensor) -> list[Tensor]:
    """Averages over the replicas, whose shares of a batch are equal."""
    return ops.unstack(ops.moments(ops.stack(means)[None], axes=[0], synchronized=SYNCHRONIZED)[0])


class FifthDropout(keras.layers.Dropout):
    """`Dropout(0.2)` whose mask is a keyed hash of each value's place, so it is neither drawn nor stored."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(0.2, **kwargs)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training:
            return inputs
        keys = keras.random.randint((2,), 0, 2**31 - 1, seed=self.seed_generator)
        return _dropout(inputs, keys)


@ops.custom_gradient
def _dropout(values: Tensor, keys: Tensor) -> tuple[Tensor, Any]:
    """It is its own gradient, which therefore does not keep the values."""
    drop = fused_if_large(_drop_a_fifth, values)
    return drop(values, keys), lambda upstream: (drop(upstream, keys), None)


def _drop_a_fifth(values: Tensor, keys: Tensor) -> Tensor:
    bits = ops.cast(ops.arange(ops.size(values), dtype="int32"), "uint32")
    for key, shift, factor in zip(ops.unstack(ops.cast(keys, "uint32")), *_MIXER, strict=True):
        bits = bits + key
        bits = ops.bitwise_xor(bits, ops.right_shift(bits, shift)) * factor
    kept = ops.reshape(bits >= np.uint32(2**32 // 5), ops.shape(values))
    return values * (ops.cast(kept, values.dtype) * 1.25)
