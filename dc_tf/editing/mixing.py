"""New shapes from the parts of others, made of their own triangles, points or voxels."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from dc_tf.editing.assembly import Assembly
from dc_tf.editing.decomposition import check_shapes, decode, shared_model
from dc_tf.editing.formats import is_decoded
from dc_tf.editing.painting import in_material_of
from dc_tf.errors import InputError
from dc_tf.fitting import turning
from dc_tf.fitting.anatomy import Anatomy, hub_of
from dc_tf.fitting.joining import fit
from dc_tf.fitting.linking import as_host
from dc_tf.geometry.patches import Parts, all_patches, bounds_of
from dc_tf.geometry.topology import components_of

Choice = Mapping[str, Assembly]


def swap(
    shape: Assembly,
    donor: Assembly,
    part: str | Sequence[str],
    geometry: str = "original",
    match_materials: bool = False,
) -> Assembly:
    """`shape` with the donor's part, or parts, in place of its own. See `mix`.

    If the donor lacks the part, so does the result.
    """
    check_shapes(shape, donor)
    names = [part_name([shape, donor], name) for name in ([part] if isinstance(part, str) else part)]
    choice = dict.fromkeys(shape.parts, shape) | dict.fromkeys(names, donor)
    return mix(choice, geometry, shape, match_materials)


def mix(
    parts: Choice, geometry: str = "original", like: Assembly | None = None, match_materials: bool = False
) -> Assembly:
    """One shape from the named part of each. A part that is left out, or that its shape lacks, is absent.

        a, b = dc_tf.take_apart(model, "a.obj"), dc_tf.take_apart(model, "b.glb")
        dc_tf.mix({"back": a, "seat": a, "leg": b}).save("new.glb")

    Args:
      parts: Shapes from `take_apart`, `sample` or an edit, by the name of the part that each gives.
      geometry: "original" fits the shapes' own geometry together, with its materials. "decoded" has the
        model draw the whole shape from the parts' codes.
      like: The host, by default the first shape. Its own parts stay as they are, the others are fitted to
        them, and the result is in its coordinates and units and stands on its floor.
      match_materials: Give the other shapes' parts the material of what they replace.
    """
    if not parts or not isinstance(parts, Mapping):
        raise InputError('a mix takes shapes by the name of the part that each gives, as in {"leg": a}')
    like = like or next(iter(parts.values()))
    shapes = list(dict.fromkeys([like, *parts.values()]))
    check_shapes(*shapes)
    named = {part_name(shapes, name): shape for name, shape in parts.items()}
    choice = {name: shape for name, shape in named.items() if name in shape.parts}
    if not choice:
        raise InputError("; ".join(f"{shape.name} has no {name}" for name, shape in named.items()))
    files = tuple(dict.fromkeys(file for shape in shapes for file in shape.files))

    if is_decoded(geometry):
        drawn = decode(shared_model(like, *choice.values()), codes_of(choice, like)[None], like)[0]
        drawn.files = files
        return drawn
    fitted, notes = _put_together(choice, like, match_materials)
    return like.changed(
        parts=fitted,
        part_names=tuple(dict.fromkeys((*like.part_names, *fitted))),
        frame=like.frame_for(bounds_of(all_patches(fitted))),
        files=files,
        notes=notes,
    )


def codes_of(choice: Choice, like: Assembly) -> np.ndarray:
    """float [K, n]: each chosen part's code in its own shape, and zeros for the other parts."""
    codes = np.zeros_like(like.codes)
    for name, shape in choice.items():
        index = like.needed_model().part_index(name)
        codes[index] = shape.codes[index]
    return codes


def part_name(shapes: Sequence[Assembly], typed: str) -> str:
    """The shapes' own spelling of a part's name."""

    def folded(name: str) -> str:
        return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())

    known = list(dict.fromkeys(name for shape in shapes for name in (*shape.part_names, *shape.parts)))
    found = [name for name in known if name == typed] or [
        name for name in known if folded(name) == folded(typed)
    ]
    if not found:
        raise InputError(f"unknown part {typed!r}; the parts are {', '.join(known[:30])}")
    return found[0]


def _put_together(choice: Choice, like: Assembly, match_materials: bool) -> tuple[Parts, list[str]]:
    """Swaps the donors' parts into the host one after another, the hub first. Also returns what it did."""
    own = [name for name, shape in choice.items() if _has_geometry_of(shape, like)]
    host = like if own else choice.get(like.anatomy.hub) or next(iter(choice.values()))
    own = own or [name for name, shape in choice.items() if shape is host]
    if len(own) == len(choice):
        closed = _without(host.anatomy, set(host.parts) - set(own)).closed(own)
        return {name: [*choice[name].parts[name], *closed[name][len(host.parts[name]) :]] for name in own}, []

    turn = turning.quarter_turn_to_symmetry(like.anatomy) if like.unposed else np.eye(3)
    guide = _turned(like.anatomy, turn)
    sources = {shape: _facing(shape, like, guide) for shape in dict.fromkeys([host, *choice.values()])}
    hub = hub_of([sources[host], *(source for shape, source in sources.items() if shape is not host)])
    current, notes = _without(sources[host], set(host.parts) - set(choice)), []
    waiting = [name for name in current.parts if name not in own]
    groups = _groups({name: shape for name, shape in choice.items() if name not in own}, sources, hub)
    while groups:
        donor, names = groups.pop(0)
        later = [name for name in waiting if name not in names]
        done = fit(current, sources[donor], names, hub, later)
        if len(names) > 1 and not set(names) <= set(done.shape.parts):  # One was trimmed away whole.
            groups[:0] = [(donor, [name]) for name in sorted(names, key=lambda name: name != hub)]
            continue
        current, waiting = done.shape, later
        raised = f"; {host.name} is raised by {done.lift * like.frame.size:.3g}" * bool(done.lift)
        remarks = ", ".join(done.remarks(like.frame.size / donor.frame.size))
        notes.append(f"{' and '.join(names)} of {donor.name}: {remarks}{raised}")
    parts = dict(_turned(Anatomy({name: current.parts[name] for name in choice}), turn.T).parts)
    for name in set(choice) - set(own) if match_materials else ():
        parts[name] = in_material_of(parts[name], host.parts.get(name) or host.patches)
    return parts, notes


def _without(shape: Anatomy, gone: set[str]) -> Anatomy:
    """Divided so that the rest holds together once some parts are gone for good."""
    if gone and (hub := shape.hub) not in gone:
        for name in sorted(gone):
            shape = as_host(shape, hub, name)
    return shape


def _facing(shape: Assembly, like: Assembly, guide: Anatomy) -> Anatomy:
    """A shape turned as `guide`, which is `like` as the fitter sees it."""
    if shape is like:
        return guide
    if not (shape.unposed or like.unposed):
        return shape.anatomy
    keep_up = "up" not in (shape.unposed, like.unposed)
    return _turned(shape.anatomy, turning.turn_to_match(shape.anatomy, guide, keep_up))


def _turned(shape: Anatomy, turn: np.ndarray) -> Anatomy:
    if (turn == np.eye(3)).all():
        return shape
    transform = np.c_[turn, np.zeros(3)]
    return Anatomy({name: [patch.moved(transform) for patch in some] for name, some in shape.parts.items()})


def _groups(
    choice: Choice, sources: Mapping[Assembly, Anatomy], hub: str
) -> list[tuple[Assembly, list[str]]]:
    """The parts that go in together because they touch in one donor."""
    groups = []
    for donor in dict.fromkeys(choice.values()):
        source, names = sources[donor], [name for name, shape in choice.items() if shape is donor]
        rows = [list(source.parts).index(name) for name in names]
        own_hub = hub if hub in source.parts else source.hub
        free = np.array([len(names) > 1 and not _goes_alone(source, name, names, own_hub) for name in names])
        group = components_of(
            np.argwhere(source.touching[np.ix_(rows, rows)] & free & free[:, None]), len(names)
        )
        groups += [(donor, [names[i] for i in np.flatnonzero(group == each)]) for each in np.unique(group)]

    def bulk(group: tuple[Assembly, list[str]]) -> float:
        return sum(sources[group[0]].skin(name).area for name in group[1])

    return sorted(groups, key=lambda group: (hub not in group[1], -bulk(group)))


def _goes_alone(shape: Anatomy, name: str, names: Sequence[str], hub: str) -> bool:
    """Whether the shape stands on a part, or it is a link of a chain that must reach another's part."""
    sizes = np.ptp(bounds_of(shape.parts[name]), axis=0)
    reaches = shape.touching[list(shape.parts).index(name)] & ~np.isin(list(shape.parts), names)
    is_link = name != hub and hub in names and reaches.any() and sizes[1] > 3 * sizes[::2].max()
    return is_link or shape.stands_on([name], hub)


def _has_geometry_of(shape: Assembly, other: Assembly) -> bool:
    """Whether the two are one shape, apart from materials, units and pose."""

    def outline(each: Assembly) -> np.ndarray:
        sizes = [
            sum(len(p.vertices if p.faces is None else p.faces) for p in some) for some in each.parts.values()
        ]
        return np.c_[sizes, [bounds_of(some).ravel() for some in each.parts.values()]]

    return shape is other or (
        list(shape.parts) == list(other.parts)
        and np.allclose(outline(shape), outline(other), rtol=0, atol=1e-5)
    )
