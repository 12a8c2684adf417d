"""Shapes and parts that the model draws itself: between two shapes, or from its prior."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from dc_tf.editing.assembly import Assembly
from dc_tf.editing.decomposition import Decomposition, decode, shared_model
from dc_tf.editing.formats import is_decoded
from dc_tf.editing.inputs import check_model
from dc_tf.editing.mixing import swap
from dc_tf.editing.painting import average_colour
from dc_tf.errors import InputError
from dc_tf.geometry.patches import Patch

if TYPE_CHECKING:
    from dc_tf.models.part_model import PartModel

_ATTEMPTS = 8  # Now and then a part's code decodes to nothing, and is drawn again.


def sample(model: "PartModel", count: int = 1, seed: int = 0) -> list[Decomposition]:
    """New shapes from the model's prior, in the project's frame. Their parts can go into a `mix`."""
    check_model(model)
    _check_number("the seed", seed, 0)
    return decode(model, model.sample(count, seed=seed))


def redraw(
    shape: Assembly, part: str, count: int = 1, seed: int = 0, geometry: str = "original"
) -> list[Assembly]:
    """`shape` with one part drawn anew, `count` times over. A part that it lacks is supplied.

        dc_tf.redraw(dc_tf.take_apart(model, "stool.obj"), "arm")[0].save("armchair.glb")

    With "original" geometry the other parts keep their own triangles. With "decoded" all are drawn.
    """
    model = shared_model(shape)
    _check_number("the count", count, 1)
    _check_number("the seed", seed, 0)
    part = _part_name(model, part)
    return _with_part(shape, part, decode_redrawn(shape.codes, part, count, seed, shape), geometry)


def decode_redrawn(
    codes: np.ndarray, part: str, count: int, seed: int, like: Assembly
) -> list[Decomposition]:
    """`count` shapes of codes [K, n] with one part drawn anew."""
    drawn: list[Decomposition] = []
    model = like.needed_model()
    for attempt in range(_ATTEMPTS):
        copies = np.repeat(codes[None], count - len(drawn), axis=0)
        copies = model.redraw(copies, part, seed=seed * _ATTEMPTS + attempt)
        drawn += [new for new in decode(model, copies, like) if part in new.parts]
        if len(drawn) == count:
            return drawn
    raise InputError(f"{like.name}: the model keeps drawing an empty {part} for it; try another seed")


def interpolate(
    start: Assembly,
    end: Assembly,
    steps: int = 8,
    part: str | None = None,
    geometry: str = "original",
) -> list[Assembly]:
    """Shapes from `start` to `end`, both ends included, in the coordinates of `start`.

    Given a part, only that part changes, and with "original" geometry the others keep their own triangles.
    Whatever changes is drawn by the model.
    """
    model = shared_model(start, end)
    part = None if part is None else _part_name(model, part)
    if part is not None and part not in start.parts and part not in end.parts:
        raise InputError(f"neither {start.name} nor {end.name} has any {part}")
    drawn = decode(model, model.interpolate(start.codes, end.codes, steps, part), start)
    shapes: list[Assembly] = list(drawn) if part is None else _with_part(start, part, drawn, geometry)
    for shape in shapes:
        shape.files = (*start.files, *end.files)
    return shapes


def _with_part(shape: Assembly, part: str, drawn: list[Decomposition], geometry: str) -> list[Assembly]:
    """`shape` with the part of each drawn shape, whose other parts are the model's likeness of its own."""
    rest = [name for name in shape.parts if name != part]
    if is_decoded(geometry) or not rest:
        return list(drawn)
    paint_to_match(drawn, shape.parts.get(part) or [patch for name in rest for patch in shape.parts[name]])
    return [swap(shape, new, part) for new in drawn]


def paint_to_match(drawn: Sequence[Assembly], patches: Sequence[Patch]) -> None:
    """Gives newly decoded shapes the average colour of the largest of the patches that has a colour."""
    material = average_colour(patches)
    if material is None:
        return
    for new in drawn:
        new.parts = {name: [patch.painted(material) for patch in some] for name, some in new.parts.items()}


def _part_name(model: "PartModel", typed: str) -> str:
    return model.part_names[model.part_index(typed)]


def _check_number(name: str, number: int, least: int) -> None:
    if number < least:
        raise InputError(f"{name} must be at least {least}, not {number}")
