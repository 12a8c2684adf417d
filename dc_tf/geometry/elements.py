"""A mesh's faces, a cloud's points or a grid's voxels, behind one interface for sampling and selecting."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np
from scipy import spatial

from dc_tf.geometry.patches import box_around, compact, face_normals, norm, scatter, share_out
from dc_tf.geometry.shape import Grid, Points, Shape
from dc_tf.geometry.topology import shells_of, weld

_MOST_VOXELS = 96  # Along a grid's shape. A finer one is looked at in blocks.
_SPACING_POINTS = 200_000


@dataclasses.dataclass(frozen=True, eq=False)
class Elements:
    """Some of a shape's faces, points or voxels, in its file's coordinates."""

    vertices: np.ndarray  # float [V, 3], all of them used.
    corners: np.ndarray  # int [N, 3] for faces, and otherwise [N, 1].
    weights: np.ndarray  # float [N]: a face's area, and otherwise 1.
    ids: np.ndarray  # int [N]: each one's place among all of the shape's, rising.
    pitch: float = 0  # Of voxels.

    @classmethod
    def of(cls, shape: Shape) -> "Elements":
        pitch = 0.0
        if isinstance(shape, Grid):
            blocks = _in_blocks(shape)
            points, pitch = blocks.centres, blocks.pitch
        elif isinstance(shape, Points):
            points = shape.positions
        else:
            used, faces = compact(shape.faces, len(shape.vertices))
            points = np.asarray(shape.vertices[used], float)
            areas = norm(face_normals(points.take(faces, axis=0)))
            return cls(points, faces, areas if areas.any() else areas + 1, np.arange(len(faces)))
        ids = np.arange(len(points))
        return cls(np.asarray(points, float), ids[:, None], np.ones(len(points)), ids, pitch)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, mask: np.ndarray) -> "Elements":
        if mask.all():
            return self
        used, corners = compact(self.corners[mask], len(self.vertices))
        some = Elements(self.vertices[used], corners, self.weights[mask], self.ids[mask], self.pitch)
        if (pieces := vars(self).get("components")) is not None:
            taken, renumbered = compact(pieces[mask], pieces.max() + 1)
            if np.bincount(pieces)[taken].sum() == len(some):  # Whole pieces need no second welding.
                vars(some)["components"] = renumbered
        return some

    @property
    def is_mesh(self) -> bool:
        return self.corners.shape[1] == 3

    @property
    def is_cloud(self) -> bool:
        return not (self.is_mesh or self.pitch)

    def among(self, *others: "Elements") -> np.ndarray:
        """bool [N]: which of these the others have too."""
        return np.isin(self.ids, np.concatenate([other.ids for other in others]), kind="table")

    def sample(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """At most about so many points [S, 3], spread evenly and always alike, and the element of each."""
        if self.is_mesh:
            counts = share_out(self.weights, count)
            hit = np.flatnonzero(counts)
            points, owners = scatter(self.vertices[self.corners[hit]], counts[hit])
            return points, hit[owners]
        owners = np.random.default_rng(0).choice(len(self), min(count, len(self)), replace=False)
        return self.vertices[owners], owners

    @functools.cached_property
    def points(self) -> np.ndarray:
        """A sample [S, 3] that is enough to tell where they are."""
        return self.sample(2000)[0]

    @functools.cached_property
    def size(self) -> float:
        return size_of(self.points)

    @functools.cached_property
    def spacing(self) -> float:
        """The gap between neighbouring points where they are sparse, which is 0 in a mesh."""
        if self.is_mesh or self.pitch:
            return self.pitch
        points = np.unique(self.sample(_SPACING_POINTS)[0], axis=0)
        tree = spatial.KDTree(points, balanced_tree=False)
        return float(
            np.quantile(tree.query(points[:: 1 + len(points) // 500], [min(4, len(points))])[0], 0.9)
        )

    @functools.cached_property
    def components(self) -> np.ndarray:
        """int [N]: the connected piece of a mesh that each face is in."""
        centre = np.median(self.points, axis=0)
        # Far things are drawn in, so that they do not coarsen the welding of the rest.
        offsets = (self.vertices - centre) / max(self.size, 1e-300)
        sites = weld(0.98 * offsets / (1 + norm(offsets))[:, None])[self.corners]
        return shells_of(sites)


def size_of(points: np.ndarray) -> float:
    """The longest extent of points [N, 3] along their principal axes, less a few outliers."""
    near = points - np.median(points, axis=0)
    reach = norm(near)
    near = near[reach <= 2 * np.quantile(reach, 0.95)]
    return float(np.ptp(near @ principal_axes(near).T, axis=0).max())


def principal_axes(points: np.ndarray) -> np.ndarray:
    """Unit rows [3, 3], from the direction in which points [N, 3] spread least to that of most."""
    centred = points - points.mean(axis=0)
    return np.linalg.eigh(centred.T @ centred)[1].T


def mask_of(shape: Shape, elements: Elements) -> np.ndarray:
    """bool: which of the shape's faces [F], points [N] or voxels [X, Y, Z] the elements are."""
    if isinstance(shape, Grid):
        blocks = _in_blocks(shape)
        mask: np.ndarray = np.zeros(blocks.values.shape, bool)
        mask.flat[np.flatnonzero(blocks.occupied)[elements.ids]] = True
        step = round(blocks.pitch / shape.pitch)
        return mask[np.ix_(*(np.arange(length) // step for length in shape.values.shape))] & shape.occupied
    mask = np.zeros(len(shape.positions if isinstance(shape, Points) else shape.faces), bool)
    mask[elements.ids] = True
    return mask


def select(shape: Shape, mask: np.ndarray) -> Shape:
    """The shape with only the faces, points or voxels of a mask from `mask_of`."""
    if isinstance(shape, Grid):
        return dataclasses.replace(shape, values=shape.values * mask)
    if isinstance(shape, Points):
        if mask.all():
            return shape
        columns = {name: column[mask] for name, column in shape.columns.items()}
        colors = None if shape.colors is None else shape.colors[mask]
        return dataclasses.replace(shape, positions=shape.positions[mask], columns=columns, colors=colors)
    kept = shape if mask.all() else shape.select(mask)
    if kept.points is None:
        return kept
    # Loose points go with the faces that they lie among.
    low, high = box_around(kept.used_vertices)
    is_near = (
        np.abs(kept.points.positions - (low + high) / 2) <= (high - low) / 2 + 0.1 * max(high - low)
    ).all(axis=1)
    points: Any = select(kept.points, is_near) if is_near.any() else None
    return dataclasses.replace(kept, points=points)


def _in_blocks(grid: Grid) -> Grid:
    step = math.ceil(np.ptp(grid.bounds, axis=0).max() / grid.pitch / _MOST_VOXELS)
    occupied = grid.occupied
    for axis in range(3 if step > 1 else 0):
        occupied = np.logical_or.reduceat(occupied, np.arange(0, occupied.shape[axis], step), axis)
    return Grid(occupied, grid.origin, grid.pitch * step)
