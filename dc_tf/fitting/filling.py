"""Fits a new hub, such as a seat, between parts that must stay where they are."""

import numpy as np

from dc_tf.fitting.anatomy import TALL, UP
from dc_tf.fitting.joints import POST
from dc_tf.fitting.pieces import Piece, box_of
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.sites import Site, joints_of
from dc_tf.fitting.skins import cast, some_of, ways_to
from dc_tf.fitting.stretching import is_round
from dc_tf.geometry.patches import norm

_THICKER, _THINNER = 0.04, 0.15  # By how much a flat hub may differ from the old one, and stay as it is.
_LIFT = 0.04  # The most that it is raised, as a share of its height.
_GROWTH = 0.16  # The most that a side moves out to reach a neighbour, as a share of the hub's breadth.


def fill(site: Site) -> list[Piece]:
    """The hub takes the old one's outline and level, and then grows until it reaches all its neighbours."""
    (mine, goal), levels = (box.copy() for box in site.hubs), site.levels
    mine[1, 1], goal[1, 1] = levels
    sizes, remarks = np.ptp(mine, axis=0).clip(1e-3), len(site.remarks)
    is_disc = is_round(site.donor.skin(site.donor_hub).points, 1)
    limits = goal + np.outer((-_GROWTH, _GROWTH), np.ptp(goal, axis=0))
    is_tall, underside = (
        np.ptp(goal[:, 1]) > TALL * np.ptp(goal, axis=0)[::2].max(),
        site.host.faces_of(site.hub)[0],
    )
    stood_on = all(skin.box[0, 1] > site.host.floor + 0.01 for skin in site.targets)
    goal[0, 1] = site.host.floor if stood_on else goal[0, 1]
    rail = _rail(site)
    for _ in range(3):
        del site.remarks[remarks:]
        ratios = np.ptp(goal, axis=0).clip(1e-3) / sizes
        scale = ratios[::2].max() if is_disc else np.exp(np.average(np.log(ratios[::2]), weights=sizes[::2]))
        scale = np.cbrt(scale**2 * ratios[1]) if is_tall and not is_disc else scale
        start, end = mine.mean(axis=0), goal.mean(axis=0)
        start[1], end[1] = levels
        pieces, box = site.scaled(float(scale), start, end), (mine - start) * scale + end
        for axis in () if is_disc else (0, 2):
            pieces = site.spread(pieces, axis, box[:, axis], goal[:, axis])
        bottom = max(min(box[0, 1], rail), goal[0, 1] - _THICKER, site.host.floor)
        if is_tall or stood_on or bottom > underside + _THINNER:
            bottom = goal[0, 1] if is_tall or stood_on else underside
        if np.ptp(box[:, 1]) > 1e-3:
            pieces = site.spread(pieces, 1, box[:, 1], np.array([min(bottom, levels[1] - 1e-3), levels[1]]))

        wider = _reaching(site, pieces, goal).clip(*limits)
        if np.abs(wider - goal).max() < 0.003:
            break
        goal = wider
    if box_of(pieces)[0, 1] < site.host.floor - 1e-4:
        pieces = [piece.trimmed(Plane(-UP, -site.host.floor)) for piece in pieces]
    return pieces if is_tall or stood_on else _clear_of_legs(site, pieces)


def _rail(site: Site) -> float:
    """The height of a frame that the hub must lie on, as it has no ends to lengthen. Else infinity."""
    legs = [name for name in site.kept if site.host.stands_on([name], site.hub)]
    joints = (
        [joint for joint in joints_of(site.host.pieces(legs)) if joint.share_with(site.names) > 0.3]
        if legs
        else []
    )
    tops = [
        np.quantile(joint.points[:, 1], 0.5) for joint in joints if joint.width > POST and not joint.is_cut
    ]
    return float(min(tops, default=np.inf))


def _clear_of_legs(site: Site, pieces: list[Piece]) -> list[Piece]:
    """Raises the hub a little if what it stands on would show through its top."""
    legs = [site.host.skin(name).points for name in site.kept if site.host.stands_on([name], site.hub)]
    points = np.concatenate([np.empty((0, 3)), *legs])
    points = some_of(points[points[:, 1] > site.levels[1] - 0.05], 120)
    if not len(points):
        return pieces
    drops = cast([piece.skin for piece in pieces], points + 0.1 * UP, -UP, 0.14) - 0.1
    lift = min(drops[np.isfinite(drops)].max(initial=-1) + 0.005, _LIFT * (site.levels[1] - site.host.floor))
    return [piece.shifted(lift * UP) for piece in pieces] if lift > 0.005 else pieces


def _reaching(site: Site, pieces: list[Piece], goal: np.ndarray) -> np.ndarray:
    """The box, with each side moved out as far as the sockets on that side lie beyond the new surface."""
    skins, middle, growth = [piece.skin for piece in pieces], goal.mean(axis=0), np.zeros((2, 3))
    low, high = box_of(pieces)[:, 1]
    for piece in site.host.pieces(site.kept):
        for joint in piece.joints:
            points = some_of(joint.points, 24).copy()
            if joint.direction[1] > 0.7:  # An end that points up can be lengthened, if the hub is above it.
                points[:, 1] = points[:, 1].clip(max(low, site.levels[1] - 0.03), high)
            ways = ways_to(skins, points, 0.2)
            distances = norm(ways)
            if joint.share_with(site.names) < 0.3 or not np.isfinite(distances).all():
                continue
            way = ways[np.argsort(distances)[len(ways) // 5]]
            for axis in (0, 2):
                outwards = joint.centre[axis] - middle[axis]
                if (
                    abs(outwards) > 0.2 * np.ptp(goal[:, axis])
                    and way[axis] * outwards < 0
                    and abs(way[axis]) > 0.002
                ):
                    growth[int(outwards > 0), axis] = max(
                        growth[int(outwards > 0), axis], 1.2 * abs(way[axis]) + 0.003
                    )
    growth[:, 0] = growth[:, 0].max() if site.is_symmetric else growth[:, 0]
    return goal + growth * [[-1], [1]]
