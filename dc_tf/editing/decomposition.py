"""Takes a shape apart, by a model's labels or the user's, and decodes shapes from codes."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dc_tf.editing.assembly import Assembly
from dc_tf.editing.automatic import divide_with
from dc_tf.editing.inputs import AUTO, OpenedShape, check_model, open_shape
from dc_tf.editing.labels import divide_by
from dc_tf.errors import InputError
from dc_tf.fitting.dividing import Division
from dc_tf.geometry.faceting import faceted_parts
from dc_tf.geometry.frames import POSES, Frame
from dc_tf.geometry.patches import bounds_of
from dc_tf.geometry.scenes import with_article

if TYPE_CHECKING:
    from dc_tf.models.part_model import PartModel


class Decomposition(Assembly):
    """A shape as it was taken apart or decoded.

    Attributes:
      labels: uint8, one for each face, point or voxel of the input, counting `part_names` from 1. A face
        that was cut has the label of its larger share, and what was set aside has 0.
      recognised: The category as which a bundled model took it apart, unless it was forced.
      seen: If it came from a photograph, that as uint8 [H,W,3], marked with what was taken for the object.
    """

    recognised: str | None = None
    seen: np.ndarray | None = None

    def __init__(
        self, division: Division, part_names: Sequence[str], frame: Frame, **attributes: Any
    ) -> None:
        parts = {part_names[label - 1]: patches for label, patches in division.patches.items()}
        super().__init__(parts, part_names, frame, **attributes)
        self.labels = division.labels


def take_apart(
    model: Any = None,
    source: Any = None,
    up: str | None = None,
    front: str | None = None,
    force: bool = False,
    labels: Any = "auto",
    pick: int | str | None = None,
    part_names: Sequence[str] = (),
) -> Decomposition:
    """Labels a shape's own faces, points or voxels, and cuts it into parts.

        lamp = dc_tf.take_apart("lamp.glb")
        chair = dc_tf.take_apart(dc_tf.load("chair"), "chair.obj")
        vase = dc_tf.take_apart(None, "vase.obj", labels="named")

    Args:
      model: From `dc_tf.load`. If it is left out, the category is recognised, and its bundled model is
        used. With None, "named" and "whole" parts and your own labels keep the file's axes.
      source: A file, a grid [X, Y, Z], points [N, 3], a trimesh mesh, scene or point cloud, or a photograph.
      up, front: Its axes, such as "+z" and "-y". The model finds those that are left out.
      force: Go on even if it does not look like the model's category, or like any.
      labels: "auto" for the model's; "named" for the file's objects, groups or nodes; "whole" for one part;
        or a file or array with a name or number for each face, point or voxel.
      pick: Which object of a file that has several, from 1, or "all".
      part_names: Without a model: the names that numbers count, and that named objects are gathered under.
    """
    is_auto = isinstance(labels, str) and labels == "auto"
    if source is None or (model is None and is_auto):
        model, source = AUTO, model if source is None else source
    elif model is not None:
        check_model(model)
    if not isinstance(source, OpenedShape):
        source = open_shape(model, source, up, front, force or (model == AUTO and not is_auto), pick=pick)
    if model == AUTO:
        model = source.model if is_auto or force or source.category else None
    if is_auto:
        check_model(model)
    names, files = list(model.part_names if model else part_names), list(source.files)
    try:
        if model and is_auto:
            division, voxel_labels = divide_with(model, source)
        else:
            division, names = divide_by(source, labels, names)
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from error
    if isinstance(labels, str | os.PathLike) and labels not in ("auto", "named", "whole"):
        files.append(os.path.expanduser(labels))  # noqa: PTH111 (it takes an unknown user as a plain name)
    shape = Decomposition(
        Division(source.for_file(division.labels), division.patches),
        names,
        source.frame,
        model=model,
        name=source.name,
        suffix=source.shape.suffix,
        files=files,
        unposed="" if model or front else "front" if up else "up",
    )
    shape.seen = source.picture
    if is_auto:
        shape.voxel_labels = voxel_labels
    shape.recognised = source.category if is_auto and not force and getattr(model, "shares", False) else None
    return shape


def check_shapes(*shapes: Assembly) -> None:
    for shape in shapes:
        if not isinstance(shape, Assembly):
            raise InputError(
                f"only a shape from take_apart, sample or an edit has parts, not a {type(shape).__name__}"
            )
    kinds = {kind: shape.name for shape in shapes if (kind := getattr(shape, "recognised", None))}
    if len(kinds) > 1:
        raise InputError(
            f"{describe_kinds(kinds)}; take them apart with one model, or with force=True to mix them anyway"
        )


def describe_kinds(names: Mapping[str, str]) -> str:
    """Says that shapes, given by their categories, do not go together."""
    return " and ".join(f"{name} is {with_article(category)}" for category, name in names.items())


def shared_model(*shapes: Assembly) -> "PartModel":
    """The model that can draw between these shapes."""
    check_shapes(*shapes)
    models = [shape.needed_model() for shape in shapes]
    if len({model.category if getattr(model, "shares", False) else id(model) for model in models}) > 1:
        raise InputError("the shapes must all be taken apart by the same model")
    return models[0]


def decode(model: "PartModel", codes: np.ndarray, like: Assembly | None = None) -> list[Decomposition]:
    """The shapes of codes [B, K, n], in the coordinates of `like` and on its floor, if given."""
    shapes = []
    for code, labels, field in zip(codes, *model.draw(codes), strict=True):
        if not labels.any():
            raise InputError("the model decoded an empty shape; it may need more training")
        surfaces = faceted_parts(labels, field)
        shape = Decomposition(
            Division(labels, {label: [patch] for label, patch in surfaces.items()}),
            model.part_names,
            like.frame_for(bounds_of(list(surfaces.values()))) if like else Frame(POSES[0], np.zeros(3), 1.0),
            model=model,
            name="a decoded shape",
            suffix=like.suffix if like else ".glb",
            files=like.files if like else (),
        )
        shape.codes, shape.voxel_labels = code, labels
        shapes.append(shape)
    return shapes
