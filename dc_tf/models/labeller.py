"""Labels a shape's own surface with the network that all sixteen categories share, without TensorFlow."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
from scipy import ndimage, spatial

from dc_tf.categories import CATEGORIES
from dc_tf.geometry.elements import Elements
from dc_tf.geometry.frames import Frame, centre_of
from dc_tf.geometry.shape import Grid, Points, Shape
from dc_tf.labelling.cells import Cells
from dc_tf.models import shared

LOOKS = 8  # A cloud that fits in one look gets twice as many, since each costs less.
SEEN = 2700  # Points in one look, as the benchmark's shapes have.
# Each pair of looks has its own proportions, within those of training, so that their mistakes differ more.
_WAYS = (1, -1, 0), (-1, 1, 0), (0, 1, -1), (0, -1, 1), (-1, 2, -1), (0, 0, 0), (-2, 1, 1), (1, 1, -2)
_STRETCHES = np.exp(0.12 * np.array(_WAYS))
_SURE, _LEAST = 0.8, 0.003  # A shape has a part if at least this share of its points is this sure of it.


@dataclasses.dataclass(frozen=True, eq=False)
class LabelledSurface:
    points: np.ndarray  # [N, 3], in the project's frame.
    probabilities: np.ndarray  # [N, K]

    def labels_at(self, points: np.ndarray) -> np.ndarray:
        """uint8 [Q], from 1: the label of the nearest surface point to each point [Q, 3]."""
        return (1 + self.probabilities.argmax(axis=1)).astype(np.uint8)[self._tree.query(points)[1]]

    def label_grid(self, filled: np.ndarray) -> np.ndarray:
        """uint8 [R, R, R]: the labels of a bool grid's voxels."""
        labels = np.zeros(filled.shape, np.uint8)
        labels[filled] = self.labels_at(centre_of(np.argwhere(filled), len(filled)))
        return labels

    @functools.cached_property
    def _tree(self) -> spatial.KDTree:
        return spatial.KDTree(self.points, balanced_tree=False)


def _bundled(**arrays: np.ndarray) -> dict[str, np.ndarray]:
    return shared.graph("labeller")(**arrays)


@dataclasses.dataclass(frozen=True)
class Labeller:
    """The labeller, for one category. `answer` stands for `PointLabeller.answer`."""

    category: str
    answer: Callable[..., dict[str, np.ndarray]] = _bundled

    def __call__(self, shape: Shape, frame: Frame) -> LabelledSurface:
        points = frame.to_project(surface_points(shape, LOOKS * SEEN))
        return LabelledSurface(points, without_doubtful_parts(self.probabilities(points)))

    def probabilities(self, points: np.ndarray, looks: int | None = None) -> np.ndarray:
        """Each part's probability [N, K] at a surface's points [N, 3], with +Y up and +Z to the front.

        It is the mean of several looks, each at some of the points, stretched, on a shifted grid.
        Half are mirrored.
        """
        rng, count = np.random.default_rng(0), len(CATEGORIES[self.category].part_names)
        category = np.array([list(CATEGORIES).index(self.category)], np.int32)
        totals, groups = np.zeros((len(points), count), np.float32), max(round(len(points) / SEEN), 1)
        order = rng.permutation(len(points))
        for look in range(max(looks or (2 * LOOKS if groups == 1 else LOOKS), groups)):
            turned = points * (_STRETCHES[look // 2 % len(_STRETCHES)] * ((-1) ** look, 1, 1))
            cells = Cells(turned[order[look % groups :: groups]], rng)
            arrays = cells.tables() | cells.locate(turned)
            found = self.answer(category=category, **arrays)["probabilities"]
            totals += found[:, :count] * (arrays["octants"] >= 0)[:, None]
        return totals / totals.sum(axis=1, keepdims=True)


def without_doubtful_parts(probabilities: np.ndarray) -> np.ndarray:
    """Probabilities [N, K], less the parts that are nowhere sure, such as a speck of arm on a stool."""
    is_there = (probabilities > _SURE).mean(axis=0) >= _LEAST
    is_there |= np.bincount(probabilities.argmax(axis=1), minlength=len(is_there)) > 0.1 * len(probabilities)
    kept = (probabilities + 1e-9) * is_there
    return kept / kept.sum(axis=1, keepdims=True)


def surface_points(shape: Shape, count: int) -> np.ndarray:
    """About so many points [N, 3] of the surface, in the file's coordinates. A smaller cloud gives all."""
    if isinstance(shape, Grid):
        rng = np.random.default_rng(0)
        outer = rng.permutation(np.argwhere(shape.occupied & ~ndimage.binary_erosion(shape.occupied)))
        return shape.origin + shape.pitch * (np.resize(outer, (count, 3)) + rng.random((count, 3)))
    points = Elements.of(shape).sample(count)[0]
    if isinstance(shape, Points) or shape.points is None:
        return points
    return np.r_[points, surface_points(shape.points, count)]
