"""PLY meshes and point clouds, as text or binary.

trimesh's own reader takes a text file that is cut short, and fails on binary ones with mixed polygons.
"""

import dataclasses
import html
import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.materials import Texture
from dc_tf.geometry.shape import Mesh, Piece, Points
from dc_tf.io import credits
from dc_tf.io.limits import check_limit
from dc_tf.io.readers import text
from dc_tf.io.readers.maps import make_material
from dc_tf.io.readers.polygons import (
    Channels,
    by_corner,
    by_polygon,
    groups,
    list_polygons,
    make_patch,
    rgba,
    sided,
)
from dc_tf.io.readers.source import Source
from dc_tf.io.readers.tables import named_points, names_of

HAS_POINTS = "vertices without faces are points"  # A comment of our own. In other files they are leftovers.
_HEADER = re.compile(rb"(?is)\W{0,8}ply\s(.{0,100000}?)end_header[ \t]*(?:#[^\r\n]*)?(?:\r\n|\n|\r|$)")
_TYPES = {
    spelling: np.dtype(name)
    for name, older in {
        "int8": "char",
        "uint8": "uchar",
        "int16": "short",
        "uint16": "ushort",
        "int32": "int",
        "uint32": "uint",
        "int64": "long",
        "uint64": "ulong",
        "float32": "float",
        "float64": "double",
    }.items()
    for spelling in (name, older)
}
_ORDERS: dict[str, Literal["=", "<", ">"]] = {
    "ascii": "=",
    "binary_little_endian": "<",
    "binary_big_endian": ">",
}

# An element's values by property. A list property has all its values in a row, and their counts as "NAME#".
Columns = dict[str, np.ndarray]


@dataclasses.dataclass
class _Element:
    name: str
    count: int
    properties: list[tuple[str, np.dtype, np.dtype | None]]  # Name, type, and a list's type of count.

    def cut_short(self) -> InputError:
        return InputError(f"is cut short or damaged: its header promises {self.count:,} of {self.name!r}")


def read_ply(source: Source) -> Mesh | Points:
    """A mesh, or a point cloud if there are no faces."""
    data = source.data if _HEADER.match(source.data) else text.plain_lines(source.data)
    header = _HEADER.match(data)
    if header is None:
        raise InputError("has no PLY header, from 'ply' to 'end_header'")
    encoding, elements, comments = _header(text.decoded(header[1]))
    source.credits += credits.in_comments([html.unescape(comment) for comment in comments])
    body, first_line = data[header.end() :], 1 + len(header[0].splitlines())
    columns = _text_body(body, elements, first_line) if encoding == "ascii" else _binary_body(body, elements)
    vertex, face = columns.get("vertex", {}), columns.get("face")
    if not set("xyz") <= set(vertex):
        raise InputError("has no vertices with x, y and z")
    names = _part_names(comments, vertex)
    if face is None:
        return _points(_scalars(vertex), names)
    mesh = _mesh(source, vertex, face, comments, names)
    if HAS_POINTS not in comments or mesh.listing is None:
        return mesh
    loose = np.bincount(mesh.listing.corners, minlength=mesh.listing.vertex_count) == 0
    points = _points({name: values[loose] for name, values in _scalars(vertex).items()}, names)
    return dataclasses.replace(mesh, points=points if loose.any() else None)


def _part_names(comments: list[str], vertex: Columns) -> list[str]:
    """In a file that we wrote, the names of the parts that the vertices' `part` numbers from 1."""
    names = [found[1] for line in comments if (found := re.fullmatch(r"part \d+ (\S+)", line))]
    numbers = _scalars(vertex).get("part", np.zeros(1))
    return names if numbers.dtype.kind in "iu" and 1 <= numbers.min() <= numbers.max() <= len(names) else []


def _points(vertex: Columns, parts: list[str]) -> Points:
    return named_points(vertex | ({"part": names_of(vertex["part"] - 1, parts)} if parts else {}))


def _mesh(source: Source, vertex: Columns, face: Columns, comments: list[str], parts: list[str]) -> Mesh:
    """A piece for each named part, or else for each texture."""
    vertices = np.stack([vertex[axis] for axis in "xyz"], axis=1).astype(float)
    key = "vertex_indices" if "vertex_indices" in face else "vertex_index"
    if key + "#" not in face:
        raise InputError("has faces with no list of 'vertex_indices'")
    listing = dataclasses.replace(
        list_polygons(vertices, face[key], face[key + "#"]),
        vertex_columns={name: values for name, values in _scalars(vertex).items() if name not in set("xyz")},
        face_columns=_scalars(face),
    )
    found = {
        "vertices": vertices,
        "normals": _stack(vertex, ("nx", "ny", "nz")),
        "uv": _stack(vertex, ("s", "t"), ("u", "v"), ("texture_u", "texture_v")),
        "colours": _colors(vertex),
    }
    channels: Channels = {
        name: (table, listing.corners) for name, table in found.items() if table is not None
    }
    if len(face.get("texcoord", ())) == 2 * len(listing.corners):
        channels["uv"] = by_corner(face["texcoord"].astype(np.float32).reshape(-1, 2))
    if "colours" not in channels and (colours := _colors(face)) is not None:
        channels["colours"] = by_polygon(colours, listing.sizes)

    names = [line[11:].strip() for line in comments if line.lower().startswith("texturefile")]
    numbers = listing.face_columns.get("texnumber", np.zeros(len(listing.sizes))).astype(np.int64)
    keys = vertex["part"][listing.corners[listing.triangles[:, 0]]] if parts else numbers[listing.polygons]
    pieces = []
    for number, face_ids in groups(keys):
        picture = source.picture(names[number]) if 0 <= number < len(names) and "uv" in channels else None
        material = make_material("material", maps={"colour": Texture(picture)}) if picture else None
        path = (parts[number - 1],) if parts else ()
        pieces.append(Piece(path, make_patch(channels, listing.triangles[face_ids], material), face_ids))
    return sided(Mesh(tuple(pieces), listing))


def _header(header: str) -> tuple[str, list[_Element], list[str]]:
    """The encoding, the elements and the comments."""
    encoding, comments = "", []
    elements: list[_Element] = []

    def dtype(name: str) -> np.dtype:
        if name not in _TYPES or encoding not in _ORDERS:
            raise InputError(f"has an unknown format or type in its header: {encoding[:30]!r}, {name[:30]!r}")
        return _TYPES[name].newbyteorder(_ORDERS[encoding])

    for line in header.splitlines():
        match text.without_remark(line).lower().split():
            case ["format", name, *_]:
                encoding = name
            case ["comment", _, *_]:
                comments.append(line.split(maxsplit=1)[1].strip())
            case ["element", name, count]:
                check_limit(int(count), "triangles" if name == "face" else "vertices")
                elements.append(_Element(name, int(count), []))
            case ["property", "list", counter, kind, name]:
                elements[-1].properties.append((name, dtype(kind), dtype(counter)))
            case ["property", kind, name]:
                elements[-1].properties.append((name, dtype(kind), None))
    return encoding, [element for element in elements if element.count and element.properties], comments


def _text_body(body: bytes, elements: list[_Element], first_line: int) -> dict[str, Columns]:
    body = text.without_comments(text.plain_lines(body))
    values, starts, lengths = text.rows(body, lambda index: first_line + index)
    result: dict[str, Columns] = {}
    for element in elements:
        if len(starts) < element.count:
            raise element.cut_short()
        at, ends = starts[: element.count], (starts + lengths)[: element.count]
        starts, lengths = starts[element.count :], lengths[element.count :]
        columns = result[element.name] = {}
        for name, dtype, counter in element.properties:
            if (at >= ends).any():
                raise element.cut_short()
            if counter is None:
                columns[name], at = values[at] if dtype.kind == "f" else values[at].astype(np.int64), at + 1
                continue
            sizes = columns[name + "#"] = values[at].astype(np.int64)
            if ((sizes < 0) | (sizes >= ends - at)).any():
                raise element.cut_short()
            columns[name], at = values[text.ranges(at + 1, sizes)], at + 1 + sizes
    if len(starts):
        raise InputError(f"has {len(starts):,} more lines of numbers than its header promises")
    return result


def _binary_body(body: bytes, elements: list[_Element]) -> dict[str, Columns]:
    result: dict[str, Columns] = {}
    offset = 0
    for element in elements:
        least = sum(
            (dtype if counter is None else counter).itemsize for _, dtype, counter in element.properties
        )
        if offset + least * element.count > len(body):
            raise element.cut_short()
        starts, offset = _row_starts(body, offset, element)
        columns = result[element.name] = {}
        for name, dtype, counter in element.properties:
            if counter is None:
                columns[name], starts = _gather(body, starts, dtype), starts + dtype.itemsize
                continue
            sizes = columns[name + "#"] = _gather(body, starts, counter).astype(np.int64)
            starts = starts + counter.itemsize
            within = text.ranges(np.zeros_like(sizes), sizes) * dtype.itemsize
            columns[name] = _gather(body, np.repeat(starts, sizes) + within, dtype)
            starts = starts + sizes * dtype.itemsize
    return result


def _row_starts(body: bytes, offset: int, element: _Element) -> tuple[np.ndarray, int]:
    """Where each row of an element starts, and where the last one ends."""
    layout = [(dtype.itemsize, counter) for _, dtype, counter in element.properties]

    def walk(at: int) -> tuple[int, list[tuple[int, np.dtype]]]:
        counters = []
        for size, counter in layout:
            if counter is None:
                at += size
                continue
            counters.append((at, counter))
            count = int.from_bytes(
                body[at : at + counter.itemsize], "big" if counter.str[0] == ">" else "little"
            )
            at += counter.itemsize + size * count
        if at > len(body):
            raise element.cut_short()
        return at, counters

    # Rows are nearly always as long as the first, which is quick to confirm.
    end, counters = walk(offset)
    steps = np.arange(element.count + 1) * (end - offset)
    if offset + steps[-1] <= len(body) and not any(
        np.ptp(_gather(body, at + steps[:-1], counter)) for at, counter in counters
    ):
        return offset + steps[:-1], offset + int(steps[-1])
    starts = [offset]
    for _ in range(element.count):
        starts.append(walk(starts[-1])[0])
    return np.array(starts[:-1]), starts[-1]


def _gather(body: bytes, offsets: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The values that start at these bytes."""
    at_every_byte: np.ndarray = np.ndarray(len(body) - dtype.itemsize + 1, dtype, body, strides=(1,))
    return at_every_byte[offsets].astype(dtype.newbyteorder("="), copy=False)


def _scalars(columns: Columns) -> Columns:
    """The properties that are not lists."""
    return {name: values for name, values in columns.items() if name[-1] != "#" and name + "#" not in columns}


def _stack(columns: Columns, *choices: Sequence[str]) -> np.ndarray | None:
    """The first choice of columns that is there, side by side."""
    for names in choices:
        if all(name in columns for name in names):
            return np.stack([columns[name] for name in names], axis=1)
    return None


def _colors(columns: Columns) -> np.ndarray | None:
    colors = _stack(
        columns,
        ("red", "green", "blue", "alpha"),
        ("red", "green", "blue"),
        ("diffuse_red", "diffuse_green", "diffuse_blue"),
    )
    return None if colors is None else rgba(colors)
