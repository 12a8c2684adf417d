"""Fits wheels, which keep their shape and take the old ones' places, and a body to the wheels that stay."""

import numpy as np

from dc_tf.fitting.pieces import Piece, box_of
from dc_tf.fitting.sites import Site
from dc_tf.fitting.stretching import is_round
from dc_tf.geometry.patches import box_around, norm


def are_wheels(pieces: list[Piece]) -> bool:
    """Several, and most of them round from the side. A scan's are only roughly so."""
    round_ones = [is_round(piece.skin.points, 0, 1.22) for piece in pieces]
    return len(pieces) > 1 and bool(np.average(round_ones, weights=[p.skin.area for p in pieces]) > 0.6)


def on_axles(site: Site) -> list[Piece]:
    """Each takes the place and the diameter of the old piece that stood at its corner."""
    mine, theirs = box_of(site.given), box_of(site.old)
    scale = float(np.ptp(theirs[:, 1]) / max(np.ptp(mine[:, 1]), 1e-6))
    places = np.array([piece.box.mean(axis=0) for piece in site.old])
    wheels = []
    for piece, scaled in zip(site.given, site.scaled(scale, mine[0], theirs[0]), strict=True):
        share = (piece.box.mean(axis=0) - mine[0]) / np.ptp(mine, axis=0).clip(1e-6)
        place = theirs[0] + share * np.ptp(theirs, axis=0)
        if len(site.old) == len(site.given):
            place = places[norm(places - place).argmin()]
        wheels.append(scaled.shifted((place - scaled.box.mean(axis=0)) * (1, 0, 1)))
    return wheels


def over_wheels(site: Site) -> list[Piece]:
    """A new body with its arches over the wheels, or nothing unless both shapes have as many of those."""
    for name in set(site.kept) & set(site.donor.parts):
        sets = site.donor.pieces([name]), site.host.pieces([name])
        if len(sets[0]) == len(sets[1]) and all(map(are_wheels, sets)):
            mine, theirs = (box_around(np.array([piece.box.mean(axis=0) for piece in some])) for some in sets)
            scale = float(np.ptp(box_of(sets[1])[:, 1]) / np.ptp(box_of(sets[0])[:, 1]))
            start, end = mine.mean(axis=0), theirs.mean(axis=0)
            pieces, mine = site.scaled(scale, start, end), (mine - start) * scale + end
            for axis in (0, 2):
                if min(np.ptp(mine[:, axis]), np.ptp(theirs[:, axis])) > 0.05:
                    pieces = site.spread(pieces, axis, mine[:, axis], theirs[:, axis], evenly=axis == 0)
            return pieces
    return []
