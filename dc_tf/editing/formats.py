"""The forms that a result can take. Quick to import, so that a command can check its flags first."""

from collections.abc import Iterable
from pathlib import Path

from dc_tf import outputs
from dc_tf.errors import InputError

FORMATS = ("glb", "obj", "ply", "stl", "3mf", "npy", "png")
GEOMETRIES = ("original", "decoded")
SOLID_RESOLUTION, SOLID_RESOLUTIONS = 160, (16, 320)  # The default, and the least and most.
# The up and the front that viewers, slicers and Blender take each format to have.
CONVENTIONS = {
    **dict.fromkeys((".glb", ".obj"), ("+y", "+z")),
    **dict.fromkeys((".ply", ".stl", ".3mf"), ("+z", "-y")),
}
_METRES = dict.fromkeys((".glb", ".gltf", ".fbx", ".dae", ".usd", ".usda", ".usdc", ".usdz"), 1.0) | {
    ".3mf": 1e-3
}


def unit_change(source: str, suffix: str) -> float:
    """What lengths are multiplied by, from one format to another. It is 1 unless both state their units."""
    return _METRES[source] / _METRES[suffix] if source in _METRES and suffix in _METRES else 1.0


def check_destination(path: outputs.PathLike, inputs: Iterable[outputs.PathLike] = ()) -> Path:
    path = outputs.check_file(path, inputs)
    if path.suffix.lower()[1:] not in FORMATS:
        raise InputError(f"{path}: the output's name must end in one of .{', .'.join(FORMATS)}")
    return path


def is_decoded(geometry: str) -> bool:
    if geometry not in GEOMETRIES:
        raise InputError(f"geometry must be {' or '.join(GEOMETRIES)}, not {geometry!r}")
    return geometry == "decoded"
