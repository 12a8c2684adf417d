"""Lays a new slab, such as a seat or a table's top, where the old one lay.

It takes the old one's outline, level and slope, and grows until every neighbour has it to hold on to. A
thick one may leave a base for it (`bases`).
"""

import numpy as np

from dc_tf.fitting.anatomy import UP
from dc_tf.fitting.bases import FRAME, down_to_rails, for_the_cushion, let_in, needs_frame, recess_in
from dc_tf.fitting.cloth import board, is_cloth
from dc_tf.fitting.contouring import contoured, is_wavy
from dc_tf.fitting.joints import POST, Joint
from dc_tf.fitting.pieces import Piece, box_of
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.reliefs import Relief
from dc_tf.fitting.sites import Site, joints_of
from dc_tf.fitting.skins import cast, some_of
from dc_tf.fitting.stretching import Grain, is_round
from dc_tf.fitting.walls import within_walls
from dc_tf.geometry.patches import norm

_THICKER = 0.05  # By how much it may be thicker than the old one.
_BLOCK = 0.11  # An old one that is thicker by more than this stays as a base.
_LIFT = 0.05  # The most that it is raised, as a share of its height.
_SLACK = 0.04  # Of that too: how far its middle may be from the old one's.
_GROWTH = 0.2  # The most that a side moves out to reach a neighbour, as a share of the breadth.
_MARGIN = 0.012  # Between a post and the edge, which may be rounded.
_SWALLOWED = 0.3  # The share of the legs' height that a thicker slab may hide.
_OUTWARDS = np.array([[-1.0], [1.0]])


def lay(site: Site) -> list[Piece]:
    assert site.reliefs
    theirs, pieces = site.reliefs[1], site.given
    mine = site.donor.given_relief(site.names, site.donor_hub)
    box, goal = _box(mine), _box(theirs)
    is_disc = is_round(mine.core_points, 1)
    scale = _scale(box, goal, is_disc)
    stood = site.hub_stood
    underside = site.host.floor if stood else _underside(theirs)
    rim = theirs.rim(4)
    usual = site.host.floor if stood else np.quantile(theirs.bottom[theirs.core], 0.25)
    spare = (goal[1, 1] - usual) - scale * (box[1, 1] - _underside(mine))
    depths = theirs.top - theirs.bottom
    is_deep = max(np.median(depths[rim]), 0.75 * np.quantile(depths[theirs.core], 0.35)) > _BLOCK
    is_inlaid = spare > _BLOCK and (stood or is_deep)
    is_solid = np.median((mine.top - mine.bottom)[mine.core]) > 0.35 * np.ptp(box_of(site.given)[:, 1])
    if (
        is_solid
        and not is_disc
        and np.quantile(mine.bottom[mine.rim(4)], 0.9) < box[0, 1] + 0.8 * np.ptp(box[:, 1])  # It lies flat.
        and (spare > FRAME or abs(mine.slope) < 0.08)
        and (swapped := for_the_cushion(site, box))
    ):
        return swapped
    # A frame meets a dished sheet at its edge, which is higher than its underside.
    dish = 0.0 if is_solid else max(np.median(mine.bottom[mine.rim(4)]) - box[0, 1], 0)
    at_edge = box + np.outer((dish, 0), UP)
    is_inlaid |= spare + scale * dish > FRAME and needs_frame(site, mine, at_edge, goal, scale)
    if is_inlaid:
        goal = recess = recess_in(site, goal)
    else:
        goal = _encircling(site, goal) if is_disc else _reaching(site, mine, box, goal)
    scale = _scale(box, goal, is_disc, is_inlaid)

    start, end = box.mean(axis=0), goal.mean(axis=0)
    # The two tops lie level, unless a dish or a dome would then change the height that one sits at.
    slack = _SLACK * (site.levels[1] - site.host.floor)
    change = goal[1, 1] + scale * (site.levels[0] - box[1, 1]) - site.levels[1]
    start[1], end[1] = box[1, 1], goal[1, 1] - (change - np.clip(change, -slack, slack)) * (not is_inlaid)
    pieces, box = site.scaled(scale, start, end), (box - start) * scale + end
    for axis in () if is_disc else (0, 2):
        pieces = site.spread(pieces, axis, box[:, axis], goal[:, axis], evenly=True)
    if is_cloth(mine) and not is_inlaid and any(boards := [board(p, site.donor_hub) for p in pieces]):
        site.remarks.append("backed")
        pieces = [piece.extended(each) for piece, each in zip(pieces, boards, strict=True)]
    if is_wavy(mine) or (is_wavy(theirs) and not is_inlaid and not stood):
        site.remarks.append("bent to the old one's curve")
        pieces = within_walls(site, contoured(pieces, theirs, site.levels[1]))
        return let_in(site, recess, pieces) if is_inlaid else pieces
    own_slope = mine.fall * np.ptp(box[:, 2]) / np.ptp(goal[:, 2])
    is_thin = max(np.ptp(box[:, 1]), np.ptp(goal[:, 1])) < 0.25
    tilt = np.clip(0.75 * max(theirs.fall, 0) * (not is_inlaid) - own_slope, -0.3, 0.3)
    tilt *= is_thin and not stood and not -0.11 < tilt < 0.06
    if tilt:
        site.remarks.append(f"tilted {np.degrees(np.arctan(abs(tilt))):.0f}°")
        pieces = [p.moved(lambda points: points + np.outer(points[:, 2] - end[2], tilt * UP)) for p in pieces]
    hollow = (np.quantile(mine.top[mine.core & mine.covered], 0.15) - start[1]) * scale + end[1]
    hollow = max(hollow - abs(tilt + own_slope) * np.ptp(goal[:, 2]) / 3, end[1] - 0.07)
    if is_inlaid:
        pieces = _as_thick(site, pieces, hollow, goal[1, 1] - 0.14, np.inf)
        return let_in(site, recess, within_walls(site, pieces))
    lowest = max(min(min(goal[0, 1], underside) - _THICKER, end[1] - 0.13), site.host.floor)
    lowest = max(lowest, underside - _SWALLOWED * (underside - site.host.floor))
    pieces = _as_thick(
        site, pieces, hollow, lowest, site.host.floor if stood else _rail(site) if is_solid else np.inf
    )
    return within_walls(site, pieces if stood else down_to_rails(site, _clear_of_legs(site, pieces)))


def _box(slab: Relief) -> np.ndarray:
    """From its underside to the usual height of its top."""
    heights = np.quantile(slab.bottom[slab.core], 0.03), np.median(slab.top[slab.covered])
    return np.insert(slab.span, 1, heights, axis=1)


def _underside(slab: Relief) -> float:
    return float(np.quantile(slab.bottom[slab.core], 0.12))


def _scale(box: np.ndarray, goal: np.ndarray, is_disc: bool, within: bool = False) -> float:
    ratios = np.ptp(goal, axis=0)[::2] / np.ptp(box, axis=0)[::2]
    return float((ratios.min() if within else ratios.max()) if is_disc else np.sqrt(ratios.prod()))


def _encircling(site: Site, goal: np.ndarray) -> np.ndarray:
    """The box of the disc that covers the old slab's length, and the sockets at its corners."""
    middle, radius = goal.mean(axis=0), np.ptp(goal, axis=0)[::2].max() / 2
    reaches = [
        np.quantile(norm((j.points - middle)[:, ::2]), 0.97 if j.direction[1] > 0.5 else _share_to_cover(j))
        for _, _, joints in site.neighbours
        for j in joints
    ]
    radius = np.clip(max(reaches, default=0) + _MARGIN, radius, 1.5 * radius)  # A square needs √2.
    return np.where((True, False, True), middle + _OUTWARDS * radius, goal)


def _reaching(site: Site, slab: Relief, box: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """The goal, with each side moved out as far as the new outline falls short of the sockets there."""
    joints = [joint for _, _, some in site.neighbours for joint in some]
    limits = goal + _OUTWARDS * _GROWTH * np.ptp(goal, axis=0) * (1, 0, 1)
    needs = [(some_of(j.points, 40), _share_to_cover(j)) for j in joints]
    feet = [j.points for j in joints if j.width > 2 * POST and j.direction[1] < -0.6]
    needs += [(foot[[end(foot[:, 0])]], 0.8) for foot in feet for end in (np.argmin, np.argmax)]
    for _ in range(4):
        middle, growth = goal.mean(axis=0), np.zeros((2, 3))
        ratios = np.ptp(goal, axis=0).clip(1e-6) / np.ptp(box, axis=0).clip(1e-6)
        for points, share in needs:
            own = (points - middle) / ratios + box.mean(axis=0)
            outside = slab.outside(own)
            one = np.argsort(outside)[[int(share * len(own))]]
            way = (
                (outside[one] + (_MARGIN if share > 0.8 else 0.003)).clip(0)
                * slab.outwards(own[one])
                * ratios
            )[0]
            for axis in (0, 2):
                side = int(way[axis] > 0)
                growth[side, axis] = max(growth[side, axis], abs(way[axis]))
        growth[:, 0] = growth[:, 0].max() if site.is_symmetric else growth[:, 0]
        goal = (goal + _OUTWARDS * growth).clip(*limits)
    return goal


def _share_to_cover(joint: Joint) -> float:
    """What stands on the slab or under it, or was sawn from it, is covered. Anything else is only met."""
    if joint.is_cut and joint.width > POST:
        return 0.79
    return 0.3 if abs(joint.direction[1]) < 0.6 else 0.9 if joint.width < POST else 0.55


def _as_thick(site: Site, pieces: list[Piece], hollow: float, lowest: float, highest: float) -> list[Piece]:
    """With their underside between two heights. They change only below the `hollow` of their top."""
    bottom = box_of(pieces)[0, 1]
    top = max(hollow, bottom + 0.002)
    goal = min(max(bottom, min(lowest, top - 0.02)), highest)
    if goal > bottom:
        grain = Grain([patch for piece in pieces for patch in piece.patches], 1, bottom, top)
        if grain.shortest > 1.4 * (top - goal):
            site.remarks.append("trimmed below")
            return [kept for piece in pieces if (kept := piece.behind(Plane(-UP, -goal)))] or pieces
    return site.spread(pieces, 1, np.array([bottom, top]), np.array([goal, top]))


def _rail(site: Site) -> float:
    """The height of a frame that the hub must lie on, as it has no ends to lengthen. Else infinity."""
    joints = [j for name, _, some in site.neighbours if site.host.stands_on([name], site.hub) for j in some]
    tops = [
        np.median(joint.points[:, 1])
        for joint in joints
        if not joint.is_cut and (joint.width > POST or joint.direction[1] < 0.5)
    ]
    return float(min(tops, default=np.inf))


def _clear_of_legs(site: Site, pieces: list[Piece]) -> list[Piece]:
    """Raises the hub a little if what it stands on would show through its top."""
    names = [name for name in site.kept if site.host.stands_on([name], site.hub)]
    points = np.concatenate([np.empty((0, 3)), *(site.host.skin(name).points for name in names)])
    points = some_of(points[points[:, 1] > site.levels[1] - 0.06], 120)
    for joint in joints_of(site.host.pieces(names)) if names else ():
        if joint.is_cut and joint.width < POST and joint.share_with([site.hub]) < 0.9:
            points = points[norm(points - joint.centre) > POST / 2]  # It runs on as an arm, and may show.
    if not len(points):
        return pieces
    drops = cast([piece.skin for piece in pieces], points + 0.1 * UP, -UP, 0.14) - 0.1
    lift = min(drops[np.isfinite(drops)].max(initial=-1) + 0.005, _LIFT * (site.levels[1] - site.host.floor))
    return [piece.shifted(lift * UP) for piece in pieces] if lift > 0.005 else pieces
