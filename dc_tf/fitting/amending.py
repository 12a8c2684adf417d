"""Amends a labelled surface where a labeller is vague and a joiner is not: a stub goes with its limb."""

import numpy as np


def amended(points: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """The probabilities [N, K] of points [N, 3] in the project's frame."""
    labels = probabilities.argmax(axis=1)
    sure = labels.copy()
    present = np.flatnonzero(np.bincount(labels) > 0.01 * len(labels))
    for pair in present:
        for between in present:
            sure[_ends_of_pair(points, labels == pair, labels == between)] = pair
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
