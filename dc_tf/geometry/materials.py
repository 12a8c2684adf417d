"""Materials, in the terms of glTF, which has room for nearly all that the other formats say."""

import dataclasses
import io

import numpy as np
from PIL import Image
from trimesh.visual.material import PBRMaterial, SimpleMaterial

from dc_tf.geometry.colours import to_linear_rgba

COLOUR_TEXTURE = "baseColorTexture"
_SLOTS = (COLOUR_TEXTURE, "metallicRoughnessTexture", "normalTexture", "occlusionTexture", "emissiveTexture")


@dataclasses.dataclass(frozen=True, eq=False)
class Material:
    name: str
    colour: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0)  # Linear RGBA, which multiplies the colour texture.
    metallic: float = 0.0
    roughness: float = 0.8
    emissive: tuple[float, ...] = (0.0, 0.0, 0.0)
    textures: dict[str, Image.Image] = dataclasses.field(default_factory=dict)  # By glTF's name for the slot.
    alpha_mode: str = "OPAQUE"
    alpha_cutoff: float = 0.5
    two_sided: bool = True

    @classmethod
    def from_trimesh(cls, material: SimpleMaterial | PBRMaterial, two_sided: bool) -> "Material":
        """`two_sided` applies where the file does not say."""
        name = str(material.name or "material")
        if isinstance(material, PBRMaterial):
            return cls(
                name,
                tuple(_or(material.baseColorFactor, np.full(4, 255)) / 255),
                float(_or(material.metallicFactor, 1.0)),
                float(_or(material.roughnessFactor, 1.0)),
                tuple(_or(material.emissiveFactor, (0.0, 0.0, 0.0))),
                {slot: image for slot in _SLOTS if (image := getattr(material, slot)) is not None},
                material.alphaMode or "OPAQUE",
                float(_or(material.alphaCutoff, 0.5)),
                bool(material.doubleSided),
            )
        colour = material.diffuse / 255
        textures = {} if material.image is None else {COLOUR_TEXTURE: material.image}
        if textures:
            colour[:3] = 1  # Writers of OBJ put a stand-in colour beside the texture, and readers ignore it.
        see_through = colour[3] < 1 or (textures and material.image.has_transparency_data)
        return cls(
            name,
            tuple(colour),
            roughness=(2 / (max(material.glossiness, 0) + 2)) ** 0.25,
            textures=textures,
            alpha_mode=("BLEND" if colour[3] < 1 else "MASK") if see_through else "OPAQUE",
            two_sided=two_sided,
        )

    @property
    def shininess(self) -> float:
        """The specular exponent of OBJ."""
        return min(2 / max(self.roughness, 0.01) ** 4 - 2, 1000)

    def colours_at(self, uv: np.ndarray) -> np.ndarray:
        """Linear RGBA [N, 4] at texture coordinates [N, 2], which repeat, with v pointing up."""
        if COLOUR_TEXTURE not in self.textures:
            return np.tile(self.colour, (len(uv), 1))
        texels = np.asarray(self.textures[COLOUR_TEXTURE].convert("RGBA"))
        wrapped = np.where((uv < 0) | (uv > 1), uv % 1, uv)
        last = np.array(texels.shape[1::-1]) - 1
        column, row = np.minimum(wrapped * (last + 1), last).astype(int).T
        return to_linear_rgba(texels[last[1] - row, column]) * self.colour


def encode_texture(image: Image.Image) -> tuple[bytes, str]:
    """A texture's bytes and their format. A JPEG stays one, at its own quality, and the rest become PNG."""
    stream = io.BytesIO()
    if image.format == "JPEG" and image.mode in ("L", "RGB"):
        image.save(stream, "JPEG", quality="keep")
        return stream.getvalue(), "jpeg"
    plain = image.convert("RGBA" if image.has_transparency_data else "RGB")
    plain.save(stream, "PNG", compress_level=1, icc_profile=None)
    return stream.getvalue(), "png"


def _or(value: np.ndarray | float | None, default: np.ndarray | float | tuple[float, ...]) -> np.ndarray:
    return np.asarray(default if value is None else value, float)
