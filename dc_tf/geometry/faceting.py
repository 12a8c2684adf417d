"""Meshes of decoded shapes, whose faces are flat and whose edges are sharp wherever the voxels allow.

The squares between filled and empty voxels that face one way form a height field. It is fitted with as few
bends as possible, so that stairs become a slope and a level stays level. Each corner of the squares then
goes where the planes around it meet, as in dual contouring (Ju et al. 2002). The squares between two parts
are treated alike, except that a corner on the outside can only slide along it.
"""

import itertools

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph

from dc_tf.geometry.meshing import cube_surface
from dc_tf.geometry.parts import box_of
from dc_tf.geometry.patches import Patch, compact, unit

_MARGIN = 2  # Empty voxels around the grid, so that every look at a neighbour stays in it.
_BENDING = 2.0  # The cost of a change of slope, beside 1 for each voxel that a square moves.
_TILTING = 0.15  # The same for a slope between two squares of one level.
_ROUNDS = 5
_LEEWAY = 0.7  # The farthest that a corner moves along an axis, in voxels.
_AXES = np.eye(3, dtype=int)


def faceted_parts(labels: np.ndarray, field: np.ndarray | None = None) -> dict[int, Patch]:
    """A closed surface for each label of a grid [R, R, R], in the project's frame. Parts meet exactly.

    `field` is the probability [R, R, R] that each voxel is filled. It places the surface within a voxel.
    """
    if not labels.any():
        return {}
    size, labels = len(labels), np.pad(labels, _MARGIN)
    (low, high), was_filled, labels = box_of(labels), labels > 0, _without_scratches(labels)
    filled = labels > 0
    field = filled * 1.0 if field is None else np.where(filled == was_filled, np.pad(field, _MARGIN), filled)
    field = np.where(filled, field.clip(0.5, 1), field.clip(0, 0.5))
    masks = _manifold_parts(labels, field)
    moves = _corner_moves(np.max([mask * np.uint8(label) for label, mask in masks.items()], axis=0), field)
    surfaces = {}
    for label, mask in masks.items():
        cubes = cube_surface(mask)
        moved = (cubes.vertices + moves[tuple(cubes.vertices.astype(int).T)]).clip(low, high)
        # No two corners quite meet, so that a reader who merges equal vertices still finds a manifold.
        vertices = moved + 0.002 * (cubes.vertices - moved)
        surfaces[label] = Patch((vertices - _MARGIN) / size - 0.5, cubes.faces)
    return surfaces


def _without_scratches(labels: np.ndarray) -> np.ndarray:
    """Less the ridges and grooves on flat faces that are one voxel wide and deep. They are noise."""
    filled, result = labels > 0, labels.copy()
    for axis, way in itertools.product(range(3), (1, -1)):
        solid, old, new = (np.moveaxis(grid, axis, 0)[::way] for grid in (filled, labels, result))
        own, under = solid[1:-1, 1:-1, 1:-1], old[:-2, 1:-1, 1:-1]
        is_on_face = _all_nine(solid[:-2]) & _all_nine(~solid[2:])
        differs_across = (own != solid[1:-1, :-2, 1:-1]) & (own != solid[1:-1, 2:, 1:-1])
        differs_along = (own != solid[1:-1, 1:-1, :-2]) & (own != solid[1:-1, 1:-1, 2:])
        is_scratch = is_on_face & (differs_across | differs_along) & (~own | (old[1:-1, 1:-1, 1:-1] == under))
        new[1:-1, 1:-1, 1:-1][is_scratch] = under[is_scratch] * ~own[is_scratch]
    return result


def _all_nine(layers: np.ndarray) -> np.ndarray:
    rows = layers[:, :-2] & layers[:, 1:-1] & layers[:, 2:]
    return rows[:, :, :-2] & rows[:, :, 1:-1] & rows[:, :, 2:]


def _manifold_parts(labels: np.ndarray, field: np.ndarray) -> dict[int, np.ndarray]:
    """The parts' masks, with voxels added until neither they nor their union has a pinch."""
    masks = {label: labels == label for label in np.unique(labels[labels > 0]).tolist()}
    # Ties go outwards across X, which keeps a symmetric shape so.
    liking = field + 1e-3 * np.abs(np.arange(len(field)) - (len(field) - 1) / 2)[:, None, None]
    while True:
        masks = {label: _without_pinches(mask, liking) for label, mask in masks.items()}
        union = np.any(list(masks.values()), axis=0)
        added = np.argwhere(_without_pinches(union, liking) & ~union)
        if not len(added):
            return masks
        for voxel in added:
            beside = tuple((voxel + np.r_[_AXES, -_AXES]).T)
            max(masks.values(), key=lambda mask: mask[beside].sum())[tuple(voxel)] = True


def _without_pinches(mask: np.ndarray, liking: np.ndarray) -> np.ndarray:
    """Fills the likeliest voxel wherever two filled or two empty ones meet at an edge or corner alone."""
    mask, block = mask.copy(), np.array(list(itertools.product((0, 1), repeat=3)))
    while True:
        patterns = mask.view(np.uint8)
        patterns = patterns[:-1] + 16 * patterns[1:]
        patterns = patterns[:, :-1] + 4 * patterns[:, 1:]
        patterns = patterns[:, :, :-1] + 2 * patterns[:, :, 1:]
        blocks = np.argwhere(_MENDING.max(axis=1).take(patterns))
        if not len(blocks):
            return mask
        voxels = blocks[:, None] + block
        scores = np.where(_MENDING[patterns[tuple(blocks.T)]], liking[tuple(voxels.T)].T, -1)
        mask[tuple(voxels[np.arange(len(blocks)), scores.argmax(axis=1)].T)] = True


def _mending_table() -> np.ndarray:
    """For each pattern of a block of 2³ voxels [256, 8]: those of which one would mend a pinch in it."""
    table = np.zeros((256, 8), bool)
    for pattern, marks in enumerate(table.reshape(-1, 2, 2, 2)):
        block = (pattern >> np.arange(8) & 1).reshape(2, 2, 2) > 0
        for axis, side in itertools.product(range(3), range(2)):
            (a, b), (c, d) = square = np.moveaxis(block, axis, 0)[side]
            if a == d != b == c:
                np.moveaxis(marks, axis, 0)[side] |= ~square
        if block.sum() in (2, 6) and (block == block[::-1, ::-1, ::-1]).all():
            marks |= ~block
    return table


_MENDING = _mending_table()


def _corner_moves(labels: np.ndarray, field: np.ndarray) -> np.ndarray:
    """How far each corner of the voxels moves [X+1, Y+1, Z+1, 3]."""
    lattice, filled = tuple(np.add(labels.shape, 1)), labels > 0
    outside = _Squares(filled, np.less)
    inner, outer = (field[tuple(voxels.T)] for voxels in (outside.voxels, outside.voxels + outside.normals))
    # An unsure voxel is a partly filled one.
    corners, planes, pulls = _planes(outside, np.maximum(inner, 0.25) + outer - 1, lattice)
    moves = np.zeros((np.prod(lattice), 3))
    moves[corners], held = _meeting(planes, pulls, np.trace(planes, axis1=1, axis2=2))

    seams = _Squares(labels, np.greater)
    if len(seams.voxels):
        shared, planes, pulls = _planes(seams, np.zeros(len(seams.voxels)), lattice)
        places = np.searchsorted(corners, shared).clip(max=len(corners) - 1)
        free = np.eye(3) - held[places] * (corners[places] == shared)[:, None, None]
        pulls = (free @ (pulls[..., None] - planes @ moves[shared, :, None]))[..., 0]
        moves[shared] += _meeting(free @ planes @ free, pulls, 4 * np.trace(planes, axis1=1, axis2=2))[0]
    return moves.clip(-_LEEWAY, _LEEWAY).reshape(*lattice, 3)


def _planes(squares: "_Squares", wanted: np.ndarray, lattice: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """The squares' corners [V], and the normal equations [V, 3, 3] and [V, 3] of the planes around each."""
    lifts = _flattened(squares, wanted)
    slopes, climbs = np.zeros((len(lifts), 3)), np.zeros((len(lifts), 3), bool)
    for axis, (first, second, rise) in enumerate(squares.links):
        ends, change = np.r_[first, second], np.tile(rise + lifts[second] - lifts[first], 2)
        slopes[:, axis] = np.bincount(ends, change, len(lifts)) / np.bincount(ends, None, len(lifts)).clip(1)
        climbs[ends[np.tile(rise != 0, 2)], axis] = True
    # The riser of a shallow stair knows nothing of the slope that it is part of, so it has no say.
    weights = np.ones(len(lifts))
    for risers, treads in squares.risers:
        weights[risers[~climbs[risers, squares.axes[treads]]]] = 0
    normals = unit(squares.normals - slopes)

    centres = squares.voxels + 0.5 + squares.normals / 2
    u, v = _AXES[(squares.axes + 1) % 3], _AXES[(squares.axes + 2) % 3]
    offsets = np.stack([u + v, u - v, v - u, -u - v], axis=1) / 2
    corners = np.ravel_multi_index(tuple((centres[:, None] + offsets).astype(int).reshape(-1, 3).T), lattice)
    used, corners = compact(corners, int(np.prod(lattice)))
    heights = np.einsum("fci,fi->fc", (lifts[:, None] * squares.normals)[:, None] - offsets, normals)
    rows = np.arange(0, len(corners) + 1, 4)
    gather, pull = (
        sparse.csc_array((values.ravel(), corners, rows))
        for values in (weights.repeat(4), weights[:, None] * heights)
    )
    planes = gather @ (normals[:, :, None] * normals[:, None]).reshape(-1, 9)
    return used, planes.reshape(-1, 3, 3), pull @ normals


def _meeting(planes: np.ndarray, pulls: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shortest moves [V, 3] to where planes meet, and projections [V, 3, 3] on what they hold fast."""
    strengths, ways = np.linalg.eigh(planes)
    # Planes that are nearly parallel count as one, or the corner would run off to where they cross.
    ways *= (strengths > 0.05 * totals[:, None])[:, None]
    steps = np.einsum("vij,vi->vj", ways, pulls) / strengths.clip(1e-9)
    return np.einsum("vij,vj->vi", ways, steps), ways @ ways.transpose(0, 2, 1)


class _Squares:
    """The faces of voxels whose neighbour's value `is_beyond` their own, and which continue each other.

    Attributes:
      voxels, normals, axes: Each one's voxel, the way that it faces, and along which axis that is.
      links: For each axis: squares, the next ones along it that face the same way, and how much higher
        those lie, which is -1, 0 or 1.
      risers: The squares that stand between linked ones of different heights, each with one of those two.
    """

    def __init__(self, grid: np.ndarray, is_beyond: np.ufunc) -> None:
        ways, values = np.r_[_AXES, -_AXES], grid.ravel()
        strides, own = ways @ (grid[0].size, grid.shape[2], 1), np.flatnonzero(values)
        kinds, found = np.nonzero(is_beyond(values[own + strides[:, None]], values[own]))
        cells, numbers = own[found], np.full((6, grid.size), -1, np.int32)
        numbers[kinds, cells] = np.arange(len(cells))
        self.voxels = np.stack(np.unravel_index(cells, grid.shape), axis=1)
        self.normals, self.axes = ways[kinds], kinds % 3
        self.links: list[tuple[np.ndarray, ...]] = []
        self.risers: list[tuple[np.ndarray, np.ndarray]] = []
        for axis, step in enumerate(strides[:3]):
            first = np.flatnonzero(self.axes != axis)
            beside, up, value = cells[first] + step, strides[kinds[first]], values[cells[first]]
            rise = np.where(values[beside + up] == value, 1, (values[beside] == value) - 1)
            second = numbers[kinds[first], beside + rise * up]
            is_linked = (second >= 0) & (values[beside + rise * up] == value)
            riser = np.where(rise > 0, numbers[axis + 3, beside + up], numbers[axis, cells[first]])
            is_linked &= (rise == 0) | (riser >= 0)
            self.links.append((first[is_linked], second[is_linked], rise[is_linked]))
            self.risers.append((riser[is_linked & (rise != 0)], first[is_linked & (rise != 0)]))


def _flattened(squares: _Squares, wanted: np.ndarray) -> np.ndarray:
    """How far each square moves outwards: as near `wanted` as few bends allow.

    Both costs are sums of absolute values, which least squares minimise by reweighting. In the right order
    the equations lie in a narrow band, which is several times quicker to solve than a sparse matrix.
    """
    count = len(wanted)
    starts, ends = (np.concatenate([link[end] for link in squares.links]) for end in (0, 1))
    graph = sparse.csr_array(
        (np.ones(2 * len(ends), bool), (np.r_[starts, ends], np.r_[ends, starts])), (count,) * 2
    )
    order = csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True)
    rank = np.argsort(order)

    # A term is a weighted sum of three squares' lifts, its target and its cost.
    terms = [(np.tile(np.arange(count), (3, 1)), (1, 0, 0), wanted, 1.0)]
    for first, second, rise in squares.links:
        leaving, is_level = np.full(count, -1), rise == 0
        leaving[first] = np.arange(len(first))
        before = np.flatnonzero(leaving[second] >= 0)
        after = leaving[second[before]]
        bends = np.array([first[before], second[before], second[after]])
        terms.append((bends, (1, -2, 1), rise[before] - rise[after], _BENDING))
        terms.append((np.array([first, second, second])[:, is_level], (-1, 1, 0), rise[is_level], _TILTING))
    members, factors, targets, costs = zip(*terms, strict=True)
    sizes, target, ranks = list(map(len, targets)), np.concatenate(targets), rank[np.hstack(members)]
    factor, cost = np.repeat(np.array(factors, float).T, sizes, axis=1), np.repeat(costs, sizes)

    a, b = np.triu_indices(3)
    apart, products = np.abs(ranks[a] - ranks[b]), factor[a] * factor[b]
    width = apart.max() + 1
    places = (np.minimum(ranks[a], ranks[b]) * width + apart).ravel()
    errors, least = np.ones(len(target)), np.where(np.arange(len(target)) < count, 0.1, 0.01)
    for _ in range(_ROUNDS):
        weights = cost / np.maximum(errors, least)
        band = np.bincount(places, (products * weights).ravel(), count * width).reshape(count, width).T
        sums = np.bincount(ranks.ravel(), (factor * (weights * target)).ravel(), count)
        lifts = linalg.cho_solve_banded(
            (linalg.cholesky_banded(band, True, True, False), True), sums, True, False
        )
        errors = np.abs((factor * lifts[ranks]).sum(axis=0) - target)
    return lifts[rank]
