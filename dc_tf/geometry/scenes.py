"""From a file's geometry to the one object that is worked on, its pose, and the words that say so."""

import dataclasses
import itertools

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.elements import Elements, mask_of, select
from dc_tf.geometry.frames import Frame, poses_with
from dc_tf.geometry.judges import Judge
from dc_tf.geometry.patches import box_around
from dc_tf.geometry.posing import Verdict, find_pose
from dc_tf.geometry.shape import Grid, Mesh, Points, Shape
from dc_tf.geometry.survey import FLOOR, Survey, Thing, members_of
from dc_tf.geometry.voxelising import fill_from_floor, voxelise

_Z_UP = (".stl", ".3mf")
_MOST_LISTED = 12
_LEAST_SHARE = 0.1  # Of the largest object's surface. A mere bit of a file is not taken unasked.
_MANY_POINTS = 50  # Beside triangles. Fewer are no part.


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
    is_cut_off: bool  # Whether it was one surface with a floor, and so may have no underside.

    def solid(self, resolution: int) -> tuple[Frame, np.ndarray]:
        """Its frame, and its bool grid [R, R, R] in the project's frame."""
        frame = Frame.around(self.shape, self.verdict.pose, resolution)
        grid = voxelise(self.shape, frame, resolution)
        return frame, fill_from_floor(grid, isinstance(self.shape, Points)) if self.is_cut_off else grid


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
      any_kind: Whether an object of another category could be meant, beside one that the judge expects.

    Raises:
      SeveralObjects: If it takes a choice.
    """
    allowed, pick = poses_with(up, front), parse_pick(pick)
    own_up = "+z" if shape.suffix in _Z_UP else "+y"
    ups = [poses_with(axis)[0].rotation[1] for axis in ([up] if up else dict.fromkeys([own_up, "+y", "+z"]))]
    whole = Elements.of(shape)
    if isinstance(shape, Mesh) and shape.points is not None and len(shape.points.positions) >= _MANY_POINTS:
        # Some of its parts are clouds, as after a swap with a scan, so its faces alone say little.
        cloud = Points(np.r_[whole.sample(12_000)[0], shape.points.positions])
        verdict = find_pose(Elements.of(cloud), judge, allowed, own_up)
        return Subject(shape, mask_of(shape, whole), verdict, "", [verdict.describe(up, front)], False)
    survey = Survey(whole, lambda elements: find_pose(elements, judge, allowed, own_up), ups)
    things = [survey.thing(whole)] if pick == "all" else survey.things()
    things.sort(key=lambda thing: thing.elements.ids[0])
    if as_one and pick is None:
        things = [survey.together(things)]
    chosen = _choose(shape, things, pick, None if any_kind else judge)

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
    floors = [elements for thing in things for kind, elements in thing.aside if kind == FLOOR]
    is_cut_off = any(_are_joined(whole, floor, chosen.elements) for floor in floors)
    return Subject(
        shape if pick == "all" else select(shape, kept), kept, chosen.verdict, words, remarks, is_cut_off
    )


def parse_pick(pick: int | str | None) -> int | str | None:
    """None, "all" or a number from 1, as typed or not."""
    word = str(pick).strip().lower()
    if pick is None or word in ("", "auto", "all"):
        return "all" if word == "all" else None
    if not (word.isdecimal() and len(word) < 10 and int(word)):
        raise InputError(f"--object must be a number from 1, all or auto, not {pick!r}")
    return int(word)


def _are_joined(whole: Elements, a: Elements, b: Elements) -> bool:
    return not whole.is_mesh or bool(np.isin(whole.components[a.ids], whole.components[b.ids]).any())


def _choose(shape: Shape, things: list[Thing], pick: int | str | None, judge: Judge | None) -> Thing:
    if isinstance(pick, int) and pick <= len(things):
        return things[pick - 1]
    if len(things) == 1:
        if isinstance(pick, int):
            raise InputError(f"holds one object, so there is no object {pick}")
        return things[0]
    if judge and not pick:
        least = _LEAST_SHARE * max(thing.elements.weights.sum() for thing in things)
        expected = (thing for thing in members_of(things) if judge.expects(thing.verdict.category))
        if (
            len(members := list(itertools.islice(expected, 2))) == 1
            and members[0].elements.weights.sum() > least
        ):
            return members[0]
    kinds = {thing: f", {with_article(thing.verdict.category)}" for thing in members_of(things)}
    lines = tuple(_describe(shape, thing.elements) + kinds.get(thing, "") for thing in things)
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
    if isinstance(shape, Mesh):
        mask = mask_of(shape, elements)
        paths = [piece.path for piece in shape.pieces if mask[piece.face_ids].any()]
        others = {step for piece in shape.pieces if not mask[piece.face_ids].all() for step in piece.path}
        name = next((f"{step[:40]!r}, " for step in paths[0] if step and step not in others), "")
    return f"{name}{' × '.join(sides)} at ({', '.join(centre)})"


def with_article(category: str) -> str:
    return f"{'an' if category.startswith(tuple('aeiou')) else 'a'} {category}"


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (int(count) != 1)}"
