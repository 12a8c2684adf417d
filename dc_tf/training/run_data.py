"""A run owns its split: it keeps its shapes, so that none that trained it is ever scored as a test shape.

The folder that they came from may be renamed, thinned out or prepared again afterwards. A run of a part model
keeps the grids themselves. One of a tree model keeps only enough to know each shape again.
"""

import contextlib
import dataclasses
import json
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from dc_tf import outputs
from dc_tf.datasets import copies
from dc_tf.datasets.shapes import SPLITS, LabelledShapes, Split
from dc_tf.datasets.solids import Solids
from dc_tf.errors import InputError
from dc_tf.training import runs

Data = TypeVar("Data", LabelledShapes, Solids)


def keep(workdir: Path, data: LabelledShapes | Solids) -> None:
    """Stores the run's shapes, unless it has them."""
    if (workdir / runs.SHAPES).exists():
        return
    arrays: dict[str, Any] = {f"outlines/{split}": _outlines(data, split) for split in SPLITS}
    if isinstance(data, LabelledShapes):
        arrays |= {f"labels/{name}": split.labels for name, split in data.splits.items()}
        ids = {name: list(split.shape_ids) for name, split in data.splits.items()}
        arrays["header"] = json.dumps({"category": data.category, "parts": data.part_names, "ids": ids})
    with outputs.whole_file(workdir / runs.SHAPES) as draft:
        np.savez_compressed(draft, **arrays)


def kept_shapes(workdir: Path) -> LabelledShapes | None:
    """The labelled shapes that a run began with, if it has kept them."""
    if not (workdir / runs.SHAPES).exists():
        return None
    with _opened(workdir) as arrays:
        if "header" not in arrays:
            return None
        header = json.loads(arrays["header"].item())
        splits = {split: Split(arrays[f"labels/{split}"], header["ids"][split]) for split in SPLITS}
        return LabelledShapes(
            header["category"], tuple(header["parts"]), splits["train"].labels.shape[1], splits
        )


def split_as_in_run(workdir: Path, data: Data) -> tuple[Data, int]:
    """The data split by what the run has seen, and the number of shapes that moved.

    A shape that the run had takes the split that it had there. A near-copy of one that trained the run, or
    chose its model, moves to that one's split. The rest stay where they are.
    """
    with _opened(workdir) as arrays:
        theirs = [arrays[f"outlines/{split}"] for split in SPLITS]
    ours = [_outlines(data, split) for split in SPLITS]
    outlines, before = np.concatenate(ours), np.repeat(range(len(SPLITS)), list(map(len, ours)))
    if all(map(np.array_equal, ours, theirs)):
        return data, 0
    near, same = before.copy(), np.full(len(before), len(SPLITS))
    for place, seen in enumerate(theirs):
        found, _, iou = copies.near_copies(outlines, seen)
        near[found] = near[found].clip(max=place)
        same[found[iou == 1]] = same[found[iou == 1]].clip(max=place)
    after = np.where(same < len(SPLITS), same, near)
    chosen = {split: np.flatnonzero(after == place) for place, split in enumerate(SPLITS)}
    splits: dict[str, Any]
    if isinstance(data, Solids):
        solids = [solid for split in SPLITS for solid in data.splits[split]]
        splits = {split: [solids[i] for i in some] for split, some in chosen.items()}
    else:
        labels = np.concatenate([data.splits[split].labels for split in SPLITS])
        ids = [key for split in SPLITS for key in data.splits[split].shape_ids]
        splits = {split: Split(labels[some], [ids[i] for i in some]) for split, some in chosen.items()}
    return dataclasses.replace(data, splits=splits), int(np.count_nonzero(after != before))


def _outlines(data: LabelledShapes | Solids, split: str) -> np.ndarray:
    if isinstance(data, Solids):
        return copies.outlines(solid.grid for solid in data.splits[split])
    return copies.outlines(data.splits[split].labels)


@contextlib.contextmanager
def _opened(workdir: Path) -> Iterator[Any]:
    try:
        with np.load(workdir / runs.SHAPES, allow_pickle=False) as arrays:
            yield arrays
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{workdir / runs.SHAPES}: is damaged") from error
