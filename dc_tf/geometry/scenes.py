"""Finds the objects in a file and their poses, and sets aside what only surrounds them."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry import scenery
from dc_tf.geometry.elements import Elements, mask_of, select
from dc_tf.geometry.frames import poses_with
from dc_tf.geometry.islands import gap_between, halves, islands, share_within
from dc_tf.geometry.patches import box_around
from dc_tf.geometry.posing import Judge, Verdict, find_pose
from dc_tf.geometry.scenery import Suspect
from dc_tf.geometry.shape import Grid, Points, Shape

_Z_UP = (".stl", ".3mf")
_MOST_JUDGED, _MOST_LISTED = 12, 12
_LOOSE = 0.15  # The widest gap within one object, over its size. Up and down, it is twice that.
_SURE = 3.0  # A membership that outweighs what geometry says.
_CLEAR_GAIN = 2.0  # In membership, before a suspect that might belong to the shape is set aside.


class SeveralObjects(InputError):
    """A file holds more than one object. `objects` describes each in a line."""

    def __init__(self, message: str, objects: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.objects = objects


@dataclasses.dataclass(frozen=True, eq=False)
class Subject:
    """The one object of a file that is worked on."""

    shape: Shape
    kept: np.ndarray  # bool, for each of the file's faces, points or voxels: whether `shape` has it.
    verdict: Verdict
    aside: str  # What was set aside, in words.
    remarks: list[str]  # For the user: the pose, and all else that was decided.


def find_subject(
    shape: Shape,
    judge: Judge | None,
    up: str | None = None,
    front: str | None = None,
    pick: int | str | None = None,
    as_one: bool = False,
    any_kind: bool = False,
) -> Subject:
    """The object in a file, and its pose.

    Args:
      judge: Without one, only what is surely scenery is set aside, and the file's own axes are kept.
      up, front: The axes that the user gave.
      pick: Which of several objects, from 1 in the file's order, or "all" for the whole file as it is.
      as_one: Unless one is picked, take all the objects together.
      any_kind: Whether an object of another category could be meant, beside one of the judge's.

    Raises:
      SeveralObjects: If it takes a choice.
    """
    allowed, pick = poses_with(up, front), parse_pick(pick)
    own_up = "+z" if shape.files and shape.files[0].suffix.lower() in _Z_UP else "+y"
    ups = [poses_with(axis)[0].rotation[1] for axis in ([up] if up else dict.fromkeys([own_up, "+y", "+z"]))]
    whole = Elements.of(shape)
    survey = _Survey(whole, lambda elements: find_pose(elements, judge, allowed, own_up), ups)
    things = [survey.thing(whole)] if pick == "all" else survey.things()
    things.sort(key=lambda thing: thing.elements.ids[0])
    if as_one and pick is None:
        things = [survey.together(things)]
    chosen = _choose(shape, things, pick, any_kind)

    unit = {Grid: "voxel", Points: "point"}.get(type(shape), "face")
    others = [thing.elements for thing in things if thing is not chosen]
    aside = list(dict.fromkeys(kind for thing in things for kind, _ in thing.aside))
    if others:
        aside.append(_counted(len(others), "other object"))
    known = [chosen.elements, *others, *(elements for thing in things for _, elements in thing.aside)]
    if not (is_known := whole.among(*known)).all():
        aside.append(_counted(mask_of(shape, whole[~is_known]).sum(), f"stray {unit}"))
    words = " and ".join(filter(None, (", ".join(aside[:-1]), *aside[-1:])))
    remarks = [chosen.verdict.describe(up, front), *([f"set aside {words}"] if aside else [])]
    if chosen.verdict.rival:
        remarks.append(f"it looks more like {chosen.verdict.rival}")
    if others:
        remarks.append(f"took object {things.index(chosen) + 1} of {len(things)} (--object chooses)")
    kept = mask_of(shape, chosen.elements)
    return Subject(select(shape, kept), kept, chosen.verdict, words, remarks)


def parse_pick(pick: int | str | None) -> int | str | None:
    """None, "all" or a number from 1, as typed or not."""
    word = str(pick).strip().lower()
    if pick is None or word in ("", "auto", "all"):
        return "all" if word == "all" else None
    if not (word.isdecimal() and len(word) < 10 and int(word)):
        raise InputError(f"--object must be a number from 1, all or auto, not {pick!r}")
    return int(word)


@dataclasses.dataclass(eq=False)
class _Thing:
    """An object. It is judged only if that decides something."""

    elements: Elements
    judge: Callable[[Elements], Verdict]
    aside: list[tuple[str, Elements]] = dataclasses.field(default_factory=list)

    @functools.cached_property
    def verdict(self) -> Verdict:
        return self.judge(self.elements)


@dataclasses.dataclass(frozen=True)
class _Survey:
    whole: Elements
    judge: Callable[[Elements], Verdict]
    ups: list[np.ndarray]  # The directions that may be up where no pose was found, likeliest first.

    def thing(self, elements: Elements) -> _Thing:
        return _Thing(elements, self.judge)

    def together(self, things: list[_Thing]) -> _Thing:
        if len(things) == 1:
            return things[0]
        elements = self.whole[self.whole.among(*(thing.elements for thing in things))]
        return _Thing(elements, self.judge, [entry for thing in things for entry in thing.aside])

    def things(self) -> list[_Thing]:
        """Scenery goes if that leaves a shape of the category, or if there is none and it is beyond doubt."""
        plain = functools.cache(lambda: self._things_in(self.whole))
        fallback = None
        for suspects, rest in scenery.peelings(self.whole):
            narrow = [suspect for suspect in suspects if suspect.width < 0.9 * rest.size]
            whole = plain()[0] if narrow else None
            if (
                whole
                and whole.verdict.is_member
                and not all(_is_below(s, self._ups_of(whole)) for s in narrow)
            ):
                continue  # Such as a chair's own back.
            things = self._things_in(rest)
            member = next(_members(things), None)
            ups = self._ups_of(member or things[0])
            things[0].aside[:0] = [
                ("a floor" if _is_below(s, ups) else "a backdrop", s.elements) for s in suspects
            ]
            if member and _surround_a_member(suspects, member, lambda: plain()[0]):
                return things
            if not member and _are_beyond_doubt(suspects, rest, ups):
                fallback = fallback or things
        return fallback if fallback and (plain()[0].verdict.membership or 0) < _SURE else plain()

    def _things_in(self, elements: Elements) -> list[_Thing]:
        """Islands that are loose parts of one object come back as one."""
        things = [self._without_shadows(self.thing(island)) for island in islands(elements)]
        things[:1] = self._parted(things[0], 2)
        if len(things) == 1:
            return things
        members = list(itertools.islice(_members(things), 1))
        groups = [[thing] for thing in members]
        up = members[0].verdict.pose.rotation[1] if members else self.ups[0]
        if not members and (whole := self.together(things)).verdict.is_member and _are_near(things):
            return [whole]
        for thing in (thing for thing in things if thing not in members):
            group = next((group for group in groups if _is_part_of(thing, group, up)), None)
            groups.append([thing]) if group is None else group.append(thing)
        return [self.together(group) for group in groups]

    def _without_shadows(self, thing: _Thing) -> _Thing:
        for suspect, rest in scenery.shadows(thing.elements):
            bare = self._without_shadows(
                _Thing(rest, self.judge, [*thing.aside, ("a shadow plane", suspect.elements)])
            )
            if _is_below(suspect, self._ups_of(bare)) and (
                bare.verdict.is_member or not thing.verdict.is_member
            ):
                return bare
        return thing

    def _parted(self, thing: _Thing, depth: int) -> list[_Thing]:
        """The shapes of the category that touch each other to make this thing, or else the thing."""
        verdict, found = thing.verdict, list[_Thing]()
        if depth and verdict.membership is not None:
            for half in halves(thing.elements, verdict.pose.rotation[1] if verdict.is_member else None):
                found += self._parted(self.thing(half), depth - 1)
                if any((one.verdict.membership or 0) < max(verdict.membership, _SURE) for one in found):
                    return [thing]
        if found:
            found[0].aside += thing.aside
        return found or [thing]

    def _ups_of(self, thing: _Thing) -> list[np.ndarray]:
        return [thing.verdict.pose.rotation[1]] if thing.verdict.is_member else self.ups


def _surround_a_member(suspects: list[Suspect], member: _Thing, unpeeled: Callable[[], _Thing]) -> bool:
    """Whether suspects are scenery, given a shape of the category among the rest.

    A floor or a wall is wider than what stands there. A narrower plate, which might be a base, is a floor
    only if the pose finder likes the shape clearly better without it.
    """
    up, size = member.verdict.pose.rotation[1], member.elements.size
    has_floor = any(_is_below(suspect, [up]) for suspect in suspects)

    def is_better() -> bool:
        return (member.verdict.membership or 0) - (unpeeled().verdict.membership or 0) > _CLEAR_GAIN

    def is_scenery(suspect: Suspect) -> bool:
        breadth = suspect.width / size
        if _is_below(suspect, [up]):
            return suspect.is_sheet or breadth > 0.9 or is_better()
        if suspect.normal is not None and suspect.normal @ up < -0.7:
            return has_floor and breadth > 1.2
        return breadth > 2 or (breadth > 1.2 and (has_floor or is_better()))

    return all(map(is_scenery, suspects))


def _are_beyond_doubt(suspects: list[Suspect], rest: Elements, ups: list[np.ndarray]) -> bool:
    """Whether suspects are scenery, around something of no known kind.

    A cabinet's panels stand around its handle much as a room does around a chair. So thick plates count only
    if the rest stands on one that is level with the file's own up, or on one alone.
    """
    floors = [suspect for suspect in suspects if _is_below(suspect, ups) and _bears(suspect, rest)]
    is_level = any(_is_below(floor, ups[:1]) for floor in floors)
    downs = [-floor.normal for floor in floors if floor.normal is not None] or [-up for up in ups]

    def is_scenery(suspect: Suspect) -> bool:
        breadth = suspect.width / rest.size
        if suspect.normal is None:  # A studio's sweep, or a bare box of a room.
            is_bare = len(suspect.elements) <= min(24, len(rest) / 2)
            return breadth > (1.5 if suspect.is_sheet else 1.8 if is_bare else np.inf)
        if suspect in floors and (suspect.is_sheet or is_level or len(suspects) == 1):
            return breadth > (1 if suspect.is_sheet else 1.1 if is_level else 1.6)
        if _is_below(suspect, downs):  # A ceiling, or a table's top.
            return suspect.is_sheet and breadth > 3
        return breadth > (1.25 if is_level else 1.5 if suspect.is_sheet else np.inf)

    return all(map(is_scenery, suspects))


def _bears(floor: Suspect, rest: Elements) -> bool:
    assert floor.normal is not None
    lowest, level = (
        np.quantile(rest.points @ floor.normal, 0.02),
        (floor.elements.points @ floor.normal).max(),
    )
    return floor.is_sheet or bool(lowest - level < 0.3 * rest.size)


def _members(things: list[_Thing]) -> Iterator[_Thing]:
    heaviest = sorted(things, key=lambda thing: -thing.elements.weights.sum())[:_MOST_JUDGED]
    return (thing for thing in heaviest if thing.verdict.is_member)


def _is_below(suspect: Suspect, ups: list[np.ndarray]) -> bool:
    return suspect.normal is not None and any(suspect.normal @ up > 0.95 for up in ups)


def _are_near(things: list[_Thing]) -> bool:
    reach, islands = (
        _LOOSE * max(t.elements.size for t in things),
        [t.elements for t in things[:_MOST_JUDGED]],
    )
    return all(any(gap_between(a, b) < reach for b in islands if b is not a) for a in islands)


def _is_part_of(thing: _Thing, group: list[_Thing], up: np.ndarray) -> bool:
    """Whether it is just over or under the group, or hangs in the air beside it and is no whole shape."""
    own, size = thing.elements, group[0].elements.size
    gap = min(gap_between(own, other.elements) for other in group[:_MOST_JUDGED]) / size
    points = np.concatenate([other.elements.points for other in group[:_MOST_JUDGED]])
    if (
        gap < 2 * _LOOSE
        and max(share_within(own.points, points, up), share_within(points, own.points, up)) > 0.5
    ):
        return True
    stands = abs((own.points @ up).min() - (points @ up).min()) < 0.08 * size
    return gap < _LOOSE and not stands and not thing.verdict.is_member


def _choose(shape: Shape, things: list[_Thing], pick: int | str | None, any_kind: bool) -> _Thing:
    if isinstance(pick, int) and pick <= len(things):
        return things[pick - 1]
    if len(things) == 1:
        if isinstance(pick, int):
            raise InputError(f"holds one object, so there is no object {pick}")
        return things[0]
    members = [] if any_kind or pick else list(itertools.islice(_members(things), 2))
    if len(members) == 1:
        return members[0]
    lines = tuple(_describe(shape, thing.elements) for thing in things)
    listed = "; ".join(f"{number}: {line}" for number, line in enumerate(lines[:_MOST_LISTED], start=1))
    raise SeveralObjects(
        f"holds {len(lines)} objects ({listed}{'; and more' * (len(lines) > _MOST_LISTED)}); "
        "choose one with --object N (pick=N in Python), or take them as one with --object all",
        lines,
    )


def _describe(shape: Shape, elements: Elements) -> str:
    low, high = box_around(elements.vertices)
    digits = 2 - int(np.floor(np.log10(max((high - low).max(), 1e-30))))
    sides, centre = ([f"{x:.12g}" for x in row.round(digits) + 0.0] for row in (high - low, (low + high) / 2))
    name = ""
    if not isinstance(shape, Grid | Points):
        mask = mask_of(shape, elements)
        paths = [piece.path for piece in shape.pieces if mask[piece.face_ids].any()]
        others = {step for piece in shape.pieces if not mask[piece.face_ids].all() for step in piece.path}
        name = next((f"{step[:40]!r}, " for step in paths[0] if step and step not in others), "")
    return f"{name}{' × '.join(sides)} at ({', '.join(centre)})"


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (int(count) != 1)}"
