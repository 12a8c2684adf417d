"""Hangs fitted primitives in a tree, so that its upper nodes keep their meaning and each node is compact.

Each primitive has a *home*, a node near the root. Those that share one are halved again and again below it.
"""

import dataclasses

import numpy as np

from dc_tf.geometry.frames import centre_of
from dc_tf.hierarchy import grouping, roles
from dc_tf.hierarchy.tree import FIELDS, Tree, ancestor, depth_of

_PREDICTED_DEPTH = 2  # Further down, the networks' planes pass through too many primitives.
_EVENNESS = 0.3  # So that a slab, which is as compact wherever it is cut, is cut in the middle.


def seated(fitted: Tree, predicted: Tree, grid: np.ndarray, known: np.ndarray | None) -> Tree:
    """The leaves of `fitted` at their new nodes. The rows of the nodes above are only copies of a leaf's.

    Homes are the `known` roles of the category, or else the nodes of the complete tree that was `predicted`.
    """
    voxels, leaves = np.argwhere(grid), np.array(fitted.leaves)
    centres = centre_of(voxels, len(grid))
    members = fitted.owners(centres) == leaves[:, None]
    for member, leaf in zip(
        members, leaves, strict=True
    ):  # A neighbour may have grown over all that it held.
        member[np.linalg.norm(centres - fitted.translations[leaf], axis=1).argmin()] |= not member.any()
    sums = members @ grouping.moments_of(voxels)
    if len(leaves) == 1:
        homes = np.zeros(1, int)
    elif known is None:
        owners = np.array([ancestor(node, _PREDICTED_DEPTH) for node in range(len(predicted.sizes))])
        owners = owners[predicted.owners(centres)]
        homes = np.array([np.bincount(owners[member]).argmax() for member in members])
    else:
        homes = roles.nodes_for(known, sums, len(grid))

    depth = max(predicted.depth, depth_of(homes[0]) + int(np.bincount(homes).max() - 1).bit_length())
    rows, seats = np.full(2 ** (depth + 1) - 1, leaves[0]), []
    waiting = [(home, np.flatnonzero(homes == home)) for home in np.unique(homes).tolist()]
    while waiting:
        node, places = waiting.pop()
        if len(places) == 1:
            rows[node] = leaves[places[0]]
            seats.append(node)
        else:
            first, second = _halves(sums[places], 2 ** (depth - depth_of(node) - 1))
            waiting += [(2 * node + 1, places[first]), (2 * node + 2, places[second])]
    fields = {name: getattr(fitted, name)[rows] for name in FIELDS}
    return dataclasses.replace(fitted, **fields, leaves=tuple(sorted(seats)))


def _halves(sums: np.ndarray, room: int) -> list[np.ndarray]:
    """The most compact two sets of at most `room` groups each, with the lower along an axis first."""
    orders = np.argsort((sums[:, 1:4] / sums[:, :1]).T, axis=1, kind="stable")
    counts = np.arange(max(1, len(sums) - room), min(room, len(sums) - 1) + 1)
    below = sums[orders].cumsum(axis=1)[:, counts - 1]
    costs = sum(
        grouping.looseness(half) + _EVENNESS * half[..., 0] * np.log(half[..., 0])
        for half in (below, sums.sum(axis=0) - below)
    )
    axis, place = np.unravel_index(np.argmin(costs), below.shape[:2])
    return np.split(orders[axis], [counts[place]])
