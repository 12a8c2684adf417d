"""Saws the sides of a donor's back straight, where they were shaped by arms that it leaves behind."""

from collections.abc import Sequence

import numpy as np

from dc_tf.fitting.joints import Joint
from dc_tf.fitting.pieces import Piece
from dc_tf.fitting.planes import Plane

_JUTS = 0.013
_EAVE = 0.03  # What overhangs by less is only a wall's flare.
_WALL = 0.05  # The least height of a joint with one.


def squared(piece: Piece, hub: str, bearers: Sequence[str]) -> Piece:
    """An upright part less its ears and eaves, which are where a pair of other parts met it."""
    middle = piece.box[:, 0].mean()
    half = min(
        _within_ears(piece, _joints_but(piece, bearers), middle),
        _between_walls(piece, _joints_but(piece, [hub]), middle),
        _under_eaves(piece, _joints_but(piece, [hub]), middle),
    )
    if np.isinf(half):
        return piece
    planes = [Plane(np.array([way, 0.0, 0]), float(way * middle + half)) for way in (1, -1)]
    return piece.behind(*planes) or piece


def _joints_but(piece: Piece, names: Sequence[str]) -> list[Joint]:
    joints = [joint.select(~np.isin(joint.partners, names)) for joint in piece.joints]
    return [joint for joint in joints if len(joint.points)]


def _within_ears(piece: Piece, joints: Sequence[Joint], middle: float) -> float:
    """Half its width just above the pair's sawn ends, if those jut out further. Otherwise infinity."""
    ends, points = _on_both_sides([joint for joint in joints if joint.is_cut], middle), piece.skin.points
    if len(ends) < 20:
        return np.inf
    out, heights = np.abs(points[:, 0] - middle), points[:, 1] - ends[:, 1].max()
    near, far, reach = (
        out[(heights > low) & (heights < high)].max(initial=0)
        for low, high in ((0.02, 0.05), (0.05, 0.08), (0.02, np.inf))
    )
    is_straight = far > 0 and abs(near - far) < _JUTS
    is_in_line = reach > np.quantile(np.abs(ends[:, 0] - middle), 0.05) - 0.02
    return reach + 0.001 if is_straight and is_in_line and out.max() >= reach + _JUTS else np.inf


def _under_eaves(piece: Piece, joints: Sequence[Joint], middle: float) -> float:
    """Half its width at the foot of a pair of walls, if it spreads out over them. Otherwise infinity."""
    (width, _, depth), halves, overhung = np.ptp(piece.box, axis=0), [], []
    for joint in joints if width > 1.3 * depth else ():
        (low, high), out = joint.box[:, 1], np.abs(joint.points[:, 0] - middle)
        half = out[joint.points[:, 1] <= low + 0.25 * (high - low)].max()
        is_wall = high - low > _WALL and low < piece.box[0, 1] + _WALL
        if is_wall and half > 0.3 * width and out.max() > half + _EAVE:
            halves.append(half)
            overhung.append(joint)
    return min(halves) + 0.001 if len(_on_both_sides(overhung, middle)) else np.inf


def _between_walls(piece: Piece, joints: Sequence[Joint], middle: float) -> float:
    """Half the room between a pair of walls that were sawn from its whole height. Otherwise infinity."""
    width, height, _ = np.ptp(piece.box, axis=0)
    walls = _on_both_sides([j for j in joints if j.is_cut and np.ptp(j.box[:, 1]) > 0.8 * height], middle)
    half = np.abs(walls[:, 0] - middle).min(initial=np.inf)
    return half - 0.002 if 0.28 * width < half < 0.47 * width else np.inf


def _on_both_sides(joints: Sequence[Joint], middle: float) -> np.ndarray:
    """Their points [N, 3], or none unless some are left of the middle and some right."""
    points = np.concatenate([np.empty((0, 3)), *(joint.points for joint in joints)])
    return points if (points[:, 0] < middle).any() and (points[:, 0] > middle).any() else points[:0]
