"""The benchmark's own labelled points, on which the labeller is trained and scored."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dc_tf.categories import CATEGORIES
from dc_tf.datasets.benchmark import V1
from dc_tf.datasets.benchmark_layouts import find_clouds
from dc_tf.errors import InputError
from dc_tf.geometry.frames import Frame
from dc_tf.geometry.shape import Points


class LabelledCloud(NamedTuple):
    category: str
    points: np.ndarray  # float32 [N, 3], in the project's frame.
    labels: np.ndarray  # uint8 [N], from 1.


def published_clouds(source: Path, splits: Sequence[str]) -> Iterator[tuple[str, str, Points, np.ndarray]]:
    """The split, category, points and labels of each shape in some official splits, as they are stored."""

    def no_lists() -> Mapping[str, Path]:
        raise InputError(f"{source}: has no lists of training, validation and test shapes")

    for name, category in CATEGORIES.items():
        with tempfile.TemporaryDirectory() as scratch:
            clouds, split_of = find_clouds(source, name, Path(scratch), no_lists)
            for key, cloud in clouds.items():
                if split_of.get(key) in splits:
                    yield split_of[key], name, *cloud.read(category)


def benchmark_clouds(source: Path, splits: Sequence[str]) -> dict[str, list[LabelledCloud]]:
    """Those shapes by split, in the project's frame."""
    found: dict[str, list[LabelledCloud]] = {split: [] for split in splits}
    for split, name, points, labels in published_clouds(source, splits):
        positions = Frame.around(points, V1).to_project(points.positions).astype(np.float32)
        found[split].append(LabelledCloud(name, positions, labels))
    return found
