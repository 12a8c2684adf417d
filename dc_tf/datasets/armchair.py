"""The 925 ShapeNet-part armchairs that Wang et al. (G2LGAN) published as labelled 32³ grids."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dc_tf.categories import CATEGORIES
from dc_tf.datasets.official_splits import LIST_NAMES, official_splits, sort_into_splits
from dc_tf.datasets.plans import Plan
from dc_tf.errors import InputError
from dc_tf.io.archives import as_folder

ARCHIVE = "chair.tar.gz"
RESOLUTION = 32
_CHAIR = CATEGORIES["chair"]


class Download(NamedTuple):
    """A file at an address that is pinned to a commit."""

    url: str
    size: int
    sha256: str


_GRIDS = (
    "https://raw.githubusercontent.com/Hao-HUST/G2LGAN/35f3f451cfdec9e8ab300a62dc21ede5428b5555"
    "/G2LGAN/dataset/"
)
_LISTS = (
    "https://raw.githubusercontent.com/ThinhPham24/Net-/798d65dfbb0fe5596c993b135ac6c4abe685554c"
    "/data/shapenetcore_partanno_segmentation_benchmark_v0_normal/train_test_split/"
)
DOWNLOADS = {
    name: Download(folder + name, size, sha256)
    for folder, name, size, sha256 in (
        (_GRIDS, ARCHIVE, 815966, "3ef7798b8a1957d9e899f9c73955a07b2a532e4ede0038772e16c452b653accf"),
        (
            _LISTS,
            LIST_NAMES["train"],
            678114,
            "d09ab4826e3faf870cf130b772a0a52ddc1960261319210ff090413bb82b9e27",
        ),
        (
            _LISTS,
            LIST_NAMES["validation"],
            104496,
            "6f2c71ae3b3dbf60f6987770f14001bb1f5b90d4f2903f83a5fa9df012be2837",
        ),
        (
            _LISTS,
            LIST_NAMES["test"],
            160582,
            "5cbace3de0c18b3a33504d40c1ddb3baa6a9cf158f5c3cb60450b3cf715042ec",
        ),
    )
}


def holds_armchairs(source: Path) -> bool:
    """Whether this is the published archive or its folder. A user's own may be called `chair.tar.gz` too."""
    if source.is_file() and source.name != ARCHIVE:
        return False
    grids, *lists = files_in(source).values()
    return grids.exists() and (
        any(map(Path.exists, lists)) or grids.stat().st_size == DOWNLOADS[ARCHIVE].size
    )


def files_in(source: Path) -> dict[str, Path]:
    """Where the four files of DOWNLOADS lie, given their folder or the archive."""
    folder = source.parent if source.is_file() else source
    files = {name: folder / name for name in DOWNLOADS}
    if not files[ARCHIVE].exists() and (folder / "chair").is_dir():
        files[ARCHIVE] = folder
    return files


def plan(files: Mapping[str, Path], scratch: Path) -> Plan:
    """One job for each grid, given the four files by name."""
    grids = sorted(as_folder(files[ARCHIVE], scratch).glob("chair/[!.]*.mat"))
    if not grids:
        raise InputError(f"{files[ARCHIVE]}: holds no chair/ID.mat grids")
    jobs = {path.stem: partial(_read_grid, path) for path in grids}
    return Plan("chair", _CHAIR.part_names, *sort_into_splits(jobs, official_splits(files, _CHAIR.synset)))


def _read_grid(path: Path) -> np.ndarray:
    """The labels as published, turned into the project's frame."""
    from dc_tf.io.reading import read_shape  # It imports trimesh, which loading does not need.

    grid = getattr(read_shape(path), "values", np.empty(0))
    if grid.shape != (RESOLUTION,) * 3 or grid.max() > len(_CHAIR.part_names):
        raise InputError(f"{path}: not a 32³ grid of the labels 0 to 4")
    return grid.transpose(2, 0, 1).copy()
