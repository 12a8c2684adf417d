"""Reading a prepared data set into memory."""

from pathlib import Path

import numpy as np
import tensorflow_datasets as tfds

from dc_tf.datasets.generated import generated_shapes
from dc_tf.datasets.shapenet_part_vox import ShapenetPartVox
from dc_tf.datasets.shapes import SPLITS, LabelledShapes, Split

__all__ = ["LabelledShapes", "Split", "load_shapes"]


def load_shapes(
    name: str, data_dir: str | Path | None = None, source: str | Path | None = None
) -> LabelledShapes:
    """The data set of that name."""
    if name == "generated":
        return generated_shapes()
    builder = ShapenetPartVox(config=name.split("/")[-1], data_dir=data_dir, source=source)
    builder.download_and_prepare()
    splits = {}
    for split in SPLITS:
        (batch,) = tfds.as_numpy(builder.as_dataset(split).batch(1 << 20))
        order = np.argsort(batch["shape_id"])
        splits[split] = Split(batch["labels"][order], [key.decode() for key in batch["shape_id"][order]])
    metadata = builder.info.metadata
    return LabelledShapes(metadata["category"], tuple(metadata["part_names"]), 32, splits)
