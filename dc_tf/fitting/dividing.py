"""Divides a mesh, a point cloud or a grid into parts, by the labels of its voxels or by its own."""

import dataclasses

import numpy as np

from dc_tf.fitting.cutting import cut
from dc_tf.fitting.part_field import PartField
from dc_tf.fitting.sawing import share_of
from dc_tf.geometry.frames import Frame
from dc_tf.geometry.meshing import cube_surface
from dc_tf.geometry.patches import Patch
from dc_tf.geometry.shape import Grid, Mesh, Points, Shape
from dc_tf.io.limits import check_limit
from dc_tf.io.patching import flatten, patches_of

_VOXELS_AT_ONCE = 2**21


@dataclasses.dataclass(frozen=True, eq=False)
class Division:
    """A shape's own geometry by label, in the project's frame."""

    labels: np.ndarray  # uint8: one for each of the shape's faces, points or voxels.
    patches: dict[int, list[Patch]]


def divide(shape: Shape, frame: Frame, field: PartField) -> Division:
    """The field is in the project's frame, where `frame` puts the shape."""
    if isinstance(shape, Points):
        return divide_as_labelled(shape, frame, field.label(frame.to_project(shape.positions)))
    if isinstance(shape, Grid):
        return divide_as_labelled(shape, frame, _grid_labels(shape, frame, field))
    division = _cut_mesh(shape, frame, field)
    return division if shape.points is None else with_points(division, divide(shape.points, frame, field))


def divide_as_labelled(shape: Shape, frame: Frame, labels: np.ndarray) -> Division:
    """By a label for each face, point or voxel. What has the label 0 is left out."""
    patches: dict[int, list[Patch]] = {}
    if isinstance(shape, Grid):
        sides = sum(np.count_nonzero(np.diff(labels, axis=axis)) for axis in range(3))
        check_limit(2 * int(sides), "triangles")
        to_project = frame.matrix @ np.r_[np.c_[shape.pitch * np.eye(3), shape.origin], [[0, 0, 0, 1]]]
        present = np.unique(labels[labels > 0]).tolist()
        return Division(
            labels, {label: [cube_surface(labels == label).moved(to_project)] for label in present}
        )
    each = [labels] if isinstance(shape, Points) else [labels[piece.face_ids] for piece in shape.pieces]
    for patch, own in zip(patches_of(shape), each, strict=True):
        patch = patch.moved(frame.matrix)
        for label in np.unique(own[own > 0]).tolist():
            patches.setdefault(label, []).extend(share_of(patch, own == label))
    return Division(labels, patches)


def with_points(mesh: Division, points: Division) -> Division:
    """For a file that has both. The labels are those of its faces."""
    labels = {*mesh.patches, *points.patches}
    return Division(mesh.labels, {k: mesh.patches.get(k, []) + points.patches.get(k, []) for k in labels})


def _grid_labels(shape: Grid, frame: Frame, field: PartField) -> np.ndarray:
    labels = np.zeros(shape.values.shape, np.uint8)
    step = max(_VOXELS_AT_ONCE // labels[0].size, 1)
    for x in range(0, len(labels), step):
        slab = Grid(shape.values[x : x + step], shape.origin + np.array([x * shape.pitch, 0, 0]), shape.pitch)
        labels[x : x + step][slab.occupied] = field.label(frame.to_project(slab.centres))
    return labels


def _cut_mesh(shape: Mesh, frame: Frame, field: PartField) -> Division:
    flat = flatten(shape)
    mesh, face_labels, labels = cut(frame.to_project(flat.vertices), flat.faces, field, flat.look_of_face)
    attributes = {name: mesh.carry(values) for name, values in flat.attributes.items()}
    for name in {"normals", "tangents"} & set(attributes):
        turned = np.einsum("vi,ji->vj", attributes[name][:, :3], frame.pose.rotation.astype(np.float32))
        attributes[name] = np.c_[turned, attributes[name][:, 3:]]
    looks = flat.looks(mesh.vertices, mesh.faces, attributes)

    face_looks = flat.look_of_face[mesh.origins]
    order = np.lexsort((mesh.origins, face_looks, face_labels))
    changes = (np.diff(face_labels[order]) != 0) | (np.diff(face_looks[order]) != 0)
    patches: dict[int, list[Patch]] = {}
    for group in np.split(order, np.flatnonzero(changes) + 1):
        patch = looks[face_looks[group[0]]].select(mesh.faces[group])
        patches.setdefault(int(face_labels[group[0]]), []).append(patch)
    return Division(labels, patches)
