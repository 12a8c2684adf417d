"""A design as plain data, exactly as it is stored. docs/editor.md describes the format.

It names its shapes by the files that hold them already split into parts, so it needs neither the user's own
files nor the model that split them. Points are in the project's frame. Nothing here changes: an edit makes a
new `State`, and a design keeps the earlier ones.
"""

import collections
import itertools
from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from dc_tf.errors import InputError, printable

FORMAT_VERSION = 1
MOST_SHAPES, MOST_UNDOS = 24, 100

Id = Annotated[str, Meta(pattern=r"^[0-9a-f]{12}\Z")]
FileName = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\.(glb|image)\Z")]  # A hash of its bytes.
PartName = Annotated[str, Meta(min_length=1, max_length=200)]
Title = Annotated[str, Meta(min_length=1, max_length=100)]
Shift = Annotated[float, Meta(ge=-100, le=100)]
Scale = Annotated[float, Meta(ge=0.01, le=100)]
Share = Annotated[float, Meta(ge=0, le=1)]
Height = Annotated[float, Meta(ge=1e-6, le=1e9)]
Geometry = Literal["original", "decoded"]
Vector = tuple[float, float, float]


class Record(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Correction(Record, frozen=True):
    """Gives to the part `to` the piece at `point`, or with a `normal` what `part` has beyond that plane."""

    to: PartName
    point: Vector
    normal: Vector | None = None
    part: PartName | None = None  # None is every part.


class Source(Record, frozen=True):
    """A shape that gives parts. `rotation`, `centre` and `size` are its `Frame`."""

    name: str
    file: FileName  # A GLB whose top nodes are named 0, 1 and so on, after the places in `parts`.
    parts: tuple[PartName, ...]
    rotation: tuple[Vector, Vector, Vector]
    centre: Vector
    size: Annotated[float, Meta(gt=0)]
    suffix: str  # Of the user's file. A download of that format keeps the file's axes.
    kind: Literal["own", "example", "drawn"] = "own"
    unposed: Literal["", "up", "front"] = ""  # As in `Assembly`.
    corrections: tuple[Correction, ...] = ()


class Picture(Record, frozen=True):
    name: str
    file: FileName


class Pick(Record, frozen=True):
    """Where a part comes from. A blend lies `share` of the way from `start` to `end`."""

    donor: Id | None = None  # What gives the part now, if it has one. In a blend, the model drew it.
    start: Id | None = None
    end: Id | None = None
    share: Share = 0.0


class Nudge(Record, frozen=True):
    """The arguments of `Assembly.moved`."""

    shift: tuple[Shift, Shift, Shift] = (0.0, 0.0, 0.0)
    scale: tuple[Scale, Scale, Scale] = (1.0, 1.0, 1.0)


class Decoded(Record, frozen=True):
    """Decoded geometry as the model drew it, so that it looks the same under another model or none."""

    recipe: str  # A hash of what it was drawn from.
    source: Source


class State(Record, frozen=True):
    """All that Undo brings back."""

    sources: dict[Id, Source] = {}  # Those on the shelf, and others for as long as a part comes from them.
    shelf: Annotated[tuple[Id, ...], Meta(max_length=MOST_SHAPES)] = ()
    pictures: dict[Id, Picture] = {}
    host: Id | None = None
    picks: dict[PartName, Pick] = {}
    nudges: dict[PartName, Nudge] = {}
    geometry: Geometry = "original"
    decoded: Decoded | None = None
    match_materials: bool = False
    height: Height | None = None  # Of a download. None keeps the host's units.
    solid: bool = False

    def __post_init__(self) -> None:
        if not self.used <= self.sources.keys() or (self.shelf and self.host is None):
            raise ValueError("it uses a shape that it does not hold")

    @property
    def used(self) -> set[str]:
        picked = [id for pick in self.picks.values() for id in (pick.donor, pick.start, pick.end)]
        return {id for id in (*self.shelf, self.host, *picked) if id is not None}

    @property
    def contents(self) -> list[Source | Picture]:
        return [
            *self.sources.values(),
            *self.pictures.values(),
            *([self.decoded.source] if self.decoded else ()),
        ]

    def pick(self, part: str) -> Pick:
        return self.picks.get(part, Pick())

    def on_shelf(self, id: str) -> Source:
        if id not in self.shelf:
            raise InputError("that shape is no longer on the shelf")
        return self.sources[id]

    def with_source(self, id: str, source: Source) -> "State":
        return replace(self, sources={**self.sources, id: source})

    def with_picks(self, picks: Mapping[str, Pick], keep_nudges: bool = False) -> "State":
        """A part loses its nudge when it changes, and not when it is picked again."""
        changed = {part: pick for part, pick in picks.items() if pick != self.pick(part)}
        nudges = {part: nudge for part, nudge in self.nudges.items() if keep_nudges or part not in changed}
        return replace(self, picks={**self.picks, **changed}, nudges=nudges)

    def free_name(self, name: str) -> str:
        """A name that tells a new shape or picture from all the others, closed ones included."""
        taken = {each.name for each in self.contents}
        name = printable(name)
        names = itertools.chain([name], (f"({number}) {name}" for number in itertools.count(2)))
        return next(name for name in names if name not in taken)

    def rehosted(self, parts: list[str]) -> "State":
        """With a host among the shapes that give these parts, which are those that the result has.

        The host stays while it gives any. But an example yields to a user's shape that gives as many.
        """
        givers = [pick.start if 0 < pick.share < 1 else pick.donor for pick in map(self.pick, parts)]
        counts = collections.Counter(id for id in givers if id and self.sources[id].kind != "drawn")
        ranked = [id for id, _ in counts.most_common()]
        if not ranked or (self.host in counts and self.sources[self.host or ""].kind == "own"):
            return self
        own = [
            id for id in ranked if self.sources[id].kind == "own" and counts[id] >= counts[self.host or ""]
        ]
        return replace(self, host=own[0] if own else self.host if self.host in counts else ranked[0])


class Design(Record, frozen=True):
    format: int
    title: Title
    category: str | None  # Which model splits its shapes and draws its parts, if any does.
    part_names: tuple[PartName, ...]  # The model's. Its shapes may have others too.
    state: State = State()
    past: Annotated[tuple[State, ...], Meta(max_length=MOST_UNDOS)] = ()  # The latest last.
    future: Annotated[tuple[State, ...], Meta(max_length=MOST_UNDOS)] = ()  # The same.
    gesture: str | None = None  # Edits in a row with one gesture are one step of the history.

    @property
    def wants_examples(self) -> bool:
        """Whether it is as it began, and has too few shapes to mix."""
        return not (self.past or self.future) and len(self.state.shelf) < 2

    @property
    def files(self) -> set[str]:
        return {each.file for state in (*self.past, self.state, *self.future) for each in state.contents}

    def edited(self, state: State, gesture: str | None = None) -> "Design":
        state = replace(state, sources={id: each for id, each in state.sources.items() if id in state.used})
        if state == self.state:
            return self
        goes_on = gesture is not None and gesture == self.gesture
        past = self.past if goes_on else (*self.past, self.state)[-MOST_UNDOS:]
        return replace(self, state=state, past=past, future=(), gesture=gesture)

    def undone(self) -> "Design":
        if not self.past:
            return self
        future = (*self.future, self.state)
        return replace(self, state=self.past[-1], past=self.past[:-1], future=future, gesture=None)

    def redone(self) -> "Design":
        if not self.future:
            return self
        past = (*self.past, self.state)
        return replace(self, state=self.future[-1], past=past, future=self.future[:-1], gesture=None)


class _Version(msgspec.Struct):
    format: int


def decode_design(data: bytes) -> Design:
    """The caller names the file."""
    try:
        found = msgspec.json.decode(data, type=_Version).format
        if found == FORMAT_VERSION:
            return msgspec.json.decode(data, type=Design)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"is damaged: {error}") from error
    raise InputError(f"is in format {found}, and this release reads format {FORMAT_VERSION}; upgrade dc_tf")
