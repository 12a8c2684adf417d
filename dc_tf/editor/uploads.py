"""Files from the browser: which of them are models, and a verdict on each.

They wait in a temporary folder for as long as a verdict offers to read one again.
"""

import collections
import contextlib
import dataclasses
import os
import re
import shutil
import tempfile
import traceback
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, BinaryIO, Literal

import msgspec
from msgspec.structs import replace

from dc_tf.editing.assembly import Assembly
from dc_tf.editing.decomposition import take_apart
from dc_tf.editing.inputs import is_image, open_shape
from dc_tf.editor import sources, storage
from dc_tf.editor.bench import Bench, editing
from dc_tf.editor.library import Library
from dc_tf.editor.storage import Folder, Store, new_id
from dc_tf.editor.wording import explained, in_page_terms
from dc_tf.errors import InputError, printable
from dc_tf.geometry import images
from dc_tf.geometry.scenes import SeveralObjects
from dc_tf.geometry.shape import Mesh, Points, Shape
from dc_tf.io import bundles, reading

MOST_FILES = 5000  # In one drop.
_REFERRING = (
    ".obj",
    ".gltf",
    ".dae",
    ".fbx",
    ".usd",
    ".usda",
    ".usdc",
)  # They may have textures beside them.
_FEW_PARTS = 16
_COMPANIONS = (".mtl", ".bin")


class Options(msgspec.Struct, frozen=True):
    """How to read one file. They never carry over to another."""

    way: Literal["model", "force", "named", "whole"] = "model"
    up: str | None = None
    front: str | None = None
    pick: str | None = None


class _Drop:
    """Files that came together, in a folder that goes when nothing refers to it."""

    def __init__(self, files: Iterable[tuple[str, BinaryIO]]) -> None:
        top = Path(tempfile.mkdtemp(prefix="dc-tf-drop-")).resolve()
        weakref.finalize(self, shutil.rmtree, top, ignore_errors=True)
        self.items: dict[Path, str] = {}  # Each file or folder that was dropped, and why it was not kept.
        seen = collections.Counter[tuple[str, ...]]()
        for path, stream in files:
            names = PureWindowsPath(path).parts  # It knows both separators, and drives.
            if not names or PureWindowsPath(path).anchor or ".." in names:
                self.items[top / re.sub(r"[/\\:]", " ", f"“{path}”")] = "has a name that leaves its folder"
                continue
            key = tuple(map(str.casefold, names))
            folder = top / str(seen[key]) / "files"  # Namesakes lie apart, and ../ finds nothing.
            seen[key] += 1
            self.items.setdefault(folder / names[0], "")
            try:
                folder.joinpath(*names).parent.mkdir(parents=True, exist_ok=True)
                with folder.joinpath(*names).open("xb") as file:
                    shutil.copyfileobj(stream, file)
            except (OSError, ValueError) as error:
                self.items[folder / names[0]] = f"could not be kept: {getattr(error, 'strerror', error)}"
        self.items = {each: fault for path, fault in self.items.items() for each in _one_model_each(path)}


@dataclasses.dataclass(eq=False)
class Verdict:
    path: Path
    drop: str  # What the page called the drop.
    kept: _Drop | None  # Its files, while they may be needed.
    id: str = dataclasses.field(default_factory=new_id)
    status: str = "waiting"  # Then "added", "refused" or "skipped".
    text: str = "reading…"
    options: Options = dataclasses.field(default_factory=Options)
    ways: tuple[str, ...] = ()  # In which it can be read again.
    shapes: tuple[str, ...] = ()  # Those on the shelf that it gave.
    picture: str | None = None
    link: str | None = None  # The design that it held.

    def describe(self) -> dict[str, Any]:
        names = ("id", "drop", "status", "text", "options", "ways", "link")
        return {"name": printable(self.path.name)} | {name: getattr(self, name) for name in names}


class Inbox:
    """One design's verdicts. They are the server's, so that a reload during an upload loses none."""

    def __init__(self, store: Store, library: Library, folder: Folder) -> None:
        self._store, self._library, self._folder = store, library, folder
        self.verdicts: dict[str, Verdict] = {}
        self.revision = new_id()

    def receive(self, name: str, files: Iterable[tuple[str, BinaryIO]]) -> list[Verdict]:
        """Takes the files of one drop, by their paths within it. Earlier verdicts make way for theirs."""
        drop = _Drop(files)
        verdicts = [
            Verdict(path, name, drop) for path in sorted(drop.items, key=lambda path: not _is_model(path))
        ]
        waiting = [verdict for verdict in self.verdicts.values() if verdict.status == "waiting"]
        self.verdicts, self.revision = {verdict.id: verdict for verdict in (*waiting, *verdicts)}, new_id()
        users: dict[Path, str] = {}  # The name of the model that read each file.
        referrers = [path.name for path in drop.items if path.suffix.lower() in _REFERRING]
        for verdict in verdicts:  # Models come first, and tell which of the other files are theirs.
            path = verdict.path
            user = next((user for file, user in users.items() if file.is_relative_to(path)), None)
            if drop.items[path]:
                self._settle(verdict, "refused", drop.items[path])
            elif user:
                self._settle(verdict, "added", f"used by {user}")
            elif path.suffix.lower() in _COMPANIONS:
                self._settle(verdict, "skipped", "no model that came with it uses it; drop them together")
            elif referrers and path.suffix.lower() in images.SUFFIXES:
                self._settle(
                    verdict, "skipped", f"{referrers[0]} does not use it; drop it alone for its tree"
                )
            else:
                users |= dict.fromkeys(self._read(verdict), path.name)
        return verdicts

    def read_again(self, id: str, options: Options) -> None:
        """What the file gave before is replaced."""
        verdict = self.verdicts.get(id)
        if verdict is None or not verdict.ways:
            raise InputError("that file is no longer at hand; drop it again")
        verdict.options = options
        self._settle(verdict, "waiting", "reading…")
        self._read(verdict)

    def dismiss(self, id: str) -> None:
        self.verdicts, self.revision = {k: v for k, v in self.verdicts.items() if k != id}, new_id()

    def _settle(self, verdict: Verdict, status: str, text: str) -> None:
        text = text.removeprefix(f"{verdict.path}: ").removeprefix(f"{verdict.path.name}: ")
        verdict.text = printable(text.replace(str(verdict.path), verdict.path.name))
        verdict.status, self.revision = status, new_id()
        if not verdict.ways:
            verdict.kept = None

    def _read(self, verdict: Verdict) -> list[Path]:
        """Returns the files that a shape was read from, whether or not it was taken."""
        path, files = verdict.path, []
        try:
            if path.suffix.lower() == storage.SUFFIX:
                verdict.link, text = self._store.unpack(path).id, "is now among your designs"
            elif not path.is_dir() and is_image(path.name):
                text = self._add_picture(verdict)
            else:
                shape = reading.read_shape(path)
                files = [file.resolve() for file in shape.files]
                text = self._add_shape(verdict, shape)
            self._settle(verdict, "added", text)
        except Exception as error:  # One file's fault must not cost the others their verdicts.
            if not isinstance(error, InputError | OSError):
                traceback.print_exc()
            self._settle(verdict, "refused", explained(error))
        return files

    def _add_picture(self, verdict: Verdict) -> str:
        data = verdict.path.read_bytes()
        images.open_image(data, 32, verdict.path.name)
        with editing(self._library, self._folder) as bench:
            bench.save(bench.design.edited(bench.with_picture(bench.state, data, verdict.path.name)))
            verdict.picture = list(bench.state.pictures)[-1]
        return "on the shelf. An image gives a tree, and no parts"

    def _add_shape(self, verdict: Verdict, shape: Shape) -> str:
        """The slow work is done before the design is locked, so that editing goes on meanwhile."""
        bench, name = Bench(self._library, self._folder), verdict.path.name
        if not verdict.shapes:
            bench.check_room(bench.state)
        if not verdict.ways:
            verdict.ways = ("model", "force", "named", "whole") if bench.model else ("named", "whole")
            verdict.options = Options("model" if bench.model else "named" if _has_names(shape) else "whole")
        try:
            found = [(name, *_split(bench, shape, name, verdict.options))]
        except SeveralObjects as several:
            found = _split_each(bench, shape, name, verdict.options, len(several.objects))
        shapes = [(label, each) for label, each, _ in found if each]
        notes = ". ".join(note for *_, note in found)
        if not shapes:
            raise InputError(notes)
        with editing(self._library, self._folder) as bench:
            verdict.shapes = _shelve(bench, shapes, verdict.shapes)
        return in_page_terms(notes)


def _one_model_each(path: Path) -> list[Path]:
    """The models of a folder or zip that holds several, and otherwise just itself."""
    with contextlib.suppress(InputError, OSError):  # Reading it gives the reason.
        is_zip = path.suffix.lower() == ".zip" and path.is_file()
        folder = bundles.unpack(path, path.parents[1] / new_id()) if is_zip else path
        if len(models := bundles.models_in(folder, reading.SUFFIXES)) > 1:
            return models
    return [path]


def _is_model(path: Path) -> bool:
    return path.suffix.lower() in reading.SUFFIXES and not os.path.isdir(path)  # noqa: PTH112 (a long name)


def _has_names(shape: Shape) -> bool:
    """Whether its objects may be its parts. An artist's dozens of them are not."""
    if not isinstance(shape, Mesh):
        return isinstance(shape, Points) and "part" in shape.columns
    counts = (len({piece.path[:depth] for piece in shape.pieces}) for depth in (1, 2, None))
    return 1 < next((count for count in counts if count > 1), 1) <= _FEW_PARTS


def _split(bench: Bench, shape: Shape, name: str, options: Options) -> tuple[Assembly | None, str]:
    """A shape in parts, and a line on what was found."""
    labels = "auto" if options.way in ("model", "force") else options.way
    model, axes = bench.model, (options.up, options.front)
    try:
        opened = open_shape(model, shape, *axes, options.way == "force", name, options.pick)
    except InputError as error:
        if labels == "auto" or model is None or isinstance(error, SeveralObjects):
            raise
        # It is of another category, so the model cannot tell which way up it is either.
        model, opened = None, open_shape(None, shape, *axes, name=name, pick=options.pick)
    parts = take_apart(model, opened, *axes, labels=labels, part_names=bench.design.part_names)
    names = ", ".join(parts.parts) if len(parts.parts) <= _FEW_PARTS else f"{len(parts.parts)} in number"
    return parts, f"{opened.note}; its parts are {names}"


def _split_each(
    bench: Bench, shape: Shape, name: str, options: Options, count: int
) -> list[tuple[str, Assembly | None, str]]:
    """Each object of a scene: its name, its parts unless it is refused, and a line on it."""
    bench.check_room(bench.state, count)
    found = []
    for pick in range(1, count + 1):
        label = f"{name}, object {pick}"
        try:
            found.append((label, *_split(bench, shape, label, replace(options, pick=str(pick)))))
        except InputError as error:
            found.append((label, None, explained(error)))
    return found


def _shelve(bench: Bench, shapes: Sequence[tuple[str, Assembly]], earlier: Sequence[str]) -> tuple[str, ...]:
    """Saves the design with these shapes, in place of any `earlier` ones. Returns their ids."""
    state, ids = bench.state, [id for id in earlier if id in bench.state.shelf][: len(shapes)]
    for id, (_, shape) in zip(ids, shapes, strict=False):
        state = bench.with_new_version(state, id, sources.stored(bench.folder, shape, state.sources[id].name))
    for name, shape in shapes[len(ids) :]:
        state = bench.with_shape(state, shape, name)
        ids.append(state.shelf[-1])
    shelf = tuple(id for id in state.shelf if id in ids or id not in earlier)
    bench.save(bench.checked(replace(state, shelf=shelf)))
    return tuple(ids)
