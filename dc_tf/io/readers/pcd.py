"""The point clouds of the Point Cloud Library, as text, binary or compressed."""

import dataclasses
import re
import struct

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.shape import Points
from dc_tf.io import credits
from dc_tf.io.limits import check_limit
from dc_tf.io.readers import text
from dc_tf.io.readers.libraries import library
from dc_tf.io.readers.source import Source
from dc_tf.io.readers.tables import named_points

_HEADER = re.compile(rb"(?is)(.{0,100000}?[\r\n][ \t]*)data[ \t]+(\w+)[^\r\n]*(?:\r\n|\r|\n)")
_MOST_VALUES = 4000  # Of a point. The longest descriptors have 1,980.

_Field = tuple[str, np.dtype, int]  # Name, type, and how many values.


def read_pcd(source: Source) -> Points:
    """Points with NaN coordinates, where a depth camera saw nothing, are left out."""
    data = source.data if _HEADER.match(source.data) else text.plain_lines(source.data)
    header = _HEADER.match(data)
    if header is None:
        raise InputError("has no PCD header that ends in a 'DATA' line")
    lines = text.decoded(header[1]).splitlines()
    source.credits += credits.in_comments([line.strip("# ") for line in lines if line.startswith("#")])
    fields, count = _layout(lines)
    body, encoding = data[header.end() :], header[2].lower().decode()
    if encoding == "ascii":
        arrays = _text_body(body, fields, count, first_line=1 + len(header[0].splitlines()))
    elif encoding in ("binary", "binary_compressed"):
        arrays = _binary_body(source, body, fields, count, is_packed=encoding != "binary")
    else:
        raise InputError(f"has DATA {encoding[:30]}, and PCD's are ascii, binary and binary_compressed")
    columns = {
        name if width == 1 else f"{name}_{i}": array[:, i]
        for (name, _, width), array in zip(fields, arrays, strict=True)
        for i in range(width * (name != "_"))  # Padding.
    }
    seen = ~np.isnan(np.stack([columns[axis] for axis in "xyz"])).any(axis=0)
    columns = {name: values[seen] for name, values in columns.items()}
    packed = next((columns.pop(name) for name in ("rgb", "rgba") if name in columns), None)
    points = named_points(columns)
    if packed is None or packed.itemsize != 4:
        return points
    blue, green, red, _ = packed.view(np.uint8).reshape(-1, 4).T
    return dataclasses.replace(points, colors=np.stack([red, green, blue, np.full_like(red, 255)], axis=1))


def _layout(lines: list[str]) -> tuple[list[_Field], int]:
    """The fields, and the number of points."""
    entries = {words[0]: words[1:] for line in lines if (words := line.split("#")[0].lower().split())}
    names = entries.get("fields") or entries.get("columns", [])
    if not set("xyz") <= set(names):
        raise InputError("has no FIELDS x, y and z")
    sizes, kinds, widths = (
        entries.get(key, [usual] * len(names))
        for key, usual in (("size", "4"), ("type", "f"), ("count", "1"))
    )
    if not len(names) == len(sizes) == len(kinds) == len(widths) or not set(kinds) <= set("fiu"):
        raise InputError("is damaged: its FIELDS, SIZE, TYPE and COUNT do not agree")
    fields = [
        (n, np.dtype(f"<{k}{int(s)}"), int(w)) for n, s, k, w in zip(names, sizes, kinds, widths, strict=True)
    ]
    if min(width for *_, width in fields) < 1 or sum(width for *_, width in fields) > _MOST_VALUES:
        raise InputError("is damaged: its COUNT is out of range")
    count = (
        int(entries["points"][0])
        if "points" in entries
        else int(entries["width"][0]) * int(entries["height"][0])
    )
    check_limit(count, "points")
    return fields, count


def _text_body(body: bytes, fields: list[_Field], count: int, first_line: int) -> list[np.ndarray]:
    values, _, lengths = text.rows(
        text.without_comments(text.plain_lines(body)), lambda index: first_line + index
    )
    widths = [width for *_, width in fields]
    if len(lengths) != count or (lengths != sum(widths)).any():
        raise InputError(
            f"is cut short or damaged: its header promises {count:,} lines of {sum(widths)} numbers"
        )
    arrays = np.hsplit(values.reshape(count, sum(widths)), np.cumsum(widths)[:-1])
    for index, ((name, dtype, _), array) in enumerate(zip(fields, arrays, strict=True)):
        if name in ("rgb", "rgba"):  # Its four bytes, printed as a whole number or as a float.
            is_whole = ((array % 1 == 0) & (array >= 0) & (array < 2**32)).all()
            arrays[index] = array.astype(np.uint32 if is_whole else dtype)
        elif dtype.kind != "f" and (array % 1 == 0).all():
            arrays[index] = array.astype(np.int64)
    return arrays


def _binary_body(
    source: Source, body: bytes, fields: list[_Field], count: int, is_packed: bool
) -> list[np.ndarray]:
    """Plain data has one point after another, and compressed data one field after another."""
    starts = np.cumsum([0, *(dtype.itemsize * width for _, dtype, width in fields)]).tolist()
    size = count * starts[-1]
    if is_packed:
        source.count(size)
        packed, _ = struct.unpack_from("<2I", body)
        body = library("lzf").decompress(body[8 : 8 + packed], size) or b""
    if len(body) < size or not size:
        raise InputError(f"is empty, cut short or damaged: its header promises {count:,} points")
    return [
        np.ndarray((count, width), dtype, body, start * count)
        if is_packed
        else np.ndarray((count, width), dtype, body, start, (starts[-1], dtype.itemsize))
        for (_, dtype, width), start in zip(fields, starts, strict=False)
    ]
