"""glTF 2 scenes, as .glb or .gltf.

trimesh's own reader renames repeated nodes, reverses their order, ignores sparse accessors and triangle fans,
and makes room for whatever count an accessor claims.
"""

import base64
import functools
import json
import struct
import urllib.parse
from collections.abc import Iterator
from typing import Any

import numpy as np
import trimesh
from PIL import Image
from trimesh.visual.material import PBRMaterial

from dc_tf.errors import InputError
from dc_tf.geometry.colours import to_srgb
from dc_tf.geometry.shape import Mesh, Points
from dc_tf.io.limits import check_limit
from dc_tf.io.readers.polygons import check_indices, make_trimesh, rgba
from dc_tf.io.readers.source import Source

Json = dict[str, Any]

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_FACTORS = ("name", "baseColorFactor", "metallicFactor", "roughnessFactor", "emissiveFactor")
_SWITCHES = ("alphaMode", "alphaCutoff", "doubleSided")
_TEXTURES = ("baseColor", "metallicRoughness", "normal", "occlusion", "emissive")


def read_gltf(source: Source) -> Mesh | Points:
    """The default scene at rest, depth first, with a piece for each primitive of each node."""
    document = _Document(source)
    placed = list(document.primitives())
    surfaces = [entry for entry in placed if entry[2].get("mode", _TRIANGLES) >= _TRIANGLES]
    clouds = [entry for entry in placed if entry[2].get("mode") == _POINTS]
    document.check_size([primitive for _, _, primitive in surfaces or clouds])
    if surfaces or not clouds:
        return Mesh.of([(path, document.surface(primitive, matrix)) for path, matrix, primitive in surfaces])
    positions = [document.positions(primitive, matrix) for _, matrix, primitive in clouds]
    colors = [document.colors(primitive) for _, _, primitive in clouds]
    known = [some for some in colors if some is not None]
    return Points(
        np.concatenate(positions), colors=np.concatenate(known) if len(known) == len(colors) else None
    )


class _Document:
    """The JSON of a glTF file, and the arrays, pictures and materials that it describes."""

    def __init__(self, source: Source) -> None:
        self._source = source
        header, self._binary = (
            _chunks(source.data) if source.data[:4] == b"glTF" else (source.data, memoryview(b""))
        )
        try:
            self._json: Json = json.loads(header)
        except ValueError as error:
            raise InputError(f"is cut short or no glTF file ({error})") from error
        if not str(self._json.get("asset", {}).get("version", "2")).startswith("2"):
            raise InputError("is not glTF 2, the only version that is supported")
        for extension in self._json.get("extensionsRequired", ()):
            if "compression" in extension or extension == "EXT_mesh_gpu_instancing":
                raise InputError(f"needs {extension}, which is not supported; export it without")
        self._buffer, self._image = functools.cache(self._read_buffer), functools.cache(self._read_image)
        self._accessor = functools.cache(self._read_accessor)
        self._material = functools.cache(self._read_material)
        self._accessed = 0  # Bytes of arrays. Accessors may overlap, or have no buffer.
        for kind, read in (("buffers", self._buffer), ("images", self._image)):
            for index in range(len(self._json.get(kind, ()))):
                read(index)  # Used or not, none may point outside the folder.

    def primitives(self) -> Iterator[tuple[tuple[str, ...], np.ndarray, Json]]:
        """Each primitive in the scene, after its names and its 4×4 transform."""
        nodes = self._json.get("nodes") or [{"mesh": i} for i in range(len(self._json.get("meshes", ())))]
        if self._json.get("scenes"):
            roots = self._json["scenes"][self._json.get("scene", 0)].get("nodes", [])
        else:
            roots = sorted(set(range(len(nodes))) - {i for node in nodes for i in node.get("children", ())})
        stack: list[tuple[int, tuple[str, ...], np.ndarray]] = [(i, (), np.eye(4)) for i in reversed(roots)]
        seen, count = set(), 0
        while stack:
            index, path, matrix = stack.pop()
            if index in seen:
                raise InputError(f"is damaged: node {index} has two parents, or is its own ancestor")
            seen.add(index)
            node = nodes[index]
            mesh = self._json["meshes"][node["mesh"]] if "mesh" in node else {}
            name = node.get("name") or mesh.get("name")
            path, matrix = (*path[-99:], str(name)) if name else path, matrix @ _node_matrix(node)
            for primitive in mesh.get("primitives", ()):
                check_limit(count := count + 1, "pieces")
                if "POSITION" in primitive["attributes"]:
                    yield path, matrix, primitive
            stack.extend((child, path, matrix) for child in reversed(node.get("children", ())))

    def check_size(self, primitives: list[Json]) -> None:
        """Refuses primitives that would pass a limit, with each instance counted."""
        vertices = triangles = 0
        for primitive in primitives:
            position, mode = primitive["attributes"]["POSITION"], primitive.get("mode", _TRIANGLES)
            corners = abs(self._json["accessors"][primitive.get("indices", position)]["count"])
            triangles += 0 if mode == _POINTS else corners // 3 if mode == _TRIANGLES else corners
            is_shared = "indices" in primitive and mode != _POINTS  # Then only the vertices in use are kept.
            vertices += min(abs(self._json["accessors"][position]["count"]), corners if is_shared else 2**62)
        check_limit(triangles, "triangles")
        check_limit(vertices, "vertices")

    def positions(self, primitive: Json, matrix: np.ndarray, used: Any = slice(None)) -> np.ndarray:
        """float [V, 3], in the scene's coordinates."""
        return self._accessor(primitive["attributes"]["POSITION"])[used] @ matrix[:3, :3].T + matrix[:3, 3]

    def colors(self, primitive: Json, used: Any = slice(None)) -> np.ndarray | None:
        """sRGB uint8 [V, 4], where there are any. glTF's are linear."""
        if "COLOR_0" not in primitive["attributes"]:
            return None
        linear = np.nan_to_num(self._accessor(primitive["attributes"]["COLOR_0"])[used])
        linear = linear if linear.dtype.kind == "f" else linear / np.iinfo(linear.dtype).max
        return rgba(np.c_[to_srgb(linear[:, :3]), np.rint(255 * linear[:, 3:].clip(0, 1)).astype(np.uint8)])

    def surface(self, primitive: Json, matrix: np.ndarray) -> trimesh.Trimesh:
        """A primitive's triangles, in the scene's coordinates."""
        attributes = primitive["attributes"]
        count = len(self._accessor(attributes["POSITION"]))
        corners = self._accessor(primitive["indices"]).ravel() if "indices" in primitive else np.arange(count)
        corners = check_indices(corners, count)
        used: slice | np.ndarray = slice(count)
        if len(corners) < 3 * count:  # Primitives may share one long list of vertices.
            used, corners = np.unique(corners, return_inverse=True)
        faces = _faces(corners, primitive.get("mode", _TRIANGLES))
        material, mapping = self._material(primitive["material"]) if "material" in primitive else (None, {})
        uv = normals = None
        if (name := f"TEXCOORD_{mapping.get('texCoord', 0)}") in attributes:
            uv = _texture_coordinates(self._accessor(attributes[name])[used], mapping)
        if "NORMAL" in attributes and np.isfinite(matrix).all():
            normals = trimesh.util.unitize(
                self._accessor(attributes["NORMAL"])[used] @ np.linalg.pinv(matrix[:3, :3])
            )
        return make_trimesh(
            self.positions(primitive, matrix, used),
            faces[:, ::-1] if np.linalg.det(matrix) < 0 else faces,
            normals=normals,
            uv=uv,
            material=material,
            vertex_colors=self.colors(primitive, used),
        )

    def _read_accessor(self, index: int) -> np.ndarray:
        accessor = self._json["accessors"][index]
        shape, dtype = (accessor["count"], _WIDTHS[accessor["type"]]), _COMPONENTS[accessor["componentType"]]
        self._accessed += abs(shape[0]) * shape[1] * np.dtype(dtype).itemsize
        check_limit(self._accessed, "bytes")
        if "bufferView" not in accessor and "sparse" not in accessor:
            raise InputError(f"has no data for accessor {index}; if it is compressed, export it without")
        values = self._array(accessor, shape, dtype) if "bufferView" in accessor else np.zeros(shape, dtype)
        if sparse := accessor.get("sparse"):
            at = self._array(
                sparse["indices"], (sparse["count"], 1), _COMPONENTS[sparse["indices"]["componentType"]]
            )
            values = values.copy()
            values[at[:, 0]] = self._array(sparse["values"], (sparse["count"], shape[1]), dtype)
        return (values / np.iinfo(dtype).max).clip(-1) if accessor.get("normalized") else values

    def _array(self, place: Json, shape: tuple[int, int], dtype: str) -> np.ndarray:
        size, data = np.dtype(dtype).itemsize, self._view(place["bufferView"])
        stride = self._json["bufferViews"][place["bufferView"]].get("byteStride") or size * shape[1]
        offset = place.get("byteOffset", 0)
        if min(offset, stride) < 0 or offset + stride * (shape[0] - 1) + size * shape[1] > len(data):
            raise InputError(f"is cut short or damaged: an accessor promises {shape[0]:,} values it lacks")
        return np.ndarray(shape, dtype, data, offset, (stride, size))

    def _view(self, index: int) -> memoryview:
        view = self._json["bufferViews"][index]
        return self._buffer(view["buffer"])[view.get("byteOffset", 0) :][: view["byteLength"]]

    def _read_buffer(self, index: int) -> memoryview:
        uri = self._json["buffers"][index].get("uri")
        if uri is None or uri.startswith("data:"):
            return memoryview(self._binary if uri is None else _embedded(uri))
        path = self._source.find(urllib.parse.unquote(uri), strict=True)
        if path is None:
            raise InputError(f"keeps its geometry in {uri!r}, which is missing")
        return memoryview(self._source.read(path))

    def _read_image(self, index: int) -> Image.Image | None:
        image = self._json["images"][index]
        if "uri" in image and not image["uri"].startswith("data:"):
            return self._source.texture(urllib.parse.unquote(image["uri"]), strict=True)
        data = _embedded(image["uri"]) if "uri" in image else bytes(self._view(image["bufferView"]))
        return self._source.decode_texture(data, image.get("name", f"image {index}"))

    def _read_material(self, index: int) -> tuple[PBRMaterial, Json]:
        """A material, and how its base colour's texture is mapped."""
        material = self._json["materials"][index]
        material = {**material, **material.get("pbrMetallicRoughness", {})}
        if older := material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
            material.update({key.replace("diffuse", "baseColor"): value for key, value in older.items()})
            material.update(metallicFactor=0.0, roughnessFactor=1 - older.get("glossinessFactor", 1.0))
        settings = {key: material[key] for key in (*_FACTORS, *_SWITCHES) if key in material}
        if "baseColorFactor" in settings:  # trimesh would take whole numbers to run up to 255.
            settings["baseColorFactor"] = np.array(settings["baseColorFactor"], float)
        for key in (name + "Texture" for name in _TEXTURES if name + "Texture" in material):
            texture = self._json["textures"][material[key]["index"]]
            image = texture.get("extensions", {}).get("EXT_texture_webp", texture).get("source")
            settings[key] = None if image is None else self._image(image)
        mapping = material.get("baseColorTexture", {})
        return PBRMaterial(**settings), {
            **mapping,
            **mapping.get("extensions", {}).get("KHR_texture_transform", {}),
        }


def _chunks(data: bytes) -> tuple[bytes, memoryview]:
    """The JSON and the binary chunk of a GLB file."""
    length, json_length = struct.unpack_from("<2I", data.ljust(16), 8)
    if max(length, 20 + json_length) > len(data):
        raise InputError(f"is cut short: it has only {len(data):,} of the bytes that its header promises")
    return data[20 : 20 + json_length], memoryview(data)[28 + json_length : length]


def _embedded(uri: str) -> bytes:
    return base64.b64decode(uri.partition(",")[2])


def _node_matrix(node: Json) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    x, y, z, w = node.get("rotation", (0, 0, 0, 1))
    matrix = trimesh.transformations.quaternion_matrix((w, x, y, z))
    matrix[:3, :3] *= node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _faces(corners: np.ndarray, mode: int) -> np.ndarray:
    if mode == _TRIANGLES:
        return corners.reshape(-1, 3)
    i = np.arange(len(corners) - 2)
    order = (i, i + 1 + i % 2, i + 2 - i % 2) if mode == _STRIP else (i + 1, i + 2, 0 * i)
    return corners[np.stack(order, axis=1)]


def _texture_coordinates(uv: np.ndarray, mapping: Json) -> np.ndarray:
    """Coordinates with the texture's own transform applied, and with V upwards as trimesh has it."""
    cos, sin = np.cos(mapping.get("rotation", 0)), np.sin(mapping.get("rotation", 0))
    uv = (uv * np.array(mapping.get("scale", 1.0))) @ [[cos, -sin], [sin, cos]] + mapping.get("offset", 0)
    return uv * (1, -1) + (0, 1)
