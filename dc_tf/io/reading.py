"""Reading a shape file of any supported format, and refusing what is no shape."""

import dataclasses
import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import trimesh

from dc_tf.errors import InputError
from dc_tf.geometry.shape import Grid, Mesh, Points, Shape
from dc_tf.io.limits import check_limit
from dc_tf.io.readers.arrays import from_array, read_matlab, read_numpy
from dc_tf.io.readers.binvox import read_binvox
from dc_tf.io.readers.gltf import read_gltf
from dc_tf.io.readers.obj import read_obj
from dc_tf.io.readers.off import read_off
from dc_tf.io.readers.ply import read_ply
from dc_tf.io.readers.source import Source
from dc_tf.io.readers.stl import read_stl
from dc_tf.io.readers.tables import read_table

_READERS: dict[str, Callable[[Source], Shape]] = {
    ".obj": read_obj,
    ".ply": read_ply,
    ".stl": read_stl,
    ".off": read_off,
    ".glb": read_gltf,
    ".gltf": read_gltf,
    ".pts": read_table,
    ".xyz": read_table,
    ".txt": read_table,
    ".csv": read_table,
    ".binvox": read_binvox,
    ".npy": read_numpy,
    ".npz": read_numpy,
    ".mat": read_matlab,
}
SUFFIXES = tuple(_READERS)

_FLAT = 1e-4  # The least thickness of a shape, over its length.
_RANGE = 1e30  # Of coordinates and sizes, which outputs store as float32.


def read_shape(path: str | os.PathLike[str], allow_flat: bool = False) -> Shape:
    """The mesh, point cloud or grid in a file, in the file's own coordinates.

    Args:
      path: A file with one of `SUFFIXES`, in any letter case.
      allow_flat: Whether to take a shape with no thickness, as one part of a larger shape may be.

    Raises:
      InputError: With one line that names the file and the cause.
    """
    file = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on an unknown user.)
    try:
        if file.suffix.lower() not in _READERS and file.is_file():
            raise InputError(f"is not of a known format; those are {' '.join(SUFFIXES)}")
        source = Source(file)
        if re.match(rb"\x80[\x02-\x05]", source.data) and file.suffix.lower() != ".stl":
            raise InputError("is a Python pickle, which is never loaded; save a plain array with numpy.save")
        if source.data.startswith(b"version https://git-lfs"):
            raise InputError("is only a Git LFS pointer; run `git lfs pull` to get the file")
        with warnings.catch_warnings(action="ignore"):  # What NumPy would warn of is refused below.
            shape = _checked(_READERS[file.suffix.lower()](source), allow_flat)
    except Exception as error:  # A damaged file can make a parser fail in any way.
        raise InputError(" ".join(f"{path}: {_cause(error, file)}".splitlines())) from error
    return dataclasses.replace(shape, files=tuple(source.files), missing=tuple(dict.fromkeys(source.missing)))


def as_shape(source: object, name: str = "the shape") -> Shape:
    """A shape from memory: an array as in an .npy file, or a trimesh mesh, scene or point cloud."""
    try:
        return _checked(_convert(source), allow_flat=False)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _cause(error: Exception, file: Path) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be read: {error.strerror}"
    return f"is damaged, cut short or no {file.suffix} file ({type(error).__name__}: {str(error)[:80]})"


def _convert(source: object) -> Shape:
    if isinstance(source, Shape):
        return source
    if isinstance(source, trimesh.Trimesh):
        return Mesh.of([((), source)])
    if isinstance(source, trimesh.PointCloud):
        return Points(np.asarray(source.vertices), colors=source.colors if len(source.colors) else None)
    if isinstance(source, trimesh.Scene):
        placed = [(node, *source.graph[node]) for node in source.graph.nodes_geometry]
        return Mesh.of(
            [
                ((str(node),), source.geometry[key].copy().apply_transform(matrix))
                for node, matrix, key in placed
                if isinstance(source.geometry[key], trimesh.Trimesh)
            ]
        )
    try:
        array = np.asarray(source)
    except ValueError as error:
        raise InputError("is a list whose rows differ in length") from error
    if array.dtype.hasobject and not array.ndim:
        raise InputError(f"is of type {type(source).__name__}; give a path, an array or a trimesh object")
    return from_array(array)


def _checked(shape: Shape, allow_flat: bool) -> Shape:
    """The shape, if it has finite coordinates that span three dimensions."""
    if isinstance(shape, Grid):
        if not shape.occupied.any():
            raise InputError("is empty: no voxel is occupied")
        coordinates = shape.bounds
    elif isinstance(shape, Points):
        check_limit(len(shape.positions), "points")
        coordinates = shape.positions
    elif shape.pieces:
        check_limit(len(shape.faces), "triangles")
        coordinates = shape.vertices
    else:
        raise InputError("is empty: it has no triangles")
    if not len(coordinates):
        raise InputError("is empty: it has no points")
    if not np.isfinite(coordinates).all():
        raise InputError("has coordinates that are NaN or infinite")
    sides = shape.bounds[1] - shape.bounds[0]
    if np.abs(shape.bounds).max() > _RANGE or sides.max() < 1 / _RANGE:
        raise InputError(f"has no usable size: it is {sides.max():g} long, at {np.abs(shape.bounds).max():g}")
    if not allow_flat and _is_flat(shape):
        raise InputError("is flat: it all lies in one plane, and a shape needs three dimensions")
    return shape


def _is_flat(shape: Shape) -> bool:
    if isinstance(shape, Grid):
        return np.ptp(shape.bounds, axis=0).min() < 1.5 * shape.pitch
    points = shape.positions if isinstance(shape, Points) else shape.used_vertices
    for some in (points[:: 1 + len(points) // 1000], points):  # A few points nearly always settle it.
        some = some - some.mean(axis=0)
        spreads = np.linalg.eigvalsh(some.T @ some)
        if spreads[0] > _FLAT**2 * spreads[2]:
            return False
    return True
