"""What the page can ask for. Each edit is the JSON that it sends, and knows how to make the next state."""

import typing
from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from dc_tf.editor.bench import Bench
from dc_tf.editor.design import (
    Correction,
    Design,
    Geometry,
    Height,
    Id,
    Nudge,
    PartName,
    Pick,
    Scale,
    Share,
    Shift,
    State,
    Title,
)
from dc_tf.errors import InputError, printable

Parts = Annotated[list[PartName], msgspec.Meta(min_length=1)]
Axis = Literal[0, 1, 2]


class Edit(msgspec.Struct, kw_only=True, tag_field="type"):
    gesture: str | None = None

    def made(self, bench: Bench) -> Design:
        """The design after this edit. If the result cannot be built, it raises InputError."""
        return bench.checked(self.apply(bench.state, bench), self.gesture)

    def apply(self, state: State, bench: Bench) -> State:
        raise NotImplementedError


class Undo(Edit, tag="undo"):
    def made(self, bench: Bench) -> Design:
        return bench.design.undone()


class Redo(Edit, tag="redo"):
    def made(self, bench: Bench) -> Design:
        return bench.design.redone()


class Rename(Edit, tag="rename"):
    title: Title

    def made(self, bench: Bench) -> Design:
        return replace(bench.design, title=self.title)


class Take(Edit, tag="take"):
    """Uses one part of a shape on the shelf, or starts again from all of it."""

    shape: Id
    part: PartName | None = None

    def apply(self, state: State, bench: Bench) -> State:
        source = state.on_shelf(self.shape)
        if self.part is None:
            return bench.whole(state, self.shape)
        if self.part not in bench.open(source).parts:
            raise InputError(f"{source.name} has no {self.part}")
        if state.pick(self.part).donor == self.shape:
            return state
        return bench.rehosted(state.with_picks({self.part: Pick(self.shape)}))


class Remove(Edit, tag="remove"):
    parts: Parts

    def apply(self, state: State, bench: Bench) -> State:
        return bench.rehosted(state.with_picks(dict.fromkeys(self.parts, Pick())))


class Redraw(Edit, tag="redraw"):
    parts: Parts
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**31)]

    def apply(self, state: State, bench: Bench) -> State:
        parts = bench.drawable(self.parts)
        state, drawn = bench.keep_drawn(state, bench.redrawn(state, parts, self.seed), "drawn by the model")
        return state.with_picks(dict.fromkeys(parts, Pick(drawn)))


class Blend(Edit, tag="blend"):
    """The parts `share` of the way to those of a shape. At 0 and 1 they are their sources' own geometry.

    It goes on with a blend only if all the parts are in that one. Otherwise it starts from what they are now.
    """

    parts: Parts
    shape: Id
    share: Share

    def apply(self, state: State, bench: Bench) -> State:
        end = state.on_shelf(self.shape)
        picks = {part: state.pick(part) for part in bench.drawable(self.parts)}
        blends = {(pick.end, pick.share) for pick in picks.values()}
        goes_on = len(blends) == 1 and blends.pop()[0] == self.shape
        starts = {part: pick.start if goes_on else pick.donor for part, pick in picks.items()}
        if self.share == 0:
            new = {part: Pick(start) for part, start in starts.items()} if goes_on else {}
            return state.with_picks(new, keep_nudges=True)
        donor = self.shape
        if self.share < 1:
            drawn = bench.blended(state, starts, self.shape, self.share)
            names = {state.sources[start].name if start else "none" for start in starts.values()}
            first = names.pop() if len(names) == 1 else "a mix"
            first = "a blend" if "% from " in first else first
            state, donor = bench.keep_drawn(state, drawn, f"{self.share:.0%} from {first} to {end.name}")
        new = {part: Pick(donor, start, self.shape, self.share) for part, start in starts.items()}
        return state.with_picks(new, keep_nudges=True)


class Move(Edit, tag="move"):
    part: PartName
    axis: Axis
    shift: Shift

    def apply(self, state: State, bench: Bench) -> State:
        return _nudged(state, bench, self.part, "shift", self.axis, self.shift)


class Stretch(Edit, tag="scale"):
    part: PartName
    axis: Axis
    scale: Scale

    def apply(self, state: State, bench: Bench) -> State:
        return _nudged(state, bench, self.part, "scale", self.axis, self.scale)


class PutBack(Edit, tag="put_back"):
    parts: Parts

    def apply(self, state: State, bench: Bench) -> State:
        return replace(state, nudges={part: n for part, n in state.nudges.items() if part not in self.parts})


class SetHost(Edit, tag="host"):
    shape: Id

    def apply(self, state: State, bench: Bench) -> State:
        if self.shape not in bench.hosts(state):
            raise InputError("only a shape that gives a part can be the host")
        return replace(state, host=self.shape)


class SetGeometry(Edit, tag="geometry"):
    geometry: Geometry

    def apply(self, state: State, bench: Bench) -> State:
        return replace(state, geometry=self.geometry)


class SetMaterials(Edit, tag="materials"):
    match: bool

    def apply(self, state: State, bench: Bench) -> State:
        return replace(state, match_materials=self.match)


class SetHeight(Edit, tag="height"):
    height: Height | None

    def apply(self, state: State, bench: Bench) -> State:
        return replace(state, height=self.height)


class SetSolid(Edit, tag="solid"):
    solid: bool

    def apply(self, state: State, bench: Bench) -> State:
        return replace(state, solid=self.solid)


class AddExample(Edit, tag="example"):
    name: str

    def apply(self, state: State, bench: Bench) -> State:
        return bench.with_example(state, self.name)


class Close(Edit, tag="close"):
    """Takes a shape or a picture off the shelf. The design keeps the parts that it has of it."""

    shape: Id

    def apply(self, state: State, bench: Bench) -> State:
        pictures = {id: picture for id, picture in state.pictures.items() if id != self.shape}
        return replace(state, shelf=tuple(id for id in state.shelf if id != self.shape), pictures=pictures)


class Correct(Edit, tag="correct"):
    shape: Id
    correction: Correction

    def apply(self, state: State, bench: Bench) -> State:
        source, part = state.on_shelf(self.shape), self.correction.to
        if printable(part) != part or part != part.strip():
            raise InputError(f"{part!r} cannot be a part's name")
        corrected = replace(source, corrections=(*source.corrections, self.correction))
        return bench.with_new_version(state, self.shape, corrected)


def _nudged(state: State, bench: Bench, part: str, field: str, axis: int, value: float) -> State:
    if part not in bench.fitted(state).parts:
        raise InputError(f"there is no {part} to move")
    nudge = state.nudges.get(part, Nudge())
    values = tuple(value if index == axis else old for index, old in enumerate(getattr(nudge, field)))
    nudges = {**state.nudges, part: replace(nudge, **{field: values})}
    return replace(state, nudges={part: nudge for part, nudge in nudges.items() if nudge != Nudge()})


decode_edit = msgspec.json.Decoder(typing.Union[tuple(Edit.__subclasses__())]).decode  # noqa: UP007
