"""Unpacking zip and tar archives that other people made."""

import contextlib
import gzip
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple

from dc_tf.errors import InputError

UNPACKED = "unpacked"
MAX_MEMBERS = 1_000_000
MAX_MEMBER_BYTES = 2**30
# zipfile unpacks the other kinds in memory, past the size that they claim.
ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
)


class _Member(NamedTuple):
    name: str
    size: int
    is_link: bool
    open: Callable[[], Any]  # Gives a binary file.


def as_folder(source: Path, scratch: Path, wanted: Callable[[PurePosixPath], bool] = lambda _: True) -> Path:
    """The source if it is a folder. If it is an archive, a folder in `scratch` with the wanted files.

    Every member is checked before any is written.
    """
    if source.is_dir():
        return source
    folder = scratch / UNPACKED / source.name
    folder.mkdir(parents=True)
    with _opened(source) as archive:
        members = [member for member in _checked(source, archive) if wanted(PurePosixPath(member.name))]
        size = sum(member.size for member in members)
        if size > shutil.disk_usage(folder).free:
            raise InputError(f"{source}: the data folder has no room to unpack its {size:,} bytes")
        for member in members:
            _write(member, folder / member.name, source)
    return folder


def names_in(source: Path) -> list[PurePosixPath]:
    """The files of an archive."""
    with _opened(source) as archive:
        return [PurePosixPath(member.name) for member in _checked(source, archive)]


def sizes_in(source: Path) -> list[int]:
    """The size of each file of an archive, once unpacked."""
    with _opened(source) as archive:
        return [member.size for member in _checked(source, archive)]


def bare_name(source: Path) -> str:
    """A folder's name, or an archive's without its suffixes."""
    return source.name if source.is_dir() else source.stem.removesuffix(".tar")


@contextlib.contextmanager
def _opened(source: Path) -> Iterator[zipfile.ZipFile | tarfile.TarFile]:
    if not source.is_file():
        raise InputError(f"{source}: no such file or folder")
    try:
        with zipfile.ZipFile(source) if source.suffix.lower() == ".zip" else tarfile.open(source) as archive:
            yield archive
    except _DAMAGE as error:
        raise InputError(f"{source}: not a folder, nor a whole and unencrypted zip or tar archive") from error


def _members(archive: zipfile.ZipFile | tarfile.TarFile) -> Iterator[_Member]:
    """Everything but folders."""
    if isinstance(archive, zipfile.ZipFile):
        for entry in archive.infolist():
            if not entry.is_dir():
                if entry.compress_type not in ZIP_METHODS:
                    raise InputError(
                        f"{archive.filename}: is not compressed as zips usually are; unpack it first"
                    )
                is_link = stat.S_ISLNK(entry.external_attr >> 16)
                yield _Member(entry.filename, entry.file_size, is_link, partial(archive.open, entry))
    else:
        for item in archive:
            if not item.isdir():
                yield _Member(item.name, item.size, not item.isfile(), partial(archive.extractfile, item))


def _checked(source: Path, archive: zipfile.ZipFile | tarfile.TarFile) -> Iterator[_Member]:
    for count, member in enumerate(_members(archive), 1):
        path = PureWindowsPath(member.name)  # It knows both separators, and drives.
        if path.anchor or ".." in path.parts:
            raise InputError(f"{source}: {member.name!r} points outside the archive's folder")
        if member.is_link:
            raise InputError(f"{source}: {member.name!r} is a link or device, which may point outside it")
        if member.size > MAX_MEMBER_BYTES:
            raise InputError(f"{source}: {member.name!r} is over the limit of {MAX_MEMBER_BYTES:,} bytes")
        if count > MAX_MEMBERS:
            raise InputError(f"{source}: over the limit of {MAX_MEMBERS:,} files")
        yield member._replace(name=path.as_posix())


def _write(member: _Member, path: Path, source: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with member.open() as packed, path.open("xb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
    except (FileExistsError, NotADirectoryError) as error:
        raise InputError(f"{source}: {member.name!r} is in the archive twice") from error
