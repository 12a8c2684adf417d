"""Trains and scores every row of the paper's Table 1. Run it again to resume where it stopped.

usage: python experiments/table.py [--workdir runs/table] [--rows NAME,...]
"""

import functools
import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

from absl import flags

import dc_tf
from dc_tf.config import CLASSIFIER_FOLDER, CLASSIFIER_STEPS, PRESETS
from dc_tf.datasets.loading import load_shapes
from dc_tf.datasets.shapes import LabelledShapes
from dc_tf.errors import InputError
from dc_tf.evaluation import classifier, report, scores, tables
from dc_tf.training import loop, runs, settings
from dc_tf.training.composite_task import CompositeTask


class Trained(NamedTuple):
    title: str
    changes: dict[str, Any]  # To the shared budget.


# The baselines segment with our U-Net, which costs about as much a step. They then learn to place.
_SEGMENTING = {"networks": "fast", "slim": True, "w_part": 1.0, "placement_steps": 600, "cycle_steps": 0}
_SEEDED = {
    "full": Trained("Full method", {}),
    "without_cycle": Trained("Without the cycle loss", {"w_cycle": 0.0}),
    "fixed_projections": Trained("Fixed projections", {"learned_projections": False}),
}
TRAINED = {
    **{
        f"{name}-{seed}": Trained(f"{row.title}, seed {seed}", row.changes | {"seed": seed})
        for name, row in _SEEDED.items()
        for seed in (0, 1)
    },
    "without_transformer": Trained("Composer without the transformer", {"variant": "without_transformer"}),
    "complement_me": Trained("ComplementMe", _SEGMENTING | {"variant": "complement_me"}),
    "segmentation_stn": Trained("Segmentation + STN", _SEGMENTING | {"variant": "segmentation_stn"}),
}
# Rows that score a bundled model: the title, its name, and which steps of its composer are left out.
BUNDLED = {
    "chair-paper": ("`chair-paper`", "chair-paper", {}),
    "chair": ("`chair`", "chair", {}),
    "unmended": ("… without mending", "chair", {"mend": False}),
    "unsolved": ("… and without the contact solve", "chair", {"mend": False, "solve": False}),
}
TITLES = {name: row[0] for name, row in (BUNDLED | TRAINED).items()} | {"naive": "Naive placement"}

FLAGS = flags.FlagValues()
flags.DEFINE_string("workdir", "runs/table", "Where the runs and their scores go.", FLAGS)
flags.DEFINE_list("rows", list(TITLES), "The rows to make.", FLAGS)
flags.DEFINE_string(
    "budget",
    str(Path(__file__).parent / "configs" / "table_budget.toml"),
    "The config of every trained row.",
    FLAGS,
)
flags.DEFINE_string("dataset", "shapenet_part_vox/chair", "The data set.", FLAGS)
flags.DEFINE_string("source", None, "Its files, if it is not prepared yet.", FLAGS)
flags.DEFINE_string("classifier_dir", CLASSIFIER_FOLDER, "Where plausibility classifiers are kept.", FLAGS)
flags.DEFINE_integer(
    "classifier_steps", CLASSIFIER_STEPS, "How long to train the classifier.", 1, None, FLAGS
)
flags.DEFINE_integer("draws", 2, "Rounds of random swaps and mixes to average.", 1, None, FLAGS)


def model_of(name: str, data: LabelledShapes, folder: Path) -> Any:
    """The row's model, trained first if need be. Naive placement has none."""
    if name in BUNDLED:
        _, bundled, left_out = BUNDLED[name]
        model = dc_tf.load(bundled)
        if left_out:
            model.network.compose = functools.partial(model.network.composer.labels, **left_out)
        return model
    if name not in TRAINED:
        return None
    config = settings.override(settings.read(FLAGS.budget, PRESETS), TRAINED[name].changes)
    return dc_tf.load(
        loop.train(CompositeTask(config, data), config, folder, origin={"dataset": FLAGS.dataset})
    )


def scores_of(name: str, data: LabelledShapes, folder: Path) -> dict[str, Any]:
    """The row's scores on the test split, kept from an earlier run where they are of the same settings."""
    model = model_of(name, data, folder)
    scored = folder / f"{data.checksum[:8]}-{FLAGS.draws}-draws-{FLAGS.classifier_steps}.json"
    if not scored.exists():
        judge = classifier.trained_classifier(data, FLAGS.classifier_dir, FLAGS.classifier_steps)
        folder.mkdir(parents=True, exist_ok=True)
        runs.write_json(
            scored, scores.score(model, data.splits["test"].labels, judge.scores, FLAGS.draws, brief=True)[0]
        )
    return json.loads(scored.read_bytes())


def main() -> None:
    if unknown := set(FLAGS.rows) - set(TITLES):
        raise InputError(f"unknown rows {', '.join(sorted(unknown))}; choose from {', '.join(TITLES)}")
    data, workdir = load_shapes(FLAGS.dataset, source=FLAGS.source), Path(FLAGS.workdir)
    table = tables.comparison({TITLES[name]: scores_of(name, data, workdir / name) for name in FLAGS.rows})
    costs = []
    for name in (name for name in FLAGS.rows if name in TRAINED):
        summary = json.loads((workdir / name / runs.SUMMARY).read_bytes())
        costs.append([TITLES[name], str(summary["steps"]), f"{summary['cpu_seconds'] / 60:.1f}"])
    text = f"{table}\n\n{tables.markdown(['Method', 'Steps', 'CPU minutes'], costs)}\n"
    (workdir / report.TABLE).write_text(text, encoding="utf-8")
    print(text)


if __name__ == "__main__":
    try:
        FLAGS(sys.argv)
        main()
    except (flags.Error, InputError) as error:
        sys.exit(f"{error}\n\n{__doc__}{FLAGS.get_help()}" if isinstance(error, flags.Error) else str(error))
