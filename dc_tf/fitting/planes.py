"""Finds the plane on which to saw through a surface where two labels meet.

A good plane agrees with the labels, makes a short cut, and lies against a shoulder: a place where the cut
would suddenly grow, as it does where a leg enters a seat. A cut there leaves no stub.
Lengths in this module's constants are in the label field's units.
"""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage

from dc_tf.fitting.part_field import MIRROR
from dc_tf.geometry.patches import box_around, cross, norm
from dc_tf.geometry.topology import ON_PLANE

WINDOW = 4.5  # What lies this near a boundary has a say.
LONG = 0.2  # Of a seam, in the shape's length.
_LEEWAY = 3.0  # A plane lies no further than this from the boundary.
_ASIDE, _STRAY = 1.5, 3.0  # A cut that runs further than this past the seam counts so many times.
_STEPS = 24  # Places that are tried in each unit.
_CUT, _SHOULDER, _SLANT = 4.0, 3.0, 0.8  # For each unit of a cut's length: its cost, a reward, a surcharge.
_MOST = 6000  # Triangles and samples to weigh.


@dataclasses.dataclass(frozen=True, eq=False)
class Plane:
    normal: np.ndarray  # It points to the side that gets the triangles which lie in the plane.
    offset: float
    at_shoulder: bool = False

    def is_beyond(self, points: np.ndarray) -> np.ndarray:
        return np.einsum("ni,i->n", points, self.normal) - self.offset > -ON_PLANE / 4

    def sides(self, points: np.ndarray) -> np.ndarray:
        """uint8 [N]: 0 for points behind it, 1 for those in it and 2 for those beyond."""
        heights = np.einsum("ni,i->n", points, self.normal) - self.offset
        return (heights > -ON_PLANE / 4).astype(np.uint8) + (heights > ON_PLANE / 4)

    def mirrored(self) -> "Plane":
        return Plane(self.normal * MIRROR, self.offset, self.at_shoulder)


@dataclasses.dataclass(frozen=True, eq=False)
class Boundary:
    """The surface around a place where two labels meet."""

    seam: np.ndarray  # Points [S, 3] at which they meet.
    points: np.ndarray  # Samples [N, 3],
    leanings: np.ndarray  # and how much [N] each loses by taking the first label, times its area.
    triangles: np.ndarray  # [F, 3, 3]
    normals: np.ndarray  # [F, 3], as long as the areas.
    unit: float
    is_central: bool  # Whether it is its own mirror image.
    hub: int  # -1 if the first label is the hub's, or else the larger part's, and 1 if the second is.

    @functools.cached_property
    def middle(self) -> np.ndarray:
        return self.seam.mean(axis=0)

    @functools.cached_property
    def areas(self) -> np.ndarray:
        return norm(self.normals) + 1e-20

    @functools.cached_property
    def _corners(self) -> np.ndarray:
        return np.ascontiguousarray(self.triangles.transpose(2, 1, 0))

    def heights(self, direction: np.ndarray) -> np.ndarray:
        """[3, F], of the triangles' corners."""
        terms = [own * share for own, share in zip(self._corners, direction, strict=True) if share]
        return functools.reduce(np.add, terms)


def profile(low: np.ndarray, high: np.ndarray, amounts: np.ndarray, count: int) -> np.ndarray:
    """Totals [count] in bins 1 wide from 0, of amounts [N] that are each spread from `low` to `high`."""
    high = np.maximum(high, low + 1e-3)
    rates, totals = amounts / (high - low), np.zeros(count + 2)
    for places, sign in ((low, 1), (high, -1)):
        places = places.clip(0, count)
        whole = places.astype(np.intp)
        later = rates * (places - whole)
        totals += sign * np.bincount(whole, rates - later, count + 2)
        totals[1:] += sign * np.bincount(whole, later, count + 1)
    return totals.cumsum()[:count].clip(0)


def best_plane(boundary: Boundary, known: Sequence[Plane]) -> Plane:
    """One of the `known` planes is preferred, so that cuts line up and mirror each other."""
    step = 1 + len(boundary.points) // _MOST
    boundary = dataclasses.replace(
        boundary, points=boundary.points[::step], leanings=boundary.leanings[::step] * step
    )
    lowest, best = np.inf, None
    for normal, surcharge in _directions(boundary):
        sweep = _Sweep(boundary, normal)
        costs = sweep.costs + (surcharge + _SHOULDER * sweep.shoulder * (surcharge == _SLANT)) * sweep.lengths
        if costs.min() < lowest or best is None:
            lowest, best = costs.min(), (sweep, int(costs.argmin()))
    assert best is not None
    sweep, place = best
    plane = sweep.plane(place)
    is_layer = (
        not plane.at_shoulder and np.ptp(boundary.seam, axis=0).max() > LONG
    )  # As a shell's padding is.
    cosine, leeway = (0.6, 2) if is_layer else (0.96, 0.1 if plane.at_shoulder else 1)
    for old in known:
        for way in (1, -1):
            at = boundary.middle
            apart = (old.offset - at @ old.normal) - way * (plane.offset - at @ plane.normal)
            if way * old.normal @ plane.normal > cosine and abs(apart) < leeway * boundary.unit:
                return old
    return plane


def _directions(boundary: Boundary) -> Iterator[tuple[np.ndarray, float]]:
    """The normals to try, each with its surcharge."""
    across = np.einsum("ni,n->i", boundary.points - boundary.middle, boundary.leanings)
    tries = [(axis, 0.0) for axis in np.eye(3)]
    tries += [(np.array([0, np.cos(turn), np.sin(turn)]), _SLANT) for turn in np.radians(range(15, 180, 15))]
    tries.append((across, _SLANT))
    if len(boundary.seam) > 8:
        tries.append((np.linalg.eigh(np.cov(boundary.seam.T))[1][:, 0], _SLANT))
    # A flat face near the seam may be a shoulder.
    areas = boundary.areas
    units = boundary.normals / areas[:, None]
    facing = areas * (np.abs(units @ across) > 0.7 * norm(across))
    if facing.any():
        rivals = units[np.searchsorted(facing.cumsum(), np.linspace(0.03, 0.97, 16) * facing.sum())]
        # A matrix product of this size would wake BLAS's threads, which then spin on the other cores.
        support = np.abs(np.einsum("ri,if->rf", rivals, np.ascontiguousarray(units.T))) > 0.999
        tries.append((rivals[np.einsum("rf,f->r", support, areas).argmax()], 0.1))

    taken = np.empty((0, 3))
    for normal, surcharge in sorted(tries, key=lambda each: each[1]):
        normal = normal * (not boundary.is_central, 1, 1)
        if norm(normal) < 1e-12:
            continue
        normal = normal / norm(normal)
        is_new = (np.abs(taken @ normal) < (0.99 if surcharge == _SLANT else 1 - 1e-6)).all()
        if is_new and (not surcharge or abs(normal @ across) > 0.5 * norm(across)):
            taken = np.concatenate([taken, normal[None]])
            yield normal, surcharge


class _Sweep:
    """A plane that is moved along its normal, through the boundary."""

    def __init__(self, boundary: Boundary, normal: np.ndarray) -> None:
        self.normal, self.step = normal, boundary.unit / _STEPS
        count = round(2 * WINDOW * _STEPS)
        self.start = float(boundary.middle @ normal) - WINDOW * boundary.unit
        self.heights = (boundary.heights(normal) - self.start) / self.step
        # The surface in each slice: the cut's length, and much more where the plane would graze a face.
        self._spans = self.heights.min(axis=0), self.heights.max(axis=0)
        self._areas = boundary.areas / self.step / boundary.unit
        self._in_line, self._hub = _in_line(boundary, normal), boundary.hub
        # A cut that strays from the seam may run on far beyond the window.
        self.lengths = profile(*self._spans, self._areas * np.where(self._in_line, 1, _STRAY), count)

        places = ((boundary.points @ normal - self.start) / self.step).clip(0, count).astype(np.intp)
        below = np.bincount(places, boundary.leanings, count + 1).cumsum() / boundary.unit**2
        self._first_is_below = below[:-1] < below[-1] - below[:-1]
        wrong = np.minimum(below[:-1], below[-1] - below[:-1])

        near = _STEPS // 2
        goes_on = self.lengths.take(np.arange(-near, count + near), mode="clip")  # A flat end is no shoulder.
        windows = ndimage.maximum_filter1d(goes_on, near, origin=-near // 2)[: 1 - near]
        behind = windows[:count] * (goes_on[:count] > 0.5 * self.lengths)
        ahead = windows[near + 1 :] * (goes_on[2 * near :] > 0.5 * self.lengths)
        growth = np.maximum(behind, ahead) / (self.lengths + 1e-9)
        self.shoulder = (np.log(growth.clip(1)) / np.log(3)).clip(0, 1)
        self.costs = wrong + (_CUT - _SHOULDER * self.shoulder) * self.lengths
        self.costs[np.abs(np.arange(count) / _STEPS - WINDOW) > _LEEWAY] = np.inf

    def plane(self, place: int) -> Plane:
        """The plane at a place, slid up to a shoulder if there is one. It slides far only towards the hub."""
        lengths = profile(*self._spans, self._areas * self._in_line, len(self.lengths))
        to_hub = self._hub * (1 if self._first_is_below[place] else -1)
        length, slides = lengths[place] + 1e-9, []
        for way in (1, -1):
            ahead = lengths[place::way][: round(_LEEWAY * _STEPS) if way == to_hub else _STEPS]
            stop = int((ahead > 1.45 * length).argmax())
            beyond = lengths[place::way][stop : stop + _STEPS]
            # The limb's own flat end has no more area than a circle of its girth, and nothing beyond it.
            is_wall = beyond[-1] > 0.5 * length or beyond.sum() / _STEPS > length**2 / (4 * np.pi)
            if stop and beyond.max() > 2 * length and is_wall:
                slides.append((way != to_hub, stop, way))
        _, stop, way = min(slides, default=(False, 1, 1))
        height = place + way * (stop - 1) + 0.5

        # Through the mesh's own vertices, where it has a face or a ring there, so that no sliver is made.
        if slides:
            ahead = way * (self.heights - height) - 0.45
            height += way * (0.45 + ahead[ahead > 0].min(initial=1.1))
        else:
            near = np.sort(self.heights[np.abs(self.heights - height) < _STEPS / 8])
            counts = np.searchsorted(near, near + ON_PLANE / 2 / self.step) - np.arange(len(near))
            if len(near) and counts.max() > max(0.3 * len(near), 2):
                height = near[counts.argmax()]
        return Plane(way * self.normal, way * (self.start + height * self.step), bool(slides))


def _in_line(boundary: Boundary, normal: np.ndarray) -> np.ndarray:
    """Which triangles [F] lie before or behind the seam, as seen along the normal. No others would be cut."""
    right = cross(np.eye(3)[np.abs(normal).argmin()], normal)
    inside = np.ones(len(boundary.triangles), bool)
    for side in (right, cross(normal, right)):
        seam, places = boundary.seam @ side, boundary.heights(side)
        margin = _ASIDE * boundary.unit
        inside &= (places.max(axis=0) > seam.min() - margin) & (places.min(axis=0) < seam.max() + margin)
    return inside


def within(points: np.ndarray, of: np.ndarray, reach: float) -> np.ndarray:
    """Which points [N, 3] are within reach of the box around some others."""
    x, y, z = (
        np.abs(places - (low + high) / 2) < (high - low) / 2 + reach
        for places, (low, high) in zip(points.T, box_around(of).T, strict=True)
    )
    return x & y & z
