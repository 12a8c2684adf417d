"""Grids of zeros and ones with each run of voxels along X as the bits of one integer.

Whatever needs only and, or and shifts then takes a thirty-second of the work. Words are [...,W,Y,Z]: bit i
of word w is the voxel at X = w × width + i.
"""

import functools
from collections.abc import Iterable

import keras
import numpy as np
from keras import ops

from dc_tf import hardware
from dc_tf.kernels import Tensor
from dc_tf.kernels.gradients import gathered

WIDTH = 32


def pack(masks: Tensor, width: int = WIDTH) -> Tensor:
    """Floats [...,R,R,R] -> words of up to `width` bits. JAX has no wider ones than 32 by default.

    It goes by way of bytes, which even bfloat16 holds exactly.
    """
    size = masks.shape[-1]
    width = min(width, size)
    integers = hardware.integers() if width <= 32 else "int64"
    weights = ops.cast(np.kron(np.eye(size // 8), 2.0 ** np.arange(8)), masks.dtype)
    octets = ops.cast(ops.matmul(weights, ops.reshape(masks, (-1, size, size**2))), integers)
    places = (1 << np.arange(0, width, 8)).astype(integers)[:, None]
    words = ops.sum(ops.reshape(octets, (-1, width // 8, size**2)) * places, axis=1)
    return ops.reshape(words, (-1, *masks.shape[1:-3], size // width, size, size))


def unpack(words: Tensor, planes: Tensor | None = None) -> Tensor:
    """The inverse of `pack`, as booleans. Given `planes` [N,R] for N grids, each takes those along X."""
    size = words.shape[-1]
    starts = np.arange(0, size // words.shape[-3], 8, dtype=keras.backend.standardize_dtype(words.dtype))
    octets = ops.cast(ops.right_shift(ops.reshape(words, (-1, 1, size**2)), starts[:, None]), "uint8")
    octets, each = ops.reshape(octets, (-1, size**2)), (1 << np.arange(8)).astype("uint8")[:, None]
    if planes is None:
        voxels = ops.bitwise_and(ops.expand_dims(octets, 1), each)
    else:
        firsts = ops.expand_dims(ops.arange(ops.shape(planes)[0], dtype=planes.dtype), 1) * (size // 8)
        voxels = ops.bitwise_and(gathered(octets, firsts + planes // 8), gathered(each, planes % 8))
    return ops.reshape(ops.cast(voxels, "bool"), (-1, *words.shape[1:-3], size, size, size))


def _lowered(words: Tensor) -> Tensor:
    """Each bit one place lower. A plain shift would copy the sign."""
    largest = np.iinfo(keras.backend.standardize_dtype(words.dtype)).max
    return ops.bitwise_and(ops.right_shift(words, 1), ops.array(largest, words.dtype))


def moved(words: Tensor, axis: int, step: int) -> Tensor:
    """Words [B,K,W,Y,Z] moved one place up or down X, Y or Z, with zeros coming in."""
    if axis:
        return _shifted(words, axis + 2, step)
    count, size = words.shape[2:4]
    inside, last = words + words if step > 0 else _lowered(words), size // count - 1
    if count == 1:
        return inside
    # A word's last bit lies beside the next word's first.
    edge = ops.bitwise_and(ops.right_shift(words, last), 1) if step > 0 else ops.left_shift(words, last)
    return ops.bitwise_or(inside, _shifted(edge, 2, step))


def union(each: Iterable[Tensor]) -> Tensor:
    return functools.reduce(ops.bitwise_or, each)


def grown(words: Tensor, axes: Iterable[int] = (0, 1, 2)) -> Tensor:
    """Words [B,K,W,Y,Z] with each voxel's two neighbours along each axis added."""
    return union([words, *(moved(words, axis, step) for axis in axes for step in (1, -1))])


def within(words: Tensor, reach: int) -> Tensor:
    """The cubes that reach so far from the voxels of words [B,K,W,Y,Z]."""
    for axis in [0, 1, 2] * reach:
        words = grown(words, [axis])
    return words


def lines(words: Tensor) -> list[Tensor]:
    """For each axis, the whole lines along it through the voxels of words [B,K,W,Y,Z], to be broadcast."""
    along_x = -ops.cast(ops.not_equal(_merged(words, 2), 0), words.dtype)
    return [along_x, _merged(words, 3), _merged(words, 4)]


def slices(words: Tensor) -> Tensor:
    """Whether each slice across each axis [B,K,3,R] holds a voxel of words [B,K,W,Y,Z]."""
    parts, count, size = words.shape[1:4]
    each = (1 << np.arange(size // count)).astype(keras.backend.standardize_dtype(words.dtype))
    x = ops.reshape(ops.bitwise_and(_merged(_merged(words, 3), 4), each), (-1, parts, size))
    rows = ops.cast(ops.not_equal(_merged(words, 2), 0), "float32")
    return ops.stack([ops.not_equal(x, 0), ops.sum(rows, (2, 4)) > 0, ops.sum(rows, (2, 3)) > 0], axis=2)


def _merged(words: Tensor, axis: int) -> Tensor:
    while words.shape[axis] > 1:
        words = ops.bitwise_or(*ops.split(words, 2, axis))
    return words


def ends(words: Tensor) -> tuple[Tensor, Tensor]:
    """For each line along X [...,Y,Z]: how far it is filled from the low side and from the high, or 0."""
    (count, size), integers = words.shape[-3:-1], hardware.integers()
    starts = np.arange(0, size, size // count, dtype=integers)[:, None, None]
    # With no two ones side by side, rounding cannot carry into a higher place.
    highest = _place(ops.bitwise_and(words, ops.bitwise_invert(_lowered(words))))
    highest = ops.maximum(highest, ops.bitwise_and(ops.right_shift(words, 31), 31))  # The sign's place.
    lowest, filled = _place(ops.bitwise_and(words, -words)), ops.cast(ops.not_equal(words, 0), integers)
    return ops.max(filled * (starts + 1 + highest), -3), ops.max(filled * (size - starts - lowest), -3)


def _place(words: Tensor) -> Tensor:
    """The base-2 logarithm of numbers that are less than a third over a power of two."""
    return ops.cast(ops.log(ops.abs(ops.cast(words, "float32")) + 0.01) / np.log(2) + 0.25, words.dtype)


def _shifted(words: Tensor, axis: int, step: int) -> Tensor:
    """Moved one place along an axis, with zeros coming in."""
    size = words.shape[axis]
    kept = -(np.arange(size) != (0 if step > 0 else size - 1)).astype(
        keras.backend.standardize_dtype(words.dtype)
    )
    return ops.bitwise_and(ops.roll(words, step, axis), kept.reshape(-1, *[1] * (4 - axis)))
