"""A cloud as the labeller sees it: the cells that its points occupy, on three grids, each half as fine.

Only occupied cells cost anything, so the grid is as fine as their budget allows. A chair gets about 16 cells
a side and an airplane 30. Each cell knows which of its 4³ sub-cells hold points.

Tables give places in a list of cells, and -1 for none.
"""

import itertools
from typing import NamedTuple

import numpy as np

BUDGETS = (512, 160, 56)  # Cells, on each grid.
# A cell's neighbours by a face or an edge, and itself. Reversing the list turns each to its opposite.
STENCIL = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if 0 in step])
CELL_FEATURES, POINT_FEATURES = 64 + 24, 6

_FINEST = 48.0  # Cells along the longest side.


class _Grid(NamedTuple):
    cells: np.ndarray  # int [3, n]
    places: np.ndarray  # int: the place of each cell of the whole padded grid, flattened.
    strides: np.ndarray

    @classmethod
    def holding(cls, cells: np.ndarray, sides: np.ndarray) -> "_Grid":
        sides = sides + 2
        strides = np.array([sides[1] * sides[2], sides[2], 1], np.int32)
        is_taken = np.zeros(sides.prod(), bool)
        is_taken[_keys(cells, strides)] = True
        taken, places = np.flatnonzero(is_taken), np.full(len(is_taken), -1, np.int32)
        places[taken] = np.arange(len(taken))
        return cls(np.array(np.unravel_index(taken, sides), np.int32) - 1, places, strides)

    def find(self, cells: np.ndarray) -> np.ndarray:
        return self.places[_keys(cells, self.strides)]

    def neighbours(self) -> np.ndarray:
        return self.places[_keys(self.cells, self.strides)[:, None] + STENCIL @ self.strides]


class Cells:
    """The cells of points [N, 3] with +Y up and +Z to the front, on a grid that `rng` shifts."""

    def __init__(self, points: np.ndarray, rng: np.random.Generator) -> None:
        points = np.ascontiguousarray(points.T, np.float32)
        self._low, high = points.min(axis=1, keepdims=True), points.max(axis=1, keepdims=True)
        self._size = max((high - self._low).max(), np.float32(1e-20))
        self._sides, self._shift = (high - self._low) / self._size, 4 * rng.random((3, 1), np.float32)
        self._count = 18.0
        for attempt in itertools.count():
            self._fine = (4 * self._in_cells(points)).astype(np.int32)
            self._limits = (self._sides * self._count + self._shift).astype(np.int32) + 1
            self._grids = [_Grid.holding(self._fine >> 2, self._limits[:, 0] + 1)]
            for level in (1, 2):
                self._grids.append(
                    _Grid.holding(self._grids[-1].cells >> 1, (self._limits[:, 0] >> level) + 1)
                )
            room = min(
                budget / grid.cells.shape[1] for budget, grid in zip(BUDGETS, self._grids, strict=True)
            )
            if room >= 1 and (room < 1.12 or attempt >= 2 or self._count == _FINEST):
                break
            self._count = min(self._count * (0.96 * room) ** 0.5, _FINEST)

    def tables(self) -> dict[str, np.ndarray]:
        """The cells' `features`; their `neighbours`; and `slots`: 8 × each one's parent, plus its octant."""
        first = self._grids[0]
        features = np.zeros((BUDGETS[0], CELL_FEATURES), np.float32)
        x, y, z = self._fine & 3
        features[first.find(self._fine >> 2), 16 * x + 4 * y + z] = 1
        places = ((first.cells + 0.5 - self._shift) / self._count - self._sides / 2).astype(np.float32)
        shares = 2 * places / np.maximum(self._sides, 0.05)
        remoteness = np.stack([np.abs(shares[0]), np.hypot(places[0], places[2]) * 2])
        whole = np.r_[self._sides[:, 0], 16 / self._count][:, None] + 0 * places[:1]
        waves = [wave(np.pi * pace * shares) for pace in (1, 2) for wave in (np.sin, np.cos)]
        features[: places.shape[1], 64:] = np.concatenate([2 * places, shares, remoteness, whole, *waves]).T
        tables = {"features": features}
        for level, (grid, above) in enumerate(itertools.pairwise(self._grids)):
            tables[f"neighbours_{level}"] = _padded(grid.neighbours(), BUDGETS[level])
            slots = _padded(8 * above.find(grid.cells >> 1) + _octants(grid.cells), BUDGETS[level])
            children = np.full(8 * BUDGETS[level + 1], -1, np.int32)
            children[slots[slots >= 0]] = np.flatnonzero(slots >= 0)
            tables |= {f"slots_{level}": slots, f"children_{level}": children}
        return tables

    def locate(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """For any points [Q, 3]: the `octants` of the finest cells that they lie in, and where in those."""
        places = self._in_cells(np.ascontiguousarray(points.T, np.float32))
        halves = np.clip(np.floor(2 * places), -1, 2 * self._limits + 1).astype(np.int32)
        cells = self._grids[0].find(halves >> 1)
        within = np.concatenate(
            [4 * places - 2 * halves - 1, 2 * (places - (halves >> 1)) - 1], dtype="float32"
        )
        return {"octants": np.where(cells < 0, -1, 8 * cells + _octants(halves)), "within": within.T}

    def _in_cells(self, points: np.ndarray) -> np.ndarray:
        return (points - self._low) * np.float32(self._count / self._size) + self._shift


def _keys(cells: np.ndarray, strides: np.ndarray) -> np.ndarray:
    return cells[0] * strides[0] + cells[1] * strides[1] + cells[2] + strides.sum()


def _octants(cells: np.ndarray) -> np.ndarray:
    x, y, z = cells & 1
    return 4 * x + 2 * y + z


def _padded(table: np.ndarray, length: int) -> np.ndarray:
    padded = np.full((length, *table.shape[1:]), -1, np.int32)
    padded[: len(table)] = table
    return padded
