"""Once new pieces are in place, leaves no end in the air and nothing loose, on their side or the host's."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial import transform

from dc_tf.fitting.joints import POST, Joint
from dc_tf.fitting.pieces import Piece, box_of
from dc_tf.fitting.propping import posts
from dc_tf.fitting.reliefs import Relief
from dc_tf.fitting.scribing import scribed
from dc_tf.fitting.sites import LINKS, Site
from dc_tf.fitting.skins import Skin, gap, some_of, ways_to
from dc_tf.fitting.stretching import is_round
from dc_tf.fitting.tenons import Extension, apron, dowel, tenon, touches
from dc_tf.geometry.patches import Patch, box_around, norm

_CLOSED = 0.002  # A gap this small counts as none.
_BEND, _TUBE = 0.2, 0.42  # The furthest that an end goes in a curve, and that a thin, sawn one does.
_FURTHEST = 0.5  # Nothing reaches further than this for something to hold on to.


def made_fast(site: Site, pieces: list[Piece]) -> tuple[list[Piece], list[Extension]]:
    """The pieces, each moved until it touches if it was loose, and what lengthens ends on both sides."""
    if any("trimmed" in remark for remark in site.remarks):
        pieces = [island for piece in pieces for island in piece.islands()]
    pieces, added = _battened(site, pieces) if site.hub in site.names else _carried_on(site, pieces)
    extensions = [each for each in (*added, *_hosts_ends(site, pieces)) if each]
    extensions += [each for each in _brackets(site, pieces) if each]
    extensions += [each for each in posts(site, pieces) if each]
    extensions += _missing_twins(site, pieces, added) if site.is_pair else []
    if extensions and site.reliefs:
        hub = [patch for piece in pieces for patch in piece.parts.get(site.hub, ())]
        slab = Relief(pieces[0].skin if len(pieces) == 1 else Skin.of(hub)) if hub else site.reliefs[1]
        extensions = [(name, _not_through(patch, slab)) for name, patch in extensions]
    if extensions:
        site.remarks.append(f"{len(extensions)} end{'s' * (len(extensions) > 1)} extended")
    return pieces, extensions


def _missing_twins(site: Site, pieces: list[Piece], added: list[Extension | None]) -> list[Extension]:
    """The mirror image of each long extension of one of a pair, where the other has an end but got none."""
    mirror, twins = np.c_[np.diag([-1.0, 1, 1]), (2 * site.middle, 0, 0)], []
    ends = [(name, patch, box_around(patch.vertices)) for name, patch in filter(None, added)]
    for name, patch, box in ends:
        if np.ptp(box, axis=0).max() > 0.1:
            twin = patch.moved(mirror)
            is_there = any(norm(box_around(twin.vertices) - other).max() < 0.1 for _, _, other in ends)
            if (
                not is_there
                and norm(ways_to([p.skin for p in pieces], twin.vertices[:12], 0.02)).min() < 0.008
            ):
                twins.append((name, twin))
    return twins


def _not_through(extension: Patch, slab: Relief) -> Patch:
    """What comes from one side of a slab and only just reaches the other stays within it."""
    points = extension.vertices
    over, under = (
        (points[:, 1] - slab.at(slab.top, points)).max(),
        (slab.at(slab.bottom, points) - points[:, 1]).max(),
    )
    if not -0.001 < min(over, under) < 0.012:
        return extension
    return scribed(Piece({"": [extension]}, []), slab, 1 if over < under else -1, 0).patches[0]


def _battened(site: Site, pieces: list[Piece]) -> tuple[list[Piece], list[Extension | None]]:
    """Joins the pieces of a hub, such as slats, which other parts held together."""
    middle = box_of(pieces).mean(axis=0)
    pieces, added = sorted(pieces, key=lambda piece: float(norm(piece.box.mean(axis=0) - middle))), []
    for i, piece in enumerate(pieces[1:], start=1):
        start, way = gap(piece.skin, [other.skin for other in pieces[:i]], _FURTHEST)
        added += _dowels(site, piece, start, way) if _CLOSED < norm(way) < np.inf else []
    return pieces, added


def _carried_on(site: Site, pieces: list[Piece]) -> tuple[list[Piece], list[Extension | None]]:
    """Lengthens each piece's ends. One that is still loose moves to the host, or is dowelled to something."""
    bearers, added, held, loose = site.donor.bearers(site.names, site.donor_hub), [], [], []
    for piece in pieces:
        joints = [
            j for j in piece.joints if j.share_with(bearers) > 0.2 or j.is_foot or (j.is_cut and site.is_pair)
        ] or piece.joints
        added += (ends := _ends(piece, joints, site.targets))
        start, way = (np.zeros(3), np.zeros(3)) if any(ends) else gap(piece.skin, site.targets, _FURTHEST)
        if norm(way) > _CLOSED:
            loose.append((piece, start, way))
        else:
            held.append(piece)
    for piece, start, way in sorted(loose, key=lambda each: float(norm(each[2]))):
        if len(pieces) > 2 and norm(way) > 0.04:  # It is one of a row, such as slats.
            start, way = gap(piece.skin, site.targets + [other.skin for other in held], _FURTHEST)
        elif np.isfinite(way).all() and _may_move(site, piece, way):
            piece, way = piece.shifted(way * (1 + 0.001 / norm(way))), np.zeros(3)
        added += _dowels(site, piece, start, way) if _CLOSED < norm(way) < np.inf else []
        held.append(piece)
    return held, added


def _may_move(site: Site, piece: Piece, way: np.ndarray) -> bool:
    """Not off the floor or through it, nor off the middle, unless it is points, which no dowel can hold."""
    is_centred = site.is_symmetric and abs(way[0]) > _CLOSED
    is_centred |= norm(way[::2]) > 0.01 and is_round(piece.skin.points, 1)
    is_centred &= piece.box[0, 0] < site.middle < piece.box[1, 0] and piece.patches[0].faces is not None
    return not is_centred and piece.box[0, 1] + min(way[1], 0) >= site.host.floor + 0.01


def _ends(piece: Piece, joints: Sequence[Joint], targets: Sequence[Skin]) -> list[Extension | None]:
    return [
        apron(piece, joint, targets, 0.14)
        if joint.is_cut and joint.width > POST
        else tenon(piece, joint, targets, 0.22 if joint.is_cut else 0.12, _bending(joint))
        for joint in joints
    ]


def _bending(joint: Joint) -> float:
    """How far an end may go in a curve. A finished top or foot only runs straight on."""
    if joint.is_cut and joint.width < POST / 3:
        return _TUBE
    return _BEND * (joint.is_cut or abs(joint.direction[1]) < 0.5)


def _hosts_ends(site: Site, pieces: list[Piece]) -> Iterator[Extension | None]:
    """Carries on what met the old parts until it meets the new ones, or the post that faces it."""
    is_hub, held, loose = site.hub in site.names, {site.hub} - set(site.names), []
    for name, piece, joints in site.neighbours:
        above = [each.skin for _, each, _ in site.neighbours if is_hub and each.box[1, 1] > piece.box[1, 1]]
        yield from (ends := [_hosts_end(site, name, piece, joint, pieces, above) for joint in joints])
        if any(ends) and name != LINKS:
            held.add(name)
            continue
        start, way = gap(piece.skin, [p.skin for p in pieces], _FURTHEST)
        if norm(way) <= _CLOSED:
            held.add(name)
        elif name == LINKS:  # Its own ends only join the posts above and below it.
            yield from _dowels(site, piece, start, way) if norm(way) < POST else ()
        elif np.isfinite(way).all():
            loose.append((name, piece, start, way))
    for name, piece, start, way in sorted(loose, key=lambda each: float(norm(each[3]))):
        if not any(joint.share_with(list(held)) for joint in piece.joints):
            if others := [site.host.skin(other) for other in site.kept if other != name and not is_hub]:
                start, way = min(
                    (start, way), gap(piece.skin, others, _FURTHEST), key=lambda each: norm(each[1])
                )
            yield from _dowels(site, piece, start, way) if norm(way) > _CLOSED else ()
        held.add(name)


def _brackets(site: Site, pieces: list[Piece]) -> Iterator[Extension | None]:
    """Ties to the hub what only the old legs' frame held, and now stands on legs of its own."""
    if site.hub not in site.kept or len(pieces) < 3 or not site.bore_the_host:
        return
    hub = [site.host.skin(site.hub)]
    apart = [piece.skin for piece in pieces if norm(gap(piece.skin, hub, POST)[1]) > _CLOSED]
    for _, piece, _ in site.neighbours if apart else ():
        is_alone = not any(joint.share_with(site.kept) for joint in piece.joints)
        if is_alone and norm(gap(piece.skin, apart, POST)[1]) < POST / 4:
            start, way = gap(piece.skin, hub, POST)
            yield from _dowels(site, piece, start, way) if _CLOSED < norm(way) < np.inf else ()


def _hosts_end(
    site: Site, name: str, piece: Piece, joint: Joint, pieces: list[Piece], above: list[Skin]
) -> Extension | None:
    skins, is_hub = [each.skin for each in pieces], site.hub in site.names
    if name == LINKS:
        return tenon(piece, joint, skins + above, 0.25)
    if joint.width < 0.1 * max(other.width for other in piece.joints) and not joint.is_cut:
        return None  # It only grazed the old part.
    others = [site.host.skin(other) for other in site.kept if other != name]
    was_held = is_hub or bool(set(site.names) & set(site.host.bearers([name], site.hub)))
    if joint.width > POST:
        is_held = is_hub and abs(joint.direction[1]) < 0.3 and touches(joint, skins)
        is_held |= not is_hub and not joint.is_cut
        end = None if is_held or not was_held else apron(piece, joint, skins, 0.14 if is_hub else 0.25)
    elif (
        not is_hub and joint.direction[1] > 0.7 and any(j.share_with([site.hub]) > 0.5 for j in piece.joints)
    ):
        return tenon(piece, joint, skins, 0.03)  # The top of a leg that the hub holds.
    elif not is_hub and others and touches(joint, others):
        return tenon(piece, joint, skins, 0.08)
    else:
        is_far = was_held and (is_hub or joint.direction[1] < 0.7)  # A leg does not climb past the hub.
        end = tenon(piece, joint, skins + above, 0.25 if is_far else 0.08)
        is_spare = is_hub and any(other.share_with(site.names) < 0.3 for other in piece.joints)
        is_low = not is_hub and joint.box[1, 1] < site.levels[1] - 0.02
        would_hook = is_low and site.hub in site.kept and site.host.stands_on([name], site.hub)
        is_wanted = joint.is_cut or (was_held and not (is_spare and joint.width > POST / 2))
        if not end and is_wanted and not would_hook:
            bending = max(_bending(joint) * joint.is_cut, _BEND if was_held else 0.12)
            end = tenon(piece, joint, skins + (above if is_hub else others), 0.1, bending)
    lay_against = not joint.is_cut and (joint.width > POST or not joint.direction.any())
    if not end and was_held and not is_hub and lay_against and not touches(joint, skins + others):
        points = some_of(joint.points, 24)
        ways = ways_to(skins, points, _BEND / 2)
        if np.isfinite(ways).any() and np.ptp(joint.box[:, 1]) < 0.1:
            end = dowel(piece, points[norm(ways).argmin()], ways[norm(ways).argmin()])
    return end


def _dowels(site: Site, piece: Piece, start: np.ndarray, way: np.ndarray) -> list[Extension | None]:
    """One, and its mirror image if the piece spans the middle of a symmetric shape. A shade gets three."""
    middle = piece.box.mean(axis=0)
    if norm((start + way - middle)[::2]) < 0.5 * norm(way[::2]) and is_round(piece.skin.points, 1):
        turns = transform.Rotation.from_rotvec(np.outer((0, 120, 240), (0, 1, 0)), degrees=True).as_matrix()
        return [dowel(piece, middle + turn @ (start - middle), turn @ way) for turn in turns]
    dowels = [dowel(piece, start, way)]
    spans = piece.box[0, 0] < site.middle < piece.box[1, 0]
    if site.is_symmetric and spans and abs(start[0] - site.middle) > 0.02:
        dowels.append(dowel(piece, site.mirrored(start), way * (-1, 1, 1)))
    return dowels
