"""From a user's file to the grid that a model takes: its object and its pose, or a refusal."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, Literal

import numpy as np
from PIL import Image

from dc_tf.categories import CATEGORIES
from dc_tf.editing import photographs
from dc_tf.errors import InputError
from dc_tf.geometry import images
from dc_tf.geometry.frames import Frame, poses_with
from dc_tf.geometry.posing import Verdict
from dc_tf.geometry.scenes import find_subject, parse_pick, with_article
from dc_tf.geometry.shape import Grid, Shape
from dc_tf.io.reading import SUFFIXES, as_shape, read_shape
from dc_tf.models import loading, recognising

if TYPE_CHECKING:
    from dc_tf.models.part_model import PartModel

AUTO: Final = "auto"  # In place of a model: the bundled one of whatever the shape is.
_RESOLUTION = 32  # Without a model.


class ForeignShape(InputError):
    """A shape is not of a model's category. `category` is what it does look like, if anything."""

    def __init__(self, message: str, category: str | None = None) -> None:
        super().__init__(message)
        self.category = category


@dataclasses.dataclass(frozen=True, eq=False)
class OpenedShape:
    """The object in a file, as it came and as the model sees it."""

    name: str  # The file's path, for messages.
    shape: Shape  # Without what was set aside.
    frame: Frame  # `frame.pose` is the pose that was found or given.
    grid: np.ndarray  # bool [R, R, R], in the project's frame.
    note: str  # One line for the user, which names the file the pose and what was set aside.
    kept: np.ndarray  # bool, for each of the file's faces, points or voxels: whether `shape` has it.
    model: "PartModel | None" = (
        None  # The one given, or the bundled one of the category that it is most like.
    )
    category: str | None = None  # What it looks like, if anything.
    picture: np.ndarray | None = None  # A photograph, marked with what was taken for the object.

    def noting(self, remark: str) -> "OpenedShape":
        """With that remark first in its note."""
        rest = self.note.removeprefix(f"{self.name}: ")
        return dataclasses.replace(self, note=f"{self.name}: {remark}; {rest}")

    def for_file(self, labels: np.ndarray) -> np.ndarray:
        """Labels of `shape`'s faces, points or voxels as the file's, with 0 on what was set aside."""
        if isinstance(self.shape, Grid):
            return labels
        spread = np.zeros(len(self.kept), labels.dtype)
        spread[self.kept] = labels
        return spread

    def from_file(self, labels: np.ndarray) -> np.ndarray:
        """The inverse of `for_file`."""
        return labels * self.kept if isinstance(self.shape, Grid) else labels[self.kept]

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that was read, materials and textures included."""
        return self.shape.files


def check_model(model: object) -> None:
    if not hasattr(model, "part_index"):
        kind = type(model).__name__
        raise InputError(f'this needs a model of named parts, such as dc_tf.load("chair"), and got a {kind}')


def is_image(name: str) -> bool:
    """Whether a file's name is an image's, and not a shape's. Any other is refused."""
    if os.path.isdir(name):  # noqa: PTH112 (Path.is_dir raises on a long name.)
        return False
    if not name.lower().endswith(SUFFIXES + images.SUFFIXES):
        raise InputError(
            f"{name}: is not of a known format; those are {' '.join(SUFFIXES + images.SUFFIXES)}"
        )
    return name.lower().endswith(images.SUFFIXES)


def is_photograph(source: object) -> bool:
    """Whether a source is a Pillow image, or the path of an image's file."""
    if isinstance(source, str | os.PathLike):
        return str(source).lower().endswith(images.SUFFIXES) and is_image(str(source))
    return isinstance(source, Image.Image)


def open_shape(
    model: "PartModel | Literal['auto'] | None",
    source: object,
    up: str | None = None,
    front: str | None = None,
    force: bool = False,
    name: str | None = None,
    pick: int | str | None = None,
    parts: Sequence[str] = (),
) -> OpenedShape:
    """Reads a shape, finds the object in it and which way up that is, and voxelises it for a model.

    Args:
      model: "auto" recognises the category, and takes its bundled model. None keeps the file's axes.
      source: A path, a `Shape`, an array as in an .npy file, or a trimesh mesh, scene or point cloud.
        Or a photograph, as a path or a Pillow image, whose object is modelled upright and 1 long.
      up: The source's axis that points up, such as "+z" or "-y". It is found if not given.
      front: The same for the front.
      force: Whether to take a shape that does not look like one of the model's category, or of any.
      name: What messages call it, by default its path.
      pick: Which of several objects, from 1, or "all" for the whole file as it is.
      parts: Parts that the user has named. They speak for the categories that have them.

    Raises:
      ForeignShape: If it is not of the category, unless forced.
      SeveralObjects: If the file has several shapes of the category, and none is picked.
    """
    if model not in (None, AUTO):
        check_model(model)
    if is_photograph(source):
        return _open_photograph(model, source, force, name)
    name, shape = _read(source, name, up, front, pick)
    given = None if isinstance(model, str) else model
    judge = recognising.judge_for(parts=parts) if model == AUTO else given.judge if given else None
    with _naming(name):
        subject = find_subject(
            shape, recognising.for_file(judge, name), up, front, pick, as_one=judge is None
        )
        verdict, remarks = subject.verdict, subject.remarks
        category = verdict.category if verdict.is_member else None
        if complaint := _complaint(verdict, given):
            if not force:
                without = f", even with {subject.aside} set aside" if subject.aside and not category else ""
                raise ForeignShape(f"{complaint}{without}; {_advice(verdict, given)}", category)
            remarks.append(f"it {complaint}")
        elif model == AUTO:
            remarks.insert(0, f"recognised {with_article(verdict.category)}")
        chosen = loading.for_category(verdict.category) if model == AUTO else given
        frame, grid = subject.solid(chosen.resolution if chosen else _RESOLUTION)

    if judge and verdict.membership is None and not (up and front):
        remarks.append("this model has no pose finder, so pass --up and --front if that is wrong")
    if shape.missing:
        (first, cause), more = shape.missing[0], len(shape.missing) - 1
        remarks.append(f"going without {first!r}, which {cause}" + f" (and {more} more)" * bool(more))
    note = f"{name}: {'; '.join(remarks)}"
    return OpenedShape(name, subject.shape, frame, grid, note, subject.kept, chosen, category)


def _open_photograph(
    model: "PartModel | Literal['auto'] | None", source: Any, force: bool, name: str | None
) -> OpenedShape:
    """A model of one of the benchmark's categories has that one looked for."""
    name, given = name or images.name_of(source), None if isinstance(model, str) else model
    wanted = given.category if given and given.category in CATEGORIES else None
    try:
        found = photographs.open_photograph(source, name, category=wanted, force=force)
    except images.UnknownObject as error:
        raise ForeignShape(str(error)) from error
    if model == AUTO and found.category not in CATEGORIES:
        raise ForeignShape(f"{found.note}, whose parts no bundled model knows; dc-tf abstract takes it")
    chosen = loading.for_category(found.category) if model == AUTO else given
    is_its_kind = chosen is None or chosen.category == found.category
    opened = open_shape(chosen, found.shape, "+y", "+z", force or is_its_kind, name, "all")
    return dataclasses.replace(
        opened, note=found.note, model=chosen, category=found.category, picture=found.picture
    )


def recognise(
    source: object, up: str | None = None, front: str | None = None, pick: int | str | None = None
) -> str | None:
    """The category of a shape, which is also the name of its bundled model, or None if it is of none.

    It takes what `take_apart` takes.
    """
    if is_photograph(source):
        with contextlib.suppress(ForeignShape):
            return open_shape(AUTO, source).category
        return None
    name, shape = _read(source, None, up, front, pick)
    judge = recognising.for_file(recognising.judge_for(), name)
    with _naming(name):
        verdict = find_subject(shape, judge, up, front, pick).verdict
    return verdict.category if verdict.is_member else None


def _read(
    source: object, name: str | None, up: str | None, front: str | None, pick: int | str | None
) -> tuple[str, Shape]:
    """Checks the options first, since a file may take long to read."""
    poses_with(up, front)
    parse_pick(pick)
    if isinstance(source, str | os.PathLike):
        return name or str(source), read_shape(source)
    return name or "the shape", as_shape(source, name or "the shape")


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.args = (f"{name}: {error}",)
        raise


def _complaint(verdict: Verdict, model: "PartModel | None") -> str:
    """Why the shape is not for that model, or for any of the bundled ones. Empty if it is."""
    is_its_kind = model is None or model.category == verdict.category
    if verdict.membership is None or (verdict.is_member and is_its_kind):
        return ""
    if model is None:
        return f"is of no known category, in any pose, and is most like {with_article(verdict.category)}"
    if verdict.is_member:
        return f"looks like {with_article(verdict.category)}, not {with_article(model.category)}"
    return f"does not look like the {model.category} shapes that this model was trained on, in any pose"


def _advice(verdict: Verdict, model: "PartModel | None") -> str:
    force = "pass --force (force=True in Python)"
    if model is None:
        return (
            f"to take it as that, {force}; or name its parts yourself and pass --labels named, or choose "
            f"one of {', '.join(CATEGORIES)} with --model"
        )
    return f"{'leave out the model, or ' * verdict.is_member}to use it anyway, {force}"
