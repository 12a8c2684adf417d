"""From a user's file to the grid that a model takes: read it, find its pose, and refuse a foreign shape."""

import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry import images
from dc_tf.geometry.frames import POSES, VIEW_RESOLUTION, Frame, Pose, poses_with
from dc_tf.geometry.shape import Grid, Points, Shape
from dc_tf.geometry.voxelising import coarsen, voxelise
from dc_tf.io.reading import SUFFIXES, as_shape, read_shape

if TYPE_CHECKING:
    from dc_tf.models.part_model import PartModel

# All three are logits of the pose finder.
_LEAST_MEMBERSHIP = -1.0  # Chosen on validation chairs: refusing a real one is the worse mistake.
_CLEAR_LEAD = 4.0  # Of the found pose over the given one, before the user is told.
# Most files have +Y or +Z up, and that settles the ties of a symmetric shape.
_PRIOR = np.array([{"+y": 1.0, "+z": 0.5}.get(pose.up, 0) + (pose == POSES[0]) for pose in POSES])

_MANY_SHAPES = 500  # In training. A finder that has seen fewer doubts more true shapes.
_NUDGES = ((0, 0, 0), (-1, -1, 0), (0, 1, -1), (1, 0, 1))  # In halves of a view's voxel.


@dataclasses.dataclass(frozen=True, eq=False)
class OpenedShape:
    """A shape as it came, and as the model sees it."""

    name: str  # The file's path, for messages.
    shape: Shape
    frame: Frame  # `frame.pose` is the pose that was found or given.
    grid: np.ndarray  # bool [R, R, R], in the project's frame.
    note: str  # One line for the user, which names the file and says which pose was used and why.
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
    """Reads a shape, finds which way up it is, and voxelises it for `model`.

    Args:
      model: Its pose finder and resolution are used.
      source: A path, a `Shape`, an array as in an .npy file, or a trimesh mesh, scene or point cloud.
      up: The source's axis that points up, such as "+z" or "-y". It is found if not given.
      front: The same for the front.
      force: Whether to take a shape that does not look like one of the model's category.
      name: What messages call it, by default its path.
    """
    if model is not None:
        check_model(model)
    resolution = 32 if model is None else model.resolution
    allowed = [POSES.index(pose) for pose in poses_with(up, front)]
    if isinstance(source, str | os.PathLike):
        name, shape = name or str(source), read_shape(source)
    else:
        name = name or "the shape"
        shape = as_shape(source, name)
    frame = Frame.around(shape, POSES[0], resolution)
    try:
        grid = voxelise(shape, frame, resolution)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error

    kept = (
        shape.occupied
        if isinstance(shape, Grid)
        else np.ones(len(shape.positions if isinstance(shape, Points) else shape.faces), bool)
    )
    if model is None:
        pose = POSES[allowed[0]]
        frame, upright = dataclasses.replace(frame, pose=pose), np.ascontiguousarray(pose.turn(grid))
        return OpenedShape(name, shape, frame, upright, f"{name}: assumed {pose}", kept)
    uprightness, membership = _judge(model, grid)
    best, chosen = int(uprightness.argmax()), max(allowed, key=lambda index: uprightness[index])
    is_foreign = membership[[best, chosen]].max() < _least_membership(model)
    foreign = f"does not look like the {model.category} shapes that this model was trained on"
    if is_foreign and not force:
        raise InputError(
            f"{name}: {foreign}, in any pose; to use it anyway, pass --force (force=True in Python)"
        )

    pose = POSES[chosen]
    remarks = [_describe(pose, up, front)]
    if is_foreign:
        remarks.append(f"it {foreign}")
    elif uprightness[best] - uprightness[chosen] > _CLEAR_LEAD:
        remarks.append(f"it looks more like {POSES[best]}")
    if shape.missing:
        more = f" and {len(shape.missing) - 1} more" if len(shape.missing) > 1 else ""
        remarks.append(f"going without {shape.missing[0]!r}{more}, which could not be read")
    upright = np.ascontiguousarray(pose.turn(grid))
    return OpenedShape(
        name, shape, dataclasses.replace(frame, pose=pose), upright, f"{name}: {'; '.join(remarks)}", kept
    )


def _least_membership(model: "PartModel") -> float:
    """The fewer shapes a pose finder has seen, the surer it must be before it refuses one."""
    shapes = float(np.sum(model.network.prior.pairings[0])) or _MANY_SHAPES  # Counted when training ends.
    return _LEAST_MEMBERSHIP - 0.6 * np.log(max(_MANY_SHAPES / shapes, 1))


def _judge(model: "PartModel", grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A grid's uprightness and its membership of the category, in each of `POSES`.

    Each is the mean over nudged and mirrored copies, since one coarse view can mislead.
    """
    fine = np.pad(coarsen(grid, 2 * VIEW_RESOLUTION), 1)
    views = [coarsen(np.roll(fine, nudge, (0, 1, 2))[1:-1, 1:-1, 1:-1], VIEW_RESOLUTION) for nudge in _NUDGES]
    turned = np.stack([pose.turn(view) for view in views for pose in POSES])
    logits = np.asarray(model.network.pose_finder(np.concatenate([turned, turned[:, ::-1]])))
    uprightness, membership = logits.reshape(-1, len(POSES), 2).mean(axis=0).T
    return uprightness + _PRIOR, membership


def _describe(pose: Pose, up: str | None, front: str | None) -> str:
    how = ["found" if typed is None else "given" for typed in (up, front)]
    return f"{how[0]} {pose}" if how[0] == how[1] else f"{how[0]} up {pose.up}, {how[1]} front {pose.front}"
