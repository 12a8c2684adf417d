"""A material from separate maps, as every format but glTF gives them."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from dc_tf.geometry.materials import COLOUR_TEXTURE, METAL_TEXTURE, Material, Picture, Texture
from dc_tf.io.readers.source import Source

Layer = tuple[Picture, int] | None  # A channel of a picture, or plain white.

_SLOTS = {
    "colour": COLOUR_TEXTURE,
    "normal": "normalTexture",
    "occlusion": "occlusionTexture",
    "emissive": "emissiveTexture",
}


def make_material(
    name: str,
    colour: Sequence[float] = (1, 1, 1),
    opacity: float = 1,
    roughness: float = 0.9,
    metallic: float = 0,
    emissive: Sequence[float] = (0, 0, 0),
    maps: Mapping[str, Texture | None] | None = None,
    source: Source | None = None,
    channels: Mapping[str, int] | None = None,
) -> Material:
    """Colours are linear.

    Args:
      maps: Any of colour, opacity, roughness, metallic, emissive, normal, bump and occlusion. A map takes
        the place of its value: exporters put a stand-in there, and viewers ignore it.
      source: Their file, which maps of opacity, roughness and metal need: they become new pictures.
      channels: Which of red, green, blue and alpha holds a map of one value, where the file says.
    """
    found = {key: texture for key, texture in (maps or {}).items() if texture is not None}
    textures = {slot: found[key] for key, slot in _SLOTS.items() if key in found}
    channels = channels or {}
    if "bump" in found and "normal" not in found and found["bump"].picture.is_normal_map:
        textures["normalTexture"] = found["bump"]  # Blender writes normal maps there. glTF has no heights.
    if source and (mask := found.get("opacity")) and not _is_alpha_of(mask, found.get("colour")):
        base = found.get("colour")
        alpha = _layer(mask, channels.get("opacity", 3 if mask.picture.has_alpha else 0))
        textures[COLOUR_TEXTURE] = _packed(
            source, base or mask, (*(_layer(base, i) for i in range(3)), alpha)
        )
    if source and (like := found.get("roughness") or found.get("metallic")):
        layers = (_layer(found.get(key), channels.get(key, 0)) for key in ("roughness", "metallic"))
        textures[METAL_TEXTURE] = _packed(source, like, (None, *layers))
    is_masked = "opacity" in found
    opacity = _unit(1 if is_masked and not opacity else opacity)
    has_holes = COLOUR_TEXTURE in textures and textures[COLOUR_TEXTURE].picture.has_alpha
    return Material(
        name or "material",
        (*(_unit(1 if "colour" in found else value) for value in colour), opacity),
        _unit(1 if "metallic" in found else metallic),
        _unit(1 if "roughness" in found else roughness),
        tuple(_unit(1 if "emissive" in found else value) for value in emissive),
        textures,
        "BLEND" if opacity < 1 or (is_masked and has_holes) else "MASK" if has_holes else "OPAQUE",
    )


def placement(scale: Sequence[float], offset: Sequence[float], angle: float = 0) -> dict[str, Any]:
    """glTF's transform for one that scales, turns anticlockwise and then moves coordinates with v up."""
    (u, v), (right, up) = scale, offset
    if (u, v, right, up, angle) == (1, 1, 0, 0, 0) or not np.isfinite([u, v, right, up, angle]).all():
        return {}
    moved = [right - v * math.sin(angle), 1 - up - v * math.cos(angle)]
    return {"scale": [u, v], "offset": moved} | ({"rotation": angle} if angle else {})


def _unit(value: float) -> float:
    return min(float(value), 1.0) if value > 0 else 0.0


def _is_alpha_of(mask: Texture, colour: Texture | None) -> bool:
    """Exporters name the colour's picture again to say that its alpha counts, even if it has none."""
    return colour is not None and mask.picture == colour.picture


def _layer(texture: Texture | None, channel: int) -> Layer:
    return None if texture is None else (texture.picture, channel)


def _packed(source: Source, like: Texture, layers: tuple[Layer, ...]) -> Texture:
    """A texture whose channels are the layers, at the size of the largest."""
    size = max((layer[0].open().size for layer in layers if layer), key=math.prod)

    def pack() -> Image.Image:
        images = [one and Image.fromarray(one[0].texels[..., one[1]]).resize(size) for one in layers]
        return Image.merge("RGBA"[: len(layers)], [image or Image.new("L", size, 255) for image in images])

    return dataclasses.replace(like, picture=source.derived_picture(layers, math.prod(size), pack))
