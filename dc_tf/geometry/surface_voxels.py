"""The voxels that triangles pass through, exactly.

A triangle meets a voxel if a corner of it lies inside, if an edge of it crosses one of the voxel's faces, or
if one of the voxel's edges pierces it. Slicing it by the grid's planes, and the slices again, finds them all.
Sampling does not: it hits a voxel that is only grazed now and then, which puts ribs on a straight leg.

Points are in voxels here, with their coordinates first: [3, ...].
"""

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.patches import runs
from dc_tf.geometry.topology import distinct

# Drawings in round numbers have faces on the grid's planes, where rounding errors would choose the side.
_SHRINK = 1 - 1e-4  # Towards the centre, so that symmetric shapes stay so.
_NUDGE = np.array([[2e-5], [3e-5], [4.3e-5]])
_CHUNK = 1 << 16  # Crossings found at a time.
_MANY_CROSSINGS = 1_000_000  # Past this, it pays to drop triangles that nearly repeat others.
_MOST_CROSSINGS = 50_000_000


def surface_voxels(vertices: np.ndarray, faces: np.ndarray, resolution: int) -> np.ndarray:
    """bool [R, R, R]: the voxels that triangles [F, 3] on vertices [V, 3] of the project's frame touch."""
    grid = np.zeros(resolution**3, bool)
    points = np.clip((vertices.T * _SHRINK + 0.5) * resolution + _NUDGE, 1e-3, resolution - 1e-3)
    a, b, c = corners = _flat_index(points, resolution)[faces.T]
    grid[corners] = True
    faces = faces[(a != b) | (b != c)]  # Most triangles of a fine mesh lie within one voxel.

    crossings = _count_crossings(points.take(faces.T, 1))
    if crossings.sum() > _MANY_CROSSINGS:
        kept = _unrepeated(points, faces, resolution)
        faces, crossings = faces[kept], crossings[kept]
    if crossings.sum() > _MOST_CROSSINGS:
        raise InputError("is too tangled to voxelise: its triangles cross the same space a great many times")

    strides = resolution ** np.arange(3)[::-1]
    for some in np.split(faces, np.flatnonzero(np.diff(np.cumsum(crossings) // _CHUNK)) + 1):
        for axis, other in ((0, 1), (1, 2), (2, 0)):
            start, end = _slices(points, some, axis)
            segment, plane = _planes_between(start[other], end[other])
            pierced = _flat_index(_at(start.take(segment, 1), end.take(segment, 1), other, plane), resolution)
            for voxels in (_flat_index(start, resolution), _flat_index(end, resolution), pierced):
                grid[voxels] = grid[voxels - strides[axis]] = True
            grid[pierced - strides[other]] = grid[pierced - strides[other] - strides[axis]] = True
    return grid.reshape((resolution,) * 3)


def _slices(points: np.ndarray, faces: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The two ends [3, S] of the segments in which the grid's planes across an axis cut triangles."""
    low, middle, high = np.take_along_axis(faces, points[axis][faces].argsort(axis=1), axis=1).T
    face, plane = _planes_between(points[axis, low], points[axis, high])
    low, middle, high = low[face], middle[face], high[face]
    short_side = np.where(plane <= points[axis, middle], low, high)
    return (
        _at(points.take(low, 1), points.take(high, 1), axis, plane),
        _at(points.take(middle, 1), points.take(short_side, 1), axis, plane),
    )


def _planes_between(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each whole number between each pair of coordinates [N]: the pair's index, and the number."""
    a, b = a.astype(np.intp), b.astype(np.intp)
    pair, place = runs(np.abs(b - a))
    return pair, np.minimum(a, b)[pair] + 1 + place


def _at(start: np.ndarray, end: np.ndarray, axis: int, plane: np.ndarray) -> np.ndarray:
    """The points [3, N] at which segments cross planes."""
    way = end - start
    points = start + way * ((plane - start[axis]) / way[axis])
    points[axis] = plane
    return points


def _count_crossings(triangles: np.ndarray) -> np.ndarray:
    """About how many planes and lines of the grid each triangle [3, 3 corners, F] crosses."""
    u, v = triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]
    return (np.ptp(triangles, axis=1) + np.abs(np.cross(u, v, axis=0)) / 2).sum(axis=0)


def _unrepeated(points: np.ndarray, faces: np.ndarray, resolution: int) -> np.ndarray:
    """The index of one of each set of faces whose corners agree to an eighth of a voxel."""
    return distinct(_flat_index(points * 8, resolution * 8)[faces])[0]


def _flat_index(points: np.ndarray, resolution: int) -> np.ndarray:
    """The place of each point's voxel in a flattened grid."""
    x, y, z = points.astype(np.intp)
    return (x * resolution + y) * resolution + z
