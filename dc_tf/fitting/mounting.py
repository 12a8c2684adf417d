"""Fits a part that rises from the edge of a slab, such as a back or arms.

Its root is what lay on the donor's slab or beside it. That is brought onto the host's, with no more overhang
than it can bear, and down to the real surface. Ends that met another part then go on to meet the host's.
"""

import numpy as np
from scipy import ndimage

from dc_tf.fitting.anatomy import UP
from dc_tf.fitting.joints import POST, Joint
from dc_tf.fitting.pieces import Piece, box_of
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.reliefs import Relief
from dc_tf.fitting.scribing import scribed
from dc_tf.fitting.sites import Lean, Site, joints_of
from dc_tf.fitting.skins import some_of
from dc_tf.geometry.patches import box_around

_OUTWARDS = np.array([-1.0, 1.0])
_NEAR = 0.33  # Of the hub. A root that comes this near to two opposite edges is spread between them.
_MARGIN = 0.004  # Between a foot and the edge.
_BAND = 0.025  # The height of a root.
_OVERHANG = 0.05  # The most that a part hangs over one edge, unless the old one did more.
_SINKING = 0.045  # The furthest that a wide foot is let in, to close the gaps along it.
_OVERLAP = 0.002
_UNSEEN, _WIDEST = 1.08, 1.25  # An even stretch that does not show, and the most that a curved part gets.
_RESCALING = (0.7, 1.25)  # The range of the change in scale that takes the place of a stretch.


def is_mounted(site: Site) -> bool:
    """Whether the part rose from the edge of a slab, and is to stand on one."""
    box = box_of(site.given)
    if not site.reliefs or box[1, 1] - site.levels[0] < 0.25 * np.ptp(box[:, 1]):
        return False
    root = _root(site.given, site.reliefs[0])
    edge = site.reliefs[0].outside(root)
    reach = 0.3 * np.ptp(site.hubs[0], axis=0)[::2].min()
    return bool(edge.max() > -reach and edge.min() < 0.06 and root[:, 1].min() < site.levels[0] + 0.1)


def mount(site: Site, scale: float) -> list[Piece]:
    assert site.reliefs
    start, end = (box.mean(axis=0) for box in site.hubs)
    start[1], end[1] = site.levels
    span, goal, taper = _footing(site, scale, start, end)
    root = ((span - end) / scale + start)[:, 0]
    if (fairer := _fairer(site, scale, root, float(np.ptp(goal[:, 0])))) != scale:
        scale, (span, goal, taper) = fairer, _footing(site, fairer, start, end)

    pieces, middle = site.scaled(scale, start, end), goal.mean(axis=0)
    widest = _WIDEST * np.ptp(span[:, 0])
    is_flanked = any(j.is_cut or j.width > POST for _, _, some in site.neighbours for j in some)
    if (
        np.ptp(goal[:, 0]) > widest
        and not is_flanked
        and not site.grain(pieces, 0, span[:, 0]).hides(_WIDEST)
    ):
        goal[:, 0] = middle[0] + _OUTWARDS * widest / 2
    for axis in (0, 2):
        pieces = site.spread(pieces, axis, span[:, axis], goal[:, axis], evenly=True)

    def tapered(points: np.ndarray) -> np.ndarray:
        return points + taper * _taper(points, middle)

    pieces = [piece.moved(tapered) for piece in pieces] if abs(taper) > 0.01 else pieces
    pieces = _reaching(site, _settled(site, pieces, scale))
    return [_flush(site, piece, site.reliefs[1]) for piece in pieces]


def _fairer(site: Site, scale: float, root: np.ndarray, width: float) -> float:
    """The scale that spares a curved part most of the stretch from its own root's ends [2] to a width."""
    growth = width / max(scale * np.ptp(root), 1e-6)
    if growth < 0.01 or site.grain(site.given, 0, root).hides(growth):
        return scale
    least, most = _RESCALING
    if site.old:  # It should not tower over the old part.
        mine, theirs = box_of(site.given)[1, 1] - site.levels[0], box_of(site.old)[1, 1] - site.levels[1]
        most = np.clip(1.3 * theirs / (scale * mine), 1, most)
    return scale * float(np.clip(growth / np.clip(growth, 1 / _UNSEEN, _UNSEEN), least, most))


def _footing(
    site: Site, scale: float, start: np.ndarray, end: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The box of the root once it is scaled with `start` at `end`, the box that it goes to, and its taper."""
    assert site.reliefs
    mine = site.reliefs[0]
    root = _root(site.given, mine)
    hangs = ((root[:, 1] < mine.at(mine.top, root) - 0.015) & (mine.outside(root) > 0.004)).mean() > 0.12
    hangs &= not all(j.is_cut and j.direction[1] < -0.5 for j in joints_of(site.given) if _is_on_hub(site, j))
    own_hub = site.hubs[0] if hangs else box_around(np.concatenate([root, site.hubs[0]]))
    slack = scale * mine.outside(root.clip(*own_hub)).clip(0) if hangs else np.full(len(root), -_MARGIN)
    root, own_hub = ((points - start) * scale + end for points in (root, own_hub))
    span, goal = box_around(root), box_around(root)
    overhangs, is_wide = np.zeros((2, 3)), _is_wide(span, own_hub)
    for axis in (0, 2):
        goal[:, axis], overhangs[:, axis] = _goal(site, root[:, axis], own_hub[:, axis], axis)
    return span, *_covered(site, root, goal, overhangs, is_wide, slack)


def _root(pieces: list[Piece], slab: Relief) -> np.ndarray:
    """Samples [N, 3] of what lies on the slab or just beside its top, or else of the lowest that there is."""
    points = np.concatenate([piece.skin.points for piece in pieces])
    heights = points[:, 1] - slab.at(slab.top, points)
    points = points[
        (heights > -2 * _BAND) & (heights < max(heights.min(), 0) + _BAND) | (heights == heights.min())
    ]
    exact = [joint.points for joint in joints_of(pieces) if joint.is_foot]
    ends = points[[*points.argmin(axis=0), *points.argmax(axis=0)]]
    return np.concatenate([some_of(points, 160), ends, *(some_of(each, 12) for each in exact)])


def _goal(site: Site, root: np.ndarray, own_hub: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Where the ends of a root [N] belong along an axis, and how far each may hang over the hub's edge."""
    assert site.reliefs
    hub, span = site.hubs[1][:, axis], np.array([root.min(), root.max()])
    insets, extent = (own_hub - span) * _OUTWARDS, np.ptp(hub)
    is_wide, thickness = _is_wide(span, own_hub), _thickness(root, own_hub)
    overhangs = np.minimum(-insets, np.maximum(thickness - 0.012, thickness / 2) if thickness else 0.01).clip(
        0
    )
    if is_wide and thickness > 0.14 * extent:  # Both on the slab would leave no room between them.
        overhangs = overhangs.clip(0.4 * thickness)
    most, insets = np.inf if overhangs.min() > 0 else _OVERHANG, insets.clip(0) * extent / np.ptp(own_hub)
    if site.old:
        old = _root(site.old, site.reliefs[1])[:, axis]
        old_insets, old_thickness = (hub - (old.min(), old.max())) * _OUTWARDS, _thickness(old, hub)
        most = np.maximum(most, -old_insets)
        if thickness and old_thickness:  # The old part's ledge is there to be stood on.
            most = np.minimum(most, thickness - (old_insets + old_thickness))
        is_alike = np.abs(old_insets - insets) < (0.14 if is_wide else 0.1) * extent
        insets = np.where(is_alike, old_insets.clip(0), insets)
    overhangs = np.minimum(overhangs, most).clip(0)
    goal = hub + _OUTWARDS * np.where(overhangs > 0, overhangs, -insets)
    if axis == 0 and site.is_symmetric:
        goal, overhangs = site.middle + _OUTWARDS * np.ptp(goal) / 2, overhangs * 0 + overhangs.mean()
    if is_wide:
        return goal, overhangs
    share = (span.mean() - own_hub[0]) / np.ptp(own_hub)
    if abs(share - 0.5) < 0.15:
        return span + hub[0] + share * extent - span.mean(), overhangs
    return span + (goal - span)[int(share > 0.5)], overhangs


def _is_wide(span: np.ndarray, hub: np.ndarray) -> np.ndarray:
    return np.maximum(span[0] - hub[0], hub[1] - span[1]) < _NEAR * np.ptp(hub, axis=0)


def _thickness(root: np.ndarray, hub: np.ndarray) -> float:
    """Along an axis, of a root [N] that lies at one edge or at each. Of one that runs between them, 0."""
    off_centre = np.abs(root - hub.mean())
    if not _is_wide(np.array([root.min(), root.max()]), hub):
        return float(np.ptp(root)) + 1e-9
    return float(np.ptp(off_centre)) + 1e-9 if off_centre.min() > 0.12 * np.ptp(hub) else 0.0


def _taper(points: np.ndarray, middle: np.ndarray) -> np.ndarray:
    """The shifts [N, 3] that widen a part towards the front."""
    offsets = points - middle
    return np.outer(np.tanh(offsets[:, 0] / 0.05) * offsets[:, 2], (1, 0, 0))


def _covered(
    site: Site,
    root: np.ndarray,
    goal: np.ndarray,
    overhangs: np.ndarray,
    is_wide: np.ndarray,
    slack: np.ndarray,
) -> tuple[np.ndarray, float]:
    """The goal drawn in, and the taper, with which a root stands on the slab's real outline."""
    assert site.reliefs
    span, hub = box_around(root), site.hubs[1]
    shares = (root - span[0]) / np.ptp(span, axis=0).clip(1e-6)
    points = (goal[0] + shares * np.ptp(goal, axis=0)).clip(*hub)
    moves, stiffness = [], []  # How each moves the goal's corners.
    for axis, along in ((0, np.eye(3)[0]), (2, np.eye(3)[2])):
        ends = [(1, -1)] if axis == 0 and site.is_symmetric else [(1, 0), (0, 1)]
        each = ends if is_wide[axis] else [(1, 1)] * (axis == 2 or not site.is_symmetric)
        moves += [np.outer(end, along) for end in each]
        stiffness += [0.02 if is_wide[axis] else 0.012] * len(each)
    ways = [move[0] + shares * (move[1] - move[0]) for move in moves]
    ways.append(_taper(points, goal.mean(axis=0)) * is_wide[::2].all())
    hangs = 12 if overhangs.max() > 0.01 else 0.3  # Then some of it may lie beside the slab.
    amounts = site.reliefs[1].onto(points, np.array(ways), hangs * np.array([*stiffness, 0.0002]), slack)
    return goal + np.tensordot(amounts[:-1], moves, 1), float(amounts[-1].clip(-0.3, 0.3))


def _settled(site: Site, pieces: list[Piece], scale: float) -> list[Piece]:
    """Each foot goes down to the surface as it was in its own, and a sawn post into the old one's socket."""
    assert site.reliefs
    mine, theirs = site.reliefs
    pairs = [
        [(old, new) for old, new in zip(given.joints, piece.joints, strict=True) if _is_on_hub(site, new)]
        for given, piece in zip(site.given, pieces, strict=True)
    ]
    joints = [new for some in pairs for _, new in some]
    offsets = np.zeros((len(joints), 3))
    ways = [_way_to_socket(site, joint, joints) for joint in joints]
    if joints and all(way is not None for way in ways):
        offsets[:] = ways
    for offset, (old, new) in zip(offsets, (pair for some in pairs for pair in some), strict=True):
        heights = scale * (old.points[:, 1] - mine.at(mine.top, old.points))
        drops = theirs.at(theirs.top, new.points + offset) + heights - new.points[:, 1]
        stands = heights > -0.012
        if stands.mean() > 0.4:
            drops = drops[stands] - max(heights[stands].min(), 0)
            offset[1] = max(np.quantile(drops, 0.04), np.median(drops) - _SINKING) - _OVERLAP
        else:
            offset[1] = np.median(drops)
    offsets = site.evened(np.array([joint.centre for joint in joints]), offsets)
    settled = []
    for piece, some, own in zip(
        pieces, pairs, np.split(offsets, np.cumsum([len(p) for p in pairs])), strict=False
    ):
        if some:
            piece = piece.moved(Lean(np.array([new.centre * (1, 0, 1) for _, new in some]), own).move)
        settled.append(piece)
    return settled


def _way_to_socket(site: Site, joint: Joint, rivals: list[Joint]) -> np.ndarray | None:
    socket = site.socket_for(joint, rivals) if joint.width < POST and joint.direction[1] < -0.5 else None
    if socket and socket.is_foot and joint.width < socket.width + 0.03:
        return (socket.centre - joint.centre) * (1, 0, 1)
    return None


def _is_on_hub(site: Site, joint: Joint) -> bool:
    return joint.share_with([site.donor_hub]) > 0.2 or joint.is_foot


def _reaching(site: Site, pieces: list[Piece]) -> list[Piece]:
    """Lengthens or shortens pieces that also met a taller part, such as a back, to meet the host's."""
    box, level = box_of(pieces), site.levels[1]
    bearers = [name for name in site.donor.bearers(site.names, site.donor_hub) if name in site.kept]
    bearers = [name for name in bearers if name != site.hub and site.host.skin(name).box[1, 1] > level + 0.1]
    meeting = [(j, np.isin(j.partners, bearers) & (j.points[:, 1] > level + 0.05)) for j in joints_of(pieces)]
    ends = [joint.select(chosen) for joint, chosen in meeting if chosen.mean() > 0.25]
    if not ends:
        return pieces
    near = float(np.mean([end.centre[2] for end in ends]))
    far = float(box[np.abs(box[:, 2] - near).argmax(), 2])
    if (length := abs(far - near)) < max(0.6 * np.ptp(box[:, 2]), 0.02):
        return pieces
    surface = np.concatenate([site.host.skin(name).points for name in bearers])
    ways = np.array([_way_to(surface, end, np.sign(near - far)) for end in ends])
    goal = near + np.clip(ways[:, 2].mean(), -0.45 * length, 0.45 * length)
    sides = np.sign([end.centre[0] - site.middle for end in ends])
    outwards = np.clip((ways[:, 0] * sides).mean(), -0.2 * length, 0.2 * length)

    def leant(points: np.ndarray) -> np.ndarray:
        shares = ((points[:, 2] - far) / (goal - far)).clip(0, 1) * np.tanh(
            (points[:, 0] - site.middle) / 0.05
        )
        return points + np.outer(shares, (outwards, 0, 0))

    pieces = site.spread(pieces, 2, np.sort([far, near]), np.sort([far, goal]), evenly=True)
    return [piece.moved(leant) for piece in pieces]


def _way_to(surface: np.ndarray, end: Joint, ahead: float) -> np.ndarray:
    """From an end that points one way along z, to the first of some samples [N, 3] most nearly in line."""
    offsets = surface - some_of(end.points, 12)[:, None]
    aside = np.hypot(offsets[..., 0], 2 * offsets[..., 1])
    order = np.where(aside < aside.min(axis=1, keepdims=True) + 0.015, ahead * offsets[..., 2], np.inf)
    ways = offsets[np.arange(len(offsets)), order.argmin(axis=1)]
    onwards = np.quantile(ahead * ways[:, 2], 0.2 if end.is_cut else 0.5) + 2 * _OVERLAP
    return np.array([np.median(ways[:, 0]) * (end.width < POST), 0, ahead * onwards])


def _flush(site: Site, piece: Piece, slab: Relief) -> Piece:
    """Nothing hangs below the slab, or below the old part if that hung lower, or passes through the slab."""
    root = _root([piece], slab)
    underside = float(np.quantile(slab.at(ndimage.minimum_filter(slab.bottom, slab.window(0.2)), root), 0.4))
    own = box_of(site.old)[0, 1] if site.old else underside
    is_block = underside < site.levels[1] - 0.2
    lowest = max(min(site.levels[1] - 0.01 if is_block else underside, own), site.host.floor)
    if piece.box[0, 1] < lowest - (0.01 if lowest > site.host.floor else 1e-6):
        site.remarks.append("trimmed below")
        piece = piece.trimmed(Plane(-UP, -lowest))
    points = piece.skin.points
    through = points[points[:, 1] < slab.at(slab.bottom, points)]
    is_within = (slab.outside(through if len(through) > 10 else root) < 0.01).mean() > 0.8
    return scribed(piece, slab, -1, 0.01) if is_within else piece
