"""Labels that the user gives in place of the model's: the file's own names, or one for each face or point."""

import dataclasses
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dc_tf.editing.inputs import OpenedShape
from dc_tf.errors import InputError, printable
from dc_tf.fitting.dividing import Division, divide_as_labelled, with_points
from dc_tf.geometry.shape import Grid, Mesh, Points
from dc_tf.io.label_files import UNLABELLED, label_names, read_label_file
from dc_tf.io.part_names import part_of, parts_of_pieces, words_of

WHOLE = "body"  # The name of a part that nobody named.
_MOST_PARTS = 255


def divide_by(opened: OpenedShape, labels: Any, known: Sequence[str]) -> tuple[Division, list[str]]:
    """The shape's parts, and the names of their labels, which start with the `known` ones.

    Args:
      labels: "named", "whole", or a file or an array of numbers or names.
    """
    shape, names = opened.shape, list(known)
    word = labels if isinstance(labels, str) else None
    if word == "named":
        return _by_names(opened, names)
    if word == "whole":
        own = opened.from_file(opened.kept.astype(np.uint8)) * _number(WHOLE, names)
    else:
        own = opened.from_file(_listed(opened, labels, names))
    if not own.any():
        raise InputError("its labels leave everything out; parts count from 1")
    division = divide_as_labelled(shape, opened.frame, own)
    if isinstance(shape, Mesh) and shape.points is not None:  # Only faces have labels.
        rest = np.full(len(shape.points.positions), np.bincount(own[own > 0]).argmax(), np.uint8)
        division = with_points(division, divide_as_labelled(shape.points, opened.frame, rest))
    return division, names


def _number(name: str, names: list[str]) -> int:
    """A part's label. A new name is added to the list."""
    name = printable(name)  # Bytes of an old code page are no text that a design or a picture can hold.
    folded = [known.casefold() for known in names]
    if name.casefold() not in folded:
        if len(names) == _MOST_PARTS:
            raise InputError(f"has more than {_MOST_PARTS} parts")
        names.append(name)
        return len(names)
    return folded.index(name.casefold()) + 1


def _by_names(opened: OpenedShape, names: list[str]) -> tuple[Division, list[str]]:
    shape, frame = opened.shape, opened.frame
    cloud = shape if isinstance(shape, Points) else getattr(shape, "points", None)
    pieces = shape.pieces if isinstance(shape, Mesh) else ()
    column = (
        np.array([], str) if cloud is None else cloud.columns.get("part", np.full(len(cloud.positions), ""))
    )
    words, of_point = np.unique(column.astype(str), return_inverse=True)
    paths = [*(piece.path for piece in pieces), *((word,) if word else () for word in words.tolist())]
    if not any(paths):
        raise InputError("has no named objects, groups or nodes; name its parts, or use --labels auto")
    parts = _parts_of(paths, names)
    numbers = np.array([_number(part, names) for part, _ in parts], np.uint8)

    points = None if cloud is None else divide_as_labelled(cloud, frame, numbers[len(pieces) :][of_point])
    if not isinstance(shape, Mesh):
        assert points is not None
        return points, names
    labels = np.zeros(len(shape.faces), np.uint8)
    for piece, number in zip(pieces, numbers, strict=False):
        labels[piece.face_ids] = number
    # What named the part names no sub-object of it.
    below = [dataclasses.replace(piece, path=rest) for piece, (_, rest) in zip(pieces, parts, strict=False)]
    division = divide_as_labelled(dataclasses.replace(shape, pieces=tuple(below)), frame, labels)
    return division if points is None else with_points(division, points), names


def _parts_of(paths: list[tuple[str, ...]], known: Sequence[str]) -> list[tuple[str, tuple[str, ...]]]:
    """Each piece's part, which the outermost name that tells pieces apart gives, and the names within it.

    Counters do not count, so `Leg.001` is `leg`. `front_leg` is too, if `leg` is known.
    """
    shared = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))))
    found = []
    for path in paths:
        start = min(shared, max(len(path) - 1, 0))
        place = next((i for i in range(start, len(path)) if part_of(path[i])), start)
        name = "_".join(part_of(path[place]) or words_of(path[place])) if path else ""
        found.append((name or WHOLE, path[place + 1 :]))

    spellings = {"_".join(words_of(name)): name for name in known}
    names, renamed = {name for name, _ in found}, {}
    for name in names:
        try:
            renamed[name] = spellings["_".join(parts_of_pieces([(name,)], list(spellings))[0])]
        except (InputError, KeyError):  # It mentions no known part.
            renamed[name] = name
    return [
        (renamed[name], (name, *rest) if name not in (renamed[name], *spellings) else rest)
        for name, rest in found
    ]


def _listed(opened: OpenedShape, labels: Any, names: list[str]) -> np.ndarray:
    """uint8, for the whole file. Numbers count `names` from 1, and -1 is no part."""
    is_grid = isinstance(opened.shape, Grid)
    unit = "voxels" if is_grid else "points" if isinstance(opened.shape, Points) else "faces"
    source = Path("its labels")
    if isinstance(labels, str | os.PathLike):
        source = Path(labels).expanduser()
        if is_grid:
            from dc_tf.io.reading import read_shape

            labels = getattr(read_shape(source), "values", ())
        else:
            labels = read_label_file(source, {unit: opened.kept.size})
    labels = np.asarray(labels)
    if labels.shape != opened.kept.shape:
        raise InputError(
            f"needs {list(opened.kept.shape)} labels for its {unit}, and got {list(labels.shape)}"
        )

    values, which = np.unique(labels, return_inverse=True)
    words, numbers, listed = label_names(values, source), [], len(names)
    if "0" in words and not is_grid and opened.kept[which == words.index("0")].any():
        _check_counting(words, listed)
    for word in words:
        if word in (UNLABELLED, "0"):
            numbers.append(0)
        elif not word.isdigit():
            numbers.append(_number(word, names))
        elif int(word) > _MOST_PARTS:
            raise InputError(f"has the label {word}, and labels go up to {_MOST_PARTS}")
        else:
            names += [f"part_{number + 1}" for number in range(max(listed, len(names)), int(word))]
            numbers.append(int(word))
    return np.array(numbers, np.uint8)[which].reshape(labels.shape) * (opened.kept if is_grid else True)


def _check_counting(words: list[str], part_count: int) -> None:
    """Labels that have a 0 count from 1 for certain only if they go up to the last part's number."""
    if not part_count or str(part_count) not in words:
        raise InputError(
            "its labels have 0, and parts count from 1; if 0 is a part, add 1 to every label, "
            "and to leave something out, label it -1"
        )
