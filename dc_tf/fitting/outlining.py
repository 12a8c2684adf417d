"""Saws a flat part back to its own outline, where the stub of a post stands out of its edge."""

from collections.abc import Sequence

import numpy as np
from scipy import spatial

from dc_tf.fitting.joints import POST, Joint
from dc_tf.fitting.pieces import Piece
from dc_tf.fitting.planes import Plane
from dc_tf.geometry.patches import norm

_AROUND = 0.018  # A post's fillet is no wider.
_JUTS, _BESIDE = 0.011, 0.04


def edge_planes(piece: Piece, joints: Sequence[Joint], across: Sequence[int]) -> list[Plane]:
    """Those that take off the stubs of some joints. The piece is flat across two axes."""
    flat = piece.skin.points[:, across]
    posts = [j.box[:, across] for j in joints if np.ptp(j.box[:, across], axis=0).max() < POST]
    gaps = np.array([norm(flat - flat.clip(*box)) for box in posts]).reshape(len(posts), len(flat))
    is_body = (gaps > _AROUND).all(axis=0)
    if is_body.mean() < 0.6:
        return []
    try:
        edges, band = spatial.ConvexHull(flat[is_body]).equations, flat[spatial.ConvexHull(flat).vertices]
    except spatial.QhullError:
        return []
    # A band stretched round the piece lifts off its edge beside a stub, but not beside a flush corner.
    band = np.linspace(band, np.roll(band, -1, axis=0), 24).reshape(-1, 2)
    lifted = band[spatial.KDTree(flat).query(band)[0] > _JUTS]
    chosen = set()
    for box, gap in zip(posts, gaps, strict=True):
        beyond = flat[gap <= _AROUND] @ edges[:, :2].T + edges[:, 2]
        if (norm(lifted - lifted.clip(*box)) < _BESIDE).any() and beyond.max(initial=0) > _JUTS:
            chosen.add(int(beyond.clip(0).sum(axis=0).argmax()))
    return [Plane(edges[i, :2] @ np.eye(3)[across], 0.001 - float(edges[i, 2])) for i in sorted(chosen)]
