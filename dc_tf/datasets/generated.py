"""The data set `generated`: procedural chairs, which need no files."""

from dc_tf.datasets.shapes import SPLITS, LabelledShapes, Split
from dc_tf.geometry.chairs import PART_NAMES, chairs


def generated_shapes(counts: tuple[int, int, int] = (256, 32, 32), resolution: int = 32) -> LabelledShapes:
    """So many chairs for training, validation and test. Each split has its own seed."""
    splits = {
        split: Split(chairs(count, seed, resolution), [f"{split}_{index:04}" for index in range(count)])
        for seed, (split, count) in enumerate(zip(SPLITS, counts, strict=True))
    }
    return LabelledShapes("chair", PART_NAMES, resolution, splits)
