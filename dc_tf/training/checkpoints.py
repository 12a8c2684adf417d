"""The whole state of a run in one file, which a rename replaces, so that no kill leaves half of one.

It is a NumPy archive of flat lists, read without pickle. tf.train.Checkpoint would silently leave out
Keras layers that are held in a list. There is no random state or data order to keep: both follow from
the seed, the stage and the step.
"""

import contextlib
import dataclasses
import json
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dc_tf import outputs, saving
from dc_tf.errors import InputError

FORMAT_VERSION = 1
_LISTS = ("weights", "moments", "best_weights")


@dataclasses.dataclass
class Progress:
    """How far a run has come and what it has cost, over all the processes that took it there."""

    stage: int = 0
    step: int = 0  # Steps done in that stage.
    best: dict[str, dict[str, float]] = dataclasses.field(default_factory=dict)  # Validation, by stage.
    wall_seconds: float = 0.0
    cpu_seconds: float = 0.0
    step_seconds: float = 0.0  # In training steps.
    input_seconds: float = 0.0  # Waiting for their batches.
    peak_memory_bytes: int = 0
    resumes: int = 0


@dataclasses.dataclass
class Checkpoint:
    """To be written, its lists may be variables or `arrays`, of which only one at a time is copied."""

    progress: Progress
    weights: Iterable[Any]  # In the order of network.weights, so with the moving statistics.
    moments: Iterable[Any]  # Of the stage's optimiser.
    best_weights: Iterable[Any]  # The stage's best so far. Empty before its first validation.


def write(path: Path, checkpoint: Checkpoint) -> None:
    header = {"format": FORMAT_VERSION, "progress": dataclasses.asdict(checkpoint.progress)}
    with outputs.whole_file(path) as draft, zipfile.ZipFile(draft, "w") as archive:

        def add(key: str, values: Any) -> None:
            with archive.open(f"{key}.npy", "w", force_zip64=True) as entry:
                np.save(entry, np.asarray(values), allow_pickle=False)

        add("header", json.dumps(header))
        for name in _LISTS:
            for place, values in enumerate(getattr(checkpoint, name)):
                add(f"{name}/{place}", values)


def read(path: Path) -> Checkpoint:
    with _opened(path) as archive:
        header = json.loads(archive["header"].item())
        saving.check_version(header.get("format"), FORMAT_VERSION)
        progress = Progress(**header["progress"])
    return Checkpoint(progress, *(list(arrays(path, name)) for name in _LISTS))


def arrays(path: Path, name: str) -> Iterator[np.ndarray]:
    """One of a checkpoint's lists, read as it is used."""
    with _opened(path) as archive:
        for place in range(sum(key.startswith(f"{name}/") for key in archive.files)):
            yield archive[f"{name}/{place}"]


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with np.load(path, allow_pickle=False) as archive:
            yield archive
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is damaged, or is not a checkpoint") from error


def restore(variables: Sequence[Any], path: Path, name: str) -> None:
    """Assigns one of a checkpoint's lists."""
    stored = list(arrays(path, name))
    if [tuple(variable.shape) for variable in variables] != [array.shape for array in stored]:
        raise InputError(f"{path}: was written for a network with other layers; train in a new folder")
    for variable, array in zip(variables, stored, strict=True):
        variable.assign(array)
