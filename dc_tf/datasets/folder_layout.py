"""Finding the shapes in a user's folder, and the files of labels that go with them."""

import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path

from dc_tf import outputs
from dc_tf.datasets import hdf5, partnet
from dc_tf.errors import InputError
from dc_tf.geometry.shape import Shape
from dc_tf.io.label_files import holds_points
from dc_tf.io.reading import SUFFIXES, as_shape, read_shape

_TABLES = (".txt", ".csv", ".npy")  # These hold points or labels.
_NO_MESHES = {*_TABLES, ".pts", ".xyz", ".pcd", ".npz", ".mat", ".binvox", ".zip", *hdf5.SUFFIXES}
# These cannot be read, but they are shapes, so they are skipped by name instead of passed over.
_OTHER_SHAPES = {".3ds", ".blend", ".las", ".step", ".stp", ".vox"}
_SHAPES = {*SUFFIXES, *hdf5.SUFFIXES, *_OTHER_SHAPES}
_PROSE = {"changelog", "citation", "classes", "licence", "license", "notes", "readme"}
_WHOLES = {"model", "model_normalized", "whole"}
_SPLIT_FOLDERS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}
_LABEL_FOLDERS = ("points_label", "labels", "label", "seg", "gt")
_LABEL_ENDINGS = ("_labels", "_label", "_seg", "_gt")
_LABEL_SUFFIXES = (".seg", ".eseg", ".labels", ".label", *_TABLES)


@dataclasses.dataclass(frozen=True)
class Entry:
    """One shape: a file, a folder with a file for each part, or one of the clouds of an HDF5 file."""

    path: Path
    split: str | None = None  # Where the user has sorted the shapes, as into folders called train and test.
    row: int | None = None

    def read(self) -> Shape:
        """The shape of an entry that is no folder."""
        if self.path.suffix.lower() not in hdf5.SUFFIXES:
            return read_shape(self.path)
        return as_shape(hdf5.read_clouds(self.path).cloud(self.row or 0), str(self.path))


def find_shapes(folder: Path) -> dict[str, Entry]:
    """The shapes by id. That is a file's stem or a folder's name, with more of the path if two share it."""
    entries = [row for entry in _entries(folder, None) for row in _rows(entry)]
    names = outputs.distinct_names([_named_like(entry) for entry in entries])
    ids = [os.fsencode(name).decode(errors="backslashreplace") for name in names]
    return dict(sorted(zip(ids, entries, strict=True)))


def shape_files(folder: Path) -> dict[Path, tuple[str, ...]]:
    """The files of one shape's folder, its meshes if it has any, with the names that their paths give."""
    if tree := partnet.tree_file(folder):
        return partnet.part_files(tree)
    files = _without_label_files([path for path in sorted(folder.rglob("*")) if _is_shape(path, folder)])
    files = [path for path in files if path.suffix.lower() not in _NO_MESHES | _OTHER_SHAPES] or files
    parts = [path for path in files if path.stem.lower() not in {*_WHOLES, folder.name.lower()}]
    return {
        path: path.relative_to(folder).with_suffix("").parts for path in (parts if len(parts) > 1 else files)
    }


def label_file(path: Path) -> Path | None:
    """The file of a shape file's labels: beside it, or in a folder such as `labels`."""
    above = [folder / name for folder in path.parents[:2] for name in _LABEL_FOLDERS]
    above += [folder / name / path.parent.name for folder in path.parents[2:3] for name in _LABEL_FOLDERS]
    stems = [path.stem + ending for ending in ("", *_LABEL_ENDINGS)]
    stems += ["labels", "label"] * (
        path.stem.lower() in {*_WHOLES, "points", "mesh", path.parent.name.lower()}
    )
    names = [stem + case for stem in stems for end in _LABEL_SUFFIXES for case in (end, end.upper())]
    places = (f"{folder}/{name}" for folder in (path.parent, *filter(Path.is_dir, above)) for name in names)
    for file in map(Path, filter(os.path.isfile, places)):  # Path.is_file raises on a long name.
        if not file.samefile(path) and (file.suffix.lower() not in _TABLES or not holds_points(file)):
            return file
    return None


def _entries(folder: Path, split: str | None) -> Iterator[Entry]:
    inside = sorted(folder.iterdir())
    files = _without_label_files([path for path in inside if _is_shape(path, folder)])
    if any(path.suffix.lower() in hdf5.SUFFIXES for path in files):  # Text beside those lists them.
        files = [path for path in files if path.suffix.lower() != ".txt" or holds_points(path)]
    folders = [path for path in inside if path.is_dir() and _holds_shapes(path, folder)]
    yield from (Entry(path, split) for path in files)
    for path in folders:
        if path.name.lower() in _SPLIT_FOLDERS and split is None:
            yield from _entries(path, _SPLIT_FOLDERS[path.name.lower()])
        elif path.name == "points" or (len(folders) == 1 and not files and not _is_one_shape(path, split)):
            yield from _entries(path, split)  # As in a zip.
        else:
            yield Entry(path, split)


def _is_one_shape(folder: Path, split: str | None) -> bool:
    """Whether a folder with none beside it is a shape, and not a folder of shapes."""
    beside = (folder.with_name(name) for name in _LABEL_FOLDERS)
    return bool(partnet.tree_file(folder)) or (split is not None and not any(map(Path.is_dir, beside)))


def _holds_shapes(folder: Path, top: Path) -> bool:
    files = (path for path in folder.rglob("*") if _is_shape(path, top))
    if folder.name.lower() in _LABEL_FOLDERS:
        return any(path.suffix.lower() not in _TABLES or holds_points(path) for path in files)
    return folder.name != "cache" and any(files)  # MeshCNN keeps arrays of its own there.


def _without_label_files(files: list[Path]) -> list[Path]:
    if all(path.suffix.lower() not in _TABLES for path in files):
        return files
    labels = {label_file(path) for path in files}
    return [path for path in files if path not in labels]


def _is_shape(path: Path, folder: Path) -> bool:
    hidden = any(name.startswith((".", "__MACOSX")) for name in path.relative_to(folder).parts)
    return (
        path.suffix.lower() in _SHAPES
        and not hidden
        and path.stem.lower() not in _PROSE
        and not path.is_dir()
    )


def _rows(entry: Entry) -> list[Entry]:
    """An entry for each cloud of an HDF5 file. A damaged one stays whole, to be skipped when it is read."""
    if entry.path.suffix.lower() not in hdf5.SUFFIXES:
        return [entry]
    try:
        count = len(hdf5.read_clouds(entry.path).points)
    except InputError:
        return [entry]
    split = entry.split or hdf5.split_of(entry.path)
    return [Entry(entry.path, split, row if count > 1 else None) for row in range(count)]


def _named_like(entry: Entry) -> Path:
    """A path whose stem is the entry's name."""
    if entry.row is not None:
        return entry.path.with_stem(f"{entry.path.stem}_{entry.row:04}")
    return entry.path if entry.path.is_file() else Path(f"{entry.path}.folder")
