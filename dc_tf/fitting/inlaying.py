"""Lays a panel, such as a hood or a roof, over the place of the old one, which stays beneath it as a backing.

No two openings have one outline, so without that there would be holes at the corners.
"""

import numpy as np
from scipy import ndimage

from dc_tf.fitting.anatomy import UP
from dc_tf.fitting.pieces import Piece, box_of
from dc_tf.fitting.reliefs import Relief
from dc_tf.fitting.sawing import with_short_edges
from dc_tf.fitting.scribing import scribed
from dc_tf.fitting.sites import Site, joints_of
from dc_tf.fitting.skins import Skin
from dc_tf.fitting.stretching import is_round
from dc_tf.geometry.patches import norm

_EDGE = 0.02  # The longest edge that follows a curve.
_DETAIL = 5  # Cells of a relief. What is finer than this stays the new panel's own.
_PROUD = 0.002


def is_inlaid(site: Site) -> bool:
    """Whether the new part and the old are both panels in the top of a hub that is no slab."""
    if site.reliefs or not site.old or box_of(site.old)[1, 1] < site.hubs[1][:, 1].mean():
        return False
    return _is_panel(site.given) and _is_panel(site.old)


def inlay(site: Site) -> list[Piece]:
    mine, theirs = box_of(site.given), box_of(site.old)
    scale = float(np.sqrt((np.ptp(theirs, axis=0) / np.ptp(mine, axis=0))[::2].prod()))
    pieces = site.scaled(scale, mine.mean(axis=0), theirs.mean(axis=0))
    for axis in (0, 2):
        pieces = site.spread(pieces, axis, box_of(pieces)[:, axis], theirs[:, axis], evenly=True)
    new, old = _relief(pieces), _relief(site.old)
    forms = [ndimage.gaussian_filter(each.top, _DETAIL, mode="nearest") for each in (new, old)]

    def bent(points: np.ndarray) -> np.ndarray:
        return points + np.outer(old.at(forms[1], points) - new.at(forms[0], points) + _PROUD, UP)

    site.remarks.append("bent to the old one's curve")
    pieces = [
        Piece(p.with_each(lambda patch: with_short_edges(patch, _EDGE)).moved(bent).parts, []) for p in pieces
    ]
    backing = Piece({site.hub: [patch for piece in site.old for patch in piece.patches]}, [])
    return [*pieces, scribed(backing, _relief(pieces), 1, 0)]


def _relief(pieces: list[Piece]) -> Relief:
    return Relief(Skin.of([patch for piece in pieces for patch in piece.patches]))


def _is_panel(pieces: list[Piece]) -> bool:
    """Whether they are flat, and meet others round most of their edge, and are no round lid."""
    box, joints = box_of(pieces), joints_of(pieces)
    width, height, depth = sizes = np.ptp(box, axis=0)
    if not joints or height >= 0.8 * min(width, depth) or is_round(pieces[0].skin.points, 1):
        return False
    offsets = ((np.concatenate([joint.points for joint in joints]) - box.mean(axis=0)) / sizes.clip(1e-6))[
        :, ::2
    ]
    return len(np.unique(np.floor(np.arctan2(*offsets[norm(offsets) > 0.3].T) * 12 / np.pi))) > 16
