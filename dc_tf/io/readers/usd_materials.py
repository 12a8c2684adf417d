"""The preview surfaces of a USD stage."""

import dataclasses
import functools
import io
import math
import zipfile
from typing import Any

import numpy as np
from PIL import Image

from dc_tf.geometry.materials import CLAMP, MIRROR, Material, Picture, Texture
from dc_tf.io.readers.libraries import library
from dc_tf.io.readers.maps import make_material, placement
from dc_tf.io.readers.source import Source

UsdShade = library("pxr.UsdShade")
_MAPS = {
    "colour": "diffuseColor",
    "emissive": "emissiveColor",
    **{name: name for name in ("opacity", "roughness", "metallic", "normal", "occlusion")},
}
_WRAPS = {"clamp": CLAMP, "black": CLAMP, "mirror": MIRROR}


class Materials:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._material, self._picture = functools.cache(self._read), functools.cache(self._read_picture)

    def bound_to(self, prim: Any) -> tuple[Material | None, tuple[str, ...]]:
        """A prim's material, and the variables that hold its sets of texture coordinates."""
        bound = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial(UsdShade.Tokens.preview)[0]
        return self._material(bound.GetPrim()) if bound else (None, ())

    def _read(self, prim: Any) -> tuple[Material | None, tuple[str, ...]]:
        surface = UsdShade.Material(prim).ComputeSurfaceSource()[0]
        if not surface or surface.GetShaderId() != "UsdPreviewSurface":
            return None, ()
        uv_sets: list[str] = []
        maps, channels, tint = {}, {}, np.ones(3)
        for kind, name in _MAPS.items():
            sampler, output = _upstream(surface, name)
            if sampler is None or (texture := self._texture(sampler, uv_sets)) is None:
                continue
            scale, bias = (
                np.array(_value(sampler, key, [default] * 4)) for key, default in (("scale", 1), ("bias", 0))
            )
            if output in tuple("rgba"):
                at = channels[kind] = "rgba".index(output)
                if (scale[at], bias[at]) != (1, 0) or (kind == "occlusion" and at):
                    picture = self._levelled(texture.picture, at, scale[at], bias[at])
                    texture, channels[kind] = dataclasses.replace(texture, picture=picture), 0
            maps[kind], tint = texture, scale[:3] if kind == "colour" else tint
        material = make_material(
            prim.GetName(),
            _value(surface, "diffuseColor", (0.8, 0.8, 0.8)),
            _value(surface, "opacity", 1),
            _value(surface, "roughness", 0.5),
            _value(surface, "metallic", 0),
            _value(surface, "emissiveColor", (0, 0, 0)),
            maps,
            self._source,
            channels,
        )
        material = dataclasses.replace(material, colour=tuple((material.colour * np.r_[tint, 1]).tolist()))
        if cutoff := _value(surface, "opacityThreshold", 0):
            material = dataclasses.replace(material, alpha_mode="MASK", alpha_cutoff=cutoff)
        return material, tuple(uv_sets)

    def _levelled(self, picture: Picture, channel: int, scale: float, bias: float) -> Picture:
        """A channel as greys, after the scale and bias that glTF has no place for."""

        def greys() -> Image.Image:
            levels = np.rint(np.arange(256) * scale + 255 * bias).clip(0, 255).astype(np.uint8)
            return Image.fromarray(levels[picture.texels[..., channel]])

        return self._source.derived_picture(
            (picture, channel, scale, bias), math.prod(picture.open().size), greys
        )

    def _texture(self, sampler: Any, uv_sets: list[str]) -> Texture | None:
        """Adds the name of its coordinates to `uv_sets`."""
        asset = _value(sampler, "file", None)
        if not asset or (picture := self._picture(asset.path, asset.resolvedPath)) is None:
            return None
        reader, transform = _upstream(sampler, "st")[0], {}
        if reader is not None and reader.GetShaderId() == "UsdTransform2d":
            angle = math.radians(_value(reader, "rotation", 0))
            transform = placement(
                _value(reader, "scale", (1, 1)), _value(reader, "translation", (0, 0)), angle
            )
            reader = _upstream(reader, "in")[0]
        name = "st" if reader is None else str(_value(reader, "varname", "st"))
        uv_sets += [] if name in uv_sets else [name]
        wraps = {
            key: _WRAPS[mode] for key in ("wrapS", "wrapT") if (mode := _value(sampler, key, "")) in _WRAPS
        }
        return Texture(picture, uv_sets.index(name), transform, wraps)

    def _read_picture(self, written: str, resolved: str) -> Picture | None:
        """OpenUSD resolves a file within a package to `package[file]`."""
        if not (self._source.data.startswith(b"PK") and resolved.endswith("]")):
            return self._source.picture(resolved or written)
        with zipfile.ZipFile(io.BytesIO(self._source.data)) as archive:
            names = [name for name in archive.namelist() if resolved.endswith(f"[{name}]")]
            return self._source.embedded_picture(archive.read(names[0]) if names else b"", written)


def _producer(shader: Any, name: str) -> Any:
    """The attribute that gives an input its value, through any node graphs."""
    found = shader.GetInput(name).GetValueProducingAttributes() if shader.GetInput(name) else ()
    return found[0] if found else None


def _upstream(shader: Any, name: str) -> tuple[Any, str]:
    """The shader that feeds an input, and the name of its output."""
    attribute = _producer(shader, name)
    if attribute is None or not UsdShade.Output.IsOutput(attribute):
        return None, ""
    return UsdShade.Shader(attribute.GetPrim()), attribute.GetBaseName()


def _value(shader: Any, name: str, default: Any) -> Any:
    attribute = _producer(shader, name)
    return default if attribute is None or attribute.Get() is None else attribute.Get()
