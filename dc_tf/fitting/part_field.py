"""Carries a grid's labels to any point near the shape, with smooth boundaries between the parts."""

import numpy as np
from scipy import ndimage

from dc_tf.geometry.frames import voxel_of

_SMOOTHING = 0.7  # Voxels.
_NEAR = 3  # Voxels.


class PartField:
    """The distance from each part of a label grid [R, R, R]. A point belongs to the nearest part.

    Points are in the project's frame, distances are in voxels, and parts are numbered as in `labels`,
    which lists those that the grid has.
    """

    def __init__(self, grid: np.ndarray) -> None:
        self.resolution = len(grid)
        self.labels = np.unique(grid[grid > 0])
        distances = [ndimage.distance_transform_edt(grid != label) for label in self.labels]
        self._coarse = np.stack(distances, axis=-1).astype(np.float32)
        self._smooth = ndimage.gaussian_filter(self._coarse, _SMOOTHING, mode="nearest", axes=(0, 1, 2))
        # Smoothing must not cost a voxel its own label: that would wipe out thin parts.
        own = self._coarse == 0
        rival = np.where(own, np.inf, self._smooth).min(axis=-1, keepdims=True)
        self._smooth = np.where(own, np.minimum(self._smooth, rival - 0.2), self._smooth)
        self._margins = np.where(own, rival - self._smooth, 0)

    def voxel_distances(self, points: np.ndarray) -> np.ndarray:
        """Distances [..., K] from the voxels that hold the points [..., 3]."""
        x, y, z = np.moveaxis(voxel_of(points, self.resolution), -1, 0)
        flat = self._coarse.reshape(-1, len(self.labels))
        return flat.take((x * self.resolution + y) * self.resolution + z, axis=0)

    def distances(self, points: np.ndarray) -> np.ndarray:
        """Smooth distances [N, K] from points [N, 3]."""
        places = (points.T + 0.5) * self.resolution - 0.5
        fields = np.moveaxis(self._smooth, -1, 0)
        return np.stack(
            [ndimage.map_coordinates(f, places, order=1, mode="nearest") for f in fields], axis=-1
        )

    def depths(self, points: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """The largest margin [N] that each of parts [N] has near its point [N, 3]: low in a small part."""
        largest = ndimage.maximum_filter(self._margins, 2 * _NEAR + 1, axes=(0, 1, 2))
        return largest[*voxel_of(points, self.resolution).T, parts]

    def label(self, points: np.ndarray) -> np.ndarray:
        """The label [N] of each point [N, 3]."""
        return self.labels[self.distances(points).argmin(axis=1)]


def margins(distances: np.ndarray) -> np.ndarray:
    """How much further the second nearest part is than the nearest, along the last axis."""
    closest = np.partition(distances, 1, axis=-1)
    return closest[..., 1] - closest[..., 0]


def nearest(distances: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The nearest part among the allowed ones, along the last axis."""
    return np.where(allowed, distances, np.inf).argmin(axis=-1)
