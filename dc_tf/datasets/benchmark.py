"""The ShapeNet-part benchmark of Yi et al.: labelled points, and ShapeNet's geometry if the user has it."""

from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from dc_tf.datasets.categories import CATEGORIES, Category
from dc_tf.datasets.label_files import read_label_file
from dc_tf.datasets.official_splits import LIST_NAMES, official_splits, sort_into_splits
from dc_tf.datasets.plans import Plan
from dc_tf.errors import InputError
from dc_tf.geometry.frames import Frame, Pose
from dc_tf.geometry.labelling import label_voxels, misfit, onto_grid
from dc_tf.geometry.shape import Points
from dc_tf.geometry.voxelising import voxelise
from dc_tf.io import archives
from dc_tf.io.reading import read_shape

V1, V2 = Pose("+y", "+x"), Pose("+y", "-z")  # ShapeNetCore's two frames. The points are in the first.
MAX_MISFIT = 0.03  # Of the grid's side. Points on their own 32³ grid score half of this.
_LISTS = "train_test_split"
_GRIDS = (
    "{id}/models/model_normalized.solid.binvox",
    "{id}/models/model_normalized.surface.binvox",
    "{id}/model.binvox",
    "{id}.binvox",
)
_MESHES = ("{id}/models/model_normalized.obj", "{id}/model.obj", "{id}.obj")


def holds_benchmark(source: Path) -> bool:
    """Whether a folder or zip has the benchmark's split lists."""
    if source.is_dir():
        return _root(source) is not None
    return any(_is_list(name) for name in archives.names_in(source))


def categories_in(source: Path) -> list[str]:
    """Those of which a benchmark folder or zip has a folder."""
    if source.is_dir():
        folders = {path.name for path in (_root(source) or source).iterdir()}
    else:
        folders = {part for name in archives.names_in(source) for part in name.parts}
    return [name for name, category in CATEGORIES.items() if category.synset in folders]


def plan(source: Path, name: str, resolution: int, shapenet: Path | None, scratch: Path) -> Plan:
    """One job for each shape of a category, from the `_normal` or the `_v0` layout."""
    category = CATEGORIES[name]

    def wanted(member: PurePosixPath) -> bool:
        return _is_list(member) or (category.synset in member.parts and member.suffix != ".png")

    root = _root(archives.as_folder(source, scratch, wanted))
    if root is None:
        raise InputError(f"{source}: not the ShapeNet-part benchmark, which has a folder {_LISTS}")
    splits = official_splits({file: root / _LISTS / file for file in LIST_NAMES.values()}, category.synset)
    folder = root / category.synset
    clouds = {
        path.stem: path for path in sorted([*folder.glob("points/[!.]*.pts"), *folder.glob("[!.]*.txt")])
    }
    if not clouds:
        raise InputError(f"{source}: has no {name} shapes (in a folder {category.synset})")

    solids = {key: _find_solid(shapenet, category.synset, key, resolution) for key in clouds}
    found = sum(solid is not None for solid in solids.values())
    if shapenet and not found:
        raise InputError(
            f"{shapenet}: has no binvox file or mesh of any {name}, such as SYNSET/ID/model.binvox"
        )
    jobs = {
        key: partial(label_shape, path, category, resolution, solids[key]) for key, path in clouds.items()
    }
    by_split, skipped = sort_into_splits(jobs, splits)
    skipped |= {key: "in a split list, but its points are missing" for key in splits if key not in clouds}
    notes = {"from_points_alone": [key for key in clouds if not solids[key]]} if shapenet else {}
    return Plan(name, category.part_names, by_split, skipped, notes)


def label_shape(cloud: Path, category: Category, resolution: int, solid: Path | None = None) -> np.ndarray:
    """One shape's labels, uint8 [R, R, R]. Its occupancy is that of `solid`, or else that of its points."""
    points, labels = _read_cloud(cloud, category)
    frame = Frame.around(points, V1, resolution)
    positions = frame.to_project(points.positions)
    if solid is None:
        return label_voxels(voxelise(points, frame, resolution), positions, labels)

    shape = read_shape(solid)
    unturned = voxelise(shape, Frame.around(shape, resolution=resolution), resolution)
    # Copies of ShapeNet are often renamed, so the points tell which of its frames this file is in.
    grids = [np.ascontiguousarray(pose.turn(unturned)) for pose in (V1, V2)]
    misfits = [misfit(onto_grid(positions, grid), grid) for grid in grids]
    if min(misfits) > MAX_MISFIT:
        raise InputError(f"{solid}: does not fit the labelled points in either of ShapeNet's frames")
    occupied = grids[int(np.argmin(misfits))]
    return label_voxels(occupied, onto_grid(positions, occupied), labels)


def _read_cloud(path: Path, category: Category) -> tuple[Points, np.ndarray]:
    """The points, and their labels counted from 1."""
    points = read_shape(path)
    if not isinstance(points, Points):
        raise InputError(f"{path}: not a point cloud")
    if path.suffix == ".pts":
        path, first = path.parents[1] / "points_label" / f"{path.stem}.seg", 1
        labels = read_label_file(path, len(points.positions))
    elif len(points.columns) == 4:
        labels, first = list(points.columns.values())[-1], category.first_label
    else:
        raise InputError(f"{path}: has {3 + len(points.columns)} columns, not x y z nx ny nz label")
    allowed = np.arange(len(category.part_names)) + first
    if labels.dtype.kind not in "iuf" or not np.isin(labels, allowed).all():
        raise InputError(f"{path}: has labels other than this category's, {allowed[0]} to {allowed[-1]}")
    return points, (labels - first + 1).astype(np.uint8)


def _find_solid(shapenet: Path | None, synset: str, shape_id: str, resolution: int) -> Path | None:
    if shapenet is None:
        return None
    layouts = _GRIDS + _MESHES if resolution <= 32 else _MESHES + _GRIDS  # Many binvox files are only 32³.
    paths = (
        folder / layout.format(id=shape_id) for layout in layouts for folder in (shapenet / synset, shapenet)
    )
    return next(filter(Path.is_file, paths), None)


def _is_list(name: PurePosixPath) -> bool:
    return name.parent.name == _LISTS and name.name in LIST_NAMES.values()


def _root(folder: Path) -> Path | None:
    """The benchmark's own folder: this one, or one or two levels down, where unpacking leaves it."""
    lists = (
        path for depth in range(3) for path in sorted(folder.glob("*/" * depth + f"{_LISTS}/shuffled_*"))
    )
    return next((path.parents[1] for path in lists), None)
