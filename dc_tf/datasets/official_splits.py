"""ShapeNet-part's official lists of training, validation and test shapes."""

import json
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from dc_tf.datasets.plans import Job
from dc_tf.datasets.shapes import SPLITS
from dc_tf.errors import InputError

LIST_NAMES = {
    "train": "shuffled_train_file_list.json",
    "validation": "shuffled_val_file_list.json",
    "test": "shuffled_test_file_list.json",
}
# The same in `Shapenetcore_benchmark`, as rows whose third entry is "SYNSET/points/ID.npy".
ROW_LIST_NAMES = {"train": "train_split.json", "validation": "val_split.json", "test": "test_split.json"}


def official_splits(files: Mapping[str, Path], synset: str) -> dict[str, str]:
    """The split of each shape id of one category, given the files by name.

    The lists overlap. A shape belongs to test first, then validation, then train.
    """
    splits = {}
    for split in SPLITS:
        path = files[LIST_NAMES[split]]
        try:
            entries = map(_synset_and_id, json.loads(path.read_bytes()))
            splits.update({shape_id: split for owner, shape_id in entries if owner == synset})
        except FileNotFoundError as error:
            raise InputError(f"{path}: this official split list is missing") from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: not a JSON list of the benchmark's shapes") from error
    return splits


def _synset_and_id(entry: str | list[Any]) -> list[str]:
    if isinstance(entry, str):
        return entry.split("/")[-2:]
    points = PureWindowsPath(entry[2])  # It knows both separators.
    return [points.parts[-3], points.stem]


def sort_into_splits(
    jobs: Mapping[str, Job], splits: Mapping[str, str]
) -> tuple[dict[str, dict[str, Job]], dict[str, str]]:
    """The jobs by split, and a reason for each shape that no list names."""
    by_split = {
        split: {key: job for key, job in jobs.items() if splits.get(key) == split} for split in SPLITS
    }
    return by_split, {key: "in none of the official split lists" for key in jobs if key not in splits}
