"""The ShapeNet-part benchmark of Yi et al.: labelled points, and ShapeNet's geometry if the user has it."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from dc_tf.categories import CATEGORIES, Category
from dc_tf.datasets.benchmark_layouts import Cloud, find_clouds
from dc_tf.datasets.official_splits import sort_into_splits
from dc_tf.datasets.plans import Plan
from dc_tf.errors import InputError
from dc_tf.geometry.frames import Frame, Pose
from dc_tf.geometry.labelling import label_voxels, misfit, onto_grid
from dc_tf.geometry.voxelising import voxelise
from dc_tf.io.reading import read_shape

V1, V2 = Pose("+y", "+x"), Pose("+y", "-z")  # ShapeNetCore's two frames. The points are in the first.
MAX_MISFIT = 0.03  # Of the grid's side. Points on their own 32³ grid score half of this.
_GRIDS = (
    "{id}/models/model_normalized.solid.binvox",
    "{id}/models/model_normalized.surface.binvox",
    "{id}/model.binvox",
    "{id}.binvox",
)
_MESHES = ("{id}/models/model_normalized.obj", "{id}/model.obj", "{id}.obj")


def plan(
    source: Path,
    name: str,
    resolution: int,
    shapenet: Path | None,
    scratch: Path,
    fetch_lists: Callable[[], Mapping[str, Path]],
) -> Plan:
    """One job for each shape of a category. `find_clouds` has the other arguments."""
    category = CATEGORIES[name]
    clouds, splits = find_clouds(source, name, scratch, fetch_lists)
    if not clouds:
        raise InputError(f"{source}: has no {name} shapes of the benchmark (synset {category.synset})")

    solids = {key: _find_solid(shapenet, category.synset, key, resolution) for key in clouds}
    found = sum(solid is not None for solid in solids.values())
    if shapenet and not found:
        raise InputError(
            f"{shapenet}: has no binvox file or mesh of any {name}, such as SYNSET/ID/model.binvox"
        )
    jobs = {
        key: partial(label_shape, cloud, category, resolution, solids[key]) for key, cloud in clouds.items()
    }
    by_split, skipped = sort_into_splits(jobs, splits)
    skipped |= {key: "in a split list, but its points are missing" for key in splits if key not in clouds}
    notes = {"from_points_alone": [key for key in clouds if not solids[key]]} if shapenet else {}
    return Plan(name, category.part_names, by_split, skipped, notes)


def label_shape(cloud: Cloud, category: Category, resolution: int, solid: Path | None = None) -> np.ndarray:
    """One shape's labels, uint8 [R, R, R]. Its occupancy is that of `solid`, or else that of its points."""
    points, labels = cloud.read(category)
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


def _find_solid(shapenet: Path | None, synset: str, shape_id: str, resolution: int) -> Path | None:
    if shapenet is None:
        return None
    layouts = _GRIDS + _MESHES if resolution <= 32 else _MESHES + _GRIDS  # Many binvox files are only 32³.
    paths = (
        folder / layout.format(id=shape_id) for layout in layouts for folder in (shapenet / synset, shapenet)
    )
    return next(filter(Path.is_file, paths), None)
