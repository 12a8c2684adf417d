"""Writes named parts as GLB, OBJ, PLY, STL or 3MF, with the sub-objects and credits of their patches."""

import dataclasses
import html
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from dc_tf import outputs
from dc_tf.errors import InputError
from dc_tf.geometry.colours import to_srgb_rgba
from dc_tf.geometry.patches import Parts, Patch, all_patches, bounds_of, credits_of, face_normals, join, norm
from dc_tf.io import credits
from dc_tf.io.readers.ply import HAS_POINTS
from dc_tf.io.readers.stl import STL_TRIANGLE
from dc_tf.io.writing_3mf import three_mf_bytes
from dc_tf.io.writing_gltf import glb_bytes
from dc_tf.io.writing_obj import obj_bytes, word, write_materials

SUFFIXES = (".glb", ".obj", ".ply", ".stl", ".3mf")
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
        library, names = write_materials(parts, path, added)
        outputs.write_bytes(
            path, obj_bytes(_within_parts(parts), library, names, _is_far(all_patches(parts)))
        )
    except BaseException:
        for file in added:
            file.unlink()
        raise


def encode(parts: Parts, path: Path) -> bytes:
    """The bytes of a file with that name. An OBJ comes without its materials, which are other files."""
    patches, suffix = all_patches(parts), path.suffix.lower()
    if suffix == ".glb":
        return glb(parts, {})
    if suffix == ".ply":
        return _ply_bytes(parts)
    _refuse_points(parts, path)
    if suffix == ".obj":
        return obj_bytes(_within_parts(parts), None, {}, _is_far(patches))
    if suffix == ".3mf":
        return three_mf_bytes(parts, bounds_of(patches).mean(axis=0) * _is_far(patches))
    if suffix != ".stl":
        raise InputError(f"{path}: the name must end in one of {', '.join(SUFFIXES)}")
    if _is_far(patches):
        raise InputError(
            f"{path}: the shape is too far from the origin for STL's precision; write .ply or .obj"
        )
    return _stl_bytes(patches)


def glb(parts: Parts, parents: Mapping[str, str]) -> bytes:
    """`parents` nests the parts: it names the empty node above a part, or above another such node."""
    patches = all_patches(parts)
    return glb_bytes(_within_parts(parts), bounds_of(patches).mean(axis=0) * _is_far(patches), parents)


def _refuse_points(parts: Parts, path: Path) -> None:
    if any(patch.faces is None for patch in all_patches(parts)):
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
    header = "; ".join(["dc_tf", *credits.tidy(credits_of(patches))]).encode("ascii", "replace")
    return header[:80].ljust(80) + len(faces).to_bytes(4, "little") + records.tobytes()


def _ply_bytes(parts: Parts) -> bytes:
    """Materials and textures become vertex colours, and each vertex has the number of its part."""
    patches = all_patches(parts)
    vertices, faces = join(patches)
    kind, number = ("double", "<f8") if _is_far(patches) else ("float", "<f4")
    points = np.zeros(len(vertices), [("position", number, 3), ("colour", "u1", 4), ("part", "u1")])
    points["position"] = vertices
    shown = np.concatenate([patch.shown_colours() for patch in patches])
    points["colour"] = to_srgb_rgba(shown)
    counts = [sum(len(patch.vertices) for patch in some) for some in parts.values()]
    points["part"] = np.repeat(np.arange(len(parts)) + 1, counts)
    triangles = np.zeros(len(faces), [("count", "u1"), ("corners", "<i4", 3)])
    triangles["count"], triangles["corners"] = 3, faces
    header = [
        "ply",
        "format binary_little_endian 1.0",
        *(f"comment {html.escape(line, quote=False)}" for line in credits.as_comments(credits_of(patches))),
        *([f"comment {HAS_POINTS}"] if len({patch.faces is None for patch in patches}) > 1 else []),
        *(f"comment part {i} {word(name, re.ASCII)}" for i, name in enumerate(parts, start=1)),
        f"element vertex {len(points)}",
        *(f"property {kind} {axis}" for axis in "xyz"),
        *(f"property uchar {field}" for field in ("red", "green", "blue", "alpha", "part")),
        *([f"element face {len(faces)}", "property list uchar int vertex_indices"] if len(faces) else []),
    ]
    # Other programs take only ASCII, and look for the header's last word anywhere.
    text = "\n".join(header).replace("end_header", "end&#95;header") + "\nend_header\n"
    return text.encode("ascii", "xmlcharrefreplace") + points.tobytes() + triangles.tobytes()


def _within_parts(parts: Parts) -> Parts:
    """A shape that we wrote has its parts' names at the start of its sub-objects'. They are not repeated."""
    return {
        name: [
            dataclasses.replace(p, path=p.path[1:]) if p.path and p.path[0] in parts else p for p in patches
        ]
        for name, patches in parts.items()
    }
