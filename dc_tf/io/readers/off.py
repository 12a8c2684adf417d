"""OFF meshes and point clouds."""

import re

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.shape import Mesh, Points
from dc_tf.io.limits import check_limit
from dc_tf.io.readers import text
from dc_tf.io.readers.polygons import by_polygon, list_polygons, rgba, single_piece
from dc_tf.io.readers.source import Source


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
    first_line = 1 + header[0].count(b"\n")
    values, starts, lengths = text.rows(data[header.end() :], lambda index: first_line + index)
    damaged = InputError(
        f"is cut short or damaged: its header promises {vertex_count:,} vertices and {face_count:,} faces"
    )
    if len(starts) != vertex_count + face_count or (lengths[:vertex_count] < 3).any():
        raise damaged
    vertices = values[starts[:vertex_count, None] + np.arange(3)]
    before_colors = 6 if header[2] else 3
    colors = _colors(values, starts[:vertex_count] + before_colors, lengths[:vertex_count] - before_colors)
    colors = colors if header[1] else None
    if not face_count:
        return Points(vertices, colors=colors)

    starts, lengths = starts[vertex_count:], lengths[vertex_count:]
    sizes = values[starts].astype(np.int64)
    if ((sizes < 0) | (sizes >= lengths)).any():
        raise damaged
    listing = list_polygons(vertices, values[text.ranges(starts + 1, sizes)], sizes)
    if colors is not None:
        return single_piece(vertices, listing, colours=(colors, listing.corners))
    if (colors := _colors(values, starts + 1 + sizes, lengths - 1 - sizes)) is not None:
        return single_piece(vertices, listing, colours=by_polygon(colors, sizes))
    return single_piece(vertices, listing)


def _colors(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray | None:
    """The colours at the ends of lines, if all have one."""
    return rgba(values[starts[:, None] + np.arange(3)]) if len(starts) and lengths.min() >= 3 else None
