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
from dc_tf.editing.decomposition import take_apart
from dc_tf.editing.demo import plain_chairs
from dc_tf.editing.inventing import sample
from dc_tf.errors import InputError
from dc_tf.geometry.chairs import PART_NAMES
from dc_tf.models import loading

if TYPE_CHECKING:
    from dc_tf.hierarchy.model import TreeModel
    from dc_tf.models.part_model import PartModel

DEMO_FINENESS = 68  # About 20,000 triangles.
EXAMPLES = "ABCDEF"
FIRST_EXAMPLES = 3  # Of them are on a new design's shelf.


class Library:
    """A given `model` takes the place of the bundled one of its category."""

    def __init__(self, model: "PartModel | None" = None, tree_model: str = "chair-tree") -> None:
        self._names, self._tree_name = bundled_categories(), tree_model
        self._models = {model.category: model} if model else {}
        self._examples: dict[str, dict[str, Assembly]] = {}
        self._traced: set[str | None] = set()
        self._lock, self._tracing = threading.RLock(), threading.Lock()
        self.categories = list(dict.fromkeys([*self._models, *self._names]))

    def model(self, category: str | None) -> "PartModel | None":
        if category not in self._models and category in self._names:
            with self._lock:
                if category not in self._models:
                    self._models[category] = loading.part_model(self._names[category])
        return self._models.get(category or "")

    def trace(self, category: str | None) -> None:
        """Runs the graphs that draw parts once, which takes seconds. Others who ask meanwhile wait for it."""
        with self._tracing:
            if category not in self._traced and (model := self.model(category)):
                codes = model.decompose(np.ones((1, *[model.resolution] * 3), bool))
                model.compose(codes)
                if model.can_sample:
                    model.redraw(codes, model.part_names[0])
                self._traced.add(category)

    @functools.cached_property
    def tree_model(self) -> "TreeModel":
        with self._lock:
            return loading.tree_model(self._tree_name)

    def example_names(self, category: str | None) -> list[str]:
        model = self.model(category)
        count = (
            0
            if model is None
            else None
            if model.can_sample
            else FIRST_EXAMPLES * (model.part_names == PART_NAMES)
        )
        return [f"{category} {letter}" for letter in EXAMPLES[:count]]

    def example(self, category: str | None, name: str) -> Assembly:
        """Shapes that the model draws, but for the first chairs, which are procedural and so crisper."""
        model, names = self.model(category), self.example_names(category)
        if model is None or name not in names:
            raise InputError(f"there is no example called {name}")
        with self._lock:
            made = self._examples.setdefault(model.category, {})
            if not made and model.part_names == PART_NAMES:
                for each, mesh in zip(names, plain_chairs(DEMO_FINENESS).values(), strict=False):
                    made[each] = take_apart(model, mesh, up="+y", front="+z", force=True)
            if name not in made:
                made[name] = sample(model, 1, seed=names.index(name))[0]
            return made[name]


def bundled_categories() -> dict[str, str]:
    """The name of a bundled model of named parts for each category: the shortest, if there are several."""
    names: dict[str, str] = {}
    for name, file in sorted(loading.bundled().items(), key=lambda item: len(item[0])):
        with zipfile.ZipFile(file) as archive:
            config = json.loads(archive.read("config.json"))["config"]
        if "part_names" in config:
            names.setdefault(config["category"], name)
    return dict(sorted(names.items()))
