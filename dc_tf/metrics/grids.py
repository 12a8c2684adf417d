"""The metrics of the paper's Table 1, and fidelity. Each takes labels [N,R,R,R] and gives N figures."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from dc_tf.geometry import parts

CANONICAL_SIZE = 32


def mean_iou(predicted: np.ndarray, true: np.ndarray) -> np.ndarray:
    """The mean IoU of the parts present in the truth or the prediction. Empty space is not a part."""
    numbers = np.arange(1, max(predicted.max(), true.max(), 1) + 1, dtype="uint8")[:, None, None, None]
    return mean_part_iou((labels == numbers for labels in predicted), (labels == numbers for labels in true))


def mean_part_iou(predicted: Iterable[np.ndarray], true: Iterable[np.ndarray]) -> np.ndarray:
    """The same for a mask of each part [N,K,R,R,R]. Of canonical parts, it is the paper's "mIoU (parts)"."""
    ious = np.array([list(map(parts.iou, *pair)) for pair in zip(predicted, true, strict=True)])
    with np.errstate(invalid="ignore"):
        return np.nansum(ious, axis=1) / np.isfinite(ious).sum(axis=1)


def connected(labels: np.ndarray, neighbours: int = 26) -> np.ndarray:
    """Whether each shape is one piece, by 26 or 6 neighbours. An empty one is not."""
    touching = parts.TOUCHING if neighbours == 26 else ndimage.generate_binary_structure(3, 1)
    return np.array([ndimage.label(shape, touching)[1] == 1 for shape in labels])


def symmetry(labels: np.ndarray) -> np.ndarray:
    """The share of voxels, filled or empty, that equal their mirror image."""
    filled = labels > 0
    return (filled == filled[:, ::-1]).mean(axis=(1, 2, 3))


def fidelity(mixed: np.ndarray, segmented: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """The mean IoU of each placed part with its source part, both stretched from their boxes.

    Args:
        mixed: the swaps or mixes [N,R,R,R].
        segmented: the source shapes, as the model segmented them [M,R,R,R].
        sources: which source each part came from [N,K].
    """
    originals = {(s, k): stretched(segmented[s] == k + 1) for row in sources for k, s in enumerate(row)}
    return np.array(
        [
            np.nanmean([parts.iou(stretched(shape == k + 1), originals[s, k]) for k, s in enumerate(row)])
            for shape, row in zip(mixed, sources, strict=True)
        ]
    )


def overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The IoU [N,M] of every shape in a with every shape in b, parts ignored."""
    rows, columns = ((shapes.reshape(len(shapes), -1) > 0).astype("float32") for shapes in (a, b))
    both = rows @ columns.T
    return both / np.maximum(rows.sum(axis=1)[:, None] + columns.sum(axis=1) - both, 1)


def stretched(mask: np.ndarray) -> np.ndarray:
    """A part stretched from its box, strays ignored, to 32³."""
    if not mask.any():
        return np.zeros((CANONICAL_SIZE,) * 3, bool)
    mask = mask[tuple(map(slice, *parts.box_of(mask)))]  # Finding strays is quicker in the part's own box.
    low, high = parts.box_of(parts.without_strays(mask))
    offsets = (np.arange(CANONICAL_SIZE) + 0.5) / CANONICAL_SIZE - 0.5
    voxels = np.floor((low + high)[:, None] / 2 + (high - low)[:, None] * offsets).astype(int)
    padded = np.zeros(np.add(mask.shape, 1), bool)  # Both -1 and the side's length index the padding.
    padded[:-1, :-1, :-1] = mask
    for axis in (2, 1, 0):  # The slowest axis to take goes first, while the grid is small.
        padded = padded.take(voxels[axis].clip(-1, mask.shape[axis]), axis)
    return padded
