"""Pares a donor's part of what only held its old neighbours: stubs and brackets.

Those are whatever juts out of the part's relief and ends in a joint that is no longer needed. A body of its
own is left off. What is of a piece with the part is pressed flat, so that a closed surface stays closed.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from dc_tf.fitting.healing import healed
from dc_tf.fitting.joints import Joint
from dc_tf.fitting.outlining import edge_planes
from dc_tf.fitting.pieces import Piece
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.reliefs import Relief, spread_from
from dc_tf.geometry.doubling import bodies
from dc_tf.geometry.patches import Patch, face_normals, join, norm, unit
from dc_tf.geometry.topology import shells

_SLIGHT, _JUTS = 0.005, 0.013  # Where a stub begins, and how far out its joint is at least.
_RAIL, _BOSS = 0.36, 0.55  # Of the breadth: a longer ridge is no stub, nor in mid-part a broader one.
_SMALL = 0.15  # Of the part's area: a larger body is never left off.
_SPECK = 0.001  # Of it too.
_THINNEST, _LONG = 0.008, 0.1  # Of what is left of the part, and of a stub's triangles.
_LEFT = 0.03  # Of a stub's height. With none, its faces would lie in one another.


def pared(piece: Piece, spare: Sequence[Joint], axis: int) -> Piece:
    """Less the stubs that end in its `spare` joints. It is flat as seen along the axis."""
    if not spare or any(patch.faces is None for patch in piece.patches):
        return piece
    relief = Relief(piece.skin, axis)
    if (goes := fittings(piece, relief, spare)).any():
        piece = piece.without(goes)
        relief = Relief(piece.skin, axis)
    fused = [j for j in spare if j.is_cut and np.median(norm(piece.skin.ways(j.points[:24], 0.02))) < 0.002]
    if not fused:
        return piece
    needed = _points([joint for joint in piece.joints if joint not in spare])
    if (smooth := healed(piece, relief, spare, needed)) is not piece:
        piece, relief = smooth, Relief(smooth.skin, axis)
    if axis == 1 and not len(needed) and (flush := _sawn_flush(piece, relief, fused)) is not piece:
        piece, relief = flush, Relief(flush.skin)
    elif axis != 1 and (planes := edge_planes(piece, fused, relief.across)):
        piece = piece.behind(*[p for p in planes if not p.is_beyond(needed).any()]) or piece
        relief = Relief(piece.skin, axis)
    stubs = _Stubs(relief, _points(fused), needed)
    stubs.spare_what_would_drag(*join(piece.patches))
    return piece.with_each(stubs.pressed) if stubs.places.any() else piece


def _sawn_flush(piece: Piece, slab: Relief, joints: Sequence[Joint]) -> Piece:
    """A slab less the stubs that end in some joints, where they stand out past its top or its box."""
    points, near = _points(joints), np.zeros(slab.top.shape, bool)
    near[slab.cells(points)] = True
    plain = slab.core & slab.covered & ~ndimage.maximum_filter(near, 2 * round(0.03 / slab.pitch) + 1)
    planes = [Plane(np.eye(3)[1], float(slab.top[plain].max()) + 0.001)] if plain.any() else []
    for axis, ends in zip(slab.across, slab.span.T, strict=True):
        planes += [Plane(way * np.eye(3)[axis], way * end) for way, end in zip((-1, 1), ends, strict=True)]
    planes = [plane for plane in planes if (points @ plane.normal).max() > plane.offset + _SLIGHT]
    planes = edge_planes(piece, joints, slab.across) + planes
    return piece.behind(*planes) or piece if planes else piece


def without_undercarriage(piece: Piece, slab: Relief) -> Piece:
    """A slab less the bodies beneath it that are neither its own layers nor a frame round its edge."""
    vertices, faces = join(piece.patches)
    if len(faces) < len(piece.skin.triangles):
        return piece
    body, points = shells(vertices, faces)[faces[:, 0]], piece.skin.points
    of_sample, cells = body[piece.skin.owners], np.ravel_multi_index(slab.cells(points), slab.top.shape)
    coarse = (np.transpose(slab.cells(points)) // 4) @ (1, 32)
    covered = np.bincount(np.unique(of_sample * 1024 + coarse) // 1024, minlength=body.max() + 1)
    is_layer = covered > 0.55 * len(np.unique(coarse))
    if not is_layer.any():
        return piece
    if (sheets := _sheets(points, of_sample, is_layer)).any():
        piece = piece.without(sheets[body])
        return without_undercarriage(piece, Relief(piece.skin))
    lowest = np.full(slab.top.shape, np.inf)
    np.minimum.at(lowest.ravel(), cells[is_layer[of_sample]], points[is_layer[of_sample], 1])
    lowest = ndimage.minimum_filter(lowest, 5)
    lowest = spread_from(np.isfinite(lowest), lowest)
    tops = np.full(len(covered), -np.inf)
    np.maximum.at(tops, body, (vertices[:, 1] - slab.at(lowest, vertices))[faces[:, 0]])
    under = ~is_layer & (tops < 0.6 * np.median((slab.top - lowest)[slab.core]) + _SLIGHT)
    beneath = points[under[of_sample] & (points[:, 1] < slab.at(lowest, points) - _SLIGHT)]
    return piece if _is_frame(slab, beneath[:, ::2]) or not len(beneath) else piece.without(under[body])


def _sheets(points: np.ndarray, bodies: np.ndarray, is_layer: np.ndarray) -> np.ndarray:
    """Which layers [B] are only a flat sheet under a cushion, from samples [N, 3] and their bodies [N]."""
    layers, found = np.flatnonzero(is_layer), np.zeros(len(is_layer), bool)
    terms = np.c_[points[:, ::2], np.ones(len(points))]
    owns = [(terms[bodies == layer], points[bodies == layer, 1]) for layer in layers]
    depths = np.array([np.std(y - flat @ np.linalg.lstsq(flat, y)[0]) for flat, y in owns])
    top = int(np.argmax([y.mean() for _, y in owns]))
    found[layers] = (depths < _SLIGHT) & (depths[top] > 3 * _SLIGHT)
    return found


def without_mechanism(piece: Piece) -> Piece:
    """A slab less what is fused to it and hangs well below, unless that is a frame round its edge."""
    slab = Relief(piece.skin)
    usual = np.median(slab.bottom[slab.core])
    if slab.bottom[slab.filled].min() > usual - 3 * _JUTS or abs(slab.slope) > 0.15:
        return piece
    level = max(np.quantile(slab.bottom[slab.core], 0.3), usual - 2 * _JUTS) - _SLIGHT
    hangs = slab.covered & (slab.bottom < level - _JUTS)
    steep = ndimage.morphological_gradient(slab.bottom, 2) > _JUTS  # As a shell's belly is not.
    if (
        _is_frame(slab, slab.origin + slab.pitch * np.argwhere(hangs))
        or not (steep & hangs & slab.core).any()
    ):
        return piece
    return (
        piece.trimmed(Plane(-np.eye(3)[1], -level))
        if level < slab.top[slab.core].min() - _THINNEST
        else piece
    )


def _is_frame(slab: Relief, places: np.ndarray) -> bool:
    """Whether some places [N, 2] run along most of a slab's edge."""
    is_outer = slab.outside(np.insert(places, 1, 0, axis=1)) > -0.16 * slab.breadth * slab.pitch
    edge = places[is_outer] - slab.span.mean(axis=0)
    return len(np.unique(np.floor(np.arctan2(*edge.T) * 12 / np.pi))) > 17


def without_specks(piece: Piece) -> Piece:
    """Less the tiny bodies that paring has left in the air."""
    vertices, faces = join(piece.patches)
    if len(faces) < len(piece.skin.triangles):
        return piece
    body = shells(vertices, faces)[faces[:, 0]]
    areas = np.bincount(body, norm(face_normals(piece.skin.triangles)))
    is_tiny = (areas < _SPECK * areas.sum())[body]
    if not 0 < is_tiny.mean() < 0.5:
        return piece
    rest, some = piece.without(is_tiny).skin, np.flatnonzero(is_tiny)
    is_held = np.bincount(body[some], norm(rest.ways(vertices[faces[some, 0]], _SLIGHT)) < _SLIGHT / 2) > 0
    is_tiny[some] = ~is_held[body[some]]
    return piece.without(is_tiny) if is_tiny.any() else piece


def fittings(piece: Piece, relief: Relief, spare: Sequence[Joint]) -> np.ndarray:
    """Which triangles [F] are on small bodies that jut out: much of them, or any if the part has no need."""
    vertices, faces = join(piece.patches)
    needed = _points([joint for joint in piece.joints if joint not in spare])
    stubs = _Stubs(relief, _points(spare), needed)
    if not stubs.places.any() or len(faces) < len(piece.skin.triangles):
        return np.zeros(len(faces), bool)
    body, skin = bodies(vertices, faces), piece.skin
    of_sample, count = body[skin.owners], body.max() + 1
    sizes = np.bincount(of_sample, minlength=count)
    jutting = np.bincount(of_sample, norm(stubs.ways(skin.points)) > _SLIGHT / 2, count)
    unsampled = np.bincount(body, norm(stubs.ways(vertices))[faces[:, 0]] > _SLIGHT / 2) > 0
    goes = np.where(sizes > 0, jutting > 0.25 * sizes, unsampled) & (sizes < _SMALL * sizes.sum())
    if len(needed):
        holds = of_sample[skin.tree.query(needed)[1]]
        idle = (jutting > 0) & (sizes < _SMALL * sizes.sum()) & ~np.isin(np.arange(count), holds)
        cells = np.ravel_multi_index(stubs.relief.cells(skin.points), stubs.top.shape)
        rest = np.zeros(stubs.top.shape, bool)
        rest.flat[cells[~idle[of_sample]]] = True
        is_hidden = ndimage.maximum_filter(rest, 5).flat[cells]  # The outline is the same without it.
        goes |= idle & (np.bincount(of_sample, is_hidden, count) > 0.6 * sizes)
    return goes[body] & ~goes.all()


def _points(joints: Sequence[Joint]) -> np.ndarray:
    return np.concatenate([np.empty((0, 3)), *(joint.points for joint in joints)])


class _Stubs:
    """`places` [3, C, C] numbers the stubs that jut out sideways, on top and underneath, from 1."""

    def __init__(self, relief: Relief, spare: np.ndarray, needed: np.ndarray) -> None:
        """Those that end in `spare` points [N, 3], and in none of those that are `needed`."""
        self.relief = relief
        top, bottom = _without_peaks(relief, relief.top), -_without_peaks(relief, -relief.bottom)
        bottom = np.where(_rim(relief), ndimage.minimum_filter(bottom, 7), bottom)  # As posts flank rails.
        self.top = spread_from(relief.core, np.maximum(top, relief.bottom + _THINNEST))
        self.bottom = spread_from(relief.core, np.minimum(bottom, relief.top - _THINNEST))
        over, under = relief.top - self.top, self.bottom - relief.bottom
        self.places = np.zeros((3, *top.shape), np.intp)
        juts = [self._excess(points) > _JUTS for points in (spare, needed)]
        for kind, excess in enumerate((1.0 * ~relief.core, over, under)):
            excess = excess.clip(0) * relief.filled
            found = ndimage.label(ndimage.maximum_filter(excess > _SLIGHT, 3))[0]
            chosen = np.zeros(found.max() + 1, bool)
            for points, jut in zip((spare, needed), juts, strict=True):
                chosen[found[relief.cells(points[jut[kind]])]] = points is spare
            steep = ndimage.morphological_gradient(excess, 2) > _JUTS  # As a dish or a dome is not.
            chosen &= np.bincount(found.ravel(), steep.ravel()) > 0
            chosen &= np.bincount(found.ravel()) < (0.15, 0.2, 0.45)[kind] * relief.filled.sum()
            self.places[kind] = np.where(chosen[found] & (found > 0), 3 * found + kind, 0)
        self.places = np.where(self.places[0] > 0, self.places[0], self.places)

    def spare_what_would_drag(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        """Leaves the stubs that share long triangles with the rest of the part."""
        moves = norm(self.ways(vertices)) > _SLIGHT
        within = self._at(vertices).sum(axis=0) > 0
        faces = faces[moves[faces].any(axis=1) & ~within[faces].all(axis=1)]
        long = np.ptp(vertices[faces][..., self.relief.across], axis=1).max(axis=1) > _LONG
        dragging = vertices[faces[long][moves[faces[long]]]]
        self.places[np.isin(self.places, self._at(dragging))] = 0

    def _at(self, points: np.ndarray) -> np.ndarray:
        rows, columns = self.relief.cells(points)
        return self.places[:, rows, columns]

    def _excess(self, points: np.ndarray) -> np.ndarray:
        """How far [3, N] points jut out in each way."""
        relief, heights = self.relief, points[:, self.relief.axis]
        over, under = heights - relief.at(self.top, points), relief.at(self.bottom, points) - heights
        return np.array([relief.outside(points), over, under]).clip(0)

    def ways(self, points: np.ndarray) -> np.ndarray:
        """The shift [N, 3] that presses each point back."""
        inside = self._at(points) > 0
        near, ways = inside.any(axis=0), np.zeros(points.shape)
        aside, over, under = self._excess(points[near]) * inside[:, near] * (1 - _LEFT)
        ways[near] = -aside[:, None] * unit(self.relief.outwards(points[near]))
        ways[near, self.relief.axis] = under - over
        return ways

    def pressed(self, patch: Patch) -> Patch:
        ways = self.ways(patch.vertices)
        if not ways.any():
            return patch
        normals = patch.unit_normals
        if normals is not None:
            normals = np.where(norm(ways)[:, None] > _SLIGHT, -unit(ways), normals)
        return dataclasses.replace(patch, vertices=patch.vertices + ways, normals=normals)


def _without_peaks(relief: Relief, heights: np.ndarray) -> np.ndarray:
    """A height map [C, C] less whatever is short both ways. A rail stays if it runs along the outline."""
    rail, boss = relief.window(_RAIL), relief.window(_BOSS)
    heights = np.where(relief.core, heights, -np.inf)
    along, across, broad = (
        ndimage.grey_opening(heights, size, mode="constant", cval=-np.inf)
        for size in ((1, rail), (rail, 1), (boss, boss))
    )
    rim = _rim(relief) | np.isinf(broad)
    opened = np.where(rim, np.maximum(along, across), broad)
    return spread_from(np.isfinite(opened), opened) if np.isfinite(opened).any() else heights.max() + 0 * rim


def _rim(relief: Relief) -> np.ndarray:
    return ~ndimage.minimum_filter(relief.core, relief.window(_RAIL), mode="constant")
