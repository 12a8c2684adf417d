"""Joins a decoded shape's loose pieces to its body, through voxels that the decoder half believed in.

One threshold cuts a thin bar wherever its probability dips. Here a loose piece lowers its own threshold until
a way to the body opens, and keeps the voxels on that way. In a mix, a piece that finds none is then drawn out
straight until it meets the body, if that is near. Nothing is ever deleted, and a shape that is in one piece
is not touched.

Each row of voxels along X is held as the bits of one integer, which makes flooding a grid cheap. The rows of
a batch are [(R+1)², B], with an empty row before each run of R and an empty run before them all. A neighbour
is then a fixed number of rows away.
"""

import itertools
import math

import numpy as np
from keras import ops

from dc_tf import hardware
from dc_tf.kernels import Tensor, bits
from dc_tf.kernels.gradients import gathered

THRESHOLDS = (0.3, 0.1, 0.1, 0.02, 0.02, 0.002, 0.002)
LONGEST_WAY = 14  # In voxels, at each threshold.
LONGEST_STRUT = 8
_LEAPS = ((2, 8), (2, 2), (0, 4), (1, 4))  # Axes and lengths. These flood a chair in the fewest operations.


def mend(occupancy: Tensor, mixed: Tensor | None = None) -> Tensor:
    """Occupancy probabilities [B,R,R,R] -> the filled voxels, as booleans. `mixed` shapes [B] get struts."""
    size = occupancy.shape[-1]
    solid = _to_bits(occupancy, 0.5)
    levels = THRESHOLDS if mixed is None else (*THRESHOLDS, -1, -1)
    thresholds = ops.cast(np.array(levels), occupancy.dtype)

    def unfinished(attempt: Tensor, solid: Tensor, body: Tensor) -> Tensor:
        return ops.logical_and(attempt < len(levels), ops.any(ops.not_equal(solid, body)))

    def bridge(attempt: Tensor, solid: Tensor, body: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        is_broken = ops.cast(ops.any(ops.not_equal(solid, body), axis=0), "int32")
        broken = ops.reshape(ops.nonzero(is_broken), (-1,))  # Few are, and only they are worked on.
        pieces, largest = (ops.take(rows, broken, axis=1) for rows in (solid, body))
        passable = believed = _to_bits(ops.take(occupancy, broken, axis=0), ops.take(thresholds, attempt))
        loose = ops.bitwise_xor(pieces, largest)
        if mixed is not None:
            passable = ops.cond(
                attempt < len(THRESHOLDS),
                lambda: believed,
                lambda: _between(largest, loose, believed) * ops.cast(ops.take(mixed, broken), body.dtype),
            )
        widened = ops.bitwise_or(pieces, _ways(largest, loose, passable))
        grown = ops.take(_flood(largest, widened), (ops.cumsum(is_broken) - 1) * is_broken, axis=1)
        body = ops.bitwise_or(body, grown * ops.cast(is_broken, body.dtype))
        return attempt + 1, ops.bitwise_or(solid, body), body

    start = (ops.array(0, "int32"), solid, _flood(_seed(solid, occupancy), solid))
    return _from_bits(ops.while_loop(unfinished, bridge, start)[1], size)


def _between(body: Tensor, loose: Tensor, grid: Tensor) -> Tensor:
    """The voxels of the whole `grid` on short lines along an axis from a loose piece to the body."""
    run = math.isqrt(grid.shape[0])

    def lengthened(rays: Tensor) -> tuple[Tensor]:
        up, down, *others = ops.unstack(rays)
        rolled = (ops.roll(ray, step, 1) for ray, step in zip(others, (1, run, -run, -1), strict=True))
        moved = ops.stack([up + up, ops.right_shift(down, 1), *rolled])
        return (ops.bitwise_and(ops.bitwise_or(rays, moved), grid),)

    start = (ops.stack([ops.stack([body, loose])] * 6),)
    rays = ops.unstack(ops.while_loop(lambda _: True, lengthened, start, maximum_iterations=LONGEST_STRUT)[0])
    return bits.union(ops.bitwise_and(rays[a][0], rays[b][1]) for a, b in enumerate((1, 0, 5, 4, 3, 2)))


def _ways(body: Tensor, loose: Tensor, passable: Tensor) -> Tensor:
    """The voxels on shortest ways from the body to each loose piece that is in reach."""
    open_voxels = ops.bitwise_and(passable, ops.bitwise_invert(ops.bitwise_or(body, loose)))

    # Shells spread from the body. Where one meets a piece not yet joined, that is joined, and a way starts.
    def spreads(count: Tensor, shells: Tensor, free: Tensor, starts: Tensor, loose: Tensor) -> Tensor:
        return ops.logical_and(count < LONGEST_WAY, ops.logical_and(_holds_any(shells[0]), _holds_any(loose)))

    def spread(
        count: Tensor, shells: Tensor, free: Tensor, starts: Tensor, loose: Tensor
    ) -> tuple[Tensor, ...]:
        shell = ops.bitwise_and(_dilate(shells[0]), free)
        met = ops.bitwise_and(shell, _dilate(loose))
        joined = ops.cond(
            _holds_any(met), lambda: _flood(ops.bitwise_and(_dilate(met), loose), loose), lambda: met
        )
        shells, free = ops.concatenate([shell[None], shells[:-1]]), ops.bitwise_xor(free, shell)
        return count + 1, shells, free, ops.bitwise_or(starts, met), ops.bitwise_xor(loose, joined)

    zero, none = ops.array(0, "int32"), ops.zeros_like(body)
    stack = ops.stack([body, *[none] * (LONGEST_WAY - 1)])  # Its top is the last shell.
    count, shells, _, starts, _ = ops.while_loop(spreads, spread, (zero, stack, open_voxels, none, loose))

    # Farthest shell first: each way steps back towards the body.
    def step_back(step: Tensor, front: Tensor, ways: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        shell = ops.take(shells, step, axis=0)
        front = ops.bitwise_and(shell, ops.bitwise_or(starts, _dilate(front)))
        return step + 1, front, ops.bitwise_or(ways, front)

    count *= ops.cast(_holds_any(starts), "int32")
    return ops.while_loop(lambda step, *_: step < count, step_back, (zero, none, none))[2]


def _flood(seeds: Tensor, mask: Tensor) -> Tensor:
    """The pieces of the mask that hold a seed. It also leaps along the axes, where the mask is unbroken."""
    landings = {}
    for (axis, length), way in itertools.product(_LEAPS, (1, -1)):
        unbroken = mask
        for power in range(length.bit_length() - 1):
            unbroken = ops.bitwise_and(unbroken, _moved(unbroken, axis, way * 2**power))
        landings[axis, way * length] = unbroken

    def grow(reached: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
        grown = reached
        for leap, landing in landings.items():
            grown = ops.bitwise_or(grown, ops.bitwise_and(_moved(grown, *leap), landing))
        grown = ops.bitwise_and(_dilate(grown), mask)
        return grown, ops.any(ops.not_equal(grown, reached))

    return ops.while_loop(lambda _, growing: growing, grow, (seeds, _holds_any(seeds)))[0]


def _holds_any(rows: Tensor) -> Tensor:
    return ops.any(ops.not_equal(rows, 0))


def _seed(solid: Tensor, occupancy: Tensor) -> Tensor:
    """Some of the body: the first run of voxels in the row that is fullest."""
    fullest = ops.argmax(_as_rows(ops.sum(ops.cast(occupancy > 0.5, occupancy.dtype), axis=1)), axis=0)
    row = solid * ops.one_hot(fullest, solid.shape[0], axis=0, dtype=solid.dtype)
    return ops.bitwise_and(row, ops.bitwise_invert(row + ops.bitwise_and(row, -row)))


def _dilate(rows: Tensor) -> Tensor:
    """Adds all 26 neighbours. They spill into the empty rows, so mask the result."""
    for axis in range(3):
        rows = bits.union([rows, _moved(rows, axis, 1), _moved(rows, axis, -1)])
    return rows


def _moved(rows: Tensor, axis: int, steps: int) -> Tensor:
    """Moved along an axis. Down X, the last voxel is repeated, as a sign is."""
    if axis:
        return ops.roll(rows, steps * (math.isqrt(rows.shape[0]) if axis == 1 else 1), 0)
    return ops.left_shift(rows, steps) if steps > 0 else ops.right_shift(rows, -steps)


def _as_rows(values: Tensor) -> Tensor:
    """A number for each row of voxels [B,R,R] -> [(R+1)², B]."""
    padded = ops.pad(values, [(0, 0), (1, 0), (1, 0)])
    cells = padded.shape[1] ** 2
    places = np.arange(cells, dtype=hardware.integers())[:, None] + _shape_numbers(padded, 0) * cells
    return gathered(ops.reshape(padded, (-1,)), places)


def _shape_numbers(values: Tensor, axis: int) -> Tensor:
    """0 to B - 1, to transpose by gathering: on a transpose of integers, TensorFlow logs a false error."""
    return ops.arange(ops.shape(values)[axis], dtype=hardware.integers())


def _to_bits(occupancy: Tensor, threshold: Tensor) -> Tensor:
    """The rows of the voxels above a threshold."""
    words = bits.pack(ops.cast(occupancy > threshold, occupancy.dtype), occupancy.shape[-1])
    return _as_rows(ops.squeeze(words, 1))


def _from_bits(rows: Tensor, size: int) -> Tensor:
    cells = np.arange((size + 1) ** 2, dtype=hardware.integers()).reshape(size + 1, size + 1)[1:, 1:]
    count = ops.cast(ops.shape(rows)[1], hardware.integers())
    return bits.unpack(
        gathered(ops.reshape(rows, (-1,)), count * cells + _shape_numbers(rows, 1)[:, None, None, None])
    )
