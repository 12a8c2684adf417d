"""The camera of a photograph, as a few numbers that a network can guess.

A crop is squeezed into a square, which spans -1 to 1. A `lens` is, in this order and in radians:

    azimuth, elevation, roll
    nearness        1 over the distance, in the shape's lengths
    zoom            the log of the picture's half-sides to a length
    column, row     of the shape's centre
    stretch         half the log of how much more the crop was widened than heightened, which is known
"""

from typing import Any

import numpy as np

SIZE = 8
AZIMUTH, ELEVATION, ROLL, NEARNESS, ZOOM, COLUMN, ROW, STRETCH = range(SIZE)
MIRRORED = np.array([1, 0, 1, 0, 0, 1, 0, 0], np.float32)  # What changes sign in a mirror.


def matrices(lenses: Any, xp: Any = np) -> Any:
    """Lenses [...,8] -> [...,4,4]: (x, y, z, 1) to (column w, row w, w, how far behind the centre it is).

    `xp` is NumPy or keras.ops.
    """
    azimuth, elevation, roll, nearness, zoom, column, row, stretch = (
        lenses[..., place : place + 1] for place in range(SIZE)
    )
    sin, cos, zero = xp.sin(azimuth), xp.cos(azimuth), 0 * azimuth
    rise, level = xp.sin(elevation), xp.cos(elevation)
    right = xp.concatenate([cos, zero, -sin, zero], -1)
    down = xp.concatenate([rise * sin, -level, rise * cos, zero], -1)
    away = xp.concatenate([-level * sin, -rise, -level * cos, zero], -1)
    w = nearness * away + np.array([0, 0, 0, 1], np.float32)
    across = xp.exp(zoom + stretch) * (xp.cos(roll) * right - xp.sin(roll) * down)
    along = xp.exp(zoom - stretch) * (xp.cos(roll) * down + xp.sin(roll) * right)
    return xp.stack([across + column * w, along + row * w, w, away], -2)


def project(lens: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points [N,3] -> their columns, rows and how far behind the centre each is: [3,N]."""
    matrix = matrices(lens)
    column, row, w, behind = matrix[:, :3] @ points.T + matrix[:, 3:]
    return np.stack([column / w, row / w, behind])


def cropped(lens: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The lens of a box (left, top, right, bottom) of its picture, squeezed into a square."""
    halves, changed = (box[2:] - box[:2]) / 2, lens.copy()
    changed[[COLUMN, ROW]] = (lens[[COLUMN, ROW]] - box[:2]) / halves - 1
    changed[ZOOM] -= np.log(halves).mean()
    changed[STRETCH] += np.log(halves[1] / halves[0]) / 2
    return changed


def uncropped(lens: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The inverse of `cropped`."""
    low, sides = np.tile(box[:2], 2), np.tile(box[2:] - box[:2], 2)
    return cropped(lens, 2 * (np.array([-1, -1, 1, 1]) - low) / sides - 1)


def mirrored(lens: np.ndarray) -> np.ndarray:
    """The lens of the mirror image, which shows the mirrored shape."""
    return lens * (1 - 2 * MIRRORED)


def widened(box: np.ndarray, most: float) -> np.ndarray:
    """A box (left, top, right, bottom), grown until no side is over `most` times the other."""
    sides = box[2:] - box[:2]
    growth = (np.maximum(sides, sides.max() / most) - sides) / 2
    return box + np.r_[-growth, growth]
