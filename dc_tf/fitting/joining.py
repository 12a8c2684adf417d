"""Puts a donor's parts into a host, as a joiner would. The host's kept parts never move.

The part that holds a shape together is its hub. A new part is fitted by what it did in its own shape: it was
the hub (`filling`), the shape stood on it (`standing`), or the hub carried it (`attaching`). A shape with no
slab for a hub may be a chain of parts (`stacking`), or have panels (`inlaying`).
"""

import dataclasses
import weakref
from collections.abc import Sequence

from dc_tf.fitting.anatomy import Anatomy
from dc_tf.fitting.attaching import attach
from dc_tf.fitting.cloth import board, is_cloth
from dc_tf.fitting.fastening import made_fast
from dc_tf.fitting.filling import fill
from dc_tf.fitting.inlaying import inlay, is_inlaid
from dc_tf.fitting.linking import as_donor, as_host, unlinked
from dc_tf.fitting.pieces import Piece, box_of
from dc_tf.fitting.rounding import nosings
from dc_tf.fitting.sites import LINKS, Site, joints_of
from dc_tf.fitting.skins import Skin
from dc_tf.fitting.stacking import is_stacked, stack
from dc_tf.fitting.standing import stand
from dc_tf.geometry.patches import norm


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
_REMEMBERED = 16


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
    if list(names) == [hub] and not leaving:
        host = unlinked(host, hub)
    if hub not in names and len(names) == 1:
        host = as_host(host, hub, names[0])
    others = [name for name in host.parts if name not in names]
    kept = tuple(name for name in others if name not in leaving)
    site, lift = Site(host, donor, tuple(names), kept or tuple(others), hub), 0.0
    if hub in donor.parts and len(names) == 1:
        site = dataclasses.replace(site, donor=as_donor(donor, hub, names[0]))
        if hub not in names and (not site.is_pair or site.has_ledge):
            site = dataclasses.replace(site, donor=as_donor(donor, hub, names[0], to_stand=True))
    is_slab = hub in names and hub in donor.parts and site.reliefs  # Paring may have taken all its joints.
    if not others or not joints_of(site.donor.pieces(names) if is_slab else site.given):
        pieces = _in_old_place(site)
    elif is_stacked(site):
        pieces = stack(site)
    elif hub in names:
        pieces = fill(site)
    elif is_inlaid(site):
        pieces = inlay(site)
    elif site.donor.stands_on(names, site.donor_hub) or site.bore_the_host:
        pieces, lift = stand(site)
    else:
        pieces = attach(site)

    parts = host.closed(kept)
    for name in leaving:
        parts |= host.closed([name])
    pieces, added = made_fast(site, pieces) if kept else (pieces, [])
    is_slack = site.reliefs and hub in kept and site.bore_the_host and is_cloth(site.reliefs[1])
    if is_slack and (backing := board(Piece({hub: host.parts[hub]}, []), hub)):
        added.append(backing)
        site.remarks.append(f"a board put under the {hub}")
    for name, patch in [
        *((name, p) for piece in pieces for name, some in piece.parts.items() for p in some),
        *added,
    ]:
        parts.setdefault(name, []).append(patch)
    if kept and not leaving:
        skins = [((name,), host.skin(name)) for name in kept] + [(tuple(p.parts), p.skin) for p in pieces]
        skins += [((), Skin.of([patch for _, patch in added]))] if added else []
        for name, patch in list(nosings(parts, skins, hub)):
            parts[name].append(patch)
    if links := parts.pop(LINKS, []):  # They are now lengths of the legs.
        legs = next((name for name in kept if name != LINKS and host.stands_on([name], hub)), hub)
        parts[legs] = [*parts.get(legs, ()), *links]
    shape = host.succeeded_by({name: patches for name, patches in parts.items() if patches}, others)
    return Fit(shape, site.scales[-1], site.changes(), lift)


def _in_old_place(site: Site) -> list[Piece]:
    """For parts with no joint to go by: as large as the old ones, or else as they lay in their own shape."""
    mine, theirs = (box_of(site.given), box_of(site.old)) if site.old else (site.donor.box, site.host.box)
    scale = float(norm(theirs[1] - theirs[0]) / norm(mine[1] - mine[0]).clip(1e-6))
    start, end = mine.mean(axis=0), theirs.mean(axis=0)
    start[1], end[1] = mine[0, 1], theirs[0, 1]
    return site.scaled(scale, start, end)
