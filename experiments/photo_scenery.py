"""Gathers the backdrops, textures, clutter and examples that the bundled `object-tree` was trained with.

usage: python experiments/photo_scenery.py OUT [ROOT]

ROOT, by default /, holds Debian's packages sweethome3d-furniture, lomiri-wallpapers-16.04, opencv-doc and
tuxpaint-stamps-default. Clutter stands for what is none of the categories, so their furniture is left out.
Examples are photographs and artists' renders of the categories that lose their looks in 32 voxels.
"""

import io
import re
import sys
import tomllib
import zipfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

_OPENCV = (
    "aero1 aloeL basketball1 board box_in_scene building butterfly fruits graf1 home left left05 leuvenA "
    "leuvenB messi5 right rubberwhale1 smarties stuff sudoku imageTextN ela_original 001 002 scenetext03 "
    "scenetext04 scenetext05 scenetext06"
)
_STAMPS = {
    "airplane": "747 f22_raptor",
    "cap": "t_baseballcap",
    "car": "beetle indycar sedan sedan_police sportscar2 truck",
    "guitar": "guitar2 guitar_classical guitar_electric guitar_electric_bass",
    "mug": "mug",
}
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
    for category, names in _STAMPS.items():
        for name in names.split():
            for path in root.glob(f"usr/share/tuxpaint/stamps/**/{name}.png"):
                keep(f"examples/{category}", path.read_bytes(), 300, 16)
    lists = tomllib.loads(Path(__file__).with_name("furniture.toml").read_text())
    labels = {name: category for category, names in lists.items() for name in names.split()}
    for archive, piece in catalogue(root):
        if (label := labels.get(Path(piece["model"]).stem)) not in (None, "unsure", "chair", "table"):
            keep(f"examples/{label}", archive.read(piece["icon"].lstrip("/")), 300, 16)
        if not _KNOWN.search(piece["name"]) and piece["category"] not in ("Vehicles", "Lights"):
            keep("clutter", archive.read(piece["icon"].lstrip("/")), 128, 32)
        folder = piece["model"].lstrip("/").rpartition("/")[0]
        for name in archive.namelist():
            if name.startswith(f"{folder}/") and name.lower().endswith((".jpg", ".jpeg")):
                keep("textures", archive.read(name), 192, 96)
    print(counts)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2] if len(sys.argv) > 2 else "/"))
