"""The material files of OBJ."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from trimesh.visual.material import SimpleMaterial

from dc_tf.io.limits import check_limit
from dc_tf.io.readers.source import Source
from dc_tf.io.readers.text import decoded

_COLOURS = {"kd": "diffuse", "ka": "ambient", "ks": "specular"}
_MAP_OPTIONS = re.compile(r"^(?:-(?:imfchan\s+\w|type\s+\w+|[a-z]+(?:\s+(?:on|off|[-+.\d]+)(?=\s))+)\s+)+")
_BETWEEN_FILES = re.compile(r"(?i)(?<=\.mtl)\s+")  # A line may name several, and names may have spaces.


def read_materials(source: Source, libraries: list[str]) -> dict[str, SimpleMaterial]:
    """By name, the materials in the files that an OBJ's `mtllib` lines name."""
    materials = {}
    for line in dict.fromkeys(libraries):
        for name in _BETWEEN_FILES.split(line):
            path = source.find(name) if name else None
            if path is not None:
                materials.update(_read_mtl(source, path))
    return materials


def _read_mtl(source: Source, path: Path) -> dict[str, SimpleMaterial]:
    settings: dict[str, dict[str, Any]] = {}
    current: dict[str, Any] = {}
    for line in decoded(source.read(path)).splitlines():
        keyword, rest = [*line.split(" #")[0].split(maxsplit=1), "", ""][:2]
        keyword, rest = keyword.lower(), rest.strip()
        if keyword == "newmtl":
            current = settings[rest] = {"diffuse": (1.0, 1.0, 1.0)}
            check_limit(len(settings), "pieces")
        elif keyword == "map_kd" and rest:
            current["image"] = source.texture(_MAP_OPTIONS.sub("", rest), path.parent)
        elif re.fullmatch(r"(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?(?:\s+|$)){1,4}", rest):
            values = [float(word) for word in rest.split()]
            if keyword in _COLOURS:
                current[_COLOURS[keyword]] = np.resize(values, 3).clip(0, 1)
            elif keyword in ("ns", "d"):
                current[keyword] = min(values[0], 1000 if keyword == "ns" else 1)
    materials = {}
    for name, setting in settings.items():
        setting["diffuse"] = np.append(setting["diffuse"], setting.pop("d", 1.0))
        shown = name.encode(errors="replace").decode()
        materials[name] = SimpleMaterial(name=shown, glossiness=setting.pop("ns", None), **setting)
    return materials
