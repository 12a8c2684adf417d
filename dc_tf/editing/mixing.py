"""New shapes from the parts of others, made of their own triangles, points or voxels."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from dc_tf.editing.assembly import Assembly
from dc_tf.editing.decomposition import Decomposition, check_apart, decode
from dc_tf.editing.formats import is_decoded
from dc_tf.errors import InputError
from dc_tf.fitting import joining
from dc_tf.geometry.patches import Patch, apply, bounds_of
from dc_tf.geometry.topology import components

Choice = Mapping[str, Decomposition]


def swap(
    shape: Decomposition, donor: Decomposition, part: str | Sequence[str], geometry: str = "original"
) -> Assembly:
    """`shape` with the donor's part, or parts, in place of its own. See `mix`.

    If the donor lacks the part, so does the result.
    """
    check_apart(shape, donor)
    names = [part_name(shape, name) for name in ([part] if isinstance(part, str) else part)]
    return mix({name: donor if name in names else shape for name in shape.part_names}, geometry, like=shape)


def mix(parts: Choice, geometry: str = "original", like: Decomposition | None = None) -> Assembly:
    """One shape from the named part of each. A part that is left out, or that its shape lacks, is absent.

        a, b = dc_tf.take_apart(model, "a.obj"), dc_tf.take_apart(model, "b.glb")
        dc_tf.mix({"back": a, "seat": a, "leg": b}).save("new.glb")

    Args:
      parts: Shapes from `take_apart` or `sample`, by the name of the part that each gives.
      geometry: "original" moves the shapes' own geometry, with its materials, to where the model puts each
        part, and closes the gaps. "decoded" has the model draw the whole shape from the parts' codes.
      like: The result is in this shape's coordinates and units and stands on its floor. By default the first.
    """
    if not parts or not isinstance(parts, Mapping):
        raise InputError('a mix takes shapes by the name of the part that each gives, as in {"leg": a}')
    like = like or next(iter(parts.values()))
    check_apart(like, *parts.values())
    model, named = like.model, {part_name(like, name): shape for name, shape in parts.items()}
    choice = {name: named[name] for name in model.part_names if name in named and name in named[name].parts}
    if not choice:
        raise InputError("; ".join(f"{shape.name} has no {name}" for name, shape in named.items()))

    result: Assembly
    if is_decoded(geometry):
        result = decode(model, codes_of(choice, like)[None], like)[0]
    else:
        fitted = model.fit_labelled({name: shape.voxel_labels[None] for name, shape in choice.items()})[0]
        result = put_together(choice, dict(zip(model.part_names, fitted, strict=True)), like)
    result.files = tuple({file: None for shape in (like, *named.values()) for file in shape.files})
    return result


def codes_of(choice: Choice, like: Decomposition) -> np.ndarray:
    """float [K, n]: each chosen part's code in its own shape, and zeros for the other parts."""
    codes = np.zeros_like(like.codes)
    for name, shape in choice.items():
        codes[like.part_names.index(name)] = shape.codes[like.part_names.index(name)]
    return codes


def part_name(shape: Decomposition, typed: str) -> str:
    """The model's own spelling of a part's name."""
    return shape.part_names[shape.model.part_index(typed)]


def put_together(choice: Choice, transforms: Mapping[str, np.ndarray], like: Decomposition) -> Assembly:
    """Moves each part by its axis-aligned transform, closes the gaps, and places the result as `like`."""
    groups = _touching_groups(choice, like)
    bodies, lids = zip(*(shape.body(names) for shape, names in groups), strict=True)
    placed = joining.seat(bodies, [_shared_transform(shape, names, transforms) for shape, names in groups])
    home = _way_home(groups, placed, like)
    by_island = joining.attach(bodies, [home @ transform for transform in placed])

    parts: dict[str, list[Patch]] = {}
    for body, closing, moves in zip(bodies, lids, by_island, strict=True):
        for name in body.parts:
            patches = (*choice[name].parts[name], *closing.get(name, ()))
            parts[name] = [_moved_by_island(patch, body, moves) for patch in patches]

    def voxel_labels() -> np.ndarray:
        return like.model.assemble({name: shape.voxel_labels[None] for name, shape in choice.items()})[0]

    frame = like.frame_for(bounds_of([patch for patches in parts.values() for patch in patches]))
    ordered = {name: parts[name] for name in choice}
    return Assembly(ordered, like.part_names, frame, voxel_labels, like.files)


_Group = tuple[Decomposition, tuple[str, ...]]


def _touching_groups(choice: Choice, like: Decomposition) -> list[_Group]:
    """The sets of parts that come from one shape and touch there, those that hold the most together first."""
    names, shapes = list(choice), [like, *choice.values()]
    sources = [next(shape for shape in shapes if shape.has_geometry_of(choice[name])) for name in names]
    if all(source is sources[0] for source in sources) and len(names) == len(sources[0].parts):
        return [(sources[0], tuple(names))]
    pairs = [
        (i, j)
        for i, source in enumerate(sources)
        for j, other in enumerate(sources)
        if source is other and (i == j or (names[i], names[j]) in source.joints)
    ]
    first, second = np.array(pairs).T
    group_of = components(first, second, len(names))
    groups = [
        (sources[members[0]], tuple(names[i] for i in members))
        for members in (np.flatnonzero(group_of == group) for group in np.unique(group_of))
    ]

    def hold(name: str) -> float:
        """How many neighbours a part has, and how much of them it touches."""
        contacts = [
            len(points) for shape in set(sources) for (_, b), points in shape.joints.items() if b == name
        ]
        return len(contacts) + sum(contacts) / 1000

    return sorted(groups, key=lambda group: -max(map(hold, group[1])))


def _shared_transform(
    shape: Decomposition, names: tuple[str, ...], transforms: Mapping[str, np.ndarray]
) -> np.ndarray:
    """The one transform [4, 4] that best does what the parts' own do, so that no seam between them opens."""
    boxes = [bounds_of(shape.parts[name]) for name in names]
    moved = [apply(transforms[name], box) for name, box in zip(names, boxes, strict=True)]
    before, after = np.concatenate(boxes), np.concatenate(moved)
    spread = before - before.mean(axis=0)
    own = np.mean([np.diag(transforms[name])[:3] for name in names], axis=0)  # All there is for a flat part.
    return axis_aligned(
        ((spread * after).sum(axis=0) + 1e-6 * own) / ((spread**2).sum(axis=0) + 1e-6),
        before.mean(axis=0),
        after.mean(axis=0),
    )


def axis_aligned(scales: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The transform [4, 4] that stretches each axis and takes the point `start` to `end`."""
    transform = np.diag([*scales, 1.0])
    transform[:3, 3] = end - scales * start
    return transform


def _way_home(groups: list[_Group], placed: list[np.ndarray], like: Decomposition) -> np.ndarray:
    """From the model's common frame to that of `like`.

    If half the parts or more are one body of `like`, that body keeps its exact size and place. Otherwise the
    whole keeps the model's proportions, at the size and centre of `like`.
    """
    count = sum(len(names) for _, names in groups)
    for (shape, names), transform in zip(groups, placed, strict=True):
        if shape is like and 2 * len(names) >= count:
            return np.linalg.inv(transform)
    mine = [t for (shape, _), t in zip(groups, placed, strict=True) if shape is like] or placed
    scale = np.exp(-np.mean([np.log(np.diag(transform)[:3]) for transform in mine]))
    corners = [
        apply(transform, bounds_of(shape.parts[name]))
        for (shape, names), transform in zip(groups, placed, strict=True)
        for name in names
    ]
    centre = (np.min(corners, axis=(0, 1)) + np.max(corners, axis=(0, 1))) / 2
    return axis_aligned(np.full(3, scale), centre, like.bounds.mean(axis=0))


def _moved_by_island(patch: Patch, body: joining.Body, transforms: np.ndarray) -> Patch:
    moved = patch.moved(transforms[0])
    if (transforms == transforms[0]).all():
        return moved
    vertices, islands = moved.vertices.copy(), body.island_of(patch.vertices)
    for island, transform in enumerate(transforms[1:], start=1):
        vertices[islands == island] = apply(transform, patch.vertices[islands == island])
    return dataclasses.replace(moved, vertices=vertices)
