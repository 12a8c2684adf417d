"""Reliefs: a flat part, such as a seat, as two height maps and an outline.

They answer at once what lies above or below a place, and whether that place is on the part at all.
"""

import functools

import numpy as np
from scipy import ndimage

from dc_tf.fitting.skins import Skin
from dc_tf.geometry.patches import norm
from dc_tf.render.rasterising import depth_range

CELLS = 96  # A side.
_MARGIN = 8  # Cells around the part.
_SLOT = 0.09  # Of the breadth: a narrower gap, as between slats, counts as covered,
_SPUR = 0.42  # and a narrower spur is no part of the outline.


class Relief:
    """A skin as seen along an axis from both sides. Its top is the side on which that coordinate is greater.

    Attributes:
      covered: bool [C, C], the cells that have surface.
      top, bottom: Heights [C, C]. A cell with no surface has those of the nearest that has.
    """

    def __init__(self, skin: Skin, axis: int = 1) -> None:
        self.axis, self.across = axis, [other for other in range(3) if other != axis]
        self._box = box = skin.box[:, self.across]
        self.pitch = max(float(np.ptp(box, axis=0).max()), 1e-3) / (
            CELLS - 2 * _MARGIN - 0.3
        )  # No edge is a cell's.
        self.origin = box.mean(axis=0) - CELLS * self.pitch / 2
        self.breadth = float(np.ptp(box, axis=0).min()) / self.pitch  # In cells.
        screen = skin.triangles[..., [*self.across[::-1], axis]]
        screen[..., :2] = (screen[..., :2] - self.origin[::-1]) / self.pitch
        maps = depth_range(screen, CELLS)
        seen, cells = maps[0] <= maps[1], self.cells(skin.points)
        edgewise = ~seen[cells]  # What is seen edge on covers no cell's centre.
        for heights, extreme in zip(maps, (np.minimum, np.maximum), strict=True):
            extreme.at(heights, (cells[0][edgewise], cells[1][edgewise]), skin.points[edgewise, axis])
        self.covered = np.isfinite(maps[0])
        self.bottom, self.top = spread_from(self.covered, maps.clip(*skin.box[:, axis]))

    def cells(self, points: np.ndarray) -> tuple[np.ndarray, ...]:
        """The index into a map of each point [N, 3]."""
        return tuple(((points[:, self.across] - self.origin) / self.pitch).clip(0, CELLS - 1).astype(int).T)

    def at(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """A map's value [N] at each point [N, 3], between its cells."""
        places = (points[:, self.across] - self.origin).T / self.pitch - 0.5
        return ndimage.map_coordinates(values, places, order=1, mode="nearest")

    @functools.cached_property
    def filled(self) -> np.ndarray:
        """`covered`, with its slots and holes."""
        size = self.window(_SLOT)
        closed = ndimage.minimum_filter(ndimage.maximum_filter(np.pad(self.covered, size), size), size)
        return ndimage.binary_fill_holes(closed[size:-size, size:-size])

    @functools.cached_property
    def core(self) -> np.ndarray:
        """`filled`, less its spurs: all that a square or a disc can reach from within."""
        size = self.window(_SPUR)
        core = ndimage.grey_opening(self.filled, size, mode="constant")
        inner = ndimage.distance_transform_edt(self.filled) > size / 2
        if inner.any():
            core |= self.filled & (ndimage.distance_transform_edt(~inner) <= size / 2 + 0.7)
        return core if core.sum() > 0.6 * self.filled.sum() else self.filled

    @functools.cached_property
    def _distances(self) -> np.ndarray:
        outer, inner = (ndimage.distance_transform_edt(mask) for mask in (~self.core, self.core))
        return ndimage.gaussian_filter(np.where(self.core, 0.5 - inner, outer - 0.5), 0.7) * self.pitch

    def outside(self, points: np.ndarray) -> np.ndarray:
        """How far [N] each point lies beyond the core's outline. Within it, that is negative."""
        flat = points[:, self.across] - self.origin
        return self.at(self._distances, points) + norm(flat - flat.clip(0, CELLS * self.pitch))

    def outwards(self, points: np.ndarray) -> np.ndarray:
        """The gradient [N, 3] of `outside`."""
        slopes = np.zeros(points.shape)
        for axis, step in zip(self.across, self.pitch * np.eye(3)[self.across], strict=True):
            slopes[:, axis] = (self.outside(points + step) - self.outside(points - step)) / (2 * self.pitch)
        return slopes

    @functools.cached_property
    def span(self) -> np.ndarray:
        """The low and high corners [2, 2] of the core, on the axes `across`."""
        cells = np.argwhere(self.core)
        span = self.origin + self.pitch * np.array([cells.min(axis=0), cells.max(axis=0) + 1])
        return np.where(np.abs(span - self._box) > 1.5 * self.pitch, span, self._box)

    @property
    def core_points(self) -> np.ndarray:
        """The middle [N, 3] of each of the core's cells, at height 0."""
        return np.insert(self.origin + self.pitch * (np.argwhere(self.core) + 0.5), self.axis, 0, axis=1)

    @functools.cached_property
    def slope(self) -> float:
        """How the middle of its top rises along the second of the axes `across`."""
        inner = self.covered & (self._distances < -0.15 * self.breadth * self.pitch)
        rows = np.flatnonzero(inner.any(axis=0))
        if len(rows) < 4:
            return 0.0
        near, far = (np.median(self.top[:, half][inner[:, half]]) for half in np.array_split(rows, 2))
        return float(far - near) / (self.pitch * np.ptp(rows) / 2)

    @property
    def fall(self) -> float:
        """As `slope`, or from end to end if that is less, as where a shell's front rolls down again."""
        rows = np.flatnonzero((known := self.covered & self.core).any(axis=0))
        if len(rows) < 8:
            return self.slope
        ends = np.array_split(rows, 8)[::7]
        near, far = (np.median(self.top[:, end][known[:, end]]) for end in ends)
        overall = (far - near) / (self.pitch * (ends[1].mean() - ends[0].mean()))
        return float(np.clip(overall, min(self.slope, 0), max(self.slope, 0)))

    def rim(self, cells: int) -> np.ndarray:
        """bool [C, C]: the core's edge, so many cells wide."""
        return self.core & ~ndimage.binary_erosion(self.core, iterations=cells)

    def window(self, share: float) -> int:
        """An odd number of cells that is about this share of the breadth."""
        return 2 * int(share * self.breadth / 2) + 1

    def onto(
        self, points: np.ndarray, ways: np.ndarray, stiffness: np.ndarray, slack: np.ndarray
    ) -> np.ndarray:
        """The least amounts [K] of some moves that bring points [N, 3] within the outline.

        Args:
          ways: [K, N, 3], how each move shifts each point.
          stiffness: [K], what each move costs, beside the mean of how far the points are still outside.
          slack: [N], how far outside each point may stay.
        """
        amounts = np.zeros(len(ways))
        for _ in range(8):
            moved = points + np.tensordot(amounts, ways, 1)
            excess = (self.outside(moved) - slack).clip(0)
            if excess.max() < 1e-3:
                break
            rates = (ways * self.outwards(moved)).sum(axis=2) * (excess > 0) / len(points) ** 0.5
            pull = rates @ excess / len(points) ** 0.5 + stiffness * amounts
            amounts -= np.linalg.solve(rates @ rates.T + np.diag(stiffness + 0.002), pull)
        return amounts


def spread_from(known: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """Maps [..., C, C] in which each cell that is not `known` has the value of the nearest that is."""
    rows, columns = ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True)
    return maps[..., rows, columns]
