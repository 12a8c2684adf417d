"""What might be a floor, a wall, a backdrop or a shadow, by its geometry alone.

A table's top and a lamp's base look the same, so these are suspects. dc_tf.geometry.survey decides.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np
from scipy import spatial

from dc_tf.geometry.elements import Elements, principal_axes, size_of
from dc_tf.geometry.islands import share_within
from dc_tf.geometry.patches import face_normals, norm

_MOST = 6  # A room's sides.
_SHEET, _SLAB = 2e-3, 0.12  # The most thickness of each, over its width.
_LEAST_SHARE = 0.12  # Of the whole surface, in a plane that is no piece of its own.


@dataclasses.dataclass(frozen=True, eq=False)
class Suspect:
    elements: Elements
    normal: np.ndarray | None  # Towards the rest, if it is flat.
    width: float  # The lesser of its two long sides.
    is_sheet: bool  # Whether it is a piece of a mesh with one side only.


def peelings(whole: Elements) -> list[tuple[list[Suspect], Elements]]:
    """Each set of large suspects that stand around the rest, with that rest. Fuller sets come first."""
    found: list[tuple[list[Suspect], Elements]] = []
    suspects, rest = list[Suspect](), whole
    for _ in range(_MOST):
        suspect = _large_piece(rest) or _plane(rest)
        if suspect is None or len(suspect.elements) > len(rest) - 4:
            break
        suspects.append(suspect)
        rest = rest[~rest.among(suspect.elements)]
        faced = [_facing(suspect, rest) for suspect in suspects]
        if all(_stands_around(suspect, rest, 0.8) for suspect in faced):
            found.insert(0, (faced, rest))
    return found


def shadows(island: Elements) -> Iterator[tuple[Suspect, Elements]]:
    """Each flat sheet, however small, that most of the rest stands on or against, with that rest."""
    for piece, points, others in _pieces(island):
        thickness, width, _ = np.ptp(points @ (axes := principal_axes(points)).T, axis=0)
        heights = (others - points[0]) @ axes[0]
        if thickness <= _SHEET * width and min(heights.max(), -heights.min()) < 0.05 * island.size:
            is_sheet = island.components == piece
            rest = island[~is_sheet]
            suspect = _facing(Suspect(island[is_sheet], axes[0], width, True), rest)
            if _stands_around(suspect, rest, 0.6):
                yield suspect, rest


def _pieces(elements: Elements) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The largest connected pieces of a mesh that has several, with points on each and on the others."""
    if elements.is_mesh and elements.components.any():
        points, faces = elements.sample(3000)
        pieces = elements.components[faces]
        counts = np.bincount(pieces)
        for piece in np.argsort(-counts, kind="stable")[:16]:
            if counts[piece] >= 40:
                is_own = pieces == piece
                others = (
                    points[~is_own] if (~is_own).sum() > 20 else elements[elements.components != piece].points
                )
                yield piece, points[is_own], others


def _large_piece(elements: Elements) -> Suspect | None:
    """A piece about as large as all the rest: flat, or else bent around the rest, as a room is."""
    for piece, points, others in _pieces(elements):
        axes = principal_axes(points)
        thickness, width, length = np.ptp(points @ axes.T, axis=0)
        if length < 0.7 * elements.size or width < 0.3 * elements.size:
            continue
        is_flat, size = thickness <= _SLAB * width, size_of(others)
        if not (is_flat or (width > 1.3 * size and _encloses(points, others, axes))):
            continue
        own = elements[elements.components == piece]
        if is_flat:  # A floor that is one piece with a leg is left to `_plane`.
            heights = np.quantile(points @ axes[0], (0.03, 0.97))
            if np.ptp(own.vertices @ axes[0]) - np.ptp(heights) < 0.03 * size:
                return Suspect(own, axes[0], width, thickness <= _SHEET * width)
        elif _meets_in_a_plane(own, others, size):
            is_open = norm(face_normals(own.vertices[own.corners]).sum(axis=0)) > 0.3 * own.weights.sum()
            return Suspect(own, None, width, bool(is_open))
    return None


def _encloses(points: np.ndarray, others: np.ndarray, axes: np.ndarray) -> bool:
    return all(share_within(others, points, axis, 0.05 * size_of(points)) > 0.9 for axis in axes)


def _meets_in_a_plane(piece: Elements, others: np.ndarray, size: float) -> bool:
    """Whether what a piece has near other points is flat. That of a floor with a frame on it is not."""
    points = piece.sample(20_000)[0]
    near = points[spatial.KDTree(others).query(points, distance_upper_bound=0.3 * size)[0] < np.inf]
    return len(near) < 4 or bool(np.ptp(near @ principal_axes(near)[0]) < 0.03 * size)


def _plane(elements: Elements) -> Suspect | None:
    """The fullest plane that has nothing behind it, with all that lies in it up to its noise."""
    points, size = elements.points, elements.size
    triples = points[np.random.default_rng(0).integers(len(points), size=(300, 3))]
    normals = face_normals(triples)
    normals /= np.maximum(norm(normals), 1e-300)[:, None]
    some = points[:: 1 + len(points) // 700]
    heights = np.einsum("ti,in->tn", normals, np.ascontiguousarray(some.T))  # `@` would set threads spinning.
    heights = (heights - np.sum(normals * triples[:, 0], axis=1)[:, None]) / (size or 1)
    behind = np.minimum((heights < -0.03).mean(axis=1), (heights > 0.03).mean(axis=1))
    shares = (np.abs(heights) < 0.01).mean(axis=1) * (behind < 0.03) * normals.any(axis=1)
    if shares.max() < _LEAST_SHARE:
        return None
    normal, centre, band = normals[shares.argmax()], triples[shares.argmax(), 0], 0.015 * size
    for _ in range(4):
        inside = points[np.abs((points - centre) @ normal) <= band]
        if len(inside) < 20:
            return None
        axes, centre = principal_axes(inside), inside.mean(axis=0)
        normal = axes[0]
        noise = 1.48 * np.median(np.abs((inside - centre) @ normal))
        band = min(max(4 * noise, 0.75 * elements.pitch, 1e-5 * size), max(0.03 * size, elements.pitch))
    width = float(np.ptp(np.quantile(inside @ axes[1], (0.01, 0.99))))
    heights = ((elements.vertices - centre) @ normal)[elements.corners]
    clear = np.abs(heights).max(axis=1) > band
    side = np.sign(elements.weights[clear] @ heights[clear].mean(axis=1).clip(-0.2 * size, 0.2 * size))
    is_in = ((heights * side).mean(axis=1) <= band) & ((heights * side).max(axis=1) <= 2 * band)
    if elements.is_mesh:  # The soles of separate legs are no floor.
        pieces = elements.components
        inside = np.bincount(pieces, elements.weights * is_in)
        is_in &= (inside > 0.1 * np.bincount(pieces, elements.weights))[pieces]
        if inside.max() > 0.6 * inside.sum():  # One piece is the floor, so a sofa's short feet are not.
            is_in &= pieces == inside.argmax()
    if width < 0.3 * size or not is_in.any():
        return None
    return Suspect(elements[is_in], normal, width, False)


def _facing(suspect: Suspect, rest: Elements) -> Suspect:
    if suspect.normal is None:
        return suspect
    side = (np.median(rest.points, axis=0) - np.median(suspect.elements.points, axis=0)) @ suspect.normal
    return dataclasses.replace(suspect, normal=suspect.normal * (1 if side > 0 else -1))


def _stands_around(suspect: Suspect, rest: Elements, cover: float) -> bool:
    """Whether the rest lies over the suspect, on one side of it, and leaves its rim free."""
    own, size = suspect.elements, rest.size
    if suspect.normal is None:
        return suspect.width > 1.3 * size
    top = np.quantile(own.points @ suspect.normal, 0.9)
    is_one_sided = np.mean(rest.points @ suspect.normal > top - 0.04 * size) > 0.97
    if not is_one_sided or share_within(rest.points, own.vertices, suspect.normal, 0.02 * size) < cover:
        return False
    _, u, v = principal_axes(own.points)
    turns = np.arange(24) * np.pi / 12
    outline = own.vertices[:: 1 + len(own.vertices) // 20_000]
    corners = outline[(outline @ (np.outer(u, np.cos(turns)) + np.outer(v, np.sin(turns)))).argmax(axis=0)]
    ahead = np.roll(corners, 1, axis=0)
    rim = np.concatenate([corners + share * (ahead - corners) for share in (0.1, 0.3, 0.5, 0.7, 0.9)])
    lengths = np.tile(norm(ahead - corners), 5)
    near = rest.sample(20_000)[0]
    near = np.r_[near[near @ suspect.normal < top + 0.1 * size], rest.points[:1]]
    is_free = spatial.KDTree(near).query(rim)[0] > max(
        (0.02 if suspect.is_sheet else 0.06) * size, 2 * rest.spacing
    )
    return bool(lengths @ is_free > 0.3 * lengths.sum())
