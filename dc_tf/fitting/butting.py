"""Where a left and right pair runs into a taller part between them, as arms do into a back.

A labeller is vague there, and one plane would leave stubs on the taller part. That goes on straight past
the pair, so its own outline just above them says what is not its own.
"""

import dataclasses

import numpy as np

from dc_tf.fitting.planes import Plane
from dc_tf.geometry.patches import norm

_RAIL = 0.12  # A pair that is higher than this at its end is one of panels.
_CLEAR = 0.002  # Of a surface, so that a plane does not skim it.


@dataclasses.dataclass(frozen=True, eq=False)
class Butt:
    pair: int
    between: int
    bodies: tuple[int, ...]  # What the taller part is made of there.
    heights: tuple[float, float]  # Of the pair's ends.
    inner: float  # How far from the middle they begin,
    reach: float  # and the taller part ends. Panels are only sawn along its face, and have infinity.
    face: Plane  # The taller part's, towards the pair.

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Which points [N, 3] are level with the pair's ends, and in line with them."""
        low, high = self.heights
        return (points[:, 1] > low) & (points[:, 1] < high) & (np.abs(points[:, 0]) > self.inner)

    def is_pairs(self, points: np.ndarray) -> np.ndarray:
        return (np.abs(points[:, 0]) > self.reach) | self.face.is_beyond(points)

    def planes(self) -> list[Plane]:
        x, y, _ = np.eye(3)
        sides = [Plane(way * x, at) for way in (1, -1) for at in (self.inner, self.reach)]
        return [self.face, *sides, *(Plane(y, at) for at in self.heights)] if self.reach < 1 else [self.face]


def find_butt(points: np.ndarray, parts: np.ndarray, bodies: np.ndarray, hub: int) -> Butt | None:
    """In a symmetric shape's samples [N, 3], with their parts [N] and bodies [N]."""
    present = [
        part for part in np.flatnonzero(np.bincount(parts) > 0.005 * len(parts)).tolist() if part != hub
    ]
    gaps = {part: np.quantile(np.abs(points[parts == part, 0]), 0.02) for part in present}
    tops = {part: np.quantile(points[parts == part, 1], 0.98) for part in present}
    pairs = [part for part in present if gaps[part] > 0.08]
    if not pairs or hub not in parts:
        return None
    pair, between = max(pairs, key=tops.__getitem__), max(present, key=tops.__getitem__)
    if not np.quantile(points[parts == hub, 1], 0.9) + 0.06 < tops[pair] < tops[between] - 0.07:
        return None
    own, theirs = points[parts == between], points[parts == pair]
    ahead = np.sign(theirs[:, 2].mean() - own[:, 2].mean())
    ends = theirs[ahead * theirs[:, 2] < np.quantile(ahead * theirs[:, 2], 0.01) + 0.07]
    if norm(ends[::4, None] - own[::8]).min() > 0.04:
        return None
    top = ends[:, 1].max()
    above = (parts == between) & (points[:, 1] > top + 0.02) & (points[:, 1] < top + 0.11)
    if (outline := _outline(points[above], top + 0.02, 0.03, ahead, np.abs(ends[:, 0]).min())) is None:
        return None
    reach, face = outline
    beyond = points @ face.normal - face.offset
    low, inner = ends[:, 1].min() - 0.03, np.abs(ends[:, 0]).min() - 0.02
    section = points[
        (beyond > 0.015) & (beyond < 0.06) & (np.abs(points[:, 0]) > inner) & (parts != hub)
        & (points[:, 1] > low) & (points[:, 1] < top + 0.02)
    ]  # fmt: skip
    if len(section) < 10:
        return None
    low, high = section[:, 1].min() - 2 * _CLEAR, section[:, 1].max() + 2 * _CLEAR
    inner, shares = np.abs(section[:, 0]).min() - _CLEAR, np.bincount(bodies[above]) / above.sum()
    if high - low < _RAIL:
        return Butt(
            pair,
            between,
            (int(bodies[above][np.abs(points[above, 0]).argmax()]),),
            (low, high),
            inner,
            reach,
            face,
        )
    # Between panels its face can be seen at their own height.
    floor = max(low, np.quantile(points[parts == hub, 1], 0.98)) + 0.02
    seen = own[(own[:, 1] > floor) & (own[:, 1] < high) & (np.abs(own[:, 0]) < 0.75 * inner)]
    outline = _outline(seen, floor, (high - floor) / 3, ahead, 0) if high > floor else None
    if outline is None or shares.max() < 0.9 or inner > reach - 0.03:
        return None
    face = Plane(outline[1].normal, outline[1].offset + 2 * _CLEAR)
    return Butt(pair, between, (int(shares.argmax()),), (-np.inf, high), inner, np.inf, face)


def tub_butt(points: np.ndarray, parts: np.ndarray, bodies: tuple[int, ...]) -> Butt | None:
    """For the samples [N, 3] of a wall that runs round a hub, in two parts [N] and several layers."""
    middle = np.abs(points[:, 0]) < 0.06
    if len(present := np.unique(parts)) != 2 or middle.sum() < 20:
        return None
    between = int(np.bincount(parts[middle]).argmax())
    ahead = np.sign(points[parts != between, 2].mean() - points[parts == between, 2].mean())
    face = Plane(np.array([0, 0, ahead]), float((ahead * points[middle, 2]).max()) + 0.03)
    return Butt(int(present.sum()) - between, between, bodies, (-np.inf, np.inf), -1, np.inf, face)


def _outline(
    points: np.ndarray, bottom: float, step: float, ahead: float, inner: float
) -> tuple[float, Plane] | None:
    """The reach and the face of a part's samples [N, 3] in three layers, if it goes straight through them."""
    layers = [points[((points[:, 1] - bottom) // step) == i] for i in range(3)]
    if min(map(len, layers)) < 10:
        return None
    reaches = np.array([np.abs(layer[:, 0]).max() for layer in layers])
    edges = [
        layer[np.abs(layer[:, 0]) > min(inner, reach - 0.03)]
        for layer, reach in zip(layers, reaches, strict=True)
    ]
    fronts = np.array([(ahead * edge[:, 2]).max() for edge in edges])
    slope = (fronts[2] - fronts[0]) / (2 * step)
    if np.ptp(reaches) > 0.015 or abs(slope) > 0.55 or abs(fronts[1] - fronts[::2].mean()) > 0.005:
        return None
    normal = np.array([0, -slope, ahead]) / np.hypot(1, slope)
    return float(reaches[0] + _CLEAR), Plane(normal, float((np.concatenate(edges) @ normal).max() + _CLEAR))
