"""Tucks the end of a post in, so that all of it lands on one face and none breaks out through an edge."""

from collections.abc import Sequence

import numpy as np

from dc_tf.fitting.joints import Joint
from dc_tf.fitting.skins import Skin
from dc_tf.geometry.patches import box_around, norm
from dc_tf.render.rasterising import depth_range

_PITCH, _CELLS = 0.002, 128  # Of the map round an end.
_STEPS = 20  # The furthest that an end moves, in cells.
_LEDGE = 0.012  # A face that is further than this behind the nearest one is another.
_SHELTERED = 0.5  # How bare an end is beside its own face, if it has that other one to go to.
_PRICE = 0.006  # Of a step, as a share of the end that is left bare.


def ledge_for(width: float) -> float:
    """How far one face, which may slope, can fall away under an end so wide."""
    return _LEDGE + 0.3 * width


def tuck(
    end: np.ndarray, targets: Sequence[Skin], side: int, limit: float, socket: Joint | None = None
) -> np.ndarray:
    """The level shift [3] that leaves least of an end's points [N, 3] bare.

    Args:
      side: 1 for a post that comes from below, and -1 for one from above.
      limit: A height. Nothing past it is there to land on.
      socket: The stump that it is on, and must still cover.
    """
    corner = box_around(end).mean(axis=0)[::2] - _PITCH * _CELLS / 2
    triangles = np.concatenate([skin.within(corner, corner + _PITCH * _CELLS) for skin in targets])
    screen = np.dstack([(triangles[..., [2, 0]] - corner[::-1]) / _PITCH, side * triangles[..., 1]])
    faces = depth_range(screen, _CELLS)[0]
    steps = np.indices((2 * _STEPS + 1,) * 2).reshape(2, -1).T - _STEPS
    if socket:
        spare = (np.ptp(end, axis=0) - np.ptp(socket.box, axis=0))[::2].clip(0) / 2
        steps = steps[(np.abs(steps) <= spare / _PITCH + 1).all(axis=1)]
    cells = np.unique(((end[:, ::2] - corner) / _PITCH).astype(int), axis=0)
    rows, columns = (cells + steps[:, None]).clip(0, _CELLS - 1).transpose(2, 0, 1)
    met = faces[rows, columns]
    ledge = ledge_for(np.ptp(end, axis=0).max())
    bareness = np.maximum(met > side * limit, _SHELTERED * (met > met.min(axis=1, keepdims=True) + ledge))
    step = steps[(bareness.mean(axis=1) + _PRICE * norm(steps)).argmin()]
    return np.insert(step * _PITCH, 1, 0)
