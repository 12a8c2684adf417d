"""Takes faces of one or two corners out of an FBX file, since assimp's binding refuses a scene with any.

It is given only files that assimp has parsed.
"""

import re
import struct
import zlib

import numpy as np

BINARY = b"Kaydara FBX Binary"
_FIRST_RECORD, _WIDE_VERSION = 27, 7500
_DTYPES = {b"i": "<i4", b"f": "<f4", b"d": "<f8"}
_TEXT_RECORD = re.compile(rb'\b(\w+): *(?:"(\w*)"|\*\d+\s*\{\s*a:([^{}]*+)\})')


class _Sieve:
    """Is shown a file's records in order, and drops what its arrays hold for those faces."""

    def __init__(self) -> None:
        self._kept: dict[bytes, np.ndarray] = {}  # Of the latest mesh, by how a layer is mapped to it.
        self._words: dict[bytes, bytes] = {}

    def word(self, name: bytes, value: bytes) -> None:
        self._words[name] = value

    def array(self, name: bytes, values: np.ndarray) -> np.ndarray:
        if name == b"Vertices":
            self._kept, self._words = {}, {}
        if name == b"PolygonVertexIndex":  # A face's last corner is negative.
            sizes = np.diff(np.flatnonzero(values.astype(int) < 0), prepend=-1)
            self._kept = {b"ByPolygon": sizes > 2, b"ByPolygonVertex": np.repeat(sizes > 2, sizes)}
            return values[np.flatnonzero(self._kept[b"ByPolygonVertex"])]
        kept = self._kept.get(self._words.get(b"MappingInformationType", b""), np.empty(0, bool))
        is_direct = self._words.get(b"ReferenceInformationType") == b"Direct"
        if kept.all() or not (is_direct or name.endswith((b"Index", b"Materials"))):
            return values
        is_layer = name.startswith((b"Normal", b"Binormal", b"Tangent", b"UV", b"Color", b"Materials"))
        return (
            values.reshape(len(kept), -1)[kept].ravel()
            if is_layer and not len(values) % len(kept)
            else values
        )


def without_edges(data: bytes) -> bytes:
    return _in_binary(data, _Sieve()) if data.startswith(BINARY) else _in_text(data, _Sieve())


def _in_text(data: bytes, sieve: _Sieve) -> bytes:
    def sieved(record: re.Match[bytes]) -> bytes:
        name, word, numbers = record.groups()
        if word is not None:
            sieve.word(name, word)
            return record[0]
        values = sieve.array(name, np.array(numbers.replace(b",", b" ").split(), bytes))
        return b"%s: *%d {\na: %s\n}" % (name, len(values), b",".join(values))

    return _TEXT_RECORD.sub(sieved, data)


def _in_binary(data: bytes, sieve: _Sieve) -> bytes:
    """A record is where it ends, its properties' count and size, its name, those, and its children."""
    head = struct.Struct("<3QB" if int.from_bytes(data[23:27], "little") >= _WIDE_VERSION else "<3IB")
    result = bytearray(data[:_FIRST_RECORD])

    def copy(at: int, stop: int) -> None:
        while at + head.size <= stop and (record := head.unpack_from(data, at))[0]:
            end, count, size, letters = record
            at += head.size + letters
            name, properties, start = data[at - letters : at], data[at : at + size], len(result)
            if count == 1:
                properties = _sieved_property(name, properties, sieve)
            result.extend(bytes(head.size) + name + properties)
            copy(at + size, end)
            head.pack_into(result, start, len(result), count, len(properties), letters)
            at = end
        result.extend(data[at:stop])

    copy(_FIRST_RECORD, len(data))
    return bytes(result)


def _sieved_property(name: bytes, data: bytes, sieve: _Sieve) -> bytes:
    kind = data[:1]
    if kind == b"S":
        sieve.word(name, data[5:])
    if kind not in _DTYPES:
        return data
    is_packed = data[5]
    values = sieve.array(
        name, np.frombuffer(zlib.decompress(data[13:]) if is_packed else data[13:], _DTYPES[kind])
    )
    return kind + struct.pack("<3I", len(values), 0, values.nbytes) + values.tobytes()
