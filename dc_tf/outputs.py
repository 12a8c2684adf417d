"""Outputs that appear whole or not at all, and cost the user no file.

Everything is written in a hidden folder beside its destination, then renamed into place.

    with outputs.whole_file("new.glb", inputs=["a.obj"]) as draft:
        draft.write_bytes(data)

A file that the user named is replaced, unless it is an input. A file whose name we chose, such as one in an
output folder, replaces only what we wrote ourselves and nobody has changed since. For that, its folder keeps
a `RECORD`, with a line of JSON for each such file: the job that wrote it, its name and its SHA-256.
"""

import contextlib
import errno
import functools
import hashlib
import itertools
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from dc_tf.errors import InputError

PathLike = str | os.PathLike[str]

RECORD = ".written-by-dc-tf"
_DRAFT = ".dc-tf-"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def check_file(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuses a place where a file cannot or must not be written. Call it before slow work."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path}: is a folder, and the output is a file")
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: is not an ordinary file, so it will not be replaced")
    if _is_among(path, inputs):
        raise InputError(f"{path}: is an input, and an output never replaces one; choose another name")
    _nearest_folder(path.parent)
    return path


def check_folder(path: PathLike, names: Iterable[str] = ()) -> Path:
    """Refuses a place where a folder cannot be made, or cannot take those files. Call it before slow work."""
    path = Path(path).expanduser()
    _nearest_folder(path)
    if taken := _in_the_way(path, names):
        raise InputError(
            f"{taken[0]}: would be replaced, and is not as dc-tf wrote it; move it, or choose another folder"
        )
    return path


@contextlib.contextmanager
def whole_file(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yields a draft path with the same name, which becomes `path` if the block succeeds."""
    path = check_file(path, inputs)
    with scratch(path) as hidden:
        draft = hidden / path.name
        yield draft
        _publish(draft, path)


def write_bytes(path: PathLike, data: bytes, inputs: Iterable[PathLike] = ()) -> None:
    with whole_file(path, inputs) as draft:
        draft.write_bytes(data)


@contextlib.contextmanager
def new_folder(path: PathLike) -> Iterator[Path]:
    """Yields an empty draft folder, which becomes `path` if the block succeeds and there is no such thing."""
    path = check_folder(path)
    with scratch(path) as hidden:
        (draft := hidden / "draft").mkdir()
        yield draft
        if path.exists():
            raise InputError(f"{path}: something else wrote this meanwhile; try again")
        _publish(draft, path)


@contextlib.contextmanager
def whole_folder(path: PathLike, inputs: Iterable[PathLike] = (), job: str = "") -> Iterator[Path]:
    """Yields an empty draft folder, whose files move to `path` if the block succeeds.

    Given a `job`, they take the place of all that it wrote there before, so that no old step stays among new
    ones. Inputs, changed files and whatever else the folder holds are left alone.
    """
    path, inputs = check_folder(path), list(inputs)
    with scratch(path) as hidden:
        (draft := hidden / "draft").mkdir()
        yield draft
        names = sorted(file.relative_to(draft).as_posix() for file in draft.rglob("*") if file.is_file())
        new = {(job, name, _digest(draft / name)) for name in names if name != RECORD}
        if not path.exists():
            _add_to_record(draft, new)
            _publish(draft, path)
            return
        for _, name, _ in new:
            check_file(path / name, inputs)
        check_folder(path, [name for _, name, digest in new if _digest(path / name) != digest])
        old = [name for by, name, _ in _read_record(path) if job and by == job and name not in names]
        stale = {path / name for name in old} - set(_in_the_way(path, old, job))
        _add_to_record(path, new)  # First, so that it is true wherever the process is killed.
        for _, name, _ in sorted(new):
            _publish(draft / name, path / name)
        for file in stale:
            if file.resolve().is_relative_to(path.resolve()) and not _is_among(file, inputs):
                file.unlink(missing_ok=True)


def write_beside(path: Path, files: Mapping[str, bytes], inputs: Sequence[PathLike] = ()) -> list[Path]:
    """Writes side files of `path`, given by the ends of their names, under a stem that is free for them."""
    stem = next(
        stem
        for stem in numbered(path.stem)
        if is_free_for(path.name, path.parent, [stem + end for end in files], inputs)
    )
    with whole_folder(path.parent, inputs, path.name) as draft:
        for end, data in files.items():
            (draft / (stem + end)).write_bytes(data)
    return [path.with_name(stem + end) for end in files]


def is_free_for(job: str, folder: Path, names: Sequence[str], inputs: Sequence[PathLike] = ()) -> bool:
    """Whether a job can write those files and replace nothing but its own earlier result."""
    if os.path.lexists(folder) and not folder.is_dir():
        return False
    return not _in_the_way(folder, names, job) and not any(_is_among(folder / n, inputs) for n in names)


def numbered(name: str) -> Iterator[str]:
    """NAME, NAME_2, NAME_3 and so on."""
    return itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))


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
    names: list[str] = []
    taken: set[str] = set()  # In one case, as some file systems ignore it.
    for file in files:
        common, folders = shared[file.stem.casefold()]
        words = [*(part for part in file.parent.parts if part not in common), file.stem]
        if folders < len(namesakes[file.stem.casefold()]):
            words.append(file.suffix[1:])
        base = "_".join(words)[-120:].strip(".") or "shape"
        names.append(next(name for name in numbered(base) if name.casefold() not in taken))
        taken.add(names[-1].casefold())
    return names


@contextlib.contextmanager
def scratch(destination: Path) -> Iterator[Path]:
    """A hidden folder on the destination's file system. Failures in it name the destination.

    It is locked while in use. One that a killed process left is not, and the next process here removes it.
    """
    near = _nearest_folder(destination if destination.is_dir() else destination.parent)
    _sweep(near.absolute())
    try:
        with _locked_folder(near) as hidden:
            yield hidden
    except OSError as error:
        if error.errno and (error.filename is None or _DRAFT in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(destination)) from error
        raise
    except Exception as error:  # TensorFlow and h5py report a full disk in exceptions of their own.
        for code in _NO_ROOM:
            if os.strerror(code) in str(error):
                raise OSError(code, os.strerror(code), str(destination)) from error
        raise


@contextlib.contextmanager
def _locked_folder(parent: Path) -> Iterator[Path]:
    while True:
        folder = Path(tempfile.mkdtemp(prefix=_DRAFT, dir=parent))
        with _lock(folder, wait=True):
            if not folder.exists():  # Another process swept it before it was locked.
                continue
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
            return


@functools.cache  # Once for each folder, which may take many thousands of results.
def _sweep(folder: Path) -> None:
    for draft in folder.glob(_DRAFT + "?" * 8):
        with _lock(draft, wait=False) as is_abandoned:
            if is_abandoned:
                shutil.rmtree(draft, ignore_errors=True)


@contextlib.contextmanager
def _lock(folder: Path, wait: bool) -> Iterator[bool]:
    """Yields whether the lock is held, which it never is where folders cannot be locked."""
    with contextlib.ExitStack() as stack:
        is_held = False
        if sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError):
                handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                stack.callback(os.close, handle)
                fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                is_held = True
        yield is_held


def _in_the_way(folder: Path, names: Iterable[str], job: str | None = None) -> list[Path]:
    """Those of the named files that exist and are not as we wrote them, for that job if one is given."""
    present = [name for name in names if os.path.lexists(folder / name)]
    ours = {line[1:] for line in _read_record(folder) if job in (None, line[0])} if present else set()
    return [folder / name for name in sorted(present) if (name, _digest(folder / name)) not in ours]


def _read_record(folder: Path) -> set[tuple[str, ...]]:
    """A damaged line is skipped, which only keeps its file from being replaced."""
    lines: set[tuple[str, ...]] = set()
    for line in (folder / RECORD).read_bytes().splitlines() if (folder / RECORD).is_file() else ():
        with contextlib.suppress(ValueError, TypeError):
            job, name, digest = map(str, json.loads(line))
            lines.add((job, name, digest))
    return lines


def _add_to_record(folder: Path, lines: Iterable[tuple[str, ...]]) -> None:
    """It is only ever appended to, so processes that write side by side lose nothing of each other's."""
    record = check_file(folder / RECORD)
    if record.is_symlink():
        raise InputError(f"{record}: is a link, so it will not be written to")
    text = "".join(f"\n{json.dumps(line)}" for line in sorted(set(lines) - _read_record(folder)))
    with record.open("ab") as stream:
        stream.write(text.encode())


def _digest(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return "no ordinary file"
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _is_among(path: Path, files: Iterable[PathLike]) -> bool:
    return path.exists() and any(Path(file).exists() and path.samefile(file) for file in files)


def _nearest_folder(path: Path) -> Path:
    existing = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not existing.is_dir():
        raise InputError(f"{existing}: is a file, and the output needs a folder there")
    return existing


def _publish(draft: Path, path: Path) -> None:
    """Renames the draft once it is on disk, so that a power cut cannot leave the name on an empty file."""
    for file in [draft] if draft.is_file() else filter(Path.is_file, draft.rglob("*")):
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(path)
