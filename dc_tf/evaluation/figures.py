"""The paper's figures, as uint8 pictures [H, W, 3]."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from dc_tf.evaluation.scores import Trial
from dc_tf.geometry import colours
from dc_tf.models.part_model import PartModel
from dc_tf.paper.model import partition_of_identity_loss
from dc_tf.render import drawing

SHOWN = 8
_SIZE = 150
_STEPS = 7


def sheets(trials: Mapping[str, Trial], names: Sequence[str]) -> dict[str, np.ndarray]:
    """For each experiment, its first results and its worst, below what they were made from."""
    pictures = {}
    for name, trial in trials.items():
        if name != "truth":
            count = min(SHOWN, len(trial.labels))
            worst = np.lexsort((_quality(trial), trial.figures["connectivity"]))[:count]
            pictures[name] = _sheet(trial, np.arange(count), trials["truth"].labels, names)
            pictures[f"{name}_worst"] = _sheet(trial, worst, trials["truth"].labels, names)
    return pictures


def _quality(trial: Trial) -> np.ndarray:
    return next(trial.figures[name] for name in ("miou", "fidelity", "classifier") if name in trial.figures)


def _sheet(trial: Trial, chosen: np.ndarray, true: np.ndarray, names: Sequence[str]) -> np.ndarray:
    sources = trial.sources[chosen]
    if trial.experiment.startswith("mix"):
        titles, shown = [f"{name} from" for name in names], list(sources.T)
    else:
        donors = np.array(
            [next((s for s in row if s != own), own) for own, row in zip(chosen, sources, strict=True)]
        )
        titles, shown = (
            (["input", "donor"], [chosen, donors]) if (donors != chosen).any() else (["truth"], [chosen])
        )
    captions = [
        f"{quality:.2f}" + ("" if whole else ", in pieces")
        for quality, whole in zip(_quality(trial)[chosen], trial.figures["connectivity"][chosen], strict=True)
    ]
    rows = [*(list(true[row]) for row in shown), list(trial.labels[chosen])]
    titles.append(trial.experiment.replace("_", " "))
    return drawing.sheet(rows, titles, (), names, captions=[*([[]] * len(shown)), captions], size=_SIZE)


def samples_sheet(samples: Trial, train: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Samples, each above the training shape that it overlaps most."""
    rows = []
    for row in (slice(0, SHOWN), slice(SHOWN, 2 * SHOWN)):
        rows += [list(samples.labels[row]), list(train[samples.sources[row, 0]] > 0)]
    return drawing.sheet(rows, ["sample", "nearest"] * 2, (), names, size=_SIZE)


def interpolation_sheet(model: PartModel, codes: np.ndarray) -> np.ndarray:
    """Two whole shapes turning into others, then one part at a time."""
    moving = [None, None, *model.part_names[:6]]
    rows = []
    for row, part in enumerate(moving):
        a, b = (codes[(2 * row + end) % len(codes)] for end in (0, 1))
        rows.append(list(model.compose(model.interpolate(a, b, _STEPS, part))))
    return drawing.sheet(rows, [part or "whole" for part in moving], (), model.part_names, size=_SIZE)


def latent_space(model: PartModel, codes: np.ndarray) -> np.ndarray:
    """The learned share of every part's code, on its principal components."""
    points = model.split_codes(codes)[0]
    present = points.any(axis=-1)
    centred = points[present] - points[present].mean(axis=0)
    components = np.zeros((len(centred), 4))
    left, spread, _ = np.linalg.svd(centred, full_matrices=False)
    components[:, : len(spread)] = (left * spread)[:, :4]
    figure = Figure(figsize=(10, 4.6), layout="constrained")
    palette = colours.part_colours(len(model.part_names))[1:] / 255
    for first, axes in zip((0, 2), figure.subplots(1, 2), strict=True):
        for part, name in enumerate(model.part_names):
            own = components[np.nonzero(present)[1] == part]
            axes.scatter(own[:, first], own[:, first + 1], 14, color=palette[part], label=_plain(name))
        axes.set(xlabel=f"component {first + 1}", ylabel=f"component {first + 2}")
    axes.legend()
    figure.suptitle("Part codes on their principal components")
    return _pixels(figure)


def projection_figures(model: PartModel) -> dict:
    """Each projection's effective rank, and their distance from a partition of the identity (equation 3)."""
    matrices = model.network.decomposer.projections.matrices.numpy()
    shares = np.linalg.svd(matrices, compute_uv=False) + 1e-12
    shares /= shares.sum(axis=1, keepdims=True)
    ranks = np.exp(-(shares * np.log(shares)).sum(axis=1))  # The exponential of their entropy.
    return {
        "size": matrices.shape[1],
        "effective_ranks": dict(zip(model.part_names, ranks.tolist(), strict=True)),
        "partition_of_identity_loss": float(partition_of_identity_loss(matrices)),
    }


def projections(model: PartModel) -> np.ndarray:
    """The projection matrices and their sum, above their singular values."""
    matrices, facts = model.network.decomposer.projections.matrices.numpy(), projection_figures(model)
    titles = [f"{_plain(name)}: effective rank {rank:.1f}" for name, rank in facts["effective_ranks"].items()]
    figure = Figure(figsize=(2.6 * (len(titles) + 1), 4.6), layout="constrained")
    grid = figure.subplots(2, len(titles) + 1, height_ratios=(2, 1))
    for (top, bottom), matrix, title in zip(
        grid.T, [*matrices, matrices.sum(0)], [*titles, "sum"], strict=True
    ):
        top.imshow(matrix, cmap="RdBu_r", vmin=-0.5, vmax=0.5)
        top.set_title(title, fontsize=10)
        bottom.plot(np.linalg.svd(matrix, compute_uv=False))
        bottom.set(xlabel="singular values", ylim=(-0.05, None))
    figure.suptitle(f"Projections: partition-of-identity loss {facts['partition_of_identity_loss']:.2g}")
    return _pixels(figure)


def _plain(text: str) -> str:
    """Keeps Matplotlib from reading a name as mathematics."""
    return text.replace("$", r"\$")


def _pixels(figure: Figure) -> np.ndarray:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]
