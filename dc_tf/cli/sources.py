"""Which shapes `train` and `evaluate` use: those that the flags name, or else the run's own."""

import contextlib
import functools
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags as absl_flags

from dc_tf.cli.main import report
from dc_tf.cli.prepare import print_summary
from dc_tf.errors import InputError
from dc_tf.training import runs

if TYPE_CHECKING:
    from dc_tf.datasets.shapes import LabelledShapes
    from dc_tf.datasets.solids import Solids

DEFAULT_DATASET = "armchair"

Origin = dict[str, str | None]


def define_flags(flags: absl_flags.FlagValues) -> None:
    for name, text in {
        "dataset": "A data set's name (see dc-tf prepare). By default the run's own, or else named after "
        f"--source, or else {DEFAULT_DATASET}.",
        "data_dir": "Where prepared data sets are kept, if not in TFDS's own folder.",
        "source": "A folder of your own shapes, or a data set's files if it is not prepared yet.",
    }.items():
        absl_flags.DEFINE_string(name, None, text, flag_values=flags)


def origin_of(flags: absl_flags.FlagValues, recorded: runs.Record | None, resumes: bool = False) -> Origin:
    """Where the data is: as the flags say, else as the run recorded, from any directory.

    A folder is prepared under the data set's name, so another folder does not get the run's name, unless it
    is to resume the run. The name is None where the folder is to give it.
    """
    before = recorded.origin if recorded else {}
    name, source = flags.dataset or before.get("dataset"), _absolute(flags.source)
    if source is None and name == before.get("dataset"):
        source = before.get("source")
    elif source not in (None, before.get("source")) and not flags.dataset and not resumes:
        from dc_tf.datasets.preparing import is_public

        name = name if is_public(Path(str(source))) else None
    data_dir = _absolute(flags.data_dir) or before.get("data_dir")
    return {"dataset": name or (None if source else DEFAULT_DATASET), "data_dir": data_dir, "source": source}


def own_shapes(
    flags: absl_flags.FlagValues, workdir: Path, recorded: runs.Record, origin: Origin
) -> "LabelledShapes | None":
    """The shapes that a part model's run began with, unless the flags ask for data, or they are lost.

    A run that has kept none has only what was prepared for it, which preparing again would replace.
    """
    from dc_tf.datasets import catalogue
    from dc_tf.datasets.loading import load_shapes
    from dc_tf.training import run_data

    if (workdir / runs.SHAPES).exists():
        return None if flags.dataset or flags.source else run_data.kept_shapes(workdir)
    if origin != recorded.origin or not origin["source"]:
        return None
    for name in catalogue.matches(origin["dataset"] or "", list(catalogue.prepared(origin["data_dir"]))):
        with contextlib.suppress(InputError):
            if (shapes := load_shapes(name, origin["data_dir"])).checksum == recorded.data_checksum:
                return shapes
    return None


def shapes_at(origin: Origin, speaker: str) -> "LabelledShapes":
    """A part model's data. If it is prepared for this, that is reported as `prepare` does."""
    from dc_tf.datasets.loading import load_shapes

    show = functools.partial(print_summary, speaker=speaker)
    return load_shapes(origin["dataset"], origin["data_dir"], origin["source"], report=show)


def solids_at(origin: Origin, recorded: runs.Record | None, speaker: str) -> "Solids":
    """A tree model's data. Names each file that it leaves out."""
    from dc_tf.datasets.unlabelled import load_solids

    show = functools.partial(print_summary, speaker=speaker)
    name, checksum = origin["dataset"] or DEFAULT_DATASET, recorded.data_checksum if recorded else None
    solids = load_solids(name, origin["data_dir"], origin["source"], show, checksum)
    for line in solids.skipped:
        report(speaker, f"skipped {line}")
    return solids


def _absolute(path: str | None) -> str | None:
    return str(Path(path).expanduser().absolute()) if path else None
