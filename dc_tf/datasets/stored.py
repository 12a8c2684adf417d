"""The shapes of a prepared data set, as they are stored."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow_datasets as tfds

from dc_tf.errors import InputError


def read_split(builder: tfds.core.DatasetBuilder, split: str) -> Iterator[tuple[str, np.ndarray]]:
    """Each shape's id and labels, as they are stored."""
    import tensorflow as tf

    if split not in builder.info.splits:
        return
    decoders = tfds.decode.PartialDecoding({"labels", "shape_id"})
    config = tfds.ReadConfig(try_autocache=False)
    try:
        for batch in (
            builder.as_dataset(split, decoders=decoders, read_config=config).batch(64).as_numpy_iterator()
        ):
            yield from zip((key.decode() for key in batch["shape_id"]), batch["labels"], strict=True)
    except tf.errors.OpError as error:
        raise damaged(Path(builder.data_dir)) from error


def damaged(folder: Path) -> InputError:
    return InputError(f"{folder}: this prepared data set is damaged; run dc-tf prepare again")
