"""From a user's file to the grid that a model takes."""

import dataclasses
import os
from typing import Any

import numpy as np

from dc_tf.geometry.frames import Frame, poses_with
from dc_tf.geometry.reading import as_shape, read_shape
from dc_tf.geometry.shape import Shape
from dc_tf.geometry.voxelising import voxelise


@dataclasses.dataclass(frozen=True, eq=False)
class OpenedShape:
    """A shape as it came, and as the model sees it."""

    name: str  # The file's path, for messages.
    shape: Shape
    frame: Frame  # `frame.pose` is the pose that was found or given.
    grid: np.ndarray  # bool [R, R, R], in the project's frame.
    note: str  # One line for the user, which names the file and says which pose was used and why.


def open_shape(
    model: Any, source: Any, up: str | None = None, front: str | None = None, force: bool = False
) -> OpenedShape:
    """Reads a file, an array or a trimesh object, finds its pose and voxelises it for `model`."""
    is_file = isinstance(source, str | os.PathLike)
    name = str(source) if is_file else "the shape"
    shape = read_shape(source) if is_file else as_shape(source)
    frame = Frame.around(shape, poses_with(up, front)[0], model.resolution)
    return OpenedShape(name, shape, frame, voxelise(shape, frame, model.resolution), f"{name}: {frame.pose}")
