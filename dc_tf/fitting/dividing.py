"""Divides a mesh, a point cloud or a grid into parts, given the labels of its voxels."""

import dataclasses
from typing import Any

import numpy as np
import trimesh
from trimesh.visual.material import PBRMaterial, SimpleMaterial

from dc_tf.fitting.capping import lids
from dc_tf.fitting.cutting import cut
from dc_tf.fitting.part_field import PartField
from dc_tf.geometry.frames import Frame
from dc_tf.geometry.materials import Material
from dc_tf.geometry.meshing import cube_surface
from dc_tf.geometry.patches import ATTRIBUTES, Patch, apply
from dc_tf.geometry.shape import Grid, Mesh, Points, Shape
from dc_tf.geometry.topology import SplitMesh, distinct
from dc_tf.io.limits import check_limit

_VOXELS_AT_ONCE = 2**21


@dataclasses.dataclass(frozen=True, eq=False)
class Division:
    """A shape's own geometry by label, in the project's frame."""

    labels: np.ndarray  # uint8: one for each of the input's faces, points or voxels.
    patches: dict[int, list[Patch]]

    def lids(self, labels: list[int]) -> dict[int, list[Patch]]:
        """By label, what closes the holes that these parts have once the others are gone."""
        return {}


def divide(shape: Shape, frame: Frame, voxel_labels: np.ndarray) -> Division:
    """`voxel_labels` [R, R, R] are in the project's frame, where `frame` puts the shape."""
    field = PartField(voxel_labels)
    if isinstance(shape, Points):
        return _divide_points(shape, frame, field)
    if isinstance(shape, Grid):
        return _divide_grid(shape, frame, field)
    return _divide_mesh(shape, frame, field)


def _divide_points(shape: Points, frame: Frame, field: PartField) -> Division:
    points = frame.to_project(shape.positions)
    labels, patches = field.label(points), {}
    for label in np.unique(labels).tolist():
        colours = None if shape.colors is None else shape.colors[labels == label]
        patches[label] = [Patch(points[labels == label], None, colours=colours)]
    return Division(labels, patches)


def _divide_grid(shape: Grid, frame: Frame, field: PartField) -> Division:
    labels = np.zeros(shape.values.shape, np.uint8)
    step = max(_VOXELS_AT_ONCE // labels[0].size, 1)
    for x in range(0, len(labels), step):
        slab = Grid(shape.values[x : x + step], shape.origin + np.array([x * shape.pitch, 0, 0]), shape.pitch)
        labels[x : x + step][slab.occupied] = field.label(frame.to_project(slab.centres))
    sides = sum(np.count_nonzero(np.diff(labels, axis=axis)) for axis in range(3))
    check_limit(2 * int(sides), "triangles")
    to_project = frame.matrix @ trimesh.transformations.scale_and_translate(shape.pitch, shape.origin)
    present = np.unique(labels[shape.occupied]).tolist()
    return Division(labels, {label: [cube_surface(labels == label).moved(to_project)] for label in present})


@dataclasses.dataclass(frozen=True, eq=False)
class _MeshDivision(Division):
    mesh: SplitMesh
    face_labels: np.ndarray  # Of the cut mesh's triangles,
    face_looks: np.ndarray  # and the index of each one's look.
    looks: list[Patch]  # The whole cut mesh once for each material, with the attributes that it uses.

    def lids(self, labels: list[int]) -> dict[int, list[Patch]]:
        mesh, found = self.mesh, {label: list[Patch]() for label in labels}
        faces, beside = lids(mesh.vertices, mesh.faces, mesh.sites, np.isin(self.face_labels, labels))
        kinds = np.c_[self.face_labels[beside], self.face_looks[beside]]
        for label, look in np.unique(kinds, axis=0).tolist():
            flat = dataclasses.replace(self.looks[look], normals=None)
            found[label].append(flat.select(faces[(kinds == (label, look)).all(axis=1)]))
        return {label: patches for label, patches in found.items() if patches}


def _divide_mesh(shape: Mesh, frame: Frame, field: PartField) -> Division:
    vertices, faces, attributes, kinds, kind_of_face = _flatten(shape)
    mesh, face_labels, labels = cut(frame.to_project(vertices), faces, field)
    attributes = {name: mesh.carry(values) for name, values in attributes.items()}
    if "normals" in attributes:
        attributes["normals"] = apply(np.pad(frame.pose.rotation, (0, 1)), attributes["normals"])

    two_sided = any(source is not None for source, _ in kinds) and not _is_doubled(mesh.sites[faces])
    materials = {id(m): None if m is None else Material.from_trimesh(m, two_sided) for m, _ in kinds}
    looks = [
        Patch(mesh.vertices, mesh.faces, materials[id(source)], **{name: attributes[name] for name in names})
        for source, names in kinds
    ]

    face_looks = kind_of_face[mesh.origins]
    order = np.lexsort((mesh.origins, face_looks, face_labels))
    changes = (np.diff(face_labels[order]) != 0) | (np.diff(face_looks[order]) != 0)
    patches: dict[int, list[Patch]] = {}
    for group in np.split(order, np.flatnonzero(changes) + 1):
        patch = looks[face_looks[group[0]]].select(mesh.faces[group])
        patches.setdefault(int(face_labels[group[0]]), []).append(patch)
    return _MeshDivision(labels, patches, mesh, face_labels, face_looks, looks)


_Kind = tuple[SimpleMaterial | PBRMaterial | None, tuple[str, ...]]  # A material and its attributes' names.


def _flatten(shape: Mesh) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray], list[_Kind], np.ndarray]:
    """All pieces as one: vertices, faces in the file's order, attributes, kinds, and each face's kind."""
    pieces = [_as_arrays(piece.mesh) for piece in shape.pieces]
    starts = np.cumsum([0, *(len(vertices) for vertices, *_ in pieces)])
    faces, kind_of_face = np.empty_like(shape.faces), np.empty(len(shape.faces), np.intp)
    attributes: dict[str, np.ndarray] = {}
    kinds: dict[tuple[int, tuple[str, ...]], tuple[int, _Kind]] = {}
    for piece, start, (vertices, own_faces, own) in zip(shape.pieces, starts, pieces, strict=False):
        material, names = getattr(piece.mesh.visual, "material", None), tuple(own)
        faces[piece.face_ids] = own_faces + start
        kind_of_face[piece.face_ids] = kinds.setdefault(
            (id(material), names), (len(kinds), (material, names))
        )[0]
        for name, values in own.items():
            if name not in attributes:
                attributes[name] = np.zeros((starts[-1], values.shape[1]), np.float32)
            attributes[name][start : start + len(vertices)] = np.nan_to_num(values, posinf=0, neginf=0)
    vertices = np.concatenate([vertices for vertices, *_ in pieces])
    return vertices, faces, attributes, [kind for _, kind in kinds.values()], kind_of_face


def _as_arrays(mesh: trimesh.Trimesh) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """A piece's vertices, faces and vertex attributes. Face colours move to vertices that are not shared."""
    vertices, faces = np.asarray(mesh.vertices), np.asarray(mesh.faces)
    visual: Any = mesh.visual
    colours = visual.vertex_colors if visual.kind == "vertex" else None
    if visual.kind == "texture" and "color" in visual.vertex_attributes:
        colours = trimesh.visual.to_rgba(visual.vertex_attributes["color"])
    found = zip(
        ATTRIBUTES, (mesh.vertex_attributes.get("normal"), getattr(visual, "uv", None), colours), strict=True
    )
    own = {
        name: np.asarray(values)
        for name, values in found
        if values is not None and np.shape(values)[0] == len(vertices)
    }
    if visual.kind != "face":
        return vertices, faces, own
    own = {name: values[faces.ravel()] for name, values in own.items()}
    own["colours"] = np.repeat(visual.face_colors, 3, axis=0)
    return vertices[faces.ravel()], np.arange(faces.size).reshape(-1, 3), own


def _is_doubled(faces: np.ndarray) -> bool:
    """Whether most triangles have a twin, as in ShapeNet, where each side of a surface has a material."""
    return len(distinct(faces)[0]) < 0.6 * len(faces)
