"""FBX and COLLADA scenes, through assimp. They come at rest, in metres with +Y up."""

import base64
import functools
import html
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.materials import COLOUR_TEXTURE, Material, Picture, Texture, roughness_of
from dc_tf.geometry.patches import Patch
from dc_tf.geometry.shape import Mesh, Points
from dc_tf.io import credits
from dc_tf.io.limits import check_limit
from dc_tf.io.readers import fbx_edges, text
from dc_tf.io.readers.libraries import library
from dc_tf.io.readers.maps import make_material, placement
from dc_tf.io.readers.polygons import by_corner, make_patch, rgba, sided
from dc_tf.io.readers.scenes import Placed, assemble
from dc_tf.io.readers.source import Source

# By assimp's numbers for the kinds of texture. From 12 on they are those of physically based materials.
_MAPS = {1: "colour", 4: "emissive", 5: "bump", 6: "bump", 8: "opacity"}
_MAPS |= {12: "colour", 13: "normal", 14: "emissive", 15: "metallic", 16: "roughness", 17: "occlusion"}
_HELPERS = ("$AssimpFbx$", "$ColladaAutoName$")  # In the names of nodes that assimp adds.
# The binding refuses a scene that has any lines, such as SketchUp's edges. So they are hidden from it.
_COLLADA_LINES = re.compile(r"<(lines|linestrips)\b[^<>]*+(?<!/)>[^<]*+(?:<(?!/?lines)[^<]*+)*+</\1>")
_FBX_LINES = re.compile(rb'(Geometry(?:S\x04\0\0\0|::[^"\n]{0,200}", *"))Line')
_FIELDS = rb"(RelativeFilename|Content|Title|Author)"

Pictures = Callable[[str], Picture | None]


class _HasLines(InputError):
    pass


def read_collada(source: Source) -> Mesh | Points:
    xml = text.decoded(source.data)
    if "<COLLADA" not in xml[:10_000]:
        raise InputError("is no COLLADA file")
    fields = re.findall(r"<(author|copyright|title)>([^<]*)<", xml[:10_000].partition("</asset>")[0])
    source.credits += credits.in_fields({name: html.unescape(value) for name, value in fields})
    scene = _imported(_COLLADA_LINES.sub("", xml).encode(errors="replace"), ".dae")
    # assimp calls a node by its id, which SketchUp merely numbers.
    nodes = (dict(re.findall(r'\s(id|name)="([^"]*)"', tag)) for tag in re.findall(r"<node\b[^<>]*", xml))
    names = {node["id"]: html.unescape(node["name"]) for node in nodes if len(node) == 2}
    return _shape(source, scene, source.picture, names)


def read_fbx(source: Source) -> Mesh | Points:
    is_binary = source.data.startswith(fbx_edges.BINARY)
    data = source.data if is_binary else text.plain_lines(source.data)
    data = _FBX_LINES.sub(rb"\1None", data)
    try:
        scene = _imported(data, ".fbx")
    except _HasLines:
        scene = _imported(fbx_edges.without_edges(data), ".fbx")
    notes: dict[str, str] = {}
    embedded: dict[str, bytes] = {}
    for field, value in _binary_fields(data) if is_binary else _text_fields(data):
        if field != b"Content":
            notes[field.decode()] = text.decoded(value)
        elif value:
            embedded[PureWindowsPath(notes.get("RelativeFilename", "")).name] = value
    source.credits += credits.in_fields(notes)

    def picture(reference: str) -> Picture | None:
        content = embedded.get(PureWindowsPath(reference).name)
        return source.embedded_picture(content, reference) if content else source.picture(reference)

    return _shape(source, scene, functools.cache(picture), {})


def _binary_fields(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The binding hands over neither a file's own pictures nor its author, so they are looked up here."""
    pattern, at = re.compile(rb"(?s)[\x05-\x10]" + _FIELDS + rb"[SR](....)"), 0
    while found := pattern.search(data, at):
        at = found.end() + int.from_bytes(found[2], "little")
        yield found[1], data[found.end() : at]


def _text_fields(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    for field, strings in re.findall(rb"\b" + _FIELDS + rb':((?:[\s,]*+"[^"]*+")++)', data):
        pieces = strings.split(b'"')[1::2]
        yield field, b"".join(map(base64.b64decode, pieces) if field == b"Content" else pieces)


def _imported(data: bytes, suffix: str) -> Any:
    assimp = library("assimp_py")
    steps = assimp.Process_Triangulate | assimp.Process_GlobalScale
    with tempfile.TemporaryDirectory() as scratch:  # It takes only paths, and must find nothing beside one.
        copy = Path(scratch, "model" + suffix)
        copy.write_bytes(data)
        try:
            return assimp.import_file(str(copy), steps)
        except ValueError as error:
            raise _HasLines("has faces of one or two corners; export it without loose edges") from error
        except RuntimeError as error:
            cause = " ".join(str(error).partition("': ")[2].replace(str(copy), copy.name).split())
            raise InputError(f"is damaged or cut short: {cause[:150] or 'it shows no mesh'}") from error


def _shape(source: Source, scene: Any, pictures: Pictures, names: dict[str, str]) -> Mesh | Points:
    check_limit(sum(mesh.num_faces for mesh in scene.meshes), "triangles")
    material = functools.cache(
        lambda index, is_mapped: _material(source, scene.materials[index], pictures if is_mapped else None)
    )

    @functools.cache
    def patch(index: int) -> Patch:
        mesh = scene.meshes[index]
        return _patch(mesh, material(mesh.material_index, bool(mesh.texcoords)))

    shape = assemble(
        Placed(tuple(names.get(name, name) for name in path), matrix, patch(index))
        for node, path, matrix in _nodes(scene.root_node)
        for index in node.mesh_indices or ()
    )
    return sided(shape) if isinstance(shape, Mesh) else shape


def _nodes(root: Any) -> Iterator[tuple[Any, tuple[str, ...], np.ndarray]]:
    """Depth first, each with its names and its 4×4 transform."""
    stack: list[tuple[Any, tuple[str, ...], np.ndarray]] = [(root, (), np.eye(4))]
    while stack:
        node, path, matrix = stack.pop()
        matrix = matrix @ np.array(node.transformation)
        if node is not root and node.name and not any(mark in node.name for mark in _HELPERS):
            path = (*path[-99:], node.name)
        stack += [(child, path, matrix) for child in node.children[::-1]]
        yield node, path, matrix


def _patch(mesh: Any, material: Material | None) -> Patch:
    def rows(values: memoryview) -> np.ndarray:
        return np.asarray(values).reshape(mesh.num_vertices, -1)

    arrays = {"vertices": rows(mesh.vertices)}
    if mesh.normals is not None:
        arrays["normals"] = rows(mesh.normals)
    # Beside a texture, vertex colours are masks for a game's shaders.
    if mesh.colors and not (material and COLOUR_TEXTURE in material.textures):
        arrays["colours"] = rgba(rows(mesh.colors[0])[:, :3].clip(0, 1))
    if sets := [rows(uv)[:, :2] for uv in mesh.texcoords or ()]:
        arrays |= {"uv": sets[0]} | ({"more_uv": np.hstack(sets[1:])} if sets[1:] else {})
    channels = {name: by_corner(values) for name, values in arrays.items()}  # Each corner is a vertex so far.
    return make_patch(channels, np.asarray(mesh.indices).reshape(-1, 3), material)


def _material(source: Source, entry: dict[str, Any], pictures: Pictures | None) -> Material | None:
    """Its textures all lie alike, as the binding tells the transform of only one."""
    if entry.get("NAME") == "DefaultMaterial":
        return None
    right, up, *scale, angle = entry.get("UVTRANSFORM_BASE", (0, 0, 1, 1, 0))
    maps = {
        _MAPS[kind]: Texture(picture, transform=placement(scale, (right, up), angle))
        for kind, names in sorted(entry["TEXTURES"].items())
        if pictures and kind in _MAPS and (picture := pictures(names[0]))
    }
    return make_material(
        entry.get("NAME", ""),
        entry.get("COLOR_DIFFUSE", (1, 1, 1))[:3],
        entry.get("OPACITY") or 1,  # Exporters disagree on which of 0 and 1 is opaque, and none means unseen.
        roughness_of(entry.get("SHININESS", 1)),
        emissive=entry.get("COLOR_EMISSIVE", (0, 0, 0))[:3],
        maps=maps,
        source=source,
    )
