"""Saws from a donor's arms the tails that swept out or in to become its back, as a tub's do."""

import numpy as np

from dc_tf.fitting.anatomy import Anatomy
from dc_tf.fitting.joints import POST
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.sawing import sawn
from dc_tf.fitting.sites import joints_of

_SLICES, _TAIL = 20, 8  # Of the arms' length, and the most that a tail takes.
_STRAYS = 0.018  # From the rest of the arm.


def unwrapped(shape: Anatomy, hub: str, arms: str) -> Anatomy:
    """With any such tails as the back's own."""
    points, top = shape.skin(arms).points, shape.skin(arms).box[1, 1]
    points = points[points[:, 1] > shape.level(hub) + 0.02]
    out = np.abs(points[:, 0] - shape.bulk(hub)[:, 0].mean())
    if len(points) < 10 * _SLICES or out.min() < 0.02:
        return shape
    seams = [j for j in joints_of(shape.pieces([arms])) if j.is_cut and np.ptp(j.box[:, 1]) > POST / 2]
    taller = [name for name in shape.parts if name != arms and shape.skin(name).box[1, 1] > top - 0.02]
    back = next((name for name in taller for seam in seams if seam.share_with([name]) > 0.3), None)
    if back is None:
        return shape
    ahead = np.sign(shape.skin(back).points[:, 2].mean() - points[:, 2].mean())
    along = ahead * points[:, 2]
    step = max(np.ptp(along), 1e-6) / _SLICES
    slices = ((along.max() - along) / step).astype(int).clip(max=_SLICES - 1)
    reaches = np.full((2, _SLICES), -np.inf)
    for reach, values in zip(reaches, (-out, out), strict=True):
        np.maximum.at(reach, slices, values)
    is_tail = (reaches[:, :_TAIL] > reaches[:, _TAIL:].max(axis=1, keepdims=True) + _STRAYS).any(axis=0)
    if not is_tail.any():
        return shape
    edge = along.max() - (np.flatnonzero(is_tail)[-1] + 1) * step
    rest, tails = sawn(shape.parts[arms], Plane(np.array([0, 0, ahead]), float(edge)))
    return Anatomy({**shape.parts, arms: rest, back: [*shape.parts[back], *tails]})
