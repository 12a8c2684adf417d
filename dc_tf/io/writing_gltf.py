"""GLB with a node for each part, and below it one for each sub-object.

trimesh's writer cannot give a node several materials.
"""

import json
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dc_tf.geometry.colours import to_linear_rgba
from dc_tf.geometry.materials import COLOUR_TEXTURE, METAL_TEXTURE, Material, Picture, Texture, flip_v
from dc_tf.geometry.patches import Parts, Patch, credits_of, unit
from dc_tf.io import credits

_COMPONENTS = {"uint32": 5125, "float32": 5126}
_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4"}
_VERTEX_BUFFER, _INDEX_BUFFER = 34962, 34963
_POINTS, _TRIANGLES = 0, 4


def glb_bytes(parts: Parts, origin: np.ndarray, parents: Mapping[str, str]) -> bytes:
    """Vertices are stored relative to `origin` [3], which is each node's translation unless it is zero."""
    document = _Document()
    shift = {"translation": origin.tolist()} if origin.any() else {}
    nodes = {name: document.node(name, patches, origin, 0, **shift) for name, patches in parts.items()}
    groups = [name for name in dict.fromkeys(parents.values()) if name not in nodes]
    nodes |= {name: document.add("nodes", name=_text(name)) for name in groups}
    for name, parent in parents.items():
        document.tables["nodes"][nodes[parent]].setdefault("children", []).append(nodes[name])
    document.add("scenes", nodes=[index for name, index in nodes.items() if name not in parents])
    document.add("buffers", byteLength=len(document.binary))
    header: dict[str, Any] = {"asset": {"version": "2.0", "generator": "dc_tf"}, "scene": 0}
    if lines := credits.tidy(credits_of(patch for patches in parts.values() for patch in patches)):
        header["asset"]["copyright"] = "\n".join(lines)
    if document.extensions:
        header["extensionsUsed"] = sorted(document.extensions)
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
        self.extensions: set[str] = set()
        self._materials: dict[tuple[Material, int], int] = {}
        self._images: dict[Picture, int] = {}
        self._shared: dict[str, int] = {}

    def add(self, table: str, **entry: Any) -> int:
        self.tables.setdefault(table, []).append(entry)
        return len(self.tables[table]) - 1

    def add_once(self, table: str, **entry: Any) -> int:
        key = json.dumps([table, entry], sort_keys=True)
        if key not in self._shared:
            self._shared[key] = self.add(table, **entry)
        return self._shared[key]

    def node(self, name: str, patches: Sequence[Patch], origin: np.ndarray, depth: int, **entry: Any) -> int:
        """The node of patches whose paths agree up to `depth`."""
        index = self.add("nodes", name=_text(name), **entry)
        below: dict[str, list[Patch]] = {}
        for patch in patches:
            if len(patch.path) > depth:
                below.setdefault(patch.path[depth], []).append(patch)
        if own := [self.primitive(patch, origin) for patch in patches if len(patch.path) == depth]:
            self.tables["nodes"][index]["mesh"] = self.add("meshes", name=_text(name), primitives=own)
        if children := [self.node(child, some, origin, depth + 1) for child, some in below.items()]:
            self.tables["nodes"][index]["children"] = children
        return index

    def primitive(self, patch: Patch, origin: np.ndarray) -> dict[str, Any]:
        arrays = {"POSITION": (patch.vertices - origin).astype(np.float32)}
        if patch.unit_normals is not None:
            arrays["NORMAL"] = patch.unit_normals.astype(np.float32)
            if patch.tangents is not None:
                sides = np.where(patch.tangents[:, 3] < 0, -1, 1)
                arrays["TANGENT"] = np.c_[unit(patch.tangents[:, :3]), sides].astype(np.float32)
        arrays |= {f"TEXCOORD_{i}": flip_v(uv).astype(np.float32) for i, uv in enumerate(patch.uv_sets)}
        if patch.colours is not None:
            arrays["COLOR_0"] = to_linear_rgba(patch.colours).clip(0, 1).astype(np.float32)
        attributes = {name: self.accessor(values, _VERTEX_BUFFER) for name, values in arrays.items()}
        primitive: dict[str, Any] = {"attributes": attributes, "mode": _POINTS}
        if patch.faces is not None:
            indices = self.accessor(patch.faces.astype(np.uint32).reshape(-1, 1), _INDEX_BUFFER)
            primitive |= {"indices": indices, "mode": _TRIANGLES}
        if patch.material is not None:
            primitive["material"] = self.material(patch.material, len(patch.uv_sets))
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

    def material(self, material: Material, uv_sets: int) -> int:
        """It has only those textures whose coordinates are among so many sets."""
        textures = {slot: texture for slot, texture in material.textures.items() if texture.uv_set < uv_sets}
        if (material, len(textures)) not in self._materials:
            surface: dict[str, Any] = {
                "baseColorFactor": _unit(material.colour),
                "metallicFactor": _unit(material.metallic),
                "roughnessFactor": _unit(material.roughness),
            }
            entry: dict[str, Any] = {
                "name": _text(material.name),
                "pbrMetallicRoughness": surface,
                "emissiveFactor": _unit(material.emissive),
                "alphaMode": material.alpha_mode,
                "doubleSided": material.two_sided,
            }
            if material.alpha_mode == "MASK":
                entry["alphaCutoff"] = _unit(material.alpha_cutoff)
            if material.extensions:
                entry["extensions"] = {name: dict(own) for name, own in material.extensions.items()}
                self.extensions.update(material.extensions)
            for slot, texture in textures.items():
                extension, _, key = slot.rpartition("/")
                holder = surface if slot in (COLOUR_TEXTURE, METAL_TEXTURE) else entry
                (entry["extensions"][extension] if extension else holder)[key] = self.texture(texture)
            self._materials[material, len(textures)] = self.add("materials", **entry)
        return self._materials[material, len(textures)]

    def texture(self, texture: Texture) -> dict[str, Any]:
        if texture.picture not in self._images:
            data, kind = texture.picture.portable
            image = self.add("images", bufferView=self.view(data), mimeType=f"image/{kind}")
            self._images[texture.picture] = image
        sampler = {"sampler": self.add_once("samplers", **texture.sampler)} if texture.sampler else {}
        use: dict[str, Any] = {
            "index": self.add_once("textures", source=self._images[texture.picture], **sampler)
        }
        if texture.uv_set:
            use["texCoord"] = texture.uv_set
        if texture.transform:
            use["extensions"] = {"KHR_texture_transform": dict(texture.transform)}
            self.extensions.add("KHR_texture_transform")
        return use | dict(texture.amount)


def _text(name: str) -> str:
    """A name less the bytes in it that are not Unicode."""
    return name.encode(errors="replace").decode()


def _unit(values: float | tuple[float, ...]) -> Any:
    return np.nan_to_num(values).clip(0, 1).tolist()
