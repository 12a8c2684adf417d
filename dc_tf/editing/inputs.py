"""From a user's file to the grid that a model takes: its object and its pose, or a refusal."""

import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry import images
from dc_tf.geometry.frames import Frame, poses_with
from dc_tf.geometry.scenes import find_subject, parse_pick
from dc_tf.geometry.shape import Grid, Shape
from dc_tf.io.reading import SUFFIXES, as_shape, read_shape

if TYPE_CHECKING:
    from dc_tf.models.part_model import PartModel

_RESOLUTION = 32  # Without a model.


@dataclasses.dataclass(frozen=True, eq=False)
class OpenedShape:
    """The object in a file, as it came and as the model sees it."""

    name: str  # The file's path, for messages.
    shape: Shape  # Without what was set aside.
    frame: Frame  # `frame.pose` is the pose that was found or given.
    grid: np.ndarray  # bool [R, R, R], in the project's frame.
    note: str  # One line for the user, which names the file the pose and what was set aside.
    kept: np.ndarray  # bool, for each of the file's faces, points or voxels: whether `shape` has it.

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


def open_shape(
    model: "PartModel | None",
    source: object,
    up: str | None = None,
    front: str | None = None,
    force: bool = False,
    name: str | None = None,
    pick: int | str | None = None,
) -> OpenedShape:
    """Reads a shape, finds the object in it and which way up that is, and voxelises it for `model`.

    Args:
      model: Its pose finder and resolution are used. Without one, the file's axes are kept.
      source: A path, a `Shape`, an array as in an .npy file, or a trimesh mesh, scene or point cloud.
      up: The source's axis that points up, such as "+z" or "-y". It is found if not given.
      front: The same for the front.
      force: Whether to take a shape that does not look like one of the model's category.
      name: What messages call it, by default its path.
      pick: Which of several objects, from 1, or "all" for the whole file as it is.

    Raises:
      SeveralObjects: If the file has several shapes of the category, and none is picked.
    """
    if model is not None:
        check_model(model)
    poses_with(up, front)
    parse_pick(pick)
    if isinstance(source, str | os.PathLike):
        name, shape = name or str(source), read_shape(source)
    else:
        name = name or "the shape"
        shape = as_shape(source, name)
    judge, resolution = (None, _RESOLUTION) if model is None else (model.judge, model.resolution)
    try:
        subject = find_subject(shape, judge, up, front, pick, as_one=model is None)
        verdict, remarks = subject.verdict, subject.remarks
        if judge and verdict.membership is not None and not verdict.is_member:
            foreign = f"does not look like the {judge.category} shapes that this model was trained on"
            if not force:
                without = f", even with {subject.aside} set aside" if subject.aside else ""
                raise InputError(
                    f"{foreign}, in any pose{without}; to use it anyway, pass --force (force=True in Python)"
                )
            remarks.append(f"it {foreign}")
        frame, grid = subject.solid(resolution)
    except InputError as error:
        error.args = (f"{name}: {error}",)
        raise

    if judge and verdict.membership is None and not (up and front):
        remarks.append("this model has no pose finder, so pass --up and --front if that is wrong")
    if shape.missing:
        (first, cause), more = shape.missing[0], len(shape.missing) - 1
        remarks.append(f"going without {first!r}, which {cause}" + f" (and {more} more)" * bool(more))
    return OpenedShape(name, subject.shape, frame, grid, f"{name}: {'; '.join(remarks)}", subject.kept)
