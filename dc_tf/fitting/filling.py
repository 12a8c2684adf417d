"""Fits a new hub, such as a seat, between parts that must stay where they are."""

import numpy as np

from dc_tf.fitting.anatomy import UP
from dc_tf.fitting.laying import lay
from dc_tf.fitting.pieces import Piece, box_of
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.sites import Site
from dc_tf.fitting.stretching import is_round
from dc_tf.fitting.wheels import over_wheels


def fill(site: Site) -> list[Piece]:
    """The hub takes the old one's box. What is round from above stays so."""
    if site.reliefs:
        return lay(site)
    if body := over_wheels(site):
        return body
    mine, goal = (box.copy() for box in site.hubs)
    if site.hub_stood:
        goal[0, 1] = site.host.floor
    sizes, is_disc = np.ptp(mine, axis=0).clip(1e-3), is_round(site.donor.skin(site.donor_hub).points, 1)
    ratios = np.ptp(goal, axis=0).clip(1e-3) / sizes
    scale = float(np.exp(np.average(np.log(ratios), weights=sizes * (1, not is_disc, 1))))
    start, end = mine.mean(axis=0), goal.mean(axis=0)
    pieces, box = site.scaled(scale, start, end), (mine - start) * scale + end
    for axis in (1,) if is_disc else (0, 1, 2):
        if np.ptp(box[:, axis]) > 1e-3:
            pieces = site.spread(pieces, axis, box[:, axis], goal[:, axis], evenly=True)
    if box_of(pieces)[0, 1] < site.host.floor - 1e-4:
        pieces = [piece.trimmed(Plane(-UP, -site.host.floor)) for piece in pieces]
    return pieces
