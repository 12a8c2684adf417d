"""Grids and other arrays: NumPy and MATLAB files. Sizes are checked before anything is unpacked."""

import io
import math
import zipfile
from pathlib import PureWindowsPath
from typing import IO

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.shape import Grid, Points, Shape
from dc_tf.io.archives import ZIP_METHODS
from dc_tf.io.limits import check_limit
from dc_tf.io.readers.matlab import matlab_arrays
from dc_tf.io.readers.polygons import list_polygons, single_piece
from dc_tf.io.readers.source import Source
from dc_tf.io.readers.tables import named_points

# Which array of several is the shape. Labels come first, because they say more than occupancy does.
_GRID_NAMES = ("labels", "instance", "voxels", "grid", "volume", "occupancy")
_CLOUD_NAMES = ("points", "xyz", "vertices")
_MOST_COLUMNS = 16


def read_numpy(source: Source) -> Shape:
    """The shape in an .npy or .npz file."""
    if not source.data.startswith(b"PK"):
        return from_array(_read_npy(io.BytesIO(source.data), len(source.data)))
    with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
        members = archive.infolist()
        check_limit(len(members), "pieces")
        check_limit(sum(member.file_size for member in members), "bytes")
        arrays = {}
        for member in members:
            name = PureWindowsPath(member.filename)
            if name.anchor or ".." in name.parts:
                raise InputError(f"holds {member.filename!r}, which points outside the archive")
            if name.suffix == ".npy":
                if member.compress_type not in ZIP_METHODS:
                    raise InputError(
                        "is not compressed as NumPy does it; save it with numpy.savez_compressed"
                    )
                with archive.open(member) as file:
                    arrays[name.stem] = _read_npy(file, member.file_size)
    return _from_arrays(arrays)


def read_matlab(source: Source) -> Shape:
    """The shape among the numeric arrays of a .mat file."""
    return _from_arrays(matlab_arrays(source.data), first_index=1)


def from_array(array: np.ndarray) -> Grid | Points:
    """A grid from [X, Y, Z], or points from [N, 3] or [3, N] with any further columns."""
    if array.dtype.names and set("xyz") <= {name.lower() for name in array.dtype.names}:
        return named_points({name.lower(): array[name].ravel() for name in array.dtype.names})
    if array.dtype.kind not in "biuf":
        raise InputError(f"holds {array.dtype} values, and a shape needs real numbers")
    if not array.size:
        raise InputError("is empty")
    if array.ndim > 3 or (array.ndim == 3 and len(array) == 1 and array.shape[2] <= 9 < array.shape[1]):
        array = array.squeeze()
    if array.ndim == 3 and array.shape[2] == 3 and array.shape[1] > 64 and array.dtype.kind == "f":
        raise InputError(f"holds {len(array):,} point clouds, as an array {array.shape}; give one at a time")
    if array.ndim == 3:
        return as_grid(array)
    if not _is_table(array):
        raise InputError(f"holds an array {array.shape}, which is not one grid [X, Y, Z] or cloud [N, 3]")
    table = array.T if len(array) < array.shape[1] > _MOST_COLUMNS else array
    return Points(
        table[:, :3].astype(float), {f"column{i + 1}": table[:, i] for i in range(3, table.shape[1])}
    )


def _is_table(array: np.ndarray) -> bool:
    return array.ndim == 2 and 3 <= min(array.shape) <= _MOST_COLUMNS


def as_grid(values: np.ndarray) -> Grid:
    """A grid from booleans, labels or probabilities [X, Y, Z]."""
    check_limit(values.size, "voxels")
    low, high = values.min(), values.max()
    if not np.isfinite([low, high]).all():
        raise InputError("has values that are NaN or infinite")
    if low < 0:
        raise InputError("has negative values; if it is a distance field, save `field < 0` instead")
    if values.dtype.kind == "f" and high <= 1:  # Probabilities.
        values = values >= 0.5
    elif high > 255 or (values.dtype.kind == "f" and (values != np.rint(values)).any()):
        raise InputError("has values that are not occupancy from 0 to 1, nor whole labels from 0 to 255")
    elif high == 255 and not ((values > 0) & (values < 255)).any():  # A mask, as pictures have it.
        values = values > 0
    return Grid.centred(values)


def _from_arrays(arrays: dict[str, np.ndarray], first_index: int = 0) -> Shape:
    """The one shape among named arrays: vertices with faces, a grid, or points with values for each."""
    arrays = {name.lower(): array for name, array in arrays.items()}
    if "vertices" in arrays and "faces" in arrays:
        vertices, faces = arrays["vertices"], arrays["faces"]
        if not vertices.shape[1:] == faces.shape[1:] == (3,):
            raise InputError(f"has vertices {vertices.shape} and faces {faces.shape}, not [V, 3] and [F, 3]")
        corners = faces.ravel() - first_index * (faces.min(initial=1) > 0)
        return single_piece(vertices, list_polygons(vertices, corners, np.full(len(faces), 3)))
    names = [
        name for name, array in arrays.items() if array.squeeze().ndim >= 3 or _is_table(array.squeeze())
    ]
    names = names if names or len(arrays) != 1 else list(arrays)
    usual = [name for name in _GRID_NAMES if name in names and arrays[name].squeeze().ndim >= 3]
    usual += [name for name in _CLOUD_NAMES if name in names]
    if not usual and len(names) != 1:
        found = ", ".join(f"{name} {array.shape}" for name, array in list(arrays.items())[:6]) or "no arrays"
        raise InputError(f"should hold one grid or cloud, or one named 'voxels' or 'points', but has {found}")
    shape = from_array(arrays[(usual or names)[0]])
    if isinstance(shape, Grid):
        return shape
    more = {name: array.ravel() for name, array in arrays.items() if array.size == len(shape.positions)}
    return Points(shape.positions, {**shape.columns, **more}, shape.colors)


def _read_npy(file: IO[bytes], size: int) -> np.ndarray:
    if file.read(6) != b"\x93NUMPY":
        raise InputError("is not a NumPy array file")
    file.seek(0)
    is_first = np.lib.format.read_magic(file) == (1, 0)
    read_header = np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError("holds pickled Python objects, which are never loaded; save a plain array")
    check_limit(math.prod(shape) * max(dtype.itemsize, 1), "bytes")
    if math.prod(shape) * dtype.itemsize > size - file.tell():
        raise InputError(f"is cut short: its header promises an array {shape}")
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)
