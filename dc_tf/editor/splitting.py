"""From a dropped shape or photograph to its parts, in the way that its options say."""

from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from dc_tf.categories import CATEGORIES
from dc_tf.editing import photographs
from dc_tf.editing.assembly import Assembly
from dc_tf.editing.decomposition import take_apart
from dc_tf.editing.inputs import ForeignShape, open_shape, recognise
from dc_tf.editor.bench import Bench
from dc_tf.editor.wording import explained
from dc_tf.errors import InputError
from dc_tf.geometry import images
from dc_tf.geometry.scenes import SeveralObjects, with_article
from dc_tf.geometry.shape import Mesh, Points, Shape

_FEW_PARTS = 16


class Options(msgspec.Struct, frozen=True):
    """How to read one file. They never carry over to another."""

    way: Literal["model", "force", "named", "whole"] = "model"
    up: str | None = None
    front: str | None = None
    pick: str | None = None


class Found(NamedTuple):
    name: str
    parts: Assembly | None  # None if it is refused.
    note: str


class Photograph(NamedTuple):
    data: bytes
    seen: photographs.Photographed | InputError  # Even if it gives no solid, it may give a tree.


def look_at(path: Path, way: str, category: str | None) -> Photograph:
    """Unless the way is "model", it is taken whatever it shows: if "force", for one of the category."""
    data, wanted = path.read_bytes(), category if way == "force" and category in CATEGORIES else None
    images.read_image(data, path.name)
    try:
        return Photograph(
            data, photographs.open_photograph(data, path.name, category=wanted, force=way != "model")
        )
    except InputError as error:
        return Photograph(data, error)


def category_of(content: Shape | Photograph, path: Path) -> str | None:
    """That of a bundled model, if any. A scene has that of its first object."""
    if isinstance(content, Photograph):
        if isinstance(content.seen, InputError):
            raise content.seen
        return content.seen.category if content.seen.category in CATEGORIES else None
    try:
        return recognise(path)
    except SeveralObjects:
        return recognise(path, pick=1)


def ways_for(bench: Bench, content: Shape | Photograph) -> tuple[tuple[str, ...], Options]:
    """Those in which it can be read, and the first to try."""
    named = () if isinstance(content, Photograph) else ("named",)
    if bench.model:
        return ("model", "force", *named, "whole"), Options()
    return (*named, "whole"), Options("named" if _has_names(content) else "whole")


def split(bench: Bench, shape: Shape | Photograph, name: str, options: Options) -> list[Found]:
    """The one object of a file, or each of a scene's.

    Raises:
      ForeignShape: If the model is to find the parts of a shape of another category.
    """
    if isinstance(shape, Photograph):
        return [_split_photograph(bench, shape, name, options.way)]
    try:
        return [Found(name, *_split(bench, shape, name, options))]
    except SeveralObjects as several:
        count = len(several.objects)
    bench.check_room(bench.state, count)
    found = []
    for pick in range(1, count + 1):
        label = f"{name}, object {pick}"
        try:
            found.append(Found(label, *_split(bench, shape, label, replace(options, pick=str(pick)))))
        except InputError as error:
            found.append(Found(label, None, explained(error)))
    return found


def _mismatch(name: str, category: str, bench: Bench) -> ForeignShape:
    kinds = f"looks like {with_article(category)}, and this is {with_article(bench.design.category or '')}"
    return ForeignShape(f"{name}: {kinds} design", category)


def _split_photograph(bench: Bench, photograph: Photograph, name: str, way: str) -> Found:
    seen = photograph.seen
    if isinstance(seen, InputError):
        return Found(
            name, None, f"is on the shelf, but gives no parts: {explained(seen).removeprefix(f'{name}: ')}"
        )
    if way == "model" and seen.category != bench.design.category:
        if seen.category in CATEGORIES:
            raise _mismatch(name, seen.category, bench)
        return Found(
            name,
            None,
            f"is on the shelf for its tree: no model has the parts of {with_article(seen.category)}",
        )
    options = Options("whole" if way == "whole" else "force", "+y", "+z", "all")
    parts, _ = _split(bench, seen.shape, name, options)
    return Found(f"{name}, in 3D", parts, f"{seen.note}; {_listed(parts)}")


def _listed(shape: Assembly) -> str:
    names = ", ".join(shape.parts) if len(shape.parts) <= _FEW_PARTS else f"{len(shape.parts)} in number"
    return f"its parts are {names}"


def _split(bench: Bench, shape: Shape, name: str, options: Options) -> tuple[Assembly, str]:
    labels = "auto" if options.way in ("model", "force") else options.way
    model, axes = bench.model, (options.up, options.front)
    try:
        opened = open_shape(model, shape, *axes, options.way == "force", name, options.pick)
    except ForeignShape as foreign:
        if labels == "auto":
            raise _mismatch(name, foreign.category, bench) if foreign.category else foreign from None
        # It is of another category, so the model cannot tell which way up it is either.
        model, opened = None, open_shape(None, shape, *axes, name=name, pick=options.pick)
    parts = take_apart(model, opened, *axes, labels=labels, part_names=bench.design.part_names)
    if model is not None and opened.category == model.category:
        opened = opened.noting(f"recognised {with_article(model.category)}")
    return parts, f"{opened.note}; {_listed(parts)}"


def _has_names(shape: Shape | Photograph) -> bool:
    """Whether its objects may be its parts. An artist's dozens of them are not."""
    if not isinstance(shape, Mesh):
        return isinstance(shape, Points) and "part" in shape.columns
    counts = (len({piece.path[:depth] for piece in shape.pieces}) for depth in (1, 2, None))
    return 1 < next((count for count in counts if count > 1), 1) <= _FEW_PARTS
