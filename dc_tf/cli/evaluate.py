"""Score a model on every column of the paper's Table 1.

usage: dc-tf evaluate [--model M] [--dataset NAME] [--split test|validation] [--out DIR]

Writes DIR/table.md, DIR/scores.json and picture sheets, the worst cases among them. The first evaluation
on a data set trains its plausibility classifier, which takes a few minutes and is kept for the next.
A tree model is scored by IoU and Chamfer-L1, by depth and by primitive count, and needs no classifier.
"""

from pathlib import Path

from absl import flags as absl_flags

from dc_tf import outputs
from dc_tf.cli import common, train
from dc_tf.config import CLASSIFIER_FOLDER, CLASSIFIER_STEPS
from dc_tf.errors import InputError


def define_flags(flags: absl_flags.FlagValues) -> None:
    common.define_model_flag(flags)
    train.define_data_flags(flags)
    absl_flags.DEFINE_string("out", "out/evaluation", "The folder to write.", flags)
    absl_flags.DEFINE_string(
        "classifier_dir", CLASSIFIER_FOLDER, "Where plausibility classifiers are kept.", flags
    )
    absl_flags.DEFINE_enum("split", "test", ("test", "validation"), "Choose models on validation.", flags)
    absl_flags.DEFINE_integer("draws", 5, "Rounds of random swaps and mixes to average.", 1, 100, flags)
    absl_flags.DEFINE_integer("seed", 0, "Of those draws.", 0, flag_values=flags)
    text = "For a tree model: how many shapes also give Chamfer-L1 and each primitive count."
    absl_flags.DEFINE_integer("detailed", 16, text, 0, flag_values=flags)
    absl_flags.DEFINE_integer(
        "classifier_steps", CLASSIFIER_STEPS, "How long to train the classifier.", 1, flag_values=flags
    )


def run(flags: absl_flags.FlagValues, args: list[str]) -> int:
    if args:
        raise InputError(f"takes flags only, and was given {args[0]!r}; name the model with --model")
    folder = outputs.check_folder(flags.out)

    from dc_tf.evaluation import classifier, report
    from dc_tf.hierarchy.model import TreeModel
    from dc_tf.models.loading import load
    from dc_tf.training import runs

    model, place = load(flags.model), Path(flags.model).expanduser()
    recorded = runs.read_record(place if place.is_dir() else place.parent) if place.exists() else None
    origin = train.data_origin(flags, recorded)
    if isinstance(model, TreeModel):
        from dc_tf.evaluation import tree_report

        solids = train.solids_at(origin)
        print(tree_report.evaluate(model, solids, folder, flags.split, flags.seed, flags.detailed))
        common.say(f"Wrote {report.TABLE}, {report.SCORES} and {tree_report.SHEET} in {folder}")
        return 0
    data = train.shapes_at(origin)
    report.check(model, data, flags.split)
    judge = classifier.trained_classifier(data, flags.classifier_dir, flags.classifier_steps)
    print(report.headline(report.evaluate(model, data, judge, folder, flags.split, flags.draws, flags.seed)))
    common.say(f"Wrote {report.TABLE}, {report.SCORES} and the sheets in {folder}")
    return 0
