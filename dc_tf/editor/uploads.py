"""Files from the browser: which of them are models, which design each belongs in, and a verdict on each."""

import dataclasses
import os
import traceback
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from msgspec.structs import replace

from dc_tf.editing.assembly import Assembly
from dc_tf.editing.inputs import ForeignShape, is_image
from dc_tf.editor import sources, splitting, storage
from dc_tf.editor.bench import Bench, editing, empty_design
from dc_tf.editor.design import State
from dc_tf.editor.drops import Drop
from dc_tf.editor.library import Library
from dc_tf.editor.splitting import Options, Photograph
from dc_tf.editor.storage import Folder, Store, new_id
from dc_tf.editor.wording import explained, in_page_terms
from dc_tf.errors import InputError, printable
from dc_tf.geometry import images
from dc_tf.geometry.scenes import with_article
from dc_tf.geometry.shape import Shape
from dc_tf.io import reading

_REFERRING = (
    ".obj",
    ".gltf",
    ".dae",
    ".fbx",
    ".usd",
    ".usda",
    ".usdc",
)  # Textures may lie beside them.
_COMPANIONS = (".mtl", ".bin")

Content = Shape | Photograph


@dataclasses.dataclass(eq=False)
class Verdict:
    path: Path
    drop: str  # What the page called the drop.
    kept: Drop | None  # Its files, while they may be needed.
    id: str = dataclasses.field(default_factory=new_id)
    status: str = "waiting"  # Then "added", "refused" or "skipped".
    text: str = "reading…"
    options: Options = dataclasses.field(default_factory=Options)
    ways: tuple[str, ...] = ()  # In which it can be read again.
    shapes: tuple[str, ...] = ()  # Those on the shelf that it gave.
    picture: str | None = None
    link: str | None = None  # The design that it held, or that it went into.
    is_founding: bool = False  # Whether its design was started for it, so that adding it is no step to undo.

    def describe(self) -> dict[str, Any]:
        names = ("id", "drop", "status", "text", "options", "ways", "link")
        return {"name": printable(self.path.name)} | {name: getattr(self, name) for name in names}


class Inboxes:
    def __init__(self, store: Store, library: Library) -> None:
        self.store, self.library = store, library
        self._made: dict[str, Inbox] = {}

    def of(self, id: str | None) -> "Inbox":
        """That of a design, or one that starts designs for whatever it gets."""
        return self._made.setdefault(id, Inbox(self, self.store.folder(id))) if id else Inbox(self, None)


class Inbox:
    """One design's verdicts. They are the server's, so that a reload during an upload loses none."""

    def __init__(self, inboxes: Inboxes, folder: Folder | None) -> None:
        self._inboxes, self._library, self._folder = inboxes, inboxes.library, folder
        self.verdicts: dict[str, Verdict] = {}
        self.revision = new_id()

    def receive(self, name: str, files: Iterable[tuple[str, BinaryIO]]) -> list[Verdict]:
        """Takes the files of one drop, by their paths within it. Earlier verdicts make way for theirs."""
        drop = Drop(files)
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
                self._settle(verdict, "skipped", f"{referrers[0]} does not use it; drop a photograph alone")
            else:
                users |= dict.fromkeys(self._read(verdict, drop), path.name)
        return verdicts

    def read_again(self, id: str, options: Options) -> None:
        """What the file gave before is replaced."""
        verdict = self.verdicts.get(id)
        if verdict is None or not verdict.ways:
            raise InputError("that file is no longer at hand; drop it again")
        verdict.options, verdict.link, verdict.is_founding = options, None, False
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

    def _read(self, verdict: Verdict, drop: Drop | None = None, content: Content | None = None) -> list[Path]:
        """Returns the files that a shape was read from, whether or not it was taken.

        Given its `drop`, a shape of another category goes on to a design of that.
        """
        try:
            if verdict.path.suffix.lower() == storage.SUFFIX:
                verdict.link, text = self._inboxes.store.unpack(verdict.path).id, "is now among your designs"
            else:
                content = content or self._content(verdict)
                text = self._add(verdict, content)
            self._settle(verdict, "added", text)
        except Exception as error:  # One file's fault must not cost the others their verdicts.
            if drop and content and isinstance(error, ForeignShape) and (error.category or not self._folder):
                self._send_on(verdict, drop, content, error)
            else:
                self._refuse(verdict, error)
        return [file.resolve() for file in content.files] if isinstance(content, Shape) else []

    def _content(self, verdict: Verdict) -> Content:
        if verdict.path.is_dir() or not is_image(verdict.path.name):
            return reading.read_shape(verdict.path)
        category = self._folder.read().category if self._folder else None
        return splitting.look_at(verdict.path, verdict.options.way, category)

    def _refuse(self, verdict: Verdict, error: Exception) -> None:
        if not isinstance(error, InputError | OSError):
            traceback.print_exception(error)
        self._settle(verdict, "refused", explained(error))

    def _send_on(self, verdict: Verdict, drop: Drop, content: Content, foreign: ForeignShape) -> None:
        category, store = foreign.category, self._inboxes.store
        try:
            if category not in drop.designs:
                drop.designs[category] = empty_design(store, self._library, category, verdict.path.stem).id
        except (InputError, OSError) as error:
            return self._refuse(verdict, InputError(f"{foreign}; {explained(error)}"))
        other = self._inboxes.of(drop.designs[category])
        twin = Verdict(verdict.path, verdict.drop, drop, is_founding=True)
        other.verdicts = {**other.verdicts, twin.id: twin}
        other._read(twin, content=content)
        verdict.link = drop.designs[category]
        outcome = "so it went into a new design" if twin.shapes else f"and a new one refused it: {twin.text}"
        self._settle(verdict, "skipped" if twin.shapes else "refused", f"{foreign}, {outcome}")

    def _add(self, verdict: Verdict, content: Content) -> str:
        """The slow work is done before the design is locked, so that editing goes on meanwhile."""
        if self._folder is None:
            raise _homeless(splitting.category_of(content, verdict.path))
        bench, name = Bench(self._library, self._folder), verdict.path.name
        if not verdict.shapes:
            bench.check_room(bench.state)
        if not verdict.ways:
            verdict.ways, verdict.options = splitting.ways_for(bench, content)
        found = splitting.split(bench, content, name, verdict.options)
        shapes = [(each.name, each.parts) for each in found if each.parts]
        with editing(self._library, self._folder) as bench:
            state, picture, ids = bench.state, verdict.picture, verdict.shapes
            if isinstance(content, Photograph) and picture not in state.pictures:
                state = bench.with_picture(state, content.data, name)
                picture = list(state.pictures)[-1]
            if shapes:
                state, ids = _shelved(bench, state, shapes, ids)
            design = bench.checked(state)
            bench.save(replace(design, past=bench.design.past) if verdict.is_founding else design)
        verdict.picture, verdict.shapes = picture, ids
        notes = ". ".join(each.note for each in found)
        if not shapes:
            raise InputError(notes)
        return in_page_terms(notes)


def _homeless(category: str | None) -> ForeignShape:
    return ForeignShape(f"is {with_article(category) if category else 'of no known category'}", category)


def _is_model(path: Path) -> bool:
    return path.suffix.lower() in reading.SUFFIXES and not os.path.isdir(path)  # noqa: PTH112 (a long name)


def _shelved(
    bench: Bench, state: State, shapes: Sequence[tuple[str, Assembly]], earlier: Sequence[str]
) -> tuple[State, tuple[str, ...]]:
    """The state with these shapes, in place of any `earlier` ones, and their ids."""
    ids = [id for id in earlier if id in state.shelf][: len(shapes)]
    for id, (_, shape) in zip(ids, shapes, strict=False):
        state = bench.with_new_version(state, id, sources.stored(bench.folder, shape, state.sources[id].name))
    for name, shape in shapes[len(ids) :]:
        state = bench.with_shape(state, shape, name)
        ids.append(state.shelf[-1])
    shelf = tuple(id for id in state.shelf if id in ids or id not in earlier)
    return replace(state, shelf=shelf), tuple(ids)
