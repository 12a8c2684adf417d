"""Amends a labelled surface where a labeller is vague and a joiner is not: at feet and the ends of arms."""

import numpy as np
from scipy import ndimage

from dc_tf.geometry.frames import voxel_of

_COLUMNS, _WIDEST = 32, 5  # A side of the floor, and of a foot.


def amended(points: np.ndarray, probabilities: np.ndarray, legs: int | None) -> np.ndarray:
    """The probabilities [N, K] of points [N, 3] in the project's frame. The part `legs` gets any feet."""
    labels = probabilities.argmax(axis=1)
    sure = labels.copy()
    present = np.flatnonzero(np.bincount(labels) > 0.01 * len(labels))
    for pair in present:
        for between in present:
            sure[_ends_of_pair(points, labels == pair, labels == between)] = pair
    if legs is not None and (feet := _feet(points)).any() and (labels[feet] == legs).mean() < 0.7:
        sure[feet] = legs
    return np.where((sure != labels)[:, None], np.eye(probabilities.shape[1])[sure], probabilities)


def _ends_of_pair(points: np.ndarray, pair: np.ndarray, between: np.ndarray) -> np.ndarray:
    """Where a left and right pair meets a taller part between them, what of that juts out at their height."""
    out, heights, none = np.abs(points[:, 0]), points[:, 1], np.zeros(len(points), bool)
    if np.quantile(out[pair], 0.02) < 0.08 or out[between].min() > 0.03:
        return none
    depths = points[between & (out > out[pair].min() - 0.03), 2]
    near = (
        pair & (points[:, 2] > depths.min(initial=1) - 0.04) & (points[:, 2] < depths.max(initial=-1) + 0.04)
    )
    if near.sum() < 8:
        return none
    low, high = np.quantile(heights[near], (0.01, 0.99)) + np.array([-0.015, 0.015])
    if np.quantile(heights[between], 0.97) < high + 0.05:
        return none
    beside = between & (
        ((heights > high) & (heights < high + 0.06)) | ((heights < low) & (heights > low - 0.04))
    )
    above = beside & (heights > high)
    if above.sum() < 20:
        return none
    reach = np.quantile(out[beside if high - low < 0.12 else above], 0.99)
    ends = between & (heights < high) & (out > reach + 0.004)
    ends &= heights > (low if high - low < 0.12 else low - 0.1)
    return ends if (out[ends] > reach + 0.025).sum() > 3 else none


def _feet(points: np.ndarray) -> np.ndarray:
    """bool [N]: the points up to the height at which a shape is no longer three or more small islands."""
    heights, columns = points[:, 1] - points[:, 1].min(), voxel_of(points[:, ::2], _COLUMNS)
    lowest = np.full((_COLUMNS, _COLUMNS), np.inf)
    np.minimum.at(lowest, tuple(columns.T), heights)
    top = 0.0
    for height in np.arange(0.012, 0.2, 0.004):
        islands = ndimage.find_objects(ndimage.label(lowest < height, np.ones((3, 3)))[0])
        if len(islands) > 9 or any(side.stop - side.start > _WIDEST for each in islands for side in each):
            break
        top = height if len(islands) >= 3 else 0.0
    return heights < top
