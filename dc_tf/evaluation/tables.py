"""Scores as Markdown tables."""

from collections.abc import Mapping, Sequence

from dc_tf.evaluation.scores import Scores

_EDITS = ("reconstruction", "swap", "mix")
_COLUMNS = {  # Table 1's, then ours: the title, and each figure's experiment and metric.
    "mIoU": [("reconstruction", "miou")],
    "mIoU (parts)": [("reconstruction", "miou_parts")],
    "Connectivity": [(edit, "connectivity") for edit in _EDITS],
    "Classifier": [(edit, "classifier") for edit in _EDITS],
    "Symmetry": [(edit, "symmetry") for edit in _EDITS],
    "Fidelity": [(edit, "fidelity") for edit in _EDITS[1:]],
    "Segmentation": [("segmentation", "miou")],
}


def comparison(methods: Mapping[str, Scores]) -> str:
    """The paper's Table 1: a row for each method. Triples are reconstruction / swap / mix."""

    def cell(scores: Scores, figures: list[tuple[str, str]]) -> str:
        found = [scores.get(experiment, {}).get(metric) for experiment, metric in figures]
        return " / ".join(f"{figure['mean']:.2f}" if figure else "–" for figure in found)

    rows = [[name, *(cell(s, figures) for figures in _COLUMNS.values())] for name, s in methods.items()]
    return markdown(["Method", *_COLUMNS], rows)


def with_intervals(scores: Scores) -> str:
    """Every figure of one method with its 95% interval: a row for each experiment."""
    metrics = list(dict.fromkeys(metric for figures in scores.values() for metric in figures))
    rows = [
        [
            name,
            *(
                "{mean:.3f} ({low:.2f}–{high:.2f})".format(**figures[m]) if m in figures else ""
                for m in metrics
            ),
        ]
        for name, figures in scores.items()
    ]
    return markdown(["", *metrics], rows)


def markdown(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A table whose columns line up as plain text too."""
    widths = [max(3, *map(len, column)) for column in zip(titles, *rows, strict=True)]
    lines = [titles, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
