"""Backs a sling with a board, once it is parted from the frame that kept it taut."""

import numpy as np

from dc_tf.fitting.contouring import is_level_across
from dc_tf.fitting.pieces import Piece
from dc_tf.fitting.reliefs import Relief
from dc_tf.fitting.tenons import Extension, padding

_CLOTH, _BOARD = 0.004, 0.02  # Their thicknesses: the most, and the one given.
_SAG = 0.15  # Of its breadth: what is deeper in the middle is a bowl or a shade.


def is_cloth(slab: Relief) -> bool:
    """Whether it has next to no thickness, and no frame all round it."""
    depths, rise = slab.top - slab.bottom, np.ptp(slab.top[slab.core])
    most = _CLOTH if rise > _BOARD else _CLOTH / 4  # A flat one may be a pane.
    if max(np.median(depths[slab.core]), np.quantile(depths[slab.rim(3)], 0.25)) > most:
        return False
    return bool(rise < _SAG * slab.breadth * slab.pitch or is_level_across(slab))


def board(piece: Piece, name: str) -> Extension | None:
    """Under one of its parts."""
    return padding(piece, name, least=_BOARD)
