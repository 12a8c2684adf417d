"""Carries a grid's labels to any point near the shape, with smooth boundaries between the parts."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from dc_tf.fitting.amending import amended
from dc_tf.geometry.frames import voxel_of
from dc_tf.geometry.patches import box_around, norm

MIRROR = np.array([-1.0, 1.0, 1.0])
_VOXELS = 32  # A side, of the grid that a labelled surface is put in. The cuts are found on the mesh.
_SMOOTHING = 0.7  # Voxels.
SURE = 3.0  # Units. A label is no surer for being further than this from the others.


class PartField:
    """The distance from each part of a label grid [R, R, R]. A point belongs to the nearest part.

    Points are in the project's frame, and parts are numbered as in `labels`, which lists those that the grid
    has. `unit` is how far the grid's boundaries may be from the true ones.
    """

    def __init__(
        self, grid: np.ndarray, like: "PartField | None" = None, odds: np.ndarray | None = None
    ) -> None:
        """A field `like` another has that one's parts, hub and symmetry.

        `odds` [K, R, R, R] are the probabilities of the labels from 1, if the grid is not sure of them.
        """
        self.grid, self.odds = grid, odds
        self.resolution, self.unit = len(grid), 1 / min(len(grid), 32)
        self.labels: np.ndarray = like.labels if like else np.unique(grid[grid > 0])
        coarse = np.stack([ndimage.distance_transform_edt(grid != label) for label in self.labels])
        coarse[~np.isin(self.labels, grid)] = len(grid)
        smooth = ndimage.gaussian_filter(coarse, _SMOOTHING, mode="nearest", axes=(1, 2, 3))
        # Smoothing must not cost a voxel its own label: that would wipe out thin parts.
        own = coarse == 0
        rival = np.where(own, np.inf, smooth).min(axis=0)
        self._distances = np.where(own, np.minimum(smooth, rival - 0.2), smooth) / (len(grid) * self.unit)
        depths = np.where(own, rival - smooth, 0).max(axis=(1, 2, 3)) / (len(grid) * self.unit)
        self._boosts = (SURE / depths.clip(0.1)).clip(1, 3)  # A small part is never far from the others.
        self.is_small = depths < 2
        self._nearest = self._distances.argmin(axis=0)
        if like:
            self.hub: int = like.hub
            self.is_symmetric: bool = like.is_symmetric
            return
        touching = np.array([[(each[mask] < 2).any() for each in coarse] for mask in own])
        self.hub = int(
            centrality(touching, [np.argwhere(mask) + 0.5 for mask in own], own.sum(axis=(1, 2, 3))).argmax()
        )

        matched = grid[::-1] > 0
        self.is_symmetric = bool(ndimage.binary_dilation(matched)[grid > 0].mean() > 0.8) and all(
            (grid[::-1][mask & matched] == label).sum() >= 0.3 * (mask & matched).sum()
            for label, mask in zip(self.labels, own, strict=True)
        )

    @classmethod
    def of_surface(
        cls, points: np.ndarray, probabilities: np.ndarray, legs: int | None = None
    ) -> "PartField":
        """From each part's probability [N, K] at points [N, 3] of a surface, as `amended` takes them."""
        probabilities = amended(points, probabilities, legs)
        voxels = np.ravel_multi_index(tuple(voxel_of(points, _VOXELS).T), (_VOXELS,) * 3)
        votes = np.reshape(
            [np.bincount(voxels, each, _VOXELS**3) for each in probabilities.T], (-1, *[_VOXELS] * 3)
        )
        grid = ((1 + votes.argmax(axis=0)) * (votes.sum(axis=0) > 0)).astype(np.uint8)
        odds = ndimage.uniform_filter(votes, 3, axes=(1, 2, 3)) + votes + 1e-9
        return cls(grid, odds=odds / odds.sum(axis=0))

    def sureness(self, points: np.ndarray, not_hub: np.ndarray) -> np.ndarray:
        """From 0 to 1, how far [N, K] each of the `costs` is to be trusted."""
        if self.odds is None:
            return np.ones((len(points), 1))
        x, y, z = voxel_of(points, self.resolution).T
        odds = self.odds[:, x, y, z][self.labels - 1].T
        odds[not_hub, self.hub] = 0
        sureness = (1.1 * (odds.max(axis=1, keepdims=True) - odds) ** 2).clip(0.1, 1)
        sureness[not_hub, self.hub] = 1
        return sureness

    def label(self, points: np.ndarray) -> np.ndarray:
        """The label [N] of each point [N, 3]."""
        return self.labels[self._at(self._distances, points).argmin(axis=1)]

    def parts_of(self, points: np.ndarray) -> np.ndarray:
        """The part [N] of the voxel that holds each point [N, 3], which is quick."""
        return self._nearest[tuple(voxel_of(points, self.resolution).T)]

    def costs(self, points: np.ndarray, not_hub: np.ndarray | None = None) -> np.ndarray:
        """How wrong [N, K] each part would be for points [N, 3]. A symmetric shape's are symmetric.

        The points marked `not_hub` [N] are judged as if there were no hub, and it is as wrong as can be.
        """
        fields = (self._distances + self._distances[:, ::-1]) / 2 if self.is_symmetric else self._distances
        distances = self._at(fields, points)
        if not_hub is not None:
            distances[not_hub, self.hub] = np.inf
        extra = (distances - distances.min(axis=1, keepdims=True)) / 2
        return (extra * self._boosts[distances.argmin(axis=1), None]).clip(max=SURE)

    def _at(self, fields: np.ndarray, points: np.ndarray) -> np.ndarray:
        places = (points.T + 0.5) * self.resolution - 0.5
        return np.stack(
            [ndimage.map_coordinates(f, places, order=1, mode="nearest") for f in fields], axis=-1
        )


def centrality(touching: np.ndarray, clouds: Sequence[np.ndarray], sizes: np.ndarray) -> np.ndarray:
    """How much [K] each part is the hub, which holds the others together as a seat or a fuselage does.

    A hub has many neighbours, lies in the middle, and is no small part that the shape stands on.

    Args:
      touching: bool [K, K], which parts touch.
      clouds: Points [N, 3] spread evenly over each part.
      sizes: [K], their areas or volumes.
    """
    shares = (sizes + 1e-20) / (sizes + 1e-20).sum()
    middle = shares @ np.array([cloud.mean(axis=0) for cloud in clouds])
    low, high = box_around(np.concatenate(clouds))
    size = (high - low).max() + 1e-12
    remoteness = np.array([norm(cloud - middle).mean() for cloud in clouds]) / size
    off_axis = np.array([norm((cloud - middle)[:, ::2]).min() for cloud in clouds]) / size
    stands = np.array([cloud[:, 1].min() < low[1] + 0.02 * size for cloud in clouds]) & (shares < 0.45)
    is_trim = (shares < 0.06) & (touching.sum(axis=1) <= 2)
    return touching.sum(axis=1) - 8 * (remoteness + off_axis) - 0.8 * stands + shares - 1.5 * is_trim
