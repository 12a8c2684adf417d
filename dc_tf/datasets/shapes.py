"""A data set of labelled grids, held in memory."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence

import numpy as np

from dc_tf.errors import InputError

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
    is_own: bool = False  # Whether it was prepared from a user's folder.

    @property
    def checksum(self) -> str:
        """Of the shapes that a run sees."""
        return checksum(self.splits["train"].labels, self.splits["validation"].labels)

    def with_parts(self, part_names: Sequence[str], renamed: Mapping[str, str] = {}) -> "LabelledShapes":
        """The shapes labelled with another list of parts, such as a model's.

        `renamed` gives the new name of each part that is not in that list. Parts of one name are merged.
        """
        if unknown := [name for name in renamed if name not in self.part_names]:
            raise InputError(f"the data set has no part {unknown[0]!r}, only {', '.join(self.part_names)}")
        names = [renamed.get(name, name) for name in self.part_names]
        if strangers := [
            old for old, new in zip(self.part_names, names, strict=True) if new not in part_names
        ]:
            raise InputError(
                f"the model has the parts {', '.join(part_names)}, and the data set has "
                f"{', '.join(dict.fromkeys(names))}; name the model's own with --dataset, "
                f"or match them as in --rename {strangers[0]}={part_names[0]}"
            )
        if names == list(part_names) and not renamed:
            return self
        table = np.array([0, *(part_names.index(name) + 1 for name in names)], np.uint8)
        splits = {name: Split(table[split.labels], split.shape_ids) for name, split in self.splits.items()}
        return dataclasses.replace(self, part_names=tuple(part_names), splits=splits)


def checksum(*arrays: np.ndarray) -> str:
    """A Task's `data_checksum`."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.shape}{array.dtype}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
