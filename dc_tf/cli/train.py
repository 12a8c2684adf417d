"""Train a model, or resume its run.

usage: dc-tf train [--config PRESET|FILE] [--dataset NAME] --workdir DIR [--SETTING VALUE]...
       dc-tf train --source FOLDER [--init MODEL]
       dc-tf train --workdir DIR          (resumes, with the settings and data that DIR records)

The presets fast, tune and paper train a model of named parts. tree-photo, tree-fast and tree-paper train
one for dc-tf abstract, which needs no labels: --source may then be any folder of meshes.
Your own shapes start from the nearest bundled model, unless --init names another, or none.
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
from typing import TYPE_CHECKING, Any, cast

from absl import flags as absl_flags

from dc_tf import outputs
from dc_tf.cli import sources
from dc_tf.cli.main import INTERRUPTED, printable, report
from dc_tf.config import PRESETS, SIZES, Config, Settings
from dc_tf.errors import InputError
from dc_tf.hierarchy.config import TREE_PRESETS, TreeConfig
from dc_tf.training import runs, settings
from dc_tf.training.stopping import Stopped

if TYPE_CHECKING:
    from dc_tf.datasets.shapes import LabelledShapes
    from dc_tf.datasets.solids import Solids
    from dc_tf.training.task import Task

_SPEAKER = "dc-tf train"
_FEW_SHAPES = 200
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
        "workdir": "The run's folder. By default runs/NAME, after --dataset or --source.",
        "config": "A preset, or a TOML file of changes to one. A new run's default is fast, or tune if it "
        f"starts from a model and has at most {_FEW_SHAPES} training shapes.",
        "tpu": "The name of a TPU to train on, or local on a TPU VM.",
    }.items():
        absl_flags.DEFINE_string(name, None, text, flag_values=flags)
    sources.define_flags(flags)
    source = "".join(map(inspect.getsource, _KINDS[::-1]))
    comments = dict(re.findall(r"^ +(\w+): (?:.*\(\n(?: {8}.*\n)*?)?.*?  # (.*)$", source, re.MULTILINE))
    for name, field in _FIELDS.items():
        text = f"{comments.get(name, '')} ({_preset_values(name)})".strip()
        _DEFINERS[type(field.default)](name, None, text, flag_values=flags)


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
    workdir = outputs.check_folder(_workdir(flags))
    recorded = runs.read_record(workdir)
    config, origin = _config(flags, workdir, recorded), sources.origin_of(flags, recorded, resumes=True)

    from dc_tf import hardware

    strategy = hardware.strategy(flags.tpu)

    from dc_tf.training.loop import train

    data = _data(flags, config, workdir, recorded, origin)
    if recorded is None and isinstance(config, Config):
        config = _starting_from_a_model(flags, config, cast("LabelledShapes", data))
    task = _task(config, data, workdir)
    if recorded is not None and runs.migrate(workdir, recorded, task.data_checksum, origin):
        report(
            _SPEAKER,
            f"{origin['source']}: gives other grids than when the run began; it goes on with these",
        )
    try:
        model = train(task, config, workdir, strategy, origin, data)
    except Stopped as stop:
        report(_SPEAKER, f"{stop}. To go on: dc-tf train --workdir {shlex.quote(str(workdir))}")
        return INTERRUPTED
    print(printable(f"{model}{_in_brief(workdir / runs.SUMMARY)}"))
    return 0


def _workdir(flags: absl_flags.FlagValues) -> Path:
    name = Path(flags.dataset or (Path(flags.source).expanduser().resolve() if flags.source else "")).stem
    if not flags.workdir and (flags.workdir is not None or not name):
        raise InputError("--workdir must name the run's folder")
    return Path(flags.workdir or f"runs/{name}")


def _data(
    flags: absl_flags.FlagValues,
    config: Config | TreeConfig,
    workdir: Path,
    recorded: runs.Record | None,
    origin: sources.Origin,
) -> "LabelledShapes | Solids":
    if isinstance(config, TreeConfig):
        return sources.solids_at(origin, recorded, _SPEAKER)
    own = sources.own_shapes(flags, workdir, recorded, origin) if recorded else None
    return own or sources.shapes_at(origin, _SPEAKER)


def _task(config: Config | TreeConfig, data: Any, workdir: Path) -> "Task":
    if isinstance(config, TreeConfig) and config.networks == "photo":
        from dc_tf.hierarchy.photo_task import PhotoTask

        return PhotoTask(config, data, workdir / "shots")
    if isinstance(config, TreeConfig):
        from dc_tf.hierarchy.task import TreeTask

        return TreeTask(config, data)
    from dc_tf.training.composite_task import CompositeTask

    return CompositeTask(config, data)


def _starting_from_a_model(flags: absl_flags.FlagValues, config: Config, data: "LabelledShapes") -> Config:
    """A new run's settings, with the model that it starts from. Other networks start from nothing."""
    from dc_tf.training import starting

    is_stock = all(
        getattr(config, name) == getattr(PRESETS["fast"], name) for name in (*SIZES, "networks", "variant")
    )
    model = config.init or (starting.nearest_bundled(data) if data.is_own and is_stock else None)
    if model in (None, "none"):
        return config
    if flags.config is None and is_stock and len(data.splits["train"].labels) <= _FEW_SHAPES:
        config = PRESETS["tune"]
    return settings.override(config, starting.sizes_of(model) | _given(flags) | {"init": model})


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
    if (
        recorded is not None
        and isinstance(base, Config)
        and recorded.config.get("init") not in (None, "", "none")
    ):
        chosen = {name: value for name, value in recorded.config.items() if name in SIZES}
        base = settings.override(base, chosen | {"init": base.init or recorded.config["init"]})
    config = settings.override(base, _given(flags))
    if recorded is not None:
        runs.check_config(workdir, recorded, config)
    return config


def _given(flags: absl_flags.FlagValues) -> dict[str, Any]:
    return {name: flags[name].value for name in _FIELDS if flags[name].present}
