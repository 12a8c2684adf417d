"""Outputs that appear whole or not at all, and never replace an input.

Everything is written under a hidden name beside its destination, then renamed into place.

    with outputs.whole_file("new.glb", inputs=["a.obj"]) as draft:
        draft.write_bytes(data)
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from dc_tf.errors import InputError

PathLike = str | os.PathLike[str]


def check_file(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuses a place where a file cannot or must not be written. Call it before slow work."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path}: is a folder, and the output is a file")
    if path.exists():
        if not path.is_file():
            raise InputError(f"{path}: is not an ordinary file, so it will not be replaced")
        if any(Path(source).exists() and path.samefile(source) for source in inputs):
            raise InputError(f"{path}: is an input, and an output never replaces one; choose another name")
    _nearest_folder(path.parent)
    return path


def check_folder(path: PathLike) -> Path:
    """Refuses a place where a folder cannot be made. Call it before slow work."""
    path = Path(path).expanduser()
    _nearest_folder(path)
    return path


@contextlib.contextmanager
def whole_file(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yields a draft path with the same name, which becomes `path` if the block succeeds."""
    path = check_file(path, inputs)
    with _scratch(path, path.parent) as scratch:
        draft = scratch / path.name
        yield draft
        _publish(draft, path)


@contextlib.contextmanager
def whole_folder(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yields an empty draft folder, which becomes `path` if the block succeeds.

    If `path` exists, the new files move into it once all are written and none would replace an input.
    Whatever else it holds is left alone.
    """
    path, inputs = check_folder(path), list(inputs)
    with _scratch(path, path) as scratch:
        draft = scratch / "draft"
        draft.mkdir()
        yield draft
        if not path.exists():
            _publish(draft, path)
            return
        files = sorted(file for file in draft.rglob("*") if file.is_file())
        targets = [check_file(path / file.relative_to(draft), inputs) for file in files]
        for file, target in zip(files, targets, strict=True):
            _publish(file, target)


def write_bytes(path: PathLike, data: bytes, inputs: Iterable[PathLike] = ()) -> None:
    with whole_file(path, inputs) as draft:
        draft.write_bytes(data)


def distinct_names(paths: Sequence[PathLike]) -> list[str]:
    """A folder name for each file: its stem, with as much of its path as tells it from the others.

    >>> distinct_names(["a/models/model.obj", "b/models/model.obj", "c/stool.obj", "c/stool.ply"])
    ['a_model', 'b_model', 'stool_obj', 'stool_ply']
    """
    files = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (a link keeps its own name)
    namesakes: dict[str, list[Path]] = {}
    for file in files:
        namesakes.setdefault(file.stem.casefold(), []).append(file)
    shared = {
        stem: (set.intersection(*(set(f.parent.parts) for f in group)), len({f.parent for f in group}))
        for stem, group in namesakes.items()
    }
    names, taken = [], set()
    for file in files:
        common, folders = shared[file.stem.casefold()]
        words = [*(part for part in file.parent.parts if part not in common), file.stem]
        if folders < len(namesakes[file.stem.casefold()]):
            words.append(file.suffix[1:])
        name = base = "_".join(words)[-120:].strip(".") or "shape"
        number = 1
        while name.casefold() in taken:  # Some file systems ignore case.
            number += 1
            name = f"{base}_{number}"
        taken.add(name.casefold())
        names.append(name)
    return names


def _nearest_folder(path: Path) -> Path:
    existing = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not existing.is_dir():
        raise InputError(f"{existing}: is a file, and the output needs a folder there")
    return existing


@contextlib.contextmanager
def _scratch(destination: Path, near: Path) -> Iterator[Path]:
    """A hidden folder on the destination's file system. Failures in it name the destination."""
    try:
        scratch = Path(tempfile.mkdtemp(prefix=".dc-tf-", dir=_nearest_folder(near)))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(destination)) from error
    try:
        yield scratch
    except OSError as error:
        if error.errno and (error.filename is None or scratch.name in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(destination)) from error
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _publish(draft: Path, path: Path) -> None:
    """Renames the draft once it is on disk, so that a power cut cannot leave the name on an empty file."""
    for file in [draft] if draft.is_file() else filter(Path.is_file, draft.rglob("*")):
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(path)
