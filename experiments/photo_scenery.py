"""Gathers the backdrops, textures and clutter that the bundled `object-tree` was trained among.

usage: python experiments/photo_scenery.py OUT [ROOT]

ROOT, by default /, holds Debian's packages sweethome3d-furniture, lomiri-wallpapers-16.04 and opencv-doc.
Furniture of the categories that the model learns is left out, for clutter stands for what is none of them.
"""

import io
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

_OPENCV = (
    "aero1 aloeL basketball1 board box_in_scene building butterfly fruits graf1 home left left05 leuvenA "
    "leuvenB messi5 right rubberwhale1 smarties stuff sudoku imageTextN ela_original 001 002 scenetext03 "
    "scenetext04 scenetext05 scenetext06"
)
_KNOWN = re.compile(
    "chair|stool|seat|sofa|couch|bench|puff|table|desk|lamp|light|lantern|guitar|laptop|ibook|skateboard|"
    "knife|mug|cup|bag|living room|plane|headphone",
    re.IGNORECASE,
)


def catalogue(root: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, str]]]:
    """Each piece of Sweet Home 3D's furniture: its archive, and its name, category, icon, model and so on."""
    for path in sorted(root.glob("usr/share/sweethome3d/furniture/*.sh3f")):
        with zipfile.ZipFile(path) as archive:
            pieces: dict[str, dict[str, str]] = {}
            text = archive.read("PluginFurnitureCatalog.properties").decode("latin-1")
            for key, number, value in re.findall(r"^(\w+)#(\d+)=(.*?)\s*$", text, re.MULTILINE):
                pieces.setdefault(number, {})[key] = value
            yield from ((archive, piece) for piece in pieces.values())


def main(out: Path, root: Path) -> None:
    def keep(kind: str, data: bytes, side: int, least: int) -> None:
        image = Image.open(io.BytesIO(data))
        if min(image.size) >= least:
            image.thumbnail((side, side))
            (out / kind).mkdir(parents=True, exist_ok=True)
            counts[kind] = counts.get(kind, 0) + 1
            image.convert("RGBA").save(out / kind / f"{counts[kind]:04}.png", compress_level=1)

    counts: dict[str, int] = {}
    samples = sorted(root.glob("usr/share/doc/opencv-doc/examples/**/*.[jp][pn]g"))
    chosen = {path.stem: path for path in samples if path.stem in _OPENCV.split()}
    for path in [*sorted(root.glob("usr/share/backgrounds/*_by_*.jpg")), *chosen.values()]:
        keep("backdrops", path.read_bytes(), 512, 128)
    for archive, piece in catalogue(root):
        if not _KNOWN.search(piece["name"]) and piece["category"] not in ("Vehicles", "Lights"):
            keep("clutter", archive.read(piece["icon"].lstrip("/")), 128, 32)
        folder = piece["model"].lstrip("/").rpartition("/")[0]
        for name in archive.namelist():
            if name.startswith(f"{folder}/") and name.lower().endswith((".jpg", ".jpeg")):
                keep("textures", archive.read(name), 192, 96)
    print(counts)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2] if len(sys.argv) > 2 else "/"))
