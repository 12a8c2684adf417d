"""Point clouds in HDF5 files, many to a file, as PointNet's code stores them."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.shape import Points
from dc_tf.io.limits import check_limit

SUFFIXES = (".h5", ".hdf5")
_POINTS = ("data", "points", "pts", "xyz")
_LABELS = ("pid", "label_seg", "seg", "labels", "label")


class Clouds(NamedTuple):
    """All that a file holds."""

    points: np.ndarray  # [N, P, 3 or more]
    labels: np.ndarray | None  # [N, P]
    categories: np.ndarray | None  # [N]
    lengths: np.ndarray  # [N]: how many of the P are points, and not padding.

    def cloud(self, row: int) -> Points:
        """One cloud, with its labels in the column "label"."""
        used = (row, slice(int(self.lengths[row])))
        table = self.points[used]
        columns = {f"column{i + 1}": table[:, i] for i in range(3, table.shape[1])}
        labels = {} if self.labels is None else {"label": self.labels[used]}
        return Points(table[:, :3].astype(float), columns | labels)


def read_clouds(path: Path) -> Clouds:
    """The last file is kept, since its clouds are asked for one after another."""
    try:
        return _read(path, (status := path.stat()).st_mtime_ns, status.st_size)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path}: is damaged, cut short or no HDF5 file") from error


def split_of(path: Path) -> str | None:
    """The split that a name such as `ply_data_val0.h5` gives."""
    found = re.search(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])", path.stem.lower())
    return found[1].replace("val", "validation") if found else None


@functools.lru_cache(maxsize=1)
def _read(path: Path, *_version: int) -> Clouds:
    import h5py

    arrays = {}
    with h5py.File(path, "r", locking=False) as file:
        for name in (*_POINTS, *_LABELS, "data_num"):
            if isinstance(file.get(name, getlink=True), h5py.HardLink) and isinstance(
                file[name], h5py.Dataset
            ):
                if file[name].external or file[name].is_virtual:
                    raise InputError(f"keeps {name!r} in other files, which are not read")
                check_limit(file[name].nbytes, "bytes")
                if file[name].dtype.kind in "biuf":
                    arrays[name] = np.asarray(file[name])
    points = next((arrays[name] for name in _POINTS if name in arrays), np.empty(0))
    if points.ndim not in (2, 3) or points.shape[-1] < 3 or not points.size:
        raise InputError(f"has no array of points [clouds, points, 3] called {' or '.join(_POINTS)}")
    points = points.reshape(-1, *points.shape[-2:])
    count, length = points.shape[:2]

    def first(names: tuple[str, ...], *shape: int) -> np.ndarray | None:
        fitting = (arrays[name] for name in names if name in arrays and arrays[name].size == np.prod(shape))
        return next((array.reshape(shape) for array in fitting), None)

    lengths = first(("data_num",), count)
    lengths = np.full(count, length) if lengths is None else lengths
    return Clouds(points, first(_LABELS, count, length), first(("label",), count), lengths)
