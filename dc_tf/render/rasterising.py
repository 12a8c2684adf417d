"""A z-buffer in NumPy: which triangle each pixel sees.

Screen coordinates are (column, row, depth) in pixels, with pixel i's centre at i + 0.5.
A smaller depth is nearer.
"""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np

from dc_tf.geometry.patches import apply, face_normals, runs

_PIXELS_AT_ONCE = 2_000_000  # Bounds the memory, however many layers of triangles cover the picture.
_NOTHING = np.iinfo(np.int64).max


@dataclasses.dataclass(frozen=True)
class Camera:
    """Looks at `target` with +Y up. The picture is `span` wide at the target's distance."""

    azimuth: float = 33.0  # Degrees from +Z towards +X.
    elevation: float = 20.0  # Degrees above the horizon.
    distance: float = 4.5
    span: float = 1.5
    target: tuple[float, float, float] = (0.0, 0.0, 0.0)

    @functools.cached_property
    def axes(self) -> np.ndarray:
        """Rows: the picture's right, its up, and the direction from the target to the camera."""
        azimuth, elevation = np.radians([self.azimuth, self.elevation])
        right = np.array([np.cos(azimuth), 0, -np.sin(azimuth)])
        back = np.cos(elevation) * np.array([np.sin(azimuth), np.tan(elevation), np.cos(azimuth)])
        return np.array([right, np.cross(back, right), back], np.float32)

    @property
    def position(self) -> np.ndarray:
        return np.array(self.target, np.float32) + self.distance * self.axes[2]

    def project(self, points: np.ndarray, size: int) -> np.ndarray:
        """Points [..., 3] to the screen. Depth is minus the zoom, which is linear across a triangle."""
        seen = apply(np.c_[self.axes, -self.axes @ np.array(self.target, np.float32)], points.reshape(-1, 3))
        seen = seen.reshape(points.shape)
        zoom = self.distance / (self.distance - seen[..., 2])
        scale = zoom * (size / self.span)
        return np.stack([size / 2 + seen[..., 0] * scale, size / 2 - seen[..., 1] * scale, -zoom], axis=-1)

    def rays(self, pixels: np.ndarray, size: int) -> np.ndarray:
        """For flat pixel indices [N], the vectors [N, 3] from the camera to the target's plane."""
        right, up, back = self.axes
        row, column = np.divmod(pixels, size)
        across = ((np.arange(size, dtype=np.float32) + 0.5) / size - 0.5) * self.span
        return (across[:, None] * right - self.distance * back)[column] - (across[:, None] * up)[row]


def rasterise(triangles: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """For screen triangles [F, 3, 3], the nearest one at each pixel (or -1) and its depth: [size, size]."""
    nearest = np.full(size * size, _NOTHING)
    near, far = (float(triangles[..., 2].min()), float(triangles[..., 2].max())) if len(triangles) else (0, 0)
    step = max(far - near, 1e-6) / 2**22  # Depths this close are a tie, which the earlier face wins.
    for owner, pixel, depth in _batches(triangles, size):
        level = np.clip((depth - near) / step + 0.5, 0, 2**22).astype(np.int64)
        np.minimum.at(nearest, pixel, level << 32 | owner)

    hit = nearest != _NOTHING
    face = np.where(hit, nearest & 0xFFFFFFFF, -1)
    depth = np.where(hit, near + (nearest >> 32) * step, np.inf).astype(np.float32)
    return face.reshape(size, size), depth.reshape(size, size)


def depth_range(triangles: np.ndarray, size: int) -> np.ndarray:
    """The least and the greatest depth [2, size, size] at each pixel. They are infinite where nothing is."""
    ranges = np.outer((1, -1), np.full(size * size, np.inf))
    for _, pixel, depth in _batches(triangles, size):
        np.minimum.at(ranges[0], pixel, depth)
        np.maximum.at(ranges[1], pixel, depth)
    return ranges.reshape(2, size, size)


def enclosed(triangles: np.ndarray, size: int) -> np.ndarray:
    """bool [size] * 3, by column, row and depth: the cells whose centres closed surfaces wind around."""
    facing, steps = np.sign(face_normals(triangles)[:, 2]), np.zeros((size * size, size + 1))
    for owner, pixel, depth in _batches(triangles, size):
        np.add.at(steps, (pixel, _first_centre(depth, size)), facing[owner])
    return (steps.cumsum(axis=1)[:, :-1] != 0).reshape(size, size, size).swapaxes(0, 1)


def _batches(triangles: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """`_fragments`, some triangles at a time."""
    low, high = _extremes(triangles[..., 1])
    top, bottom = _first_centre(low, size), _first_centre(high, size)
    low, high = _extremes(triangles[..., 0])
    boxes = (bottom - top) * (_first_centre(high, size) - _first_centre(low, size))
    faces = np.flatnonzero(boxes)
    for batch in np.split(faces, np.flatnonzero(np.diff(np.cumsum(boxes[faces]) // _PIXELS_AT_ONCE)) + 1):
        owner, pixel, depth = _fragments(triangles[batch].astype(np.float64), top[batch], bottom[batch], size)
        yield batch[owner], pixel, depth


def _extremes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    a, b, c = values.T  # Several times faster than reducing over a short last axis.
    return np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)


def _first_centre(position: np.ndarray, size: int) -> np.ndarray:
    """The first pixel whose centre is at or after `position`."""
    return np.clip(np.ceil(position - 0.5), 0, size).astype(np.int64)


def _fragments(
    triangles: np.ndarray, top: np.ndarray, bottom: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Scan conversion: the triangle, flat index and depth of every covered pixel."""
    ordered = np.take_along_axis(triangles, np.argsort(triangles[..., 1], axis=1)[..., None], axis=1)
    owner, line = runs(bottom - top)
    row = top[owner] + line
    y = row[:, None] + 0.5
    a, b, c = ordered[owner].transpose(1, 0, 2)

    def crossing(start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return start + (end - start) * (y - start[:, 1:2]) / np.maximum((end - start)[:, 1:2], 1e-12)

    upper = y < b[:, 1:2]
    long, short = crossing(a, c), crossing(np.where(upper, a, b), np.where(upper, b, c))
    left = _first_centre(np.minimum(long[:, 0], short[:, 0]), size)
    right = _first_centre(np.maximum(long[:, 0], short[:, 0]), size)
    width = short[:, 0] - long[:, 0]
    slope = (short[:, 2] - long[:, 2]) / np.where(width == 0, 1, width)
    first_depth = long[:, 2] + slope * (left + 0.5 - long[:, 0])
    span, along = runs(right - left)
    return owner[span], (row * size + left)[span] + along, first_depth[span] + slope[span] * along
