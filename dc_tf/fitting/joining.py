"""Puts a donor's parts into a host, as a joiner would. The host's kept parts never move.

The part that holds a shape together is its hub. A new part is fitted by what it did in its own shape: it was
the hub (`filling`), the shape stood on it (`standing`), or the hub carried it (`attaching`).
"""

import dataclasses
import weakref
from collections.abc import Iterator, Sequence

import numpy as np

from dc_tf.fitting.anatomy import LINKS, Anatomy
from dc_tf.fitting.attaching import attach
from dc_tf.fitting.filling import fill
from dc_tf.fitting.pieces import Piece, box_of
from dc_tf.fitting.sites import Site, joints_of
from dc_tf.fitting.skins import gap
from dc_tf.fitting.standing import stand
from dc_tf.fitting.tenons import Extension, apron, dowel, tenon
from dc_tf.geometry.patches import norm

_CLOSED = 0.003  # A gap this small counts as none.
_FURTHEST = 0.5  # Nothing reaches further than this for something to hold on to.


@dataclasses.dataclass(frozen=True)
class Fit:
    shape: Anatomy  # The host's other parts, with their lids, and the new ones.
    scale: float  # The donor's, on all axes.
    changes: list[str]  # What else was done to it, a few words each.
    lift: float  # How far the new parts reach below the host's floor.

    def remarks(self, units: float = 1.0) -> list[str]:
        """`units` is the size of the host's frame over that of the donor's."""
        return [f"scaled ×{self.scale * units:.3g}", *self.changes]


# The latest fits into each host, so that a mix in which one part changes need not fit the earlier ones again.
_FITS: "weakref.WeakKeyDictionary[Anatomy, dict[tuple, Fit]]" = weakref.WeakKeyDictionary()
_REMEMBERED = 6


def fit(host: Anatomy, donor: Anatomy, names: Sequence[str], hub: str, leaving: Sequence[str] = ()) -> Fit:
    """The host with the donor's named parts in place of its own.

    Args:
      hub: The host's.
      leaving: Parts of the host that go later on. They show where things belong, but hold nothing.
    """
    remembered, key = _FITS.setdefault(host, {}), (weakref.ref(donor), tuple(names), hub, tuple(leaving))
    remembered[key] = remembered.pop(key) if key in remembered else _fitted(host, donor, names, hub, leaving)
    if len(remembered) > _REMEMBERED:
        del remembered[next(iter(remembered))]
    return remembered[key]


def _fitted(host: Anatomy, donor: Anatomy, names: Sequence[str], hub: str, leaving: Sequence[str]) -> Fit:
    if hub in names:
        donor = donor.unlinked(hub) if len(names) == 1 else donor
        host = host.unlinked(hub) if len(names) == 1 and not leaving else host
    others = [name for name in host.parts if name not in names]
    kept = tuple(name for name in others if name not in leaving)
    site, lift = Site(host, donor, tuple(names), kept or tuple(others), hub), 0.0
    if not others or not joints_of(site.given):
        pieces = _in_old_place(site)
    elif hub in names:
        pieces = fill(site)
    elif donor.stands_on(names, site.donor_hub) or site.bore_the_host:
        pieces, lift = stand(site)
    else:
        pieces = attach(site)

    parts = host.closed(kept)
    for name in leaving:
        parts |= host.closed([name])
    pieces, added = _made_fast(site, pieces) if kept else (pieces, [])
    for name, patch in [
        *((name, p) for piece in pieces for name, some in piece.parts.items() for p in some),
        *added,
    ]:
        parts.setdefault(name, []).append(patch)
    parts[hub] = parts.get(hub, []) + parts.pop(LINKS, [])
    shape = host.succeeded_by({name: patches for name, patches in parts.items() if patches}, others)
    return Fit(shape, site.scales[-1], site.remarks, lift)


def _in_old_place(site: Site) -> list[Piece]:
    """For parts with no joint to go by: as large as the old ones, or else as they lay in their own shape."""
    mine, theirs = (box_of(site.given), box_of(site.old)) if site.old else (site.donor.box, site.host.box)
    scale = float(norm(theirs[1] - theirs[0]) / norm(mine[1] - mine[0]).clip(1e-6))
    start, end = mine.mean(axis=0), theirs.mean(axis=0)
    start[1], end[1] = mine[0, 1], theirs[0, 1]
    return site.scaled(scale, start, end)


def _made_fast(site: Site, pieces: list[Piece]) -> tuple[list[Piece], list[Extension]]:
    """The pieces, each moved until it touches if it was loose, and what lengthens ends on both sides."""
    added: list[Extension | None] = []
    pieces = list(pieces)
    for i, piece in enumerate(() if site.hub in site.names else pieces):
        ends = [tenon(piece, joint, site.targets, 0.22 if joint.is_cut else 0.1) for joint in piece.joints]
        added += ends
        start, way = gap(piece.skin, site.targets, _FURTHEST)
        if any(ends) or not _CLOSED < norm(way) < np.inf:
            continue
        is_centred = site.is_symmetric and len(pieces) == 1 and abs(way[0]) > _CLOSED
        if is_centred or piece.box[0, 1] + min(way[1], 0) < site.host.floor + 0.01:
            added += _dowels(site, piece, start, way)
        else:
            pieces[i] = piece.shifted(way * (1 + 0.001 / norm(way)))
    extensions = [each for each in (*added, *_hosts_ends(site, pieces)) if each]
    if extensions:
        site.remarks.append(f"{len(extensions)} end{'s' * (len(extensions) > 1)} extended")
    return pieces, extensions


def _hosts_ends(site: Site, pieces: list[Piece]) -> Iterator[Extension | None]:
    """Carries on what met the old parts until it meets the new ones, or the post that faces it."""
    if not site.old:
        return
    is_hub, kept = site.hub in site.names, site.host.pieces(site.kept)
    skins = [piece.skin for piece in pieces]
    body = (
        None
        if is_hub
        else max(kept, key=lambda piece: (site.hub in piece.parts, np.ptp(piece.box, axis=0).sum()))
    )
    for piece in kept:
        if not any(joint.share_with(site.names) for joint in piece.joints):
            continue
        above = [other.skin for other in kept if is_hub and other.box[1, 1] > piece.box[1, 1]]
        joints = [joint for joint in piece.joints if joint.share_with(site.names) > 0.3]
        yield from (
            ends := [tenon(piece, joint, skins + above, 0.25 if is_hub else 0.08) for joint in joints]
        )
        if is_hub:
            owner = piece if len(piece.parts) == 1 else pieces[0]  # Under several parts, it is the hub's rim.
            ends += (aprons := [apron(owner, joint, skins, 0.08) for joint in joints])
            yield from aprons
        if piece is not body and not any(ends):
            start, way = gap(piece.skin, [*skins, body.skin] if body else skins, _FURTHEST)
            if _CLOSED < norm(way) < np.inf:
                yield from _dowels(site, piece, start, way)


def _dowels(site: Site, piece: Piece, start: np.ndarray, way: np.ndarray) -> list[Extension | None]:
    """One, and its mirror image if the piece spans the middle of a symmetric shape."""
    dowels = [dowel(piece, start, way)]
    if (
        site.is_symmetric
        and piece.box[0, 0] < site.middle < piece.box[1, 0]
        and abs(start[0] - site.middle) > 0.02
    ):
        dowels.append(dowel(piece, start * (-1, 1, 1) + (2 * site.middle, 0, 0), way * (-1, 1, 1)))
    return dowels
