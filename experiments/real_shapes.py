"""The real files that the recogniser is tuned and scored on, and what each one is."""

import argparse
import collections
import dataclasses
import hashlib
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import trimesh

from dc_tf.geometry.shape import Mesh
from dc_tf.io.reading import SUFFIXES, read_shape


@dataclasses.dataclass(frozen=True)
class RealShape:
    path: Path
    category: str | None
    rotation: tuple[float, ...] = (1, 0, 0, 0, 1, 0, 0, 0, 1)  # To the pose in which its catalogue shows it.

    @property
    def split(self) -> str:
        """Half are held back, by a hash of the name. Of the rest, a quarter are for validation."""
        digest = hashlib.sha256(self.path.stem.encode()).digest()
        return "held_back" if digest[0] % 2 else "train" if digest[1] % 4 else "validation"

    def upright(self) -> trimesh.Trimesh:
        mesh = read_shape(self.path, allow_flat=True)
        assert isinstance(mesh, Mesh)
        return trimesh.Trimesh(mesh.vertices @ np.reshape(self.rotation, (3, 3)).T, mesh.faces, process=False)


def furniture(folder: Path) -> Iterator[RealShape]:
    """The models of Debian's sweethome3d-furniture, from a folder in which each .sh3f file is unzipped."""
    lists = tomllib.loads(Path(__file__).with_name("furniture.toml").read_text())
    labels = {name: category for category, names in lists.items() for name in names.split()}
    for catalogue in sorted(folder.glob("*/PluginFurnitureCatalog.properties")):
        entries = collections.defaultdict[str, dict[str, str]](dict)
        for key, number, value in re.findall(r"^(\w+)#(\d+)=(.*)$", catalogue.read_text("latin-1"), re.M):
            entries[number][key] = value.strip()
        for entry in entries.values():
            path = catalogue.parent / entry["model"].lstrip("/")
            rotation = tuple(map(float, entry.get("modelRotation", "").split())) or RealShape.rotation
            if labels.get(path.stem) != "unsure":
                yield RealShape(path, labels.get(path.stem), rotation)


def meshes(folder: Path, category: str | None) -> list[RealShape]:
    return [
        RealShape(path, category) for path in sorted(folder.rglob("*")) if path.suffix.lower() in SUFFIXES
    ]


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--half", choices=("tuning", "held_back"), required=True, help="by a hash of the name"
    )
    parser.add_argument("--furniture", type=Path, help="sweethome3d-furniture, unzipped")
    text = "a folder of one category's shapes, or of none's, and the step at which to take them"
    parser.add_argument(
        "--shapes", nargs=3, action="append", default=[], metavar=("FOLDER", "CATEGORY", "STEP"), help=text
    )


def chosen(args: argparse.Namespace) -> dict[str, list[RealShape]]:
    """The half that the flags ask for of each collection."""

    def half(shapes: Iterable[RealShape]) -> list[RealShape]:
        return [shape for shape in shapes if (shape.split == "held_back") == (args.half == "held_back")]

    found = {"Debian": half(furniture(args.furniture))} if args.furniture else {}
    for folder, category, step in args.shapes:
        found[Path(folder).name] = half(meshes(Path(folder), None if category == "none" else category))[
            :: int(step)
        ]
    return found
