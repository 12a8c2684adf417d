"""What a category looks like as a whole: a few of the backbone's descriptions, to compare others with.

Most stand for renders. A guitar or an airplane of 32 voxels is little like a real one, so some stand for
real examples, where there are any.
"""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.cluster import vq

from dc_tf.hierarchy.backbone import WIDTH

COUNT = 24  # Of each category.
_MOST_REAL = 10
_MOST_CLUSTERED = 4000
_DAMPING = 3  # A direction in which exemplars vary so many times the usual counts half.


def chosen(rendered: np.ndarray, real: Sequence[np.ndarray]) -> np.ndarray:
    """Unit vectors [24,384] that stand for one category's wholes. They are 0 if it has none."""
    found = _centres(np.reshape(real, (-1, WIDTH)), min(len(real), _MOST_REAL))
    return np.r_[found, _centres(rendered, COUNT - len(found))]


class Exemplars:
    """Takes those of every category, [K,24,384]."""

    def __init__(self, vectors: np.ndarray) -> None:
        # What varies within a category is the backdrop, the paint and the view, so it counts for less.
        within = (vectors - vectors.mean(axis=1, keepdims=True)).reshape(-1, WIDTH)
        variances, axes = np.linalg.eigh(within.T @ within)
        self._axes = axes / np.sqrt(variances.clip(0) + _DAMPING * variances.mean() + 1e-6)
        # What all categories have in common is the look of a render.
        common = vectors.mean(axis=(0, 1)) * (1 - 1 / len(vectors))
        self._vectors = _unit((vectors - common) @ self._axes)

    def likenesses(self, whole: np.ndarray) -> np.ndarray:
        """[K]: the cosine of a whole [384] with each category's nearest exemplar."""
        return (self._vectors @ _unit(whole @ self._axes)).max(axis=1)


def _centres(wholes: np.ndarray, count: int) -> np.ndarray:
    if not len(wholes):
        return np.zeros((count, WIDTH), np.float32)
    units = _unit(wholes[:_MOST_CLUSTERED].astype(np.float32))
    first = np.resize(np.random.default_rng(0).permutation(units), (count, WIDTH))
    with warnings.catch_warnings(action="ignore"):  # That a cluster is empty, where there are few pictures.
        return _unit(vq.kmeans2(units, first, minit="matrix")[0])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
