"""Turns shapes whose pose no model has found, going by their named parts."""

import numpy as np

from dc_tf.fitting.anatomy import Anatomy
from dc_tf.geometry.frames import POSES
from dc_tf.geometry.patches import norm

_CLEAR = 0.7  # A turn must leave less than this share of the mismatch.


def turn_to_match(shape: Anatomy, host: Anatomy, keep_up: bool) -> np.ndarray:
    """The square rotation [3, 3] that lays a shape's parts out most like the host's of the same names."""
    names = [name for name in shape.parts if name in host.parts]
    turns = np.array([pose.rotation for pose in POSES if pose.up == "+y" or not keep_up], float)
    if len(names) < 2:
        return turns[0]
    (centres, spreads), (their_centres, their_spreads) = _layout(shape, names), _layout(host, names)
    mismatches = norm(centres @ turns.transpose(0, 2, 1) - their_centres).sum(axis=1)
    mismatches += norm(spreads @ np.abs(turns).transpose(0, 2, 1) - their_spreads).sum(axis=1) + 0.05 * len(
        names
    )
    mismatches[0] *= _CLEAR
    mismatches[turns[:, 1, 1] == 1] *= 0.9
    return turns[mismatches.argmin()]


def quarter_turn_to_symmetry(shape: Anatomy) -> np.ndarray:
    """The rotation [3, 3] about the vertical, if one is needed, after which left and right lie along x."""
    turn = np.array([[0.0, 0, -1], [0, 1, 0], [1, 0, 0]])
    names, middle = list(shape.parts), shape.box.mean(axis=0)
    sideways = not shape.is_symmetric(names, middle[0]) and shape.is_symmetric(names, middle[2], axis=2)
    return turn if sideways else np.eye(3)


def _layout(shape: Anatomy, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The parts' centres [K, 3] and spreads [K, 3], for a shape of unit spread."""
    centres = np.array([shape.skin(name).points.mean(axis=0) for name in names])
    spreads = np.array([shape.skin(name).points.std(axis=0) for name in names])
    centres -= centres.mean(axis=0)
    size = np.sqrt((centres**2 + spreads**2).sum(axis=1).mean()) + 1e-12
    return centres / size, spreads / size
