"""The forms in which the ShapeNet-part benchmark is published, each as a folder or an archive.

_normal                 SYNSET/ID.txt, with labels from 0 to 49 in the last column
_v0                     SYNSET/points/ID.pts and SYNSET/points_label/ID.seg, with labels from 1
Shapenetcore_benchmark  the same with ID.npy, and split lists of its own
PartAnnotation          SYNSET/points/ID.pts and SYNSET/expert_verified/points_label/ID.seg; no split lists
HDF5                    a few files for each split, with `data`, `label` (the category) and `pid` from 0 to 49
"""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from dc_tf.categories import CATEGORIES, Category
from dc_tf.datasets import hdf5
from dc_tf.datasets.folder_layout import Entry
from dc_tf.datasets.official_splits import LIST_NAMES, ROW_LIST_NAMES, official_splits
from dc_tf.errors import InputError
from dc_tf.geometry.shape import Points
from dc_tf.io import archives
from dc_tf.io.label_files import read_label_file

_LISTS, _VERIFIED = "train_test_split", "expert_verified"
_SYNSETS = {category.synset for category in CATEGORIES.values()}
# The category of each label from 0 to 49.
_OWNERS = np.repeat(range(len(CATEGORIES)), [len(category.part_names) for category in CATEGORIES.values()])


class Cloud(NamedTuple):
    """Where one shape's points and labels are."""

    entry: Entry
    label_file: Path | None = None  # Without one, they are its last column.

    def read(self, category: Category) -> tuple[Points, np.ndarray]:
        """The points, and their labels counted from 1."""
        points, path = self.entry.read(), self.label_file or self.entry.path
        if not isinstance(points, Points):
            raise InputError(f"{self.entry.path}: not a point cloud")
        if self.label_file:
            labels, first = read_label_file(path, {"points": len(points.positions)}), 1
        elif len(points.columns) == 4 or "label" in points.columns:
            labels, first = list(points.columns.values())[-1], category.first_label
        else:
            raise InputError(f"{path}: has {3 + len(points.columns)} columns, not x y z nx ny nz label")
        allowed = np.arange(len(category.part_names)) + first
        if labels.dtype.kind not in "iuf" or not np.isin(labels, allowed).all():
            raise InputError(f"{path}: has labels other than this category's, {allowed[0]} to {allowed[-1]}")
        return points, (labels - first + 1).astype(np.uint8)


def holds_benchmark(source: Path) -> bool:
    """Whether a folder or archive is the benchmark, in any of its forms."""
    if source.is_dir():
        return _root(source) is not None or bool(_hdf5_files(source))
    names = archives.names_in(source)
    has_synset = any(not _SYNSETS.isdisjoint(name.parts) for name in names)
    if any(_is_list(name) and (has_synset or name.parent.name == _LISTS) for name in names):
        return True
    if has_synset and any(_VERIFIED in name.parts for name in names):
        return True
    first = min(filter(_is_hdf5, names), default=None)
    with tempfile.TemporaryDirectory() as scratch:
        return bool(first and _hdf5_files(archives.as_folder(source, Path(scratch), first.__eq__)))


def categories_in(source: Path) -> list[str]:
    """Those of which the benchmark in a folder or archive has shapes."""
    if source.is_dir():
        folders = {path.name for path in (_root(source) or source).iterdir()}
    else:
        folders = {part for name in archives.names_in(source) for part in name.parts}
    if names := [name for name, category in CATEGORIES.items() if category.synset in folders]:
        return names
    with tempfile.TemporaryDirectory() as scratch:
        files = _hdf5_files(archives.as_folder(source, Path(scratch), _is_hdf5))
        numbers = {number for path in files for number in _categories(path).tolist()}
    return [name for number, name in enumerate(CATEGORIES) if number in numbers]


def find_clouds(
    source: Path, name: str, scratch: Path, fetch_lists: Callable[[], Mapping[str, Path]]
) -> tuple[dict[str, Cloud], dict[str, str]]:
    """A category's shapes, and the official split of each id. `fetch_lists` is for a form that has none."""
    synset = CATEGORIES[name].synset

    def wanted(member: PurePosixPath) -> bool:
        is_mask = member.parent.parent.name == "points_label"  # PartAnnotation's unverified labels.
        is_shape = synset in member.parts and member.suffix != ".png" and not is_mask
        return is_shape or _is_list(member) or _is_hdf5(member)

    unpacked = archives.as_folder(source, scratch, wanted)
    if (root := _root(unpacked)) is None:
        return _hdf5_clouds(_hdf5_files(unpacked), list(CATEGORIES).index(name))
    folder = root / synset
    if (folder / _VERIFIED).is_dir():
        verified = sorted(folder.glob(f"{_VERIFIED}/points_label/[!.]*.seg"))
        clouds = {path.stem: Cloud(Entry(folder / "points" / f"{path.stem}.pts"), path) for path in verified}
    else:
        clouds = {path.stem: Cloud(Entry(path)) for path in sorted(folder.glob("[!.]*.txt"))}
        for path in sorted([*folder.glob("points/[!.]*.pts"), *folder.glob("points/[!.]*.npy")]):
            clouds[path.stem] = Cloud(Entry(path), folder / "points_label" / f"{path.stem}.seg")
    if (root / _LISTS).is_dir():
        lists: Mapping[str, Path] = {file: root / _LISTS / file for file in LIST_NAMES.values()}
    elif (root / ROW_LIST_NAMES["train"]).is_file():
        lists = {LIST_NAMES[split]: root / file for split, file in ROW_LIST_NAMES.items()}
    else:
        lists = fetch_lists()
    return clouds, official_splits(lists, synset)


def _hdf5_clouds(files: list[Path], number: int) -> tuple[dict[str, Cloud], dict[str, str]]:
    """These have no ShapeNet ids, so a shape is called after its file and row."""
    clouds = {
        f"{path.stem}_{row:04}": Cloud(Entry(path, hdf5.split_of(path), row))
        for path in files
        for row in np.flatnonzero(_categories(path) == number).tolist()
    }
    return clouds, {key: cloud.entry.split for key, cloud in clouds.items() if cloud.entry.split}


def _hdf5_files(folder: Path) -> list[Path]:
    """The benchmark's files here or up to two levels down. People store their own shapes in the same way."""
    files = [path for depth in range(3) for path in folder.glob("*/" * depth + "*.h5") if _is_hdf5(path)]
    try:
        clouds = hdf5.read_clouds(min(files))
    except ValueError:  # There is no file, or it is damaged.
        return []
    if clouds.labels is None or clouds.categories is None or len(np.unique(clouds.categories)) < 3:
        return []
    if not 0 <= clouds.labels.min() <= clouds.labels.max() < len(_OWNERS):
        return []
    agrees = _OWNERS[clouds.labels.astype(np.uint8)] == clouds.categories[:, None]
    return sorted(files) if agrees.mean() > 0.99 else []


def _categories(path: Path) -> np.ndarray:
    if (categories := hdf5.read_clouds(path).categories) is None:
        raise InputError(f"{path}: has no `label`, the category of each cloud")
    return categories


def _is_hdf5(name: Path | PurePosixPath) -> bool:
    return name.suffix == ".h5" and not name.name.startswith(".")


def _is_list(name: PurePosixPath) -> bool:
    is_official = name.parent.name == _LISTS and name.name in LIST_NAMES.values()
    return is_official or name.name in ROW_LIST_NAMES.values()


def _root(folder: Path) -> Path | None:
    """The benchmark's own folder: this one, or one or two levels down, where unpacking leaves it."""
    for above in ("", "*/", "*/*/"):
        for path in sorted(folder.glob(f"{above}{_LISTS}/shuffled_*")):
            return path.parents[1]
        for path in sorted(folder.glob(f"{above}0*/points")):
            has_lists = (path.parents[1] / ROW_LIST_NAMES["train"]).is_file()
            if path.parent.name in _SYNSETS and (has_lists or path.with_name(_VERIFIED).is_dir()):
                return path.parents[1]
    return None
