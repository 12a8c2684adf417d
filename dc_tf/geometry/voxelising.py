"""Solid grids from meshes, point clouds and grids of other resolutions.

Real meshes are open and have flipped faces, so nothing here asks what is inside one. The surface is drawn into
the grid, and whatever it encloses is filled.
"""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage, spatial

from dc_tf.geometry.frames import POSES, Frame, voxel_of
from dc_tf.geometry.shape import Grid, Mesh, Points, Shape

_STEP = 0.35  # Voxels between samples of a surface.
_CHUNK = 1 << 18  # Samples made at a time.


def voxelise(shape: Shape, frame: Frame, resolution: int) -> np.ndarray:
    """bool [R, R, R]: the shape as a solid, in the project's frame."""
    if isinstance(shape, Grid):
        return fill(resample(shape, frame, resolution))
    if isinstance(shape, Points):
        return fill(rasterise_points(frame.to_project(shape.positions), resolution))
    assert isinstance(shape, Mesh)
    return fill(rasterise(frame.to_project(shape.vertices), shape.faces, resolution))


def fill(surface: np.ndarray) -> np.ndarray:
    """The surface's voxels and all those that they cut off from the outside."""
    regions, _ = ndimage.label(np.pad(~surface, 1, constant_values=True))
    return regions[1:-1, 1:-1, 1:-1] != regions[0, 0, 0]


def rasterise(vertices: np.ndarray, faces: np.ndarray, resolution: int) -> np.ndarray:
    """bool [R, R, R]: the voxels that triangles in the project's frame pass through."""
    grid = np.zeros((resolution,) * 3, bool)
    for samples in _surface_samples(vertices[faces].astype(np.float32), _STEP / resolution):
        grid[tuple(voxel_of(samples, resolution).T)] = True
    return grid


def rasterise_points(points: np.ndarray, resolution: int) -> np.ndarray:
    """bool [R, R, R]: the voxels of the surface that points in the project's frame were taken from."""
    _, near = spatial.KDTree(points).query(points, k=min(5, len(points)))
    grid = np.zeros((resolution,) * 3, bool)
    for share in (0, 0.25, 0.5):
        samples = points[:, None] * (1 - share) + points[near] * share
        grid[tuple(voxel_of(samples.reshape(-1, 3), resolution).T)] = True
    return grid


def resample(grid: Grid, frame: Frame, resolution: int) -> np.ndarray:
    """bool [R, R, R]: the voxels of the project's frame that an occupied voxel of `grid` reaches into."""
    occupied = grid.occupied
    step = frame.size / resolution / grid.pitch
    margin = 0.499 * min(step, 1)
    for axis, corner in enumerate((frame.centre - frame.size / 2 - grid.origin) / grid.pitch):
        edges = corner + step * np.arange(resolution + 1)
        starts = np.floor(edges[:-1] + margin).astype(int).clip(0)
        stops = np.ceil(edges[1:] - margin).astype(int).clip(0)
        slabs = np.moveaxis(occupied, axis, 0)
        occupied = np.stack([slabs[a:b].any(axis=0) for a, b in zip(starts, stops, strict=True)], axis)
    return np.ascontiguousarray(frame.pose.turn(occupied))


def coarsen(grid: np.ndarray, resolution: int) -> np.ndarray:
    """A cubic bool grid at another resolution: a voxel is occupied if any whose centre it holds is."""
    if len(grid) == 2 * resolution:  # The usual case, many times faster.
        grid = grid[::2] | grid[1::2]
        grid = grid[:, ::2] | grid[:, 1::2]
        return grid[:, :, ::2] | grid[:, :, 1::2]
    return resample(Grid.centred(grid), Frame(POSES[0], np.zeros(3), 1.0), resolution)


def _surface_samples(triangles: np.ndarray, step: float) -> Iterator[np.ndarray]:
    lengths = np.linalg.norm(triangles - np.roll(triangles, 1, axis=1), axis=2).max(axis=1)
    cuts = np.ceil(lengths / step).astype(int).clip(1)
    for n in np.unique(cuts):
        i, j = np.tril_indices(n + 1)
        weights = (np.stack([n - i, j, i - j], axis=1) / n).astype(np.float32)
        chosen = triangles[cuts == n]
        for some in np.array_split(chosen, 1 + len(chosen) * len(weights) // _CHUNK):
            yield (weights @ some).reshape(-1, 3)
