"""Random variations of labelled shapes that are still believable shapes in the project's frame."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from dc_tf.datasets.symmetry import UNPAIRED, Mirror, mirrored
from dc_tf.geometry import parts
from dc_tf.geometry.proportions import reproportioned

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
    for part in optional:
        if rng.random() < DROP_CHANCE and (rest := labels * (labels != part)).any():
            labels = rest
    if rng.random() < 0.5 and mirror is not None:
        labels = mirrored(labels, mirror)
    if rng.random() < 0.5:
        labels = _lean(labels, rng)
    return reproportioned(labels, rng)


def thin(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Keeps a random share of the surface, as when a scan's points are binned into a grid."""
    filled = labels > 0
    kept = filled & ~ndimage.binary_erosion(filled) & (rng.random(labels.shape) < rng.uniform(0.25, 1))
    return labels * kept if kept.any() else labels


def as_if_meshed(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Makes a grid that was rebuilt from points more like a mesh's, which is fuller and keeps narrow gaps."""
    if rng.random() < 0.5:
        fuller, axis = labels.copy(), rng.integers(3)
        slices = np.moveaxis(fuller, axis, 0)[:: rng.choice((-1, 1))]
        for pair in (slices, slices[::-1]) if axis == 0 else (slices,):  # Across X it stays symmetric.
            pair[1:] = np.where(pair[1:] > 0, pair[1:], pair[:-1])
        return fuller
    part = labels == rng.choice(labels[labels > 0])
    low, high = parts.box_of(part)
    through, *others = np.argsort(high - low)
    if (high - low)[others[0]] < max(8, 1.6 * (high - low)[through]):  # Only a panel has slats.
        return labels
    across, along = rng.permutation(others)
    place, gap = np.ogrid[tuple(map(slice, labels.shape))], rng.integers(1, 3)
    from_middle = np.abs(2 * place[across] + 1 - low[across] - high[across]) // 2
    is_gap = from_middle % (gap + rng.integers(1, 3)) < gap
    for axis in (across, along):
        is_gap = is_gap & (place[axis] >= low[axis] + 2) & (place[axis] < high[axis] - 2)
    return labels * ~(part & is_gap)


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
