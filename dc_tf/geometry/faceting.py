"""Meshes of decoded shapes, whose faces are flat and whose edges are sharp wherever the voxels allow.

The squares between filled and empty voxels that face one way form a height field. It is fitted with as few
bends as possible, so that stairs become a slope and a level stays level. Each corner of the squares then
goes where the planes around it meet, as in dual contouring (Ju et al. 2002).
"""

import itertools

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from dc_tf.geometry.meshing import cube_surface
from dc_tf.geometry.parts import box_of
from dc_tf.geometry.patches import Patch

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
    size, filled = len(labels), labels > 0
    field = filled * 1.0 if field is None else np.where(filled, field.clip(0.5, 1), field.clip(0, 0.5))
    labels, field = np.pad(labels, _MARGIN), np.pad(field, _MARGIN)
    masks = _manifold_parts(labels, field)
    moves, box = _corner_moves(np.any(list(masks.values()), axis=0), field), box_of(labels)
    surfaces = {}
    for label, mask in masks.items():
        cubes = cube_surface(mask)
        moved = (cubes.vertices + moves[tuple(cubes.vertices.astype(int).T)]).clip(*box)
        # No two corners quite meet, so that a reader who merges equal vertices still finds a manifold.
        vertices = moved + 0.002 * (cubes.vertices - moved)
        surfaces[label] = Patch((vertices - _MARGIN) / size - 0.5, cubes.faces)
    return surfaces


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
        blocks = np.argwhere(_MENDING.max(axis=1)[patterns])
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


def _corner_moves(filled: np.ndarray, field: np.ndarray) -> np.ndarray:
    """How far each corner of the voxels moves [X+1, Y+1, Z+1, 3]."""
    squares = _Squares(filled)
    inner, outer = (field[tuple(voxels.T)] for voxels in (squares.voxels, squares.voxels + squares.normals))
    # An unsure voxel is a partly filled one.
    lifts = _flattened(squares, np.maximum(inner, 0.25) + outer - 1)

    slopes, climbs = np.zeros((len(lifts), 3)), np.zeros((len(lifts), 3), bool)
    for axis, (first, second, rise) in enumerate(squares.links):
        ends, change = np.r_[first, second], np.tile(rise + lifts[second] - lifts[first], 2)
        slopes[:, axis] = np.bincount(ends, change, len(lifts)) / np.bincount(ends, None, len(lifts)).clip(1)
        climbs[ends[np.tile(rise != 0, 2)], axis] = True
    # The riser of a shallow stair knows nothing of the slope that it is part of, so it has no say.
    weights = np.ones(len(lifts))
    for risers, treads in squares.risers:
        weights[risers[~climbs[risers, squares.axes[treads]]]] = 0
    normals = squares.normals - slopes
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)

    centres = squares.voxels + 0.5 + squares.normals / 2
    u, v = _AXES[(squares.axes + 1) % 3], _AXES[(squares.axes + 2) % 3]
    offsets = np.stack([u + v, u - v, v - u, -u - v], axis=1) / 2
    lattice = tuple(np.add(filled.shape, 1))
    corners = np.ravel_multi_index(tuple((centres[:, None] + offsets).astype(int).reshape(-1, 3).T), lattice)
    used, corners = np.unique(corners, return_inverse=True)
    heights = np.einsum("fci,fi->fc", (lifts[:, None] * squares.normals)[:, None] - offsets, normals)
    gather = sparse.csr_array((weights.repeat(4), (corners, np.arange(len(corners)))))
    normals = normals.repeat(4, axis=0)
    planes = (gather @ (normals[:, :, None] * normals[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
    # Planes that are nearly parallel count as one, or the corner would run off to where they cross.
    strengths, ways = np.linalg.eigh(planes)
    pulls = np.einsum("vij,vi->vj", ways, gather @ (normals * heights.reshape(-1, 1)))
    steps = pulls / strengths.clip(1e-9) * (strengths > 0.06 * strengths[:, -1:])
    moves = np.zeros((*lattice, 3))
    moves.reshape(-1, 3)[used] = np.einsum("vij,vj->vi", ways, steps).clip(-_LEEWAY, _LEEWAY)
    return moves


class _Squares:
    """The faces between filled and empty voxels, and which of them continue each other.

    Attributes:
      voxels, normals, axes: Each one's filled voxel, the way that it faces, and along which axis that is.
      links: For each axis: squares, the next ones along it that face the same way, and how much higher
        those lie, which is -1, 0 or 1.
      risers: The squares that stand between linked ones of different heights, each with one of those two.
    """

    def __init__(self, filled: np.ndarray) -> None:
        ways = np.r_[_AXES, -_AXES]
        exposed = np.stack([filled & ~np.roll(filled, -way, (0, 1, 2)) for way in ways])
        numbers = np.full(exposed.shape, -1)
        numbers[exposed] = np.arange(exposed.sum())
        found = np.argwhere(exposed)
        kinds, self.voxels = found[:, 0], found[:, 1:]
        self.normals, self.axes = ways[kinds], kinds % 3
        self.links: list[tuple[np.ndarray, ...]] = []
        self.risers: list[tuple[np.ndarray, np.ndarray]] = []
        for axis, step in enumerate(_AXES):
            first = np.flatnonzero(self.axes != axis)
            beside, up = self.voxels[first] + step, self.normals[first]
            rise = np.where(filled[tuple((beside + up).T)], 1, filled[tuple(beside.T)] - 1)
            second = numbers[(kinds[first], *(beside + rise[:, None] * up).T)]
            riser = np.where(
                rise > 0, numbers[(axis + 3, *(beside + up).T)], numbers[(axis, *self.voxels[first].T)]
            )
            self.links.append((first[second >= 0], second[second >= 0], rise[second >= 0]))
            is_stair = (second >= 0) & (rise != 0)
            self.risers.append((riser[is_stair], first[is_stair]))


def _flattened(squares: _Squares, wanted: np.ndarray) -> np.ndarray:
    """How far each square moves outwards: as near `wanted` as few bends allow.

    Both costs are sums of absolute values, which least squares minimise by reweighting.
    """
    count = len(wanted)
    identity = sparse.eye_array(count, format="csr")
    rows, targets, costs = [identity], [wanted], [np.ones(count)]
    for first, second, rise in squares.links:
        slopes, leaving = identity[second] - identity[first], np.full(count, -1)
        leaving[first] = np.arange(len(first))
        before = np.flatnonzero(leaving[second] >= 0)
        after = leaving[second[before]]
        rows += [slopes[after] - slopes[before], slopes[rise == 0]]
        targets += [rise[before] - rise[after], rise[rise == 0]]
        costs += [np.full(len(before), _BENDING), np.full((rise == 0).sum(), _TILTING)]
    matrix, target, cost = sparse.vstack(rows, format="csr"), np.concatenate(targets), np.concatenate(costs)
    errors, least = np.ones(len(target)), np.where(np.arange(len(target)) < count, 0.1, 0.01)
    for _ in range(_ROUNDS):
        weighted = matrix.T * (cost / np.maximum(errors, least))
        lifts = linalg.spsolve((weighted @ matrix).tocsc(), weighted @ target, "MMD_AT_PLUS_A")
        errors = np.abs(matrix @ lifts - target)
    return lifts
