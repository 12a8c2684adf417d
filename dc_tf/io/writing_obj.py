"""OBJ with an object for each part and a group for each sub-object, and its materials beside it."""

import functools
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from dc_tf import outputs
from dc_tf.geometry.colours import to_linear, to_srgb
from dc_tf.geometry.materials import CLAMP, COLOUR_TEXTURE, METAL_TEXTURE, Material, Picture, Texture
from dc_tf.geometry.patches import Parts, Patch, all_patches, credits_of
from dc_tf.geometry.topology import distinct
from dc_tf.io import credits

_WHITE = (1.0, 1.0, 1.0)
_MAPS = {COLOUR_TEXTURE: "map_Kd", "normalTexture": "map_Bump", "emissiveTexture": "map_Ke"}


def obj_bytes(parts: Parts, library: str | None, names: dict[Material | None, str], is_far: bool) -> bytes:
    text = [f"# {line}\n" for line in credits.as_comments(credits_of(all_patches(parts)))]
    text += [f"mtllib {library}\n"] if library else []
    position = " %.15g" * 3 if is_far else " %.9g" * 3
    first = {"v": 1, "vt": 1, "vn": 1}
    has_normals = any(patch.normals is not None for patch in all_patches(parts))
    for name, patches in parts.items():
        text.append(f"o {word(name)}\n")
        patches = sorted(patches, key=lambda patch: bool(patch.path))  # A group ends only with its object.
        for patch in [layer for each in patches for layer in _layers(each)] if has_normals else patches:
            if patch.path:
                text.append(f"g {'/'.join(map(word, patch.path))}\n")
            if patch.colours is None:
                text.append(lines_of("v" + position, patch.vertices))
            else:
                text.append(
                    lines_of("v" + position + " %.4f" * 3, np.c_[patch.vertices, patch.colours[:, :3] / 255])
                )
            used, corner = ["v"], "%d"
            if patch.uv is not None:
                text.append(lines_of("vt %.7g %.7g", _coordinates(patch)))
                used, corner = [*used, "vt"], "%d/%d"
            if patch.unit_normals is not None:
                text.append(lines_of("vn %.5f %.5f %.5f", patch.unit_normals))
                used, corner = [*used, "vn"], "%d//%d" if patch.uv is None else "%d/%d/%d"
            if library:
                text.append(f"usemtl {names[patch.material]}\n")
            assert patch.faces is not None
            text.append(
                lines_of("f" + f" {corner}" * 3, patch.faces[..., None] + [first[kind] for kind in used])
            )
            for kind in used:
                first[kind] += len(patch.vertices)
    return "".join(text).encode()


def _main_texture(material: Material | None) -> Texture | None:
    """OBJ has one set of coordinates. They are this texture's, with its transform applied."""
    textures = material.textures if material else {}
    return next((textures[slot] for slot in (*_MAPS, METAL_TEXTURE) if slot in textures), None)


def _coordinates(patch: Patch) -> np.ndarray:
    main, sets = _main_texture(patch.material), patch.uv_sets
    return main.placed(sets[main.uv_set]) if main and main.uv_set < len(sets) else sets[0]


def _layers(patch: Patch) -> list[Patch]:
    """The patch with its doubled faces on vertices of their own.

    Blender drops a second face on the same vertices, and in an OBJ with normals that spoils the others'.
    """
    assert patch.faces is not None
    firsts = distinct(patch.faces)[0]
    if len(firsts) == len(patch.faces):
        return [patch]
    return [patch.select(patch.faces[firsts]), patch.select(np.delete(patch.faces, firsts, axis=0))]


def lines_of(pattern: str, rows: np.ndarray) -> str:
    blocks = np.array_split(rows, 1 + len(rows) // 50_000)
    return "".join(f"{pattern}\n" * len(block) % tuple(block.ravel().tolist()) for block in blocks)


def write_materials(
    parts: Parts, obj: Path, added: list[Path]
) -> tuple[str | None, dict[Material | None, str]]:
    """Writes an MTL file and its textures. Returns its name, and the name of each material in it."""
    materials = list(dict.fromkeys(patch.material for patch in all_patches(parts)))
    if materials == [None]:
        return None, {}
    names: dict[Material | None, str] = {}
    lines, stem, taken = [], word(obj.stem), set[str]()
    numbered: dict[str, Iterator[str]] = {}
    texture_names = _numbered(f"{stem}_texture", set())

    @functools.cache
    def file_of(picture: Picture, channel: int | None, tint: tuple[float, ...]) -> str:
        if tint != _WHITE:
            picture = _tinted(picture, tint)
        if channel is not None:
            picture = Picture.of(Image.fromarray(picture.texels[..., channel]))
        return _write_beside(obj, texture_names, *picture.portable, added)

    for key in materials:
        material = key or Material("plain")
        names[key] = next(numbered.setdefault(word(material.name), _numbered(word(material.name), taken)))
        # Viewers take a colour's map in place of the colour, so the map is written with it multiplied in.
        maps, (*colour, alpha) = list(_maps(material)), material.colour
        tints = {"map_Kd": tuple(colour), "map_d": tuple(colour), "map_Ke": tuple(material.emissive)}
        red, green, blue = _WHITE if any(keyword == "map_Kd" for keyword, *_ in maps) else colour
        lines += [f"newmtl {names[key]}", f"Kd {red:.6f} {green:.6f} {blue:.6f}", f"d {alpha:.6f}"]
        lines.append(f"Ns {material.shininess:.6g}")
        if material.metallic:
            lines += [f"Pr {material.roughness:.6f}", f"Pm {material.metallic:.6f}"]
        if any(material.emissive):
            lines.append("Ke {:.6f} {:.6f} {:.6f}".format(*material.emissive))
        for keyword, texture, channel in maps:
            options = "-clamp on " * (texture.sampler.get("wrapS") == texture.sampler.get("wrapT") == CLAMP)
            options += f"-bm {texture.amount['scale']:.6g} " if "scale" in texture.amount else ""
            lines.append(
                f"{keyword} {options}{file_of(texture.picture, channel, tints.get(keyword, _WHITE))}"
            )
        lines.append("")
    return _write_beside(obj, _numbered(stem, set()), "\n".join(lines).encode(), "mtl", added), names


def _maps(material: Material) -> Iterator[tuple[str, Texture, int | None]]:
    """The keyword, texture and channel of each map that lies as the main one does."""
    main = _main_texture(material)
    for slot, texture in material.textures.items():
        if main is None or (texture.uv_set, texture.transform) != (main.uv_set, main.transform):
            continue
        if slot in _MAPS:
            yield _MAPS[slot], texture, None
        if slot == COLOUR_TEXTURE and material.alpha_mode != "OPAQUE" and texture.picture.has_alpha:
            yield "map_d", texture, None
        if slot == METAL_TEXTURE:  # A map takes the place of its factor, so it must be all that counts.
            factors = (("map_Pr", material.roughness, 1), ("map_Pm", material.metallic, 2))
            yield from ((keyword, texture, channel) for keyword, factor, channel in factors if factor == 1)


def _tinted(picture: Picture, tint: tuple[float, ...]) -> Picture:
    tables = to_srgb(np.outer(tint, to_linear(np.arange(256))))
    image = Image.fromarray(picture.texels).point([*tables.ravel().tolist(), *range(256)])
    return Picture.of(image if picture.has_alpha else image.convert("RGB"))


def _write_beside(obj: Path, stems: Iterator[str], data: bytes, suffix: str, added: list[Path]) -> str:
    """Writes a side file under the first free name, as another OBJ may depend on one that is there."""
    files = (obj.with_name(f"{name}.{suffix}") for name in stems)
    file = next(file for file in files if not file.exists() or (file.is_file() and file.read_bytes() == data))
    if not file.exists():
        outputs.write_bytes(file, data)
        added.append(file)
    return file.name


def _numbered(name: str, taken: set[str]) -> Iterator[str]:
    """Takes the name, then name_2 and so on, unless they are taken."""
    for free in itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2))):
        if free not in taken:
            taken.add(free)
            yield free


def word(name: str, flags: int = 0) -> str:
    """A name that cannot be taken for two words, a comment or another line."""
    return re.sub(r"[^\w.+-]", "_", name, flags=flags)[:100] or "_"
