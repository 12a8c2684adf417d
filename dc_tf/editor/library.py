"""What all designs share: a model and examples for each category, and the tree model.

Each loads when it is first needed, so that the editor starts at once.
"""

import functools
import json
import threading
import zipfile
from typing import TYPE_CHECKING

import numpy as np

from dc_tf.editing.assembly import Assembly
from dc_tf.editing.decomposition import Decomposition, decode
from dc_tf.errors import InputError
from dc_tf.geometry import chairs
from dc_tf.geometry.frames import POSES, Frame
from dc_tf.geometry.meshing import smooth_parts
from dc_tf.geometry.patches import bounds_of
from dc_tf.models import loading

if TYPE_CHECKING:
    from dc_tf.hierarchy.model import TreeModel
    from dc_tf.models.part_model import PartModel

DEMO_FINENESS = 64  # Voxels along a procedural chair.
_CHAIRS = (18, 0, 17)  # Places in the procedural series: a spindle, an office and a club chair.
EXAMPLES = "ABCDEF"
_DRAWS = 24  # From which they are chosen.
FIRST_EXAMPLES = 3  # Of them are on a new design's shelf.


class Library:
    """A given `model` takes the place of the bundled one of its category."""

    def __init__(self, model: "PartModel | None" = None, tree_model: str = "object-tree") -> None:
        self._names, self._tree_name = bundled_categories(), tree_model
        self._models = {model.category: model} if model else {}
        self._examples: dict[str, Assembly] = {}
        self._traced: set[str | None] = set()
        self._lock, self._tracing = threading.RLock(), threading.Lock()
        self.categories = list(dict.fromkeys([*self._models, *self._names]))

    def model(self, category: str | None) -> "PartModel | None":
        if category not in self._models and category in self._names:
            with self._lock:
                if category not in self._models:
                    self._models[category] = loading.part_model(self._names[category])
        return self._models.get(category or "")

    def is_traced(self, category: str | None) -> bool:
        return category in self._traced

    def trace(self, category: str | None) -> None:
        """Runs the graphs that draw parts once, which takes seconds. Others who ask meanwhile wait for it."""
        with self._tracing:
            if category not in self._traced and (model := self.model(category)):
                codes = model.encode(np.ones((1, *[model.resolution] * 3), np.uint8))
                model.draw(model.blend(codes, 0 * codes))
                if model.can_sample:
                    model.redraw(codes, model.part_names[0])
                self._traced.add(category)

    @functools.cached_property
    def tree_model(self) -> "TreeModel":
        with self._lock:
            return loading.tree_model(self._tree_name)

    def example_names(self, category: str | None) -> list[str]:
        model = self.model(category)
        count = len(EXAMPLES) if model and model.can_sample else len(_CHAIRS) * _has_chairs(model)
        return [f"{category} {letter}" for letter in EXAMPLES[:count]]

    def has_examples_at_hand(self, category: str | None) -> bool:
        """Whether the first ones need no drawing, which would wait for TensorFlow."""
        first = self.example_names(category)[:FIRST_EXAMPLES]
        return _has_chairs(self.model(category)) or all(name in self._examples for name in first)

    def example(self, category: str | None, name: str) -> Assembly:
        """Shapes that the model draws, but for the first chairs, which are procedural."""
        model, names = self.model(category), self.example_names(category)
        if model is None or name not in names:
            raise InputError(f"there is no example called {name}")
        crisp = len(_CHAIRS) * _has_chairs(model)
        if name not in self._examples and names.index(name) < crisp:
            self._examples[name] = _procedural_chair(_CHAIRS[names.index(name)], model)
        if name not in self._examples:
            self.trace(category)
            self._examples |= zip(names[crisp:], _typical(model, len(names) - crisp), strict=True)
        return self._examples[name]


def _typical(model: "PartModel", count: int) -> list[Decomposition]:
    """Of many draws, those that overlap most with the others and least with each other: no freak, no twin."""
    codes = model.sample(_DRAWS, seed=0)
    filled = (model.draw(codes)[0] > 0).reshape(_DRAWS, -1).astype(np.float32)
    both = filled @ filled.T
    overlaps = both / (filled.sum(axis=1)[:, None] + filled.sum(axis=1) - both + 1) * (1 - np.eye(_DRAWS))
    chosen: list[int] = []
    for _ in range(count):
        gains = np.maximum(overlaps, overlaps[chosen].max(axis=0, initial=0)).sum(axis=1)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
    return decode(model, codes[chosen])


def _has_chairs(model: "PartModel | None") -> bool:
    return model is not None and model.part_names == chairs.PART_NAMES


def _procedural_chair(index: int, model: "PartModel") -> Assembly:
    """In the parts that it was built of, 0.9 m long and standing on y = 0."""
    surfaces = smooth_parts(chairs.chair(1, index, DEMO_FINENESS, arms=True))
    floor = bounds_of(list(surfaces.values()))[0, 1]
    parts = {chairs.PART_NAMES[label - 1]: [patch] for label, patch in surfaces.items()}
    frame = Frame(POSES[0], np.array([0, -0.9 * floor, 0]), 0.9)
    return Assembly(parts, chairs.PART_NAMES, frame, model=model, suffix=".glb")


def bundled_categories() -> dict[str, str]:
    """The name of a bundled model of named parts for each category: the shortest, if there are several."""
    names: dict[str, str] = {}
    for name, file in sorted(loading.bundled().items(), key=lambda item: len(item[0])):
        with zipfile.ZipFile(file) as archive:
            config = json.loads(archive.read("config.json"))["config"]
        if "part_names" in config:
            names.setdefault(config["category"], name)
    return dict(sorted(names.items()))
