"""A data set of labelled grids, held in memory."""

import dataclasses
from collections.abc import Sequence

import numpy as np

SPLITS = ("train", "validation", "test")


@dataclasses.dataclass(frozen=True)
class Split:
    """Shapes in the project's frame, in the order of their ids."""

    labels: np.ndarray  # uint8 [N, R, R, R]: 0 is empty, and parts count from 1.
    shape_ids: Sequence[str]


@dataclasses.dataclass(frozen=True)
class LabelledShapes:
    """One category. `splits` has "train", "validation" and "test"."""

    category: str
    part_names: tuple[str, ...]
    resolution: int
    splits: dict[str, Split]
