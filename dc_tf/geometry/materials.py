"""Materials, in the terms of glTF, which has room for nearly all that the other formats say."""

import dataclasses
import functools
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from dc_tf.geometry.colours import to_linear_rgba

COLOUR_TEXTURE, METAL_TEXTURE = "baseColorTexture", "metallicRoughnessTexture"
SLOTS = (COLOUR_TEXTURE, METAL_TEXTURE, "normalTexture", "occlusionTexture", "emissiveTexture")
CLAMP, MIRROR, REPEAT = 33071, 33648, 10497  # What a sampler does beyond the picture's edge.
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "GIF", "DDS", "AVIF", "TGA")  # Not EPS, which is a program.


@dataclasses.dataclass(frozen=True)
class Picture:
    """An image file's bytes. They are decoded only if pixels are needed."""

    data: bytes = dataclasses.field(repr=False)

    @classmethod
    def of(cls, image: Image.Image) -> "Picture":
        """A JPEG stays one, at its own quality, and the rest become PNG."""
        stream = io.BytesIO()
        if image.format == "JPEG" and image.mode in ("L", "RGB"):
            image.save(stream, "JPEG", quality="keep")
        else:
            _eight_bits(image).save(stream, "PNG", compress_level=1, icc_profile=None)
        return cls(stream.getvalue())

    def __reduce__(self) -> tuple:
        return Picture, (self.data,)  # Without what is cached.

    def open(self) -> Image.Image:
        return Image.open(io.BytesIO(self.data), formats=_FORMATS)

    @functools.cached_property
    def has_alpha(self) -> bool:
        """Whether any of it is see-through."""
        image = self.open()
        return image.has_transparency_data and bool(np.asarray(_eight_bits(image))[..., 3].min() < 255)

    @functools.cached_property
    def is_normal_map(self) -> bool:
        """Whether its mean colour is that of a direction straight out of the surface."""
        red, green, blue = np.asarray(_eight_bits(self.open()).resize((1, 1), Image.Resampling.BOX))[0, 0, :3]
        return bool(96 < red < 160 and 96 < green < 160 and blue > 192)

    @functools.cached_property
    def texels(self) -> np.ndarray:
        """uint8 [H, W, 4], top row first."""
        return np.asarray(_eight_bits(self.open()).convert("RGBA"))

    @functools.cached_property
    def portable(self) -> tuple[bytes, str]:
        """Bytes that every viewer shows alike, and "png" or "jpeg". Most pictures are their own."""
        image = self.open()
        plain = image.format in ("PNG", "JPEG") and image.mode in ("L", "LA", "P", "RGB", "RGBA")
        # Some viewers turn a picture by its EXIF, which may also say where it was taken.
        data = self.data if plain and "exif" not in image.info else Picture.of(image).data
        return data, "png" if data.startswith(b"\x89PNG") else "jpeg"


@dataclasses.dataclass(frozen=True)
class Texture:
    """A picture, and how it lies on a surface."""

    picture: Picture
    uv_set: int = 0
    transform: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # As in KHR_texture_transform.
    sampler: Mapping[str, int] = dataclasses.field(default_factory=dict)  # wrapS, magFilter and so on.
    amount: Mapping[str, float] = dataclasses.field(default_factory=dict)  # Its `scale` or `strength`.

    def placed(self, uv: np.ndarray) -> np.ndarray:
        """Coordinates [N, 2] after the transform. Both have v pointing up, where glTF's points down."""
        if not self.transform:
            return uv
        angle, scale = self.transform.get("rotation", 0), self.transform.get("scale", (1, 1))
        turn = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        return flip_v((flip_v(uv) * scale) @ turn + self.transform.get("offset", (0, 0)))

    def texels_at(self, uv: np.ndarray) -> np.ndarray:
        """The nearest texels, uint8 [N, 4], at a surface's coordinates [N, 2]."""
        texels, places = self.picture.texels, []
        for at, key, size in zip(self.placed(uv).T, ("wrapS", "wrapT"), texels.shape[1::-1], strict=True):
            wrap = self.sampler.get(key, REPEAT)
            beyond = at.clip(0, 1) if wrap == CLAMP else 1 - np.abs(at % 2 - 1) if wrap == MIRROR else at % 1
            places.append(np.minimum(np.where((at < 0) | (at > 1), beyond, at) * size, size - 1).astype(int))
        return texels[len(texels) - 1 - places[1], places[0]]


@dataclasses.dataclass(frozen=True, eq=False)
class Material:
    name: str
    colour: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0)  # Linear RGBA, which multiplies the colour texture.
    metallic: float = 0.0
    roughness: float = 0.8
    emissive: tuple[float, ...] = (0.0, 0.0, 0.0)
    # By glTF's name for the slot. An extension's are "KHR_materials_sheen/sheenColorTexture" and so on.
    textures: dict[str, Texture] = dataclasses.field(default_factory=dict)
    alpha_mode: str = "OPAQUE"
    alpha_cutoff: float = 0.5
    two_sided: bool = True
    extensions: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)  # Less their textures.

    @property
    def shininess(self) -> float:
        """The specular exponent of OBJ."""
        return min(2 / max(self.roughness, 0.01) ** 4 - 2, 1000)

    def colours_at(self, uv: np.ndarray) -> np.ndarray:
        """Linear RGBA [N, 4] at coordinates [N, 2] of the set that the colour texture uses."""
        if COLOUR_TEXTURE not in self.textures:
            return np.tile(self.colour, (len(uv), 1))
        return to_linear_rgba(self.textures[COLOUR_TEXTURE].texels_at(uv)) * self.colour


def roughness_of(shininess: float) -> float:
    """The inverse of `Material.shininess`."""
    return float((2 / (min(max(shininess, 0), 1000) + 2)) ** 0.25)


def flip_v(uv: np.ndarray) -> np.ndarray:
    """Texture coordinates [N, 2] with v pointing the other way."""
    return uv * (1, -1) + (0, 1)


def _eight_bits(image: Image.Image) -> Image.Image:
    """As RGB or RGBA. Pillow alone clips deeper greys to white."""
    if image.mode.startswith(("I", "F")):
        greys = np.nan_to_num(np.asarray(image)) * (255 if image.mode == "F" else 255 / 65535)
        image = Image.fromarray(np.rint(greys).clip(0, 255).astype(np.uint8))
    return image.convert("RGBA" if image.has_transparency_data else "RGB")
