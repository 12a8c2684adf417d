"""Where the feet of a set of legs stand: far enough apart to be firm, and no further out than they stood."""

import dataclasses

import numpy as np
from scipy import spatial

from dc_tf.fitting.anatomy import UP
from dc_tf.fitting.joints import POST, Joint
from dc_tf.fitting.pieces import Piece, box_of
from dc_tf.fitting.sites import Lean, Site, joints_of, span_of
from dc_tf.fitting.skins import SPACING, some_of
from dc_tf.fitting.stretching import Stretch, is_round
from dc_tf.fitting.tenons import dowel
from dc_tf.geometry.patches import box_around, norm
from dc_tf.geometry.topology import components_of

STEADY = 0.72  # The share of a slab that its feet should span.
_TALL = 0.5  # Or the share of their height, if that is more.
_SPLAY = 0.25  # The most that legs are sloped to get there.
_COLUMN = 0.055  # The radius of one that a base lacked, as a share of its breadth.
_PROUD = 0.03  # Feet may always stand so far out past the slab.


def feet_of(pieces: list[Piece]) -> np.ndarray:
    """The samples [N, 3] of their lowest fifth."""
    points = np.concatenate([piece.skin.points for piece in pieces])
    return points[points[:, 1] <= points[:, 1].min() + 0.2 * np.ptp(points[:, 1])]


def rocks(pieces: list[Piece]) -> bool:
    """Whether they touch the floor only about the middle of their length."""
    points = np.concatenate([piece.skin.points for piece in pieces])
    soles = points[points[:, 1] <= points[:, 1].min() + 0.03, 2]
    return bool(np.ptp(soles) < 0.7 * np.ptp(points[:, 2]))


def is_pedestal(site: Site) -> bool:
    """Whether it is one piece with a round foot, or one in the middle that is alike from all four sides."""
    if len(site.given) > 1 or not site.reliefs:
        return False
    (piece,) = site.given
    if is_round(feet_of([piece]), 1, 1.3) or (len(piece.joints) > 1 and column_of(piece)):
        return True
    middle, tops = piece.box.mean(axis=0), np.ptp(span_of(piece.joints), axis=0)
    turned = middle + (some_of(piece.skin.points, 300) - middle)[:, ::-1] * (-1, 1, 1)
    is_alike = np.isfinite(piece.skin.distances(turned, 1.5 * SPACING)).mean() > 0.93
    return bool(is_alike and (tops < 0.7 * np.ptp(site.hubs[0], axis=0))[::2].all())


def column_of(piece: Piece) -> list[Joint]:
    """The joints on top of a post in its middle, if any others are only where spokes brushed a low body."""
    highest = [joint for joint in piece.joints if joint.box[1, 1] > piece.box[1, 1] - 0.02]
    offsets = [joint.box - piece.box.mean(axis=0) for joint in highest]
    return highest if all(np.abs(each[:, ::2]).max() < POST / 2 for each in offsets) else []


def is_bare_star(piece: Piece) -> bool:
    """Whether it is a flat base with no column to lengthen, so that its feet would grow instead."""
    points, sizes = piece.skin.points, np.ptp(piece.box, axis=0)
    is_outer = norm((points - piece.box.mean(axis=0))[:, ::2]) > 0.1 * sizes[::2].max()
    is_flat = sizes[1] < 0.3 * sizes[::2].min() and bool(column_of(piece))
    is_flat &= all(patch.faces is not None for patch in piece.patches)  # Points can be given no rod.
    return bool(is_flat and points[is_outer, 1].max(initial=-np.inf) > piece.box[1, 1] - 0.25 * sizes[1])


def with_column(piece: Piece, rise: float) -> Piece:
    """A round one, from within its one joint up to where that should be."""
    (joint,), sizes = piece.joints, np.ptp(piece.box, axis=0)
    let_in = np.array([0, 0.3 * sizes[1], 0])
    column = dowel(piece, joint.centre - let_in, let_in + rise * UP, _COLUMN * sizes[::2].max())
    raised = dataclasses.replace(joint, points=joint.points + rise * UP, lid=joint.lid[:0])
    return Piece(piece.extended(column).parts, [raised])


def steadied(site: Site, pieces: list[Piece]) -> list[Piece]:
    """Splays legs whose feet are too far under the hub, and draws in those that a fit has pushed far out."""
    feet, tops, own = box_around(feet_of(pieces)), span_of(joints_of(pieces)), box_around(feet_of(site.given))
    (mine, hub), outwards = site.hubs, np.array([[-1], [1]])
    height = tops[0, 1] - feet[0, 1]
    least = outwards * hub.mean(axis=0) + np.maximum(STEADY * np.ptp(hub, axis=0), _TALL * height) / 2
    overhangs = site.scales[-1] * (outwards * (own - mine)).clip(0)
    most = np.maximum(outwards * hub + overhangs, outwards * tops) + _PROUD
    if np.ptp(tops[:, 2]) < 0.4 * np.ptp(feet[:, 2]) and np.ptp(tops[:, 0]) > 0.4 * np.ptp(feet[:, 0]):
        pieces = _with_runners_within(site, pieces, feet[:, 2], tops[:, 2].mean(), (outwards * most)[:, 2])
    splays = outwards * ((outwards * feet).clip(least, np.maximum(least, most)) - outwards * feet)
    splays = splays.clip(-_SPLAY * height, _SPLAY * height) * (
        np.ptp(tops, axis=0) > 0.4 * np.ptp(feet, axis=0)
    )
    if height < 0.1 or len(joints_of(pieces)) < 3 or np.abs(splays[:, ::2]).max() < 0.015:
        return pieces
    site.remarks.append("splayed" if (outwards * splays)[:, ::2].sum() > 0 else "feet drawn in")

    def splayed(points: np.ndarray) -> np.ndarray:
        across = ((points - feet[0]) / np.ptp(feet, axis=0).clip(1e-3)).clip(0.1, 0.9) * 1.25 - 0.125
        down = ((tops[0, 1] - points[:, 1:2]) / height).clip(0)
        return points + down * (splays[0] + across * (splays[1] - splays[0])) * (1, 0, 1)

    return [piece.moved(splayed) for piece in pieces]


def _with_runners_within(
    site: Site, pieces: list[Piece], feet: np.ndarray, posts: float, limits: np.ndarray
) -> list[Piece]:
    """Shortens a cantilever's runners, from its posts on, until their ends [2] are within limits [2]."""
    far = int(np.abs(feet - posts).argmax())
    growth = (limits[far] - posts) / (feet[far] - posts)
    if not 0.4 < growth < 0.95 or abs(feet[1 - far] - posts) > 0.3 * np.ptp(feet):
        return pieces
    start = posts + np.sign(feet[far] - posts) * 0.02
    return site.spread(pieces, 2, np.sort([start, feet[far]]), np.sort([start, limits[far]]))


def is_curved(piece: Piece) -> bool:
    """Whether it is one leg that bends, as a cabriole does. An uneven squeeze would make it a zigzag."""
    points = piece.skin.points
    if np.ptp(piece.box, axis=0)[::2].max() > 1.5 * POST or len(piece.joints) > 1:
        return False
    bands = np.array_split(points[np.argsort(points[:, 1])], 8)[1:-1]
    middles = np.array([box_around(band).mean(axis=0) for band in bands])
    line = np.c_[middles[:, 1], np.ones(len(middles))]
    return bool(norm(middles - line @ np.linalg.lstsq(line, middles)[0]).max() > 0.005)


def lengthened(piece: Piece, stretch: Stretch) -> Piece:
    """Legs under a stretch of their height. Slanting ones stay straight, though it is uneven."""
    if (slants := _slants(piece)) is None:
        return piece.moved(stretch)
    (low, high), (floor, top) = stretch.before[[0, -1]], stretch.after[[0, -1]]

    def straightened(points: np.ndarray) -> np.ndarray:
        before, after = (
            (points[:, 1:2] - low) / (high - low),
            (stretch(points)[:, 1:2] - floor) / (top - floor),
        )
        return points + slants(points) * (after.clip(0, 1) - before.clip(0, 1))

    return piece.moved(straightened).moved(stretch)


def as_splayed(piece: Piece, growth: float) -> Piece:
    """Moves the feet of legs that have grown by a factor, so that they slant as they did."""
    if (slants := _slants(piece)) is None:
        return piece
    low, high = piece.box[0, 1], min(joint.centre[1] for joint in piece.joints)
    return piece.moved(
        lambda some: some + (1 - growth) * slants(some) * ((high - some[:, 1:2]) / (high - low)).clip(0, 1)
    )


def _slants(piece: Piece) -> Lean | None:
    """How far each leg would move sideways from its foot to its top, if it ran straight on.

    Runners, a star and upright legs have none.
    """
    points, low = piece.skin.points, piece.box[0, 1]
    shares = (points[:, 1] - low) / max(min(joint.centre[1] for joint in piece.joints) - low, 1e-6)
    soles = points[shares < 0.1] * (1, 0, 1)
    foot = components_of(spatial.KDTree(soles).query_pairs(3 * SPACING, output_type="ndarray"), len(soles))
    feet = [soles[foot == i] for i in np.unique(foot)]
    if not feet or any(np.ptp(each, axis=0).max() > POST for each in feet):
        return None
    places, waist = np.array([each.mean(axis=0) for each in feet]), points[np.abs(shares - 0.65) < 0.1]
    if not len(waist) or (len(feet) > 1 and np.ptp(waist, axis=0)[::2].max() < POST):  # It has a column.
        return None
    for share in (0.75, 0.6, 0.45, 0.3):  # The first at which there are no rungs.
        band = points[np.abs(shares - share) < 0.04] * (1, 0, 1)
        nearest = norm(band[:, None] - places).argmin(axis=1)
        shins = [band[nearest == i] for i in range(len(feet))]
        if all(len(shin) and np.ptp(shin, axis=0).max() < 0.7 * POST for shin in shins):
            ways = ([shin.mean(axis=0) for shin in shins] - places) / (share - 0.05)
            return (
                Lean(places + ways, ways) if 0.02 < norm(ways).max() < 0.8 * np.ptp(piece.box[:, 1]) else None
            )
    return None


def completed(site: Site, pieces: list[Piece], middle: np.ndarray) -> list[Piece]:
    """Legs that held up only one end of their own slab, and a second set for the other end."""
    if site.rings or not site.reliefs:
        return pieces
    is_propped = site.old and min(skin.box[0, 1] for skin in site.targets) < site.host.floor + 0.01
    ends = (box_of(pieces)[:, 2] - middle[2]) / np.ptp(site.hubs[0][:, 2]) / site.scales[-1]
    if is_propped or ends.prod() < 0 or np.abs(ends).min() < 0.15:
        return pieces
    site.remarks.append("doubled")
    return pieces + [piece.turned(np.diag([-1.0, 1, -1]), middle) for piece in pieces]
