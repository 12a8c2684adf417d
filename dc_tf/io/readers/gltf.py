"""glTF 2 scenes, as .glb or .gltf.

trimesh's own reader renames repeated nodes, reverses their order, ignores sparse accessors and triangle fans,
and makes room for whatever count an accessor claims.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.colours import to_srgb_rgba
from dc_tf.geometry.materials import flip_v
from dc_tf.geometry.patches import Patch, compact
from dc_tf.geometry.shape import Mesh, Points
from dc_tf.io import credits
from dc_tf.io.limits import check_limit
from dc_tf.io.readers.gltf_data import DRACO, Document, Json
from dc_tf.io.readers.gltf_materials import Materials
from dc_tf.io.readers.polygons import check_indices, checked_patch
from dc_tf.io.readers.scenes import Placed, assemble
from dc_tf.io.readers.source import Source

_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_WIDTHS = {"POSITION": 3, "NORMAL": 3, "TANGENT": 4, "TEXCOORD": 2}
_UV_SETS = 8


def read_gltf(source: Source) -> Mesh | Points:
    """The default scene at rest, depth first, with a piece for each primitive of each node."""
    document = Document(source)
    placed = list(_primitives(document))
    _check_size(document, [primitive for _, _, primitive in placed])
    materials = Materials(document)
    primitives = {id(primitive): primitive for _, _, primitive in placed}
    patches = {key: _patch(document, materials, primitive) for key, primitive in primitives.items()}
    source.credits += _credits(document.json)
    return assemble(Placed(path, matrix, patches[id(primitive)]) for path, matrix, primitive in placed)


def _primitives(document: Document) -> Iterator[tuple[tuple[str, ...], np.ndarray, Json]]:
    """Each primitive of triangles or points in the scene, after its names and its 4×4 transform."""
    tables = document.json
    nodes = tables["nodes"] = tables.get("nodes") or [
        {"mesh": i} for i in range(len(tables.get("meshes", ())))
    ]
    if tables.get("scenes"):
        roots = document.entry("scenes", tables.get("scene", 0)).get("nodes", [])
    else:
        roots = sorted(set(range(len(nodes))) - {i for node in nodes for i in node.get("children", ())})
    stack: list[tuple[int, tuple[str, ...], np.ndarray]] = [(i, (), np.eye(4)) for i in reversed(roots)]
    seen, count = set(), 0
    while stack:
        index, path, matrix = stack.pop()
        if index in seen:
            raise InputError(f"is damaged: node {index} has two parents, or is its own ancestor")
        seen.add(index)
        node = document.entry("nodes", index)
        mesh = document.entry("meshes", node["mesh"]) if "mesh" in node else {}
        name = node.get("name") or mesh.get("name")
        path, matrix = (*path[-99:], str(name)) if name else path, matrix @ _matrix(node)
        for instance in _instances(document, node) if mesh.get("primitives") else ():
            for primitive in mesh["primitives"]:
                check_limit(count := count + 1, "pieces")
                is_wanted = primitive.get("mode", _TRIANGLES) in (_POINTS, _TRIANGLES, _STRIP, _FAN)
                if is_wanted and "POSITION" in primitive["attributes"]:
                    yield path, matrix @ instance, primitive
        stack.extend((child, path, matrix) for child in reversed(node.get("children", ())))


def _instances(document: Document, node: Json) -> Iterator[np.ndarray]:
    """The transform of each copy of a node's mesh, within the node."""
    given = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
    keys = [key for key in ("translation", "rotation", "scale") if key.upper() in given]
    if not keys:
        yield np.eye(4)
    for row in zip(*(document.accessor(given[key.upper()]) for key in keys), strict=True):
        yield _matrix(dict(zip(keys, row, strict=True)))


def _matrix(node: Json) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    turn = np.array(node.get("rotation", (0, 0, 0, 1)), float)
    x, y, z, w = turn / (np.linalg.norm(turn) or 1)
    cross = np.array([(0, -z, y), (z, 0, -x), (-y, x, 0)])
    matrix = np.eye(4)
    matrix[:3, :3] = (np.eye(3) + 2 * w * cross + 2 * cross @ cross) * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _check_size(document: Document, primitives: list[Json]) -> None:
    """Refuses primitives that would pass a limit, with each instance counted."""
    counts = {"triangles": 0, "vertices": 0, "points": 0}
    for primitive in primitives:
        position, mode = primitive["attributes"]["POSITION"], primitive.get("mode", _TRIANGLES)
        corners = abs(document.entry("accessors", primitive.get("indices", position))["count"])
        if mode == _POINTS:
            counts["points"] += corners
        else:
            counts["triangles"] += corners // 3 if mode == _TRIANGLES else corners
            counts["vertices"] += min(abs(document.entry("accessors", position)["count"]), corners)
    for unit, count in counts.items():
        check_limit(count, unit)


def _patch(document: Document, materials: Materials, primitive: Json) -> Patch:
    """A primitive in its own coordinates, with only the vertices that it uses."""
    names, mode = primitive["attributes"], primitive.get("mode", _TRIANGLES)
    count, corners = len(document.attribute(primitive, "POSITION")), document.indices(primitive)
    corners = np.arange(count) if corners is None else check_indices(corners, count)
    is_draco = DRACO in primitive.get("extensions", {})  # It unpacks strips.
    used, faces = (corners, None) if mode == _POINTS else compact(_faces(corners, mode, is_draco), count)

    def values(name: str) -> np.ndarray:
        array = document.attribute(primitive, name)
        if len(array) < count or array.shape[1] != _WIDTHS.get(name.split("_")[0], max(array.shape[1], 3)):
            raise InputError(f"is damaged: {name} has shape {array.shape}, for {count:,} vertices")
        return array[used]

    arrays = {"vertices": values("POSITION")}
    if "COLOR_0" in names:  # They are linear.
        linear = np.nan_to_num(values("COLOR_0"))
        linear = linear if linear.dtype.kind == "f" else linear / np.iinfo(linear.dtype).max
        arrays["colours"] = to_srgb_rgba(np.c_[linear, np.ones(len(linear))])
    if "NORMAL" in names:
        arrays["normals"] = values("NORMAL")
        if "TANGENT" in names:
            arrays["tangents"] = values("TANGENT")
    sets = itertools.takewhile(names.__contains__, (f"TEXCOORD_{i}" for i in range(_UV_SETS)))
    if uv := [flip_v(values(name).astype(float)) for name in sets]:
        arrays |= {"uv": uv[0]} | ({"more_uv": np.hstack(uv[1:])} if uv[1:] else {})
    material = materials.get(primitive["material"]) if "material" in primitive else None
    return checked_patch(arrays, faces, material)


def _faces(corners: np.ndarray, mode: int, is_list: bool) -> np.ndarray:
    if mode == _TRIANGLES or is_list:
        return corners[: len(corners) // 3 * 3].reshape(-1, 3)
    i = np.arange(len(corners) - 2)
    order = (i, i + 1 + i % 2, i + 2 - i % 2) if mode == _STRIP else (i + 1, i + 2, 0 * i)
    return corners[np.stack(order, axis=1)]


def _credits(tables: Json) -> list[str]:
    """From the asset's copyright, the extras that Sketchfab writes, and XMP."""
    asset = tables.get("asset", {})
    extras = asset["extras"] if isinstance(asset.get("extras"), dict) else {}
    found = credits.in_fields({**extras, "copyright": asset.get("copyright")})
    for packet in tables.get("extensions", {}).get("KHR_xmp_json_ld", {}).get("packets", ()):
        found += credits.in_fields({name: ", ".join(_strings(value)) for name, value in packet.items()})
    return found


def _strings(value: object) -> Iterator[str]:
    """The texts of an XMP value, which may be a list, or one for each language."""
    if isinstance(value, dict):
        value = [inner for key, inner in value.items() if key not in ("@type", "@language")]
    if isinstance(value, list):
        yield from (text for inner in value for text in _strings(inner))
    elif isinstance(value, str):
        yield value
