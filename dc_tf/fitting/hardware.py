"""Leaves off a donor's pins, hinges and springs, where they held a neighbour that stays behind."""

from collections.abc import Sequence

import numpy as np
from scipy import spatial

from dc_tf.fitting.joints import Joint
from dc_tf.fitting.pieces import Piece
from dc_tf.fitting.skins import some_of
from dc_tf.geometry.doubling import bodies
from dc_tf.geometry.patches import face_normals, join, norm
from dc_tf.geometry.topology import components_of

_SMALL, _ALL = 0.03, 0.25  # Of the part's area: the most that one has, and that all have.
_LONG = 0.16
_TOUCH = 0.012


def without_hardware(piece: Piece, spare: Sequence[Joint], largest: float = _SMALL) -> Piece:
    """Less each clump of small bodies that lies at one of the `spare` joints."""
    vertices, faces = join(piece.patches)
    if not spare or len(faces) < len(piece.skin.triangles):
        return piece
    body = bodies(vertices, faces)
    areas = np.bincount(body, norm(face_normals(piece.skin.triangles)))
    if not (is_small := areas < largest * areas.sum()).any():
        return piece
    corners = vertices[faces]
    low, high = np.full((2, len(areas), 3), [[[np.inf]], [[-np.inf]]])
    np.minimum.at(low, body, corners.min(axis=1))
    np.maximum.at(high, body, corners.max(axis=1))
    is_small &= (high - low).max(axis=1) < _LONG
    if not is_small.any() or areas[is_small].sum() > _ALL * areas.sum():
        return piece
    some = some_of(np.flatnonzero(is_small[body]), 6000)
    tree = spatial.KDTree(corners[some].mean(axis=1))
    clump = components_of(body[some][tree.query_pairs(_TOUCH / 2, output_type="ndarray")], len(areas))
    distances, nearest = tree.query(np.concatenate([joint.points for joint in spare]))
    goes = is_small & np.isin(clump, clump[body[some][nearest[distances < _TOUCH]]])
    return piece.without(goes[body]) if goes.any() else piece
