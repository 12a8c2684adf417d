"""PLY meshes and point clouds, as text or binary.

trimesh's own reader takes a text file that is cut short, and fails on binary ones with mixed polygons.
"""

import dataclasses
import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
from trimesh.visual.material import SimpleMaterial

from dc_tf.errors import InputError
from dc_tf.geometry.shape import Mesh, Points
from dc_tf.io.limits import check_limit
from dc_tf.io.readers import text
from dc_tf.io.readers.polygons import check_indices, distinct_corners, make_trimesh, rgba, triangulate
from dc_tf.io.readers.source import Source
from dc_tf.io.readers.tables import named_points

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
    parts = re.match(rb"(?is)\W{0,8}ply\s(.{0,100000}?)end_header[ \t]*(?:\r\n|\n|\r|$)", source.data)
    if parts is None:
        raise InputError("has no PLY header, from 'ply' to 'end_header'")
    encoding, elements, textures = _header(parts[1].decode(errors="replace"))
    body = source.data[parts.end() :]
    columns = _text_body(body, elements) if encoding == "ascii" else _binary_body(body, elements)
    vertex, face = columns.get("vertex", {}), columns.get("face")
    if not set("xyz") <= set(vertex):
        raise InputError("has no vertices with x, y and z")
    if face is None:
        return named_points({name: values for name, values in vertex.items() if not _is_list(name, vertex)})

    vertices = np.stack([vertex[axis] for axis in "xyz"], axis=1).astype(float)
    key = "vertex_indices" if "vertex_indices" in face else "vertex_index"
    corners = check_indices(face[key], len(vertices))
    triangles, polygons = triangulate(vertices, corners, face[key + "#"])
    uv = _stack(vertex, ("s", "t"), ("u", "v"), ("texture_u", "texture_v"))
    kept: slice | np.ndarray = slice(None)
    if len(face.get("texcoord", ())) == 2 * len(
        corners
    ):  # Coordinates by corner: split the vertices at seams.
        uv = face["texcoord"].astype(np.float32).reshape(-1, 2)
        chosen, split = distinct_corners(
            corners, np.unique(uv.view(np.int64).ravel(), return_inverse=True)[1]
        )
        kept, corners, uv = corners[chosen], split, uv[chosen]
    images = [source.texture(name) for name in textures] if uv is not None else []
    normals, colors, face_colors = _stack(vertex, ("nx", "ny", "nz")), _colors(vertex), _colors(face)
    if len(images) > 1:
        source.missing.extend(textures)  # Several textures on one PLY are not supported.
    mesh = make_trimesh(
        vertices[kept],
        corners[triangles],
        uv=uv,
        material=SimpleMaterial(images[0], diffuse=(255, 255, 255))
        if len(images) == 1 and images[0]
        else None,
        normals=None if normals is None else normals[kept],
        vertex_colors=None if colors is None else colors[kept],
        face_colors=None if face_colors is None else face_colors[polygons],
    )
    return Mesh.of([((), mesh)])


def _header(header: str) -> tuple[str, list[_Element], list[str]]:
    encoding, textures = "", []
    elements: list[_Element] = []

    def dtype(name: str) -> np.dtype:
        return _TYPES[name].newbyteorder(_ORDERS[encoding])

    for line in header.splitlines():
        match line.lower().split():
            case ["format", name, *_]:
                encoding = name
            case ["comment", "texturefile", _, *_]:
                textures.append(line.split(maxsplit=2)[2])
            case ["element", name, count]:
                check_limit(int(count), "triangles" if name == "face" else "vertices")
                elements.append(_Element(name, int(count), []))
            case ["property", "list", counter, kind, name]:
                elements[-1].properties.append((name, dtype(kind), dtype(counter)))
            case ["property", kind, name]:
                elements[-1].properties.append((name, dtype(kind), None))
    return encoding, [element for element in elements if element.count and element.properties], textures


def _text_body(body: bytes, elements: list[_Element]) -> dict[str, Columns]:
    values, starts, lengths = text.rows(text.without_comments(text.plain_lines(body)))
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


def _is_list(name: str, columns: Columns) -> bool:
    return name.endswith("#") or name + "#" in columns


def _stack(columns: Columns, *choices: Sequence[str]) -> np.ndarray | None:
    """The first choice of columns that is there, side by side."""
    for names in choices:
        if all(name in columns for name in names):
            return np.stack([columns[name] for name in names], axis=1)
    return None


def _colors(columns: Columns) -> np.ndarray | None:
    colors = _stack(columns, ("red", "green", "blue", "alpha"), ("red", "green", "blue"))
    return None if colors is None else rgba(colors)
