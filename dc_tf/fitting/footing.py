"""Where on a slab a back or arms stand. Their root is what lay on the donor's slab, or beside it."""

import dataclasses

import numpy as np

from dc_tf.fitting.joints import POST, Joint
from dc_tf.fitting.pieces import Piece
from dc_tf.fitting.reliefs import Relief
from dc_tf.fitting.sites import Site, joints_of
from dc_tf.fitting.skins import some_of
from dc_tf.geometry.patches import box_around

OUTWARDS = np.array([-1.0, 1.0])
_NEAR = 0.33  # Of the hub. A root that comes this near to two opposite edges is spread between them.
_MARGIN = 0.004  # Between a foot and the edge.
_BAND = 0.025  # The height of a root.
_OVERHANG = 0.05  # The most that a part hangs over one edge, unless the old one did more.
_BOW = 0.3  # The most that a back's ends are bent past its middle, as a share of half its width.


@dataclasses.dataclass(frozen=True)
class Footing:
    span: np.ndarray  # The box of the root,
    goal: np.ndarray  # and the box that it goes to.
    taper: float = 0.0  # How it then widens towards the front,
    bow: float = 0.0  # and how far its ends move forwards.

    def bent(self, points: np.ndarray) -> np.ndarray:
        return (
            points + self.taper * _taper(points, self.goal.mean(axis=0)) + self.bow * _bow(points, self.goal)
        )


def footing_of(site: Site, scale: float, start: np.ndarray, end: np.ndarray) -> Footing:
    """For the part once it is scaled, with `start` at `end`."""
    assert site.reliefs
    mine = site.reliefs[0]
    root = root_of(site.given, mine)
    hangs = ((root[:, 1] < mine.at(mine.top, root) - 0.015) & (mine.outside(root) > 0.004)).mean() > 0.12
    hangs &= not all(j.is_cut and j.direction[1] < -0.5 for j in joints_of(site.given) if is_on_hub(site, j))
    own_hub = site.hubs[0] if hangs else box_around(np.concatenate([root, site.hubs[0]]))
    slack = scale * mine.outside(root.clip(*own_hub)).clip(0) if hangs else np.full(len(root), -_MARGIN)
    root, own_hub = ((points - start) * scale + end for points in (root, own_hub))
    span, goal = box_around(root), box_around(root)
    overhangs, is_wide = np.zeros((2, 3)), _is_wide(span, own_hub)
    for axis in (0, 2):
        goal[:, axis], overhangs[:, axis] = _goal(site, root[:, axis], own_hub[:, axis], axis)
    socketed = _on_sockets(site, span, root, goal) if is_wide[0] and not is_wide[2] else None
    return socketed or _covered(site, root, goal, overhangs, is_wide, slack)


def root_of(pieces: list[Piece], slab: Relief) -> np.ndarray:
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
    insets, extent = (own_hub - span) * OUTWARDS, np.ptp(hub)
    is_wide, thickness = _is_wide(span, own_hub), _thickness(root, own_hub)
    overhangs = np.minimum(-insets, np.maximum(thickness - 0.012, thickness / 2) if thickness else 0.01).clip(
        0
    )
    if is_wide and thickness > 0.14 * extent:  # Both on the slab would leave no room between them.
        usual = np.ptp(np.quantile(np.abs(root - own_hub.mean()), (0.15, 1)))  # Less an end that curves in.
        overhangs = overhangs.clip(max(min(usual - 0.08 * extent, 0.7 * usual), 0.4 * thickness))
    most, insets = np.inf if overhangs.min() > 0 else _OVERHANG, insets.clip(0) * extent / np.ptp(own_hub)
    if site.old:
        old = root_of(site.old, site.reliefs[1])[:, axis]
        old_insets, old_thickness = (hub - (old.min(), old.max())) * OUTWARDS, _thickness(old, hub)
        most = np.maximum(most, -old_insets)
        if thickness and old_thickness:  # The old part's ledge is there to be stood on.
            most = np.minimum(most, thickness - (old_insets + old_thickness))
        is_alike = np.abs(old_insets - insets) < (0.14 if is_wide else 0.1) * extent
        if axis == 0 and is_wide and not thickness and _was_flanked(site):
            is_alike |= old_insets < insets
        insets = np.where(is_alike, old_insets.clip(0), insets)
    overhangs = np.minimum(overhangs, most).clip(0)
    goal = hub + OUTWARDS * np.where(overhangs > 0, overhangs, -insets)
    if axis == 0 and site.is_symmetric:
        goal, overhangs = site.middle + OUTWARDS * np.ptp(goal) / 2, overhangs * 0 + overhangs.mean()
    if is_wide:
        return goal, overhangs
    share = (span.mean() - own_hub[0]) / np.ptp(own_hub)
    if abs(share - 0.5) < 0.15:
        return span + hub[0] + share * extent - span.mean(), overhangs
    return span + (goal - span)[int(share > 0.5)], overhangs


def _was_flanked(site: Site) -> bool:
    """Whether the part stood between walls, which took up some of its own slab."""
    joints = joints_of(site.donor.pieces(site.names))
    return any(j.share_with([site.donor_hub]) < 0.8 and np.ptp(j.box[:, 1]) > POST / 2 for j in joints)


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
) -> Footing:
    """The goal drawn in, tapered and bowed until a root stands on the slab's real outline."""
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
    bows = _bow(points, goal) * (is_wide[0] and not site.is_pair)
    ways.append(bows - bows.mean(axis=0))
    hangs = 12 if overhangs.max() > 0.01 else 0.3  # Then some of it may lie beside the slab.
    amounts = site.reliefs[1].onto(
        points, np.array(ways), hangs * np.array([*stiffness, 0.0002, 0.002]), slack
    )
    most = _BOW * np.ptp(goal[:, 0]) / 2
    taper, bow = amounts[-2:].clip((-0.3, -most), (0.3, most))
    return Footing(span, goal + np.tensordot(amounts[:-2], moves, 1) - bow * bows.mean(axis=0), taper, bow)


def _bow(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The shifts [N, 3] that bend a part's ends forwards."""
    across = (points[:, 0] - box[:, 0].mean()) / max(np.ptp(box[:, 0]) / 2, 0.02)
    return np.outer(across**2 - (np.abs(across) - 1).clip(0) ** 2, (0, 0, 1))


def _on_sockets(site: Site, span: np.ndarray, root: np.ndarray, goal: np.ndarray) -> Footing | None:
    """A back on the stumps or the lip from which the old one was sawn, so that those do not stand empty."""
    sockets = [j.points[j.partners == site.hub] for j in site.sockets if j.is_cut and is_on_hub(site, j)]
    socket, hub = np.concatenate([np.empty((0, 3)), *sockets]), site.hubs[1]
    if len(socket) < 8 or max(np.ptp(socket[:, 2]), np.ptp(span[:, 2])) > 0.4 * np.ptp(hub[:, 2]):
        return None
    box, ahead = box_around(socket), np.sign(hub[:, 2].mean() - goal[:, 2].mean())
    if (
        not 0.6 < np.ptp(box[:, 0]) / np.ptp(goal[:, 0]) < 1.35
        or ahead * (hub[:, 2].mean() - box[:, 2].mean()) < 0
    ):
        return None
    middle = socket[np.abs(socket[:, 0] - box[:, 0].mean()) < 0.03, 2]
    if len(middle) and np.ptp(middle) > 0.08:  # It is a broad ledge, on which anything can stand.
        return None
    goal = goal.copy()
    goal[:, 0] = site.middle + OUTWARDS * np.ptp(box[:, 0]) / 2 if site.is_symmetric else box[:, 0]
    (mine, my_bow), (theirs, their_bow) = _rear(root, ahead), _rear(socket, ahead)
    most = _BOW * np.ptp(goal[:, 0]) / 2
    wanted = 0.0 if my_bow is None else (their_bow or 0.0) - my_bow
    if abs(wanted) > most + 0.02:
        return None
    bow = float(np.clip(wanted, -most, most))
    goal[:, 2] = span[:, 2] + theirs - mine - bow
    return Footing(span, goal, bow=bow)


def _rear(points: np.ndarray, ahead: float) -> tuple[float, float | None]:
    """Of a foot's rear edge: the depth of its ends, and how far that is past its middle's if it has one."""
    out = np.abs(points[:, 0] - box_around(points)[:, 0].mean())
    ends, middle = (ahead * points[some, 2] for some in (out >= 0.85 * out.max(), out < 0.5 * out.max()))
    return ahead * ends.min(), ahead * (ends.min() - middle.min()) if len(middle) else None


def is_on_hub(site: Site, joint: Joint) -> bool:
    return joint.share_with([site.donor_hub]) > 0.2 or joint.is_foot
