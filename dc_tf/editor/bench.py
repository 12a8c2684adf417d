"""Builds a design's states with `editing`, and adds shapes to them."""

import contextlib
import functools
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from dc_tf.editing.assembly import Assembly
from dc_tf.editing.decomposition import decode
from dc_tf.editing.inventing import decode_redrawn, paint_to_match
from dc_tf.editing.mixing import codes_of, mix
from dc_tf.editor import sources
from dc_tf.editor.design import (
    FORMAT_VERSION,
    MOST_SHAPES,
    Decoded,
    Design,
    Nudge,
    Pick,
    Picture,
    Source,
    State,
)
from dc_tf.editor.library import FIRST_EXAMPLES, Library
from dc_tf.editor.storage import Folder, Store, new_id
from dc_tf.errors import InputError

if TYPE_CHECKING:
    from dc_tf.models.part_model import PartModel

_LARGE = 100_000  # Vertices of a shape.
_Choice = tuple[tuple[str, Assembly], ...]


class Bench:
    """A design as one request found it. Methods that take a state return a new one, and save none."""

    def __init__(self, library: Library, folder: Folder, design: Design | None = None) -> None:
        self.library, self.folder, self.design = library, folder, design or folder.read()

    @property
    def state(self) -> State:
        return self.design.state

    @functools.cached_property
    def model(self) -> "PartModel | None":
        model = self.library.model(self.design.category)
        return model if model and model.part_names == self.design.part_names else None

    def prepare_shelf(self) -> None:
        """Works out now what fits will ask of its shapes, which remember it."""
        for id in self.state.shelf:
            self.open(self.state.sources[id]).prepare()

    def prepare_model(self) -> None:
        """Waits for TensorFlow, and then gives a new design its examples."""
        self.library.trace(self.design.category)
        if self.first_examples():
            for name in self.first_examples():
                self.library.example(self.design.category, name)
            with editing(self.library, self.folder) as bench:  # The user may have gone on meanwhile.
                bench.save(bench.with_first_examples())

    def first_examples(self) -> list[str]:
        """Those that a new design is still to get."""
        is_wanted = self.model is not None and self.design.wants_examples
        return self.library.example_names(self.design.category)[: FIRST_EXAMPLES * is_wanted]

    def with_first_examples(self) -> Design:
        """That is no step of the history."""
        return replace(
            self.design, state=functools.reduce(self.with_example, self.first_examples(), self.state)
        )

    def save(self, design: Design) -> None:
        design = replace(design, state=replace(design.state, decoded=self._decoded(design.state)))
        if design != self.design:
            self.folder.write(design, self.design)
            self.design = design

    def checked(self, state: State, gesture: str | None = None) -> Design:
        """The design with a new state, if that can be built."""
        if state.host is not None:
            self.built(state)
        return self.design.edited(state, gesture)

    def open(self, source: Source) -> Assembly:
        return sources.opened(self.folder, source, self.design.part_names, self.model)

    def part_names(self, state: State) -> list[str]:
        """The model's, then any others that its shapes have."""
        own = [name for source in state.sources.values() for name in self.open(source).parts]
        return list(dict.fromkeys((*self.design.part_names, *own)))

    def choice(self, state: State) -> dict[str, Assembly]:
        """The shape that gives each part that the result has."""
        donors = {part: state.pick(part).donor for part in self.part_names(state)}
        shapes = {part: self.open(state.sources[id]) for part, id in donors.items() if id}
        return {part: shape for part, shape in shapes.items() if part in shape.parts}

    def hosts(self, state: State) -> list[str]:
        """The shapes that could be the host, the present one first."""
        givers = [state.host, *(state.pick(part).donor for part in self.choice(state))]
        return [id for id in dict.fromkeys(givers) if id and state.sources[id].kind != "drawn"]

    def fitted(self, state: State) -> Assembly:
        """Before the nudges, so that dragging a part refits nothing."""
        host, choice = self._host(state), self.choice(state)
        if not choice:
            raise InputError("that would leave no part")
        if state.geometry == "decoded":
            if state.decoded and state.decoded.recipe == self._recipe(state):
                return self.open(state.decoded.source)
            self.drawable(list(choice))
        mixed = _mixed_large if any(map(is_large, choice.values())) else _mixed_small
        return mixed(tuple(choice.items()), state.geometry, host, state.match_materials)

    def built(self, state: State) -> Assembly:
        """What is shown and downloaded."""
        return _finished(self.fitted(state), tuple(state.nudges.items()), state.height)

    def rehosted(self, state: State) -> State:
        return state.rehosted(list(self.choice(state)))

    def whole(self, state: State, id: str) -> State:
        """With every part from one shape, which becomes the host."""
        shape = self.open(state.sources[id])
        picks = {part: Pick(id if part in shape.parts else None) for part in (*state.picks, *shape.parts)}
        return replace(state.with_picks(picks), host=id)

    def with_shape(self, state: State, shape: Assembly, name: str, kind: str = "own") -> State:
        """With one more on the shelf, at its end. The first becomes your shape."""
        self.check_room(state)
        id, source = new_id(), sources.stored(self.folder, shape, state.free_name(name), kind)
        self.open(source)
        state = state.with_source(id, source)
        return replace(state if state.host else self.whole(state, id), shelf=(*state.shelf, id))

    def with_example(self, state: State, name: str) -> State:
        return self.with_shape(state, self.library.example(self.design.category, name), name, "example")

    def with_picture(self, state: State, data: bytes, name: str) -> State:
        self.check_room(state)
        picture = Picture(state.free_name(name), self.folder.add_file(data, ".image"))
        return replace(state, pictures={**state.pictures, new_id(): picture})

    def with_new_version(self, state: State, id: str, source: Source) -> State:
        """With a shape split anew. If it gives parts, it also gives its new ones, where none is in use."""
        choice, old = self.choice(state), self.open(state.sources[id])
        new = [part for part in self.open(source).parts if part not in old.parts and part not in choice]
        gives = any(shape is old for shape in choice.values())
        return state.with_source(id, source).with_picks(dict.fromkeys(new if gives else (), Pick(id)))

    def check_room(self, state: State, count: int = 1) -> None:
        if len(state.shelf) + len(state.pictures) + count > MOST_SHAPES:
            raise InputError(f"the shelf is full at {MOST_SHAPES}, with no room for {count} more; close some")

    def drawable(self, parts: Sequence[str]) -> list[str]:
        """Those of the parts that the model knows, if any."""
        if self.model is None and self.design.category:
            raise InputError(f"this needs the design's {self.design.category} model; start with its --model")
        known = [part for part in parts if part in self.design.part_names]
        if not known:
            raise InputError(f"no model can draw a {parts[0]}")
        self.library.trace(self.design.category)
        return known

    def redrawn(self, state: State, parts: Sequence[str], seed: int) -> Assembly:
        """One part drawn from the prior to suit the others, or all of them."""
        return _redrawn(tuple(self.choice(state).items()), self._host(state), tuple(parts), seed)

    def blended(self, state: State, starts: Mapping[str, str | None], end: str, share: float) -> Assembly:
        """Each of the parts `share` of the way from its start to the shape `end`."""
        others = {part: shape for part, shape in self.choice(state).items() if part not in starts}
        ends = []
        for ids in (starts, dict.fromkeys(starts, end)):
            shapes = {part: self.open(state.sources[id]) for part, id in ids.items() if id}
            ends.append(tuple((others | {part: s for part, s in shapes.items() if part in s.parts}).items()))
        return _blended(ends[0], ends[1], self._host(state), tuple(starts), share)

    def keep_drawn(self, state: State, drawn: Assembly, name: str) -> tuple[State, str]:
        id = new_id()
        return state.with_source(id, sources.stored(self.folder, drawn, name, "drawn")), id

    def _decoded(self, state: State) -> Decoded | None:
        with contextlib.suppress(InputError):  # Undo may lead to a state that cannot be built.
            if state.geometry == "decoded":
                if state.decoded and state.decoded.recipe == self._recipe(state):
                    return state.decoded
                source = sources.stored(self.folder, self.fitted(state), "a decoded shape", "drawn")
                return Decoded(self._recipe(state), source)
        return None

    def _recipe(self, state: State) -> str:
        givers = [(part, state.sources[state.pick(part).donor or ""]) for part in self.choice(state)]
        return hashlib.sha256(msgspec.json.encode([state.sources[state.host or ""], givers])).hexdigest()[:32]

    def _host(self, state: State) -> Assembly:
        if state.host is None:
            coming = ", or wait a moment for examples" * bool(self.first_examples())
            raise InputError(f"there is no shape yet; drop one on the page{coming}")
        return self.open(state.sources[state.host])


@contextlib.contextmanager
def editing(library: Library, folder: Folder) -> Iterator[Bench]:
    """A bench that no other request changes meanwhile."""
    with folder.lock:
        yield Bench(library, folder)


def start_design(
    store: Store, library: Library, category: str | None, shapes: Sequence[tuple[str, Assembly]] = ()
) -> Folder:
    """A new design of the named shapes. Fewer than two leave nothing to mix, so examples join them.

    Examples that the model must first draw come later, with `Bench.prepare_model`.
    """
    title = shapes[0][0].rpartition(".")[0] or shapes[0][0] if shapes else f"New {category or 'design'}"
    design = _blank(store, library, category, title)
    with store.drafting() as draft:
        bench, state = Bench(library, draft, design), State()
        for name, shape in shapes:
            state = bench.with_shape(state, shape, name)
        bench.design = replace(design, state=state)
        draft.write(bench.with_first_examples() if library.has_examples_at_hand(category) else bench.design)
    return store.folder(draft.id)


def empty_design(store: Store, library: Library, category: str | None, title: str) -> Folder:
    with store.drafting() as draft:
        draft.write(_blank(store, library, category, title))
    return store.folder(draft.id)


def is_large(shape: Assembly) -> bool:
    """Few results of such shapes are remembered, so few are worked out ahead."""
    return sum(len(patch.vertices) for patch in shape.patches) > _LARGE


def _blank(store: Store, library: Library, category: str | None, title: str) -> Design:
    model = library.model(category)
    if category is not None and model is None:
        raise InputError(f"there is no model of {category} shapes")
    return Design(FORMAT_VERSION, store.free_title(title), category, model.part_names if model else ())


def _known(choice: Mapping[str, Assembly], host: Assembly) -> dict[str, Assembly]:
    return {part: shape for part, shape in choice.items() if part in host.needed_model().part_names}


def _painted(drawn: Assembly, choice: Mapping[str, Assembly], parts: Sequence[str]) -> Assembly:
    """In the colour of what it replaces, or else of the rest."""
    replaced = [part for part in parts if part in choice] or choice
    paint_to_match([drawn], [patch for part in replaced for patch in choice[part].parts[part]])
    return drawn


@functools.lru_cache(2)
def _redrawn(choice: _Choice, host: Assembly, parts: tuple[str, ...], seed: int) -> Assembly:
    if len(parts) == 1:
        (drawn,) = decode_redrawn(codes_of(_known(dict(choice), host), host), parts[0], 1, seed, host)
    else:
        (drawn,) = decode(host.needed_model(), host.needed_model().sample(1, seed), host)
    return _painted(drawn, dict(choice), parts)


@functools.lru_cache(24)  # Every stop of the slider.
def _blended(start: _Choice, end: _Choice, host: Assembly, parts: tuple[str, ...], share: float) -> Assembly:
    model, (a, b) = host.needed_model(), (codes_of(_known(dict(each), host), host) for each in (start, end))
    (drawn,) = decode(model, model.blend(a[None], b[None], share), host)
    return _painted(drawn, dict(start), parts)


def _mixed(choice: _Choice, geometry: str, host: Assembly, match: bool) -> Assembly:
    return mix(dict(choice), geometry, host, match)


_mixed_large, _mixed_small = functools.lru_cache(8)(_mixed), functools.lru_cache(48)(_mixed)


@functools.lru_cache(8)
def _finished(shape: Assembly, nudges: tuple[tuple[str, Nudge], ...], height: float | None) -> Assembly:
    for part, nudge in nudges:
        if part in shape.parts:
            shape = shape.moved(part, nudge.shift, nudge.scale)
    return shape if height is None else shape.scaled(height)
