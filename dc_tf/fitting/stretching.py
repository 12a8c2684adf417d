"""Changes a length where that does not show.

Along an axis, a slice whose normals are all square to the axis is an extrusion, and can change length unseen.
An empty slice is better still. So a column grows while its castors stay round, and legs move apart while
they stay as thick as they were (after Kraevoy et al. 2008, Non-homogeneous Resizing of Complex Models).
"""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from dc_tf.fitting.planes import Plane, profile
from dc_tf.fitting.sawing import sliced
from dc_tf.fitting.skins import triangles_of
from dc_tf.geometry.patches import Patch, box_around, face_normals, norm

_SLICES = 64
_EXTRUDED = 0.1  # The most that an extrusion's normals have along the axis, squared and on average.
_STRAIGHT = 0.002  # The same, for one that shows no curve at all.
_MOST_FOLDS = 12


@dataclasses.dataclass(frozen=True, eq=False)
class Stretch:
    """A rising map of one coordinate. Past its first and last knot it only shifts."""

    axis: int
    before: np.ndarray
    after: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        moved = points.astype(float)
        moved[:, self.axis] += np.interp(points[:, self.axis], self.before, self.after - self.before)
        return moved

    def applied(self, patches: Sequence[Patch]) -> list[Patch]:
        """The patches stretched, with their textures at the scale that they had.

        Where a texture would be drawn out, it runs forwards, back and forwards again. So it never strays
        into another region of an atlas.
        """
        moved = [dataclasses.replace(patch, vertices=self(patch.vertices)) for patch in patches]
        zones = list(self._zones())
        if not zones or not any(map(_is_textured, patches)):
            return moved
        planes = [Plane(np.eye(3)[self.axis], turn) for places, _ in zones for turn in places[1:-1]]
        folded = []
        for old, new in zip(patches, moved, strict=True):
            slopes = _uv_slopes(old, self.axis) if _is_textured(old) else np.empty((len(old.vertices), 0))
            new, carried = sliced(new, planes, np.c_[old.vertices[:, self.axis], slopes])
            if slopes.size:
                heights = new.vertices[:, self.axis]
                sources = np.interp(heights, self.after, self.before - self.after) + heights
                for places, shown in zones:
                    inside = (heights > places[0]) & (heights < places[-1])
                    sources[inside] = np.interp(heights[inside], places, shown)
                new = dataclasses.replace(
                    new, uv=new.uv + (sources - carried[:, 0])[:, None] * carried[:, 1:]
                )
            folded.append(new)
        return folded

    def _zones(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each length that grew much: the places where its texture turns, and what it shows at those."""
        grown = np.diff(self.after) > 1.05 * np.diff(self.before)
        for start, stop in np.flatnonzero(np.diff(grown, prepend=False, append=False)).reshape(-1, 2):
            (low, high), (new_low, new_high) = self.before[[start, stop]], self.after[[start, stop]]
            extra = (new_high - new_low) - (high - low)
            if extra > max(0.15 * (high - low), 0.01):
                folds = min(int(np.ceil(extra / (1.6 * (high - low)))), _MOST_FOLDS)
                back = min(extra / (2 * folds), 0.8 * (high - low))
                shown = np.r_[low, (low + high + np.tile([back, -back], folds)) / 2, high]
                walked = np.r_[0, np.abs(np.diff(shown)).cumsum()]
                yield new_low + walked * (new_high - new_low) / walked[-1], shown


class Grain:
    """How readily each slice of some patches gives along an axis, between two places."""

    def __init__(
        self, patches: Sequence[Patch], axis: int, low: float, high: float, mirrored: bool = False
    ) -> None:
        self.axis, self.knots = axis, np.linspace(low, max(high, low + 1e-6), _SLICES + 1)
        triangles = triangles_of(patches)
        normals = face_normals(triangles)
        areas = norm(normals) + 1e-20
        a, b, c = (triangles[:, :, axis].T - low) * (_SLICES / self.length)
        ends = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
        ends = (ends[0] - 0.01, ends[1] + 0.01)
        bulk, turned = (profile(*ends, each, _SLICES) for each in (areas, normals[:, axis] ** 2 / areas))
        if mirrored:
            bulk, turned = (bulk + bulk[::-1]) / 2, (turned + turned[::-1]) / 2
        usual = areas.sum() / _SLICES
        self.free = float((turned <= _EXTRUDED * bulk + 1e-6 * usual).mean()) * self.length
        softness = ((turned + 0.04 * bulk) / usual + 0.002) ** -2.0
        self.softness, self._is_empty = softness / softness.max(), bulk < 1e-6 * usual
        self._is_straight = turned <= _STRAIGHT * bulk + 1e-6 * usual

    @property
    def length(self) -> float:
        return float(self.knots[-1] - self.knots[0])

    @property
    def shortest(self) -> float:
        """The least length that spares all but the extrusions."""
        return self.length - 0.85 * self.free

    def hides(self, growth: float) -> bool:
        """Whether enough of it is quite straight, or empty, to take up all of a change in length."""
        return bool(self._is_straight.mean() > max(0.45, 1.25 * (1 - growth)) or self._is_empty.mean() > 0.2)

    def onto(self, low: float, high: float, in_one_piece: bool = True) -> Stretch:
        """A gap within one piece is a flaw of its file, and must not grow."""
        growth = max(high - low, 0.02 * self.length) / self.length
        if growth >= 1:
            softness = self.softness * np.where(self._is_empty & in_one_piece, 1e-9, 1)
            widths = 1 + (growth - 1) * softness / softness.mean()
        else:  # No slice vanishes, so the stiffer ones give once the soft ones are spent.
            pressures = np.geomspace(1e-4, 1e9, 120)[:, None]
            tried = 0.02 + 0.98 / (1 + pressures * self.softness)
            widths = tried[np.abs(tried.mean(axis=1) - growth).argmin()]
        places = np.r_[0, widths.cumsum()] / widths.sum()
        return Stretch(self.axis, self.knots, low + places * growth * self.length)


def is_round(points: np.ndarray, axis: int, most: float = 1.1) -> bool:
    """Whether the outline of points [N, 3] is a circle, as seen along an axis."""
    flat = np.delete(points - box_around(points).mean(axis=0), axis, axis=1)
    turns = np.arange(24) * np.pi / 12
    reaches = (flat @ np.array([np.cos(turns), np.sin(turns)])).max(axis=0)
    return bool(reaches.max() < most * reaches.min())


def _is_textured(patch: Patch) -> bool:
    return patch.faces is not None and patch.uv is not None


def _uv_slopes(patch: Patch, axis: int) -> np.ndarray:
    """How fast [V, 2] the texture coordinates change along the surface, for each unit along the axis."""
    assert patch.faces is not None and patch.uv is not None
    faces = patch.faces
    corners, uv = patch.vertices[faces], patch.uv[faces]
    normals = face_normals(corners)
    areas = norm(normals) + 1e-20
    # The gradient of a corner's weight is square to the edge across from it.
    rates = np.cross(normals[:, None], np.roll(corners, 1, axis=1) - np.roll(corners, -1, axis=1))[..., axis]
    slopes = np.einsum("fc,fci->fi", rates, uv) / (2 * areas[:, None])
    upright = areas * (1 - (normals[:, axis] / areas) ** 2) + 0.001 * areas

    def gathered(values: np.ndarray) -> np.ndarray:
        return np.bincount(faces.ravel(), values.repeat(3), len(patch.vertices))

    return np.stack([gathered(column) for column in slopes.T], axis=1) / gathered(upright)[:, None].clip(
        1e-20
    )
