"""Train a model, or resume its run.

usage: dc-tf train [--config PRESET|FILE] [--dataset NAME] --workdir DIR [--SETTING VALUE]...
       dc-tf train --workdir DIR          (resumes, with the settings and data that DIR records)

The presets fast and paper train a model of named parts. tree-fast and tree-paper train one for
dc-tf abstract, which needs no labels: --source may then be any folder of meshes.
FILE is TOML: preset = "fast" or another, then the settings that differ. Flags override both.
The result is DIR/model.keras. Ctrl-C saves before it stops. Watch with: tensorboard --logdir DIR
"""

import dataclasses
import inspect
import json
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags as absl_flags

from dc_tf import outputs
from dc_tf.cli.main import INTERRUPTED, printable, report
from dc_tf.config import PRESETS, Config, Settings
from dc_tf.errors import InputError
from dc_tf.hierarchy.config import TREE_PRESETS, TreeConfig
from dc_tf.training import runs, settings
from dc_tf.training.stopping import Stopped

if TYPE_CHECKING:
    from dc_tf.datasets.shapes import LabelledShapes
    from dc_tf.datasets.solids import Solids
    from dc_tf.training.task import Task

DEFAULT_DATASET = "armchair"

_PRESETS: dict[str, Config | TreeConfig] = {**PRESETS, **TREE_PRESETS}
_KINDS = (Settings, Config, TreeConfig)
_FIELDS = {field.name: field for kind in _KINDS for field in dataclasses.fields(kind)}
_DEFINERS: dict[type, Callable[..., object]] = {
    bool: absl_flags.DEFINE_boolean,
    int: absl_flags.DEFINE_integer,
    float: absl_flags.DEFINE_float,
    str: absl_flags.DEFINE_string,
}


def define_flags(flags: absl_flags.FlagValues) -> None:
    for name, text in {
        "workdir": "The run's folder.",
        "config": "A preset, or a TOML file of changes to one. A new run's default is fast.",
        "tpu": "The name of a TPU to train on, or local on a TPU VM.",
    }.items():
        absl_flags.DEFINE_string(name, None, text, flag_values=flags)
    define_data_flags(flags)
    source = "".join(map(inspect.getsource, _KINDS[::-1]))
    comments = dict(re.findall(r"^ +(\w+): .*?(?:\(\n.*?)?  # (.*)$", source, re.MULTILINE))
    for name, field in _FIELDS.items():
        text = f"{comments.get(name, '')} ({_preset_values(name)})".strip()
        _DEFINERS[type(field.default)](name, None, text, flag_values=flags)


def define_data_flags(flags: absl_flags.FlagValues) -> None:
    """The flags that `data_origin` reads."""
    for name, text in {
        "dataset": f"A data set's name (see dc-tf prepare). By default the run's own, or {DEFAULT_DATASET}.",
        "data_dir": "Where prepared data sets are kept, if not in TFDS's own folder.",
        "source": "The data set's files, if it is not prepared yet.",
    }.items():
        absl_flags.DEFINE_string(name, None, text, flag_values=flags)


def _preset_values(name: str) -> str:
    """Each of a setting's values once, after the presets that have it."""
    presets: dict[object, list[str]] = {}
    for key, preset in _PRESETS.items():
        if hasattr(preset, name):
            presets.setdefault(getattr(preset, name), []).append(key)
    return "; ".join(
        f"{'default' if keys == list(_PRESETS) else ', '.join(keys)}: {'none' if value == '' else value}"
        for value, keys in presets.items()
    )


def run(flags: absl_flags.FlagValues, args: list[str]) -> int:
    if args:
        raise InputError(f"takes flags only, and was given {args[0]!r}")
    if not flags.workdir:
        raise InputError("--workdir must name the run's folder")
    workdir = outputs.check_folder(flags.workdir)
    recorded = runs.read_record(workdir)
    config, origin = _config(flags, workdir, recorded), data_origin(flags, recorded)

    from dc_tf import hardware

    strategy = hardware.strategy(flags.tpu)

    from dc_tf.training.loop import train

    task = _task(config, origin)
    if recorded is not None and runs.migrate(workdir, recorded, task.data_checksum, origin):
        report(
            "dc-tf train",
            f"{origin['source']}: gives other grids than when the run began; it goes on with these",
        )
    try:
        model = train(task, config, workdir, strategy, origin)
    except Stopped as stop:
        report("dc-tf train", f"{stop}. To go on: dc-tf train --workdir {shlex.quote(str(workdir))}")
        return INTERRUPTED
    print(printable(f"{model}{_in_brief(workdir / runs.SUMMARY)}"))
    return 0


def _task(config: Config | TreeConfig, origin: dict[str, str | None]) -> "Task":
    if isinstance(config, TreeConfig):
        from dc_tf.hierarchy.task import TreeTask

        return TreeTask(config, solids_at(origin))
    from dc_tf.training.composite_task import CompositeTask

    return CompositeTask(config, shapes_at(origin))


def shapes_at(origin: dict[str, str | None]) -> "LabelledShapes":
    """A part model's data."""
    from dc_tf.datasets.loading import load_shapes

    return load_shapes(origin["dataset"] or DEFAULT_DATASET, origin["data_dir"], origin["source"])


def solids_at(origin: dict[str, str | None]) -> "Solids":
    """A tree model's data. Names each file that it leaves out."""
    from dc_tf.datasets.unlabelled import load_solids

    solids = load_solids(origin["dataset"] or DEFAULT_DATASET, origin["data_dir"], origin["source"])
    for line in solids.skipped:
        report("skipped", line)
    return solids


def _in_brief(path: Path) -> str:
    if not path.exists():
        return ""
    summary = json.loads(path.read_bytes())
    minutes, score = summary["wall_seconds"] / 60, summary["validation"]["score"]
    return f": {summary['steps']} steps in {minutes:.1f} minutes, validation score {score:.3f}"


def _config(flags: absl_flags.FlagValues, workdir: Path, recorded: runs.Record | None) -> Config | TreeConfig:
    if flags.config is not None or recorded is None:
        base = settings.read(flags.config or "fast", _PRESETS)
    else:
        preset = _PRESETS["tree-fast" if "depth" in recorded.config else "fast"]
        try:
            base = settings.override(preset, recorded.settings(preset))
        except InputError as error:
            raise InputError(f"{workdir / runs.RECORD}: {error}") from error
    config = settings.override(base, {name: flags[name].value for name in _FIELDS if flags[name].present})
    if recorded is not None:
        runs.check_config(workdir, recorded, config)
    return config


def data_origin(flags: absl_flags.FlagValues, recorded: runs.Record | None) -> dict[str, str | None]:
    """Where the data is: as the flags say, else as the run recorded. It resumes from any directory."""
    before = recorded.origin if recorded else {}
    origin: dict[str, str | None] = {"dataset": flags.dataset or before.get("dataset") or DEFAULT_DATASET}
    for name in ("data_dir", "source"):
        given = flags[name].value
        origin[name] = str(Path(given).expanduser().absolute()) if given else before.get(name)
    return origin
