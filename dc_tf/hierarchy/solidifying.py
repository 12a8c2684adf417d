"""From the chance that each voxel is filled to one whole solid.

Where a leg's place is in doubt its chance is spread thin, and a plain threshold leaves it out or dotted.
"""

import itertools

import numpy as np
from scipy import ndimage

LEAST_CHANCE = 0.42
_LEAST_RIDGE = 0.09  # The least chance, once blurred, of a voxel on a ridge.
_RIDGE_SHARE, _CONTRAST = 0.75, 1.7  # It has so much of the most beside it, and of the mean around it.
_SYMMETRIC = 0.6  # The soft IoU with its mirror image from which a shape is taken to be symmetric.


def likely(chances: np.ndarray) -> np.ndarray:
    """bool [...,R,R,R]: the voxels that are likely filled. No solid is empty."""
    return chances >= np.minimum(LEAST_CHANCE, 0.8 * chances.max(axis=(-3, -2, -1), keepdims=True))


def evened(chances: np.ndarray) -> np.ndarray:
    """Chances [R,R,R] averaged with their mirror image, if they are near it."""
    mirror = chances[::-1]
    is_symmetric = np.minimum(chances, mirror).sum() >= _SYMMETRIC * np.maximum(chances, mirror).sum()
    return (chances + mirror) / 2 if is_symmetric else chances


def whole(chances: np.ndarray) -> np.ndarray:
    """bool [R,R,R], in one piece: the likely voxels, and rods along the faint ridges that lead from them."""
    from skimage.graph import MCP_Geometric  # Slow to import.

    sure, smooth = likely(chances), ndimage.gaussian_filter(chances, 0.6)
    pieces = ndimage.label(sure)[0]
    core = pieces == np.bincount(pieces[sure]).argmax()
    is_ridge = smooth >= _RIDGE_SHARE * ndimage.maximum_filter(smooth, 3)
    is_ridge &= smooth >= np.maximum(_LEAST_RIDGE, _CONTRAST * ndimage.gaussian_filter(chances, 2))
    ends = np.argwhere((is_ridge | sure | _feet(smooth, sure | is_ridge)) & ~core)
    paths = MCP_Geometric(1 / (smooth.astype(float) + 0.01))
    costs = paths.find_costs(np.argwhere(core))[0]
    solid, is_symmetric = core.copy(), np.array_equal(chances, chances[::-1])
    # The furthest first, so that a leg is one stroke.
    for end in ends[np.argsort(-costs[tuple(ends.T)], kind="stable")]:
        if not solid[tuple(slice(max(at - 2, 0), at + 3) for at in end)].any():
            rod = _rod(np.array(paths.traceback(end), float), len(solid))
            solid |= rod | (rod[::-1] & is_symmetric)
    return ndimage.binary_fill_holes(ndimage.binary_propagation(core, mask=solid | sure))


def _feet(chances: np.ndarray, solid: np.ndarray) -> np.ndarray:
    """Shapes are centred, so one that ends short of the floor has lost its legs: any peaks down there."""
    heights = np.flatnonzero(solid.any(axis=(0, 2)))
    floor, feet = len(solid) - 1 - heights[-1], np.zeros_like(solid)
    if heights[0] > floor + 2:
        under = chances[:, floor : floor + 4].mean(axis=1)
        feet[:, floor] = (under == ndimage.maximum_filter(under, 7)) & (under > 0.3 * under.max())
    return feet


def _rod(path: np.ndarray, size: int) -> np.ndarray:
    """bool [R,R,R]: the voxels [N,3] of a path, straightened and made about two thick."""
    straight = ndimage.gaussian_filter1d(
        np.pad(path, ((6, 6), (0, 0)), "reflect", reflect_type="odd"), 1.5, 0
    )
    points = ndimage.zoom(straight[6:-6], (3, 1), order=1)
    rod = np.zeros((size,) * 3, bool)
    for corner in itertools.product((0.1, 0.9), repeat=3):
        rod[tuple((points + corner).astype(int).clip(0, size - 1).T)] = True
    return rod
