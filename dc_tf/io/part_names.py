"""From the names that people give groups, nodes, files and labels to one list of parts.

`Airplane_wing_2`, `wing.001` and `Wing` are all the part `wing`. A name is handled as a tuple of words.
"""

import collections
import itertools
import re
import unicodedata
from collections.abc import Sequence

from dc_tf.errors import InputError

Words = tuple[str, ...]
MAX_PARTS = 255  # Labels are uint8.
# What exporters call a thing that nobody named.
_FILLERS = {"cube", "default", "geometry", "mesh", "node", "none", "null", "object", "primitive"}
_PRIMITIVES = {"box", "circle", "cone", "curve", "cylinder", "line", "plane", "rectangle", "sphere", "torus"}
_NUMBERED = {"class", "group", "label", "part", "seg", "segment"}  # Here the number is the name.


def words_of(name: str) -> Words:
    """Lower-case words and numbers: `frontLeg.01` is ("front", "leg", "1")."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    words = re.findall(r"(?:[a-z]|[^\x00-\x7f\s])+|[0-9]+", spaced.lower())
    return tuple(word.lstrip("0") or "0" if word.isdigit() else word for word in words)


def part_of(name: str) -> Words:
    """A name less its counters and fillers. It is empty if nothing else is there.

    The number stays in `3` and `Segment_3.001`, which are both ("part", "3").
    """
    words = words_of(name)
    if len(words) == 1 and words[0].isdigit():
        return ("part", *words)
    while words and (words[-1].isdigit() or words[-1] in _FILLERS):
        if words[-1].isdigit() and words[-2:-1] and words[-2] in _NUMBERED:
            return (*words[:-2], "part", words[-1])
        words = words[:-1]
    return words


def parts_of_pieces(paths: Sequence[tuple[str, ...]], listed: Sequence[str] = ()) -> list[Words]:
    """The part of each piece of one shape, given its names from the outermost to its own.

    It is the outermost name that tells pieces apart, so `chair/legs/front` is `legs`. With `listed`
    parts, it is the one that the innermost name mentions.
    """
    if listed:
        return [_listed_part(path, listed) for path in paths]
    common = len(_shared_start(paths))
    owners = set(paths)  # A node with triangles of its own is a part, not a group of its children.
    parts = []
    for path in paths:
        names = [part_of(name) for name in path]
        groups = [names[i] for i in range(common, len(path) - 1) if path[: i + 1] not in owners]
        parts.append(next(filter(None, [*groups, *reversed(names)]), ()))
    shared = _shared_start(parts)
    return [_number_or_name(part, shared) for part in parts]


def are_primitives(parts: Sequence[Words]) -> bool:
    """Whether parts are named for how they were modelled, as `Box001` and `pCylinder2` are."""
    return all(part[-1] in _PRIMITIVES for part in parts)


def name_parts(shapes: Sequence[Sequence[Words]], listed: Sequence[str] = ()) -> dict[Words, str]:
    """The final name of every part that the shapes have, in the data set's order of parts."""
    found = sorted({part for parts in shapes for part in parts}, key=_natural)
    if listed:
        return _listed_names(found, listed)
    # What starts all the names of some shape is the name of the category or of the shape.
    prefixes = {_shared_start([part[:-1] for part in parts]) for parts in shapes} - {("part",)}
    short = {part: part[max(_lead(part, prefix) for prefix in {(), *prefixes}) :] for part in found}
    names = {part: "_".join(short[part]) for part in sorted(found, key=lambda part: _natural(short[part]))}

    users = collections.Counter(name for parts in shapes for name in {names[part] for part in parts})
    lone = [name for name, count in users.items() if count == 1]
    if 2 * len(lone) > len(users):
        raise InputError(
            f"the shapes do not share their part names ({', '.join(sorted(lone)[:3])} and others are in one "
            "shape each); name the parts alike, list them with --parts, or say where they are with --labels"
        )
    if len(users) > MAX_PARTS:
        raise InputError(f"the shapes name {len(users):,} parts, over the limit of {MAX_PARTS}")
    return names


def check_listed(listed: Sequence[str]) -> tuple[str, ...]:
    """The names of `--parts`, as they will be stored."""
    names = tuple("_".join(words_of(name)) for name in listed if name.strip())
    if listed and (not 2 <= len(set(names)) == len(names) <= MAX_PARTS or "" in names):
        raise InputError(f"--parts needs 2 to {MAX_PARTS} different names, such as back,seat,leg")
    return names


def _listed_part(path: tuple[str, ...], listed: Sequence[str]) -> Words:
    for name in reversed(path):
        text = f"_{'_'.join(words_of(name))}_"
        # In `back_leg` the last word says what the thing is. Of two that end together, the longer wins.
        ends = {
            (match.end(), len(part)): part
            for part in listed
            for match in re.finditer(f"_{re.escape(part)}(e?s)?(?=_)", text)
        }
        if ends:
            return words_of(ends[max(ends)])
    number = part_of(path[-1])[-2:] if path else ()
    if _is_number(number):
        return number
    raise InputError(f"{'/'.join(path)!r} mentions none of --parts")


def _listed_names(found: Sequence[Words], listed: Sequence[str]) -> dict[Words, str]:
    named = {words_of(name): name for name in listed}
    numbers = [part for part in found if part not in named]
    if numbers and len(numbers) != len(listed):
        shown = ", ".join(part[-1] for part in numbers[:12])
        raise InputError(
            f"--parts has {len(listed)} names, and the shapes use {len(numbers)} labels: {shown}"
        )
    if unused := [] if numbers else [name for part, name in named.items() if part not in found]:
        raise InputError(f"no shape has the part {unused[0]!r} of --parts")
    return named | dict(zip(numbers, listed, strict=False))


def _number_or_name(part: Words, shared: Words) -> Words:
    """In `lamp_part_2` the number is the name if all the shape's parts start with `lamp`, else a counter."""
    stem, end = part[:-2], part[-2:]
    if not _is_number(end):
        return part
    return end if stem == shared[: len(stem)] else stem


def _is_number(part: Words) -> bool:
    return len(part) == 2 and part[0] == "part" and part[1].isdigit()


def _shared_start(sequences: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    columns = itertools.takewhile(lambda column: len(set(column)) == 1, zip(*sequences, strict=False))
    return tuple(column[0] for column in columns)


def _lead(part: Words, prefix: Words) -> int:
    return len(prefix) if part[: len(prefix)] == prefix and len(part) > len(prefix) else 0


def _natural(part: Words) -> list[str]:
    return [word.zfill(20) if word.isdigit() else word for word in part]
