"""Whether a category mirrors across X, and which of its parts then change places, as left and right legs do.

It is the category that must be symmetric, and not each shape: a mirrored shape must be as like the other
shapes as it was before. People in any pose are, and mugs whose handles all point to +X are not.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

# The label that each label takes in a mirrored shape, from 0. Labels past its end stay as they are.
Mirror = tuple[int, ...]
UNPAIRED: Mirror = ()

_CELLS = 16
MOST_SHAPES = 200  # That are looked at.
_LEAST_LIKENESS = 0.9  # Of every part's mirror image to its partner, over that of the partner to itself.
_RARE = 0.2  # A part in a smaller share of the shapes may be paired, but never forbids mirroring.


def mirror_of(shapes: Sequence[np.ndarray] | np.ndarray, setting: str = "auto") -> Mirror | None:
    """How a category's label grids mirror across X, or None if they do not.

    A `setting` of "always" or "never" is taken on trust, and pairs no parts.
    """
    if setting != "auto":
        return UNPAIRED if setting == "always" else None
    shapes = shapes[:: -(-len(shapes) // MOST_SHAPES)]
    count = max(int(labels.max()) for labels in shapes)
    sums, users = np.zeros((count, _CELLS, _CELLS**2)), np.zeros(count)
    own_images = np.zeros((count, count))
    for labels in shapes:
        densities = _densities(labels, count)
        sums += densities
        users += densities.any(axis=(1, 2))
        own_images += _likeness(densities)
    partners = pair_up(sums)[0]
    for part in np.flatnonzero(users >= max(2, _RARE * len(shapes))):
        other = partners[part]
        # Both are sums over pairs of different shapes, so that few shapes bias neither.
        mirrored = (sums[part] * sums[other, ::-1]).sum() - own_images[part, other]
        plain = max((sums[k] ** 2).sum() - users[k] for k in (part, other))
        if mirrored < _LEAST_LIKENESS * plain:
            return None
    return UNPAIRED if (partners == np.arange(count)).all() else (0, *(partners + 1).tolist())


def mirrored(labels: np.ndarray, mirror: Mirror) -> np.ndarray:
    """Labels [X, Y, Z] mirrored across X, with paired parts exchanged."""
    if not mirror:
        return labels[::-1]
    return np.r_[mirror, len(mirror) : 256].astype(labels.dtype)[labels[::-1]]


def pair_up(densities: np.ndarray) -> tuple[np.ndarray, float]:
    """For the parts' densities [K, X, ...]: where each lies once mirrored, from 0, and their overlap."""
    from scipy import optimize

    likeness, parts = _likeness(densities), np.arange(len(densities))
    partners = optimize.linear_sum_assignment(likeness * (1 + 0.1 * np.eye(len(parts))), maximize=True)[1]
    partners = np.where((partners[partners] == parts) & (likeness[parts, partners] > 0), partners, parts)
    return partners, float(likeness[parts, partners].sum())


def _likeness(densities: np.ndarray) -> np.ndarray:
    """[K, K]: the overlap of each part with the mirror image of each."""
    return densities.reshape(len(densities), -1) @ densities[:, ::-1].reshape(len(densities), -1).T


def _densities(labels: np.ndarray, count: int) -> np.ndarray:
    """Each part as a blurred unit vector [K, C, C²], with the shape centred to a fraction of a voxel."""
    voxels = np.argwhere(labels)
    x, y, z = ((voxels - (voxels.min(axis=0) + voxels.max(axis=0)) / 2) * _CELLS / len(labels) + _CELLS / 2).T
    density = np.zeros((count, _CELLS, _CELLS, _CELLS), np.float32)
    for side in (-0.01, 0.01):  # A voxel on the border of two cells counts for both.
        np.add.at(density, (labels[labels > 0] - 1, (x + side).astype(int), y.astype(int), z.astype(int)), 1)
    density = ndimage.gaussian_filter(density, 0.8, mode="constant", axes=(1, 2, 3), radius=2)
    density = density.reshape(count, _CELLS, -1)
    return density / np.linalg.norm(density, axis=(1, 2), keepdims=True).clip(1e-9)
