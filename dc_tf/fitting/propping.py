"""Gives a post to an arm that hung in the air from a frame which it has left behind."""

from collections.abc import Iterator

import numpy as np

from dc_tf.fitting.anatomy import UP
from dc_tf.fitting.footing import is_on_hub
from dc_tf.fitting.pieces import Piece
from dc_tf.fitting.sites import Site
from dc_tf.fitting.tenons import Extension, dowel
from dc_tf.geometry.patches import box_around

_LONG, _CLEAR = 0.2, 0.03  # A shorter arm needs no post, nor one that comes nearer to the slab.
_RADIUS = 0.011


def posts(site: Site, pieces: list[Piece]) -> Iterator[Extension | None]:
    if not site.reliefs or not site.is_pair or len(pieces) != 2:
        return
    slab = site.reliefs[1]
    for piece in pieces:
        points, (rear, front) = piece.skin.points, piece.box[:, 2]
        is_held = any(is_on_hub(site, joint) for joint in piece.joints)
        if is_held or not piece.joints or front - rear < _LONG:
            continue
        if (points[:, 1] - slab.at(slab.top, points)).min() < _CLEAR:
            continue
        held = np.mean([joint.centre[2] for joint in piece.joints])
        free = rear if held > (rear + front) / 2 else front
        near = points[np.abs(points[:, 2] - (0.3 * held + 0.7 * free)) < 0.02]
        if len(near):
            top = box_around(near).mean(axis=0)[None]
            foot = top - (slab.outside(top) + 2 * _RADIUS).clip(0) * slab.outwards(top)
            foot += (slab.at(slab.top, foot) - foot[:, 1]) * UP
            yield dowel(piece, top[0], (foot - top)[0], _RADIUS)
