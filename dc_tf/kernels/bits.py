"""Grids of zeros and ones with each run of voxels along X as the bits of one integer.

Whatever needs only and, or and shifts then takes a thirty-second of the work. Words are [...,W,Y,Z]: bit i
of word w is the voxel at X = w × width + i.
"""

import keras
import numpy as np
from keras import ops

from dc_tf import hardware
from dc_tf.kernels import Tensor


def pack(masks: Tensor, width: int) -> Tensor:
    """Floats [...,R,R,R] -> words of `width` bits, by way of bytes, which even bfloat16 holds exactly."""
    size, integers = masks.shape[-1], hardware.integers() if width <= 32 else "int64"
    weights = ops.cast(np.kron(np.eye(size // 8), 2.0 ** np.arange(8)), masks.dtype)
    octets = ops.cast(ops.matmul(weights, ops.reshape(masks, (-1, size, size**2))), integers)
    places = (1 << np.arange(0, width, 8)).astype(integers)[:, None]
    words = ops.sum(ops.reshape(octets, (-1, width // 8, size**2)) * places, axis=1)
    return ops.reshape(words, (-1, *masks.shape[1:-3], size // width, size, size))


def unpack(words: Tensor) -> Tensor:
    """The inverse of `pack`, as booleans."""
    size = words.shape[-1]
    each = (1 << np.arange(size // words.shape[-3])).astype(keras.backend.standardize_dtype(words.dtype))
    voxels = ops.cast(ops.bitwise_and(ops.reshape(words, (-1, 1, size**2)), each[:, None]), "bool")
    return ops.reshape(voxels, (-1, *words.shape[1:-3], size, size, size))


def lowered(words: Tensor) -> Tensor:
    """Each bit one place lower. A plain shift would copy the sign."""
    largest = np.iinfo(keras.backend.standardize_dtype(words.dtype)).max
    return ops.bitwise_and(ops.right_shift(words, 1), ops.array(largest, words.dtype))


def grown(words: Tensor) -> Tensor:
    """Words [B,K,W,Y,Z] with each voxel's six neighbours added."""
    count, size = words.shape[2:4]
    last = size // count - 1
    # A word's last bit lies beside the next word's first.
    upwards, downwards = ops.bitwise_and(ops.right_shift(words, last), 1), ops.left_shift(words, last)
    moved = [words + words, lowered(words)]
    if count > 1:
        moved += [_shifted(upwards, 2, 1), _shifted(downwards, 2, -1)]
    moved += [_shifted(words, axis, step) for axis in (3, 4) for step in (1, -1)]
    for other in moved:
        words = ops.bitwise_or(words, other)
    return words


def ends(words: Tensor) -> tuple[Tensor, Tensor]:
    """For each line along X [...,Y,Z]: how far it is filled from the low side and from the high, or 0."""
    (count, size), integers = words.shape[-3:-1], hardware.integers()
    starts = np.arange(0, size, size // count, dtype=integers)[:, None, None]
    # With no two ones side by side, rounding cannot carry into a higher place.
    highest = ops.where(words < 0, 31, _place(ops.bitwise_and(words, ops.bitwise_invert(lowered(words)))))
    lowest, filled = _place(ops.bitwise_and(words, -words)), ops.cast(ops.not_equal(words, 0), integers)
    return ops.max(filled * (starts + 1 + highest), -3), ops.max(filled * (size - starts - lowest), -3)


def _place(words: Tensor) -> Tensor:
    """The base-2 logarithm of numbers that are less than a third over a power of two."""
    return ops.cast(ops.log(ops.abs(ops.cast(words, "float32")) + 0.01) / np.log(2) + 0.25, words.dtype)


def _shifted(words: Tensor, axis: int, step: int) -> Tensor:
    """Moved one place along an axis, with zeros coming in."""
    size = words.shape[axis]
    kept = -(np.arange(size) != (0 if step > 0 else size - 1)).astype(hardware.integers())
    return ops.bitwise_and(ops.roll(words, step, axis), kept.reshape(-1, *[1] * (4 - axis)))
