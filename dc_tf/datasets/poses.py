"""Training data for the pose finder: a category's shapes in right and wrong poses, and foreign shapes.

Nothing here knows the category. Foreign shapes are assembled at random from primitives, or are what is left
of one of the category's shapes without a part that all of them have: a chair without its back is a table.
"""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from dc_tf.geometry.frames import POSES, VIEW_RESOLUTION, centre_of, voxel_of
from dc_tf.geometry.parts import box_of, iou
from dc_tf.geometry.voxelising import coarsen

T = TypeVar("T")

_FINE = 2 * VIEW_RESOLUTION  # Shapes are stretched and worn at this resolution, then coarsened.
_SAME_UP = [pose for pose in POSES[1:] if pose.up == POSES[0].up]
_OTHER_UP = [pose for pose in POSES if pose.up != POSES[0].up]
_SAME_X = [pose for pose in POSES if pose.rotation[0, 0]]
_OWN_VIEWS = 5
_FOREIGN_VIEWS = 3


def pose_batch(labels: np.ndarray, size: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Eight views for each of `size` shapes drawn from upright `labels` [N, R, R, R].

    Returns:
      views: uint8 [size, 8, 16, 16, 16]. The shape upright and in four wrong poses, then three foreign ones.
      is_own_view: bool [size, 8], true for the first five.
      view_weights: float32 [size, 8], each view's weight in the membership loss.
    """
    shapes = labels[rng.choice(len(labels), size, replace=len(labels) < size)]
    volumes = np.stack([np.bincount(shape[shape > 0], minlength=256) for shape in shapes])
    is_essential = volumes.min(axis=0) > 0
    rows = [_row(shape, volume, is_essential, rng) for shape, volume in zip(shapes, volumes, strict=True)]
    views, weights = zip(*rows, strict=True)
    return {
        "views": np.array(views, np.uint8),
        "is_own_view": np.tile(np.arange(_OWN_VIEWS + _FOREIGN_VIEWS) < _OWN_VIEWS, (size, 1)),
        "view_weights": np.array(weights, np.float32),
    }


def _row(
    shape: np.ndarray, volumes: np.ndarray, is_essential: np.ndarray, rng: np.random.Generator
) -> tuple[list[np.ndarray], list[float]]:
    upright = _view(shape > 0, 1.45, rng)
    wrong = [_pick(poses, rng).turn(upright) for poses in (_SAME_UP, *[_OTHER_UP] * 3)]
    # A wrong pose may look just like the right one, and then says nothing about membership.
    weights = [1.0, 0.0] + [0.1 * (iou(view, upright) < 0.6) for view in wrong[1:]]
    remains = _remains(shape, volumes, is_essential, rng)
    assembly = _view(_assembly(rng), 1.3, rng)
    maimed = _view(_assembly(rng) if remains is None else remains, 1.8, rng)
    foreign = [maimed, _pick(POSES, rng).turn(_pick([maimed, assembly], rng)), assembly]
    return [upright, *wrong, *foreign], weights + [0.3] * _FOREIGN_VIEWS


def _remains(
    shape: np.ndarray, volumes: np.ndarray, is_essential: np.ndarray, rng: np.random.Generator
) -> np.ndarray | None:
    """The shape without one large essential part and most optional ones, or None if it has no such part."""
    large = np.flatnonzero(is_essential & (volumes > 0.2 * volumes.sum()))
    if not len(large):
        return None
    kept = is_essential | (rng.random(len(volumes)) < 0.2)
    kept[[0, rng.choice(large)]] = False
    return kept[shape] if volumes[kept].any() else None


def _assembly(rng: np.random.Generator) -> np.ndarray:
    """A few boxes, cylinders and ellipsoids, mirrored across X as most made things are."""
    grid = np.zeros((_FINE,) * 3, bool)
    if rng.random() < 0.4:  # A long body, with plates and rods that stick out of it.
        grid |= _primitive(np.zeros(3), np.append(rng.uniform(0.03, 0.12, 2), 0.5), rng)
        for _ in range(rng.integers(1, 5)):
            radii = np.append(rng.permutation([rng.uniform(0.1, 0.5), 0.025]), rng.uniform(0.03, 0.15))
            centre = np.array([0, rng.uniform(-1, 1) * min(radii[1], 0.2), rng.uniform(-0.4, 0.4)])
            grid |= _primitive(centre, radii, rng)
    else:
        count = rng.choice([1, 1, 2, 2, 3, 3, 4, 5])
        for _ in range(count):
            is_thin = rng.random(3) < (0.2 if count == 1 else 0.45)
            radii = np.where(is_thin, rng.uniform(0.03, 0.1, 3), rng.uniform(0.2, 0.5, 3))
            centre = rng.uniform(-1, 1, 3) * (0.5 - radii) * (rng.random(3) < [0.4, 0.7, 0.7])
            grid |= _primitive(centre, radii, rng)
    grid |= grid[::-1]
    grid = grid | grid[:, :, ::-1] if rng.random() < 0.2 else grid
    return _pick(_SAME_X, rng).turn(grid)


def _primitive(centre: np.ndarray, radii: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A box, a cylinder or an ellipsoid, whose sides may be swept back like wings."""
    x, y, z = centre_of(np.arange(_FINE), _FINE) - centre[:, None]
    sweep_y, sweep_z = rng.uniform(-1, 1, 2) * (0.2, 0.8) * (rng.random() < 0.4)
    offsets = (x[:, None], y - sweep_y * np.abs(x)[:, None], z - sweep_z * np.abs(x)[:, None])
    powers = _pick([[16] * 3, [16] * 3, [2] * 3, rng.permutation([2, 2, 16]).tolist()], rng)
    x, y, z = (np.abs(offset / r) ** power for offset, r, power in zip(offsets, radii, powers, strict=True))
    grid = (x + y)[:, :, None] <= 1 - z[:, None]
    grid[tuple(voxel_of(centre, _FINE))] = True
    return grid


def _view(occupied: np.ndarray, stretch: float, rng: np.random.Generator) -> np.ndarray:
    """A shape stretched by up to `stretch` on each axis, unevenly, then refitted, worn and coarsened."""
    low, high = box_of(occupied)
    sides = high - low
    stretched = sides * stretch ** rng.uniform(-1, 1, 3)
    lengths = np.ceil(stretched / stretched.max() * _FINE).astype(int).clip(1, _FINE)
    for axis, (start, side, length) in enumerate(zip(low, sides, lengths, strict=True)):
        knot = rng.uniform(0.3, 0.7)
        edges = np.interp(
            np.arange(length + 1) / length, (0, knot + rng.uniform(-0.17, 0.17), 1), (0, knot, 1)
        )
        edges = start + side * (edges if axis else np.arange(length + 1) / length)  # X stays symmetric.
        # Each new slice joins two samples of the old ones, so that thin parts survive.
        near, far = ((edges[:-1] + at * np.diff(edges)).astype(int) for at in (0.2, 0.8))
        occupied = occupied.take(near, axis) | occupied.take(far, axis)
    fitted = np.zeros((_FINE,) * 3, bool)
    starts = (_FINE - lengths + rng.integers(2, size=3)) // 2
    fitted[tuple(map(slice, starts, starts + lengths))] = occupied
    return coarsen(_worn(fitted, rng), VIEW_RESOLUTION)


def _worn(grid: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The grid as a leaky mesh or a sparse scan might give it: hollow, or with voxels missing."""
    if rng.random() < 0.3:
        buried = grid[2:, 1:-1, 1:-1] & grid[:-2, 1:-1, 1:-1]
        buried &= grid[1:-1, 2:, 1:-1] & grid[1:-1, :-2, 1:-1] & grid[1:-1, 1:-1, 2:] & grid[1:-1, 1:-1, :-2]
        grid[1:-1, 1:-1, 1:-1] &= ~buried
    if rng.random() < 0.4:
        grid[grid] = rng.random(np.count_nonzero(grid)) < rng.uniform(0.3, 1)
    return grid


def _pick(options: Sequence[T], rng: np.random.Generator) -> T:
    return options[int(rng.integers(len(options)))]
