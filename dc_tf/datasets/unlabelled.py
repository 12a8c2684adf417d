"""Finds the tree model's data: a prepared data set, generated figures, or a folder that needs no labels."""

from collections.abc import Callable, Collection, Hashable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from dc_tf.categories import CATEGORIES
from dc_tf.datasets import copies, occupancy_networks, partnet
from dc_tf.datasets.folder_layout import Entry, find_shapes, shape_files
from dc_tf.datasets.loading import Report, load_shapes
from dc_tf.datasets.plans import each
from dc_tf.datasets.shapenet_part_vox import ShapenetPartVox
from dc_tf.datasets.shapes import SPLITS
from dc_tf.datasets.solids import Solid, Solids
from dc_tf.datasets.splitting import split_shapes
from dc_tf.errors import InputError
from dc_tf.geometry import humans
from dc_tf.geometry.frames import Frame
from dc_tf.geometry.shape import Mesh
from dc_tf.geometry.voxelising import voxelise
from dc_tf.io.reading import read_shape
from dc_tf.outputs import PathLike
from dc_tf.render.views import View, random_view

_Place = TypeVar("_Place")
_RESOLUTION = 64  # Of the solids of a user's files.


class FileSolid(Solid):
    """A user's file. A mesh is pictured from its own triangles, which are read again when they are needed."""

    def __init__(self, name: str, entry: Entry) -> None:
        shape, path = entry.read(), entry.path
        self._frame = Frame.around(shape, resolution=_RESOLUTION)
        self._mesh_path = path if isinstance(shape, Mesh) else None
        try:
            super().__init__(name, voxelise(shape, self._frame, _RESOLUTION))
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def varied(self, rng: np.random.Generator, mirrors: bool = True) -> Solid:
        return self

    def surface(self) -> np.ndarray:
        mesh = read_shape(self._mesh_path) if self._mesh_path else None
        if not isinstance(mesh, Mesh):
            return super().surface()
        return self._frame.to_project(mesh.vertices).astype(np.float32)[mesh.faces]

    def views(self, count: int, size: int, rng: np.random.Generator) -> list[View]:
        if not self._mesh_path:
            return super().views(count, size, rng)
        triangles = self.surface()
        return [random_view(triangles, size, rng) for _ in range(count)]


def load_solids(
    name: str,
    data_dir: PathLike | None = None,
    source: PathLike | None = None,
    report: Report = lambda _: None,
    checksum: str | None = None,
) -> Solids:
    """The shapes in `source` if that is a folder of the user's own, and else the data set of that name.

    The name is `figures`, any that `load_shapes` takes, `shapenet_part_vox` for all of its categories, or
    several with commas between. A folder is in the layout of Occupancy Networks, or holds a shape in each
    file, with +Y up. `checksum` is that of a stored run, to find its split again.
    """
    if source is not None:
        from dc_tf.datasets.preparing import is_public

        folder = Path(source).expanduser()
        if not folder.exists():
            raise InputError(f"{folder}: no such folder")
        if folder.is_dir() and (categories := occupancy_networks.category_folders(folder)):
            return _photographed(folder, categories)
        if folder.is_dir() and not is_public(folder):
            return _files(folder, checksum)
    members = [
        figures() if one == "figures" else Solids.of(load_shapes(one, data_dir, source, report))
        for one in _each_of(name)
    ]
    return members[0] if len(members) == 1 else Solids.joined(members)


def _each_of(names: str) -> list[str]:
    """The benchmark's categories come chairs first, and then by name."""
    others = sorted(set(CATEGORIES) - {"chair"})
    every = [f"{ShapenetPartVox.name}/{name}" for name in ("chair", *others)]
    listed = (name.strip() for name in names.split(","))
    return [one for name in listed for one in (every if name == ShapenetPartVox.name else [name])]


def figures(counts: tuple[int, int, int] = (1024, 48, 48)) -> Solids:
    """Posed figures, whose limbs are labelled."""
    splits = {
        split: [Solid(f"{split}_{i}", labels, labels) for i, labels in enumerate(humans.humans(count, seed))]
        for seed, (split, count) in enumerate(zip(SPLITS, counts, strict=True))
    }
    return Solids("figure", dict(splits), humans.PART_NAMES)


def _photographed(folder: Path, categories: list[Path]) -> Solids:
    splits = occupancy_networks.listed_shapes(categories)
    solids, skipped = _read_all(folder, splits, occupancy_networks.PhotographedSolid)
    by_split = {split: [solids[path] for path in solids if splits[path] == split] for split in SPLITS}
    return Solids(folder.resolve().name, dict(by_split), skipped=skipped)


def _files(folder: Path, checksum: str | None) -> Solids:
    """The files of one subfolder, such as the frames of a sequence, stay in one split. So do copies."""
    entries = find_shapes(folder)
    groups: dict[Entry, str] = {}
    for key, entry in entries.items():
        if partnet.tree_file(entry.path):
            raise InputError(
                f"{entry.path}: holds the parts of one shape; run dc-tf prepare, and use --dataset"
            )
        groups |= dict.fromkeys([entry] if entry.path.is_file() else map(Entry, shape_files(entry.path)), key)

    def read(file: Entry) -> Solid:
        return FileSolid(str(file.path.relative_to(folder)) if file.row is None else groups[file], file)

    solids, skipped = _read_all(folder, groups, read)
    last = {groups[file]: solid for file, solid in solids.items()}

    def split_by(families: Iterable[Hashable], **options: Any) -> Solids:
        given = {key: entries[key].split for key in last}
        splits = split_shapes(given, dict(zip(last, families, strict=True)), **options)
        by_split = {
            name: [solids[file] for file in solids if splits[groups[file]] == name] for name in SPLITS
        }
        return Solids(folder.resolve().name, dict(by_split), skipped=skipped)

    if checksum:  # Runs of 0.1.0 joined only exact copies, and held out up to a quarter of any folder.
        earlier = split_by((solid.bits.tobytes() for solid in last.values()), many=4)
        if earlier.checksum == checksum:
            return earlier
    return split_by(copies.families(copies.outlines(solid.grid for solid in last.values())))


def _read_all(
    folder: Path, places: Collection[_Place], read: Callable[[_Place], Solid]
) -> tuple[dict[_Place, Solid], tuple[str, ...]]:
    def attempt(place: _Place) -> Solid | str:
        try:
            return read(place)
        except InputError as error:
            return str(error)

    found = dict(zip(places, each(attempt, places, "Reading"), strict=True))
    solids = {place: solid for place, solid in found.items() if not isinstance(solid, str)}
    skipped = [reason for reason in found.values() if isinstance(reason, str)]
    if not solids:
        raise InputError(
            f"{folder}: holds no shape that can be used" + "".join(f"; {s}" for s in skipped[:1])
        )
    return solids, tuple(skipped)
