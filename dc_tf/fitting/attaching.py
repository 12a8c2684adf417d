"""Fits a part that the hub carries, such as a back, arms, wings or a shade."""

import numpy as np

from dc_tf.fitting.anatomy import UP
from dc_tf.fitting.joints import POST, Joint
from dc_tf.fitting.mounting import is_mounted, mount
from dc_tf.fitting.pieces import Piece, box_of
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.reaching import reaching
from dc_tf.fitting.sites import Lean, Site, joints_of, span_of
from dc_tf.fitting.skins import Skin, cast, some_of, ways_to
from dc_tf.geometry.patches import norm

_OVERLAP = 0.002
_LONG = 0.06  # A post that falls short by more than this is lengthened, and its piece is not bent.
_SINKING = 0.035  # The furthest that a wide joint is pressed in, to close the gaps along it.


def attach(site: Site) -> list[Piece]:
    if site.rings:
        mine, theirs = site.rings
        pieces = site.scaled(site.scale, mine.centre, theirs.centre)
        return _seated(site, pieces)
    if is_mounted(site):
        return mount(site, _scale(site))
    pieces = _seated(site, _placed(site))
    return _trimmed(site, reaching(site, pieces) if site.reliefs and site.is_pair else pieces)


def _scale(site: Site) -> float:
    """The site's, but the part should not dwarf the old one, nor vanish beside it."""
    if not site.old:
        return site.scale
    old, new = (np.ptp(box_of(pieces), axis=0).clip(1e-6) for pieces in (site.old, site.given))
    ratio, tallest = old.max() / new.max(), (1.6 * old[1] + 0.1) / new[1]
    wanted = min(np.clip(site.scale, 0.75 * ratio, 1.25 * ratio), tallest)
    return float(np.clip(max(wanted, 0.6 * old[1] / new[1]), 0.7 * site.scale, 1.3 * site.scale))


def _root(joints: list[Joint], hub: str) -> np.ndarray:
    """The box of where some joints touched the hub, or else of them all."""
    return span_of(
        [joint.select(joint.partners == hub) for joint in joints if hub in joint.partners] or joints
    )


def _placed(site: Site) -> list[Piece]:
    """The pieces as they lay against their own hub, or in the old part's socket where that is much alike."""
    (mine, theirs), scale = site.hubs, _scale(site)
    root = _root(joints_of(site.given), site.donor_hub)
    socket = _root(site.sockets, site.hub) if site.sockets else None
    shares = (root - mine[0]) / np.ptp(mine, axis=0).clip(1e-6)
    goal = theirs[0] + shares.clip(0, 1) * np.ptp(theirs, axis=0) + scale * (root - root.clip(*mine))
    is_wide = np.ptp(shares, axis=0) > 0.45

    for axis in (0, 2):
        extent = np.ptp(theirs[:, axis])
        if socket is None or (np.ptp(socket[:, axis]) > 0.45 * extent) != is_wide[axis]:
            continue
        is_outside = not is_wide[axis] and np.abs(shares[:, axis].mean() - 0.5) > 0.47
        if (
            np.abs(socket[:, axis] - goal[:, axis]).max() < (0.12 if is_wide[axis] else 0.3) * extent
            and not is_outside
        ):
            goal[:, axis] = socket[:, axis]
    start, end = root.mean(axis=0), goal.mean(axis=0)
    if site.is_symmetric:
        start[0], end[0] = mine[:, 0].mean(), site.middle
        root[:, 0], goal[:, 0] = (
            at[0] + np.ptp(box[:, 0]) * np.array([-0.5, 0.5]) for at, box in ((start, root), (end, goal))
        )
    box = box_of(site.given)
    if box[1, 1] - site.levels[0] > 0.25 * np.ptp(box[:, 1]):
        start[1], end[1] = site.levels

    pieces = site.scaled(scale, start, end)
    for axis in (0, 2):
        if is_wide[axis]:
            pieces = site.spread(
                pieces, axis, (root[:, axis] - start[axis]) * scale + end[axis], goal[:, axis]
            )
    return pieces


def _trimmed(site: Site, pieces: list[Piece]) -> list[Piece]:
    """Saws off what would hang well below the hub, if it did not in the donor, or go through the floor."""
    lowest = min(site.hubs[1][0, 1], *(piece.box[0, 1] for piece in site.old), np.inf)
    hung = site.scales[-1] * max(site.hubs[0][0, 1] - box_of(site.given)[0, 1], 0)
    stands = min(skin.box[0, 1] for skin in site.targets) < site.host.floor + 1e-3
    floor = site.host.floor if stands else -np.inf
    limit = max(lowest - hung * (hung > 0.02), floor)
    if box_of(pieces)[0, 1] > max(limit - 0.03, floor - 1e-6):
        return pieces
    site.remarks.append("trimmed below")
    return [piece.trimmed(Plane(-UP, -limit)) for piece in pieces]


def _seated(site: Site, pieces: list[Piece]) -> list[Piece]:
    """Moves each piece to its own sockets, or to the surfaces that its joints should meet."""
    firm = site.donor.bearers(site.names, site.donor_hub)
    held = [
        [j for j in piece.joints if j.share_with(firm) > 0.2 or j.is_foot] or list(piece.joints)
        for piece in pieces
    ]
    joints = [joint for some in held for joint in some]
    if not joints:
        return pieces
    offsets = np.array([_offset(site, joint, joints) for joint in joints])
    offsets = site.evened(np.array([joint.centre for joint in joints]), offsets)

    seated = []
    for piece, some, own in zip(
        pieces, held, np.split(offsets, np.cumsum([len(h) for h in held])), strict=False
    ):
        found = np.isfinite(own).all(axis=1)
        if found.any():
            lean = Lean(np.array([joint.centre for joint in some])[found], own[found])
            piece = piece.moved(lean.move)
        seated.append(piece)
    return seated


def _offset(site: Site, joint: Joint, rivals: list[Joint]) -> np.ndarray:
    """How far a joint must move, or NaN if there is nothing for it to meet."""
    names, counts = np.unique(joint.partners, return_counts=True)
    partner = (
        site.hub if joint.share_with([site.donor_hub]) > 0.2 or joint.is_foot else str(names[counts.argmax()])
    )
    targets = [site.host.skin(partner)] if partner in site.kept else site.targets
    points = some_of(joint.points, 48)
    socket = site.rings[1] if site.rings else site.socket_for(joint, rivals)
    if socket and (site.rings or (socket.is_cut and socket.direction @ joint.direction > 0.5)):
        offset = socket.centre - joint.centre
    else:
        offset = np.zeros(3)
        for _ in range(4):
            ways = ways_to(targets, points + offset, 0.2 if partner == site.hub else 0.15)
            distances = norm(ways)
            if not np.isfinite(distances).any():
                return np.full(3, np.nan)
            # Much of a wide joint may have no counterpart.
            enough = np.quantile(distances[np.isfinite(distances)], 0.9 if joint.width < POST else 0.5)
            offset = offset + ways[distances <= enough].mean(axis=0)
        if joint.is_foot and -offset[1] > _LONG and len(rivals) > len(site.given):
            return offset * (1, 0, 1)  # It will be lengthened.
    return offset + joint.direction * _sinking(targets, points + offset, joint.direction)


def _sinking(targets: list[Skin], points: np.ndarray, direction: np.ndarray) -> float:
    """How far an end must go on for nearly all of it to be in contact."""
    if not direction.any():
        return 0.0
    gaps = cast(targets, points - _SINKING * direction, direction, 2 * _SINKING) - _SINKING
    gaps = gaps[np.isfinite(gaps)]
    return float(max(np.quantile(gaps, 0.7), 0) + _OVERLAP) if len(gaps) else 0.0
