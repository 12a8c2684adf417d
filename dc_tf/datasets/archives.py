"""Unpacking zip and tar archives that other people made."""

import gzip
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

MAX_MEMBERS = 1_000_000
MAX_MEMBER_BYTES = 2**30
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError)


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
    folder = scratch / "unpacked" / source.name
    folder.mkdir(parents=True)
    try:
        with _open(source) as archive:
            members = [member for member in _checked(source, archive) if wanted(PurePosixPath(member.name))]
            size = sum(member.size for member in members)
            if size > shutil.disk_usage(folder).free:
                raise InputError(f"{source}: no room to unpack its {size:,} bytes in {scratch.parent}")
            for member in members:
                _write(member, folder / member.name, source)
    except _DAMAGE as error:
        raise InputError(
            f"{source}: not a whole zip or tar archive ({str(error).splitlines()[0]})"
        ) from error
    return folder


def _open(source: Path) -> zipfile.ZipFile | tarfile.TarFile:
    if not source.is_file():
        raise InputError(f"{source}: no such file or folder")
    return zipfile.ZipFile(source) if source.suffix.lower() == ".zip" else tarfile.open(source)


def _members(archive: zipfile.ZipFile | tarfile.TarFile) -> Iterator[_Member]:
    """Everything but folders."""
    if isinstance(archive, zipfile.ZipFile):
        for entry in archive.infolist():
            if not entry.is_dir():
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
