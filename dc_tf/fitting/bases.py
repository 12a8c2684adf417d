"""What stays of a thick old slab under a thinner new one: a club chair's base, or a frame that holds legs."""

import numpy as np
from scipy import ndimage

from dc_tf.fitting.anatomy import UP
from dc_tf.fitting.joints import POST
from dc_tf.fitting.pieces import Piece
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.reliefs import Relief
from dc_tf.fitting.scribing import scribed
from dc_tf.fitting.sites import LINKS, Site
from dc_tf.fitting.skins import Skin, cast, some_of
from dc_tf.fitting.tenons import padding
from dc_tf.fitting.upholstery import BASE, cushioned
from dc_tf.fitting.walls import within_walls

FRAME = 0.025  # An old slab that is no thicker than the new one by this leaves nothing.
_GAP = 0.003  # A new slab whose edge lifts by more than this gets a pad, as does a thin one.
_PAD = 0.04  # How thick that makes it.
_CORNER = 0.04  # Of a slab's width: a socket that lies further outside it is at a corner that it lacks.


def needs_frame(site: Site, slab: Relief, box: np.ndarray, goal: np.ndarray, scale: float) -> bool:
    """Whether a slab, taken from a box to a goal, would miss sockets that cannot be lengthened to it."""
    ratios = np.ptp(box, axis=0) / np.ptp(goal, axis=0).clip(1e-6)
    underside, missed = goal[1, 1] - scale * np.ptp(box[:, 1]), 0
    for name, _, joints in site.neighbours:
        for joint in joints if name == LINKS or site.host.stands_on([name], site.hub) else ():
            own = (joint.points - goal.mean(axis=0)) * ratios + box.mean(axis=0)
            is_beside = slab.outside(own).min() > _CORNER * np.ptp(box[:, 0])
            is_post = joint.width < POST and joint.direction[1] > 0.5
            is_missed = not is_post and (is_beside or joint.box[1, 1] < underside - FRAME)
            missed += is_missed * (1 + (joint.width > 2 * POST))
        if name != LINKS and site.host.skin(name).box[1, 1] > site.levels[1] + 0.1:  # Its ends would dangle.
            ends = [j for j in joints if not j.is_cut and np.ptp(j.box, axis=0)[::2].min() < POST / 2]
            missed += sum((1 + (j.width > 2 * POST)) for j in ends if j.box[0, 1] < underside - 2 * FRAME)
    return missed > 1


def for_the_cushion(site: Site, box: np.ndarray) -> list[Piece]:
    """The slab in that box in the place of the host's cushion, and its base, if the two are much alike."""
    if not (host := cushioned(site.host, site.hub)):
        return []
    box, goal = box.copy(), host.bulk(site.hub)
    box[1, 1], goal[1, 1] = max(box[1, 1], site.levels[0]), site.levels[1]  # A pillow's crown is sat on.
    ratios = np.ptp(goal, axis=0).clip(1e-6) / np.ptp(box, axis=0).clip(1e-6)
    scale = float(np.sqrt(ratios[::2].prod()))
    if not 0.5 < ratios[1] / scale < 5:
        return []
    site.remarks.append("laid on the old base")
    start, end = box.mean(axis=0), goal.mean(axis=0)
    pieces, box = site.scaled(scale, start, end), (box - start) * scale + end
    for axis in range(3):
        pieces = site.spread(pieces, axis, box[:, axis], goal[:, axis], evenly=True)
    pieces, laid = within_walls(site, pieces), _relief_of(site, pieces)
    if np.quantile(laid.bottom[laid.rim(4)], 0.9) > goal[0, 1] + 0.55 * np.ptp(goal[:, 1]):  # It is a wedge.
        pieces = _padded(site, pieces, goal[0, 1])
    return [*pieces, Piece({site.hub: host.closed([BASE])[BASE]}, [])]


def recess_in(site: Site, box: np.ndarray) -> np.ndarray:
    """The part of the old hub's box that lies between what stands on it."""
    recess, middle = box.copy(), box.mean(axis=0)
    middle[1] = max(site.host.skin(site.hub).box[1, 1], box[1, 1]) + 0.01
    for axis, other in ((0, 2), (2, 0)):
        origins = middle + np.outer(np.linspace(-0.22, 0.22, 7) * np.ptp(box[:, other]), np.eye(3)[other])
        for side, sign in enumerate((-1, 1)):
            half = np.ptp(box[:, axis]) / 2
            free = np.median(cast(site.targets, origins, sign * np.eye(3)[axis], half + 0.05))
            if np.isfinite(free):
                recess[side, axis] = middle[axis] + sign * max(free + 0.004, 0.3 * half)
    if site.is_symmetric:
        recess[:, 0] = site.middle + np.abs(recess[:, 0] - site.middle).max() * np.array([-1, 1])
    return recess


def let_in(site: Site, recess: np.ndarray, pieces: list[Piece]) -> list[Piece]:
    """The new hub, the old one up to its underside, and above that the old one's walls around the recess."""
    site.remarks.append("let into the old base")
    inlay = _relief_of(site, pieces)
    level = min(float(np.quantile(inlay.bottom[inlay.rim(8)], 0.9)) + 0.002, site.levels[1] - 0.012)
    edge = inlay.covered & inlay.rim(2)
    gaps = ndimage.minimum_filter(inlay.bottom, 3)[edge] - level
    if (gaps > _GAP).mean() > 0.05 or level > site.levels[1] - 0.7 * _PAD:
        level = min(level, site.levels[1] - _PAD)
        pieces = _padded(site, pieces, level)
    old = Piece(site.host.closed([site.hub]), [])
    above, walls, between = old.behind(Plane(-UP, -level)), [], list[Plane]()
    for axis, side, sign in ((0, 0, -1), (0, 1, 1), (2, 0, -1), (2, 1, 1)):
        outwards, edge = sign * np.eye(3)[axis], recess[side, axis]
        if above and sign * (site.hubs[1][side, axis] - edge) > 0.03:
            walls.append(above.behind(*between, Plane(-outwards, -sign * edge)))
            between += [Plane(outwards, sign * edge)] * (axis == 0)
    below = old.behind(Plane(UP, level))
    return [piece for piece in (*pieces, below and scribed(below, inlay, 1, 0.01), *walls) if piece]


def down_to_rails(site: Site, pieces: list[Piece]) -> list[Piece]:
    """Pads a slab that would hover over a level frame, such as the old one lay on."""
    joints = [j for name, _, some in site.neighbours if site.host.stands_on([name], site.hub) for j in some]
    rails = [some_of(joint.points, 60) for joint in joints if joint.width > 1.5 * POST and not joint.is_cut]
    points = np.concatenate([np.empty((0, 3)), *rails])
    if not len(points) or np.ptp(points[:, 1]) > 2 * FRAME:
        return pieces
    gaps = cast([piece.skin for piece in pieces], points - _PAD * UP, UP, 3 * _PAD) - _PAD
    if np.isfinite(gaps).mean() < 0.5 or np.median(gaps[np.isfinite(gaps)]) < 3 * _GAP:
        return pieces
    return _padded(site, pieces, float(np.median(points[:, 1])))


def _relief_of(site: Site, pieces: list[Piece]) -> Relief:
    return Relief(Skin.of([patch for piece in pieces for patch in piece.parts.get(site.donor_hub, ())]))


def _padded(site: Site, pieces: list[Piece], level: float) -> list[Piece]:
    """Arms or a back that come with the slab keep their gaps."""
    site.remarks.append("padded")
    return [piece.extended(padding(piece, site.donor_hub, level)) for piece in pieces]
