"""One of a user's labelled shapes as a label grid, in the axes of its file."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import trimesh

from dc_tf.datasets.folder_layout import label_file, shape_files
from dc_tf.datasets.label_files import label_names, read_label_file
from dc_tf.datasets.part_names import MAX_PARTS, Words, part_of, parts_of_pieces, words_of
from dc_tf.errors import InputError
from dc_tf.geometry.frames import Frame
from dc_tf.geometry.labelling import SMOOTHING, label_voxels
from dc_tf.geometry.patches import face_normals, norm, scatter, share_out
from dc_tf.geometry.shape import Grid, Mesh, Points, Shape
from dc_tf.geometry.voxelising import voxelise
from dc_tf.io.reading import as_shape, read_shape

Names = list[tuple[str, ...]]  # For each piece or label of a shape, its names from the outermost.
_LABEL_WORDS = ({"label", "labels"}, {"part", "parts"}, {"class", "classification", "seg", "segment"})
_SAMPLES_A_VOXEL = 4  # On a surface as large as one voxel's face.
_MAX_SAMPLES = 300_000  # More than 64³, so that a grid which needs no resampling keeps every label.


def read_labelled(path: Path, resolution: int, listed: Sequence[str] = ()) -> tuple[np.ndarray, list[Words]]:
    """Labels uint8 [R, R, R] of a file or a folder of part meshes, and the part that each label means."""
    shape, names, owners = _read_folder(path) if path.is_dir() else _read_file(path)
    try:
        part_of_piece = parts_of_pieces(names, listed)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    parts = sorted(set(part_of_piece))
    if len(parts) < 2:
        raise InputError(f"{path}: names no parts, or only one; a shape needs two or more")
    if () in parts:
        raise InputError(f"{path}: {'/'.join(names[part_of_piece.index(())])!r} names no part")
    if re.search("[\udc80-\udcff]", "".join(map("".join, parts))):
        raise InputError(f"{path}: its part names are not UTF-8 text; save it as UTF-8")
    if len(parts) > MAX_PARTS:
        raise InputError(f"{path}: names {len(parts):,} parts, over the limit of {MAX_PARTS}")
    labels = np.array([parts.index(part) + 1 for part in part_of_piece])[owners]

    frame = Frame.around(shape, resolution=resolution)
    if isinstance(shape, Mesh):
        points, labels = _sample_faces(frame.to_project(shape.vertices)[shape.faces], labels, resolution)
    else:
        points = frame.to_project(shape.centres if isinstance(shape, Grid) else shape.positions)
    if len(points) > _MAX_SAMPLES:
        some = np.random.default_rng(0).choice(len(points), _MAX_SAMPLES)
        kept = np.union1d(some, np.unique(labels, return_index=True)[1])
        points, labels = points[kept], labels[kept]
    smoothing = 0 if isinstance(shape, Grid) else SMOOTHING
    return label_voxels(voxelise(shape, frame, resolution), points, labels, smoothing), parts


def _read_file(path: Path) -> tuple[Shape, Names, np.ndarray]:
    """The shape, its names, and the index of a name for each face, point or occupied voxel."""
    shape, sidecar = read_shape(path), label_file(path)
    if isinstance(shape, Grid):
        values = shape.values[shape.occupied]
    elif sidecar:
        values = read_label_file(sidecar, len(shape.faces if isinstance(shape, Mesh) else shape.positions))
    elif isinstance(shape, Points):
        values = _label_column(shape, path)
    else:
        return _named_pieces(shape)
    distinct, owners = np.unique(values, return_inverse=True)
    return shape, [(name,) for name in label_names(distinct, sidecar or path)], owners


def _read_folder(folder: Path) -> tuple[Shape, Names, np.ndarray]:
    files = shape_files(folder)
    if len(files) == 1:
        return _read_file(*files)
    named: list[tuple[tuple[str, ...], trimesh.Trimesh]] = []
    for path, names in files.items():
        shape = read_shape(path, allow_flat=True)
        if not isinstance(shape, Mesh):
            raise InputError(f"{path}: not a mesh, and a shape's folder holds a mesh for each part")
        named += [(names, piece.mesh) for piece in shape.pieces]
    if not named:
        raise InputError(f"{folder}: holds no part meshes")
    whole = Mesh.of(named)
    as_shape(whole, str(folder))  # Refuses it if it is flat, or over the limits.
    return _named_pieces(whole)


def _named_pieces(mesh: Mesh) -> tuple[Shape, Names, np.ndarray]:
    owners = np.empty(len(mesh.faces), np.intp)
    for index, piece in enumerate(mesh.pieces):
        owners[piece.face_ids] = index
    return mesh, [piece.path for piece in mesh.pieces], owners


def _label_column(points: Points, path: Path) -> np.ndarray:
    """The column whose name says that it is the labels, or else the one of words, or else the last."""
    columns = points.columns
    for words in _LABEL_WORDS:
        names = [name for name in columns if words & set(words_of(name))]
        if len(names) > 1:
            raise InputError(f"{path}: either {names[0]!r} or {names[1]!r} may be its labels; keep only one")
        if names:
            return columns[names[0]]
    worded = [column for column in columns.values() if column.dtype.kind == "U"]
    if len(worded) == 1:
        return worded[0]
    if len(columns) % 3 and part_of(list(columns)[-1]) == ("column",):  # Three more are a normal or a colour.
        return list(columns.values())[-1]
    raise InputError(f"{path}: has no labels; add a column called 'label', or a .seg file")


def _sample_faces(
    triangles: np.ndarray, labels: np.ndarray, resolution: int
) -> tuple[np.ndarray, np.ndarray]:
    """Points spread by area over triangles [F, 3, 3], with their labels. Every part gets at least one."""
    areas = norm(face_normals(triangles))
    counts = share_out(areas, min(areas.sum() * resolution**2 * _SAMPLES_A_VOXEL, _MAX_SAMPLES // 2))
    counts[np.unique(labels, return_index=True)[1]] += 1
    points, faces = scatter(triangles[counts > 0], counts[counts > 0])
    return points, labels[counts > 0][faces]
