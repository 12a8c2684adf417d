"""Regroups a solid's voxels into parts that are each nearly a box.

Gradient descent cannot move a primitive from a slab that has three to a leg that has none. This can. A
group's waste is the volume of the box that has its covariance, less its own. It is 0 for any true box, and
follows from moments, which add up, so every cut and every merger is cheap to try. Units are voxels.
"""

import heapq
import itertools

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

_PAIRS = np.array([(0, 0), (1, 1), (2, 2), (0, 1), (1, 2), (0, 2)]).T
_SPARE = 3  # Groups are cut to this many times their final number, and then merged.
_FREE = 0.003  # Fewer groups are chosen if they waste under this share of the solid more.


def regroup(
    voxels: np.ndarray, owners: np.ndarray, count: int, fewest: int = 1, rounds: int = 4
) -> list[np.ndarray]:
    """From `fewest` to `count` groups of voxels [N,3], as indices, starting from those of `owners` [N]."""
    moments = moments_of(voxels)
    groups = [np.flatnonzero(owners == owner) for owner in np.unique(owners)]
    for _ in range(rounds):
        groups = _merged(moments, _divided(moments, groups, _SPARE * max(count, 8)), count, fewest)
    return groups


def box_of(voxels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centre, half-sizes and axes (rows) of a box like the voxels. The third is the odd one out."""
    centre = voxels.mean(axis=0)
    offsets = voxels - centre
    spreads, principal = np.linalg.eigh(offsets.T @ offsets / len(voxels) + np.eye(3) / 12)
    # Principal axes are arbitrary where two spreads are alike, so also try turning by one of them alone.
    candidates = [np.eye(3), principal.T * np.linalg.det(principal)]
    for axis in principal.T[[0, 2]]:
        nearest = np.abs(axis).argmax()
        turn = Rotation.align_vectors(np.eye(3)[nearest] * np.sign(axis[nearest]), axis)[0]
        candidates.append(turn.as_matrix())
    axes = min(candidates, key=lambda axes: (np.ptp(axes @ offsets.T, axis=1) + 1).prod())
    spreads = (axes @ offsets.T).var(axis=1) + 1 / 12
    odd = np.abs(np.log(spreads) - np.log(spreads).mean()).argmax()
    # Two arms have the spread of a box far wider than they are apart.
    along = axes @ offsets.T
    low, high = np.clip(
        [along.min(axis=1) - 0.5, along.max(axis=1) + 0.5], *np.outer((-1, 1), np.sqrt(3 * spreads))
    )
    return (
        centre + (low + high) / 2 @ axes,
        np.roll((high - low) / 2, 2 - odd),
        np.roll(axes, 2 - odd, axis=0),
    )


def moments_of(voxels: np.ndarray) -> np.ndarray:
    """[N,10]: 1, x, y, z and their products."""
    return np.c_[np.ones(len(voxels)), voxels, voxels[:, _PAIRS[0]] * voxels[:, _PAIRS[1]]]


def covariance(sums: np.ndarray) -> np.ndarray:
    """Summed moments [...,10] -> xx, yy, zz, xy, yz and xz [...,6], with each voxel a solid cube."""
    means = sums[..., 1:] / np.maximum(sums[..., :1], 1)
    return means[..., 3:] - means[..., _PAIRS[0]] * means[..., _PAIRS[1]] + (_PAIRS[0] == _PAIRS[1]) / 12


def looseness(sums: np.ndarray) -> np.ndarray:
    """Summed moments [...,10] -> the volume, times the logarithm of how much larger its box is."""
    return sums[..., 0] * np.log1p(_waste(sums) / np.maximum(sums[..., 0], 1))


def _waste(sums: np.ndarray) -> np.ndarray:
    xx, yy, zz, xy, yz, xz = np.moveaxis(covariance(sums), -1, 0)
    determinant = xx * yy * zz + 2 * xy * yz * xz - xx * yz**2 - yy * xz**2 - zz * xy**2
    return (np.sqrt(12**3 * determinant.clip(0)) - sums[..., 0]).clip(0)  # A ball would be under 0.


def _best_cut(moments: np.ndarray) -> tuple[float, np.ndarray]:
    """The change in waste of the best cut across a grid axis or a principal one, and one of its sides."""
    total = moments.sum(axis=0)
    principal = np.linalg.eigh(covariance(total)[[[0, 3, 5], [3, 1, 4], [5, 4, 2]]])[1]
    along = np.r_[np.eye(3), principal.T] @ moments[:, 1:4].T
    slices = (along - along.min(axis=1, keepdims=True) + 0.5).astype(int)
    length = slices.max() + 1
    rows = (slices + length * np.arange(6)[:, None]).T.ravel()
    binning = sparse.csc_array(
        (np.ones(len(rows)), rows, np.arange(0, len(rows) + 1, 6)), (6 * length, len(moments))
    )
    below = (binning @ moments).reshape(6, length, -1).cumsum(axis=1)
    change = np.where(below[..., 0] < total[0], _waste(below) + _waste(total - below) - _waste(total), np.inf)
    axis, last = np.unravel_index(change.argmin(), change.shape)
    return change[axis, last], slices[axis] <= last


def _divided(moments: np.ndarray, groups: list[np.ndarray], count: int) -> list[np.ndarray]:
    """Cuts the most wasteful group in two, again and again. A ring gains nothing until its second cut."""
    order = itertools.count()
    queue = [(-_waste(moments[group].sum(axis=0)), next(order), group) for group in groups]
    heapq.heapify(queue)
    while len(queue) < count and queue[0][0] < -0.5:
        group = heapq.heappop(queue)[2]
        side = _best_cut(moments[group])[1]
        for half in group[side], group[~side]:
            heapq.heappush(queue, (-_waste(moments[half].sum(axis=0)), next(order), half))
    return [group for _, _, group in queue]


def _merged(moments: np.ndarray, groups: list[np.ndarray], count: int, fewest: int) -> list[np.ndarray]:
    """Merges the pair that adds the least waste, again and again, and keeps the fewest groups that do."""
    sums = np.array([moments[group].sum(axis=0) for group in groups])
    wastes, alive = _waste(sums), np.ones(len(groups), bool)
    costs = _waste(sums[:, None] + sums) - wastes[:, None] - wastes
    np.fill_diagonal(costs, np.inf)
    allowed, chosen = np.inf, groups
    while True:
        if alive.sum() <= count and (waste := wastes[alive].sum()) <= allowed:
            allowed, chosen = (
                min(allowed, waste + _FREE * len(moments)),
                list(itertools.compress(groups, alive)),
            )
        if alive.sum() <= fewest:
            return chosen
        kept, gone = np.unravel_index(costs.argmin(), costs.shape)
        groups[kept], alive[gone] = np.r_[groups[kept], groups[gone]], False
        sums[kept] += sums[gone]
        wastes[kept] = _waste(sums[kept])
        costs[kept] = costs[:, kept] = np.where(
            alive, _waste(sums + sums[kept]) - wastes - wastes[kept], np.inf
        )
        costs[gone] = costs[:, gone] = costs[kept, kept] = np.inf
