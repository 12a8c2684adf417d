"""Where parts touch, and the short solve that makes mixed parts touch there again.

A part has up to sixteen contacts: of its voxels that touch the anchor, the farthest towards each corner of
the grid, and the same for its voxels that touch any other part. For four legs the first eight are their tops.
"""

import numpy as np
from keras import ops

from dc_tf import hardware
from dc_tf.kernels import Tensor, bits
from dc_tf.kernels.gradients import gathered
from dc_tf.parts.boxes import refit, sides, snap

COUNT = 16
ROUNDS = 2  # Of the solve.
REACH = 8  # The widest gap to the anchor that one round sees, in voxels.
NEAR = 2  # The same for gaps to other parts, and for the way from a contact to the part's own surface.
SLACK = 3  # A contact holds if the part touches its neighbour anywhere this near it.
_PULL = np.repeat(np.array([1.0, 0.3], "float32"), 8)  # The anchor matters more than the other neighbours.
_HOLD = 0.1  # The weight that keeps a contact that already touches where it is, beside 1 for a gap.
_STIFFNESS = 0.05  # The weight that keeps each face of a box where it is.


def find(words: Tensor, anchor: int) -> tuple[Tensor, Tensor]:
    """For parts [B,K,W,R,R] from `bits.pack`: which contacts exist [B,K,16], and their voxels [B,K,16,3]."""
    is_other = np.arange(words.shape[1]) != anchor
    others = np.flatnonzero(is_other) if is_other.any() else [anchor]
    found = _extremes(ops.concatenate([ops.take(marks, others, 1) for marks in _touching(words, anchor)], 1))
    touches, voxels = (
        ops.take(ops.concatenate(ops.split(values, 2, axis=1), axis=2), (is_other.cumsum() - 1).clip(0), 1)
        for values in found
    )
    return touches * is_other.astype("float32")[:, None], voxels


def _touching(words: Tensor, anchor: int) -> list[Tensor]:
    """Each part's voxels that lie on or face to face with the anchor, and those that do with another part."""
    return [ops.bitwise_and(words, beside) for beside in _neighbours(bits.grown(words), anchor)]


def _neighbours(words: Tensor, anchor: int) -> tuple[Tensor, Tensor]:
    """The anchor's voxels [B,1,...], and for each part those of the rest [B,K,...]."""
    parts = ops.unstack(words, axis=1)
    once = twice = ops.zeros_like(parts[0])
    for part in parts[:anchor] + parts[anchor + 1 :]:
        once, twice = ops.bitwise_or(once, part), ops.bitwise_or(twice, ops.bitwise_and(once, part))
    rest = [ops.bitwise_or(twice, ops.bitwise_and(once, ops.bitwise_invert(part))) for part in parts]
    rest[anchor] = once
    return ops.expand_dims(parts[anchor], 1), ops.stack(rest, axis=1)


def _extremes(marks: Tensor) -> tuple[Tensor, Tensor]:
    """Of the marked voxels, the farthest along each of the eight diagonals, if there is any."""
    parts, size = marks.shape[1], marks.shape[-1]
    lines = size**2
    index, signs = np.arange(size, dtype=hardware.integers()), np.array([[1], [-1]], hardware.integers())
    # The height counts a little less, so that ties go to the widest points. The remainder tells the line.
    y, z = 9 * signs * index * lines + size * index[::-1], 10 * signs * index * lines + index[::-1]
    exists, voxels = [], []
    for x_sign, ends in zip((1, -1), bits.ends(marks), strict=True):
        ends = ops.reshape(ends, (-1, parts, lines))
        along = (ends + ops.minimum(ends, 1) * (8 * size)) * (10 * lines)
        best = ops.max(ops.reshape(ops.expand_dims(along, 2) + y.repeat(size, 1), (-1, size, size)), axis=1)
        best = ops.reshape(ops.max(ops.expand_dims(best, 1) + z, axis=-1), (-1, parts, 4))
        line = lines - 1 - ops.mod(best, lines)
        end = ops.take_along_axis(ends, line, axis=-1)
        exists.append(end > 0)
        voxels.append(ops.stack([end - 1 if x_sign == 1 else size - end, line // size, line % size], axis=-1))
    return ops.cast(ops.concatenate(exists, 2), "float32"), ops.cast(ops.concatenate(voxels, 2), "float32")


def close_gaps(
    parts: Tensor, own_sides: Tensor, boxes: Tensor, touches: Tensor, points: Tensor, anchor: int
) -> Tensor:
    """Moves the faces of each part's box until its contacts touch their neighbours.

    Only boxes change: no voxel is added to a part or taken from it.

    Args:
        parts: stretched parts [B,K,R,R,R], zero where absent.
        own_sides: [B,K,3], the sides of the boxes that they were stretched from.
        boxes: [B,K,2,3], where to start, on voxel faces.
        touches: [B,K,16], 1 for each contact to restore.
        points: [B,K,16,3], the contacts, as shares of the box.
        anchor: the part that stays where it is.

    Returns:
        The new boxes.
    """

    def one_round(boxes: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
        positions = boxes[:, :, :1] + points * sides(boxes)[:, :, None]
        gaps, weights = _gaps(refit(parts, own_sides, boxes), positions, anchor)
        moved = snap(boxes + _face_moves(points, gaps, weights * touches * _PULL), parts.shape[-1])
        return moved, ops.any(ops.not_equal(moved, boxes))

    start = (ops.convert_to_tensor(boxes), ops.any(touches > 0))
    return ops.while_loop(lambda _, moving: moving, one_round, start, maximum_iterations=ROUNDS)[0]


def _gaps(placed: Tensor, positions: Tensor, anchor: int) -> tuple[Tensor, Tensor]:
    """How far each contact must move to lie face to face with its neighbour [B,K,16,3], and its weight."""
    masks = bits.pack(ops.cast(placed > 0.5, placed.dtype), placed.shape[-1])
    step, on_part = _nearest(masks, ops.floor(positions), NEAR)
    starts = ops.floor(positions) + step
    fixed, others = _neighbours(masks, anchor)
    halves = zip(_touching(masks, anchor), (starts[:, :, :8], starts[:, :, 8:]), strict=True)
    holds = ops.concatenate([_nearest(marks, voxels, SLACK)[1] for marks, voxels in halves], axis=2)
    to_anchor = _nearest(fixed, ops.reshape(starts[:, :, :8], (-1, 1, placed.shape[1] * 8, 3)), REACH)
    to_others = _nearest(others, starts[:, :, 8:], NEAR + 1)
    gaps, seen = (
        ops.concatenate([ops.reshape(first, (-1, *second.shape[1:])), second], axis=2)
        for first, second in zip(to_anchor, to_others, strict=True)
    )
    apart = 1 - holds
    gaps -= ops.sign(gaps) * ops.one_hot(ops.argmax(ops.abs(gaps), axis=-1), 3)
    return gaps * apart[..., None], on_part * seen * ops.maximum(apart, _HOLD)


def _nearest(words: Tensor, voxels: Tensor, reach: int) -> tuple[Tensor, Tensor]:
    """The step from each of voxels [B,K,N,3] to the nearest filled voxel of its part in reach.

    Each row along X is one word. Returns the steps, zero where there is none, and whether there is one
    [B,K,N].
    """
    count, size, integers = words.shape[1], words.shape[-1], hardware.integers()
    span, side, limit = 2 * reach + 1, size + 2 * reach, reach * (reach + 1)
    # A step's rank is its squared length and then its place in the window, and is a sum over the axes.
    ranks = (np.arange(span) - reach) ** 2 * span**3 + np.arange(span) * np.array([[span**2], [span], [1]])
    beyond = (limit + 1) * span**3
    across = (ranks[1][:, None] + ranks[2]).ravel()
    rows = np.flatnonzero(across < beyond)
    along = np.array([beyond])  # The best rank along X of each pattern of bits.
    for rank in ranks[0]:
        along = np.concatenate([along, np.minimum(along, rank)])

    x, y, z = ops.unstack(ops.cast(ops.clip(voxels, 0, size - 1), integers)[..., None], axis=3)
    padded = ops.pad(ops.reshape(words, (-1, size, size)), [(0, 0), (reach, reach), (reach, reach)])
    first = ops.reshape(ops.arange(ops.shape(padded)[0], dtype=integers) * side**2, (-1, count, 1, 1))
    offsets = (rows // span * side + rows % span).astype(integers)
    near = gathered(ops.reshape(padded, (-1,)), first + y * side + z + offsets)
    start = ops.cast(x - reach, words.dtype)
    near = ops.right_shift(ops.left_shift(near, ops.maximum(-start, 0)), ops.maximum(start, 0))
    patterns = ops.bitwise_and(
        near, ops.left_shift(ops.ones_like(start), ops.minimum(size - start, span)) - 1
    )
    best = ops.min(gathered(along.astype(integers), patterns) + across[rows].astype(integers), axis=-1)
    exists = ops.cast(best < beyond, "float32")
    steps = ops.mod(best[..., None] // np.array([span**2, span, 1], integers), span) - reach
    return ops.cast(steps, "float32") * exists[..., None], exists


def _face_moves(points: Tensor, gaps: Tensor, weights: Tensor) -> Tensor:
    """The moves [B,K,2,3] of the low and high faces that close the gaps best, by ridge regression."""
    weights = weights[..., None]
    low, high = 1 - points, points  # How much of each face's move reaches a contact.
    a, b, c = (ops.sum(weights * term, axis=2) for term in (low * low, low * high, high * high))
    a, c = a + _STIFFNESS, c + _STIFFNESS
    p, q = (ops.sum(weights * gaps * share, axis=2) for share in (low, high))
    return ops.stack([c * p - b * q, a * q - b * p], axis=2) / (a * c - b * b)[:, :, None]
