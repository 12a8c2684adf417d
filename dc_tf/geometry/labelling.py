"""Giving voxels the labels of points: the nearest points first, then a graph cut, as in the paper."""

import numpy as np
from scipy import spatial

from dc_tf.geometry.frames import centre_of
from dc_tf.geometry.graph_cut import grid_edges, smooth_labels
from dc_tf.geometry.parts import box_of

SMOOTHING = 0.25  # A face between two parts costs as much as being this many voxels farther from the points.
_UNITS = 64  # Integer costs per voxel of distance.
_FAR = 4.0  # Voxels. Beyond the nearest part by this much, no smoothing gives a voxel to another.


def label_voxels(
    occupied: np.ndarray, points: np.ndarray, labels: np.ndarray, smoothing: float = SMOOTHING
) -> np.ndarray:
    """Labels uint8 [R, R, R] for the occupied voxels.

    Args:
      occupied: bool [R, R, R].
      points: [N, 3], in the project's frame.
      labels: [N], from 1. A part that has points keeps a voxel, however small it is.
      smoothing: the weight of the graph cut. At 0 each voxel takes the label of the nearest point.
    """
    resolution = len(occupied)
    centres = centre_of(np.argwhere(occupied), resolution)
    parts = np.unique(labels)
    distances = resolution * np.stack([_distances(centres, points[labels == part]) for part in parts], axis=1)
    extra = distances - distances.min(axis=1, keepdims=True)
    costs = np.ceil(extra.clip(max=_FAR) * _UNITS).astype(np.int32)
    chosen = smooth_labels(costs, grid_edges(occupied), round(smoothing * _UNITS))
    for lost in np.setdiff1d(np.arange(len(parts)), chosen):
        spare = np.bincount(chosen)[chosen] > 1  # Never another part's last voxel.
        chosen[spare & (extra[:, lost] == 0)] = lost
        chosen[np.where(spare, distances[:, lost], np.inf).argmin()] = lost
    grid = np.zeros(occupied.shape, np.uint8)
    grid[occupied] = parts[chosen]
    return grid


def onto_grid(points: np.ndarray, occupied: np.ndarray) -> np.ndarray:
    """Points of the same shape as a grid, moved and scaled equally on all axes so that their boxes agree."""
    resolution = len(occupied)
    low, high = box_of(occupied) / resolution - 0.5
    start, stop = points.min(axis=0), points.max(axis=0)
    # A surface lies inside the outermost voxels that it marks, on average by a quarter of one.
    scale = ((high - low).max() - 0.5 / resolution) / (stop - start).max()
    return (points - (start + stop) / 2) * scale + (low + high) / 2


def misfit(points: np.ndarray, occupied: np.ndarray) -> float:
    """The mean distance from the points to the occupied voxels' centres, as a share of the grid's side."""
    return float(_distances(points, centre_of(np.argwhere(occupied), len(occupied))).mean())


def _distances(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    return spatial.KDTree(points, leafsize=32, balanced_tree=False).query(queries)[0]
