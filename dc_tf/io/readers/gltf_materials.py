"""The materials of a glTF file, with their textures and extensions."""

import functools
import json
from typing import Any

import numpy as np

from dc_tf.errors import InputError
from dc_tf.geometry.materials import SLOTS, Material, Picture, Texture
from dc_tf.io.readers.gltf_data import Document, Json, embedded

_OLDER = "KHR_materials_pbrSpecularGlossiness"
_SAMPLER = ("magFilter", "minFilter", "wrapS", "wrapT")


class Materials:
    def __init__(self, document: Document) -> None:
        self._document = document
        self.get, self._picture = functools.cache(self._read), functools.cache(self._read_picture)

    def _read(self, index: int) -> Material:
        entry = self._document.entry("materials", index)
        entry = {**entry, **entry.get("pbrMetallicRoughness", {})}
        # Extensions of other kinds may refer to tables that are not written out again.
        extensions = {name: own for name, own in entry.get("extensions", {}).items() if "_materials_" in name}
        if older := extensions.pop(_OLDER, None):
            entry |= {key.replace("diffuse", "baseColor"): value for key, value in older.items()}
            entry |= {"metallicFactor": 0, "roughnessFactor": 1 - older.get("glossinessFactor", 1)}
        uses = {slot: entry[slot] for slot in SLOTS if slot in entry}
        for name, own in extensions.items():
            slots = [key for key, value in own.items() if isinstance(value, dict) and "index" in value]
            uses |= {f"{name}/{slot}": own[slot] for slot in slots}
            extensions[name] = {key: value for key, value in own.items() if key not in slots}
        json.dumps(extensions, allow_nan=False)  # So that a file which is read can also be written.
        textures = {slot: texture for slot, use in uses.items() if (texture := self._texture(use))}
        alpha_mode = entry.get("alphaMode")
        return Material(
            str(entry.get("name") or "material"),
            _numbers(entry, "baseColorFactor", 1, 1, 1, 1),
            metallic=_numbers(entry, "metallicFactor", 1)[0],
            roughness=_numbers(entry, "roughnessFactor", 1)[0],
            emissive=_numbers(entry, "emissiveFactor", 0, 0, 0),
            textures=textures,
            alpha_mode=alpha_mode if alpha_mode in ("MASK", "BLEND") else "OPAQUE",
            alpha_cutoff=_numbers(entry, "alphaCutoff", 0.5)[0],
            two_sided=bool(entry.get("doubleSided")),
            extensions=extensions,
        )

    def _texture(self, use: Json) -> Texture | None:
        entry = self._document.entry("textures", use["index"])
        # The plain source is the fallback for WebP and the like, so it is no worse for being portable.
        holders = [entry, *entry.get("extensions", {}).values()]
        picture = next(
            filter(None, (self._picture(one["source"]) for one in holders if "source" in one)), None
        )
        if picture is None:
            return None
        placing = use.get("extensions", {}).get("KHR_texture_transform", {})
        transform: dict[str, Any] = {
            key: list(_numbers(placing, key, 0, 0)) for key in ("offset", "scale") if key in placing
        }
        if "rotation" in placing:
            (transform["rotation"],) = _numbers(placing, "rotation", 0)
        sampler = self._document.entry("samplers", entry["sampler"]) if "sampler" in entry else {}
        return Texture(
            picture,
            max(int(placing.get("texCoord", use.get("texCoord", 0))), 0),
            transform,
            {key: int(sampler[key]) for key in _SAMPLER if key in sampler},
            {key: _numbers(use, key, 1)[0] for key in ("scale", "strength") if key in use},
        )

    def _read_picture(self, index: int) -> Picture | None:
        image, source = self._document.entry("images", index), self._document.source
        if "uri" in image and not image["uri"].startswith("data:"):
            return source.picture(image["uri"])
        data = embedded(image["uri"]) if "uri" in image else self._document.copy_of_view(image["bufferView"])
        return source.embedded_picture(data, str(image.get("name", f"image {index}")))


def _numbers(entry: Json, key: str, *default: float) -> tuple[Any, ...]:
    """As many finite numbers as there are defaults."""
    given = np.array(entry.get(key, ()), float).ravel()
    if not (np.abs(given) < 1e30).all():
        raise InputError(f"is damaged: a material's {key} is not a number")
    return (*given.tolist(), *map(float, default[len(given) :]))[: len(default)]
