"""Train a model, or resume its run.

usage: dc-tf train [--config fast|paper|FILE] [--dataset NAME] --workdir DIR [--SETTING VALUE]...
       dc-tf train --workdir DIR          (resumes, with the settings and data that DIR records)

FILE is TOML: preset = "fast" or "paper", then the settings that differ. Flags override both.
The result is DIR/model.keras. Ctrl-C saves before it stops. Watch with: tensorboard --logdir DIR
"""

import dataclasses
import inspect
import json
import re
import shlex
from pathlib import Path

from absl import flags as absl_flags

from dc_tf import outputs
from dc_tf.cli.main import INTERRUPTED, printable, report
from dc_tf.config import PRESETS, Config
from dc_tf.errors import InputError
from dc_tf.training import runs, settings
from dc_tf.training.stopping import Stopped

DEFAULT_DATASET = "armchair"

_DEFINERS = {
    bool: absl_flags.DEFINE_boolean,
    int: absl_flags.DEFINE_integer,
    float: absl_flags.DEFINE_float,
    str: absl_flags.DEFINE_string,
}


def define_flags(flags: absl_flags.FlagValues) -> None:
    for name, text in {
        "workdir": "The run's folder.",
        "config": "A preset, or a TOML file of changes to one. A new run's default is fast.",
        "dataset": f"The name of a data set (see dc-tf prepare). A new run's default is {DEFAULT_DATASET}.",
        "data_dir": "Where prepared data sets are kept, if not in TFDS's own folder.",
        "source": "The data set's files, if it is not prepared yet.",
        "tpu": "The name of a TPU to train on, or local on a TPU VM.",
    }.items():
        absl_flags.DEFINE_string(name, None, text, flag_values=flags)
    comments = dict(re.findall(r"^ +(\w+): .*?  # (.*)$", inspect.getsource(Config), re.MULTILINE))
    for field in dataclasses.fields(Config):
        values = ", ".join(f"{name}: {getattr(preset, field.name)}" for name, preset in PRESETS.items())
        text = f"{comments.get(field.name, '')} ({values})".strip()
        _DEFINERS[type(field.default)](field.name, None, text, flag_values=flags)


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

    from dc_tf.datasets.loading import load_shapes
    from dc_tf.training.composite_task import CompositeTask
    from dc_tf.training.loop import train

    shapes = load_shapes(origin["dataset"] or DEFAULT_DATASET, origin["data_dir"], origin["source"])
    try:
        model = train(CompositeTask(config, shapes), config, workdir, strategy, origin)
    except Stopped as stop:
        report("dc-tf train", f"{stop}. To go on: dc-tf train --workdir {shlex.quote(str(workdir))}")
        return INTERRUPTED
    print(printable(f"{model}{_in_brief(workdir / runs.SUMMARY)}"))
    return 0


def _in_brief(path: Path) -> str:
    if not path.exists():
        return ""
    summary = json.loads(path.read_bytes())
    minutes, score = summary["wall_seconds"] / 60, summary["validation"]["score"]
    return f": {summary['steps']} steps in {minutes:.1f} minutes, validation score {score:.3f}"


def _config(flags: absl_flags.FlagValues, workdir: Path, recorded: runs.Record | None) -> Config:
    if flags.config is not None or recorded is None:
        base = settings.read(flags.config or "fast", PRESETS)
    else:
        try:
            base = settings.override(Config(), recorded.config)
        except InputError as error:
            raise InputError(f"{workdir / runs.RECORD}: {error}") from error
    names = [field.name for field in dataclasses.fields(Config)]
    config = settings.override(base, {name: flags[name].value for name in names if flags[name].present})
    if recorded is not None:
        runs.check_config(workdir, recorded, dataclasses.asdict(config))
    return config


def data_origin(flags: absl_flags.FlagValues, recorded: runs.Record | None) -> dict[str, str | None]:
    """Where the data is: as the flags say, else as the run recorded. It resumes from any directory."""
    before = recorded.origin if recorded else {}
    origin = {"dataset": flags.dataset or before.get("dataset") or DEFAULT_DATASET}
    for name in ("data_dir", "source"):
        given = flags[name].value
        origin[name] = str(Path(given).expanduser().absolute()) if given else before.get(name)
    return origin
