"""The project's frame, and how a file's coordinates map to it.

The project's frame is the cube [-0.5, 0.5]³, with +Y up and +Z to the front. A shape is centred in it and its
longest side spans it. Voxel i of R has its centre at (i + 0.5) / R - 0.5.
"""

import dataclasses
import functools

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.patches import apply, box_around
from dc_tf.geometry.shape import Grid, Points, Shape

VIEW_RESOLUTION = 16  # Of the coarse grids that the pose finder looks at.

_DIRECTIONS = {
    "+y": (0, 1, 0),
    "-y": (0, -1, 0),
    "+z": (0, 0, 1),
    "-z": (0, 0, -1),
    "+x": (1, 0, 0),
    "-x": (-1, 0, 0),
}


@dataclasses.dataclass(frozen=True)
class Pose:
    """How a shape lies in its file: the axes nearest its up and its front, such as "+z" and "-y"."""

    up: str = "+y"
    front: str = "+z"
    # The rows of the rotation that is left to make after that of the axes, or () if none is.
    tilt: tuple[tuple[float, ...], ...] = ()

    @classmethod
    def of(cls, rotation: np.ndarray) -> "Pose":
        """The pose that has this `rotation`."""
        square = max(POSES, key=lambda pose: round(float(np.sum(pose.rotation * rotation)), 9))
        if np.allclose(square.rotation, rotation, rtol=0, atol=1e-9):
            return square
        return cls(square.up, square.front, tuple(map(tuple, (rotation @ square.rotation.T).tolist())))

    def __str__(self) -> str:
        return f"up {self.describe('up')}, front {self.describe('front')}"

    def describe(self, which: str) -> str:
        """The direction of "up" or "front": an axis, or a vector where it is none."""
        axis, vector = getattr(self, which), self.rotation[1 if which == "up" else 2]
        if np.allclose(vector, _DIRECTIONS[axis], rtol=0, atol=5e-3):
            return str(axis)
        return f"({', '.join(f'{value:.2f}' for value in vector.round(2) + 0.0)})"

    @property
    def is_square(self) -> bool:
        return not self.tilt

    @property
    def square(self) -> "Pose":
        """The nearest of `POSES`."""
        return Pose(self.up, self.front)

    @functools.cached_property
    def rotation(self) -> np.ndarray:
        """[3, 3]: turns a column vector in the file's axes into the project's. It never mirrors."""
        up, front = _DIRECTIONS[self.up], _DIRECTIONS[self.front]
        rotation = np.array([np.cross(up, front), up, front])
        rotation = np.array(self.tilt) @ rotation if self.tilt else rotation
        rotation.setflags(write=False)
        return rotation

    def turn(self, grid: np.ndarray) -> np.ndarray:
        """A view of a grid [X, Y, Z] in the file's axes, in the project's. It leaves out the tilt."""
        return _turn(grid, self.square.rotation if self.tilt else self.rotation)

    def turn_back(self, grid: np.ndarray) -> np.ndarray:
        """The inverse of `turn`."""
        return _turn(grid, (self.square.rotation if self.tilt else self.rotation).T)


# The 24 axis-aligned poses. The first is the project's own.
POSES = tuple(Pose(up, front) for up in _DIRECTIONS for front in _DIRECTIONS if up[1] != front[1])


def poses_with(up: str | None = None, front: str | None = None) -> list[Pose]:
    """The poses that agree with what a user typed: 24 for neither axis, 4 for one and 1 for both."""
    up, front = _parse_axis("--up", up), _parse_axis("--front", front)
    poses = [pose for pose in POSES if up in (None, pose.up) and front in (None, pose.front)]
    if not poses:
        raise InputError(f"--up {up} and --front {front} lie on one axis; they must be at right angles")
    return poses


@dataclasses.dataclass(frozen=True, eq=False)
class Frame:
    """The cube of a file's space that becomes the project's frame."""

    pose: Pose
    centre: np.ndarray  # float [3], in the file's coordinates.
    size: float  # The cube's side, in the file's units.

    @classmethod
    def around(cls, shape: Shape, pose: Pose = POSES[0], resolution: int = 32) -> "Frame":
        """The frame that centres a shape, with its longest side from the first voxel's centre to the last's.

        A grid whose shape is nearly `resolution` voxels long is only moved by whole voxels, never resampled.
        """
        if not pose.is_square:
            low, high = box_around(apply(np.pad(pose.rotation, (0, 1)), points_of(shape)))
            return cls(
                pose, (low + high) / 2 @ pose.rotation, max(high - low) * resolution / (resolution - 1)
            )
        low, high = shape.bounds
        centre, side = (low + high) / 2, float(max(high - low))
        if isinstance(shape, Grid):
            voxels = round(side / shape.pitch)
            if voxels < 0.9 * resolution:
                return cls(pose, centre, side)
            if voxels <= resolution:
                size = shape.pitch * resolution
                shift = np.trunc(np.round((centre - size / 2 - shape.origin) / shape.pitch, 1))
                return cls(pose, shape.origin + shape.pitch * shift + size / 2, size)
            side -= shape.pitch  # Its surface runs through the middle of its outer voxels.
        return cls(pose, centre, side * resolution / (resolution - 1))

    @property
    def matrix(self) -> np.ndarray:
        """float [4, 4]: `to_project`, for homogeneous column vectors."""
        matrix = np.eye(4)
        matrix[:3, :3] = self.pose.rotation / self.size
        matrix[:3, 3] = -matrix[:3, :3] @ self.centre
        return matrix

    def to_project(self, points: np.ndarray) -> np.ndarray:
        """Points [..., 3] in the file's coordinates, in the project's."""
        return (np.asarray(points) - self.centre) @ (self.pose.rotation.T / self.size)

    def to_file(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `to_project`."""
        return np.asarray(points) @ (self.pose.rotation * self.size) + self.centre


def points_of(shape: Shape) -> np.ndarray:
    """float [N, 3]: a mesh's vertices, a cloud's points, or the centres of a grid's voxels."""
    if isinstance(shape, Grid):
        return shape.centres
    if isinstance(shape, Points):
        return shape.positions
    return shape.used_vertices if shape.points is None else np.r_[shape.used_vertices, shape.points.positions]


def voxel_of(points: np.ndarray, resolution: int) -> np.ndarray:
    """int [..., 3]: the voxel that holds each point of the project's frame, or the nearest one."""
    return np.clip((points + 0.5) * resolution, 0, resolution - 1).astype(np.intp)


def centre_of(voxels: np.ndarray, resolution: int) -> np.ndarray:
    """float [..., 3]: the centres of voxels, in the project's frame."""
    return (voxels + 0.5) / resolution - 0.5


def _turn(grid: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    flipped = tuple(np.flatnonzero(rotation.sum(axis=1) < 0).tolist())
    return np.flip(np.moveaxis(grid, np.abs(rotation).argmax(axis=1).tolist(), (0, 1, 2)), flipped)


def _parse_axis(flag: str, typed: str | None) -> str | None:
    if typed is None:
        return None
    axis = typed.strip().lower().replace("−", "-")
    axis = "+" + axis if len(axis) == 1 else axis
    if axis not in _DIRECTIONS:
        raise InputError(f"{flag} must be one of +x, -x, +y, -y, +z and -z, not {typed!r}")
    return axis
