"""Fits a part that rises from the edge of a slab, such as a back or arms.

Its root is what lay on the donor's slab or beside it. That is brought onto the host's, with no more overhang
than it can bear, and down to the real surface. Ends that met another part then go on to meet the host's.
"""

import numpy as np
from scipy import ndimage

from dc_tf.fitting.anatomy import UP
from dc_tf.fitting.dressing import dressed
from dc_tf.fitting.footing import OUTWARDS, footing_of, is_on_hub, root_of
from dc_tf.fitting.joints import POST, Joint
from dc_tf.fitting.pieces import Piece, box_of
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.reaching import reached, reaching
from dc_tf.fitting.reclining import props_of, reclined, set_upright
from dc_tf.fitting.reliefs import Relief
from dc_tf.fitting.scribing import scribed
from dc_tf.fitting.sites import Lean, Site, joints_of
from dc_tf.fitting.tucking import tuck

_SINKING = 0.045  # The furthest that a wide foot is let in, to close the gaps along it.
_DROP = 0.07  # What lies further below a slab's top is no place for a foot.
_OVERLAP = 0.002
_UNSEEN, _WIDEST = 1.08, 1.25  # An even stretch that does not show, and the most that a curved part gets.
_TOWERS = 1.3  # A back is no taller than this times the old one, or the slab's width.
_ELBOW = 0.4  # Of the slab's breadth: the least height of arms where there were none.
_ROOM = 0.7  # Of the slab's depth: so much stays free before a back, unless the old one left less.
_TAPERS = np.linspace(1, 0.82, 10)  # What a foot's width may be multiplied by.
_SLIMMEST = 0.6  # Of an arm's thickness.
_RESCALING = (0.7, 1.25)  # The range of the change in scale that takes the place of a stretch.


def is_mounted(site: Site) -> bool:
    """Whether the part rose from the edge of a slab, and is to stand on one."""
    box = box_of(site.given)
    if not site.reliefs or box[1, 1] - site.levels[0] < 0.25 * np.ptp(box[:, 1]):
        return False
    root = root_of(site.given, site.reliefs[0])
    edge = site.reliefs[0].outside(root)
    reach = 0.3 * np.ptp(site.hubs[0], axis=0)[::2].min()
    return bool(edge.max() > -reach and edge.min() < 0.06 and root[:, 1].min() < site.levels[0] + 0.1)


def mount(site: Site, scale: float) -> list[Piece]:
    assert site.reliefs
    start, end = (box.mean(axis=0) for box in site.hubs)
    start[1], end[1] = site.levels
    footing = footing_of(site, scale, start, end)
    root = ((footing.span - end) / scale + start)[:, 0]
    if (fairer := _fairer(site, scale, root, float(np.ptp(footing.goal[:, 0])))) != scale:
        scale, footing = fairer, footing_of(site, fairer, start, end)

    span, goal = footing.span, footing.goal
    pieces, middle = site.scaled(scale, start, end), goal.mean(axis=0)
    widest = _WIDEST * np.ptp(span[:, 0])
    is_flanked = any(j.is_cut or j.width > POST for _, _, some in site.neighbours for j in some)
    if (
        np.ptp(goal[:, 0]) > widest
        and not is_flanked
        and not site.grain(pieces, 0, span[:, 0]).hides(_WIDEST)
    ):
        goal[:, 0] = middle[0] + OUTWARDS * widest / 2
    for axis in (0, 2):
        pieces = site.spread(pieces, axis, span[:, axis], goal[:, axis], evenly=True)
    if abs(footing.taper) > 0.01 or abs(footing.bow) > 0.004:
        site.remarks.extend(["bowed"] * bool(abs(footing.bow) > 0.01))
        pieces = [piece.bent(footing.bent, abs(footing.bow) > 0.004) for piece in pieces]
    pieces = _slimmed(site, pieces) if site.is_pair else _leaving_room(site, set_upright(site, pieces))
    pieces = _settled(site, pieces if site.is_pair else _with_foot_within(site, pieces), scale)
    if not site.is_pair and len(props := props_of(site)):
        pieces = reclined(site, pieces, props)
    else:
        pieces = (reaching if site.is_pair else reached)(site, _in_proportion(site, pieces))
    return [_flush(site, dressed(piece, site.targets, -1), site.reliefs[1]) for piece in pieces]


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


def _slimmed(site: Site, pieces: list[Piece]) -> list[Piece]:
    """Makes stout arms thinner, from the outside, where most of each would hang beside the slab."""
    assert site.reliefs
    if len(pieces) != 2:
        return pieces
    root = root_of(pieces, site.reliefs[1])
    inner, outer = np.quantile(np.abs(root[:, 0] - site.middle), (0.05, 0.98))
    half = np.ptp(site.hubs[1][:, 0]) / 2
    share = max((1.08 * half - inner) / max(outer - inner, 1e-6), _SLIMMEST)
    if outer - inner < 0.35 * half or share > 0.9:
        return pieces
    site.remarks.append("slimmed")

    def slimmed(points: np.ndarray) -> np.ndarray:
        across = points[:, 0] - site.middle
        return points - np.outer((1 - share) * (across - inner * np.sign(across)), (1, 0, 0))

    return [piece.moved(slimmed) for piece in pieces]


def _with_foot_within(site: Site, pieces: list[Piece]) -> list[Piece]:
    """Tapers a back towards a broad foot, if its corners would stand out over the slab's."""
    assert site.reliefs
    slab, feet = site.reliefs[1], [j for j in joints_of(pieces) if is_on_hub(site, j) and j.width > POST]
    root = root_of(pieces, slab)
    if not feet or np.median(slab.outside(root)) > 0:
        return pieces
    ends = root[np.abs(root[:, 0] - site.middle) > 0.35 * np.ptp(root[:, 0])]
    tried = (site.middle * (1 - s) * np.eye(3)[0] + ends * (s, 1, 1) for s in _TAPERS)
    fits = [slab.outside(points).max(initial=0) < 0.002 for points in tried]
    if fits[0] or not any(fits):
        return pieces
    loss, (low, high) = 1 - _TAPERS[fits.index(True)], (root[:, 1].max(), box_of(pieces)[1, 1])

    def tapered(points: np.ndarray) -> np.ndarray:
        shares = ((high - points[:, 1]) / max(high - low, 1e-6)).clip(0, 1)
        return points - np.outer(loss * shares * (points[:, 0] - site.middle), (1, 0, 0))

    return [piece.moved(tapered) for piece in pieces]


def _leaving_room(site: Site, pieces: list[Piece]) -> list[Piece]:
    """Makes a thick back thinner, from its front, if it would take up much of the slab."""
    hub, box = site.hubs[1], box_of(pieces)[:, 2]
    ahead = np.sign(box.mean() - hub[:, 2].mean()) or 1

    def face_of(some: list[Piece]) -> float:
        """How far along the slab's depth their middle begins."""
        points = np.concatenate([np.empty((0, 3)), *(piece.skin.points for piece in some)])
        is_inner = np.abs(points[:, 0] - site.middle) < 0.3 * np.ptp(hub[:, 0])
        depths = ahead * points[is_inner & (points[:, 1] > site.levels[1] + 0.02), 2]
        return float(np.quantile(depths, 0.03) - (ahead * hub[:, 2]).min()) if len(depths) else np.inf

    face = face_of(pieces)
    lack = min(_ROOM * np.ptp(hub[:, 2]), face_of(site.old)) - face
    thickness = np.ptp(hub[:, 2]) - face
    if lack < 0.02:
        return pieces
    before = (ahead * hub[:, 2]).max() - np.array([thickness, 0])
    after = before + np.array([min(lack, 0.45 * thickness), 0])
    return site.spread(pieces, 2, np.sort(ahead * before), np.sort(ahead * after), evenly=True)


def _in_proportion(site: Site, pieces: list[Piece]) -> list[Piece]:
    """A back rises clear of the arms and is not dwarfed by the old one. Arms stay below the back's top."""
    level = site.levels[1]
    height = box_of(pieces)[1, 1] - level
    others = max((skin.box[1, 1] - level for skin in site.targets), default=0.0)
    old = box_of(site.old)[1, 1] - level if site.old else 0.0
    is_sawn = any(j.is_cut and j.width > POST and j.direction[1] < -0.9 for j in joints_of(pieces))
    breadth = np.ptp(site.hubs[1], axis=0)[::2].min()
    is_straight = height > 0.02 and site.grain(pieces, 1, level + np.array([0, height])).hides(2)
    if site.is_pair:
        wanted = max(height, 0.7 * old or _ELBOW * breadth * (1 if is_straight or is_sawn else 0.75))
        wanted = min(wanted, 0.75 * others) if others > 0.6 * height else wanted
    else:
        usual = min(0.75 * old, 0.85 * breadth)
        gives = height < 0.4 * usual or is_straight  # An arch would go oval.
        tallest = _TOWERS * max(old, np.ptp(site.hubs[1][:, 0]))
        wanted = max(min(height, tallest), 1.45 * others, usual * gives)
    if height < 0.02 or abs(wanted / height - 1) < 0.05:
        return pieces
    before, growth = level + np.array([0.1 * height, height]), wanted / height
    most = 2 if site.grain(pieces, 1, before).hides(growth) else 1.15 if is_sawn else 1.45
    after = np.array([before[0], level + height * np.clip(growth, 1 / most, most)])
    wanted = wanted if site.is_pair else 1.3 * others
    lift = np.clip(level + wanted - after[1], 0, 0.12) * is_sawn  # Its sawn foot will be extended.
    return [piece.shifted(lift * UP) for piece in site.spread(pieces, 1, before, after, evenly=True)]


def _settled(site: Site, pieces: list[Piece], scale: float) -> list[Piece]:
    """Each foot goes down to the surface as it was in its own, and a sawn post into the old one's socket."""
    assert site.reliefs
    mine, theirs = site.reliefs
    pairs = [
        [(old, new) for old, new in zip(given.joints, piece.joints, strict=True) if is_on_hub(site, new)]
        for given, piece in zip(site.given, pieces, strict=True)
    ]
    joints = [new for some in pairs for _, new in some]
    offsets = np.zeros((len(joints), 3))
    stumps = [_stump_for(site, joint, joints) for joint in joints]
    stumps = stumps if all(stumps) else [None] * len(joints)
    for offset, stump, (old, new) in zip(offsets, stumps, (p for some in pairs for p in some), strict=True):
        if _is_post(new):
            offset += (stump.centre - new.centre) * (1, 0, 1) if stump else 0
            foot = new.centre + 1.1 * (new.points - new.centre) + offset
            offset += tuck(foot, [site.host.skin(site.hub)], -1, site.levels[1] - _DROP, stump)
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
        widest = max(range(len(some)), key=lambda i: some[i][1].width, default=None)
        if widest is not None and some[widest][1].width > 2 * POST:
            piece = piece.shifted(own[widest])
        elif some:
            piece = piece.moved(Lean(np.array([new.centre * (1, 0, 1) for _, new in some]), own).move)
        settled.append(piece)
    return settled


def _is_post(joint: Joint) -> bool:
    return joint.width < POST and joint.direction[1] < -0.5


def _stump_for(site: Site, joint: Joint, rivals: list[Joint]) -> Joint | None:
    socket = site.socket_for(joint, rivals) if _is_post(joint) else None
    return socket if socket and socket.is_foot and joint.width < socket.width + 0.03 else None


def _flush(site: Site, piece: Piece, slab: Relief) -> Piece:
    """Nothing hangs below the slab, or below the old part if that hung lower, or passes through the slab."""
    root = root_of([piece], slab)
    underside = float(np.quantile(slab.at(ndimage.minimum_filter(slab.bottom, slab.window(0.2)), root), 0.4))
    own = box_of(site.old)[0, 1] if site.old else underside
    is_block = underside < site.levels[1] - 0.2
    level = min(site.levels[1], float(np.quantile(slab.at(slab.top, root), 0.2)))
    lowest = max(min(level - 0.01 if is_block else underside, own), site.host.floor)
    if piece.box[0, 1] < lowest - (0.01 if lowest > site.host.floor else 1e-6):
        site.remarks.append("trimmed below")
        piece = piece.trimmed(Plane(-UP, -lowest))
    points = piece.skin.points
    through = points[points[:, 1] < slab.at(slab.bottom, points)]
    outside = slab.outside(through if len(through) > 10 else root)
    is_crossed = len(through) > 10 and (outside < -0.02).mean() > 0.15  # As a tub is by a seat's corners.
    return scribed(piece, slab, -1, np.inf) if is_crossed or (outside < 0.01).mean() > 0.8 else piece
