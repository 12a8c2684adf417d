"""Bends a new slab to the old one's side view, where either is as wavy as a lounger's or a sling."""

import numpy as np
from scipy import ndimage

from dc_tf.fitting.pieces import Piece
from dc_tf.fitting.reliefs import Relief
from dc_tf.fitting.skins import Skin

_WAVY, _THIN = 0.25, 0.15  # Of its breadth: a wavy slab's top rises by more, and it is no thicker.
_ACROSS = 0.05  # Of that too.


def is_wavy(slab: Relief) -> bool:
    heights, breadth = _side_view(slab)[1][3:-3], slab.breadth * slab.pitch
    is_thin = np.quantile((slab.top - slab.bottom)[slab.core], 0.75) < _THIN * breadth
    return bool(is_thin and len(heights) and np.ptp(heights) > _WAVY * breadth and is_level_across(slab))


def is_level_across(slab: Relief) -> bool:
    """Whether its top is much the same from side to side, as a dome's and a bowl's are not."""
    known = slab.covered & slab.core
    tops = np.where(known, slab.top, np.nan)[:, known.any(axis=0)]
    strays = np.abs(tops - np.nanmedian(tops, axis=0))
    return bool(np.nanquantile(strays, 0.9) < _ACROSS * slab.breadth * slab.pitch)


def contoured(pieces: list[Piece], old: Relief, level: float) -> list[Piece]:
    """With the old one's side view, or flat at a level if that is not wavy."""
    new = Relief(Skin.of([patch for piece in pieces for patch in piece.patches]))
    mine, theirs = _side_view(new), _side_view(old) if is_wavy(old) else (np.zeros(1), np.full(1, level))

    def bent(points: np.ndarray) -> np.ndarray:
        return points + np.outer(np.interp(points[:, 2], *theirs) - np.interp(points[:, 2], *mine), (0, 1, 0))

    return [piece.bent(bent, finely=True, axis=2, slices=32) for piece in pieces]


def _side_view(slab: Relief) -> tuple[np.ndarray, np.ndarray]:
    """Depths [n], and the usual height [n] of its top at each."""
    known = slab.covered & slab.core
    rows = np.flatnonzero(known.any(axis=0))
    heights = np.nanmedian(np.where(known, slab.top, np.nan)[:, rows], axis=0)
    return slab.origin[1] + slab.pitch * (rows + 0.5), ndimage.gaussian_filter1d(heights, 1, mode="nearest")
