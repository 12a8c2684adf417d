"""A run's folder: whose it is, and that one process at a time writes to it. It needs no TensorFlow.

run.json         the settings and the data, written once
shapes.npz       the shapes of each split, written once
checkpoint.npz   all that resuming needs, replaced whole
best.keras       the best network of the stage in progress
model.keras      the result
summary.json     what it cost and scored, written last
logs/            for TensorBoard
"""

import contextlib
import dataclasses
import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from dc_tf import outputs
from dc_tf.config import Settings
from dc_tf.errors import InputError

FORMAT_VERSION = 2

RECORD = "run.json"
SHAPES = "shapes.npz"
CHECKPOINT = "checkpoint.npz"
BEST = "best.keras"
MODEL = "model.keras"
SUMMARY = "summary.json"
LOGS = "logs"

Origin = Mapping[str, str | None]


@dataclasses.dataclass(frozen=True)
class Record:
    """What makes a run this run."""

    config: dict[str, Any]
    data_checksum: str
    origin: dict[str, str | None]  # Where the data came from. It may move, so this is not compared.
    format: int = FORMAT_VERSION

    def settings(self, like: Settings) -> dict[str, Any]:
        """The run's settings. A field of `like` that is newer than the run has the value from before it."""
        fields = dataclasses.fields(like)
        return {field.name: field.metadata.get("before", field.default) for field in fields} | self.config


def read_record(workdir: Path) -> Record | None:
    """The record of the run in that folder, if there is one."""
    path = workdir / RECORD
    if not path.exists():
        return None
    try:
        fields = json.loads(path.read_bytes())
        return Record(
            dict(fields["config"]),
            fields["data_checksum"],
            dict(fields["origin"]),
            int(fields.get("format", 1)),
        )
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{path}: is damaged, or is not the record of a dc_tf run") from error


def migrate(workdir: Path, recorded: Record, data_checksum: str, origin: Origin) -> bool:
    """Lets an unfinished run of format 1 go on from its folder of shapes. True if their grids have changed.

    Its checksum is of grids that were voxelised by samples, which cannot be made again. The folder's path
    vouches for the data this once, and the new checksum from then on.
    """
    is_same_folder = bool(origin.get("source")) and origin == recorded.origin
    is_stale = recorded.format == 1 and recorded.data_checksum != data_checksum
    if not (is_stale and is_same_folder) or is_finished(workdir):
        return False
    write_json(workdir / RECORD, dataclasses.asdict(Record(recorded.config, data_checksum, recorded.origin)))
    return True


def is_finished(workdir: Path) -> bool:
    """A run that was killed between its model and its summary is finished again from its checkpoint."""
    return (workdir / MODEL).exists() and (
        (workdir / SUMMARY).exists() or not (workdir / CHECKPOINT).exists()
    )


def check_config(workdir: Path, recorded: Record, config: Settings) -> None:
    """Refuses to go on with a run under other settings."""
    there, here = recorded.settings(config), dataclasses.asdict(config)
    for field in dataclasses.fields(config):
        if field.metadata.get("mends") and field.name not in recorded.config:
            del there[field.name]
    differences = [
        f"{name} is {value!r} there and {here.get(name)!r} here"
        for name, value in there.items()
        if value != here.get(name)
    ]
    if differences:
        listed = ", ".join(differences[:3]) + (", ..." if len(differences) > 3 else "")
        raise InputError(
            f"{workdir}: holds a run with other settings ({listed}); "
            "choose another folder, or give --workdir alone to resume it"
        )


def check_same_run(workdir: Path, config: Settings, data_checksum: str) -> None:
    """Refuses a folder that holds any other run, or files that this one would replace."""
    recorded = read_record(workdir)
    if recorded is None:
        for name in (SHAPES, CHECKPOINT, BEST, MODEL, SUMMARY):
            if (workdir / name).exists():
                raise InputError(f"{workdir}: holds a {name} but no {RECORD}; choose another folder")
        return
    check_config(workdir, recorded, config)
    if recorded.data_checksum != data_checksum:
        raise InputError(f"{workdir}: holds a run on other data; choose another folder")


@contextlib.contextmanager
def claimed(workdir: Path, config: Settings, data_checksum: str, origin: Origin) -> Iterator[None]:
    """Holds the folder for this run. The system lets go of the lock however the process ends."""
    outputs.check_folder(workdir).mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(workdir / ".lock").acquire(blocking=False)
    except filelock.Timeout as error:
        raise InputError(f"{workdir}: another process is training in this folder") from error
    with lock:
        check_same_run(workdir, config, data_checksum)
        for draft in workdir.glob(".dc-tf-*"):  # Left by a process that was killed while it saved.
            shutil.rmtree(draft, ignore_errors=True)
        recorded = read_record(workdir)
        if recorded is None or (origin and origin != recorded.origin):
            record = Record(dataclasses.asdict(config), data_checksum, dict(origin))
            write_json(workdir / RECORD, dataclasses.asdict(record))
        try:
            yield
        except Exception:
            if recorded is None and not (workdir / LOGS).exists():  # It never began, so it keeps no claim.
                (workdir / SHAPES).unlink(missing_ok=True)
                (workdir / RECORD).unlink()
            raise


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    outputs.write_bytes(path, (json.dumps(content, indent=2) + "\n").encode())
