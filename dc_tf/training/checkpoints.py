"""The whole state of a run in one file, which a rename replaces, so that no kill leaves half of one.

It is a NumPy archive of flat lists, read without pickle. tf.train.Checkpoint would silently leave out
Keras layers that are held in a list. There is no random state or data order to keep: both follow from
the seed, the stage and the step.
"""

import dataclasses
import json
import zipfile
from collections.abc import Sequence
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
    progress: Progress
    weights: list[np.ndarray]  # In the order of network.weights, so with the moving statistics.
    moments: list[np.ndarray]  # Of the stage's optimiser.
    best_weights: list[np.ndarray]  # The stage's best so far. Empty before its first validation.


def write(path: Path, checkpoint: Checkpoint) -> None:
    arrays: dict[str, Any] = {
        f"{name}/{place}": array for name in _LISTS for place, array in enumerate(getattr(checkpoint, name))
    }
    header = {"format": FORMAT_VERSION, "progress": dataclasses.asdict(checkpoint.progress)}
    with outputs.whole_file(path) as draft:
        np.savez(draft, header=json.dumps(header), **arrays)


def read(path: Path) -> Checkpoint:
    try:
        with np.load(path, allow_pickle=False) as archive:
            header = json.loads(archive["header"].item())
            saving.check_version(header.get("format"), FORMAT_VERSION)
            counts = {name: sum(key.startswith(f"{name}/") for key in archive.files) for name in _LISTS}
            lists = {name: [archive[f"{name}/{place}"] for place in range(counts[name])] for name in _LISTS}
            return Checkpoint(Progress(**header["progress"]), **lists)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is damaged, or is not a checkpoint") from error


def restore(variables: Sequence[Any], arrays: Sequence[np.ndarray], path: Path) -> None:
    """Assigns the arrays that were read from `path`."""
    if [tuple(variable.shape) for variable in variables] != [array.shape for array in arrays]:
        raise InputError(f"{path}: was written for a network with other layers; train in a new folder")
    for variable, array in zip(variables, arrays, strict=True):
        variable.assign(array)
