"""Shapes from trimesh's objects in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import trimesh
from trimesh.visual.material import PBRMaterial, SimpleMaterial

from dc_tf.geometry.materials import SLOTS, Material, Picture, Texture, roughness_of
from dc_tf.geometry.patches import Patch
from dc_tf.geometry.shape import Mesh, Points
from dc_tf.io.readers.maps import make_material
from dc_tf.io.readers.polygons import Channels, by_polygon, check_indices, make_patch, sided
from dc_tf.io.readers.scenes import Placed, assemble


def from_trimesh(source: trimesh.Trimesh | trimesh.PointCloud | trimesh.Scene) -> Mesh | Points:
    converter = _Converter()
    if isinstance(source, trimesh.Scene):
        shape = assemble(converter.scene(source))
    else:
        shape = assemble([Placed((), np.eye(4), converter.patch(source))])
    return sided(shape) if isinstance(shape, Mesh) else shape


class _Converter:
    """Converts each material and picture once, however many meshes share it."""

    def __init__(self) -> None:
        self._materials: dict[int, Material] = {}
        self._textures: dict[int, Texture] = {}

    def scene(self, scene: trimesh.Scene) -> Iterator[Placed]:
        kinds = (trimesh.Trimesh, trimesh.PointCloud)
        patches = {key: self.patch(one) for key, one in scene.geometry.items() if isinstance(one, kinds)}
        for node in scene.graph.nodes_geometry:
            matrix, key = scene.graph[node]
            if key in patches:
                yield Placed((str(node),), np.asarray(matrix), patches[key])

    def patch(self, geometry: Any) -> Patch:
        vertices, visual = np.array(geometry.vertices, float), geometry.visual
        if isinstance(geometry, trimesh.PointCloud):
            return Patch(vertices, None, colours=np.array(geometry.colors) if len(geometry.colors) else None)
        corners = check_indices(np.ravel(geometry.faces), len(vertices))
        colours = visual.vertex_colors if visual.kind == "vertex" else None
        if visual.kind == "texture" and "color" in visual.vertex_attributes:
            colours = trimesh.visual.to_rgba(visual.vertex_attributes["color"])
        found = {
            "vertices": vertices,
            "normals": geometry.vertex_attributes.get("normal"),
            "uv": getattr(visual, "uv", None),
            "colours": colours,
        }
        channels: Channels = {
            name: (np.asarray(values), corners)
            for name, values in found.items()
            if values is not None and len(values) == len(vertices)
        }
        if visual.kind == "face":
            channels["colours"] = by_polygon(np.asarray(visual.face_colors), np.full(len(corners) // 3, 3))
        material = getattr(visual, "material", None)
        if isinstance(material, SimpleMaterial | PBRMaterial) and id(material) not in self._materials:
            self._materials[id(material)] = self._material(material)
        return make_patch(channels, np.arange(len(corners)).reshape(-1, 3), self._materials.get(id(material)))

    def _material(self, material: SimpleMaterial | PBRMaterial) -> Material:
        name = str(material.name or "material")
        if isinstance(material, SimpleMaterial):
            *colour, opacity = material.diffuse / 255
            maps = {} if material.image is None else {"colour": self._texture(material.image)}
            return make_material(name, colour, opacity, roughness_of(material.glossiness), maps=maps)
        return Material(
            name,
            tuple(_or(material.baseColorFactor, np.full(4, 255)) / 255),
            float(_or(material.metallicFactor, 1.0)),
            float(_or(material.roughnessFactor, 1.0)),
            tuple(_or(material.emissiveFactor, (0.0, 0.0, 0.0))),
            {slot: self._texture(image) for slot in SLOTS if (image := getattr(material, slot)) is not None},
            material.alphaMode or "OPAQUE",
            float(_or(material.alphaCutoff, 0.5)),
            bool(material.doubleSided),
        )

    def _texture(self, image: Any) -> Texture:
        if id(image) not in self._textures:
            self._textures[id(image)] = Texture(Picture.of(image))
        return self._textures[id(image)]


def _or(value: Any, default: Any) -> np.ndarray:
    return np.asarray(default if value is None else value, float)
