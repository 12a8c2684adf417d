"""A data set of labelled grids, held in memory."""

import dataclasses
import hashlib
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


def checksum(*arrays: np.ndarray) -> str:
    """A Task's `data_checksum`."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.shape}{array.dtype}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
