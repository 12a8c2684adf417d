"""STL meshes, as text or binary."""

import re

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.shape import Mesh
from dc_tf.io.limits import check_limit
from dc_tf.io.readers import text
from dc_tf.io.readers.polygons import make_trimesh
from dc_tf.io.readers.source import Source

_HEADER = 84
STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read_stl(source: Source) -> Mesh:
    """A binary STL as one piece, or a text one with a piece for each named solid."""
    data = source.data
    # Many binary files begin with "solid" too, but only they have zero bytes.
    if b"\0" not in data[:1000] and re.match(rb"(?i)\W*solid", data):
        solids = _text_solids(text.plain_lines(data))
    else:
        count = int.from_bytes(data[_HEADER - 4 : _HEADER], "little")
        room = max(len(data) - _HEADER, 0) // STL_TRIANGLE.itemsize
        if len(data) < _HEADER or count != room:
            raise InputError(f"is cut short or no STL: its header promises {count:,} triangles, not {room:,}")
        check_limit(count, "triangles")
        solids = [("", np.frombuffer(data, STL_TRIANGLE, count, _HEADER)["corners"].reshape(-1, 3))]
    return Mesh.of(
        [
            ((name,) if name else (), make_trimesh(corners, np.arange(len(corners)).reshape(-1, 3)))
            for name, corners in solids
        ]
    )


def _text_solids(data: bytes) -> list[tuple[str, np.ndarray]]:
    lower, solids = data.lower(), []
    end = 0
    while (start := lower.find(b"solid", end)) >= 0:
        body = lower.find(b"\n", start)
        end = lower.find(b"endsolid", body)
        if end < 0:
            raise InputError("is cut short: it has no 'endsolid'")
        lines = re.findall(rb"vertex([^\n]*)", lower[body:end])
        check_limit(len(lines) // 3, "triangles")
        values, _, lengths = text.rows(b"\n".join([*lines, b""]))
        if len(lengths) % 3 or (lengths != 3).any():
            raise InputError("is damaged: a facet does not have three vertices of three numbers")
        solids.append((text.decoded(data[start + len("solid") : body]).strip(), values.reshape(-1, 3)))
        check_limit(len(solids), "pieces")
        end = lower.find(b"\n", end)
    return solids
