"""One of a user's labelled shapes as a label grid, in the axes of its file."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import spatial

from dc_tf.datasets.folder_layout import Entry, shape_files
from dc_tf.datasets.label_places import Labels, find_labels, labels_of_pieces
from dc_tf.errors import InputError
from dc_tf.geometry.frames import Frame
from dc_tf.geometry.labelling import SMOOTHING, label_voxels
from dc_tf.geometry.patches import face_normals, norm, scatter, share_out
from dc_tf.geometry.shape import Grid, Mesh, Points, Shape
from dc_tf.geometry.voxelising import voxelise
from dc_tf.io.part_names import Words
from dc_tf.io.reading import as_shape, read_shape

_SAMPLES_A_VOXEL = 4  # On a surface as large as one voxel's face.
_MAX_SAMPLES = 300_000  # More than 64³, so that a grid which needs no resampling keeps every label.
_REACH = 0.06  # Of the labelled shape's length: how far its labels spread over what has none.


class LabelledGrid(NamedTuple):
    grid: np.ndarray  # uint8 [R, R, R]
    parts: list[Words]  # What its labels stand for, from 1.
    place: str  # Where they were found.


def read_labelled(
    entry: Entry, resolution: int, listed: Sequence[str] = (), wanted: str | None = None
) -> LabelledGrid:
    """The grid of a file, or of a folder with a file for each part. `find_labels` has the other arguments."""
    files: dict[Path, tuple[str, ...]] = shape_files(entry.path) if entry.path.is_dir() else {entry.path: ()}
    if len(files) == 1:
        (path,) = files
        shape = Entry(path, row=entry.row).read()
        found = find_labels(shape, path, listed, wanted)
    else:
        shape, found = _joined(entry.path, files, listed)
    shape, labels = _without_the_unlabelled(shape, found.owners + 1, resolution)

    frame = Frame.around(shape, resolution=resolution)
    points, labels = _labelled_points(shape, labels, frame, resolution)
    smoothing = 0 if isinstance(shape, Grid) else SMOOTHING
    grid = label_voxels(voxelise(shape, frame, resolution), points, labels, smoothing)
    return LabelledGrid(grid, found.parts, found.place)


def _joined(folder: Path, files: dict[Path, tuple[str, ...]], listed: Sequence[str]) -> tuple[Shape, Labels]:
    parts = [read_shape(path, allow_flat=True) for path in files]
    meshes = [part for part in parts if isinstance(part, Mesh)]
    clouds = [part.positions for part in parts if isinstance(part, Points)]
    if not parts or len(parts) not in (len(meshes), len(clouds)):
        raise InputError(f"{folder}: a shape's folder needs a mesh for each part, or a cloud for each")
    if meshes:
        sizes = [len(mesh.faces) for mesh in meshes]
        whole: Shape = Mesh.of([((), piece.patch) for mesh in meshes for piece in mesh.pieces])
    else:
        sizes, whole = list(map(len, clouds)), Points(np.concatenate(clouds))
    as_shape(whole, str(folder))  # Refuses it if it is flat, or over the limits.
    return whole, labels_of_pieces(whole, folder, listed, list(files.values()), sizes)


def _without_the_unlabelled(shape: Shape, labels: np.ndarray, resolution: int) -> tuple[Shape, np.ndarray]:
    """The shape less what has the label 0 and lies far from any other, as a floor does. The rest stays."""
    if labels.all() or isinstance(shape, Grid):
        return shape, labels
    is_mesh = isinstance(shape, Mesh)
    spots = shape.vertices[shape.faces] if isinstance(shape, Mesh) else shape.positions[:, None]
    frame = Frame.around(Points(spots[labels > 0].reshape(-1, 3)), resolution=resolution)
    known = spatial.KDTree(_labelled_points(shape, labels, frame, resolution)[0])
    some = known.data[:: 1 + known.n // 1000]
    reach = max(
        _REACH, 0 if is_mesh else 4 * np.median(known.query(some, 2)[0][:, 1])
    )  # Labels may be sparse.
    kept = labels > 0
    kept[~kept] = (known.query(frame.to_project(spots[~kept]), distance_upper_bound=reach)[0] < reach).all(1)
    return shape.select(kept) if isinstance(shape, Mesh) else Points(shape.positions[kept]), labels[kept]


def _labelled_points(
    shape: Shape, labels: np.ndarray, frame: Frame, resolution: int
) -> tuple[np.ndarray, np.ndarray]:
    """Points in the project's frame on all that has a label, and their labels. Every part gets some."""
    known, labels = labels > 0, labels[labels > 0]
    if isinstance(shape, Mesh):
        triangles = frame.to_project(shape.vertices)[shape.faces[known]]
        areas = norm(face_normals(triangles))
        counts = share_out(areas, min(areas.sum() * resolution**2 * _SAMPLES_A_VOXEL, _MAX_SAMPLES // 2))
        counts[np.unique(labels, return_index=True)[1]] += 1
        points, faces = scatter(triangles[counts > 0], counts[counts > 0])
        labels = labels[counts > 0][faces]
    else:
        points = frame.to_project((shape.centres if isinstance(shape, Grid) else shape.positions)[known])
    if len(points) <= _MAX_SAMPLES:
        return points, labels
    some = np.random.default_rng(0).choice(len(points), _MAX_SAMPLES)
    kept = np.union1d(some, np.unique(labels, return_index=True)[1])
    return points[kept], labels[kept]
