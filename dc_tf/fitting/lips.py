"""Saws from a donor's slab the edges at which it rose into a back or arms."""

import numpy as np

from dc_tf.fitting.joints import POST
from dc_tf.fitting.pieces import Piece
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.reliefs import Relief

_JUTS, _GROOVE = 0.013, 0.01
_LIP = 0.22  # Of the slab: a broader edge is no lip.
_MITRE = 0.13  # Of it too: what comes off a corner between two grooves.


def without_lips(piece: Piece, slab: Relief) -> Piece:
    """Less where it curved up, as a shell does, and less the foot of a wall that a groove parts from it."""
    level, middle = np.median(slab.top[slab.core]), slab.span.mean(axis=0)
    planes, grooves, is_walled = list[Plane](), list[Plane](), False
    for joint in piece.joints:
        if not joint.is_cut or joint.width < POST or joint.box[1, 1] < level - _JUTS:
            continue
        offsets = (joint.points[:, ::2] - middle) / np.ptp(slab.span, axis=0)
        side = int(np.abs(np.median(offsets, axis=0)).argmax())
        sign, extent = np.sign(np.median(offsets[:, side])), np.ptp(slab.span[:, side])
        inner = np.quantile(sign * offsets[:, side], 0.03) - 0.02
        rows = sign * (slab.origin[side] + slab.pitch * np.arange(len(slab.top)) - middle[side]) / extent
        widths = slab.covered.sum(axis=1 - side)
        heights = (slab.top * slab.covered).sum(axis=1 - side) / widths.clip(1)
        is_near = (np.abs(rows - inner) < 0.07) & (rows > 0.15) & (widths > 0.3 * widths.max())
        floor = np.where(is_near, heights, np.inf).argmin()
        wall = heights[np.clip(floor + 7 * int(sign), 0, len(rows) - 1)]
        outwards, is_level = sign * np.eye(3)[2 * side], np.ptp(joint.box[:, 1]) < 0.04
        if is_level and is_near.any() and heights[floor] < min(wall, level) - _GROOVE:
            grooves.append(Plane(outwards, float(sign * middle[side] + rows[floor] * extent)))
        elif inner < 0.5 - _LIP:
            is_walled = True
        elif np.ptp(joint.box[:, 1]) >= 0.004 or joint.box[1, 1] >= level + _JUTS:  # Else it is flush.
            is_plain = (widths > 0.6 * widths.max()) & (heights < level + 2 * _JUTS)
            inner = min(inner, rows[is_plain].max(initial=0.5 - _LIP))
            planes.append(Plane(outwards, float(sign * middle[side] + inner * extent)))
    if not is_walled:
        mitre = _MITRE * slab.breadth * slab.pitch
        planes += grooves + [
            Plane((a.normal + b.normal) / 2**0.5, (a.offset + b.offset - mitre) / 2**0.5)
            for a in grooves
            for b in grooves
            if a.normal[0] and b.normal[2]
        ]
    return piece.behind(*planes) or piece if planes else piece
