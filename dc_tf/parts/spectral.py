"""A transposed convolution as a product of spectra, made of matrix products alone.

A 5³ kernel costs 125 multiplications per voxel and channel pair, and a product of spectra about three. The
Fourier transforms are dense matrices, one per axis: at these sizes they beat an FFT, run in bfloat16 and on
any backend, and being orthogonal they do not amplify rounding.

A complex axis is stored as a real axis of two (real, imaginary). Frequencies lie at (k + ½) / period, so
that they pair up exactly as conjugates and the first axis needs only half of them.
"""

import math
from collections.abc import Sequence

import numpy as np
from keras import ops

from dc_tf.kernels import Tensor

# Multiplication by 1 and by i, as real 2×2 matrices.
_ONE, _I = np.eye(2), np.array([[0.0, -1.0], [1.0, 0.0]])


def conv_transpose(inputs: Tensor, kernel: Tensor) -> Tensor:
    """As `ops.conv_transpose(inputs, kernel, 1, "same")`: inputs [N,X,Y,Z,in], kernel [k,k,k,out,in]."""
    sizes, (width, _, _, filters, channels) = inputs.shape[1:4], kernel.shape
    centre = (width - 1) // 2
    periods = [size + width // 2 for size in sizes]  # Too long to wrap.
    periods[0] += periods[0] % 2  # The axis that is halved.

    def fourier(positions: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [_fourier_matrix(positions[axis], periods[axis], half=axis == 0) for axis in range(3)]

    forward = fourier([np.arange(size) for size in sizes])
    forward[0] = forward[0][:, : sizes[0]]  # Inputs and outputs have no imaginary part.
    backward = [2 * forward[0], *forward[1:]]  # The 2 stands for the conjugate half.

    # With the batch last, every product below is a few large matrices in place of many small ones.
    count = ops.shape(inputs)[0]
    values = ops.transpose(ops.reshape(inputs, (count, math.prod(sizes) * channels)))
    spectrum = ops.reshape(_spectrum(values, forward), (-1, 2 * channels, count))

    # Transforming the kernel and i times the kernel gives each complex product as one real matrix.
    doubled = ops.cast(_ONE.reshape(2, 1, 1, 1, 1, 2, 1), kernel.dtype) * kernel[None, ..., None, :]
    response = _spectrum(doubled, fourier([np.arange(width) - centre] * 3))
    values = ops.matmul(ops.reshape(response, (-1, 2 * filters, 2 * channels)), spectrum)

    for axis in (2, 1, 0):
        done = math.prod(len(matrix) // 2 for matrix in backward[:axis])
        values = _multiply(backward[axis].T / periods[axis], values, done)
    values = ops.reshape(values, (math.prod(sizes) * filters, count))
    return ops.reshape(ops.transpose(values), (count, *sizes, filters))


def _fourier_matrix(positions: np.ndarray, period: int, half: bool) -> np.ndarray:
    """The transform of one axis, from (complex, position) to (frequency, complex)."""
    frequencies = (np.arange(period // 2 if half else period) + 0.5) / period
    angles = -2 * np.pi * frequencies[:, None, None, None] * positions
    blocks = np.cos(angles) * _ONE[:, :, None] + np.sin(angles) * _I[:, :, None]
    return blocks.reshape(2 * len(frequencies), 2 * len(positions))


def _spectrum(values: Tensor, matrices: Sequence[np.ndarray]) -> Tensor:
    """[complex,X,Y,Z,...] -> [frequencies,complex,...]. Each product moves the complex axis along."""
    done = 1
    for matrix in matrices:
        values = _multiply(matrix, values, done)
        done *= len(matrix) // 2
    return values


def _multiply(matrix: np.ndarray, values: Tensor, leading: int) -> Tensor:
    """Applies a matrix to the axis that follows the first `leading` entries of `values`."""
    return ops.matmul(ops.cast(matrix, values.dtype), ops.reshape(values, (leading, matrix.shape[1], -1)))
