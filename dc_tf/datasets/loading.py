"""Reading a prepared data set into memory."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import tensorflow_datasets as tfds

from dc_tf.datasets import catalogue
from dc_tf.datasets.builder import GridBuilder
from dc_tf.datasets.generated import generated_shapes
from dc_tf.datasets.part_folder import PartFolder
from dc_tf.datasets.plans import FolderOptions
from dc_tf.datasets.shapenet_part_vox import ShapenetPartVox
from dc_tf.datasets.shapes import SPLITS, LabelledShapes, Split
from dc_tf.datasets.stored import damaged, read_split
from dc_tf.errors import InputError
from dc_tf.outputs import PathLike

if TYPE_CHECKING:
    from dc_tf.datasets.summary import Summary

Report = Callable[["Summary"], None]
_PUBLIC = {f"{ShapenetPartVox.name}/{config.name}": config for config in ShapenetPartVox.BUILDER_CONFIGS}


def load_shapes(
    name: str | None,
    data_dir: PathLike | None = None,
    source: PathLike | None = None,
    report: Report = lambda _: None,
) -> LabelledShapes:
    """A data set, with each split in the order of its ids. A split that it lacks has no shapes.

    Args:
      name: `generated`, a full name such as `shapenet_part_vox/lamp` or `part_folder/lamp`, or the part after
        the slash where only one prepared data set has it. None is the name of the folder `source`.
      data_dir: TFDS's data folder.
      source: where the shapes are. ShapeNet-part is prepared from it once. A folder of the user's own
        may have changed, so it is prepared again, with the same options as last time.
      report: called if the data set is prepared now, with what was understood and what was skipped.
    """
    if name == "generated":
        return generated_shapes()
    folder = _find(name, data_dir, source, report)
    try:
        builder = tfds.builder_from_directory(folder)
        resolution = builder.info.features["labels"].shape[0]
        metadata = builder.info.metadata
        category, part_names = metadata["category"], tuple(metadata["part_names"])
    except (ValueError, KeyError, TypeError, OSError) as error:
        raise damaged(folder) from error
    splits = {}
    for split in SPLITS:
        grids = dict(read_split(builder, split))
        labels = np.empty((len(grids), resolution, resolution, resolution), np.uint8)
        shape_ids = sorted(grids)
        for index, shape_id in enumerate(shape_ids):
            labels[index] = grids.pop(shape_id)
        splits[split] = Split(labels, shape_ids)
    return LabelledShapes(category, part_names, resolution, splits, builder.info.name == PartFolder.name)


def _find(given: str | None, data_dir: PathLike | None, source: PathLike | None, report: Report) -> Path:
    """The data set's folder, prepared now if need be."""
    name = given or "armchair"
    ready = catalogue.prepared(data_dir)
    found, public = catalogue.matches(name, list(ready)), catalogue.matches(name, list(_PUBLIC))
    if source is not None:
        from dc_tf.datasets.preparing import is_public

        # ShapeNet-part never changes, so its source may be deleted once it is prepared.
        is_gone = bool(found) and found == public and not Path(source).expanduser().exists()
        if not is_gone and not is_public(Path(source).expanduser()):
            return _prepare_own(given, data_dir, Path(source).expanduser(), report)
        found = [full for full in found if full in public]
    if len(found) > 1:
        raise InputError(f"{name!r} may be {' or '.join(found)}; give the full name")
    if found:
        folder = ready[found[0]]
        if tfds.core.Version(folder.name).major > GridBuilder.VERSION.major:
            raise InputError(f"{folder}: was prepared by a later release of dc_tf; upgrade to read it")
        return folder
    if not public:
        known = ", ".join(["generated", "armchair", *ready])
        raise InputError(
            f"no data set {name!r} in {catalogue.data_folder(data_dir)}; use one of {known}, "
            "or make it with dc-tf prepare"
        )
    from dc_tf.datasets.preparing import prepare

    config = _PUBLIC[public[0]]
    return prepare(source, config.category, config.resolution, data_dir, report=report)[0].folder


def _prepare_own(name: str | None, data_dir: PathLike | None, source: Path, report: Report) -> Path:
    from dc_tf.datasets.preparing import own_config, prepare

    name = (
        name.removeprefix(f"{PartFolder.name}/")
        if name
        else own_config(source, None, 32, data_dir, "--dataset").name
    )
    if name == "armchair" or name.startswith(ShapenetPartVox.name):
        raise InputError(f"{source}: does not hold {name}; give your own shapes a name with --dataset")
    name = catalogue.category_name(name)
    options = FolderOptions(**catalogue.own_metadata(name, data_dir).get("options", {}))
    resolution = 64 if name.endswith("_64") else 32
    category = name.removesuffix("_64")
    return prepare(source, category, resolution, data_dir, options=options, report=report)[0].folder
