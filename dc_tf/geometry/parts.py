"""Parts of label grids: their strays, their boxes, and moving them without breaking them.

Here a position is in voxels, from the grid's corner: voxel i spans [i, i + 1].
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

TOUCHING = np.ones((3, 3, 3), bool)  # 26-connectivity: a shared face, edge or corner.
STRAY_SHARE = 0.1  # A piece of a part under this share of its largest piece is a stray.


def without_strays(mask: np.ndarray) -> np.ndarray:
    """A part [X, Y, Z] less its strays, one of which would blow up its box."""
    pieces, count = ndimage.label(mask, TOUCHING)
    if count < 2:
        return mask
    sizes = np.bincount(pieces[mask])
    return mask & (sizes >= STRAY_SHARE * sizes.max())[pieces]


def relabel_strays(labels: np.ndarray) -> np.ndarray:
    """Gives each stray in labels [X, Y, Z] the label of the nearest voxel that is not one."""
    kept = np.zeros(labels.shape, bool)
    for part in range(1, int(labels.max()) + 1):
        kept |= without_strays(labels == part)
    return spread(labels * kept, labels > 0)


def spread(labels: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """Gives each filled voxel that has no label that of the nearest which has."""
    if np.array_equal(labels > 0, filled):
        return labels
    nearest = ndimage.distance_transform_edt(labels == 0, return_distances=False, return_indices=True)
    return labels[tuple(nearest)] * filled


def iou(a: np.ndarray, b: np.ndarray) -> float:
    """The intersection over union of two masks, or NaN if both are empty."""
    either = np.count_nonzero(a | b)
    return np.count_nonzero(a & b) / either if either else np.nan


def box_of(mask: np.ndarray) -> np.ndarray:
    """The low and high corners [2, 3] of the filled voxels, of which there must be one."""
    filled = [np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
    return np.array([(slices[0], slices[-1] + 1) for slices in filled]).T


def raggedness(mask: np.ndarray) -> float:
    """The corners of a part's surface for each of its faces. Boxes and even stairs have next to none."""
    if not mask.any():
        return 0.0
    own = np.pad(mask[*map(slice, *box_of(mask))], 1).view(np.int8)
    faces = sum(np.count_nonzero(np.diff(own, axis=axis)) for axis in range(3))
    return np.count_nonzero(np.diff(np.diff(np.diff(own, axis=0), axis=1), axis=2)) / faces


def warp(grid: np.ndarray, edges: Sequence[np.ndarray], size: int) -> np.ndarray:
    """Moves the slices of a grid along each axis, so that what touched still touches.

    A target slice copies the source slice at its centre. A source slice that no centre falls in shows
    through the empty voxels of the target slice that it lands in, so thin bars survive shrinking.

    Args:
        grid: [X, Y, Z], labels or occupancy.
        edges: for each axis, where the n + 1 faces of its n slices go, in rising order.
        size: the side of the result.
    """
    centres = np.arange(size) + 0.5
    for axis, faces in enumerate(edges):
        source = np.moveaxis(grid, axis, 0)
        copied = np.searchsorted(faces, centres, side="right") - 1
        inside = (copied >= 0) & (copied < len(source))
        target = np.zeros((size, *source.shape[1:]), grid.dtype)
        target[inside] = source[copied[inside]]
        lands = np.floor((faces[:-1] + faces[1:]) / 2).astype(int)
        skipped = (lands >= 0) & (lands < size)
        skipped[copied[inside]] = False
        for index in np.flatnonzero(skipped):
            shown = target[lands[index]]
            shown += source[index] * (shown == 0)
        grid = np.moveaxis(target, 0, axis)
    return np.ascontiguousarray(grid)


def move_box(grid: np.ndarray, source: np.ndarray, target: np.ndarray, size: int) -> np.ndarray:
    """Warps a grid by the axis-aligned map that takes the box `source` [2, 3] to the box `target`."""
    scales = (target[1] - target[0]) / (source[1] - source[0])
    edges = [(np.arange(n + 1) - source[0, a]) * scales[a] + target[0, a] for a, n in enumerate(grid.shape)]
    return warp(grid, edges, size)


def resized(part: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """What is filled of a mask, stretched to an array of those sides."""
    return move_box(part, box_of(part), np.stack([0 * sides, sides]), sides.max())[*map(slice, sides)]


def draw_together(labels: np.ndarray, rounds: int = 8) -> np.ndarray:
    """Stretches each loose piece of labels [R,R,R] until it lies face to face with the largest piece.

    A piece keeps its far end where it is, so a leg that falls short of the seat still stands on the floor.
    """
    for _ in range(rounds):
        pieces, count = ndimage.label(labels, TOUCHING)
        if count < 2:
            break
        body = np.bincount(pieces[pieces > 0]).argmax()
        distance, nearest = ndimage.distance_transform_edt(pieces != body, return_indices=True)
        joined = labels * (pieces == body)
        for piece in set(range(1, count + 1)) - {body}:
            voxels = np.argwhere(pieces == piece)
            closest = voxels[distance[tuple(voxels.T)].argmin()]
            gap = nearest[(slice(None), *closest)] - closest
            axis = np.abs(gap).argmax()
            gap[axis] -= np.sign(gap[axis])
            box = box_of(pieces == piece)
            target = box + gap
            near, far = (1, 0) if gap[axis] > 0 else (0, 1)
            if abs(box[near, axis] - closest[axis]) <= 1:  # Else the gap is at its side, and it moves whole.
                target[far, axis] = box[far, axis]
            joined += move_box(labels * (pieces == piece), box, target, len(labels)) * (joined == 0)
        labels = joined
    return labels
