"""What a source of shapes hands to a builder: one job for each shape, sorted into splits."""

import dataclasses
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar

import numpy as np
import tqdm

from dc_tf.parallel import side_by_side

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Returns one shape's labels, uint8 [R, R, R], or raises InputError to have the shape skipped.
# It must pickle, because Apache Beam sends it to a worker.
Job = Callable[[], np.ndarray]


@dataclasses.dataclass(frozen=True)
class Plan:
    """Everything that is known of a data set before its shapes are made."""

    category: str
    part_names: tuple[str, ...]
    jobs: dict[str, dict[str, Job]]  # By split, then by shape id.
    skipped: dict[str, str]  # The reason, by shape id.
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)  # More for the metadata.


@dataclasses.dataclass(frozen=True)
class FolderOptions:
    """What a user can say about their own folder."""

    parts: tuple[str, ...] = ()  # The parts in order: names to look for, or names for numbered labels.
    up: str | None = None  # The axes of the first shape, such as "+z".
    front: str | None = None
    turn: bool = True  # Whether to turn the shapes to agree. If not, all have the first shape's axes.
    labels: str | None = (
        None  # Where they are: a column, "groups", "materials", "colours", "faces", "vertices".
    )


def progress(items: Iterable[_Item], title: str, count: int | None = None) -> Iterable[_Item]:
    """The items, with a progress bar if stderr is a terminal."""
    return tqdm.tqdm(items, title, count, leave=False, unit=" shapes", disable=None)


def each(work: Callable[[_Item], _Result], items: Collection[_Item], title: str) -> Iterable[_Result]:
    """The results in order, from several threads, with `progress`."""
    return progress(side_by_side(work, items), title, len(items))
