"""Which column of a table of points, or which property of a mesh, holds the labels or the colours."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy import spatial

from dc_tf.errors import InputError
from dc_tf.geometry.shape import Points
from dc_tf.io.part_names import MAX_PARTS, part_of, words_of

_LABEL_WORDS = (
    {"label", "labels"},
    {"part", "parts", "pid"},
    {"class", "classification", "seg", "segment", "segmentation", "semantic", "category", "region"},
)
_BRIGHT = 64  # A colour has a channel above this, and labels that stand beside a colour stay below it.
_MOST_COMPARED = 5000  # Points.
_LEAST_COHERENCE = 0.3  # How far neighbours agree, from chance (0) to always (1).


def named_column(columns: Mapping[str, np.ndarray], path: Path) -> str | None:
    """The column whose name says that it is the labels, or else the only one of words."""
    for words in _LABEL_WORDS:
        if names := [name for name in columns if words & set(words_of(name))]:
            return _only(names, path)
    worded = [name for name, column in columns.items() if column.dtype.kind == "U"]
    return _only(worded, path) if worded else None


def unnamed_column(points: Points, path: Path) -> str | None:
    """The unnamed column that looks like labels: a few whole numbers, which neighbouring points share."""
    columns = _unnamed(points)
    names = [name for name, column in columns.items() if _are_labels(column, points.positions)]
    if colours := _colour_triples(columns):
        names = [name for name in names if any(name not in triple for triple in colours)]
        small = [name for name in names if columns[name].max() < _BRIGHT]
        is_opaque = len(columns) == 4 and (list(columns.values())[-1] == 255).all()
        if names and not small and not is_opaque:
            raise InputError(f"{path}: {names[0]} may be labels or part of a colour; choose with --labels")
        names = small
    return _only(names, path) if names else None


def unnamed_colours(points: Points) -> np.ndarray | None:
    """uint8 [N, 3]: three unnamed columns that look like a colour."""
    columns = _unnamed(points)
    triples = _colour_triples(columns)
    return np.stack([columns[name] for name in triples[0]], axis=1).astype(np.uint8) if triples else None


def _only(names: list[str], path: Path) -> str:
    if len(names) > 1:
        raise InputError(
            f"{path}: either {names[0]!r} or {names[1]!r} may be its labels; choose with --labels {names[0]}"
        )
    return names[0]


def _unnamed(points: Points) -> dict[str, np.ndarray]:
    """The unnamed columns of numbers, less those of normals."""
    columns = {
        name: column
        for name, column in points.columns.items()
        if part_of(name) == ("column",) and column.dtype.kind in "biuf"
    }
    for triple in _triples(columns):
        if all(name in columns for name in triple):
            lengths = sum(np.square(columns[name], dtype=float) for name in triple)
            if np.mean(abs(lengths - 1) < 0.05) > 0.9 or not np.any(lengths):
                columns = {name: column for name, column in columns.items() if name not in triple}
    return columns


def _triples(columns: Mapping[str, np.ndarray]) -> list[list[str]]:
    return [list(columns)[start : start + 3] for start in range(len(columns) - 2)]


def _colour_triples(columns: Mapping[str, np.ndarray]) -> list[list[str]]:
    are_bytes = {name for name, column in columns.items() if np.isin(column, np.arange(256)).all()}
    return [
        triple
        for triple in _triples(columns)
        if are_bytes.issuperset(triple) and max(columns[name].max() for name in triple) >= _BRIGHT
    ]


def _are_labels(column: np.ndarray, positions: np.ndarray) -> bool:
    if not (np.isfinite(column).all() and (column % 1 == 0).all()):
        return False
    labelled = np.flatnonzero(column >= 0)
    if not 2 <= len(np.unique(column[labelled])) <= MAX_PARTS:
        return False
    labelled = labelled[:: 1 + len(labelled) // _MOST_COMPARED]
    labels, positions = column[labelled], positions[labelled]
    chance = np.square(np.unique(labels, return_counts=True)[1] / len(labels)).sum()
    agreeing = (labels == labels[spatial.KDTree(positions).query(positions, [2])[1][:, 0]]).mean()
    return bool(agreeing - chance >= _LEAST_COHERENCE * (1 - chance))
