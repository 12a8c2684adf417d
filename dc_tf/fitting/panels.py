"""Cuts out a panel, such as a car's hood or roof. It has no depth, so no one plane parts it from the hub."""

import numpy as np

from dc_tf.fitting.part_field import PartField
from dc_tf.fitting.planes import within
from dc_tf.geometry.patches import box_around, face_normals, norm
from dc_tf.geometry.topology import SplitMesh

_LEAST = 0.02  # Of the surface.
_FOUND = 0.4  # Of a panel. If so much was cut out already, the mesh has its own boundary there.


def with_panels(
    mesh: SplitMesh, parts: np.ndarray, field: PartField, points: np.ndarray, areas: np.ndarray
) -> np.ndarray:
    """Gives a box of the hub to each flat part that samples [N, 3] with areas [N] have, and the cut has lost.

    Splits the mesh, and returns the part [F] of each of its triangles.
    """
    labelled = field.parts_of(points)
    wanted = np.bincount(labelled, areas, len(field.labels))
    found = np.bincount(parts, norm(face_normals(mesh.triangles())), len(wanted))
    for part in np.flatnonzero((wanted > _LEAST * wanted.sum()) & (found < _FOUND * wanted)):
        if part == field.hub or (box := _panel(points[labelled == part], points, field.unit)) is None:
            continue
        parts[parts == part] = field.hub
        for axis, end in np.ndindex(3, 2):
            parts = parts[mesh.slice(np.eye(3)[axis], float(box[end, axis]), parts == field.hub)]
        parts[(parts == field.hub) & within(mesh.centres(), box, 0)] = part
    return parts


def _panel(own: np.ndarray, points: np.ndarray, unit: float) -> np.ndarray | None:
    """The box of some of a surface's samples, if they lie flat across its middle with nothing above them."""
    box = np.quantile(own, (0.06, 0.94), axis=0)
    box[:, 0] = np.abs(box[:, 0]).min() * np.array([-1, 1])
    width, height, depth = np.ptp(box, axis=0)
    if height > 0.7 * min(width, depth) or np.mean(np.abs(own[:, 0]) < width / 6) < 0.15:
        return None
    box[:, 1] = box_around(own)[:, 1] + (-unit / 2, unit / 2)
    over = within(points * (1, 0, 1), box * (1, 0, 1) + np.outer((-1, 1), (0, 1, 0)), 0) & (
        points[:, 1] > box[1, 1]
    )
    return box if over.sum() < 0.2 * len(own) else None
