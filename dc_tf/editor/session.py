"""One tab's state: its shelf of shapes, the design and its history, and the tree on show.

Each method either succeeds or raises InputError and changes nothing.
"""

import collections
import dataclasses
import itertools
import random
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING

import trimesh

from dc_tf.editing.assembly import Assembly
from dc_tf.editing.decomposition import Decomposition, take_apart
from dc_tf.editing.inputs import is_image, open_shape
from dc_tf.editor import transfers
from dc_tf.editor.design import Design, Nudge
from dc_tf.editor.library import Library
from dc_tf.errors import InputError
from dc_tf.geometry.frames import Frame
from dc_tf.geometry.images import open_image
from dc_tf.geometry.patches import join

if TYPE_CHECKING:
    from dc_tf.hierarchy.tree import Tree

MOST_SHAPES, MOST_UNDOS = 12, 50
BUILT = "your shape"  # No file has this name, as it has no suffix.


@dataclasses.dataclass(frozen=True)
class ShownTree:
    name: str
    tree: "Tree"  # In the project's frame.
    frame: Frame | None  # Of the shape that it abstracts. An image has none.
    depth: int


class Session:
    """`selected` names the parts that edits act on: one, or all of them."""

    def __init__(self, library: Library) -> None:
        self.library, self.part_names = library, library.model.part_names
        self.shelf: dict[str, Decomposition] = {}
        for shape in library.shapes:
            self.shelf[self._free_name(Path(shape.name).name)] = shape
        self.design = Design.of(library.shapes[0])
        self.selected: tuple[str, ...] = self.part_names[:1]
        self.tree: ShownTree | None = None
        self.past: collections.deque[Design] = collections.deque(maxlen=MOST_UNDOS)
        self.future: list[Design] = []
        self._gesture: Hashable = None
        self._random = random.Random()

    def select(self, part: str | None) -> None:
        """None selects every part."""
        self.selected = self.part_names if part is None else (part,)
        self.end_gesture()

    def take(self, name: str, part: str | None = None) -> None:
        """Uses a part of a shape on the shelf and selects it. By default, the parts that are selected."""
        names = self.selected if part is None else (part,)
        self._edit(self.design.using(names, self._on_shelf(name)))
        self.selected = names

    def remove(self) -> None:
        self._edit(self.design.using(self.selected, None))

    def redraw(self, seed: int | None = None) -> None:
        seed = self._random.getrandbits(31) if seed is None else seed
        self._edit(self.design.redrawn(self.selected, seed))

    def blend(self, name: str, share: float) -> None:
        self._edit(self.design.blended(self.selected, self._on_shelf(name), share), "blend")

    @property
    def nudge(self) -> Nudge:
        return self.design.nudges.get(self.selected[0], Nudge()) if len(self.selected) == 1 else Nudge()

    def move(self, **changes: tuple[float, ...]) -> None:
        """Sets the selected part's `shift` or `scale`, or both."""
        if len(self.selected) > 1:
            raise InputError("select one part to move")
        nudge = dataclasses.replace(self.nudge, **changes)
        self._edit(self.design.nudged(self.selected[0], nudge), tuple(changes))

    def set_geometry(self, geometry: str) -> None:
        self._edit(self.design.as_geometry(geometry))

    def end_gesture(self) -> None:
        """Until this or another edit, moves of one control count as one step of the history."""
        self._gesture = None

    def undo(self) -> None:
        if self.past:
            self.future.append(self.design)
            self.design, self._gesture = self.past.pop(), None

    def redo(self) -> None:
        if self.future:
            self.past.append(self.design)
            self.design, self._gesture = self.future.pop(), None

    def upload(
        self, name: str, data: bytes, up: str | None = None, front: str | None = None, force: bool = False
    ) -> str:
        """Puts a shape on the shelf, or shows an image's tree. Returns a line for the user."""
        name = transfers.shown_name(name)
        if is_image(name):
            open_image(data, 32, name)  # So that a bad one is refused by name, before the model loads.
            model = self.library.tree_model
            tree = model.from_image(data)
            self.tree = ShownTree(name, tree, None, tree.depth)
            return f"{name}: taken to show one {model.category}"
        if len(self.shelf) >= MOST_SHAPES:
            raise InputError(f"{name}: the shelf is full at {MOST_SHAPES} shapes; close one first")
        name = self._free_name(name)
        opened = open_shape(self.library.model, transfers.read_upload(name, data), up, front, force, name)
        self.shelf[name] = take_apart(self.library.model, opened)
        return opened.note

    def close(self, name: str) -> None:
        """Takes a shape off the shelf. The design and its history keep the parts that they have of it."""
        if list(self.shelf) == [name]:
            raise InputError(f"{name} is the last shape on the shelf")
        self.shelf.pop(name, None)

    def show_tree(self, name: str | None) -> None:
        """Abstracts `BUILT` as it is now or a shape on the shelf. None hides the tree."""
        if name is None:
            self.tree = None
            return
        shape = self.design.shape if name == BUILT else self._on_shelf(name)
        tree = self.library.tree_model.from_shape(_as_mesh(shape))
        self.tree = ShownTree(name, tree, shape.frame, tree.depth)

    def set_depth(self, depth: int) -> None:
        if self.tree is not None:
            self.tree = dataclasses.replace(self.tree, depth=min(max(depth, 0), self.tree.tree.depth))

    def download(self, suffix: str, solid: bool = False) -> tuple[str, bytes]:
        return transfers.download(self.design.shape.solid() if solid else self.design.shape, suffix)

    def download_tree(self, suffix: str) -> tuple[str, bytes]:
        """The tree down to the depth on show, as "glb" or "json", in its shape's coordinates."""
        if self.tree is None:
            raise InputError("there is no tree yet; pick a shape or upload an image")
        tree = self.tree.tree.cut(self.tree.depth)
        tree = tree if self.tree.frame is None else tree.in_file(self.tree.frame)
        return f"tree.{suffix}", tree.glb() if suffix == "glb" else tree.to_json().encode()

    def source_of(self, part: str) -> str:
        """Where the design's part comes from, in a few words."""
        pick = self.design.recipe.picks[part]
        if part not in self.design.shape.parts:
            return "none"
        words = self.name_of(pick.donor)
        if pick.share not in (0, 1):
            words = f"{pick.share:.0%} from {self.name_of(pick.start)} to {self.name_of(pick.end)}"
        return words + ", moved" * (part in self.design.nudges)

    def name_of(self, shape: Decomposition | None) -> str:
        if shape is None:
            return "none"
        names = (name for name, other in self.shelf.items() if other is shape)
        return next(names, transfers.shown_name(shape.name))

    def _edit(self, design: Design, gesture: Hashable = None) -> None:
        if design == self.design:
            return
        _ = design.shape  # If it cannot be built, this raises before anything changes.
        if gesture is None or gesture != self._gesture:
            self.past.append(self.design)
        self.design, self._gesture = design, gesture
        self.future.clear()

    def _on_shelf(self, name: str) -> Decomposition:
        if name not in self.shelf:
            raise InputError(f"{name} is no longer on the shelf")
        return self.shelf[name]

    def _free_name(self, name: str) -> str:
        name = transfers.shown_name(name)
        names = itertools.chain([name], (f"({number}) {name}" for number in itertools.count(2)))
        return next(name for name in names if name not in self.shelf)


def _as_mesh(shape: Assembly) -> trimesh.Trimesh:
    """In the project's frame. Points are first wrapped in a surface."""
    if any(patch.faces is None for patch in shape.patches):
        shape = shape.solid(64)
    return trimesh.Trimesh(*join(shape.patches), process=False)
