"""STL and OFF meshes."""

import re

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry import reading_text as text
from dc_tf.geometry.reading_polygons import check_indices, make_trimesh, rgba, triangulate
from dc_tf.geometry.reading_source import Source, check_limit
from dc_tf.geometry.shape import Mesh, Points

_STL_HEADER = 84
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read_stl(source: Source) -> Mesh:
    """A binary STL as one piece, or a text one with a piece for each named solid."""
    data = source.data
    # Many binary files begin with "solid" too, but only they have zero bytes.
    if b"\0" not in data[:1000] and re.match(rb"(?i)\W*solid", data):
        solids = _text_solids(text.plain_lines(data))
    else:
        count = int.from_bytes(data[_STL_HEADER - 4 : _STL_HEADER], "little")
        room = max(len(data) - _STL_HEADER, 0) // _STL_TRIANGLE.itemsize
        if len(data) < _STL_HEADER or count != room:
            raise InputError(f"is cut short or no STL: its header promises {count:,} triangles, not {room:,}")
        check_limit(count, "triangles")
        solids = [("", np.frombuffer(data, _STL_TRIANGLE, count, _STL_HEADER)["corners"].reshape(-1, 3))]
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
        solids.append(
            (data[start + len("solid") : body].decode(errors="replace").strip(), values.reshape(-1, 3))
        )
        check_limit(len(solids), "pieces")
        end = lower.find(b"\n", end)
    return solids


def read_off(source: Source) -> Mesh | Points:
    """A mesh, or a point cloud if there are no faces."""
    data = text.without_comments(text.plain_lines(source.data))
    # ModelNet's files have no line break between "OFF" and the counts.
    header = re.match(rb"(?i)\s*(?:ST)?(C?)(N?)OFF\s*(\d+)[ \t]+(\d+)[^\n]*", data)
    if header is None:
        raise InputError("does not start with 'OFF' and its counts of vertices and faces")
    vertex_count, face_count = int(header[3]), int(header[4])
    check_limit(vertex_count, "vertices")
    check_limit(face_count, "triangles")
    values, starts, lengths = text.rows(data[header.end() :])
    damaged = InputError(
        f"is cut short or damaged: its header promises {vertex_count:,} vertices and {face_count:,} faces"
    )
    if len(starts) != vertex_count + face_count or (lengths[:vertex_count] < 3).any():
        raise damaged
    vertices = values[starts[:vertex_count, None] + np.arange(3)]
    before_colors = 6 if header[2] else 3
    colors = _off_colors(
        values, starts[:vertex_count] + before_colors, lengths[:vertex_count] - before_colors
    )
    colors = colors if header[1] else None
    if not face_count:
        return Points(vertices, colors=colors)

    starts, lengths = starts[vertex_count:], lengths[vertex_count:]
    sizes = values[starts].astype(np.int64)
    if ((sizes < 0) | (sizes >= lengths)).any():
        raise damaged
    corners = check_indices(values[text.ranges(starts + 1, sizes)], vertex_count)
    triangles, polygons = triangulate(vertices, corners, sizes)
    face_colors = _off_colors(values, (starts + 1 + sizes)[polygons], (lengths - 1 - sizes)[polygons])
    mesh = make_trimesh(vertices, corners[triangles], vertex_colors=colors, face_colors=face_colors)
    return Mesh.of([((), mesh)])


def _off_colors(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray | None:
    """The colours at the ends of lines, if all have one."""
    return rgba(values[starts[:, None] + np.arange(3)]) if len(starts) and lengths.min() >= 3 else None
