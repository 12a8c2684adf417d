"""Finding the shapes in a user's folder."""

import dataclasses
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dc_tf import outputs
from dc_tf.errors import InputError
from dc_tf.io.reading import SUFFIXES

_MESHES = {".obj", ".ply", ".stl", ".off", ".glb", ".gltf"}
# These cannot be read, but they are shapes, so they are skipped by name instead of passed over.
_OTHER_SHAPES = {".3ds", ".3mf", ".blend", ".dae", ".fbx", ".las", ".pcd", ".step", ".stp", ".usdz", ".vox"}
_PROSE = {"changelog", "citation", "licence", "license", "notes", "readme"}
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
_LABEL_FOLDERS = ("points_label", "labels", "seg", "gt")


@dataclasses.dataclass(frozen=True)
class Entry:
    """One shape: a file, or a folder of part meshes."""

    path: Path
    split: str | None  # Where the user has sorted the shapes into folders such as train and test.


def find_shapes(folder: Path) -> dict[str, Entry]:
    """The shapes by id. That is a file's stem or a folder's name, with more of the path if two share it."""
    entries = list(_entries(folder, None))
    stems = [entry.path if entry.path.is_file() else Path(f"{entry.path}.folder") for entry in entries]
    names = [os.fsencode(name).decode(errors="backslashreplace") for name in outputs.distinct_names(stems)]
    return dict(sorted(zip(names, entries, strict=True)))


def shape_files(folder: Path) -> dict[Path, tuple[str, ...]]:
    """The files of one shape's folder, its meshes if it has any, with the names that their paths give."""
    if (folder / "result.json").is_file() and (folder / "objs").is_dir():
        return _partnet_files(folder)
    files = [path for path in sorted(folder.rglob("*")) if _is_shape(path, folder)]
    files = [path for path in files if path.suffix.lower() in _MESHES] or files
    parts = [path for path in files if path.stem.lower() not in {*_WHOLES, folder.name.lower()}]
    return {
        path: path.relative_to(folder).with_suffix("").parts for path in (parts if len(parts) > 1 else files)
    }


def label_file(path: Path) -> Path | None:
    """The `.seg` file of a shape file: beside it, or in a folder such as `points_label`."""
    folders = [path.parent, *(above / name for above in path.parents[:2] for name in _LABEL_FOLDERS)]
    return next(filter(Path.is_file, (folder / f"{path.stem}.seg" for folder in folders)), None)


def _entries(folder: Path, split: str | None) -> Iterator[Entry]:
    files = [path for path in sorted(folder.iterdir()) if _is_shape(path, folder)]
    folders = [
        path
        for path in sorted(folder.iterdir())
        if path.is_dir() and any(_is_shape(file, folder) for file in path.rglob("*"))
    ]
    yield from (Entry(path, split) for path in files)
    for path in folders:
        if path.name.lower() in _SPLIT_FOLDERS and split is None:
            yield from _entries(path, _SPLIT_FOLDERS[path.name.lower()])
        elif path.name == "points" or (len(folders) == 1 and not files and split is None):  # As in a zip.
            yield from _entries(path, split)
        else:
            yield Entry(path, split)


def _is_shape(path: Path, folder: Path) -> bool:
    hidden = any(name.startswith((".", "__MACOSX")) for name in path.relative_to(folder).parts)
    known = path.suffix.lower() in SUFFIXES or path.suffix.lower() in _OTHER_SHAPES
    return known and not hidden and path.stem.lower() not in _PROSE and not path.is_dir()


def _partnet_files(folder: Path) -> dict[Path, tuple[str, ...]]:
    """PartNet numbers its meshes, and names them in a tree."""

    def walk(node: dict[str, Any], above: tuple[str, ...]) -> Iterator[tuple[Path, tuple[str, ...]]]:
        names = (*above, str(node["name"]))
        for name in node.get("objs", ()):
            yield folder / "objs" / f"{Path(name).name}.obj", names
        for child in node.get("children", ()):
            yield from walk(child, names)

    try:
        return dict(walk(json.loads((folder / "result.json").read_bytes())[0], ()))
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{folder / 'result.json'}: not PartNet's tree of parts") from error
