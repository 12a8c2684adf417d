"""Between a shape and the `Source` that a design stores for it."""

import dataclasses
import functools
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from msgspec.structs import replace

from dc_tf.editing.assembly import Assembly
from dc_tf.editing.exporting import unmeshed
from dc_tf.editor.design import Correction, Source
from dc_tf.editor.storage import Folder
from dc_tf.errors import InputError
from dc_tf.geometry.frames import Frame, Pose
from dc_tf.geometry.patches import Patch, all_patches
from dc_tf.geometry.shape import Mesh, Points, Shape
from dc_tf.io import writing
from dc_tf.io.reading import read_shape

if TYPE_CHECKING:
    from dc_tf.models.part_model import PartModel

_KEPT = 64  # Shapes in memory: a full shelf, and the parts that were drawn lately.
_versions: weakref.WeakValueDictionary[tuple[Any, ...], Assembly] = weakref.WeakValueDictionary()


class _Drawn(Assembly):
    """What a model drew. Its codes are of the voxels that it had then, or each blend would make it fatter."""

    @functools.cached_property
    def voxel_labels(self) -> np.ndarray:
        return unmeshed(self.parts, self.part_names, self.model.resolution if self.model else 32)


def stored(folder: Folder, shape: Assembly, name: str, kind: Any = "own") -> Source:
    data = writing.glb({str(number): patches for number, patches in enumerate(shape.parts.values())}, {})
    frame, unposed = shape.frame, cast(Any, shape.unposed)
    rotation: Any = tuple(map(tuple, frame.pose.rotation.astype(float).tolist()))
    centre, size = tuple(frame.centre.tolist()), float(frame.size)
    file = folder.add_file(data, ".glb")
    return Source(
        name, file, tuple(shape.parts), rotation, centre, size, shape.suffix or ".glb", kind, unposed
    )


def opened(
    folder: Folder, source: Source, part_names: tuple[str, ...], model: "PartModel | None"
) -> Assembly:
    """The same object each time while it is in use, since it remembers what mixes have worked out."""
    return _opened(folder.file(source.file), source, part_names, model)


@functools.lru_cache(_KEPT)
def _opened(file: Path, source: Source, part_names: tuple[str, ...], model: "PartModel | None") -> Assembly:
    """Starts from the latest version that is still in memory, so that a correction costs only itself."""
    corrections, origin = source.corrections, (file, replace(source, corrections=()), part_names, model)
    known = ((done, _versions.get((origin, corrections[:done]))) for done in range(len(corrections), -1, -1))
    done, shape = next(((done, shape) for done, shape in known if shape), None) or (0, _read(*origin))
    for correction in corrections[done:]:
        shape = _corrected(shape, correction)
    _versions[origin, corrections] = shape
    return shape


def _read(file: Path, source: Source, part_names: tuple[str, ...], model: "PartModel | None") -> Assembly:
    names = {str(number): name for number, name in enumerate(source.parts)}
    parts: dict[str, list[Patch]] = {name: [] for name in source.parts}
    rotation = np.array(source.rotation)
    try:
        for node, patch in _patches(read_shape(file, allow_flat=True)):
            parts[names[node]].append(patch)
    except (InputError, LookupError) as error:
        raise InputError(f"{source.name}: the design's copy of it is damaged: {error}") from error
    if not (parts and all(parts.values()) and np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-6)):
        raise InputError(f"{source.name}: the design's copy of it is damaged")
    frame = Frame(Pose.of(rotation), np.array(source.centre), source.size)
    all_names = list(dict.fromkeys((*part_names, *parts)))
    is_faceted = all(patch.normals is None for patch in all_patches(parts))  # Procedural examples are smooth.
    return (_Drawn if source.kind != "own" and is_faceted else Assembly)(
        parts, all_names, frame, model=model, name=source.name, suffix=source.suffix, unposed=source.unposed
    )


def _patches(shape: Shape) -> Iterator[tuple[str, Patch]]:
    """Each patch of a GLB, after the name of its top node."""
    for piece in shape.pieces if isinstance(shape, Mesh) else ():
        yield piece.path[0], dataclasses.replace(piece.patch, path=piece.path[1:], credits=shape.credits)
    points = shape.points if isinstance(shape, Mesh) else shape
    if isinstance(points, Points):
        for node in np.unique(points.columns["part"]):
            own = points.columns["part"] == node
            colours = None if points.colors is None else points.colors[own]
            yield str(node), Patch(points.positions[own], None, colours=colours, credits=shape.credits)


def _corrected(shape: Assembly, correction: Correction) -> Assembly:
    if correction.normal is None:
        return shape.relabelled(correction.point, correction.to)
    point, normal = np.array(correction.point), np.array(correction.normal)
    reaching = [
        name
        for name, patches in shape.parts.items()
        if name != correction.to
        and any(((patch.vertices - point) @ normal).max() > 1e-6 for patch in patches)
    ]
    if correction.part is None and not reaching:
        raise InputError("no other part lies on that side of the plane")
    for name in [correction.part] if correction.part else reaching:
        shape = shape.cut(name, correction.point, correction.normal, correction.to)
    return shape
