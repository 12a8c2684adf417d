"""Turns what was seen in a photograph into a surface that can be used: closed, smooth, and in its colours."""

import dataclasses

import numpy as np
from scipy import ndimage

from dc_tf.geometry.frames import voxel_of
from dc_tf.geometry.patches import Patch, box_around
from dc_tf.hierarchy.finding import Sighting
from dc_tf.render import lenses
from dc_tf.render.rasterising import rasterise

_DEPTH_MAP = 96  # Pixels a side.
_SURE = 0.6  # The chance from which a pixel's colour is taken for the object's.
_DISTINCT = 0.36  # How far apart two paints must be, as `_tones` measures, to be more than light and shade.


def surface(sighting: Sighting) -> Patch:
    """In the project's frame, centred and 1 long."""
    patch = _smooth(sighting.solid, sighting.chances)
    patch = dataclasses.replace(patch, colours=_colours(patch, sighting))
    low, high = box_around(patch.vertices)
    return patch.moved(np.c_[np.eye(3), -(low + high) / 2] / (high - low).max())


def _smooth(solid: np.ndarray, chances: np.ndarray) -> Patch:
    """The chances place the surface between voxels, and a thin bar becomes a rod however faint it is."""
    from skimage.measure import marching_cubes  # Slow to import.

    def blurred(values: np.ndarray, spread: float = 1.7) -> np.ndarray:
        return ndimage.gaussian_filter(np.kron(np.pad(values, 3), np.ones((2, 2, 2), np.float32)), spread)

    bulk = blurred(0.5 * solid + 0.5 * chances * ndimage.maximum_filter(solid, 3)) - 0.5
    is_held = (bulk > 0.03)[6:-6:2, 6:-6:2, 6:-6:2]
    thin = ndimage.binary_dilation(solid & ~ndimage.maximum_filter(is_held, 3), iterations=3, mask=solid)
    rods = blurred(thin, 2)
    level = ndimage.gaussian_filter(0.66 * ndimage.maximum_filter(rods, 5), 1).clip(0.07)
    field = np.maximum.reduce([bulk, rods - level, blurred(thin, 1) - 0.33])  # The last never breaks.
    # A sure leg can hang by a doubtful hip. Where a piece has come loose, the solid itself is the surface.
    is_loose = ((field > 0) & ~_largest(field > 0))[6:-6:2, 6:-6:2, 6:-6:2] & solid
    if is_loose.any():
        field = np.maximum(
            field, blurred(ndimage.binary_dilation(is_loose, iterations=5, mask=solid), 1) - 0.33
        )
    is_kept = ndimage.binary_fill_holes(_largest(field > 0))
    field = np.where(is_kept, 1, -1) * np.maximum(np.abs(field), 1e-3)  # So that no two vertices coincide.
    vertices, faces, normals, _ = marching_cubes(field, 0, gradient_direction="ascent")
    return Patch(((vertices.astype(float) + 0.5) / 2 - 3) / len(solid) - 0.5, faces, normals=normals)


def _largest(filled: np.ndarray) -> np.ndarray:
    pieces = ndimage.label(filled)[0]
    return pieces == np.bincount(pieces[filled]).argmax()


def _colours(patch: Patch, sighting: Sighting) -> np.ndarray:
    """uint8 [V,4]: one paint or two, for a photograph's own pixels would bring its shadows with them."""
    column, row, behind = lenses.project(sighting.lens, patch.vertices)
    flat = np.stack([column, row], axis=1)
    on_map = (flat - flat.min(axis=0)) / (np.ptp(flat, axis=0) + 1e-6) * (_DEPTH_MAP - 1)
    nearest = rasterise(np.c_[on_map, behind][patch.faces], _DEPTH_MAP)[1][tuple(on_map.astype(int).T[::-1])]
    x, y = ((flat + 1) / 2 * sighting.picture.size).clip(0, np.array(sighting.picture.size) - 1).astype(int).T
    sureness = sighting.outline[y, x] * (behind < nearest + 0.03)
    shown = np.flatnonzero(sureness >= min(_SURE, 0.8 * sureness.max()))
    seen = np.asarray(sighting.picture)[y[shown], x[shown]].astype(float)

    tones = _tones(seen)
    is_second = (tones - tones.mean(axis=0)) @ np.linalg.eigh(np.atleast_2d(np.cov(tones.T, bias=True)))[1][
        :, -1
    ] > 0
    paints, chosen = [np.percentile(seen, 60, axis=0)], np.zeros(len(column), int)
    if 0.1 < is_second.mean() < 0.9:
        votes, voxels = np.zeros(sighting.solid.shape), tuple(voxel_of(patch.vertices, len(sighting.solid)).T)
        np.add.at(votes, tuple(axis[shown] for axis in voxels), np.where(is_second, 1, -1))
        votes += votes[::-1]
        votes = ndimage.gaussian_filter(votes, 1.5) + 0.1 * ndimage.gaussian_filter(votes, 5)
        places = (patch.vertices.T + 0.5) * len(votes) - 0.5
        regions = (ndimage.map_coordinates(votes, places, order=1, mode="nearest") > 0).astype(int)
        if 0 < regions[shown].mean() < 1:
            both = np.array([np.percentile(seen[regions[shown] == n], 60, axis=0) for n in (0, 1)])
            if np.linalg.norm(np.subtract(*_tones(both))) >= _DISTINCT:
                paints, chosen = list(both), regions
    return np.c_[paints, np.full(len(paints), 255)].round().astype(np.uint8)[chosen]


def _tones(colours: np.ndarray) -> np.ndarray:
    """Colours [N,3] in logarithms, with lightness counting for little, as shade changes that most."""
    logs = np.log(colours + 25)
    return logs - 0.87 * logs.mean(axis=1, keepdims=True)
