"""The numeric arrays of a MATLAB file.

SciPy's reader crashes the whole process on some damaged files, and unpacks without a bound.
"""

import io
import struct
import zlib
from collections.abc import Iterator

import numpy as np

from dc_tf.errors import InputError
from dc_tf.io.limits import check_limit

_HEADER = 128
_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_MATRIX, _COMPRESSED = 14, 15
_NUMERIC_CLASSES = range(6, 16)
_COMPLEX = 0x800


def matlab_arrays(data: bytes) -> dict[str, np.ndarray]:
    """The real, dense arrays at the top of a file of version 5 to 7.3, by name."""
    if data.startswith(b"MATLAB 7.3"):
        return _hdf5_arrays(data)
    order = {b"IM": "<", b"MI": ">"}.get(data[_HEADER - 2 : _HEADER])
    if order is None:
        raise InputError("is not a MATLAB file of version 5 or later")
    arrays, unpacked = {}, 0
    for kind, content in _elements(memoryview(data)[_HEADER:], order):
        if kind == _COMPRESSED:
            _, size = struct.unpack(order + "2I", zlib.decompressobj().decompress(content, 8))
            check_limit(unpacked := unpacked + size, "bytes")
            kind, content = next(
                _elements(memoryview(zlib.decompressobj().decompress(content, size + 16)), order)
            )
        if kind != _MATRIX or not content:
            continue
        fields = _elements(content, order)
        (flags,) = struct.unpack_from(order + "I", next(fields)[1])
        if flags & 0xFF in _NUMERIC_CLASSES and not flags & _COMPLEX:
            (_, shape), (_, name), (kind, values) = fields
            array = np.frombuffer(values, order + _TYPES[kind])
            arrays[bytes(name).decode()] = array.reshape(np.frombuffer(shape, order + "i4"), order="F")
    return arrays


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """The type and the content of each tagged element in turn."""
    at = count = 0
    while at < len(data):
        check_limit(count := count + 1, "pieces")
        kind, size = struct.unpack_from(order + "2I", data, at)
        if kind >> 16:  # Up to four bytes share the tag's eight.
            yield kind & 0xFFFF, data[at + 4 : at + 4 + (kind >> 16)]
            at += 8
        elif at + 8 + size > len(data):
            raise InputError(f"is cut short: it promises an array of {size:,} bytes")
        else:
            yield kind, data[at + 8 : at + 8 + size]
            at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)


def _hdf5_arrays(data: bytes) -> dict[str, np.ndarray]:
    import h5py  # Slow to import, and seldom needed.

    with h5py.File(io.BytesIO(data)) as file:
        items = {name: file[name] for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)}
        items = {name: item for name, item in items.items() if isinstance(item, h5py.Dataset)}
        if any(item.external or item.is_virtual for item in items.values()):
            raise InputError("keeps its data in other files, which are never opened")
        check_limit(sum(item.nbytes for item in items.values()), "bytes")
        # MATLAB stores its axes last to first.
        return {name: np.asarray(item).T for name, item in items.items() if item.dtype.kind in "biuf"}
