"""The JSON of a glTF file, and the arrays in its buffers, compressed or not."""

import base64
import functools
import json
import struct
from typing import Any

import numpy as np

from dc_tf.errors import InputError
from dc_tf.io.limits import check_limit
from dc_tf.io.readers import text
from dc_tf.io.readers.libraries import library
from dc_tf.io.readers.source import Source

Json = dict[str, Any]

DRACO = "KHR_draco_mesh_compression"
_MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}


class Document:
    def __init__(self, source: Source) -> None:
        self.source = source
        is_binary = source.data[:4] == b"glTF"
        header, self._binary = _chunks(source.data) if is_binary else (source.data, memoryview(b""))
        try:
            self.json: Json = json.loads(
                text.decoded(header).rstrip("\0\x1a"), strict=False, parse_float=_number
            )
        except ValueError as error:
            raise InputError(f"is cut short or no glTF file ({error})") from error
        if not str(self.json.get("asset", {}).get("version", "2")).startswith("2"):
            raise InputError("is not glTF 2, the only version that is supported")
        for extension in self.json.get("extensionsRequired", ()):
            if "compression" in extension and extension not in (DRACO, *_MESHOPT):
                raise InputError(f"needs {extension}, which is not supported; export it without")
        self._buffer, self.view = functools.cache(self._read_buffer), functools.cache(self._read_view)
        self.accessor, self._draco = functools.cache(self._read_accessor), functools.cache(self._read_draco)
        self._accessed = 0  # Bytes of arrays and pictures. They may overlap, or have no buffer.

    def entry(self, table: str, index: int) -> Json:
        entries = self.json.get(table, ())
        if not 0 <= index < len(entries):
            raise InputError(f"is damaged: it refers to number {index} of its {len(entries)} {table}")
        return entries[index]

    def attribute(self, primitive: Json, name: str) -> np.ndarray:
        """[V, K]: an attribute of a primitive."""
        index, packed = primitive["attributes"][name], primitive.get("extensions", {}).get(DRACO)
        if not packed or name not in packed["attributes"]:
            return self.accessor(index)
        values = self._draco(packed["bufferView"]).get_attribute_by_unique_id(packed["attributes"][name])
        return _normalised(np.asarray(values["data"]), self.entry("accessors", index))

    def indices(self, primitive: Json) -> np.ndarray | None:
        """int [C]: a primitive's corners, unless they are simply its vertices."""
        if packed := primitive.get("extensions", {}).get(DRACO):
            faces = getattr(self._draco(packed["bufferView"]), "faces", None)
            return None if faces is None else np.ravel(faces)
        return self.accessor(primitive["indices"]).ravel() if "indices" in primitive else None

    def copy_of_view(self, index: int) -> bytes:
        self._count(len(self.view(index)))
        return bytes(self.view(index))

    def _count(self, size: int) -> None:
        self._accessed += size
        check_limit(self._accessed, "bytes")

    def _read_accessor(self, index: int) -> np.ndarray:
        accessor = self.entry("accessors", index)
        shape, dtype = (accessor["count"], _WIDTHS[accessor["type"]]), _COMPONENTS[accessor["componentType"]]
        self._count(abs(shape[0]) * shape[1] * np.dtype(dtype).itemsize)
        if "bufferView" not in accessor and "sparse" not in accessor:
            raise InputError(f"has no data for accessor {index}; if it is compressed, export it without")
        values = self._array(accessor, shape, dtype) if "bufferView" in accessor else np.zeros(shape, dtype)
        if sparse := accessor.get("sparse"):
            at = self._array(
                sparse["indices"], (sparse["count"], 1), _COMPONENTS[sparse["indices"]["componentType"]]
            )
            values = values.copy()
            values[at[:, 0]] = self._array(sparse["values"], (sparse["count"], shape[1]), dtype)
        return _normalised(values, accessor)

    def _array(self, place: Json, shape: tuple[int, int], dtype: str) -> np.ndarray:
        size, data = np.dtype(dtype).itemsize, self.view(place["bufferView"])
        stride = self.entry("bufferViews", place["bufferView"]).get("byteStride") or size * shape[1]
        offset = place.get("byteOffset", 0)
        if min(offset, stride) < 0 or offset + stride * (shape[0] - 1) + size * shape[1] > len(data):
            raise InputError(f"is cut short or damaged: an accessor promises {shape[0]:,} values it lacks")
        return np.ndarray(shape, dtype, data, offset, (stride, size))

    def _read_view(self, index: int) -> memoryview:
        view = self.entry("bufferViews", index)
        packed = next(filter(None, map(view.get("extensions", {}).get, _MESHOPT)), None)
        place = packed or view
        data = self._buffer(place["buffer"])[place.get("byteOffset", 0) :][: place["byteLength"]]
        if packed is None:
            return data
        count, stride = packed["count"], packed["byteStride"]
        self.source.count(count * stride)
        decode = library("meshopt").decode_gltf_buffer
        return memoryview(decode(bytes(data), count, stride, packed["mode"], packed.get("filter")).tobytes())

    def _read_buffer(self, index: int) -> memoryview:
        uri = self.entry("buffers", index).get("uri")
        if uri is None or uri.startswith("data:"):
            return memoryview(self._binary if uri is None else embedded(uri))
        path = self.source.find(uri)
        if path is None:
            raise InputError(f"keeps its geometry in {uri!r}, which is missing or outside its folder")
        return memoryview(self.source.read(path))

    def _read_draco(self, view: int) -> Any:
        mesh = library("DracoPy").decode(bytes(self.view(view)))
        check_limit(len(getattr(mesh, "faces", ())), "triangles")
        self.source.count(sum(np.asarray(attribute["data"]).nbytes for attribute in mesh.attributes))
        return mesh


def uses_draco(data: bytes) -> bool:
    return DRACO in text.decoded(_chunks(data)[0] if data[:4] == b"glTF" else data, "ignore")


def embedded(uri: str) -> bytes:
    return base64.b64decode(uri.partition(",")[2])


def _number(written: str) -> float:
    """Some exporters write an index as 1.0."""
    value = float(written)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _normalised(values: np.ndarray, accessor: Json) -> np.ndarray:
    is_scaled = accessor.get("normalized") and values.dtype.kind in "iu"
    return (values / np.iinfo(values.dtype).max).clip(-1) if is_scaled else values


def _chunks(data: bytes) -> tuple[bytes, memoryview]:
    """The JSON and the binary chunk of a GLB file."""
    length, json_length = struct.unpack_from("<2I", data.ljust(16), 8)
    if max(length, 20 + json_length) > len(data):
        raise InputError(f"is cut short: it has only {len(data):,} of the bytes that its header promises")
    return data[20 : 20 + json_length], memoryview(data)[28 + json_length : length]
