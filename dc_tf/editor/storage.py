"""Designs on disk: a folder for each, which only its owner can enter, and the same as one file.

The disk is the only copy. An edit is written before the page hears of it, and every request reads it anew, so
tabs, restarts and a second editor on the same folder all see one design.
"""

import contextlib
import functools
import hashlib
import io
import itertools
import os
import re
import secrets
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from filelock import FileLock

from dc_tf import outputs
from dc_tf.editor.design import Design, decode_design
from dc_tf.errors import InputError, printable
from dc_tf.io.archives import ZIP_METHODS
from dc_tf.io.limits import check_limit

SUFFIX = ".dctf"
MOST_BYTES = 4 * 2**30  # Of a design's file, unpacked.
_INDEX, _FILES, _DELETED, _LOCKS = "design.json", "files", "deleted", ".locks"
_MOST_INDEX_BYTES = 2**26


class NoSuchDesign(InputError):
    pass


def new_id() -> str:
    return secrets.token_hex(6)


class Folder:
    """One design's folder. Hold `lock` from reading the design until its edit is written."""

    def __init__(self, path: Path) -> None:
        self.path, self.id = path, path.name
        self.lock = FileLock(path.parent / _LOCKS / path.name)  # Against threads and other editors alike.
        self._added: list[str] | None = None

    @property
    def changed(self) -> float:
        return (self.path / _INDEX).stat().st_mtime

    @property
    def revision(self) -> str:
        """Differs after every edit."""
        return f"{zlib.crc32(self._index()):x}"

    def read(self) -> Design:
        data = self._index()
        try:
            return decode_design(data)
        except InputError as error:
            raise InputError(f"{self.path / _INDEX}: {error}") from error

    def write(self, design: Design, before: Design | None = None) -> None:
        """Also removes the files that only `before` needed."""
        data = msgspec.json.encode(design)
        try:
            msgspec.json.decode(data, type=Design)  # Only decoding checks the format's limits.
        except msgspec.ValidationError as error:
            raise InputError(f"is past the limits of a design: {error}") from error
        outputs.write_bytes(self.path / _INDEX, data)
        self.remove_files(before.files - design.files if before else ())

    def remove_files(self, names: Iterable[str]) -> None:
        for name in names:
            self.file(name).unlink(missing_ok=True)

    def file(self, name: str) -> Path:
        return self.path / _FILES / name

    def add_file(self, data: bytes, suffix: str) -> str:
        """Keeps the bytes, and returns their name."""
        check_limit(len(data), "bytes")
        name = hashlib.sha256(data).hexdigest()[:32] + suffix
        if not self.file(name).exists():
            outputs.write_bytes(self.file(name), data)
            if self._added is not None:
                self._added.append(name)
        return name

    @contextlib.contextmanager
    def on_trial(self) -> Iterator[None]:
        """Holds the lock, and then removes the files that were added meanwhile."""
        with self.lock:
            added = self._added = list[str]()
            try:
                yield
            finally:
                self._added = None
                self.remove_files(added)

    def packed(self) -> bytes:
        """The design as one file."""
        stream = io.BytesIO()
        with self.lock, zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            design = self.read()
            archive.writestr(_INDEX, msgspec.json.encode(design))
            for name in sorted(design.files):
                archive.write(self.file(name), f"{_FILES}/{name}")
        return stream.getvalue()

    def _index(self) -> bytes:
        try:
            return (self.path / _INDEX).read_bytes()
        except FileNotFoundError as error:
            raise NoSuchDesign(f"{self.path}: holds no design; it may have been deleted") from error


class Store:
    """The folder of all designs. It also keeps the token, so that their addresses outlive a restart."""

    def __init__(self, path: outputs.PathLike) -> None:
        self.path = outputs.check_folder(path).absolute()
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        self._folders: dict[str, Folder] = {}

    def token(self) -> str:
        file = self.path / "token"
        if not file.exists():
            self.write_private(file.name, secrets.token_hex(24))
        token = file.read_bytes().strip()
        if not re.fullmatch(rb"[0-9a-f]{48}", token):
            raise InputError(f"{file}: is not the editor's token; move it, and a new one is made")
        return token.decode()

    def write_private(self, name: str, text: str) -> Path:
        """A file that no other account can read, even if the user's folder is open to them."""
        with outputs.whole_file(self.path / name) as draft:
            draft.touch(0o600)
            draft.write_text(text, "utf-8")
        return self.path / name

    def __iter__(self) -> Iterator[Folder]:
        indexes = self.path.glob(f"{'[0-9a-f]' * 12}/{_INDEX}")
        return (self.folder(index.parent.name) for index in indexes)

    def listing(self) -> list[dict[str, Any]]:
        """A line about each design, the last changed first. A damaged one hides none of the others."""
        entries: list[dict[str, Any]] = []
        for folder in self:
            with contextlib.suppress(OSError):  # It was deleted meanwhile.
                changed = folder.changed
                entries.append({"id": folder.id, "changed": changed, **_described(folder, changed)})
        return sorted(entries, key=lambda entry: -entry["changed"])

    def free_title(self, title: str) -> str:
        taken, title = {entry["title"] for entry in self.listing()}, printable(title)[:80]
        titles = itertools.chain([title], (f"{title} {number}" for number in itertools.count(2)))
        return next(title for title in titles if title not in taken)

    def folder(self, id: str) -> Folder:
        if not re.fullmatch(r"[0-9a-f]{12}", id):
            raise NoSuchDesign("there is no design at this address")
        if id not in self._folders:
            (self.path / _LOCKS).mkdir(0o700, exist_ok=True)
        return self._folders.setdefault(id, Folder(self.path / id))

    @contextlib.contextmanager
    def drafting(self) -> Iterator[Folder]:
        """Yields a folder to fill. If the block succeeds it joins the store, as `folder(draft.id)`."""
        id = new_id()
        with outputs.new_folder(self.path / id) as path:
            path.chmod(0o700)
            draft = Folder(path)
            draft.id = id
            yield draft

    def open_file(self, path: outputs.PathLike) -> Folder:
        """`unpack`, with the file's name in its refusals."""
        try:
            return self.unpack(Path(path).expanduser())
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def unpack(self, file: Path | BinaryIO) -> Folder:
        """Adds a saved design as a new one. The caller names the file."""
        try:
            with zipfile.ZipFile(file) as archive, self.drafting() as draft:
                if any(entry.compress_type not in ZIP_METHODS for entry in archive.infolist()):
                    raise InputError("is not compressed as the editor saves a design")
                if archive.getinfo(_INDEX).file_size > _MOST_INDEX_BYTES:
                    raise InputError(f"is damaged: its {_INDEX} is over {_MOST_INDEX_BYTES:,} bytes")
                design = decode_design(archive.read(_INDEX))
                entries = {name: archive.getinfo(f"{_FILES}/{name}") for name in design.files}
                if sum(entry.file_size for entry in entries.values()) > MOST_BYTES:
                    raise InputError(f"unpacks to more than the limit of {MOST_BYTES >> 30} GiB")
                for name, entry in entries.items():
                    check_limit(entry.file_size, "bytes")
                    if draft.add_file(archive.read(entry), Path(name).suffix) != name:
                        raise InputError(f"is damaged: {entry.filename} is not as it was saved")
                draft.write(design)
        except Exception as error:  # A damaged zip can make its reader fail in any way.
            if isinstance(error, InputError) or getattr(error, "filename", None):
                raise
            raise InputError("is not a design that the editor saved, or is damaged or cut short") from error
        return self.folder(draft.id)

    def delete(self, id: str) -> None:
        """Only moves it aside."""
        folder = self.folder(id)
        with folder.lock:
            (self.path / _DELETED).mkdir(0o700, exist_ok=True)
            _move(folder.path, self.path / _DELETED / id)

    def restore(self, id: str) -> None:
        path = self.folder(id).path
        _move(self.path / _DELETED / id, path)


@functools.lru_cache(4096)
def _described(folder: Folder, changed: float) -> dict[str, str]:
    try:
        design = folder.read()
    except (InputError, OSError) as error:
        return {"title": "Cannot be opened", "summary": str(error)}
    names = [design.state.sources[id].name for id in design.state.shelf]
    return {"title": design.title, "summary": ", ".join(names) or "no shapes"}


def _move(path: Path, to: Path) -> None:
    if not os.path.lexists(to):  # Otherwise another tab has done it.
        path.rename(to)
