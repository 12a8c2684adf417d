"""The solids that sketches are made of, each as triangles [F, 3, 3]."""

import numpy as np
from numpy.typing import ArrayLike

Rng = np.random.Generator
Solids = list[np.ndarray]

ROUND, SQUARE = 14, 4  # Sides.


def lathe(radii: ArrayLike, heights: ArrayLike, sides: int = ROUND) -> np.ndarray:
    """A profile turned about Y. With four sides, a radius is half of the width."""
    angles = (np.arange(sides + 1) + 0.5) * 2 * np.pi / sides
    r = np.asarray(radii, float)[:, None] / np.cos(np.pi / sides)
    rings = np.dstack([r * np.cos(angles), np.asarray(heights)[:, None] + 0 * angles, r * np.sin(angles)])
    a, b, c, d = rings[:-1, :-1], rings[:-1, 1:], rings[1:, 1:], rings[1:, :-1]
    return np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 3)


def block(size: ArrayLike, foot: ArrayLike = (0, 0, 0), sides: int = SQUARE) -> np.ndarray:
    """A box or an upright cylinder, standing on a point."""
    return lathe((0, 0.5, 0.5, 0), (0, 0, 1, 1), sides) * size + foot


def ball(radii: ArrayLike, centre: ArrayLike) -> np.ndarray:
    angles = np.linspace(0, np.pi, 7)
    return lathe(np.sin(angles), np.cos(angles), 8) * radii + centre


def pillow(rng: Rng) -> np.ndarray:
    """1 wide, high and deep, on the origin: from a lens to a box with soft edges, and round or square."""
    angles = np.linspace(-np.pi / 2, np.pi / 2, 9)
    below, above, rim = rng.uniform(0.3, 1.3), rng.uniform(0.4, 1.5), rng.uniform(0.3, 1.1)
    heights = np.sign(angles) * np.abs(np.sin(angles)) ** np.where(angles < 0, below, above)
    return lathe(np.abs(np.cos(angles)) ** rim / 2, (1 + heights) / 2, either(rng))


def sheet(path: ArrayLike, width: float, thickness: float) -> Solids:
    """A broken line of (y, z), drawn out along X."""
    corners, solids = np.pad(np.asarray(path, float), ((0, 0), (1, 0))), []
    for start, way in zip(corners, np.diff(corners, axis=0), strict=False):
        across = np.array([0, way[2], -way[1]]) * thickness / np.hypot(*way[1:])
        solids.append(block(1) @ np.array([(width, 0, 0), way, across]) + start)
    return solids


def rods(path: ArrayLike, radius: float) -> Solids:
    """Along a broken line."""
    corners, solids = np.asarray(path, float), []
    for start, way in zip(corners, np.diff(corners, axis=0), strict=False):
        _, u, v = np.linalg.svd(way[None])[2]
        solids.append(block(1, sides=6) @ np.array([2 * radius * u, way, 2 * radius * v]) + start)
    return solids


def ring(radius: float, height: float, corners: int, rod: float) -> Solids:
    angles = (np.arange(corners + 1) + 0.5) * 2 * np.pi / corners
    return rods(np.c_[radius * np.cos(angles), height + 0 * angles, radius * np.sin(angles)], rod)


def handle(rng: Rng, radius: float, height: float) -> Solids:
    """To the front."""
    angles, reach = np.linspace(0, np.pi, 6), rng.uniform(0.25, 0.4)
    y, z = height * (0.53 + rng.uniform(0.22, 0.35) * np.cos(angles)), radius + reach * np.sin(angles)
    return rods(np.c_[0 * y, y, z], rng.uniform(0.03, 0.07))


def mirrored(solids: Solids) -> Solids:
    return [*solids, *(solid * (-1, 1, 1) for solid in solids)]


def either(rng: Rng) -> int:
    return int(rng.choice([ROUND, SQUARE]))


def spokes(count: int, turn: float = 0.5) -> np.ndarray:
    """Level directions [count, 3], evenly about Y."""
    angles = (np.arange(count) + turn) * 2 * np.pi / count
    return np.c_[np.cos(angles), 0 * angles, np.sin(angles)]


def spread(rng: Rng, low: float, high: float) -> float:
    """A size, as likely to be in one octave as in another."""
    return float(low * (high / low) ** rng.random())


def maybe(rng: Rng, chance: float, *solids: np.ndarray) -> Solids:
    return list(solids) * (rng.random() < chance)
