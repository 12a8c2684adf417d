"""Closes what is still open once a part is in place, by carrying ends on to the surface that they face."""

from collections.abc import Sequence

import numpy as np
from scipy import spatial

from dc_tf.fitting.capping import Seams, in_look_of
from dc_tf.fitting.joints import POST, Joint
from dc_tf.fitting.pieces import Piece
from dc_tf.fitting.planes import Plane, within
from dc_tf.fitting.sawing import sawn, with_short_edges
from dc_tf.fitting.skins import SPACING, Skin, cast, some_of, ways_to
from dc_tf.geometry.patches import Patch, face_normals, norm, unit
from dc_tf.geometry.topology import edge_keys, weld

Extension = tuple[str, Patch]  # With the name of the part that it lengthens.

_BEHIND = 0.16  # Rays start this far behind an end, to see whether it is buried already.
_OVERLAP = 0.001
_DOWEL = 0.009  # Its radius.


def tenon(
    piece: Piece, joint: Joint, targets: Sequence[Skin], reach: float, bending: float = 0.0
) -> Extension | None:
    """What lengthens the end of a post until it meets the targets.

    Args:
      reach: How far it may run straight on.
      bending: How far it may go in a curve, if there is nothing straight ahead.
    """
    direction = joint.direction
    if joint.width > POST or not direction.any():
        return None
    if abs(direction[1]) < 0.7 and not joint.is_cut and touches(joint, targets):
        return None
    heights = joint.points @ direction
    tip = joint.centre + direction * (heights.max() - joint.centre @ direction)
    section = section_of(
        piece, tip - direction * (min(np.ptp(heights), 0.025) + 0.003), direction, joint.width
    )
    if section is None:
        return None
    ring, name, patch, faces = section
    middle = ring.mean(axis=0)
    lengths = _runs(targets, np.concatenate([[middle], middle + 0.8 * (ring - middle)]), direction, reach)
    ring, hit = middle + 0.99 * (ring - middle), np.isfinite(lengths)
    if lengths.min() < (tip - middle) @ direction + 0.001:
        return None
    nearest = norm(ways_to(targets, tip[None], reach))[0]
    if hit.mean() >= 0.4 and not (bending and lengths.min() > 3 * nearest + 0.05):
        lengths = np.where(hit, lengths, np.median(lengths[hit])).clip(max=lengths.min() + 0.04)[1:]
        rings = [ring, ring + np.outer(lengths + _OVERLAP, direction)]
    elif (
        not bending or touches(joint, targets) or not (rings := _bend(ring, tip, direction, targets, bending))
    ):
        return None
    return None if _is_buried(tip, direction, targets) else (name, in_look_of(patch, faces, _tube(rings)))


def _is_buried(tip: np.ndarray, direction: np.ndarray, targets: Sequence[Skin]) -> bool:
    """Whether one target lies all round an end, and behind it as a frame around it would not."""
    ways = [way * axis for axis in _across(direction) for way in (1, -1)]
    ways += [-direction] if abs(direction[1]) > 0.7 else []
    return any(all(np.isfinite(skin.cast(tip[None], way, 0.4)[0]) for way in ways[::-1]) for skin in targets)


def touches(joint: Joint, targets: Sequence[Skin]) -> bool:
    return bool(norm(ways_to(targets, some_of(joint.points, 48), 0.02)).min() < 0.003)


def _bend(
    ring: np.ndarray, tip: np.ndarray, direction: np.ndarray, targets: Sequence[Skin], reach: float
) -> list[np.ndarray]:
    """A ring [n, 3] carried along a curve, to the nearest surface that is not behind the tip."""
    start = ring.mean(axis=0)
    radius, tip = norm(ring - start).max(), start + direction * ((tip - start) @ direction)
    ahead = tip + direction * radius
    points = np.concatenate([skin.points for skin in targets])
    distances = norm(points - ahead)
    distances[(points - tip) @ direction < -0.45 * distances - radius] = np.inf
    if distances.min() > reach or radius > POST / 3:
        return []
    near = points[norm(points - points[distances.argmin()]) < 1.5 * radius + SPACING]
    goal = near.mean(axis=0)  # Within the target, and clear of its edge.
    along = (goal - tip) @ direction
    aside = norm(goal - tip - along * direction)
    corner = tip + direction * max(along * (0.9 if aside > 2 * radius else 0.3), radius / 2, -along / 2)
    rings, heading = [ring], direction
    for share in np.linspace(0, 1, 8):
        place = (1 - share) ** 2 * tip + 2 * share * (1 - share) * corner + share**2 * goal
        turned = unit(((1 - share) * (corner - tip) + share * (goal - corner))[None])[0]
        turned = turned if aside > 1.5 * radius else direction  # There is no room to turn, so it slants.
        offsets, both = rings[-1] - rings[-1].mean(axis=0), heading + turned
        rings.append(place + offsets - np.outer(offsets @ turned, both) / (1 + heading @ turned + 1e-9))
        heading = turned
    return rings


def apron(piece: Piece, joint: Joint, targets: Sequence[Skin], reach: float) -> Extension | None:
    """As `tenon` for a wide end: its face is carried on, each point of it as far as it must go."""
    direction = joint.direction
    if joint.width <= POST or not direction.any():
        return None
    lid = _end_face(piece, joint)
    if not len(lid):
        return None
    probes = some_of(joint.points, 40)
    gaps = norm(ways_to(targets, probes, reach))
    if np.quantile(gaps.clip(max=1), 0.6) < 0.004 or np.isfinite(gaps).mean() < 0.25:
        return None
    lengths = _runs(targets, probes, direction, reach)
    if np.isfinite(lengths).mean() < 0.5 and abs(direction[1]) > 0.3:  # It would pass them by, so it slants.
        ways = ways_to(targets, probes, reach)[np.isfinite(gaps) & (gaps <= np.median(gaps))]
        direction = unit(ways.mean(axis=0)[None] * (0, 1, 1) + 0.004 * direction)[0]
        if direction @ joint.direction < 0.3:
            return None
        lengths = _runs(targets, probes, direction, reach)
    lengths[lengths > 3 * gaps + 0.02] = np.inf  # It would only skim them.
    found = lengths[np.isfinite(lengths)]
    if len(found) < 0.15 * len(lengths) or np.quantile(found, 0.7) < 0.003:
        return None
    face = with_short_edges(Patch(*outline_of(lid)[:2]), 0.06)
    assert face.faces is not None
    known = np.isfinite(lengths)
    _, nearest = spatial.KDTree(probes[known]).query(face.vertices)
    ahead = ((probes[known][nearest] - face.vertices) @ direction + lengths[known][nearest]).clip(
        0, np.quantile(found, 0.85) + 0.01
    )
    exits = reach - _runs(targets, probes[known] + reach * direction, -direction, reach)
    room = np.quantile(exits.clip(0), 0.1)  # Before it would come out on their far side.
    if room > ahead.max() + 0.008 and direction[1] < -0.7:  # A straight edge is let in.
        ahead = np.full(len(ahead), ahead.max())
    elif known.mean() < 0.7 or _is_stepped(probes[known], found):  # It has no one surface to follow.
        most = room - 3 * _OVERLAP if abs(direction[1]) < 0.3 else np.inf
        if most < 0.003:
            return None
        ahead = np.full(len(ahead), min(np.median(found), most))
    elif np.median(exits - lengths[known]) < 4 * _OVERLAP:  # It would show through a sheet.
        ahead = (np.minimum(ahead, _runs(targets, face.vertices, direction, reach)) - 6 * _OVERLAP).clip(0)
    far = face.vertices + np.outer(ahead + 2 * _OVERLAP, direction)
    return _in_nearest_look(piece, joint.centre, _prism(face.vertices, far, face.faces))


def _is_stepped(points: np.ndarray, lengths: np.ndarray) -> bool:
    """Whether the lengths [N] of rays from some points [N, 3] jump from one to the next."""
    apart = norm(points[:, None] - points)
    return bool((np.abs(lengths[:, None] - lengths) > 0.025 + apart).any(axis=1).mean() > 0.2)


def padding(piece: Piece, name: str, level: float = np.inf, least: float = _OVERLAP) -> Extension | None:
    """What fills all between the underside of one part of a piece and a level, and is at least so thick."""
    if name not in piece.parts:
        return None
    slab = Piece({name: piece.parts[name]}, [])
    triangles = slab.skin.triangles.astype(float)
    shadows = face_normals(triangles)[:, 1]
    if shadows.clip(0).sum() > -2 * shadows.clip(max=0).sum():  # A sheet has no underside of its own.
        triangles, shadows = triangles[:, ::-1], -shadows
    if not (is_under := shadows < -0.02 * norm(face_normals(triangles))).any():
        return None
    near, faces, _ = outline_of(triangles[is_under])
    near[:, 1] -= _OVERLAP / 4
    far = near.copy()
    far[:, 1] = (near[:, 1] - least).clip(max=level - _OVERLAP)
    return _in_nearest_look(slab, slab.box.mean(axis=0), _prism(near, far, faces))


def _prism(near: np.ndarray, far: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The closed surface [F, 3, 3] between two places [V, 3] of a sheet, which faces the far one."""
    start, end = _rim(faces).T
    sides = [(near[start], near[end], far[end]), (near[start], far[end], far[start])]
    return np.concatenate([near[faces[:, ::-1]], far[faces], *(np.stack(each, axis=1) for each in sides)])


def outline_of(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points [V, 3] and faces [F, 3] of a sheet of triangles [F, 3, 3], and its rim's edges [E, 2]."""
    corners = triangles.reshape(-1, 3)
    sites = weld(corners)
    return corners[np.unique(sites, return_index=True)[1]], sites.reshape(-1, 3), _rim(sites.reshape(-1, 3))


def _rim(faces: np.ndarray) -> np.ndarray:
    _, which, counts = np.unique(edge_keys(faces), return_inverse=True, return_counts=True)
    rim = counts[which].reshape(-1, 3) == 1
    return np.c_[faces[rim], np.roll(faces, -1, axis=1)[rim]]


def _end_face(piece: Piece, joint: Joint) -> np.ndarray:
    """The triangles [F, 3, 3] that close a wide end, facing the way that it points."""
    lid = joint.lid
    if not joint.is_cut:  # It ends in a face of its own, or a rounded edge: a section just short of that.
        heights = joint.points @ joint.direction
        plane = Plane(joint.direction, float(np.quantile(heights, 0.1)) - 0.004)
        is_butt = np.abs(joint.direction).max() > 0.97 and np.ptp(heights) < 0.03 and joint.width < 2 * POST
        if np.ptp(heights) > 0.05 or not (is_butt or abs(joint.direction[1]) > 0.6):
            return lid
        kept, waste = sawn(piece.patches, plane)
        lids = Seams({"kept": kept, "waste": waste}).lids(["kept"]).get("kept", []) if kept and waste else []
        lid = np.concatenate([lid, *(patch.vertices[patch.faces] for patch in lids)])
        lid = lid[within(lid.mean(axis=1), joint.points, 0.025)]
    return lid[unit(face_normals(lid)) @ joint.direction > 0.4]


def _runs(targets: Sequence[Skin], points: np.ndarray, direction: np.ndarray, reach: float) -> np.ndarray:
    """How far [N] each point goes to meet the targets. That is negative if it is past them already."""
    return cast(targets, points - _BEHIND * direction, direction, reach + _BEHIND) - _BEHIND


def dowel(piece: Piece, start: np.ndarray, way: np.ndarray, radius: float = _DOWEL) -> Extension | None:
    """A round rod from a point of a piece across a gap."""
    direction, sides = way / norm(way), round(12 * (radius / _DOWEL) ** 0.7)
    turns = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    ring = start + radius * np.c_[np.cos(turns), np.sin(turns)] @ _across(direction)
    return _in_nearest_look(piece, start, _tube([ring - 0.004 * direction, ring + way + 0.002 * direction]))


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


def section_of(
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


def _tube(rings: Sequence[np.ndarray]) -> np.ndarray:
    """The closed surface [F, 3, 3] through convex rings [n, 3], anticlockwise as seen from ahead."""
    middles = [np.broadcast_to(ring.mean(axis=0), ring.shape) for ring in (rings[0], rings[-1])]
    around = [np.roll(ring, -1, axis=0) for ring in rings]
    sides = [(middles[0], around[0], rings[0]), (middles[1], rings[-1], around[-1])]
    for i in range(len(rings) - 1):
        sides += [(rings[i], around[i], around[i + 1]), (rings[i], around[i + 1], rings[i + 1])]
    return np.concatenate([np.stack(corners, axis=1) for corners in sides])
