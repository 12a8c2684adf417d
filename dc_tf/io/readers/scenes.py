"""One shape from the placed patches of a scene."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.colours import to_srgb_rgba
from dc_tf.geometry.patches import Patch
from dc_tf.geometry.shape import Mesh, Points
from dc_tf.io.limits import check_limit
from dc_tf.io.readers.tables import names_of


class Placed(NamedTuple):
    path: tuple[str, ...]
    matrix: np.ndarray  # [4, 4], from the patch's coordinates to the scene's.
    patch: Patch


def assemble(scene: Iterable[Placed]) -> Mesh | Points:
    """A piece for each patch of triangles. The limits count every instance, before any is copied.

    Points have the outermost name in their path as the column "part".
    """
    placed, counts = [], dict.fromkeys(("pieces", "triangles", "vertices", "points"), 0)
    for one in scene:
        faces = one.patch.faces
        counts["pieces"] += 1
        counts["triangles"] += 0 if faces is None else len(faces)
        counts["points" if faces is None else "vertices"] += len(one.patch.vertices)
        for unit, count in counts.items():
            check_limit(count, unit)
        if not np.isfinite(one.matrix).all():
            raise InputError("has a transform that is NaN or infinite")
        placed.append(one)
    moved = [(path, patch.moved(matrix)) for path, matrix, patch in placed if len(patch.vertices)]
    mesh, clouds = Mesh.of(moved), [patch for _, patch in moved if patch.faces is None]
    names = ["".join(path[:1]) for path, patch in moved if patch.faces is None]
    if not clouds:
        return mesh
    points = Points(np.concatenate([patch.vertices for patch in clouds]))
    if any(names):
        points.columns["part"] = names_of(
            np.arange(len(names)).repeat([len(p.vertices) for p in clouds]), names
        )
    if not all(patch.is_plain for patch in clouds):
        colours = np.concatenate([to_srgb_rgba(patch.shown_colours()) for patch in clouds])
        points = dataclasses.replace(points, colors=colours)
    return dataclasses.replace(mesh, points=points) if mesh.pieces else points
