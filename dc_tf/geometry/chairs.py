"""Procedural labelled chairs: dining, office and tubular chairs, armchairs and sofas.

A chair is drawn in metres, standing on y = 0 and facing +Z, as clouds of points that fill its solids
more finely than the grid. Binning them keeps every voxel that a solid touches, as binvox does, so thin
rods stay in one piece at any resolution. Only the right half is drawn where there are two of a thing.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

PART_NAMES = ("back", "seat", "leg", "arm")
_BACK, _SEAT, _LEG, _ARM = 1, 2, 3, 4


@dataclasses.dataclass(frozen=True)
class _Style:
    """The ranges and choices from which one family of chairs is drawn."""

    share: float
    width: tuple[float, float]
    seat_top: tuple[float, float]
    cushion: tuple[float, float]  # The seat's thickness.
    padding: tuple[float, float]  # The thickness of a solid back or arm.
    back_height: tuple[float, float]
    legs: Sequence[str]
    backs: Sequence[str]
    arms: Sequence[str]


# fmt: off
_STYLES = (
    _Style(0.34, (0.44, 0.56), (0.42, 0.48), (0.025, 0.06), (0.025, 0.045), (0.38, 0.56),  # Dining.
           ("posts", "posts", "braced", "splayed"), ("solid", "slats", "ladder", "band"),
           ("post", "post", "loop")),
    _Style(0.18, (0.48, 0.58), (0.42, 0.50), (0.04, 0.08), (0.04, 0.08), (0.42, 0.68),  # Office.
           ("swivel", "swivel", "swivel", "pedestal"), ("solid", "solid", "band"), ("tee", "loop")),
    _Style(0.14, (0.48, 0.62), (0.38, 0.46), (0.025, 0.07), (0.03, 0.06), (0.36, 0.50),  # Tubular.
           ("sled", "cantilever"), ("solid", "solid", "band"), ("post", "loop")),
    _Style(0.24, (0.66, 0.86), (0.38, 0.46), (0.08, 0.20), (0.07, 0.13), (0.32, 0.55),  # Upholstered.
           ("posts", "posts", "splayed"), ("solid",), ("panel", "rolled", "post")),
    _Style(0.10, (1.00, 1.40), (0.40, 0.46), (0.18, 0.26), (0.12, 0.18), (0.34, 0.46),  # Sofas.
           ("posts",), ("solid",), ("panel", "rolled")),
)
# fmt: on


def chairs(count: int, seed: int, resolution: int = 32, arms: bool | None = None) -> np.ndarray:
    """Labels uint8 [count, R, R, R] in the project's frame, numbered as PART_NAMES from 1.

    Each chair is one connected piece, and depends on the seed and its index alone. With `arms=None`
    about half have arms.
    """
    labels = np.zeros((count, resolution, resolution, resolution), np.uint8)
    for index in range(count):
        labels[index] = chair(seed, index, resolution, arms)
    return labels


def chair(seed: int, index: int, resolution: int = 32, arms: bool | None = None) -> np.ndarray:
    """One of `chairs`."""
    return _Chair(np.random.default_rng([seed, index]), resolution).labels(arms)


class _Chair:
    """One chair's measurements, and a method that draws each part."""

    def __init__(self, rng: np.random.Generator, resolution: int) -> None:
        self.rng, self.resolution = rng, resolution
        self.style = style = _STYLES[rng.choice(len(_STYLES), p=[style.share for style in _STYLES])]
        self.side = rng.uniform(*style.width) / 2
        self.front = min(self.side * rng.uniform(0.88, 1.05), rng.uniform(0.33, 0.38))
        self.top = rng.uniform(*style.seat_top)
        self.bottom = self.top - rng.uniform(*style.cushion)
        self.padding = rng.uniform(*style.padding)
        self.height = self.top + rng.uniform(*style.back_height)
        self.rod = rng.uniform(0.014, 0.024)  # The radius of legs and rails.
        self.lean = rng.uniform(0.04, 0.28)
        self.wrap = rng.choice([0.0, rng.uniform(0.03, 0.08)])  # How far the back curves round the sitter.
        self.step = max(self.height, 2 * self.side) / resolution / 2

    def labels(self, arms: bool | None) -> np.ndarray:
        """The chair as a grid. A later part takes the voxels that it shares with an earlier one."""
        parts = {_LEG: self.legs(), _BACK: self.back(), _SEAT: [self.seat()]}
        if (self.rng.random() < 0.5) if arms is None else arms:
            parts = {_ARM: self.arms(), **parts}
        clouds = {label: np.concatenate(solids) for label, solids in parts.items()}
        low = np.min([cloud.min(0) for cloud in clouds.values()], 0)
        high = np.max([cloud.max(0) for cloud in clouds.values()], 0)
        low[0] = -high[0]
        grid = np.zeros((self.resolution,) * 3, np.uint8)
        for label, cloud in clouds.items():
            cells = ((cloud - (low + high) / 2) / (high - low).max() + 0.5) * self.resolution
            x, y, z = cells.astype(int).clip(0, self.resolution - 1).T
            grid[x, y, z] = grid[-1 - x, y, z] = label
        return grid

    def seat(self) -> np.ndarray:
        """A slab, with its front corners rounded on some chairs."""
        slab = self.box((0, self.side), (self.bottom, self.top), (-self.front, self.front))
        if self.rng.random() < 0.6:
            return slab
        return slab[(slab[:, 0] / self.side) ** 4 + (slab[:, 2].clip(0) / self.front) ** 4 <= 1.4]

    def back(self) -> list[np.ndarray]:
        """Drawn upright and flat, then arched, curved and leant."""
        kind = self.rng.choice(self.style.backs)
        thickness = self.padding if kind == "solid" else 1.6 * self.rod
        depth = (-self.front, thickness - self.front)
        across, upright = (0, self.side), (self.top - 0.01, self.height)
        if kind == "solid":
            solids = [self.box(across, upright, depth)]
        else:
            rail = self.rng.uniform(0.18, 0.26) if kind == "band" else self.rng.uniform(0.05, 0.09)
            solids = [
                self.box((self.side - 2 * self.rod, self.side), upright, depth),
                self.box(across, (self.height - rail, self.height), depth),
            ]
        if kind == "slats":
            count = self.rng.integers(1, 5)
            half = 0.06 if count == 1 else 0.008
            places = np.linspace(-self.side, self.side, count + 2)[1:-1]
            solids += [self.box((x - half, x + half), upright, depth) for x in places]
        if kind == "ladder":
            places = np.linspace(*upright, self.rng.integers(3, 5))[1:-1]
            solids += [self.box(across, (y - 0.03, y + 0.01), depth) for y in places]
        arch = self.rng.choice([0.0, self.rng.uniform(0.05, 0.18)])
        for solid in solids:
            solid[:, 1] -= arch * (solid[:, 1] - self.top) * (solid[:, 0] / self.side) ** 2
        return [self.along_back(solid) for solid in solids]

    def along_back(self, points: ArrayLike) -> np.ndarray:
        """Moves points of the upright, flat back to where the leant, curved one has them."""
        x, y, z = np.asarray(points, float).T
        rise = (y - self.top).clip(0)
        curve = self.wrap * (1 - (x / self.side) ** 2) * (rise / 0.15).clip(0, 1)
        return np.stack([x, y, z - self.lean * rise - curve], -1)

    def legs(self) -> list[np.ndarray]:
        """Whatever holds the seat up."""
        kind = self.rng.choice(self.style.legs)
        under = self.bottom + 0.005
        if kind in ("swivel", "pedestal"):
            return self.column(kind, under)
        x, z = 0.88 * self.side - self.rod / 2, 0.88 * self.front - self.rod / 2
        if kind == "sled":
            return [self.tube([(x, under, z), (x, 0, z + 0.03), (x, 0, -z - 0.06), (x, under, -z)], self.rod)]
        if kind == "cantilever":
            path = [(x, under, z), (x, 0.05, z), (x, 0, z - 0.05), (x, 0, -z - 0.05), (0, 0, -z - 0.05)]
            return [self.tube(path, self.rod)]
        if kind == "splayed":
            out = self.rng.uniform(0.1, 0.2) * under
            ends = [[(0.85 * x, under, 0.85 * s * z), (x + out, 0, s * (z + out))] for s in (1, -1)]
            return [self.tube(path, self.rod) for path in ends]
        half = self.rod + self.padding / 12
        solids = [self.box((x - half, x + half), (0, under), (s * z - half, s * z + half)) for s in (1, -1)]
        if kind == "braced":
            y = under * self.rng.uniform(0.3, 0.5)
            solids.append(self.tube([(x, y, z), (x, y, -z)], 0.6 * self.rod))
            crossings = (0,) if self.rng.random() < 0.5 else (z, -z)
            solids += [self.tube([(0, y, at), (x, y, at)], 0.6 * self.rod) for at in crossings]
        return solids

    def column(self, kind: str, under: float) -> list[np.ndarray]:
        """A central column on a disc, or on a star with castors."""
        reach = self.side * self.rng.uniform(0.95, 1.15)
        if kind == "pedestal":
            disc = self.box((0, reach), (0, 0.025), (-reach, reach))
            column = self.tube([(0, 0.04, 0), (0, under, 0)], 0.035)
            return [column, disc[np.hypot(disc[:, 0], disc[:, 2]) < 0.85 * reach]]
        solids = [self.tube([(0, 0.1, 0), (0, under, 0)], 0.03)]
        for angle in self.rng.choice([0, np.pi]) + np.arange(3) * 2 * np.pi / 5:
            x, z = reach * abs(np.sin(angle)), reach * np.cos(angle)
            solids.append(self.tube([(0, 0.12, 0), (x, 0.07, z), (x, 0.02, z)], self.rod))
        return solids

    def arms(self) -> list[np.ndarray]:
        """An arm that stands on the seat's edge, and on most chairs reaches the back."""
        kind = self.rng.choice(self.style.arms)
        y = self.top + min(self.rng.uniform(0.17, 0.24), 0.6 * (self.height - self.top))
        x, z = self.side, self.front * self.rng.uniform(0.65, 0.85)
        if kind in ("panel", "rolled"):
            inner, outer = x - 0.4 * self.padding, x + 0.6 * self.padding
            solids = [self.box((inner, outer), (self.bottom, y), (-self.front, self.front))]
            if kind == "rolled":
                radius, reach = 0.6 * self.padding, self.front - 0.5 * self.padding
                solids.append(self.tube([(outer - 0.04, y - 0.03, s * reach) for s in (1, -1)], radius))
            return solids
        foot = (0.9 * x, (self.top + self.bottom) / 2)
        if kind == "tee":
            post = self.tube([(*foot, 0), (x + 0.03, foot[1], 0), (x + 0.03, y, 0)], self.rod)
            return [post, self.box((x, x + 0.06), (y - 0.01, y + 0.025), (-0.6 * z, 0.8 * z))]
        rear = self.along_back([(x, y, self.rod - self.front)])[0]
        if kind == "loop":
            bend = [(x + 0.02, y - 0.06, z), (x + 0.02, y - 0.01, z - 0.05), (x + 0.02, y, z - 0.12)]
            return [self.tube([(*foot, z), (x + 0.02, self.top, z), *bend, rear], self.rod)]
        post = self.tube([(*foot, z), (x, self.top, z), (x, y, z)], self.rod)
        return [post, self.box((x - 0.03, x + 0.03), (y - 0.01, y + 0.02), (rear[2], z + 0.04))]

    def box(self, *ranges: tuple[float, float]) -> np.ndarray:
        """Points [N, 3] that fill a box, given its range on each axis."""
        axes = [np.linspace(low, high, int((high - low) / self.step) + 2) for low, high in ranges]
        return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, 3)

    def tube(self, path: Sequence[ArrayLike], radius: float) -> np.ndarray:
        """Points [N, 3] that fill a round rod along a broken line."""
        corners = np.array(path, float)
        counts = (np.linalg.norm(np.diff(corners, axis=0), axis=1) / self.step).astype(int) + 2
        line = np.concatenate([np.linspace(corners[i], corners[i + 1], n) for i, n in enumerate(counts)])
        ball = self.box(*[(-radius, radius)] * 3)
        lengths = np.linalg.norm(ball, axis=1, keepdims=True)
        return (line[:, None] + ball * radius / np.maximum(lengths, radius)).reshape(-1, 3)
