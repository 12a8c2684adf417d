"""ShapeNet-part's official lists of training, validation and test shapes."""

import json
from collections.abc import Mapping
from pathlib import Path

from dc_tf.datasets.plans import Job
from dc_tf.datasets.shapes import SPLITS
from dc_tf.errors import InputError

LIST_NAMES = {
    "train": "shuffled_train_file_list.json",
    "validation": "shuffled_val_file_list.json",
    "test": "shuffled_test_file_list.json",
}


def official_splits(files: Mapping[str, Path], synset: str) -> dict[str, str]:
    """The split of each shape id of one category, given the files by name.

    The lists overlap. A shape belongs to test first, then validation, then train.
    """
    splits = {}
    for split in SPLITS:
        path = files[LIST_NAMES[split]]
        try:
            entries = [entry.split("/")[-2:] for entry in json.loads(path.read_bytes())]
            splits.update({shape_id: split for owner, shape_id in entries if owner == synset})
        except FileNotFoundError as error:
            raise InputError(f"{path}: this official split list is missing") from error
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: not a JSON list of 'shape_data/SYNSET/ID' entries") from error
    return splits


def sort_into_splits(
    jobs: Mapping[str, Job], splits: Mapping[str, str]
) -> tuple[dict[str, dict[str, Job]], dict[str, str]]:
    """The jobs by split, and a reason for each shape that no list names."""
    by_split = {
        split: {key: job for key, job in jobs.items() if splits.get(key) == split} for split in SPLITS
    }
    return by_split, {key: "in none of the official split lists" for key in jobs if key not in splits}
