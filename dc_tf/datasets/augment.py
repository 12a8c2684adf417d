"""Random variations of labelled shapes that are still believable shapes in the project's frame."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from dc_tf.datasets.symmetry import UNPAIRED, Mirror, mirrored
from dc_tf.geometry import parts

STRETCH = 0.2  # The spread of the log of each axis's scale.
BEND = 0.25  # The same for the local scale along an axis, which changes proportions within the shape.
LEAN = 0.12  # The spread of the forward shear, in voxels per voxel of height.
DROP_CHANCE = 0.25  # Of leaving out each optional part.


def augment(
    labels: np.ndarray,
    rng: np.random.Generator,
    optional: Sequence[int] = (),
    mirror: Mirror | None = UNPAIRED,
) -> np.ndarray:
    """Mirrors, stretches, bends and leans labels [R, R, R], and may drop the parts numbered in `optional`.

    `mirror` is the category's `symmetry.mirror_of`. With None, nothing is mirrored.
    """
    size = len(labels)
    for part in optional:
        if rng.random() < DROP_CHANCE and (rest := labels * (labels != part)).any():
            labels = rest
    if rng.random() < 0.5 and mirror is not None:
        labels = mirrored(labels, mirror)
    if rng.random() < 0.5:
        labels = _lean(labels, rng)
    labels = labels[tuple(slice(*ends) for ends in parts.box_of(labels).T)]
    widths = [_slice_widths(count, rng, even=axis == 0) for axis, count in enumerate(labels.shape)]
    scale = size / max(width.sum() for width in widths)
    edges = [np.cumsum(np.r_[0, width]) * scale + (size - width.sum() * scale) / 2 for width in widths]
    return parts.warp(labels, edges, size)


def thin(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Keeps a random share of the surface, as when a scan's points are binned into a grid."""
    filled = labels > 0
    kept = filled & ~ndimage.binary_erosion(filled) & (rng.random(labels.shape) < rng.uniform(0.25, 1))
    return labels * kept if kept.any() else labels


def _slice_widths(count: int, rng: np.random.Generator, even: bool) -> np.ndarray:
    """A new width for each of `count` slices, varying smoothly along the axis."""
    position = np.linspace(-1, 1, count)
    local = np.interp(np.abs(position) if even else position, np.linspace(-1, 1, 5), rng.normal(size=5))
    return np.exp(STRETCH * rng.uniform(-1.5, 1.5) + BEND * local)


def _lean(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shears the shape along Z, by one slope below a random height and another above it."""
    height = np.arange(labels.shape[1]) - rng.uniform(0.3, 0.7) * labels.shape[1]
    shifts = np.rint(height * np.where(height > 0, *rng.normal(0, (LEAN, LEAN / 2)))).astype(int)
    shifts -= shifts.min()
    depth = labels.shape[2]
    leaning = np.zeros((*labels.shape[:2], depth + shifts.max()), labels.dtype)
    for y, shift in enumerate(shifts):
        leaning[:, y, shift : shift + depth] = labels[:, y]
    return leaning
