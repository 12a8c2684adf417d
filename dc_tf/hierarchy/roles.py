"""The eight nodes at depth 3 as *roles*, which are the same on every shape of a category, without labels.

No three planes part an armchair's arms from its seat, or tell a hanging lamp's shade from a standing one's.
But the boxes that shapes are made of fall into clusters by their places and proportions: flat and level in
the middle, thin and upright below. Each cluster is a role. The two that lie furthest from the mirror plane
have a left and a right node each.

A category's roles are [8,8]: for each node, the traits of its cluster, and its side as -1, 0 or 1.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from dc_tf.hierarchy import grouping

DEPTH = 3
SHAPE = (2**DEPTH, 8)
_CLUSTERS = 6
_BOXES = 20  # Of a training shape.
_PLACE_UNIT = 0.19  # Of the shape's length.
_PROPORTION, _HEAVY_END = 0.35, 0.5  # The weights of those traits.
_TRIES, _ROUNDS = 12, 25  # Of k-means.


def nodes_for(roles: np.ndarray, sums: np.ndarray, resolution: int) -> np.ndarray:
    """int [N]: the node of each group of a shape's voxels, given as its summed moments [N,10]."""
    return 2**DEPTH - 1 + _nearest(roles, _traits(sums, resolution))


def learn(grids: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """The roles of a category, from some of its bool grids."""
    shapes = [_boxes_of(grid) for grid in grids]
    traits = np.concatenate([_traits(sums, len(grid)) for sums, grid in zip(shapes, grids, strict=True)])
    sums, volumes = np.concatenate(shapes), np.array([boxes[:, 0].sum() for boxes in shapes])
    owners = np.repeat(np.arange(len(shapes)), list(map(len, shapes)))
    tries = (_clusters(traits[:, :-1], sums[:, 0] / volumes[owners], rng) for _ in range(_TRIES))
    centres = min(tries, key=lambda found: found[0])[1]
    half_widths = np.sqrt(3 * np.exp(centres[:, 3] / _PROPORTION))
    centres = centres[np.argsort(half_widths - centres[:, 0] * _PLACE_UNIT)]
    roles = np.c_[centres[[0, 0, 1, 1, 2, 3, 4, 5]], [-1, 1, -1, 1, 0, 0, 0, 0]]

    held = np.zeros((len(shapes), len(roles), sums.shape[1]))
    np.add.at(held, (owners, _nearest(roles, traits)), sums)

    def looseness(order: list[int]) -> float:
        """Of the two levels above, with the roles in that order. A left stays beside its right."""
        levels = (held[:, order].reshape(len(held), nodes, -1, sums.shape[1]).sum(axis=2) for nodes in (2, 4))
        return sum(grouping.looseness(level).sum(axis=1) for level in levels) @ (1 / volumes)

    orders = (
        [0, 1, *itertools.chain(*others)]
        for a, b, c, d in ((4, 5, 6, 7), (4, 6, 5, 7), (4, 7, 5, 6))
        for others in itertools.permutations([(2, 3), (a, b), (c, d)])
    )
    return roles[min(orders, key=looseness)]


def _boxes_of(grid: np.ndarray) -> np.ndarray:
    voxels = np.argwhere(grid)
    groups = grouping.regroup(voxels, np.zeros(len(voxels), int), _BOXES, rounds=1)
    return np.array([grouping.moments_of(voxels[group]).sum(axis=0) for group in groups])


def _traits(sums: np.ndarray, resolution: int) -> np.ndarray:
    """Of the groups that make up one shape, [N,8].

    They are how far out, up and forward each is; the logarithms of its spreads; how far it is towards the
    shape's heavy end, which is the same for a lamp's shade whether it stands or hangs; and its side.
    """
    x, y, z = ((sums[:, 1:4].T / sums[:, 0] + 0.5) / resolution - 0.5) / _PLACE_UNIT
    spreads = np.log(grouping.covariance(sums)[:, :3] / resolution**2)
    middle = np.average(y, weights=sums[:, 0])
    return np.c_[
        np.abs(x), y, z, _PROPORTION * spreads, _HEAVY_END * (y - middle) * np.sign(middle), np.sign(x)
    ]


def _nearest(roles: np.ndarray, traits: np.ndarray) -> np.ndarray:
    distances = np.square(traits[:, None, :-1] - roles[:, :-1]).sum(axis=2)
    return np.where(np.outer(traits[:, -1], roles[:, -1]) < 0, np.inf, distances).argmin(axis=1)


def _clusters(points: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> tuple[float, np.ndarray]:
    """Weighted k-means: its error, and its centres."""
    centres = points[rng.choice(len(points), _CLUSTERS, p=weights / weights.sum())]
    for _ in range(_ROUNDS):
        distances = np.square(points[:, None] - centres).sum(axis=2)
        members = np.eye(_CLUSTERS)[distances.argmin(axis=1)].T * weights
        centres = (members @ points + 1e-9 * centres) / (members.sum(axis=1, keepdims=True) + 1e-9)
    return distances.min(axis=1) @ weights, centres
