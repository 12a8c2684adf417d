"""Scribes a piece to the slab that it meets, so that none of it shows through on the far side."""

import dataclasses

import numpy as np
from scipy import ndimage

from dc_tf.fitting.joints import Joint
from dc_tf.fitting.pieces import Piece
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.reliefs import Relief
from dc_tf.fitting.sawing import sliced, with_short_edges
from dc_tf.geometry.patches import Patch

_COVER = 0.004  # So much of the slab is left over an end, if it is thick enough.
_EDGE = 0.025  # The longest edge that follows the slab's curve.


def scribed(piece: Piece, slab: Relief, side: int, reach: float) -> Piece:
    """Presses what passes through the slab back into it.

    Args:
      side: 1 for a piece that comes from below, and -1 for one from above.
      reach: What lies further than this beyond the slab's outline is left.
    """
    far, near = (slab.top, slab.bottom) if side > 0 else (-slab.bottom, -slab.top)
    limits = ndimage.minimum_filter(far - ((far - near) / 2).clip(0.001, _COVER), 2)
    if side < 0:  # A foot's edge is in sight, and must be fair.
        limits = ndimage.gaussian_filter(ndimage.minimum_filter(ndimage.median_filter(limits, 5), 3), 2)

    def excess(points: np.ndarray) -> np.ndarray:
        over = side * points[:, 1] - slab.at(limits, points)
        over[over > 0] *= slab.outside(points[over > 0]) < reach
        return over.clip(0)

    lowest = limits[slab.covered].min()
    near_slab = piece.skin.points[side * piece.skin.points[:, 1] > lowest]
    is_through = (excess(near_slab) > 0.001).any()

    def pressed(patch: Patch) -> Patch:
        if is_through:
            patch = sliced(patch, [Plane(np.array([0.0, side, 0]), lowest)], patch.vertices)[0]
            patch = with_short_edges(patch, _EDGE, lambda points: side * points[:, 1] > lowest - 1e-4)
        rows = np.flatnonzero(side * patch.vertices[:, 1] > lowest)
        if not (over := excess(patch.vertices[rows])).any():
            return patch
        vertices = patch.vertices.copy()
        vertices[rows, 1] -= side * (over - 0.0008 * np.tanh(20 * over))  # No face comes to lie in another.
        return dataclasses.replace(patch, vertices=vertices)

    def with_lid(joint: Joint) -> Joint:
        if not joint.is_cut or not is_through:
            return joint
        lid = pressed(Patch(joint.lid.reshape(-1, 3), np.arange(3 * len(joint.lid)).reshape(-1, 3)))
        return dataclasses.replace(joint, lid=lid.vertices[lid.faces])

    return Piece(piece.with_each(pressed).parts, list(map(with_lid, piece.joints)))
