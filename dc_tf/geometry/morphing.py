"""Morphs one part into another on their voxels, by moving what they have in common and growing the rest.

Both parts are mapped into one unit cube. First a part may be straightened, so that each slice along one axis
fills the cube's section: that takes out lean, splay, taper and outline. Then the slices along each axis are
matched, so that leg meets leg and slat meets slat. A part in between has the maps in between.
"""

import dataclasses
import functools
import itertools
from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from dc_tf.geometry.parts import TOUCHING, resized

_SLICES, _ACROSS = 40, 8  # The slices that are matched along an axis, and the cells across each.
_DETOUR = 0.1  # The cost of matching a slice with none, beside 1 for two that have nothing in common.
_STRAIGHTENING = 0.04  # The IoU that it must gain, for it also bends what was flat.
_SWELLING = 0.2  # The same, for each unit of the log of how much thicker a map makes the parts.
_SMOOTHING = 0.14  # Of a straightened part's outline, as a share of its length.
_WAYS = np.array([way for way in itertools.product((-1, 0, 1), repeat=3) if way > (0, 0, 0)])

# X, Y and Z, which broadcast together. A map moves each by itself and the spine's, so a whole grid of points
# costs as little as a plane of them.
_Points = Sequence[np.ndarray]


@dataclasses.dataclass(frozen=True)
class _Map:
    """From a part's box, as shares of its sides, to the common cube."""

    spine: int | None  # The axis along which the part is straightened.
    outline: np.ndarray  # [2, 3, slices]: the low and high ends of the slices along the spine.
    stairs: np.ndarray  # The same on the voxels' faces, where those are only the outline's stairs.
    knots: tuple[np.ndarray, ...] = (np.array([0.0, 1.0]),) * 3  # Along each axis, of even steps in the cube.

    def to_cube(self, points: _Points) -> _Points:
        ends = self._ends(points, self.stairs)
        straight = ((x - low) / (high - low) for x, (low, high) in zip(points, ends, strict=True))
        return list(map(_warped, straight, self.knots, self._steps))

    def from_cube(self, points: _Points) -> _Points:
        straight = list(map(_warped, points, self._steps, self.knots))
        ends = self._ends(straight, self.outline)
        return [low + x * (high - low) for x, (low, high) in zip(straight, ends, strict=True)]

    @functools.cached_property
    def _steps(self) -> list[np.ndarray]:
        return [np.linspace(0, 1, len(knots)) for knots in self.knots]

    def _ends(self, points: _Points, outline: np.ndarray) -> list[list[np.ndarray]]:
        """For each axis, the low and the high end of the points' slices."""
        count = outline.shape[-1]
        places = 0 if self.spine is None else points[self.spine] * count - 0.5
        return [[np.interp(places, np.arange(count), end) for end in ends] for ends in outline.swapaxes(0, 1)]


class Morph:
    """The way between two parts, each a mask that is cropped to its box.

    `holds` are each part's points [N, 3], as shares of its box, at which it touches its neighbours.
    """

    def __init__(self, parts: Sequence[np.ndarray], holds: Sequence[np.ndarray]) -> None:
        self._way, self._holds = (
            _best_way(*((part.shape, part.astype(bool).tobytes()) for part in parts)),
            holds,
        )

    def at(self, share: float, sides: np.ndarray) -> np.ndarray:
        """The part `share` of the way from the first to the second, in a box of so many voxels."""
        near = int(share > 0.5)
        own, other = (self._way.moved(end, share, sides) for end in (near, 1 - near))
        holds = np.zeros_like(own)
        places = np.transpose(self._way.carried(list(self._holds[near].T), near, share)) * sides
        holds[tuple(places.astype(int).clip(0, sides - 1).T)] = True
        common, gone = own & other, min(share, 1 - share)
        kept = _grown(common, own, 1 - gone + 1e-6, holds) | _grown(common, other, gone - 1e-6, None)
        return resized(kept, sides)


@dataclasses.dataclass(frozen=True)
class _Way:
    parts: Sequence[np.ndarray]
    maps: Sequence[_Map]

    def carried(self, points: _Points, end: int, share: float) -> _Points:
        """Where points of one end's box are, that far along the way."""
        if share == end:
            return points
        in_cube = self.maps[end].to_cube(points)
        firsts, seconds = (each.from_cube(in_cube) for each in self.maps)
        weights = np.transpose([part.shape for part in self.parts]) * [1 - share, share]  # A mean in voxels.
        return [(a * x + b * y) / (a + b) for x, y, (a, b) in zip(firsts, seconds, weights, strict=True)]

    def moved(self, end: int, share: float, sides: np.ndarray, linked: bool = True) -> np.ndarray:
        """One end's voxels on their way. None gets thinner than a voxel, and what touched still does."""
        part = self.parts[end]
        voxels = np.argwhere(part)
        faces = self._faces(voxels, end, share) * sides
        faces += 1e-4 * np.sign(faces - sides / 2)  # Both halves of a symmetric part then round alike.
        low, high = np.rint(faces).astype(int).clip(0, sides)
        lands = np.floor(faces.mean(axis=0)).astype(int).clip(0, sides - 1)
        low, high = np.where(low < high, low, lands), np.where(low < high, high, lands + 1)
        steps = np.zeros(sides + 1, int)
        x, y, z = np.moveaxis(np.array([low, high]) * steps.strides // steps.itemsize, -1, 0)
        for i, j, k in itertools.product((0, 1), repeat=3):
            np.add.at(steps.ravel(), x[i] + y[j] + z[k], (-1) ** (i + j + k))
        moved = steps.cumsum(0).cumsum(1).cumsum(2)[:-1, :-1, :-1] > 0
        if linked:
            numbers = np.full(np.add(part.shape, 2), -1)
            numbers[tuple(voxels.T + 1)] = np.arange(len(voxels))
            _link(moved, lands.clip(low, high - 1), numbers[tuple((voxels[:, None] + 1 + _WAYS).T)].T)
        return moved

    def _faces(self, voxels: np.ndarray, end: int, share: float) -> np.ndarray:
        """Where one end's voxels have their low and high faces [2, N, 3] across each axis, on their way."""
        counts = 2 * np.array(self.parts[end].shape) + 1  # Faces and centres.
        carried = self.carried(np.ix_(*(np.arange(count) / (count - 1) for count in counts)), end, share)
        faces = [
            [np.broadcast_to(places, counts)[*(2 * voxels + 1 + way * step).T] for way in (-1, 1)]
            for places, step in zip(carried, np.eye(3, dtype=int), strict=True)
        ]
        return np.moveaxis(np.array(faces), 0, -1)


@functools.lru_cache(32)  # A slider asks for one way again and again.
def _best_way(*masks: tuple[tuple[int, ...], bytes]) -> _Way:
    parts = [np.frombuffer(data, bool).reshape(shape) for shape, data in masks]
    sides = np.add(parts[0].shape, parts[1].shape) // 2
    fullness, trials = parts[0].mean() * parts[1].mean(), []
    blurred = [[_blurred_across(part, axis) for part in parts] for axis in range(3)]
    for spine in (None, *np.flatnonzero(sides > 3).tolist()):
        straight = [_Map(spine, *_outline(part, spine)) for part in parts]
        for way in (_Way(parts, straight), _Way(parts, _matched(blurred, straight))):
            both = [way.moved(end, 0.5, sides, linked=False) for end in (0, 1)]
            # Swelling both parts would make them overlap too.
            swelling = np.log(max(both[0].mean() * both[1].mean() / fullness, 1))
            costs = _SWELLING * swelling + _STRAIGHTENING * (spine is not None)
            a, b = (ndimage.gaussian_filter(mask * 1.0, 0.7) for mask in both)
            trials.append((np.minimum(a, b).sum() / np.maximum(a, b).sum() - costs, way))
    return max(trials, key=lambda trial: trial[0])[1]


def _link(mask: np.ndarray, places: np.ndarray, neighbours: np.ndarray) -> None:
    """Draws a line between the places [N, 3] of any neighbours [N, 13] that are now in different pieces."""
    pieces = ndimage.label(mask, TOUCHING)[0][tuple(places.T)]
    first, ways = np.nonzero((neighbours >= 0) & (pieces[neighbours] != pieces[:, None]))
    for start, stop in zip(places[first], places[neighbours[first, ways]], strict=True):
        mask[tuple(np.rint(np.linspace(start, stop, np.abs(stop - start).max() + 1)).astype(int).T)] = True


def _grown(common: np.ndarray, part: np.ndarray, share: float, holds: np.ndarray | None) -> np.ndarray:
    """What two parts have in common, with that share of each limb that only this one has.

    A limb grows out from its root. A bar that is held at both ends would tear that way, so it is there whole
    in the nearer part, which is the one that has `holds`, and else not at all.
    """
    limbs, count = ndimage.label(part & ~common, TOUCHING)
    depth, reached = np.zeros(part.shape, int), common
    while (shell := ndimage.maximum_filter(reached, 3, mode="constant") & part & ~reached).any():
        depth[shell], reached = depth.max() + 1, reached | shell
    roots = depth == 1 if holds is None else (depth == 1) | (ndimage.maximum_filter(holds, 3) & (limbs > 0))
    numbers, firsts = np.unique(ndimage.label(roots, TOUCHING)[0], return_index=True)
    is_free = np.bincount(limbs.ravel()[firsts[numbers > 0]], minlength=count + 1) == 1
    lengths = np.zeros(count + 1)
    np.maximum.at(lengths, limbs, depth)
    is_free &= lengths > 0
    return common | (limbs > 0) & np.where(
        is_free[limbs], depth <= share * lengths[limbs] + 0.5, holds is not None
    )


def _matched(blurred: Sequence[Sequence[np.ndarray]], maps: list[_Map]) -> list[_Map]:
    """The maps with the knots under which two parts, blurred across each axis in turn, are most alike."""
    knots = []
    for axis, parts in enumerate(blurred):
        a, b = (_slices(part, each, axis) for part, each in zip(parts, maps, strict=True))
        widths = _matched_widths(cdist(a, b, "cityblock") / _ACROSS**2 / 2)
        places = np.pad(widths.cumsum(axis=1) / _SLICES, [(0, 0), (1, 0)])
        even = np.array([np.interp(np.linspace(0, 1, 2 * _SLICES + 1), places.mean(0), p) for p in places])
        is_symmetric = axis == 0 and all(np.abs(each - each[::-1]).mean() < 0.6 for each in (a, b))
        knots.append((even + 1 - even[:, ::-1]) / 2 if is_symmetric else even)
    return [dataclasses.replace(each, knots=tuple(k[end] for k in knots)) for end, each in enumerate(maps)]


def _blurred_across(part: np.ndarray, axis: int) -> np.ndarray:
    return ndimage.gaussian_filter(part * 1.0, (np.arange(3) != axis) * part.shape / _ACROSS, mode="nearest")


def _slices(part: np.ndarray, straight: _Map, axis: int) -> np.ndarray:
    """The cube's slices along an axis, each flattened, with a mean of 1 over all."""
    counts = np.where(np.arange(3) == axis, _SLICES, _ACROSS)
    places = straight.from_cube(np.ix_(*((np.arange(count) + 0.5) / count for count in counts)))
    voxels = ((x * side).astype(int).clip(0, side - 1) for x, side in zip(places, part.shape, strict=True))
    slices = np.moveaxis(part[*voxels], axis, 0)
    return slices.reshape(_SLICES, -1) / max(slices.mean(), 1e-6)


def _matched_widths(costs: np.ndarray) -> np.ndarray:
    """Dynamic time warping: how far each of two runs of slices advances at each step [2, steps]."""
    count, detours = len(costs), costs + _DETOUR
    totals = np.full((count + 1, count + 1), np.inf)
    totals[0, 0] = 0
    for i, along in enumerate(detours.cumsum(axis=1)):
        entering = np.minimum(totals[i, :-1] + 2 * costs[i], totals[i, 1:] + detours[i])
        totals[i + 1, 1:] = np.minimum.accumulate(entering - along) + along
    path = [(count - 1, count - 1)]
    while path[-1] != (0, 0):
        i, j = path[-1]
        ways = {
            (i - 1, j - 1): totals[i, j] + 2 * costs[i, j] - 1e-9,
            (i - 1, j): totals[i, j + 1] + detours[i, j],
            (i, j - 1): totals[i + 1, j] + detours[i, j],
        }
        path.append(min(ways, key=ways.__getitem__))
    # A slice that is matched with several is shared among them.
    return np.array([1 / np.bincount(slices)[slices] for slices in np.array(path[::-1]).T])


def _outline(part: np.ndarray, spine: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The `outline` of a `_Map`, smoothed by local straight lines, and its `stairs`."""
    outline = np.zeros((2, 3, 1 if spine is None else part.shape[spine]))
    outline[1] = 1
    stairs = outline.copy()
    if spine is None:
        return outline, stairs
    count = part.shape[spine]
    offsets = np.subtract.outer(np.arange(count), np.arange(count)) / (_SMOOTHING * count + 0.5)
    for axis in {0, 1, 2} - {spine}:
        filled = np.moveaxis(part, (spine, axis), (0, 1)).max(axis=2)
        weights = (np.exp(-0.5 * offsets**2) + 1e-9) * filled.any(axis=1)
        s0, s1, s2 = ((weights * offsets**power).sum(axis=1, keepdims=True) for power in range(3))
        fit = weights * (s2 + 0.01 * s0 - s1 * offsets)
        ends = np.stack([filled.argmax(axis=1), filled.shape[1] - filled[:, ::-1].argmax(axis=1)])
        low, high = (ends @ (fit / fit.sum(axis=1, keepdims=True)).T).clip(0, filled.shape[1])
        missing = np.maximum(1 - (high - low), 0) / 2
        smooth = np.stack([low - missing, high + missing])
        is_stair = (np.abs(smooth - ends) < 0.9).all(axis=0)
        outline[:, axis], stairs[:, axis] = (
            np.array([smooth, np.where(is_stair, ends, smooth)]) / filled.shape[1]
        )
    return outline, stairs


def _warped(places: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Places along an axis under a piecewise linear map, which is the identity outside the cube."""
    return places + np.interp(places, old, new - old)
