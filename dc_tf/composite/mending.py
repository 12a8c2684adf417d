"""Joins a decoded shape's loose pieces to its body, through voxels that the decoder half believed in.

One threshold cuts a thin bar wherever its probability dips. Here a loose piece lowers its own threshold until
a way to the body opens, and keeps the voxels on that way. A piece that finds none stays as it is. Nothing is
ever deleted, and a shape that is in one piece is not touched.

Each row of voxels along Z is held as the bits of one integer, which makes flooding a grid cheap.
"""

import numpy as np
from keras import ops

from dc_tf.composite.transformer import Tensor

THRESHOLDS = (0.3, 0.1, 0.1, 0.02, 0.02, 0.002, 0.002)
LONGEST_WAY = 8  # In voxels, at each threshold.


def mend(occupancy: Tensor) -> Tensor:
    """Occupancy probabilities [B,R,R,R] -> the filled voxels, as booleans."""
    size = occupancy.shape[-1]
    solid = _to_bits(occupancy > 0.5)
    thresholds = ops.cast(np.array(THRESHOLDS), occupancy.dtype)

    def unfinished(attempt: Tensor, solid: Tensor, body: Tensor) -> Tensor:
        return ops.logical_and(attempt < len(THRESHOLDS), ops.any(ops.not_equal(solid, body)))

    def bridge(attempt: Tensor, solid: Tensor, body: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        passable = _to_bits(occupancy > ops.take(thresholds, attempt))
        widened = ops.bitwise_or(solid, _ways(body, ops.bitwise_xor(solid, body), passable))
        body = _flood(body, widened)
        return attempt + 1, ops.bitwise_or(solid, body), body

    start = (ops.array(0, "int32"), solid, _flood(_seed(solid, occupancy), solid))
    return _from_bits(ops.while_loop(unfinished, bridge, start)[1], size)


def _ways(body: Tensor, loose: Tensor, passable: Tensor) -> Tensor:
    """The voxels on shortest ways from the body to each loose piece that is in reach."""
    open_voxels = ops.bitwise_and(passable, ops.bitwise_invert(ops.bitwise_or(body, loose)))

    # Shells spread from the body, and are kept on a stack whose top is the last one.
    def spread(shells: Tensor, reached: Tensor) -> tuple[Tensor, Tensor]:
        shell = ops.bitwise_and(ops.bitwise_and(_dilate(shells[0]), open_voxels), ops.bitwise_invert(reached))
        return ops.concatenate([shell[None], shells[:-1]]), ops.bitwise_or(reached, shell)

    stack = ops.concatenate([body[None], ops.zeros_like(ops.stack([body] * (LONGEST_WAY - 1)))])
    shells, _ = ops.while_loop(lambda *_: True, spread, (stack, body), maximum_iterations=LONGEST_WAY)

    # Nearest shell first: where it meets a piece not yet joined, that piece is joined, and a way starts.
    def meet(step: Tensor, starts: Tensor, loose: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        met = ops.bitwise_and(ops.take(shells, LONGEST_WAY - 1 - step, axis=0), _dilate(loose))
        joined = _flood(ops.bitwise_and(_dilate(met), loose), loose)
        return step + 1, ops.bitwise_or(starts, met), ops.bitwise_xor(loose, joined)

    first = ops.array(0, "int32")
    _, starts, _ = ops.while_loop(
        lambda step, *_: step < LONGEST_WAY, meet, (first, ops.zeros_like(body), loose)
    )

    # Farthest shell first: each way steps back towards the body.
    def step_back(step: Tensor, front: Tensor, ways: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        shell = ops.take(shells, step, axis=0)
        front = ops.bitwise_and(shell, ops.bitwise_or(starts, _dilate(front)))
        return step + 1, front, ops.bitwise_or(ways, front)

    none = ops.zeros_like(body)
    return ops.while_loop(lambda step, *_: step < LONGEST_WAY, step_back, (first, none, none))[2]


def _flood(seeds: Tensor, mask: Tensor) -> Tensor:
    """The pieces of the mask that hold a seed."""

    def grow(reached: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
        grown = ops.bitwise_and(_dilate(reached), mask)
        return grown, ops.any(ops.not_equal(grown, reached))

    return ops.while_loop(lambda _, growing: growing, grow, (seeds, ops.any(ops.not_equal(seeds, 0))))[0]


def _seed(solid: Tensor, occupancy: Tensor) -> Tensor:
    """One voxel of the body: the first in the row that is fullest."""
    size = occupancy.shape[-1]
    fullest = ops.argmax(ops.reshape(ops.sum(ops.round(occupancy), axis=-1), (-1, size * size)), axis=-1)
    row = solid * ops.reshape(ops.one_hot(fullest, size * size, dtype="int64"), (-1, size, size))
    return ops.bitwise_and(row, -row)


def _dilate(bits: Tensor) -> Tensor:
    """Adds all 26 neighbours."""
    down = ops.bitwise_and(ops.right_shift(bits, 1), ops.array(2**63 - 1, "int64"))
    bits = ops.pad(ops.bitwise_or(ops.bitwise_or(bits, bits * 2), down), [(0, 0), (1, 1), (1, 1)])
    bits = ops.bitwise_or(ops.bitwise_or(bits[:, :-2], bits[:, 1:-1]), bits[:, 2:])
    return ops.bitwise_or(ops.bitwise_or(bits[:, :, :-2], bits[:, :, 1:-1]), bits[:, :, 2:])


def _to_bits(mask: Tensor) -> Tensor:
    """Booleans [B,R,R,R] -> int64 [B,R,R], by way of 16-bit words, which float32 holds exactly."""
    size = mask.shape[-1]
    words = ops.matmul(
        ops.reshape(ops.cast(mask, "float32"), (-1, 16)), 2 ** np.arange(16, dtype="float32")[:, None]
    )
    words = ops.reshape(ops.cast(words, "int64"), (-1, size, size, size // 16))
    return ops.sum(words * (1 << np.arange(0, size, 16)), axis=-1)


def _from_bits(bits: Tensor, size: int) -> Tensor:
    return ops.not_equal(ops.bitwise_and(bits[..., None], 1 << np.arange(size)), 0)
