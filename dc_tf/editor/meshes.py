"""Parts as small GLB files for the page, named by their bytes so that it fetches only those that changed.

Textures are far larger than triangles and no edit changes them. So a textured material is only named in a
part's file, and the page fetches it once.
"""

import dataclasses
import hashlib
import secrets
import threading
import weakref
from collections.abc import Iterable

import numpy as np

from dc_tf.geometry.materials import Material
from dc_tf.geometry.patches import Parts, Patch
from dc_tf.io import writing

# page/meshes.js knows these two names. glTF's own default material is a metal.
_PLAIN, _TEXTURED = Material("plain"), "textured "
_WHITE = Material("white")


class Meshes:
    """Holds each file for as long as something else holds its owner."""

    def __init__(self) -> None:
        self._keys: weakref.WeakKeyDictionary[object, dict[str, str]] = weakref.WeakKeyDictionary()
        self._files: weakref.WeakKeyDictionary[object, dict[str, bytes]] = weakref.WeakKeyDictionary()
        self._stand_ins: weakref.WeakKeyDictionary[Material, Material] = weakref.WeakKeyDictionary()
        self._textured: weakref.WeakValueDictionary[str, Material] = weakref.WeakValueDictionary()
        self._lock = threading.Lock()

    def add(self, owner: object, parts: Parts) -> list[tuple[str, str]]:
        """Each part's name and its file's key. An owner always has the same parts."""
        with self._lock:
            if owner not in self._keys:
                files = [writing.glb({"": list(map(self._light, some))}, {}) for some in parts.values()]
                keys = [hashlib.sha256(file).hexdigest()[:32] for file in files]
                self._keys[owner] = dict(zip(parts, keys, strict=True))
                self._files[owner] = dict(zip(keys, files, strict=True))
            return list(self._keys[owner].items())

    def file(self, key: str) -> bytes | None:
        with self._lock:
            return next((files[key] for files in self._files.values() if key in files), None)

    def materials(self, names: Iterable[str]) -> bytes | None:
        """A GLB with a triangle of each of the named materials."""
        swatches = []
        for name in names:
            if (material := self._textured.get(name)) is None:
                return None
            uv, sets = np.zeros((3, 2)), max(texture.uv_set for texture in material.textures.values())
            swatch = Patch(np.eye(3), np.array([[0, 1, 2]]), dataclasses.replace(material, name=name), uv=uv)
            swatches.append(dataclasses.replace(swatch, more_uv=np.tile(uv, sets) if sets else None))
        return writing.glb({"": swatches}, {}) if swatches else None

    def _light(self, patch: Patch) -> Patch:
        material = patch.material
        if material is None:
            return dataclasses.replace(patch, material=_PLAIN if patch.is_plain else _WHITE, path=())
        if material not in self._stand_ins:
            name = _TEXTURED + secrets.token_hex(8) if material.textures else "own"
            self._stand_ins[material] = dataclasses.replace(material, name=name, textures={})
            if material.textures:
                self._textured[name] = material
        return dataclasses.replace(patch, material=self._stand_ins[material], path=(), tangents=None)
