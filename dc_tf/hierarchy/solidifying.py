"""From the chance that each voxel is filled to one whole solid.

Where a leg's place is in doubt its chance is spread thin, and a plain threshold leaves it out or dotted.
"""

import numpy as np
from scipy import ndimage

LEAST_CHANCE = 0.4
_LEAST_RIDGE, _RIDGE_SHARE = 0.12, 0.7  # A fainter voxel counts if it has this share of the most near it.
_SYMMETRIC = 0.6  # The soft IoU with its mirror image from which a shape is taken to be symmetric.
_FEWEST = 2.0  # The sum of chances of a loose piece that is worth joining.


def likely(chances: np.ndarray) -> np.ndarray:
    """bool [...,R,R,R]: the voxels that are likely filled. No solid is empty."""
    return chances >= np.minimum(LEAST_CHANCE, 0.8 * chances.max(axis=(-3, -2, -1), keepdims=True))


def evened(chances: np.ndarray) -> np.ndarray:
    """Chances [R,R,R] averaged with their mirror image, if they are near it."""
    mirror = chances[::-1]
    is_symmetric = np.minimum(chances, mirror).sum() >= _SYMMETRIC * np.maximum(chances, mirror).sum()
    return (chances + mirror) / 2 if is_symmetric else chances


def whole(chances: np.ndarray) -> np.ndarray:
    """bool [R,R,R], in one piece: the likely voxels, faint ridges, and the likeliest paths between them."""
    from skimage.graph import MCP  # Slow to import.

    ridges = (chances >= _LEAST_RIDGE) & (chances >= _RIDGE_SHARE * ndimage.maximum_filter(chances, 3))
    pieces, count = ndimage.label(likely(chances) | ridges)
    weights = np.r_[0, ndimage.sum_labels(chances, pieces, range(1, count + 1))]
    solid, wanted = pieces == weights.argmax(), (weights >= _FEWEST)[pieces]
    is_symmetric = np.array_equal(chances, chances[::-1])
    while (loose := np.argwhere(wanted & ~solid)).size:
        paths = MCP(0.2 - np.log(chances.clip(1e-4, 1)), fully_connected=False)
        costs = paths.find_costs(np.argwhere(solid), loose, find_all_ends=False)[0]
        solid[tuple(np.transpose(paths.traceback(loose[costs[tuple(loose.T)].argmin()])))] = True
        wanted |= solid | (solid[::-1] & is_symmetric)
        solid = ndimage.binary_propagation(solid, mask=wanted)
    return ndimage.binary_fill_holes(solid)
