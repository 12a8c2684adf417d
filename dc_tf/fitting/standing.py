"""Fits a part that a shape stands on, such as legs, a base or wheels, between the floor and the underside."""

from collections.abc import Sequence

import numpy as np
from scipy import spatial

from dc_tf.fitting.anatomy import UP, Anatomy
from dc_tf.fitting.dressing import dressed
from dc_tf.fitting.joints import POST, Joint
from dc_tf.fitting.pieces import Piece, box_of
from dc_tf.fitting.scribing import scribed
from dc_tf.fitting.sites import Lean, Site, joints_of, span_of
from dc_tf.fitting.skins import SPACING, cast
from dc_tf.fitting.stance import (
    STEADY,
    as_splayed,
    column_of,
    completed,
    feet_of,
    is_bare_star,
    is_curved,
    is_pedestal,
    lengthened,
    rocks,
    steadied,
    with_column,
)
from dc_tf.fitting.stretching import Grain, Stretch, is_round
from dc_tf.fitting.topping import cut_down, topped, with_tops
from dc_tf.fitting.tucking import tuck
from dc_tf.fitting.wheels import are_wheels, on_axles
from dc_tf.geometry.patches import box_around, norm, unit

_OVERLAP = 0.002
_INSET = 0.012
_RECESS = 0.11  # What lies no higher than this above the underside can bear a leg.
_UPRIGHT = 0.4  # A joint that points upwards by more than this is the top of a post.
_HIGHEST = 0.26  # Of the legs under a host that had none.
_SLANTED = 0.2  # Legs with a lesser share of upright length are stretched evenly.
_SMALLEST = 0.8  # Of its proper scale. Where a part would have to be smaller still, its top is sawn off.


def stand(site: Site) -> tuple[list[Piece], float]:
    """The pieces in place, and how far below the host's floor they reach."""
    if site.old and are_wheels(site.given):
        return on_axles(site), 0.0
    rest = [name for name in site.donor.parts if name not in site.names]
    mine, bearing = _underside(site.donor, rest, site.donor_hub), _underside(site.host, site.kept, site.hub)
    box, scale = box_of(site.given), site.scale
    patches = [patch for piece in site.given for patch in piece.patches]
    grain = Grain(patches, 1, box[0, 1], span_of(joints_of(site.given))[1, 1])
    shortest = grain.shortest
    is_slanted = (
        grain.free < _SLANTED * grain.length and len(joints_of(site.given)) > 2 and not rocks(site.given)
    )

    room, lift = float(np.quantile(bearing[:, 1], 0.2)) - site.host.floor, 0.0
    sole = np.concatenate([skin.points for skin in site.targets])
    sole = sole[sole[:, 1] < sole[:, 1].min() + _RECESS]
    lowest, is_broad = (
        min(skin.box[0, 1] for skin in site.targets) - site.host.floor,
        len(sole) > 0.3 * len(bearing),
    )
    feet, is_rigid = feet_of(site.given), is_pedestal(site)
    if is_rigid and room > 0:
        steady = STEADY * np.ptp(site.hubs[1], axis=0)[::2].min() / np.ptp(feet, axis=0).max().clip(1e-3)
        scale = max(scale, min(steady, 2.5 * scale, 1.8 * room / shortest))
    if not site.old or (lowest < 0.02 and is_broad):  # It stood by itself.
        room = lowest if is_broad else room
        if is_broad and np.median(bearing[:, 1]) > sole[:, 1].max():  # On a skirt, far below its underside.
            bearing = sole
        wanted = scale * (site.levels[0] - site.donor.floor) - (site.levels[1] - site.host.floor)
        own = scale * (box[1, 1] - box[0, 1])
        lift = max(min(max(min(max(wanted, 0.4 * own, scale * shortest), _HIGHEST), 0.1), own) - room, 0)
    elif room < scale * shortest:
        scale = max(room / shortest, _SMALLEST * scale)
    floor = site.host.floor - lift

    before, after = box_around(mine), box_around(bearing)
    start, end = before.mean(axis=0), after.mean(axis=0)
    start[0], end[0] = site.hubs[0][:, 0].mean(), site.middle
    if site.rings:
        start, end = (joint.centre.copy() for joint in site.rings)
    start[1], end[1] = box[0, 1], floor
    pieces = with_tops(
        topped(site, site.scaled(scale, start, end), (site.levels[0] - start[1]) * scale + floor)
    )

    if is_rigid:
        pieces = [Piece(piece.parts, column_of(piece) or piece.joints) for piece in pieces]
    if room + lift < 0.8 * scale * shortest:
        pieces = cut_down(site, pieces, floor + 1.1 * (room + lift))
    before = (before - start) * scale + end
    pieces = completed(site, pieces, before.mean(axis=0))
    for axis in (0, 2):
        span = _shoulders(pieces)[:, axis]
        if (
            np.ptp(span) > 0.4 * np.ptp(before[:, axis])
            and not site.rings
            and not (is_rigid and len(pieces) == 1)
        ):
            insets = ((span - before[:, axis]) * (1, -1)).clip(0.004, 0.3 * np.ptp(after[:, axis]))
            goal = after[:, axis] + (insets.mean() if axis == 0 and site.is_symmetric else insets) * np.array(
                [1, -1]
            )
            pieces = site.spread(pieces, axis, span, goal, evenly=is_slanted)
    pieces = _to_height(site, _to_sockets(site, pieces, floor, bearing), floor, bearing, is_slanted)
    if site.host.is_slab(site.hub):
        pieces = [dressed(piece, site.targets, 1) for piece in steadied(site, pieces)]
        pieces = [scribed(piece, site.host.relief(site.hub), 1, 0.01) for piece in pieces]
    return pieces, lift


def _shoulders(pieces: list[Piece]) -> np.ndarray:
    """The box of their joints, and of any bent tube that runs level with those before it turns down."""
    joints = joints_of(pieces)
    box, points = span_of(joints), np.concatenate([piece.skin.points for piece in pieces])
    if all(joint.direction[1] > _UPRIGHT for joint in joints):
        return box
    return box_around(np.concatenate([box, points[np.abs(points[:, 1] - box[0, 1]) < 0.03]]))


def _underside(shape: Anatomy, names: Sequence[str], hub: str) -> np.ndarray:
    """The samples [N, 3] of some parts that can be seen from below, and are about as low as the hub."""
    points = np.concatenate([shape.skin(name).points for name in names])
    cells = np.unique(np.floor(points[:, ::2] / (2 * SPACING)) @ (1, 4096), return_inverse=True)[1]
    lowest = np.full(cells.max() + 1, np.inf)
    np.minimum.at(lowest, cells, points[:, 1])
    box = shape.skin(hub).box
    points = points[points[:, 1] < lowest[cells] + 0.015]
    under = ((points[:, ::2] >= box[0, ::2]) & (points[:, ::2] <= box[1, ::2])).all(axis=1)
    usual = np.median(points[under if under.any() else slice(None), 1])
    low = points[:, 1] < usual + np.where(under, 0.6, 0.25) * _RECESS
    points = points[low]
    is_out = norm((points - points.clip(*box))[:, ::2]) > 0.01
    if is_out.any() and shape.is_slab(hub):  # A wire out there bears nothing.
        cells = np.unique(np.floor(points[:, ::2] / (2 * SPACING)), axis=0) + 0.5
        around = spatial.KDTree(cells).query_ball_point(points[:, ::2] / (2 * SPACING), 2, return_length=True)
        points = points[~is_out | (around > 6)]
    rows = np.unique(np.floor(points[:, 2] / (3 * SPACING)), return_inverse=True)[1]
    sides = np.outer((1, -1), np.full(rows.max() + 1, np.inf))
    np.minimum.at(sides[0], rows, points[:, 0])
    np.maximum.at(sides[1], rows, points[:, 0])
    widths = sides[1] - sides[0]
    return points[(widths >= 0.65 * np.median(widths))[rows]]  # A narrow tongue is no place for legs.


def _to_sockets(site: Site, pieces: list[Piece], floor: float, bearing: np.ndarray) -> list[Piece]:
    """Moves each joint across, into the old part's socket if there is one, and else until it is covered."""
    joints = joints_of(pieces)
    offsets = np.zeros((len(joints), 3))
    sockets = [
        site.socket_for(joint, joints, (0, 2)) if len(joints) > 2 and joint.direction[1] > _UPRIGHT else None
        for joint in joints
    ]
    sockets = [
        s if s and _can_bear(site, s, j, bearing) else None for s, j in zip(sockets, joints, strict=True)
    ]
    for joint, socket, offset in zip(joints, sockets, offsets, strict=True):
        outline, limit = joint.points, np.inf
        if socket and socket.width < POST and (socket.is_cut or all(sockets)):
            offset[::2] = _top_of(socket) - joint.centre[::2]
        else:  # It keeps clear of the edge, and of where a shell curves up.
            outline = outline + _INSET * unit((outline - joint.centre) * (1, 0, 1)) * (1, 0, 1)
            usual = np.quantile(bearing[:, 1], 0.75)
            limit = np.clip(site.levels[1] + 0.015, usual + 0.025, usual + 0.06)
        tree = spatial.KDTree(bearing[bearing[:, 1] < limit, ::2])
        is_socketed = socket and socket.is_cut and socket.width < POST and joint.width < socket.width + 0.03
        for _ in range(0 if is_socketed else 8):
            places = outline + offset
            bare = ~(_underside_at(site, places, floor, bearing) < limit)
            if bare.mean() < 0.04:
                break
            way = (tree.data[tree.query(places[bare, ::2])[1]] - places[bare, ::2]).mean(axis=0)
            inwards = tree.data.mean(axis=0) - places[:, ::2].mean(axis=0)
            offset[::2] += way + 0.002 * np.sign(inwards) * (np.abs(inwards) > 0.05)
        if joint.width < POST and len(joints) > 2:
            top = joint.centre + 1.25 * (joint.points - joint.centre) + offset
            offset += tuck(
                top, site.targets, 1, min(limit, _ceiling(bearing)), socket if is_socketed else None
            )
    offsets = site.evened(np.array([joint.centre for joint in joints]), offsets)

    moved = []
    for piece, own in zip(
        pieces, np.split(offsets, np.cumsum([len(p.joints) for p in pieces])), strict=False
    ):
        if len(own):
            places = np.array([joint.centre * (1, 0, 1) for joint in piece.joints])
            if site.is_symmetric and len(pieces) == 1:  # Its joints may not be, where tubes cross.
                places, own = np.r_[places, site.mirrored(places)], np.r_[own, own * (-1, 1, 1)]
            lean = Lean(places, own)
            is_rigid = len(pieces) == 1 and is_round(piece.skin.points, 1)
            piece = piece.shifted(own.mean(axis=0)) if is_rigid else piece.moved(lean.move)
        moved.append(piece)
    return moved


def _can_bear(site: Site, socket: Joint, joint: Joint, bearing: np.ndarray) -> bool:
    """Not if it is off the underside, or would take a corner's leg to the middle of the hub."""
    hub = site.hubs[1][:, 2]
    theirs, mine = (abs(each.centre[2] - hub.mean()) / max(np.ptp(hub), 1e-6) for each in (socket, joint))
    is_under = norm((bearing - socket.centre)[:, ::2]).min() < socket.width / 2 + 0.015
    return is_under and socket.box[0, 1] < _ceiling(bearing) and (theirs > 0.15 or mine < 0.25)


def _underside_at(site: Site, points: np.ndarray, floor: float, bearing: np.ndarray) -> np.ndarray:
    """The height [N] of the host over each point, or infinity if nothing low enough is there."""
    start = floor - 0.01
    return start + cast(site.targets, points * (1, 0, 1) + start * UP, UP, _ceiling(bearing) - start)


def _ceiling(bearing: np.ndarray) -> float:
    return float(np.quantile(bearing[:, 1], 0.9)) + _RECESS / 2


def _top_of(socket: Joint) -> np.ndarray:
    return box_around(socket.points[socket.points[:, 1] > socket.box[1, 1] - 0.015]).mean(axis=0)[::2]


def _to_height(
    site: Site, pieces: list[Piece], floor: float, bearing: np.ndarray, evenly: bool
) -> list[Piece]:
    """Lengthens or shortens each piece until its tops meet the real surface."""
    joints = joints_of(pieces)
    rises = np.array([_rise(site, joint, floor, bearing) for joint in joints])
    rises = site.evened(np.array([joint.centre for joint in joints]), rises)
    results, growths = [], []
    for piece, own in zip(pieces, np.split(rises, np.cumsum([len(p.joints) for p in pieces])), strict=False):
        if len(own):
            low, top = piece.box[0, 1], min(joint.box[0, 1] for joint in piece.joints) - 0.002
            rise = float(own[:, 1].mean())
            if low > floor + 0.03 or top - low < 0.005:  # It hangs from the underside.
                piece = piece.shifted(rise * UP)
            elif len(joints) == 1 and rise > 1.5 * (top - low) and is_bare_star(piece):
                site.remarks.append("given a column")
                piece = with_column(piece, rise)
            else:
                growths.append(max(top + rise - floor, 0.005) / (top - low))
                ends = floor + np.array([0, growths[-1] * (top - low)])
                if evenly or (growths[-1] < 1 and is_curved(piece)):
                    piece = lengthened(piece, Stretch(1, np.array([low, top]), ends))
                else:
                    piece = lengthened(piece, Grain(piece.patches, 1, low, top).onto(*ends))
                if len(joints) > 2 and not 0.9 < growths[-1] < 1.3:
                    piece = as_splayed(piece, min(growths[-1], 1.5))
            piece = _levelled(piece, own - rise * UP)
        results.append(piece)
    site.remark(1, float(np.mean(growths or [1])))
    return results


def _rise(site: Site, joint: Joint, floor: float, bearing: np.ndarray) -> np.ndarray:
    """How far a top must rise, as the middle of three numbers. The others are its slopes in x and z."""
    points = joint.points
    gaps = _underside_at(site, points, floor, bearing) - points[:, 1]
    if not np.isfinite(gaps).any():
        return UP * (bearing[norm((bearing - joint.centre)[:, ::2]).argmin(), 1] - joint.box[1, 1] + _OVERLAP)
    points, gaps = points[np.isfinite(gaps)], gaps[np.isfinite(gaps)]
    top = site.hubs[1][1, 1] + 0.01
    drops = site.host.skin(site.hub).cast(points * (1, 0, 1) + top * UP, -UP, top - floor)
    headroom = np.where(np.isfinite(drops), top - drops - points[:, 1], np.inf).min() - 0.004

    terms = (points - joint.centre) * (1, 0, 1) + UP
    plane = np.linalg.solve(terms.T @ terms + np.diag([1e-6, 0, 1e-6]), terms.T @ gaps)
    if len(gaps) > 5 and np.abs(terms @ plane - gaps).max() < 0.002 and np.abs(plane[::2]).max() < 0.8:
        return plane + UP * _OVERLAP / 2
    is_met = gaps < gaps.min() + 0.008
    if joint.width < POST and is_met.mean() > 0.4 and gaps[~is_met].min(initial=np.inf) > gaps.min() + 0.02:
        return UP * (gaps[is_met].max() + _OVERLAP)  # It is on a stump, and does not climb its sides.
    deepest = min(np.quantile(gaps, 0.9), gaps.min() + (_RECESS if np.ptp(points[:, 1]) < 0.012 else 0.01))
    return UP * max(min(deepest + _OVERLAP, headroom), gaps.min() + _OVERLAP / 2)


def _levelled(piece: Piece, rises: np.ndarray) -> Piece:
    """Gives each top the rest of its rise, and its slope. The feet stay on the floor."""
    if np.abs(rises).max() < 1e-4:
        return piece
    centres = np.array([joint.centre for joint in piece.joints])
    lean, low = Lean(centres * (1, 0, 1), rises * UP), piece.box[0, 1]
    height = max(min(joint.box[0, 1] for joint in piece.joints) - low, 1e-3)

    def move(points: np.ndarray) -> np.ndarray:
        moved = points + lean(points) * ((points[:, 1:2] - low) / height).clip(0, 1)
        for joint, rise in zip(piece.joints, rises, strict=True):
            offsets, depth = points - joint.centre, min(0.04, height / 2)
            fading = (2 - norm(offsets[:, ::2]) / (joint.width + 0.02)).clip(0, 1)
            fading *= (1 + (points[:, 1] - joint.box[0, 1] + 0.004) / depth).clip(0, 1)
            moved[:, 1] += fading * (
                np.einsum("ni,i->n", offsets, rise * (1, 0, 1)) + rise[1] - lean(joint.centre[None])[0, 1]
            )
        return moved

    return piece.moved(move)
