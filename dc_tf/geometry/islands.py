"""Splits a file's geometry where there is clear space between things, and leaves out the strays."""

import numpy as np
from scipy import ndimage, spatial

from dc_tf.geometry.elements import Elements, principal_axes
from dc_tf.geometry.patches import box_around
from dc_tf.geometry.topology import components

_CELLS = 64  # Across the whole. Things in neighbouring cells touch.
_LEAST_WEIGHT, _LEAST_SIZE = 0.01, 0.2  # Of an island, over those of the heaviest. Less is a bit.
_SPECK = 0.001  # The weight of a bit that is no part of anything unless it all but touches.
_REACH, _SPECK_REACH = 0.12, 0.02  # How far a bit may lie from its island, over the island's size.
_DOTTED = 500  # Over a cloud's count of points: the widest gap along a thin leg.
_CLEAN = 0.012  # The most of a surface that a plane between two objects may meet.


def islands(elements: Elements) -> list[Elements]:
    """The large things that do not touch, heaviest first, each with the loose bits that lie near it."""
    extent = _extent(elements)
    labels = _touching(elements, extent)
    if not labels.any():
        return [elements]
    weights, of_vertex = np.bincount(labels, elements.weights), np.empty(len(elements.vertices), np.intp)
    of_vertex[elements.corners] = labels[:, None]
    low, high = np.full((2, len(weights), 3), np.inf) * [[[1]], [[-1]]]
    np.minimum.at(low, of_vertex, elements.vertices)
    np.maximum.at(high, of_vertex, elements.vertices)
    sizes, heaviest = (high - low).max(axis=1), weights.argmax()
    is_large = (weights >= _LEAST_WEIGHT * weights[heaviest]) & (sizes >= _LEAST_SIZE * sizes[heaviest])
    large = np.flatnonzero(is_large)
    if len(large) > _CELLS:  # It is all dust.
        return [elements]

    owners = np.where(is_large, np.arange(len(weights)), -1)
    is_speck = weights < _SPECK * weights[heaviest]
    least = min(_DOTTED / len(elements), 0.3) if elements.is_cloud else 0
    reach = np.maximum(np.where(is_speck, _SPECK_REACH, _REACH), least) * sizes[heaviest]
    reach = np.maximum(reach, 3 * elements.spacing)
    joined = is_large
    while (owners < 0).any() and joined.any():  # A bit may hang on another bit.
        points, faces = (near := elements[joined[labels]]).sample(20_000)
        loose = np.flatnonzero(owners[of_vertex] < 0)
        tree = spatial.KDTree(points, balanced_tree=False)
        gaps, nearest = tree.query(elements.vertices[loose], distance_upper_bound=reach.max())
        hits = np.flatnonzero(gaps <= reach[of_vertex[loose]])
        hits = hits[np.argsort(-gaps[hits])]  # Of a bit's hits, the last counts.
        bits = of_vertex[loose[hits]]
        owners[bits] = owners[labels[elements.among(near)][faces[nearest[hits]]]]
        joined = np.isin(np.arange(len(weights)), bits) & ~(is_speck & elements.is_mesh)
    for label in large if (owners < 0).any() else ():  # Such as springs, deep inside the upholstery.
        is_outside = ~is_within(elements.vertices, elements.vertices[owners[of_vertex] == label])
        owners[(owners < 0) & (np.bincount(of_vertex, is_outside) == 0)] = label
    clumps = np.flatnonzero((owners < 0) & (weights > 2))
    if elements.is_cloud and weights[clumps].sum() > _LEAST_WEIGHT * len(elements):  # Too much to be strays.
        owners[clumps], large = clumps, np.r_[large, clumps]
        if len(large) > _CELLS:
            return [elements[owners[labels] >= 0]]

    found: list[Elements] = []
    for island in (elements[owners[labels] == label] for label in large):
        found += islands(island) if _extent(island) < 0.7 * extent else [island]  # The cells were too coarse.
    return sorted(found, key=lambda island: -island.weights.sum())


def halves(island: Elements, up: np.ndarray | None) -> list[Elements]:
    """The two sides of a plane that passes all but cleanly through it, or nothing if none does.

    The plane is upright, if `up` is known. A mesh's piece stays whole, unless it is the only large one.
    """
    points, owners = island.sample(2000)
    pieces = island.components if island.is_mesh else np.arange(len(island))
    has_pieces = island.is_mesh and np.bincount(pieces[owners]).max() < 0.8 * len(points)
    own = np.unique(pieces[owners], return_inverse=True)[1] if has_pieces else np.arange(len(points))
    across = principal_axes(points)[1:] if up is None else np.linalg.svd(up[None])[2][1:]
    best = (_CLEAN, across[0], 0.0)
    for turn in np.arange(24) * np.pi / 24:
        heights = points @ (direction := np.cos(turn) * across[0] + np.sin(turn) * across[1])
        ranked = np.sort(heights)
        levels = np.linspace(ranked[len(points) // 5], ranked[-len(points) // 5], 32)[:, None]
        middles = (np.bincount(own, heights) / np.bincount(own))[own]
        beyond = (heights - levels) * np.where(middles > levels, 1, -1) / island.size
        is_cut = beyond < (-0.005 if has_pieces else max(0.015, 0.55 * island.pitch / island.size))
        if (costs := is_cut.mean(axis=1)).min() < best[0]:
            best = (costs.min(), direction, levels[costs.argmin(), 0])
    if best[0] == _CLEAN:
        return []
    heights = (island.vertices @ best[1])[island.corners].mean(axis=1) - best[2]
    is_beyond = (np.bincount(pieces, heights * island.weights)[pieces] if has_pieces else heights) > 0
    sides = [island[is_beyond], island[~is_beyond]] if 0 < is_beyond.sum() < len(island) else []
    # Like objects are about as tall as each other, and neither is a mere panel.
    spans = [np.ptp(side.points @ principal_axes(side.points).T, axis=0) for side in sides]
    heights = [
        span[2] if up is None else np.ptp(side.points @ up) for side, span in zip(sides, spans, strict=True)
    ]
    are_alike = (
        sides and min(heights) > 0.65 * max(heights) and all(span[0] > 0.25 * span[1] for span in spans)
    )
    return sides if are_alike else []


def gap_between(a: Elements, b: Elements) -> float:
    return float(spatial.KDTree(a.points).query(b.points)[0].min())


def is_within(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """bool [N]: which points lie in the boxes of others, both along the file's axes and along their own."""
    is_inside = np.ones(len(points), bool)
    for axis in (*np.eye(3), *principal_axes(others)):
        heights, span = points @ axis, others @ axis
        is_inside &= (heights >= span.min()) & (heights <= span.max())
    return is_inside


def share_within(points: np.ndarray, outline: np.ndarray, axis: np.ndarray, margin: float = 0) -> float:
    """The share of points [N, 3] that lie in the convex outline of others, when seen along an axis."""
    across = np.linalg.svd(axis[None])[2][1:]
    turns = np.arange(32) * np.pi / 16
    directions = across.T @ np.array([np.cos(turns), np.sin(turns)])
    outline = outline[:: 1 + len(outline) // 20_000]
    return float((points @ directions <= (outline @ directions).max(axis=0) + margin).all(axis=1).mean())


def _extent(elements: Elements) -> float:
    return float(np.ptp(box_around(elements.vertices), axis=0).max())


def _touching(elements: Elements, extent: float) -> np.ndarray:
    """int [N]: a number from 0 for each set of elements that touch."""
    if not extent or (elements.is_mesh and not elements.components.any()):
        return np.zeros(len(elements), np.intp)
    points, owners = elements.vertices, np.empty(len(elements.vertices), np.intp)
    pieces = elements.components if elements.is_mesh else None
    if pieces is not None:
        owners[elements.corners] = pieces[:, None]
        more, faces = elements.sample(30_000)
        points, owners = np.r_[points, more], np.r_[owners, pieces[faces]]
    cell = max(extent / _CELLS, elements.spacing * 1.001)
    cells = tuple(((points - box_around(points)[0]) / cell).astype(np.intp).T)
    grid = np.zeros([axis.max() + 1 for axis in cells], bool)
    grid[cells] = True
    regions, count = ndimage.label(grid, np.ones((3, 3, 3)))
    if pieces is None:
        return regions[cells].astype(np.intp) - 1
    joined = components(owners + count, regions[cells] - 1, count + pieces.max() + 1)
    return np.unique(joined[pieces + count], return_inverse=True)[1]
