"""Finding shapes that are nearly the same, such as one mesh saved twice, decimated, mirrored or resampled.

Near-copies have an IoU of 0.95, or an IoU of 0.8 with 99% of their voxels in or beside the other's.
"""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from dc_tf.geometry.voxelising import coarsen

_SURE, _NEAR, _MOST_APART = 0.95, 0.8, 0.01
_SIZE, _BLOCK = 32, 4
_ROWS, _PAIRS = 256, 1024  # At a time.


def outlines(grids: Iterable[np.ndarray]) -> np.ndarray:
    """uint8 [N, 32, 128]: the occupancy of grids at 32³, as bits."""
    coarse = (grid > 0 if len(grid) == _SIZE else coarsen(grid > 0, _SIZE) for grid in grids)
    return np.array([np.packbits(grid) for grid in coarse], np.uint8).reshape(-1, _SIZE, _SIZE**2 // 8)


def near_copies(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs of `outlines` that are near-copies, as they are or mirrored: their places, and their IoU."""
    found = [(np.empty(0, int), np.empty(0, int), np.empty(0))]
    roots = _block_roots(first)
    for others in (second, second[:, ::-1]):
        other_roots = _block_roots(others)
        volumes, other_volumes = (np.square(r).sum(axis=1) for r in (roots, other_roots))
        for start in range(0, len(first), _ROWS):
            # In a block, two shapes share at most √(a·b) voxels. That rules out nearly every pair.
            most = roots[start : start + _ROWS] @ other_roots.T + 1
            least_union = volumes[start : start + _ROWS, None] + other_volumes - most
            pairs = np.argwhere(most >= _NEAR * least_union) + np.array([start, 0])
            for a, b in (some.T for some in np.split(pairs, range(_PAIRS, len(pairs), _PAIRS))):
                one, other = first[a], others[b]
                either = _count(one | other)
                iou = _count(one & other) / either
                near = iou >= _NEAR
                one, other, either = one[near], other[near], either[near]
                apart = _count(one & ~_grown(other) | other & ~_grown(one)) / either
                near[near] = (iou[near] >= _SURE) | (apart <= _MOST_APART)
                found.append((a[near], b[near], iou[near]))
    a, b, iou = map(np.concatenate, zip(*found, strict=True))
    return a, b, iou


def families(shapes: np.ndarray) -> np.ndarray:
    """A number [N] for each of `outlines`, which near-copies share.

    Where most shapes are alike, as the frames of an animation are, a chain of near-copies would join them
    all and leave nothing to split. Then only closer copies count.
    """
    a, b, iou = near_copies(shapes, shapes)
    for least in (_NEAR, 0.9, _SURE, 0.98, 1):
        links = sparse.coo_array((iou[iou >= least], (a[iou >= least], b[iou >= least])), (len(shapes),) * 2)
        count, numbers = csgraph.connected_components(links, directed=False)
        if count >= 3 and np.bincount(numbers).max() <= 0.6 * len(shapes):
            break
    return numbers


def _block_roots(shapes: np.ndarray) -> np.ndarray:
    """The square root of the number of voxels in each block."""
    blocks = _SIZE // _BLOCK
    counts = np.stack([np.bitwise_count(shapes >> 4), np.bitwise_count(shapes & 15)], axis=-1)
    counts = counts.reshape(len(shapes), blocks, _BLOCK, blocks, _BLOCK, blocks).sum((2, 4), np.uint8)
    return np.sqrt(counts.reshape(len(shapes), blocks**3), dtype=np.float32)


def _grown(shapes: np.ndarray) -> np.ndarray:
    """Outlines with each voxel's six neighbours added."""
    rows = shapes.view(">u4")  # [N, X, Y], each a line along Z.
    grown = rows | rows << 1 | rows >> 1
    for source, target in ((rows, grown), (rows.swapaxes(1, 2), grown.swapaxes(1, 2))):
        target[:, 1:] |= source[:, :-1]
        target[:, :-1] |= source[:, 1:]
    return grown.astype(">u4").view(np.uint8)


def _count(bits: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bits.view(np.uint64)).sum(axis=(1, 2))
