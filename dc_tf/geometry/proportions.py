"""Gives a grid random new proportions, by moving its slices whole."""

import numpy as np

from dc_tf.geometry import parts

STRETCH = 0.2  # The spread of the log of each axis's scale.
BEND = 0.25  # The same for the local scale along an axis, which changes proportions within the shape.


def reproportioned(labels: np.ndarray, rng: np.random.Generator, strength: float = 1) -> np.ndarray:
    """Labels [R, R, any] stretched and bent along each axis, in a grid [R, R, R] that they span."""
    size = len(labels)
    labels = labels[tuple(slice(*ends) for ends in parts.box_of(labels).T)]
    widths = [
        _slice_widths(count, rng, even=axis == 0) ** strength for axis, count in enumerate(labels.shape)
    ]
    scale = size / max(width.sum() for width in widths)
    edges = [np.cumsum(np.r_[0, width]) * scale + (size - width.sum() * scale) / 2 for width in widths]
    return parts.warp(labels, edges, size)


def _slice_widths(count: int, rng: np.random.Generator, even: bool) -> np.ndarray:
    """A new width for each of `count` slices, varying smoothly along the axis."""
    position = np.linspace(-1, 1, count)
    local = np.interp(np.abs(position) if even else position, np.linspace(-1, 1, 5), rng.normal(size=5))
    return np.exp(STRETCH * rng.uniform(-1.5, 1.5) + BEND * local)
