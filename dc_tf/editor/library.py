"""What all tabs share and none changes: the two models, and the shapes that a new tab starts with."""

import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from dc_tf.editing.decomposition import Decomposition, take_apart
from dc_tf.editing.demo import plain_chairs
from dc_tf.editing.inventing import sample
from dc_tf.editing.mixing import mix
from dc_tf.geometry.chairs import PART_NAMES

if TYPE_CHECKING:
    from dc_tf.hierarchy.model import TreeModel
    from dc_tf.models.part_model import PartModel

DEMO_FINENESS = 96
_MOST_SUBSETS = 32  # Of one shape's parts, to prepare ahead of need.


class Library:
    """With fewer than two `shapes` there is nothing to mix, so demo shapes join them."""

    def __init__(
        self,
        model: "PartModel",
        shapes: Sequence[Decomposition] = (),
        tree_model: str | os.PathLike[str] = "chair-tree",
    ) -> None:
        self.model, self._tree_model = model, tree_model
        self.shapes = [*shapes, *(_demo_shapes(model) if len(shapes) < 2 else ())]

    @functools.cached_property
    def tree_model(self) -> "TreeModel":
        """Loaded when the first tree is asked for."""
        from dc_tf.models.loading import tree_model

        return tree_model(self._tree_model)

    def trace(self) -> None:
        """Runs each of the model's graphs once, which takes seconds, so that the first click does not."""
        shape = self.shapes[0]
        mix(dict.fromkeys(shape.parts, shape))
        self.model.compose(shape.codes[None])
        if self.model.network.prior.fitted:
            self.model.sample(1)


def preparations(shape: Decomposition) -> Iterator[None]:
    """Works out, a step at a time, what mixes will ask of a shape. The shape remembers it."""
    names = tuple(shape.parts)
    sizes = dict.fromkeys((1, len(names) - 1, *range(2, len(names) + 1)))
    subsets = (subset for size in sizes if size for subset in itertools.combinations(names, size))
    for subset in itertools.islice(subsets, _MOST_SUBSETS):
        body, _ = shape.body(subset)
        yield
        body.island_of(body.skin.points[:1])
        yield


def _demo_shapes(model: "PartModel") -> list[Decomposition]:
    if model.part_names == PART_NAMES:
        meshes = plain_chairs(DEMO_FINENESS).values()
        shapes = [take_apart(model, mesh, up="+y", front="+z", force=True) for mesh in meshes]
    else:
        shapes = sample(model, 3)
    for letter, shape in zip("ABC", shapes, strict=True):
        shape.name = f"demo {letter}"
    return shapes
