"""Reading a shape file of any supported format, and refusing what is no shape."""

import dataclasses
import importlib
import os
import re
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

from dc_tf.errors import InputError, printable
from dc_tf.geometry.shape import Grid, Mesh, Points, Shape
from dc_tf.io import bundles, credits
from dc_tf.io.limits import LIMITS, check_limit
from dc_tf.io.readers.arrays import from_array
from dc_tf.io.readers.gltf_data import uses_draco
from dc_tf.io.readers.libraries import apart
from dc_tf.io.readers.source import Source

# The module in `readers` and its function. Formats that keep the most of a model come first.
_READERS = {
    **dict.fromkeys((".glb", ".gltf"), "gltf.read_gltf"),
    ".obj": "obj.read_obj",
    ".fbx": "assimp.read_fbx",
    **dict.fromkeys((".usdz", ".usdc", ".usda", ".usd"), "usd.read_usd"),
    ".dae": "assimp.read_collada",
    ".3mf": "three_mf.read_3mf",
    ".ply": "ply.read_ply",
    ".stl": "stl.read_stl",
    ".off": "off.read_off",
    ".pcd": "pcd.read_pcd",
    ".binvox": "binvox.read_binvox",
    **dict.fromkeys((".npy", ".npz"), "arrays.read_numpy"),
    ".mat": "arrays.read_matlab",
    **dict.fromkeys((".pts", ".xyz", ".txt", ".csv"), "tables.read_table"),
}
_NATIVE = ("assimp", "usd", "three_mf")
SUFFIXES = (*_READERS, ".zip")

_FLAT = 1e-4  # The least thickness of a shape, over its length.
_RANGE = 1e30  # Of coordinates and sizes, which outputs store as float32.


def read_shape(path: str | os.PathLike[str], allow_flat: bool = False) -> Shape:
    """The mesh, point cloud or grid in a file, in the file's own coordinates.

    Args:
      path: A file with one of `SUFFIXES`, in any letter case, or a folder that holds one model.
      allow_flat: Whether to take a shape with no thickness, as one part of a larger shape may be.

    Raises:
      InputError: With one line that names the file and the cause.
    """
    file = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on an unknown user.)
    try:
        is_folder = os.path.isdir(file)  # noqa: PTH112 (Path.is_dir raises on a long name.)
        shape = _read_within(file, SUFFIXES) if is_folder else _read_file(file)
        with warnings.catch_warnings(action="ignore"):
            return _checked(shape, allow_flat)
    except Exception as error:
        cause = _cause(error, file).removeprefix(f"{file}: ")
        raise InputError(" ".join(f"{path}: {cause}".splitlines())) from error


def as_shape(source: object, name: str = "the shape") -> Shape:
    """A shape from memory: an array as in an .npy file, or a trimesh mesh, scene or point cloud."""
    try:
        return _checked(_convert(source), allow_flat=False)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _read_within(bundle: Path, suffixes: tuple[str, ...]) -> Shape:
    """The one model in a folder."""
    files = bundles.models_in(bundle, suffixes)
    if not files:
        raise InputError(f"holds no model; the known formats are {' '.join(suffixes)}")
    if len(files) > 1:
        names = ", ".join(repr(path.relative_to(bundle).as_posix()) for path in files[:6])
        raise InputError(
            f"holds {len(files):,} models ({names}{', ...' * (len(files) > 6)}); give one by itself"
        )
    (file,) = files
    try:
        shape = _read_file(file, bundle)
    except InputError as error:
        raise InputError(f"{printable(file.name)} in it {str(error).removeprefix(f'{file}: ')}") from error
    return shape if shape.credits else _credited(shape, bundles.credits_in(bundle))


def _read_file(file: Path, bundle: Path | None = None) -> Shape:
    suffix = file.suffix.lower()
    if suffix == ".zip":
        with tempfile.TemporaryDirectory() as scratch:
            shape = _read_within(bundles.unpack(file, Path(scratch)), tuple(_READERS))
        return dataclasses.replace(shape, files=(file,))
    if suffix not in _READERS and file.is_file():
        raise InputError(f"is not of a known format; those are {' '.join(SUFFIXES)}")
    source = Source(file, bundle)
    if re.match(rb"\x80[\x02-\x05]", source.data) and suffix != ".stl":
        raise InputError("is a Python pickle, which is never loaded; save a plain array with numpy.save")
    if source.data.startswith(b"version https://git-lfs"):
        raise InputError("is only a Git LFS pointer; run `git lfs pull` to get the file")
    module = _READERS[suffix].partition(".")[0]
    if module in _NATIVE or (module == "gltf" and uses_draco(source.data)):
        shape = apart(_parse_apart, file, bundle, LIMITS)
    else:
        shape = _parse(source)
    return shape if shape.credits else _credited(shape, bundles.credits_beside(file, SUFFIXES))


def _parse_apart(file: Path, bundle: Path | None, limits: dict[str, int]) -> Shape:
    LIMITS.update(limits)
    return _parse(Source(file, bundle))


def _parse(source: Source) -> Shape:
    module, function = _READERS[source.path.suffix.lower()].split(".")
    try:
        read = getattr(importlib.import_module(f"dc_tf.io.readers.{module}"), function)
        with warnings.catch_warnings(action="ignore"):  # What NumPy would warn of is refused later.
            shape = read(source)
    except Exception as error:  # A damaged file can make a parser fail in any way.
        raise InputError(_cause(error, source.path)) from error
    files, missing = tuple(source.files), tuple(source.missing.items())
    shape = dataclasses.replace(shape, files=files, suffix=source.path.suffix.lower(), missing=missing)
    return _credited(shape, credits.tidy(source.credits))


def _credited(shape: Shape, lines: tuple[str, ...]) -> Shape:
    if isinstance(shape, Mesh) and shape.points is not None:
        shape = dataclasses.replace(shape, points=dataclasses.replace(shape.points, credits=lines))
    return dataclasses.replace(shape, credits=lines)


def _cause(error: Exception, file: Path) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be read: {error.strerror}"
    if isinstance(error, MemoryError):
        return "is damaged or too large: it does not fit into memory"
    detail = printable(" ".join(str(error).split())[:120])
    return f"is damaged, cut short or no {file.suffix} file ({type(error).__name__}: {detail})"


def _convert(source: object) -> Shape:
    if isinstance(source, Shape):
        return source
    trimesh = sys.modules.get("trimesh")  # Slow to import, and whoever has one of its objects has done so.
    if trimesh and isinstance(source, trimesh.Trimesh | trimesh.PointCloud | trimesh.Scene):
        from dc_tf.io.readers.from_trimesh import from_trimesh

        return from_trimesh(source)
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
        coordinates = (
            shape.vertices if shape.points is None else np.r_[shape.vertices, shape.points.positions]
        )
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
    if isinstance(shape, Mesh) and shape.points is not None:
        points = np.r_[points, shape.points.positions]
    for some in (points[:: 1 + len(points) // 1000], points):  # A few points nearly always settle it.
        some = some - some.mean(axis=0)
        spreads = np.linalg.eigvalsh(some.T @ some)
        if spreads[0] > _FLAT**2 * spreads[2]:
            return False
    return True
