"""Saws a donor's legs down to what can go under a hub, and finds the tops that are to meet it."""

import dataclasses

import numpy as np

from dc_tf.fitting.anatomy import UP, Anatomy
from dc_tf.fitting.joints import POST, Joint
from dc_tf.fitting.pieces import Piece
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.sawing import sawn
from dc_tf.fitting.sites import Site, joints_of, span_of
from dc_tf.fitting.skins import some_of
from dc_tf.geometry.patches import norm

_PROUD = 0.002  # A spur rises by more.


def topped(site: Site, pieces: list[Piece], level: float) -> list[Piece]:
    """Less what rose well above their own hub, to hold some other part."""
    lowered = [_lopped(piece, level) if piece.box[1, 1] > level + 0.06 else piece for piece in pieces]
    lowered = [_without_spurs(piece, site.donor_hub) for piece in lowered]
    if lowered == pieces or not all(piece.joints for piece in lowered):
        return pieces
    site.remarks.append("trimmed above")
    return lowered


def _without_spurs(piece: Piece, hub: str) -> Piece:
    """A frame less the short ends that rose from it to hold some other part."""
    rails = [j for j in piece.joints if j.width > POST and j.share_with([hub]) > 0.5]
    if not rails or np.ptp(span_of(rails)[:, 1]) > 0.04:
        return piece
    level = span_of(rails)[1, 1]
    spurs = [j for j in piece.joints if j.is_cut and j.width < POST and j.box[1, 1] > level + _PROUD]
    if not spurs or any(j.share_with([hub]) > 0.5 for j in spurs):
        return piece
    return Piece(
        piece.trimmed(Plane(UP, level + 1e-3)).parts,
        [j for j in piece.joints if all(j is not s for s in spurs)],
    )


def _lopped(piece: Piece, level: float) -> Piece:
    """A post that it leaves standing free gets a joint, so that it too goes under the hub."""
    kept = piece.trimmed(Plane(UP, level))
    below, above = sawn(piece.patches, Plane(UP, level))
    if not below or not above or not kept.joints:
        return kept
    held = np.concatenate([joint.points for joint in kept.joints])
    ends = joints_of(Anatomy({"below": below, "above": above}).pieces(["below"]))
    free = [j for j in ends if j.is_cut and j.width < 2 * POST and norm(held - j.centre).min() > POST / 2]
    partners = kept.joints[0].partners[:1]
    free = [dataclasses.replace(joint, partners=partners.repeat(len(joint.points))) for joint in free]
    return Piece(kept.parts, [*kept.joints, *free])


def cut_down(site: Site, pieces: list[Piece], level: float) -> list[Piece]:
    """Only what lies below a level, with joints where it was sawn."""
    halves = [sawn(patches, Plane(UP, level)) for piece in pieces for patches in piece.parts.values()]
    below, above = ([patch for half in halves for patch in half[side]] for side in (0, 1))
    if not below or not above or len(site.names) > 1:
        return pieces
    site.remarks.append("trimmed above")
    return with_tops(Anatomy({site.names[0]: below, "": above}).pieces(site.names))


def with_tops(pieces: list[Piece]) -> list[Piece]:
    """Each piece's joints as points on its top. A long joint, such as a rail, is one at each end."""
    results = []
    for piece in pieces:
        joints = list(piece.joints)
        for axis in (0, 2):
            joints = [half for joint in joints for half in _ends(joint, axis)]
        tops = []
        for joint in joints:
            x, z = np.meshgrid(*(np.linspace(low, high, 6)[1:-1] for low, high in joint.box.T[::2]))
            inner = joint.centre + 0.85 * (some_of(joint.points, 16) - joint.centre)
            origins = np.concatenate([inner, np.c_[x.ravel(), x.ravel(), z.ravel()]])
            origins[:, 1] = joint.box[1, 1] + 0.05
            drops = piece.skin.cast(origins, -UP, 0.1)
            found = np.flatnonzero(drops < drops.min() + 0.025)
            points = origins[found] - np.outer(drops[found], UP) if len(found) else some_of(joint.points, 16)
            tops.append(
                dataclasses.replace(joint, points=points, partners=joint.partners[:1].repeat(len(points)))
            )
        results.append(Piece(piece.parts, tops))
    return results


def _ends(joint: Joint, axis: int) -> list[Joint]:
    low, high = joint.box[:, axis]
    if high - low < 1.6 * POST:
        return [joint]
    return [joint.select(np.abs(joint.points[:, axis] - end) < POST / 2) for end in (low, high)]
