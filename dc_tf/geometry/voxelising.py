"""Solid grids from meshes, point clouds and grids of other resolutions.

Real meshes are open and have flipped faces, so nothing here asks what is inside one. The surface is drawn
into the grid, and whatever it encloses is filled.
"""

import functools

import numpy as np
from scipy import ndimage, sparse, spatial
from scipy.sparse import csgraph

from dc_tf.errors import InputError
from dc_tf.geometry.frames import POSES, Frame, voxel_of
from dc_tf.geometry.shape import Grid, Points, Shape

_STEP = 0.4  # Voxels between samples of a surface. Under 0.44, the filling cannot leak between them.
_CHUNK = 1 << 16  # Samples made at a time.
_MANY_SAMPLES = 4_000_000  # Past this, it pays to drop triangles that nearly repeat others.
_MOST_SAMPLES = 400_000_000
_CUTS = np.unique(np.ceil(1.2 ** np.arange(50)).astype(int))  # Few sizes of lattice, so few batches.

_SPACING_POINTS = 20_000  # Enough of a cloud to tell how dense it is.
_GAP = 1.2  # The radius of the gaps to close in a cloud, over the usual distance to a fourth neighbour.


def voxelise(shape: Shape, frame: Frame, resolution: int) -> np.ndarray:
    """bool [R, R, R]: the shape as a solid, in the project's frame."""
    if isinstance(shape, Grid):
        return fill(resample(shape, frame, resolution))
    if isinstance(shape, Points):
        return fill(rasterise_points(frame.to_project(shape.positions), resolution))
    return fill(rasterise(frame.to_project(shape.vertices), shape.faces, resolution))


def fill(surface: np.ndarray) -> np.ndarray:
    """The surface's voxels and all those that they cut off from the outside."""
    regions, _ = ndimage.label(np.pad(~surface, 1, constant_values=True))
    return regions[1:-1, 1:-1, 1:-1] != regions[0, 0, 0]


def rasterise(vertices: np.ndarray, faces: np.ndarray, resolution: int) -> np.ndarray:
    """bool [R, R, R]: the voxels that triangles in the project's frame pass through, by more than a graze."""
    grid = np.zeros(resolution**3, bool)
    points = np.clip((vertices.T + 0.5) * resolution, 1e-3, resolution - 1e-3).astype(np.float32, order="C")
    a, b, c = corners = _flat_index(points, resolution)[faces.T]
    grid[corners] = True
    faces = faces[(a != b) | (b != c)]  # Most triangles of a fine mesh lie within one voxel.

    triangles, lattices = _lattices(points, faces)
    if (_CUTS[lattices] + 1).prod(axis=0).sum() > _MANY_SAMPLES:
        triangles, lattices = _lattices(points, _distinct(points, faces, resolution))
        if (_CUTS[lattices] + 1).prod(axis=0).sum() > _MOST_SAMPLES:
            raise InputError(
                "is too tangled to voxelise: its triangles cross the same space a great many times"
            )
    kinds = (lattices[0] * len(_CUTS) + lattices[1]).astype(np.uint16)
    order = np.argsort(kinds, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1) if len(order) else ():
        weights = _lattice(*_CUTS[lattices[:, members[0]]])
        for some in np.array_split(members, 1 + len(members) * weights.shape[1] // _CHUNK):
            grid[_flat_index(points[:, triangles[some]] @ weights, resolution)] = True
    return grid.reshape((resolution,) * 3)


def rasterise_points(points: np.ndarray, resolution: int) -> np.ndarray:
    """bool [R, R, R]: the solid from whose surface points in the project's frame were taken.

    A thousand points hit only a third of a chair's voxels. The rest are those that the points hide from all
    six sides, once the gaps between them are closed.
    """
    grid = np.zeros((resolution,) * 3, bool)
    grid[tuple(voxel_of(points, resolution).T)] = True
    some = np.unique(points[:: 1 + len(points) // _SPACING_POINTS], axis=0)
    distances, near = spatial.KDTree(some).query(some, k=range(1, min(5, len(some)) + 1))

    # A thin leg comes as a dotted line. Join its dots by the edges of the shortest tree through the points.
    rows = np.arange(len(some)).repeat(near.shape[1])
    graph = sparse.coo_array((distances.ravel(), (rows, near.ravel())), (len(some), len(some)))
    a, b = csgraph.minimum_spanning_tree(graph).nonzero()
    regions = ndimage.label(grid, np.ones((3, 3, 3)))[0][tuple(voxel_of(some, resolution).T)]
    grid |= rasterise(some, np.stack([a, b, b], axis=1)[regions[a] != regions[b]], resolution)

    gap = _GAP * np.median(distances[:, -1]) * resolution
    return _hidden_by(grid, int(np.clip(round(gap), 1, 1 + resolution // 8)))


def resample(grid: Grid, frame: Frame, resolution: int) -> np.ndarray:
    """bool [R, R, R]: a grid in the project's frame. No thin part is lost.

    From a finer grid, a voxel is occupied if it holds the centre of an occupied one. From a coarser grid,
    it is occupied if its own centre lies in one.
    """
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


def _flat_index(points: np.ndarray, resolution: int) -> np.ndarray:
    """The place in a flattened cube of each point [3, ...], given in voxels."""
    x, y, z = points.astype(np.int32 if resolution <= 1024 else np.int64)
    return (x * resolution + y) * resolution + z


def _lattices(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The faces with their longest side first, and the indices [2, F] into `_CUTS` along and across it."""
    a, b, c = (points[:, corner] for corner in faces.T)
    lengths = np.stack([np.linalg.norm(side, axis=0) for side in (b - a, c - b, a - c)])
    base = lengths.max(axis=0, initial=1e-6)
    height = np.linalg.norm(np.cross(b - a, c - a, axis=0), axis=0) / base
    faces = np.take_along_axis(faces, (lengths.argmax(axis=0)[:, None] + np.arange(3)) % 3, axis=1)
    return faces, np.searchsorted(_CUTS, np.stack([base, height]) / _STEP)


@functools.lru_cache(maxsize=512)
def _lattice(along: int, across: int) -> np.ndarray:
    """float32 [3, S]: barycentric samples in rows parallel to the first side, which shorten to the apex."""
    heights = np.linspace(0, 1, across + 1)
    cuts = np.ceil(along * (1 - heights)).astype(int)
    row, column = np.nonzero(np.arange(along + 1) <= cuts[:, None])
    height, share = heights[row], column / cuts[row].clip(1)
    return np.stack([(1 - height) * (1 - share), (1 - height) * share, height]).astype(np.float32)


def _distinct(points: np.ndarray, faces: np.ndarray, resolution: int) -> np.ndarray:
    """One of each set of faces whose corners agree to an eighth of a voxel."""
    cells, cell_of_vertex = np.unique(_flat_index(points * 8, resolution * 8), return_inverse=True)
    if len(cells) >= 2**21:  # Three would not fit in one key.
        return faces
    a, b, c = np.sort(cell_of_vertex[faces], axis=1).T
    return faces[np.unique(a << 42 | b << 21 | c, return_index=True)[1]]
