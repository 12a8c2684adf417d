"""The whole evaluation of one method, written to a folder."""

import json
from pathlib import Path
from typing import Any

from dc_tf import outputs
from dc_tf.datasets.shapes import LabelledShapes
from dc_tf.errors import InputError
from dc_tf.evaluation import figures, scores, tables
from dc_tf.evaluation.classifier import PlausibilityClassifier
from dc_tf.models.part_model import PartModel
from dc_tf.render import drawing

SCORES, TABLE = "scores.json", "table.md"


def check(model: PartModel, data: LabelledShapes, split: str) -> None:
    """Refuses data that the model cannot be scored on."""
    if (model.part_names, model.resolution) != (data.part_names, data.resolution):
        raise InputError(
            f"the model has the parts {', '.join(model.part_names)} at {model.resolution}³, and the data set "
            f"has {', '.join(data.part_names)} at {data.resolution}³; name the model's own with --dataset"
        )
    if len(data.splits[split].labels) < 2:
        raise InputError(f"the {split} split has fewer than the two shapes that a swap needs")


def evaluate(
    model: PartModel,
    data: LabelledShapes,
    classifier: PlausibilityClassifier,
    folder: outputs.PathLike,
    split: str = "test",
    rounds: int = 5,
    seed: int = 0,
) -> dict[str, Any]:
    """Writes scores.json, table.md and the sheets, and returns the scores."""
    check(model, data, split)
    true, train = data.splits[split].labels, data.splits["train"].labels
    twins = scores.has_twin(true, train)
    result: dict[str, Any] = {"split": split, "shapes": len(true), "twins": int(twins.sum())}
    result |= {"draws": rounds, "seed": seed, "classifier_accuracy": classifier.accuracy(true, seed)}
    result["all"], trials = scores.score(model, true, classifier.scores, rounds, seed)
    pictures = figures.sheets(trials, data.part_names)
    if 0 < twins.sum() < len(true) - 1:
        result["without_twins"] = scores.score(model, true[~twins], classifier.scores, rounds, seed)[0]
    if model.network.decodes:
        codes = model.decompose(true > 0)
        result["projections"] = figures.projection_figures(model)
        pictures["interpolation"] = figures.interpolation_sheet(model, codes)
        pictures["latent_space"] = figures.latent_space(model, codes)
        pictures["projections"] = figures.projections(model)
        if model.network.prior.fitted:
            result["prior"], samples = scores.score_samples(model, train, true, classifier.scores, seed)
            pictures["samples"] = figures.samples_sheet(samples, train, data.part_names)

    with outputs.whole_folder(folder, job="evaluate") as draft:
        (draft / SCORES).write_text(json.dumps(result, indent=1) + "\n")
        (draft / TABLE).write_text(_in_words(result), encoding="utf-8")
        for name, picture in pictures.items():
            drawing.save_png(picture, Path(draft, f"{name}.png"))
    return result


def headline(result: dict[str, Any]) -> str:
    """The columns of the paper's Table 1."""
    rows = {f"All {result['shapes']} {result['split']} shapes": result["all"]}
    if "without_twins" in result:
        rows[f"The {result['shapes'] - result['twins']} without training twins"] = result["without_twins"]
    return (
        f"{tables.comparison(rows)}\n\n"
        f"Triples are reconstruction / swap / mix. Rounds of random draws: {result['draws']}. "
        f"The classifier's own accuracy on this split is {result['classifier_accuracy']:.2f}."
    )


def _in_words(result: dict[str, Any]) -> str:
    titles = {"all": "All shapes", "without_twins": "Without training twins", "prior": "Samples of the prior"}
    sections = [
        f"## {title}, with 95% intervals\n\n{tables.with_intervals(result[key])}"
        for key, title in titles.items()
        if key in result
    ]
    return "\n\n".join(["# Evaluation", headline(result), *sections]) + "\n"
