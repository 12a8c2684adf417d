"""What a source of shapes hands to a builder: one job for each shape, sorted into splits."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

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
