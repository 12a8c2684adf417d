"""Fits the parts of shapes that are a chain, such as lamps, vases, guitars and knives.

They have no slab to go by, and need not stand on anything. A part is an end, such as a shade or a base, or it
spans between two others, as a stem does. Its anchor at each is the middle of all that it touched.
"""

import numpy as np

from dc_tf.fitting.anatomy import UP, Anatomy
from dc_tf.fitting.joints import POST
from dc_tf.fitting.pieces import Piece, box_of
from dc_tf.fitting.sites import Site, joints_of
from dc_tf.fitting.stretching import Grain
from dc_tf.geometry.patches import box_around, norm, unit

_ASKEW = 0.985  # The cosine of an angle that is worth turning by.


def is_stacked(site: Site) -> bool:
    if not site.old or not joints_of(site.old):
        return False
    if site.reliefs:  # A broad shade may have been taken for the hub.
        return _is_slender(site.given) and _are_spans(site)
    if site.hub not in site.names and not all(map(_is_one, (site.given, site.old))):
        return False
    return _are_spans(site) or (site.hub not in site.names and all(_side(*each) for each in _both(site)))


def stack(site: Site) -> list[Piece]:
    return _span(site) if _are_spans(site) else _end(site)


def _both(site: Site) -> list[tuple[list[Piece], Anatomy, str]]:
    return [(site.given, site.donor, site.donor_hub), (site.old, site.host, site.hub)]


def _is_one(pieces: list[Piece]) -> bool:
    """Whether they are no pair or set of legs with nothing in the middle."""
    box = box_of(pieces)
    middle = box.mean(axis=0)[::2]
    central = [
        piece for piece in pieces if ((piece.box[0, ::2] <= middle) & (middle <= piece.box[1, ::2])).all()
    ]
    return bool(central or len(pieces) == 1)


def _is_slender(pieces: list[Piece]) -> bool:
    width, height, depth = np.ptp(box_of(pieces), axis=0)
    return bool(height > 4 * max(width, depth))


def _contacts(pieces: list[Piece]) -> dict[str, np.ndarray]:
    """The box of where they touch each other part."""
    joints = joints_of(pieces)
    points, partners = (np.concatenate([getattr(j, name) for j in joints]) for name in ("points", "partners"))
    return {str(name): box_around(points[partners == name]) for name in np.unique(partners)}


def _anchors(pieces: list[Piece]) -> np.ndarray:
    """Where they meet other parts [A, 3], from the lowest. A pole with one has its free end too."""
    anchors = [box.mean(axis=0) for box in _contacts(pieces).values()]
    if len(anchors) == 1 and _is_slender(pieces):
        points = np.concatenate([piece.skin.points for piece in pieces])
        rises = np.abs(points[:, 1] - anchors[0][1])
        anchors.append(box_around(points[rises > rises.max() - 0.01]).mean(axis=0))
    return np.array(sorted(anchors, key=lambda anchor: anchor[1]))


def _are_spans(site: Site) -> bool:
    """Whether the new part and the old run from end to end, and one of them has a neighbour at both."""

    def is_span(pieces: list[Piece]) -> bool:
        anchors, longest = _anchors(pieces), np.ptp(box_of(pieces), axis=0).max()
        way = anchors[-1] - anchors[0]
        steepness = 0.3 if sum(piece.skin.area for piece in pieces) < longest**2 else 0.96  # Only rods slant.
        return len(anchors) == 2 and bool(norm(way) > 0.55 * longest and way[1] > steepness * norm(way))

    both = site.given, site.old
    return any(len(_contacts(pieces)) == 2 for pieces in both) and all(map(is_span, both))


def _side(pieces: list[Piece], shape: Anatomy, hub: str) -> int:
    """1 for the top end of an upright hub, -1 for its bottom end, and else 0."""
    box, anchor = shape.skin(hub).box, box_around(np.concatenate([*_contacts(pieces).values()]))[:, 1].mean()
    sizes, middle = np.ptp(box, axis=0), box[:, 1].mean()
    if sizes[1] < 0.6 * sizes.max() or abs(anchor - middle) < 0.15 * sizes[1]:
        return 0
    beyond = box_of(pieces)[:, 1].mean() - middle
    return int(np.sign(beyond)) if abs(beyond) > 0.3 * sizes[1] else 0


def _end(site: Site) -> list[Piece]:
    """About as large as the old part, or with the same rim. One at the bottom ends where that did."""
    boxes = box_of(site.given), box_of(site.old)
    contacts = [box_around(np.concatenate([*_contacts(each).values()])) for each in (site.given, site.old)]
    own_side, side = (_side(*each) for each in _both(site))
    rims, widths = (np.ptp(each, axis=1)[:, ::2].max(axis=1) + 1e-3 for each in (contacts, boxes))
    has_rims = site.rings and (rims > 0.4 * widths).all()
    sizes = norm(np.ptp(boxes, axis=1)) + 1e-6
    scale = float(np.clip(rims[1] / rims[0], 0.2, 5) if has_rims else sizes[1] / sizes[0])
    start, end = (contact.mean(axis=0) for contact in contacts)
    if own_side != side:  # It hung and must now stand, or the other way about.
        start = np.array([boxes[0][:, 0].mean(), boxes[0][int(side < 0), 1], boxes[0][:, 2].mean()])
    is_caged = rims[1] > POST and not site.rings  # The hub holds it by several struts, which it must cover.
    if is_caged and side > 0:
        start[1], end[1] = boxes[0][0, 1], boxes[1][0, 1]
    if (
        side > 0 and (tip := site.host.skin(site.hub).box[1, 1]) < boxes[1][1, 1]
    ):  # It covers a bulb, as that did.
        end[1] = max(end[1], tip + 0.002 - scale * (boxes[0][1, 1] - start[1]))
    height, room = start[1] - boxes[0][0, 1], end[1] - boxes[1][0, 1]
    if side > 0 or min(height, room) < 0.005:
        return site.scaled(scale, start, end)
    scale = scale if has_rims else float(np.clip(room / height, 0.75 * scale, 1.25 * scale))
    before, after = np.array([end[1] - scale * height, end[1]]), np.array([end[1] - room, end[1]])
    return site.spread(site.scaled(scale, start, end), 1, before, after)


def _span(site: Site) -> list[Piece]:
    """Turned and lengthened from one anchor to the other, and no thicker than its neighbours allow."""
    mine, theirs = _anchors(site.given), _anchors(site.old)
    ways = np.array([mine[1] - mine[0], theirs[1] - theirs[0]])
    own, length = norm(ways)
    upright = [piece.turned(_turn(ways[0], UP), mine[0]) for piece in site.given]
    girth = np.ptp(box_of(upright), axis=0)[::2].min() + 1e-6
    neighbours = [np.ptp(site.host.skin(name).box, axis=0)[::2].max() for name in _contacts(site.old)]
    thickest = max(1.2 * np.ptp(box_of(site.old), axis=0)[::2].min(), 0.8 * min(neighbours))
    scale = float(np.clip(thickest / girth, 0.5 * length / own, length / own))
    site.scales.append(scale)
    site.remark(1, length / (scale * own))
    pieces = [piece.moved(lambda points: (points - mine[0]) * scale + theirs[0]) for piece in upright]
    low = theirs[0, 1]
    grain = Grain([patch for piece in pieces for patch in piece.patches], 1, low, low + scale * own)
    if unit(ways).prod(axis=0).sum() < _ASKEW:
        site.remarks.append("turned")
    return [
        piece.moved(grain.onto(low, low + length)).turned(_turn(UP, ways[1]), theirs[0]) for piece in pieces
    ]


def _turn(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The least rotation [3, 3] from one direction to another, which is not its opposite."""
    start, end = unit(np.array([start, end]))
    both = start + end
    return np.eye(3) + 2 * np.outer(end, start) - np.outer(both, both) / (1 + start @ end)
