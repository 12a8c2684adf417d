"""Writes named parts as GLB, OBJ, PLY or STL."""

import itertools
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from dc_tf import outputs
from dc_tf.errors import InputError
from dc_tf.geometry.colours import to_srgb
from dc_tf.geometry.materials import COLOUR_TEXTURE, Material, encode_texture
from dc_tf.geometry.patches import Parts, Patch, bounds_of, face_normals, join, norm
from dc_tf.geometry.topology import distinct
from dc_tf.io.readers.stl import STL_TRIANGLE
from dc_tf.io.writing_gltf import glb_bytes

SUFFIXES = (".glb", ".obj", ".ply", ".stl")
_FAR = 1000  # So many times its size from the origin, a shape loses visible detail in 32-bit numbers.


def write(parts: Parts, path: outputs.PathLike, inputs: Iterable[outputs.PathLike] = ()) -> None:
    """Writes the file whole or not at all. An OBJ's materials and textures go beside it."""
    path = outputs.check_file(path, inputs)
    if path.suffix.lower() != ".obj":
        outputs.write_bytes(path, encode(parts, path))
        return
    _refuse_points(parts, path)
    added: list[Path] = []
    try:
        library, names = _write_materials(parts, path, added)
        outputs.write_bytes(path, _obj_bytes(parts, library, names))
    except BaseException:
        for file in added:
            file.unlink()
        raise


def encode(parts: Parts, path: Path) -> bytes:
    """The bytes of a file with that name. An OBJ comes without its materials, which are other files."""
    patches, suffix = _all(parts), path.suffix.lower()
    if suffix == ".glb":
        return glb(parts, {})
    if suffix == ".ply":
        return _ply_bytes(parts)
    _refuse_points(parts, path)
    if suffix == ".obj":
        return _obj_bytes(parts, None, {})
    if suffix != ".stl":
        raise InputError(f"{path}: the name must end in one of {', '.join(SUFFIXES)}")
    if _is_far(patches):
        raise InputError(
            f"{path}: the shape is too far from the origin for STL's precision; write .ply or .obj"
        )
    return _stl_bytes(patches)


def glb(parts: Parts, parents: Mapping[str, str]) -> bytes:
    """`parents` nests the parts: it names the empty node above a part, or above another such node."""
    patches = _all(parts)
    return glb_bytes(parts, bounds_of(patches).mean(axis=0) * _is_far(patches), parents)


def _all(parts: Parts) -> list[Patch]:
    return [patch for patches in parts.values() for patch in patches]


def _refuse_points(parts: Parts, path: Path) -> None:
    if any(patch.faces is None for patch in _all(parts)):
        raise InputError(f"{path}: this format cannot hold points; write .ply or .glb, or add --solid")


def _is_far(patches: list[Patch]) -> bool:
    low, high = box = bounds_of(patches)
    return bool(np.abs(box).max() > _FAR * (high - low).max())


def _stl_bytes(patches: list[Patch]) -> bytes:
    vertices, faces = join(patches)
    records = np.zeros(len(faces), STL_TRIANGLE)
    records["corners"] = triangles = vertices[faces]
    normals = face_normals(triangles)
    records["normal"] = normals / np.maximum(norm(normals), 1e-300)[:, None]
    return b"dc_tf".ljust(80) + len(faces).to_bytes(4, "little") + records.tobytes()


def _ply_bytes(parts: Parts) -> bytes:
    """Materials and textures become vertex colours, and each vertex has the number of its part."""
    patches = _all(parts)
    vertices, faces = join(patches)
    kind, number = ("double", "<f8") if _is_far(patches) else ("float", "<f4")
    points = np.zeros(len(vertices), [("position", number, 3), ("colour", "u1", 4), ("part", "u1")])
    points["position"] = vertices
    shown = np.concatenate([patch.shown_colours() for patch in patches])
    points["colour"] = np.c_[to_srgb(shown[:, :3]), np.round(255 * shown[:, 3].clip(0, 1))]
    counts = [sum(len(patch.vertices) for patch in some) for some in parts.values()]
    points["part"] = np.repeat(np.arange(len(parts)) + 1, counts)
    triangles = np.zeros(len(faces), [("count", "u1"), ("corners", "<i4", 3)])
    triangles["count"], triangles["corners"] = 3, faces
    header = [
        "ply",
        "format binary_little_endian 1.0",
        *(f"comment part {i} {_word(name, re.ASCII)}" for i, name in enumerate(parts, start=1)),
        f"element vertex {len(points)}",
        *(f"property {kind} {axis}" for axis in "xyz"),
        *(f"property uchar {field}" for field in ("red", "green", "blue", "alpha", "part")),
        *([f"element face {len(faces)}", "property list uchar int vertex_indices"] if len(faces) else []),
        "end_header\n",
    ]
    return "\n".join(header).encode() + points.tobytes() + triangles.tobytes()


def _obj_bytes(parts: Parts, library: str | None, names: dict[Material | None, str]) -> bytes:
    text = [f"mtllib {library}\n"] if library else []
    position = " %.15g" * 3 if _is_far(_all(parts)) else " %.9g" * 3
    first = {"v": 1, "vt": 1, "vn": 1}
    has_normals = any(patch.normals is not None for patch in _all(parts))
    for name, patches in parts.items():
        text.append(f"o {_word(name)}\n")
        for patch in [layer for each in patches for layer in _layers(each)] if has_normals else patches:
            if patch.colours is None:
                text.append(_lines("v" + position, patch.vertices))
            else:
                text.append(
                    _lines("v" + position + " %.4f" * 3, np.c_[patch.vertices, patch.colours[:, :3] / 255])
                )
            used, corner = ["v"], "%d"
            if patch.uv is not None:
                text.append(_lines("vt %.7g %.7g", patch.uv))
                used, corner = [*used, "vt"], "%d/%d"
            if patch.unit_normals is not None:
                text.append(_lines("vn %.5f %.5f %.5f", patch.unit_normals))
                used, corner = [*used, "vn"], "%d//%d" if patch.uv is None else "%d/%d/%d"
            if library:
                text.append(f"usemtl {names[patch.material]}\n")
            assert patch.faces is not None
            text.append(
                _lines("f" + f" {corner}" * 3, patch.faces[..., None] + [first[kind] for kind in used])
            )
            for kind in used:
                first[kind] += len(patch.vertices)
    return "".join(text).encode()


def _layers(patch: Patch) -> list[Patch]:
    """The patch with its doubled faces on vertices of their own.

    Blender drops a second face on the same vertices, and in an OBJ with normals that spoils the others'.
    """
    assert patch.faces is not None
    firsts = distinct(patch.faces)[0]
    if len(firsts) == len(patch.faces):
        return [patch]
    return [patch.select(patch.faces[firsts]), patch.select(np.delete(patch.faces, firsts, axis=0))]


def _lines(pattern: str, rows: np.ndarray) -> str:
    blocks = np.array_split(rows, 1 + len(rows) // 50_000)
    return "".join(f"{pattern}\n" * len(block) % tuple(block.ravel().tolist()) for block in blocks)


def _write_materials(
    parts: Parts, obj: Path, added: list[Path]
) -> tuple[str | None, dict[Material | None, str]]:
    """Writes an MTL file and its textures. Returns its name, and the name of each material in it."""
    materials = list(dict.fromkeys(patch.material for patch in _all(parts)))
    if materials == [None]:
        return None, {}
    names: dict[Material | None, str] = {}
    lines, stem = [], _word(obj.stem)
    for key in materials:
        material = key or Material("plain")
        names[key] = next(name for name in _numbered(_word(material.name)) if name not in names.values())
        red, green, blue, alpha = material.colour
        lines += [f"newmtl {names[key]}", f"Kd {red:.6f} {green:.6f} {blue:.6f}", f"d {alpha:.6f}"]
        lines.append(f"Ns {material.shininess:.6g}")
        if COLOUR_TEXTURE in material.textures:
            data, kind = encode_texture(material.textures[COLOUR_TEXTURE])
            lines.append(f"map_Kd {_write_beside(obj, f'{stem}_texture', kind, data, added)}")
        lines.append("")
    return _write_beside(obj, stem, "mtl", "\n".join(lines).encode(), added), names


def _write_beside(obj: Path, stem: str, suffix: str, data: bytes, added: list[Path]) -> str:
    """Writes a side file under the first free name, as another OBJ may depend on one that is there."""
    files = (obj.with_name(f"{name}.{suffix}") for name in _numbered(stem))
    file = next(file for file in files if not file.exists() or (file.is_file() and file.read_bytes() == data))
    if not file.exists():
        outputs.write_bytes(file, data)
        added.append(file)
    return file.name


def _numbered(name: str) -> Iterable[str]:
    return itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))


def _word(name: str, flags: int = 0) -> str:
    """A name that cannot be taken for two words, a comment or another line."""
    return re.sub(r"[^\w.+-]", "_", name, flags=flags)[:100] or "_"
