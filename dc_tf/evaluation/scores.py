"""Runs the paper's experiments on one method, and scores them with confidence intervals."""

import collections
import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from dc_tf.geometry.parts import relabel_strays
from dc_tf.kernels import Tensor
from dc_tf.kernels.volumes import split_labels
from dc_tf.metrics import draws
from dc_tf.metrics import grids as metrics
from dc_tf.models.part_model import PartModel
from dc_tf.paper.transformer import canonical_parts

TWIN_IOU = 0.95  # A shape that overlaps a training shape by more than this is its twin.
SAMPLES, MIDPOINTS = 500, 200
_RESAMPLINGS = 2000

Plausibility = Callable[[np.ndarray], np.ndarray]
Scores = dict[str, dict[str, dict[str, float]]]  # Experiment -> metric -> mean, low, high.


@dataclasses.dataclass
class Trial:
    """One draw of an experiment: a result for each shape."""

    experiment: str
    labels: np.ndarray
    sources: np.ndarray  # [N,K], as in draws.py.
    figures: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)


def trials(model: PartModel | None, true: np.ndarray, rounds: int, seed: int, brief: bool) -> Iterator[Trial]:
    """Every experiment that a model can do on labels [N,R,R,R]. No model means naive placement.

    The draws depend on the seed alone, so all methods get the same swaps and mixes. `brief` keeps to
    those of the paper's table.
    """
    count, parts = len(true), len(model.part_names) if model else int(true.max())
    own = draws.reconstructions(count, parts)
    rng = np.random.default_rng(seed)
    tables = [
        (name, draw(count, parts, rng))
        for _ in range(rounds)
        for name, draw in (("swap", draws.swaps), ("mix", draws.mixes))
    ]
    yield Trial("truth", true, own)
    if model is None:
        yield from (_edit(name, draws.in_place(true, s), true, s) for name, s in tables)
        return

    grids = true > 0
    segmented = model.segment(grids)
    yield Trial("segmentation", segmented, own, {"miou": metrics.mean_iou(segmented, true)})
    if model.network.places_parts and not (brief and model.network.decodes):
        cleaned = model.cut(grids)
        for name, sources in tables:
            mixed = model.assemble(
                {part: cleaned[column] for part, column in zip(model.part_names, sources.T, strict=True)}
            )
            yield _edit(f"{name}_original" if model.network.decodes else name, mixed, segmented, sources)
    if not model.network.decodes:
        return

    codes = model.decompose(grids)
    decoded = model.compose(codes)
    ious = {"miou": metrics.mean_iou(decoded, true), "miou_parts": canonical_iou(model, codes, true)}
    yield Trial("reconstruction", decoded, own, ious)
    for name, sources in tables:
        yield _edit(name, model.compose(draws.gather(codes, sources)), segmented, sources)
    if not brief:
        (_, swaps), (_, mixes) = tables[:2]
        for name, sources in (("midpoint_part", swaps), ("midpoint_whole", mixes[:, -1:].repeat(parts, 1))):
            middles = model.blend(codes[:MIDPOINTS], draws.gather(codes, sources[:MIDPOINTS]))
            figures = {"connectivity_unmended": metrics.connected(model.run(model.network.unmended, middles))}
            yield Trial(name, model.compose(middles), sources[:MIDPOINTS], figures)


def canonical_iou(model: PartModel, codes: np.ndarray, true: np.ndarray) -> np.ndarray:
    """The paper's mIoU (parts). Strays would blow up the true parts' boxes, so they are relabelled first."""

    def centred(labels: Tensor) -> Tensor:
        return canonical_parts(split_labels(labels, len(model.part_names)))[0] > 0.5

    cleaned = np.stack([relabel_strays(labels) for labels in true])
    return metrics.mean_part_iou(model.run(model.network.centred_parts, codes), model.run(centred, cleaned))


def _edit(name: str, labels: np.ndarray, segmented: np.ndarray, sources: np.ndarray) -> Trial:
    return Trial(name, labels, sources, {"fidelity": metrics.fidelity(labels, segmented, sources)})


def score(
    model: PartModel | None,
    true: np.ndarray,
    plausibility: Plausibility,
    rounds: int = 5,
    seed: int = 0,
    brief: bool = False,
) -> tuple[Scores, dict[str, Trial]]:
    """The scores of every experiment, and its first draw for the pictures."""
    collected: dict[str, dict[str, list[np.ndarray]]] = collections.defaultdict(
        lambda: collections.defaultdict(list)
    )
    firsts: dict[str, Trial] = {}
    for trial in trials(model, true, rounds, seed, brief):
        trial.figures |= _soundness(trial.labels, plausibility)
        firsts.setdefault(trial.experiment, trial)
        for metric, values in trial.figures.items():
            collected[trial.experiment][metric].append(values)
    # A shape's draws are averaged first: they share its parts, so they are not independent.
    return {
        experiment: {metric: interval(np.mean(values, axis=0)) for metric, values in figures.items()}
        for experiment, figures in collected.items()
    }, firsts


def score_samples(
    model: PartModel, train: np.ndarray, true: np.ndarray, plausibility: Plausibility, seed: int = 0
) -> tuple[Scores, Trial]:
    """Scores the prior's samples beside real unseen shapes. `sources` are the nearest training shapes."""
    samples = model.compose(model.sample(SAMPLES, seed))
    scores, nearest = {}, {}
    for name, labels in (("samples", samples), ("real", true)):
        to_training, to_each_other = metrics.overlaps(labels, train), metrics.overlaps(labels, labels)
        nearest[name] = to_training.argmax(axis=1)
        figures = _soundness(labels, plausibility) | {
            "variety": 1 - (to_each_other.sum(axis=1) - 1) / max(len(labels) - 1, 1),
            "nearest_training_iou": to_training.max(axis=1),
            "copies": to_training.max(axis=1) > TWIN_IOU,
        }
        scores[name] = {metric: interval(values) for metric, values in figures.items()}
    return scores, Trial("samples", samples, nearest["samples"][:, None])


def has_twin(true: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Which shapes are all but repeated in the training split."""
    return metrics.overlaps(true, train).max(axis=1) > TWIN_IOU


def interval(values: np.ndarray) -> dict[str, float]:
    """The mean of one figure a shape, and its 95% bootstrap interval. Undefined figures are left out."""
    values = values[~np.isnan(values)] if not np.isnan(values).all() else np.zeros(1)
    means = np.random.default_rng(0).choice(values, (_RESAMPLINGS, len(values))).mean(axis=1)
    low, high = np.percentile(means, (2.5, 97.5))
    return {"mean": float(values.mean()), "low": float(low), "high": float(high)}


def _soundness(labels: np.ndarray, plausibility: Plausibility) -> dict[str, np.ndarray]:
    return {
        "connectivity": metrics.connected(labels),
        "connectivity_6": metrics.connected(labels, 6),
        "classifier": plausibility(labels),
        "symmetry": metrics.symmetry(labels),
    }
