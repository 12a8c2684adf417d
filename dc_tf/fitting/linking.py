"""What lies between a hub and its neighbours belongs to whichever of them stays."""

import numpy as np

from dc_tf.fitting.anatomy import UP, Anatomy
from dc_tf.fitting.joints import POST, Joint
from dc_tf.fitting.paring import fittings
from dc_tf.fitting.pieces import Piece
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.reliefs import Relief
from dc_tf.fitting.sawing import parted, sawn
from dc_tf.fitting.sites import LINKS, joints_of, span_of
from dc_tf.fitting.unwrapping import unwrapped
from dc_tf.fitting.upholstery import cushioned, is_held_low, skirted
from dc_tf.geometry.doubling import bodies
from dc_tf.geometry.patches import bounds_of, join
from dc_tf.geometry.topology import weld

_GIVEN, _STANDING, _LOST = "given", "standing", "lost"


def prepare(shape: Anatomy) -> None:
    """Works out now what most fits will ask of a shape."""
    hub = shape.hub
    for name in shape.parts:
        host = unlinked(shape, hub) if name == hub else as_host(shape, hub, name)
        for each in host.parts:
            host.pieces([each])
        host.lids([other for other in host.parts if other != name])
        as_donor(shape, hub, name).given([name], hub)
    if shape.is_slab(hub):
        as_donor(shape, hub, hub).given_relief([hub], hub)


def as_donor(shape: Anatomy, hub: str, name: str, to_stand: bool = False) -> Anatomy:
    """Divided as suits the giving of one part.

    Args:
      to_stand: It is to stand on top of a slab, so a wall leaves behind what hung beside its own.
    """
    if (key := (_STANDING if to_stand else _GIVEN, name, hub)) not in shape.variants:
        if to_stand:
            variant = skirted(as_donor(shape, hub, name), hub, name)
        elif name == hub:
            variant = cushioned(shape, hub) or blocked(shape, hub, None)
        elif (variant := blocked(shape, hub, name)).is_slab(hub):
            variant = _docked(_footed(unwrapped(variant, hub, name), hub, name), hub, name)
        shape.variants[key] = variant
    return shape.variants[key]


def as_host(shape: Anatomy, hub: str, name: str) -> Anatomy:
    """Divided as suits the loss of one part, which is not the hub."""
    if (key := (_LOST, name, hub)) not in shape.variants:
        variant = blocked(shape, hub, name)
        shape.variants[key] = skirted(variant, hub, name) if is_held_low(variant, hub, name) else variant
    return shape.variants[key]


def unlinked(shape: Anatomy, hub: str) -> Anatomy:
    """With the hub's links as a part of their own: brackets, and lengths of post between two other parts."""
    if (key := (LINKS, hub)) not in shape.variants:
        rest, links = parted(shape.parts[hub], _posts(shape, hub) | _brackets(shape, hub))
        parts = {**shape.parts, hub: rest, LINKS: links}
        shape.variants[key] = Anatomy(parts) if links and rest else shape
    return shape.variants[key]


def _posts(shape: Anatomy, hub: str) -> np.ndarray:
    """bool [F], over the hub's triangles."""
    vertices, faces = join(shape.parts[hub])
    others = [join(patches)[0] for name, patches in shape.parts.items() if name != hub]
    if not len(faces) or len(others) < 2 or not shape.lids([hub]):
        return np.zeros(len(faces), bool)
    sites, *theirs = np.split(
        weld(np.concatenate([vertices, *others])), np.cumsum([len(v) for v in (vertices, *others)])[:-1]
    )
    body = bodies(vertices, faces)
    meets = np.array([np.bincount(body, np.isin(sites, some)[faces].any(axis=1)) > 0 for some in theirs])
    is_below = [other[:, 1].min() < shape.level(hub) - 0.05 for other in others]
    joined = meets.sum(axis=0) * meets[is_below].any(axis=0)
    small = [
        each
        for each in np.flatnonzero(joined > 1)[:64]
        if np.ptp(vertices[faces[body == each].ravel()], axis=0)[::2].max() < 1.5 * POST
    ]
    return np.isin(body, small)


def _brackets(shape: Anatomy, hub: str) -> np.ndarray:
    """bool [F], over the hub's triangles: the fittings under a slab, such as a swivel's mechanism."""
    vertices, faces = join(shape.parts[hub])
    if not shape.is_slab(hub) or shape.skin(hub).box[0, 1] < shape.floor + 0.1:
        return np.zeros(len(faces), bool)
    whole = Piece({hub: shape.parts[hub]}, joints_of(shape.pieces([hub])))
    found = fittings(whole, shape.relief(hub), whole.joints)
    is_under = found.any() and np.median(vertices[faces[found, 0], 1]) < shape.faces_of(hub)[1] - 0.08
    return found & is_under


def blocked(shape: Anatomy, hub: str, legs: str | None) -> Anatomy:
    """With the tops of some legs, or of any, as the hub's own where they are the corners of its frame."""
    for name in shape.parts if legs is None else {legs} & set(shape.parts):
        if (name, hub) not in shape.variants:
            shape.variants[name, hub] = _blocked(shape, hub, name)
        if shape.variants[name, hub] is not shape:
            return shape.variants[name, hub]
    return shape


def _docked(shape: Anatomy, hub: str, name: str) -> Anatomy:
    """With rails sawn off where they first meet a taller part. Their tails and hooks are that part's."""
    joints, level, box = joints_of(shape.pieces([name])), shape.level(hub), shape.skin(name).box
    taller = [other for other in shape.parts if shape.skin(other).box[1, 1] > box[1, 1] + 0.05]
    meeting = [j for j in joints if j.share_with(taller) > 0.5 and j.box[0, 1] > level + 0.06]
    if not meeting or box[0, 1] < shape.floor + 0.05:
        return shape
    contact, back = span_of(meeting), str(meeting[0].partners[np.isin(meeting[0].partners, taller)][0])
    ahead = np.sign(contact[:, 2].mean() - box[:, 2].mean())
    plane = Plane(np.array([0, 0, ahead]), float((ahead * contact[:, 2]).min()) - 0.012)
    points = shape.skin(name).points
    tail = points[plane.is_beyond(points)]
    if len(tail) < 8 or tail[:, 1].min() < level + 0.04 or np.ptp(tail[:, 2]) > 0.45 * np.ptp(box[:, 2]):
        return shape
    right = tail[tail[:, 0] >= tail[:, 0].mean()]
    if np.ptp(right, axis=0).max() < 0.06:  # They end there already.
        return shape
    rails, tails = sawn(shape.parts[name], plane)
    return Anatomy({**shape.parts, name: rails, back: [*shape.parts[back], *tails]})


def _footed(shape: Anatomy, hub: str, name: str) -> Anatomy:
    """With a level foot on a part that was sawn aslant from a slab. What lay below that is the slab's."""
    cuts = [j for j in joints_of(shape.pieces([name])) if j.is_cut and j.share_with([hub]) > 0.2]
    heights = np.concatenate([np.empty(0), *(j.points[j.partners == hub, 1] for j in cuts)])
    low, high = shape.skin(name).box[:, 1]
    if not len(heights) or np.ptp(span_of(cuts), axis=0)[::2].max() < POST:
        return shape
    if max(j.width for j in cuts) < 0.5 * POST and np.ptp(heights) < 0.01:  # Posts, and sawn alike.
        return shape
    level = max(heights.max(), shape.level(hub)) + 0.004
    if not max(low, shape.level(hub) - 0.05) + 0.014 < level < low + 0.35 * (high - low):
        return shape
    below, above = sawn(shape.parts[name], Plane(UP, level))
    return Anatomy({**shape.parts, name: above, hub: [*shape.parts[hub], *below]})


def _blocked(shape: Anatomy, hub: str, legs: str) -> Anatomy:
    if legs == hub or not shape.is_slab(hub) or not shape.stands_on([legs], hub):
        return shape
    levels = [_frame_beside(shape.relief(hub), joint) for joint in joints_of(shape.pieces([legs]))]
    found = [level for level in levels if level is not None]
    if len(found) < 2 or np.ptp(found) > 0.012:
        return shape
    below, tops = sawn(shape.parts[legs], Plane(UP, min(found)))
    if not below or not tops or bounds_of(tops)[1, 1] > shape.level(hub) + 0.03:
        return shape
    return Anatomy({**shape.parts, legs: below, hub: [*shape.parts[hub], *tops]})


def _frame_beside(slab: Relief, joint: Joint) -> float | None:
    """The lower edge of the rails that end at a post, if one does from each of two sides."""
    halves = np.ptp(joint.box, axis=0) / 2
    if halves[::2].max() > POST / 2 or halves[1] < 0.012:
        return None
    edges: list[float] = []
    for axis, other in ((0, 2), (2, 0)):
        across = np.outer(np.linspace(-1, 1, 9) * halves[other], np.eye(3)[other])
        beside = [joint.centre + across + way * (halves[axis] + 0.015) * np.eye(3)[axis] for way in (-1, 1)]
        cells = slab.cells(np.concatenate(beside))
        edges.append(np.where(slab.covered[cells], slab.bottom[cells], np.inf).min())
    cell = slab.cells(joint.centre[None])
    own = slab.bottom[cell][0] if slab.covered[cell][0] else joint.box[1, 1]
    return float(min(edges)) if own > max(edges) + 0.02 and max(edges) < min(edges) + 0.012 else None
