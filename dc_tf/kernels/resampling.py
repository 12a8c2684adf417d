"""Trilinear resampling by affine transforms, in the conventions of dc_tf.paper.transformer.

Without rotation or shear it is three matrix products, which are fifteen times as fast as eight gathers.
"""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from dc_tf.errors import InputError
from dc_tf.kernels import Tensor, gradients
from dc_tf.kernels.fusing import LARGE, fused_if_large

_OFF_DIAGONAL = 1 - np.eye(3, dtype="float32")


def resample_any(volumes: Tensor, transforms: Tensor, output_shape: Sequence[int] | None = None) -> Tensor:
    """`resample`, by the faster path where no transform of the batch rotates or shears."""
    volumes, transforms, grid = _checked(volumes, transforms, output_shape)
    outputs = ops.cond(
        _all_axis_aligned(transforms),
        lambda: resample_axis_aligned(volumes, transforms, grid),
        lambda: resample(volumes, transforms, grid),
    )
    return _with_shear_gradient(outputs, volumes, transforms)


def resample_axis_aligned(
    volumes: Tensor, transforms: Tensor, output_shape: Sequence[int] | None = None
) -> Tensor:
    """Resamples float volumes [N,X,Y,Z] or [N,X,Y,Z,C] by the diagonal and shift of transforms [N,3,4]."""
    volumes, transforms, grid = _checked(volumes, transforms, output_shape)
    matrices = [values for values, _ in _axis_matrices(transforms, volumes.shape[1:4], grid)]
    return multiply_axes(volumes, matrices)


def resample(volumes: Tensor, transforms: Tensor, output_shape: Sequence[int] | None = None) -> Tensor:
    """Resamples float volumes [N,X,Y,Z] or [N,X,Y,Z,C] by any transforms [N,3,4]."""
    volumes, transforms, grid = _checked(volumes, transforms, output_shape)
    # A large batch goes through in pieces, as the compiled gradient takes 100 bytes for each voxel.
    most = -(-LARGE // int(np.prod(volumes.shape[1:])))
    if (volumes.shape[0] or 0) > most:
        cuts = list(range(most, volumes.shape[0], most))
        pieces = zip(ops.split(volumes, cuts), ops.split(transforms, cuts), strict=True)
        return ops.concatenate([resample(*piece, grid) for piece in pieces])

    # With this border of zeros, every position has all eight neighbours, and none needs a mask.
    padded = ops.pad(volumes, [(0, 0), (2, 2), (2, 2), (2, 2)] + [(0, 0)] * len(volumes.shape[4:]))
    # Compiled as one, the two halves are ten times slower.
    positions = fused_if_large(_positions, volumes)(transforms, tuple(volumes.shape[1:4]), grid)
    table = ops.cast(padded, transforms.dtype)  # Its gradient is a long sum.
    values = fused_if_large(_interpolate, volumes)((table, positions))
    return ops.reshape(ops.cast(values, volumes.dtype), (-1, *grid, *volumes.shape[4:]))


def _positions(transforms: Tensor, sizes: Sequence[int], grid: Sequence[int]) -> list[Tensor]:
    """For each axis, the voxel index [N,X',Y'Z'] that each output samples."""
    x, (y, z) = voxel_centres(grid[0])[:, None], _grid_points(grid[1:]).T
    rows = (_in_voxels(transforms[:, axis], size) for axis, size in enumerate(sizes))
    # Not a matrix product, which a GPU or TPU would round to ten bits or fewer.
    return [a * x + (b * y + c * z + shift) for a, b, c, shift in rows]


def _interpolate(inputs: tuple[Tensor, list[Tensor]]) -> Tensor:
    """Volumes with a border of two voxels, at those positions."""
    padded, positions = inputs
    (x, y, z), channels = padded.shape[1:4], tuple(padded.shape[4:])
    table, strides = ops.reshape(padded, (-1, *channels)), (y * z, z, 1)
    first = ops.arange(ops.shape(padded)[0], dtype="int32") * (x * y * z)
    corner, fractions = ops.reshape(first + 2 * sum(strides), (-1, 1, 1)), []
    for position, size, stride in zip(positions, (x, y, z), strides, strict=True):
        below, fraction = _split(position, size - 4)
        corner = corner + below * stride
        fractions.append(fraction[..., None] if channels else fraction)

    def along(axis: int, offset: int) -> Tensor:
        if axis == 3:
            return ops.take(table, corner + offset, axis=0)
        low, high = along(axis + 1, offset), along(axis + 1, offset + strides[axis])
        return low + fractions[axis] * (high - low)

    return along(0, 0)


def voxel_centres(size: int) -> np.ndarray:
    """The coordinates [size] of the voxel centres along one axis."""
    return (np.arange(size) + 0.5) / size - 0.5


def _grid_points(grid: Sequence[int]) -> np.ndarray:
    return np.stack(np.meshgrid(*map(voxel_centres, grid), indexing="ij"), axis=-1).reshape(-1, len(grid))


def _checked(
    volumes: Tensor, transforms: Tensor, output_shape: Sequence[int] | None
) -> tuple[Tensor, Tensor, tuple[int, ...]]:
    """The volumes as floats, the transforms in at least float32, and the output's grid."""
    volumes, transforms = ops.convert_to_tensor(volumes), ops.convert_to_tensor(transforms)
    if len(volumes.shape) not in (4, 5):
        raise InputError(f"volumes must be [N,X,Y,Z] or [N,X,Y,Z,C], not {list(volumes.shape)}")
    if tuple(transforms.shape[1:]) != (3, 4):
        raise InputError(f"transforms must be [N,3,4], not {list(transforms.shape)}")
    counts = volumes.shape[0], transforms.shape[0]
    if None not in counts and counts[0] != counts[1]:
        raise InputError(f"there are {counts[0]} volumes and {counts[1]} transforms")
    grid = tuple(volumes.shape[1:4] if output_shape is None else output_shape)
    if len(grid) != 3 or min(grid) < 1:
        raise InputError(f"output_shape must be three positive sizes, not {list(grid)}")
    if not keras.backend.is_float_dtype(volumes.dtype):
        volumes = ops.cast(volumes, "float32")
    precise = "float64" if keras.backend.standardize_dtype(volumes.dtype) == "float64" else "float32"
    return volumes, ops.cast(transforms, precise), grid


def _in_voxels(row: Tensor, size: int) -> list[Tensor]:
    """One row [N,4] of the transforms, as four [N,1,1] that give a voxel index in place of a coordinate."""
    row = row * size + np.array([0, 0, 0, (size - 1) / 2])
    return ops.split(ops.reshape(row, (-1, 1, 4)), 4, axis=2)


def _split(position: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The voxel at or below each position, from -2 to `size`, and the fraction of the way to the next."""
    below = ops.stop_gradient(ops.floor(position))
    # Clipped as an integer, so that a NaN or an overflow cannot become an index.
    return ops.clip(ops.cast(below, "int32"), -2, size), position - below


def _axis_matrices(
    transforms: Tensor, sizes: Sequence[int], grid: Sequence[int]
) -> list[tuple[Tensor, Tensor]]:
    """For each axis, the matrices [N,in,out] that give the interpolated value and its derivative."""
    matrices = []
    for axis, (size, output_size) in enumerate(zip(sizes, grid, strict=True)):
        row = _in_voxels(transforms[:, axis], size)
        below, fraction = _split(row[axis] * voxel_centres(output_size) + row[3], size)
        distance = np.arange(size, dtype="int32")[:, None] - below
        low, high = (ops.cast(ops.equal(distance, step), transforms.dtype) for step in (0, 1))
        matrices.append((low + fraction * (high - low), (high - low) * size))
    return matrices


def multiply_axes(volumes: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """Applies one matrix [N,in,out] to each of X, Y and Z.

    Each product consumes the leading axis and appends its result, so after three the axes are back in
    order.
    """
    channels = tuple(volumes.shape[4:])
    axes = list(volumes.shape[1:])
    for matrix in matrices:
        rows = ops.reshape(volumes, (-1, axes[0], math.prod(axes[1:])))
        volumes = gradients.transposed_product(rows, ops.cast(matrix, rows.dtype))
        axes = [*axes[1:], matrix.shape[2]]
    volumes = ops.reshape(volumes, (-1, *axes))
    return ops.moveaxis(volumes, 1, -1) if channels else volumes


def _all_axis_aligned(transforms: Tensor) -> Tensor:
    return ops.all(ops.equal(transforms[:, :, :3] * ops.cast(_OFF_DIAGONAL, transforms.dtype), 0))


def _shear_gradient(upstream: Tensor, volumes: Tensor, transforms: Tensor) -> Tensor:
    """The gradient [N,3,4] of the six off-diagonal entries of A, where they are all zero."""
    grid = upstream.shape[1:4]
    matrices = _axis_matrices(transforms, volumes.shape[1:4], grid)
    points = np.repeat(_grid_points(grid), int(np.prod(upstream.shape[4:])), axis=0)
    rows = []
    for axis in range(3):
        slope = multiply_axes(volumes, [pair[other == axis] for other, pair in enumerate(matrices)])
        pull = ops.reshape(ops.cast(upstream * slope, transforms.dtype), (-1, len(points)))
        rows.append(ops.matmul(pull, ops.cast(points * _OFF_DIAGONAL[axis], transforms.dtype)))
    return ops.pad(ops.stack(rows, axis=1), [(0, 0), (0, 0), (0, 1)])


@ops.custom_gradient
def _with_shear_gradient(outputs: Tensor, volumes: Tensor, transforms: Tensor) -> tuple[Tensor, Any]:
    """Passes outputs through. If they took the fast path, adds the gradient of the entries it ignored."""

    def gradient(upstream: Tensor) -> tuple[Tensor, None, Tensor]:
        missing = ops.cond(
            _all_axis_aligned(transforms),
            lambda: _shear_gradient(ops.reshape(upstream, ops.shape(outputs)), volumes, transforms),
            lambda: ops.zeros_like(transforms),
        )
        return upstream, None, missing

    return outputs, gradient
