"""Closes what is still open once a part is in place, by carrying ends on to the surface that they face."""

from collections.abc import Sequence

import numpy as np
from scipy import spatial

from dc_tf.fitting.capping import in_look_of
from dc_tf.fitting.joints import POST, Joint
from dc_tf.fitting.pieces import Piece
from dc_tf.fitting.skins import Skin, cast, some_of
from dc_tf.geometry.patches import Patch, face_normals, norm, unit
from dc_tf.geometry.topology import edge_keys, weld

Extension = tuple[str, Patch]  # With the name of the part that it lengthens.

_BEHIND = 0.16  # Rays start this far behind an end, to see whether it is buried already.
_OVERLAP = 0.001
_DOWEL = 0.009  # Its radius.


def tenon(piece: Piece, joint: Joint, targets: Sequence[Skin], reach: float) -> Extension | None:
    """What lengthens the end of a post until it meets the targets."""
    direction = joint.direction
    if joint.width > POST or not direction.any():
        return None
    heights = joint.points @ direction
    tip = joint.centre + direction * (heights.max() - joint.centre @ direction)
    section = _section(piece, tip - direction * (min(np.ptp(heights), 0.025) + 0.003), direction, joint.width)
    if section is None:
        return None
    ring, name, patch, faces = section
    middle = ring.mean(axis=0)
    probes = np.concatenate([[middle], middle + 0.8 * (ring - middle)]) - _BEHIND * direction
    lengths = cast(targets, probes, direction, reach + _BEHIND) - _BEHIND
    own = (tip - middle) @ direction
    if np.isfinite(lengths).mean() < 0.4 or lengths.min() < own + 0.001:
        return None
    usual = np.median(lengths[np.isfinite(lengths)])
    lengths = np.where(np.isfinite(lengths), lengths, usual).clip(max=lengths.min() + 0.02)[1:]
    ring = middle + 0.99 * (ring - middle)
    return name, in_look_of(patch, faces, _prism(ring, ring + np.outer(lengths + _OVERLAP, direction)))


def apron(piece: Piece, joint: Joint, targets: Sequence[Skin], reach: float) -> Extension | None:
    """As `tenon` for a wide, sawn end that has not moved: its lid is carried on, in the look of `piece`."""
    if joint.width <= POST or not joint.is_cut or not joint.direction.any():
        return None
    direction, normals = joint.direction, face_normals(joint.lid)
    lid = joint.lid[unit(normals) @ direction > 0.5]
    if not len(lid):
        return None
    lengths = (
        cast(targets, some_of(lid.mean(axis=1), 40) - _BEHIND * direction, direction, reach + _BEHIND)
        - _BEHIND
    )
    found = lengths[np.isfinite(lengths)]
    if len(found) < 0.4 * len(lengths) or np.quantile(found, 0.7) < 0.003:
        return None
    way = direction * (min(np.quantile(found, 0.9), max(found.min(), 0) + 0.025) + _OVERLAP)
    keys = edge_keys(weld(lid.reshape(-1, 3)).reshape(-1, 3))
    _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
    rim = counts[which].reshape(-1, 3) == 1
    start, end = lid[rim], np.roll(lid, -1, axis=1)[rim]
    sides = [
        np.stack(corners, axis=1) for corners in ((start, end, end + way), (start, end + way, start + way))
    ]
    return _in_nearest_look(piece, joint.centre, np.concatenate([lid[:, ::-1], lid + way, *sides]))


def dowel(piece: Piece, start: np.ndarray, way: np.ndarray) -> Extension | None:
    """A round rod from a point of a piece across a gap."""
    direction, turns = way / norm(way), np.arange(12) * np.pi / 6
    ring = start + _DOWEL * np.c_[np.cos(turns), np.sin(turns)] @ _across(direction)
    return _in_nearest_look(piece, start, _prism(ring - 0.004 * direction, ring + way + 0.003 * direction))


def _in_nearest_look(piece: Piece, place: np.ndarray, triangles: np.ndarray) -> Extension | None:
    """A piece of points gets no triangles."""
    meshes = [
        (name, patch) for name, some in piece.parts.items() for patch in some if patch.faces is not None
    ]
    if not meshes:
        return None
    name, patch = min(meshes, key=lambda each: norm(each[1].vertices - place).min())
    beside = np.flatnonzero(patch.faces == norm(patch.vertices - place).argmin()) // 3
    return name, in_look_of(patch, beside if len(beside) else np.zeros(1, np.intp), triangles)


def _across(direction: np.ndarray) -> np.ndarray:
    """Two unit vectors [2, 3] square to it, anticlockwise as seen from ahead."""
    right = np.cross(np.eye(3)[np.abs(direction).argmin()], direction)
    return np.array([right, np.cross(direction, right)]) / norm(right)


def _section(
    piece: Piece, origin: np.ndarray, direction: np.ndarray, width: float
) -> tuple[np.ndarray, str, Patch, np.ndarray] | None:
    """The outline [n, 3] of a post in a plane, and the part, patch and faces that give it the most."""
    found = []
    for name, patches in piece.parts.items():
        for patch in patches:
            if patch.faces is None:
                continue
            heights = np.einsum("vi,i->v", patch.vertices - origin, direction)
            above = (heights > 0)[patch.faces]
            face, edge = np.nonzero(above != np.roll(above, -1, axis=1))
            a, b = patch.faces[face, edge], patch.faces[face, (edge + 1) % 3]
            share = (heights[a] / (heights[a] - heights[b]))[:, None]
            points = patch.vertices[a] + share * (patch.vertices[b] - patch.vertices[a])
            near = norm(points - origin) < 0.75 * width + 0.015
            found.append((points[near], name, patch, face[near]))
    points = np.concatenate([np.empty((0, 3)), *(each[0] for each in found)])
    try:
        hull = spatial.ConvexHull(points @ _across(direction).T)
    except (spatial.QhullError, ValueError):  # No post is there, or a flat one.
        return None
    return points[hull.vertices], *max(found, key=lambda each: len(each[0]))[1:]


def _prism(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The closed surface [F, 3, 3] between two convex rings [n, 3], anticlockwise as seen from ahead."""
    next_start, next_end = np.roll(start, -1, axis=0), np.roll(end, -1, axis=0)
    back, front = (np.broadcast_to(ring.mean(axis=0), ring.shape) for ring in (start, end))
    sides = [
        (start, next_start, next_end),
        (start, next_end, end),
        (back, next_start, start),
        (front, end, next_end),
    ]
    return np.concatenate([np.stack(corners, axis=1) for corners in sides])
