"""STL meshes, as text or binary."""

import itertools
import re

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.patches import Patch
from dc_tf.geometry.shape import Mesh
from dc_tf.io.limits import check_limit
from dc_tf.io.readers import text
from dc_tf.io.readers.source import Source

_HEADER = 84
_VERTEX = re.compile(rb"vertex([^\n#]*)")
STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read_stl(source: Source) -> Mesh:
    """A binary STL as one piece, or a text one with a piece for each named solid."""
    data = source.data
    count = int.from_bytes(data[_HEADER - 4 : _HEADER], "little")
    room = max(len(data) - _HEADER, 0) // STL_TRIANGLE.itemsize
    if len(data) >= _HEADER and count == room:
        check_limit(count, "triangles")
        solids = [("", np.frombuffer(data, STL_TRIANGLE, count, _HEADER)["corners"].reshape(-1, 3))]
    elif re.match(r"(?i)\W*solid[^\0]*$", text.decoded(data[:1000], errors="ignore")):  # So may a binary one.
        solids = _text_solids(text.plain_lines(data))
    else:
        raise InputError(f"is cut short or no STL: its header promises {count:,} triangles, not {room:,}")
    return Mesh.of(
        ((name,) if name else (), Patch(corners.astype(float), np.arange(len(corners)).reshape(-1, 3)))
        for name, corners in solids
    )


def _text_solids(data: bytes) -> list[tuple[str, np.ndarray]]:
    lower, solids = data.lower(), []
    end = 0
    while (start := lower.find(b"solid", end)) >= 0:
        body = lower.find(b"\n", start)
        end = lower.find(b"endsolid", body)
        if end < 0:
            raise InputError("is cut short: it has no 'endsolid'")
        solids.append((text.decoded(data[start + len("solid") : body]).strip(), _corners(lower, body, end)))
        check_limit(len(solids), "pieces")
        end = lower.find(b"\n", end)
    return solids


def _corners(data: bytes, start: int, end: int) -> np.ndarray:
    """float [3 * F, 3]: the vertices between two places in the text."""

    def line_number(index: int) -> int:
        vertex = next(itertools.islice(_VERTEX.finditer(data, start, end), index, None))
        return 1 + data.count(b"\n", 0, vertex.start())

    lines = _VERTEX.findall(data, start, end)
    check_limit(len(lines) // 3, "triangles")
    values, _, lengths = text.rows(b"\n".join([*lines, b""]), line_number)
    if (lengths != 3).any():
        raise InputError(f"line {line_number(int(np.argmax(lengths != 3)))} does not have three numbers")
    if len(lengths) % 3:
        raise InputError("is damaged: a facet does not have three vertices")
    return values.reshape(-1, 3)
