"""Score a model on every column of the paper's Table 1.

usage: dc-tf evaluate [--model M] [--dataset NAME] [--rename OLD=NEW,...] [--split SPLIT] [--out DIR]

Writes DIR/table.md, DIR/scores.json and picture sheets, the worst cases among them. The first evaluation
on a data set trains its plausibility classifier, which takes a few minutes and is kept for the next.
A tree model is scored by IoU and Chamfer-L1, by depth and by primitive count, and needs no classifier.

A run is scored on the split that it kept. On other data, the shapes that it has seen are left out.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags as absl_flags

from dc_tf import outputs
from dc_tf.cli import common, sources
from dc_tf.cli.main import report as complain
from dc_tf.config import CLASSIFIER_FOLDER, CLASSIFIER_STEPS
from dc_tf.errors import InputError
from dc_tf.training import runs

if TYPE_CHECKING:
    from dc_tf.training.run_data import Data

_SPEAKER = "dc-tf evaluate"


def define_flags(flags: absl_flags.FlagValues) -> None:
    common.define_model_flag(flags)
    sources.define_flags(flags)
    text = (
        "New names for the data set's parts, to match the model's, such as base=leg. Those of one name merge."
    )
    absl_flags.DEFINE_list("rename", [], text, flag_values=flags)
    absl_flags.DEFINE_string("out", "out/evaluation", "The folder to write.", flags)
    absl_flags.DEFINE_string(
        "classifier_dir", CLASSIFIER_FOLDER, "Where plausibility classifiers are kept.", flags
    )
    absl_flags.DEFINE_enum("split", "test", ("test", "validation"), "Choose models on validation.", flags)
    absl_flags.DEFINE_integer("draws", 5, "Rounds of random swaps and mixes to average.", 1, 100, flags)
    absl_flags.DEFINE_integer("seed", 0, "Of those draws.", 0, flag_values=flags)
    text = "For a tree model: how many shapes also give Chamfer-L1 and each primitive count."
    absl_flags.DEFINE_integer("detailed", 16, text, 0, flag_values=flags)
    text = "For a tree model: the most shapes of each category to score. By default all."
    absl_flags.DEFINE_integer("shapes", None, text, 1, flag_values=flags)
    absl_flags.DEFINE_integer(
        "classifier_steps", CLASSIFIER_STEPS, "How long to train the classifier.", 1, flag_values=flags
    )


def run(flags: absl_flags.FlagValues, args: list[str]) -> int:
    if args:
        raise InputError(f"takes flags only, and was given {args[0]!r}; name the model with --model")
    folder, renamed = outputs.check_folder(flags.out, ["scores.json", "table.md"]), _renamed(flags.rename)

    from dc_tf.evaluation import classifier, report
    from dc_tf.hierarchy.model import TreeModel
    from dc_tf.models.loading import load

    model, place = load(flags.model), Path(flags.model).expanduser()
    workdir = (place if place.is_dir() else place.parent) if place.exists() else None
    recorded = runs.read_record(workdir) if workdir else None
    origin = sources.origin_of(flags, recorded)
    if isinstance(model, TreeModel):
        from dc_tf.evaluation import tree_report

        if renamed:
            raise InputError("--rename is for a model of named parts, and this is a tree model")
        solids = _unseen(sources.solids_at(origin, recorded, _SPEAKER), origin, workdir, recorded)
        print(
            tree_report.evaluate(model, solids, folder, flags.split, flags.seed, flags.detailed, flags.shapes)
        )
        common.say(f"Wrote {report.TABLE}, {report.SCORES} and {tree_report.SHEET} in {folder}")
        return 0
    data = sources.own_shapes(flags, workdir, recorded, origin) if workdir and recorded else None
    data = data or _unseen(sources.shapes_at(origin, _SPEAKER), origin, workdir, recorded)
    data = data.with_parts(model.part_names, renamed)
    report.check(model, data, flags.split)
    judge = classifier.trained_classifier(data, flags.classifier_dir, flags.classifier_steps)
    print(report.headline(report.evaluate(model, data, judge, folder, flags.split, flags.draws, flags.seed)))
    common.say(f"Wrote {report.TABLE}, {report.SCORES} and the sheets in {folder}")
    return 0


def _renamed(pairs: list[str]) -> dict[str, str]:
    renamed = {}
    for pair in pairs:
        old, _, new = ("_".join(word.lower().split()) for word in pair.partition("="))
        if not old or not new or old in renamed:
            raise InputError(f"--rename takes each part once, as in base=leg,head=back, and not {pair!r}")
        renamed[old] = new
    return renamed


def _unseen(
    data: "Data", origin: sources.Origin, workdir: Path | None, recorded: runs.Record | None
) -> "Data":
    """The data, with nothing that trained the model's run among its test shapes."""
    from dc_tf.training import run_data

    if workdir is None or recorded is None:
        return data
    if (workdir / runs.SHAPES).exists():
        data, moved = run_data.split_as_in_run(workdir, data)
        if moved:
            complain(
                _SPEAKER, f"{moved:,} shapes are in another split here than in {workdir}, whose split is used"
            )
    elif data.checksum != recorded.data_checksum:
        doubt = f"{workdir}: was trained on other shapes or another split, and has not kept which"
        # Format 1's checksum is of grids that cannot be made again, so it says nothing.
        if origin == recorded.origin and recorded.format > 1:
            raise InputError(f"{doubt}; restore its data, or name data that it has never seen with --dataset")
        complain(_SPEAKER, f"{doubt}; the scores hold only if it never saw these {data.category} shapes")
    return data
