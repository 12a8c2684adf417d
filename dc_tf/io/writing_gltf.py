"""GLB with one node for each part. trimesh's writer cannot give a node several materials."""

import json
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from dc_tf.geometry.colours import to_linear_rgba
from dc_tf.geometry.materials import COLOUR_TEXTURE, Material, encode_texture
from dc_tf.geometry.patches import Parts, Patch

_COMPONENTS = {"uint32": 5125, "float32": 5126}
_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4"}
_VERTEX_BUFFER, _INDEX_BUFFER = 34962, 34963
_POINTS, _TRIANGLES = 0, 4


def glb_bytes(parts: Parts, origin: np.ndarray, parents: Mapping[str, str]) -> bytes:
    """Vertices are stored relative to `origin` [3], which is each node's translation unless it is zero."""
    document = _Document()
    shift = {"translation": origin.tolist()} if origin.any() else {}
    for name, patches in parts.items():
        mesh = document.add("meshes", name=name, primitives=[document.primitive(p, origin) for p in patches])
        document.add("nodes", name=name, mesh=mesh, **shift)
    names = list(dict.fromkeys([*parts, *parents.values()]))
    for name in names[len(parts) :]:
        document.add("nodes", name=name, children=[names.index(n) for n in parents if parents[n] == name])
    document.add("scenes", nodes=[index for index, name in enumerate(names) if name not in parents])
    document.add("buffers", byteLength=len(document.binary))
    header = {"asset": {"version": "2.0", "generator": "dc_tf"}, "scene": 0}
    text = json.dumps(header | document.tables, separators=(",", ":"), allow_nan=False).encode()
    text += b" " * (-len(text) % 4)
    return b"".join(
        [
            struct.pack("<4sII", b"glTF", 2, 28 + len(text) + len(document.binary)),
            struct.pack("<I4s", len(text), b"JSON") + text,
            struct.pack("<I4s", len(document.binary), b"BIN"),
            document.binary,
        ]
    )


class _Document:
    """glTF's tables and its one buffer. Each method adds an entry and returns what refers to it."""

    def __init__(self) -> None:
        self.tables: dict[str, list[dict[str, Any]]] = {}
        self.binary = bytearray()
        self._materials: dict[tuple[Material, bool], int] = {}
        self._textures: dict[int, int] = {}

    def add(self, table: str, **entry: Any) -> int:
        self.tables.setdefault(table, []).append(entry)
        return len(self.tables[table]) - 1

    def primitive(self, patch: Patch, origin: np.ndarray) -> dict[str, Any]:
        arrays = {"POSITION": (patch.vertices - origin).astype(np.float32)}
        if patch.unit_normals is not None:
            arrays["NORMAL"] = patch.unit_normals.astype(np.float32)
        if patch.uv is not None:
            arrays["TEXCOORD_0"] = (patch.uv * (1, -1) + (0, 1)).astype(np.float32)  # glTF's v points down.
        if patch.colours is not None:
            arrays["COLOR_0"] = to_linear_rgba(patch.colours).clip(0, 1).astype(np.float32)
        attributes = {name: self.accessor(values, _VERTEX_BUFFER) for name, values in arrays.items()}
        primitive: dict[str, Any] = {"attributes": attributes, "mode": _POINTS}
        if patch.faces is not None:
            indices = self.accessor(patch.faces.astype(np.uint32).reshape(-1, 1), _INDEX_BUFFER)
            primitive |= {"indices": indices, "mode": _TRIANGLES}
        if patch.material is not None:
            primitive["material"] = self.material(patch.material, textured=patch.uv is not None)
        return primitive

    def accessor(self, values: np.ndarray, target: int) -> int:
        entry: dict[str, Any] = {"count": len(values), "type": _TYPES[values.shape[1]]}
        if values.dtype == np.float32:
            entry |= {"min": [float(v.min()) for v in values.T], "max": [float(v.max()) for v in values.T]}
        view = self.view(values.tobytes(), target=target)
        return self.add("accessors", bufferView=view, componentType=_COMPONENTS[values.dtype.name], **entry)

    def view(self, data: bytes, **entry: Any) -> int:
        start = len(self.binary)
        self.binary += data + bytes(-len(data) % 4)
        return self.add("bufferViews", buffer=0, byteOffset=start, byteLength=len(data), **entry)

    def material(self, material: Material, textured: bool) -> int:
        if (material, textured) not in self._materials:
            surface: dict[str, Any] = {
                "baseColorFactor": _unit(material.colour),
                "metallicFactor": _unit(material.metallic),
                "roughnessFactor": _unit(material.roughness),
            }
            entry: dict[str, Any] = {
                "name": material.name,
                "pbrMetallicRoughness": surface,
                "emissiveFactor": _unit(material.emissive),
                "alphaMode": material.alpha_mode,
                "doubleSided": material.two_sided,
            }
            if material.alpha_mode == "MASK":
                entry["alphaCutoff"] = _unit(material.alpha_cutoff)
            for slot, image in material.textures.items() if textured else ():
                holder = surface if slot in (COLOUR_TEXTURE, "metallicRoughnessTexture") else entry
                holder[slot] = {"index": self.texture(image)}
            self._materials[material, textured] = self.add("materials", **entry)
        return self._materials[material, textured]

    def texture(self, image: Image.Image) -> int:
        if id(image) not in self._textures:
            data, kind = encode_texture(image)
            source = self.add("images", bufferView=self.view(data), mimeType=f"image/{kind}")
            self._textures[id(image)] = self.add("textures", source=source)
        return self._textures[id(image)]


def _unit(values: float | tuple[float, ...]) -> Any:
    return np.nan_to_num(values).clip(0, 1).tolist()
