"""Solid grids from meshes, point clouds and grids of other resolutions.

Real meshes are open and have flipped faces, so nothing here asks what is inside one. The surface is drawn
into the grid, and whatever it encloses is filled.
"""

import numpy as np
from scipy import ndimage, sparse, spatial
from scipy.sparse import csgraph

from dc_tf.geometry.frames import POSES, Frame, centre_of, voxel_of
from dc_tf.geometry.shape import Grid, Points, Shape
from dc_tf.geometry.surface_voxels import surface_voxels

_SPACING_POINTS = 20_000  # Enough of a cloud to tell how dense it is.
_GAP = 1.2  # The radius of the gaps to close in a cloud, over the usual distance to a fourth neighbour.


def voxelise(shape: Shape, frame: Frame, resolution: int) -> np.ndarray:
    """bool [R, R, R]: the shape as a solid, in the project's frame."""
    if isinstance(shape, Grid):
        return fill(resample(shape, frame, resolution))
    if isinstance(shape, Points):
        return fill(_cloud_voxels(frame.to_project(shape.positions), resolution))
    surface = surface_voxels(frame.to_project(shape.vertices), shape.faces, resolution)
    if shape.points is not None:
        surface |= _cloud_voxels(frame.to_project(shape.points.positions), resolution)
    return fill(surface)


def fill(surface: np.ndarray) -> np.ndarray:
    """The surface's voxels and all those that they cut off from the outside."""
    regions, _ = ndimage.label(np.pad(~surface, 1, constant_values=True))
    return regions[1:-1, 1:-1, 1:-1] != regions[0, 0, 0]


def fill_from_floor(grid: np.ndarray, is_leaky: bool) -> np.ndarray:
    """`fill`, with a floor under the lowest voxels. Holes of a voxel or two in a leaky grid do not count."""
    lowest, cube = int(grid.any(axis=(0, 2)).argmax()), np.ones((1 + 2 * is_leaky,) * 3, bool)
    walls = ndimage.binary_dilation(grid, cube)[:, lowest:]
    inside = fill(np.pad(walls, ((0, 0), (1, 0), (0, 0)), constant_values=True))[:, 1:] & ~walls
    return grid | np.pad(ndimage.binary_dilation(inside, cube), ((0, 0), (lowest, 0), (0, 0)))


def binned(points: np.ndarray, resolution: int) -> np.ndarray:
    """bool [R, R, R]: the voxels that hold points [N, 3] of the project's frame."""
    grid = np.zeros((resolution,) * 3, bool)
    grid[tuple(voxel_of(points, resolution).T)] = True
    return grid


def _cloud_voxels(points: np.ndarray, resolution: int) -> np.ndarray:
    """bool [R, R, R]: the solid from whose surface points in the project's frame were taken.

    A thousand points hit only a third of a chair's voxels. The rest are those that the points hide from all
    six sides, once the gaps between them are closed.
    """
    grid = binned(points, resolution)
    some = np.unique(points[:: 1 + len(points) // _SPACING_POINTS], axis=0)
    distances, near = spatial.KDTree(some).query(some, k=range(1, min(5, len(some)) + 1))

    # A thin leg comes as a dotted line. Join its dots by the edges of the shortest tree through the points.
    rows = np.arange(len(some)).repeat(near.shape[1])
    graph = sparse.coo_array((distances.ravel(), (rows, near.ravel())), (len(some), len(some)))
    a, b = csgraph.minimum_spanning_tree(graph).nonzero()
    regions = ndimage.label(grid, np.ones((3, 3, 3)))[0][tuple(voxel_of(some, resolution).T)]
    grid |= surface_voxels(some, np.stack([a, b, b], axis=1)[regions[a] != regions[b]], resolution)

    gap = _GAP * np.median(distances[:, -1]) * resolution
    return _hidden_by(grid, int(np.clip(round(gap), 1, 1 + resolution // 8)))


def resample(grid: Grid, frame: Frame, resolution: int) -> np.ndarray:
    """bool [R, R, R]: a grid in the project's frame. No thin part is lost.

    From a finer grid, a voxel is occupied if it holds the centre of an occupied one. From a coarser grid,
    it is occupied if its own centre lies in one.
    """
    if not frame.pose.is_square:
        return _resample_tilted(grid, frame, resolution)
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


def _resample_tilted(grid: Grid, frame: Frame, resolution: int) -> np.ndarray:
    centres = frame.to_file(centre_of(np.indices((resolution,) * 3).reshape(3, -1).T, resolution))
    places = (centres - grid.origin) / grid.pitch - 0.5
    covered = ndimage.map_coordinates(grid.occupied, places.T, order=0, mode="grid-constant")
    return covered.reshape((resolution,) * 3) | binned(frame.to_project(grid.centres), resolution)


def coarsen(grid: np.ndarray, resolution: int) -> np.ndarray:
    """`resample` for a bool grid that is in the project's frame already."""
    if len(grid) == 2 * resolution:  # The usual case, many times faster.
        grid = grid[::2] | grid[1::2]
        grid = grid[:, ::2] | grid[:, 1::2]
        return grid[:, :, ::2] | grid[:, :, 1::2]
    return resample(Grid.centred(grid), Frame(POSES[0], np.zeros(3), 1.0), resolution)


def _hidden_by(surface: np.ndarray, margin: int) -> np.ndarray:
    """A surface and what it hides from all six sides, once holes up to a radius of `margin` are closed."""
    padded = np.pad(surface, margin)
    hidden = np.ones_like(padded)
    for axis in range(3):
        window = [1 if other == axis else 2 * margin + 1 for other in range(3)]
        forwards = np.logical_or.accumulate(padded, axis)
        backwards = np.flip(np.logical_or.accumulate(np.flip(padded, axis), axis), axis)
        for shadow in (forwards, backwards):
            hidden &= ndimage.grey_closing(shadow, window)
    return hidden[(slice(margin, -margin),) * 3]
