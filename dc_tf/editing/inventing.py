"""Shapes and parts that the model draws itself: between two shapes, or from its prior."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from dc_tf.editing.assembly import Assembly
from dc_tf.editing.decomposition import Decomposition, check_apart, decode
from dc_tf.editing.formats import is_decoded
from dc_tf.editing.inputs import check_model
from dc_tf.editing.mixing import axis_aligned, part_name, put_together
from dc_tf.errors import InputError
from dc_tf.geometry.materials import Material
from dc_tf.geometry.parts import box_of, without_strays
from dc_tf.geometry.patches import Patch, face_normals, norm

if TYPE_CHECKING:
    from dc_tf.models.part_model import PartModel

_ATTEMPTS = 8  # Now and then a part's code decodes to nothing, and is drawn again.


def sample(model: "PartModel", count: int = 1, seed: int = 0) -> list[Decomposition]:
    """New shapes from the model's prior, in the project's frame. Their parts can go into a `mix`."""
    check_model(model)
    _check_number("the seed", seed, 0)
    return decode(model, model.sample(count, seed=seed))


def redraw(
    shape: Decomposition, part: str, count: int = 1, seed: int = 0, geometry: str = "original"
) -> list[Assembly]:
    """`shape` with one part drawn anew, `count` times over. A part that it lacks is supplied.

        dc_tf.redraw(dc_tf.take_apart(model, "stool.obj"), "arm")[0].save("armchair.glb")

    With "original" geometry the other parts keep their own triangles. With "decoded" all are drawn.
    """
    check_apart(shape)
    _check_number("the count", count, 1)
    _check_number("the seed", seed, 0)
    part = part_name(shape, part)
    drawn = decode_redrawn(
        shape.codes, part, count, seed, shape, is_decoded(geometry) or list(shape.parts) == [part]
    )
    return _with_part(shape, part, drawn, geometry)


def decode_redrawn(
    codes: np.ndarray, part: str, count: int, seed: int, like: Decomposition, whole: bool = False
) -> list[Decomposition]:
    """`count` shapes of codes [K, n] with one part drawn anew. Unless `whole`, their others are stubs."""
    drawn: list[Decomposition] = []
    for attempt in range(_ATTEMPTS):
        copies = np.repeat(codes[None], count - len(drawn), axis=0)
        copies = like.model.redraw(copies, part, seed=seed * _ATTEMPTS + attempt)
        drawn += [
            new for new in decode(like.model, copies, like, () if whole else [part]) if part in new.parts
        ]
        if len(drawn) == count:
            return drawn
    raise InputError(f"{like.name}: the model keeps drawing an empty {part} for it; try another seed")


def interpolate(
    start: Decomposition,
    end: Decomposition,
    steps: int = 8,
    part: str | None = None,
    geometry: str = "original",
) -> list[Assembly]:
    """Shapes from `start` to `end`, both ends included, in the coordinates of `start`.

    Given a part, only that part changes, and with "original" geometry the others keep their own triangles.
    Whatever changes is drawn by the model.
    """
    check_apart(start, end)
    part = None if part is None else part_name(start, part)
    if part is not None and part not in start.parts and part not in end.parts:
        raise InputError(f"neither {start.name} nor {end.name} has any {part}")
    drawn = decode(start.model, start.model.interpolate(start.codes, end.codes, steps, part), start)
    shapes: list[Assembly] = list(drawn) if part is None else _with_part(start, part, drawn, geometry)
    for shape in shapes:
        shape.files = (*start.files, *end.files)
    return shapes


def _with_part(shape: Decomposition, part: str, drawn: list[Decomposition], geometry: str) -> list[Assembly]:
    """`shape` with the part of each drawn shape, whose other parts are the model's likeness of its own."""
    rest = [name for name in shape.parts if name != part]
    if is_decoded(geometry) or not rest:
        return list(drawn)
    paint_to_match(drawn, shape.parts.get(part) or [patch for name in rest for patch in shape.parts[name]])
    results = []
    for new in drawn:
        choice = {name: new if name == part else shape for name in shape.part_names}
        choice = {name: source for name, source in choice.items() if name in source.parts}
        transforms = dict.fromkeys(rest, np.eye(4)) | {part: _box_to_box(new, shape, part)}
        results.append(put_together(choice, transforms, shape))
    return results


def _box_to_box(new: Decomposition, shape: Decomposition, part: str) -> np.ndarray:
    """The transform that lays the drawn shape's other parts over the real ones."""
    label = shape.part_names.index(part) + 1
    masks = [without_strays(each.grid & (each.voxel_labels != label)) for each in (new, shape)]
    if not all(mask.any() for mask in masks):
        return np.eye(4)
    before, after = (box_of(mask) / len(mask) - 0.5 for mask in masks)
    return axis_aligned(
        (after[1] - after[0]) / (before[1] - before[0]), before.mean(axis=0), after.mean(axis=0)
    )


def paint_to_match(drawn: Sequence[Decomposition], patches: Sequence[Patch]) -> None:
    """Gives newly decoded shapes the average colour of the largest of the patches that has a colour."""

    def size(patch: Patch) -> float:
        return (
            len(patch.vertices)
            if patch.faces is None
            else norm(face_normals(patch.vertices[patch.faces])).sum()
        )

    largest = max((patch for patch in patches if not patch.is_plain), key=size, default=None)
    if largest is None:
        return
    material = Material("drawn", (*largest.shown_colours()[:, :3].mean(axis=0), 1.0))
    for new in drawn:
        new.parts = {name: [patch.painted(material) for patch in some] for name, some in new.parts.items()}


def _check_number(name: str, number: int, least: int) -> None:
    if number < least:
        raise InputError(f"{name} must be at least {least}, not {number}")
