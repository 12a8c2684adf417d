"""Lessons for the aligner: real shapes in which some parts are stand-ins from other shapes.

A shape's own parts give their places away by seams that match exactly, which those of a mix never do. A part
that looks much the same belongs in the same box, and does not.
"""

import numpy as np

from dc_tf.geometry import parts
from dc_tf.metrics.grids import stretched

MOST_SHAPES = 1200
_CHOICES = 3  # The nearest parts, of which one stands in.


class Lookalikes:
    """For labelled shapes [N,R,R,R] with `count` parts, of which the anchor is never replaced."""

    def __init__(self, shapes: np.ndarray, count: int, anchor: int) -> None:
        self._shapes = shapes[:: -(-len(shapes) // MOST_SHAPES)]
        self._nearest = {}
        for label in set(range(1, count + 1)) - {anchor + 1}:
            masks = {
                index: mask for index, shape in enumerate(self._shapes) if (mask := shape == label).any()
            }
            if len(masks) > _CHOICES:
                looks = np.stack([_looks(mask) for mask in masks.values()])
                distances = (looks**2).sum(axis=1) - 2 * looks @ looks.T
                nearest = np.array(list(masks))[distances.argsort(axis=1)[:, 1 : _CHOICES + 1]]
                self._nearest[label] = dict(zip(masks, nearest, strict=True))

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """A random shape, with a stand-in for about two thirds of its parts."""
        index = int(rng.integers(len(self._shapes)))
        shape, labels = self._shapes[index], self._shapes[index].copy()
        for label, nearest in self._nearest.items():
            if index in nearest and rng.random() < 2 / 3:
                own, other = shape == label, self._shapes[rng.choice(nearest[index])] == label
                labels[labels == label] = 0
                labels[parts.move_box(other, parts.box_of(other), parts.box_of(own), len(own))] = label
        return labels


def _looks(mask: np.ndarray) -> np.ndarray:
    """A part's coarse form and its size, as numbers whose distances compare parts."""
    form = (
        stretched(mask)[1::2, 1::2, 1::2]
        .reshape(8, 2, 8, 2, 8, 2)
        .sum(axis=(1, 3, 5), dtype="float32")
        .ravel()
    )
    return np.r_[form / max(np.linalg.norm(form), 1), 0.5 * np.log(np.ptp(parts.box_of(mask), axis=0))]
