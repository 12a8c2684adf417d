"""Turning labelled shapes so that they agree, by where their parts lie.

A shape's descriptor is each part's blurred density on a coarse grid, once with the shape stretched to fill it
and once in true proportions. Two shapes agree as far as the dot product of their descriptors approaches 1.
"""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from dc_tf.datasets.symmetry import pair_up
from dc_tf.geometry.frames import POSES, Pose
from dc_tf.geometry.parts import box_of

_CELLS = 8
_MOST_PARTS = 16  # Only the commonest parts count, which bounds the memory.
_PROPORTIONS = 0.5  # The weight of the view in true proportions. More lays tall tables on their sides.
_STARTS = 5
_ROUNDS = 12
_HABIT = 0.02  # The score that a pose gains for each factor of e in the number of files that have it.
_SYMMETRIC = 0.9  # The overlap of the mean shape with its mirror image, below which it has no mirror plane.
_SYMMETRY_SLACK = 0.02
# Row p lists the cells of a flattened grid in the order that POSES[p] turns them to.
_TURNS = np.stack([pose.turn(np.arange(_CELLS**3).reshape((_CELLS,) * 3)).ravel() for pose in POSES])


def describe(grids: Iterable[np.ndarray], parts: Iterable[int]) -> np.ndarray:
    """Unit vectors [N, 2K, 8³] for label grids."""
    parts = list(parts)[:_MOST_PARTS]
    descriptors = []
    for grid in grids:
        centres, labels = np.argwhere(grid) + 0.5, grid[grid > 0]
        low, high = box_of(grid > 0)
        stretched = _densities((centres - low) / (high - low), labels, parts)
        true = _densities((centres - (low + high) / 2) / max(high - low) + 0.5, labels, parts)
        descriptors.append(_unit(np.concatenate([stretched, _PROPORTIONS * true]), None))
    return np.stack(descriptors)


def agreeing_poses(descriptors: np.ndarray, first: list[Pose]) -> list[Pose]:
    """Each shape's pose, such that turned shapes agree and the first shape has one of the poses `first`.

    Of the frames that this leaves, it takes one in which the shapes mirror across X, if they mirror at all,
    and then the one that changes the fewest files.
    """
    starts = np.unique(np.linspace(0, len(descriptors) - 1, _STARTS).astype(int))
    choices, _ = max((_congeal(descriptors, start) for start in starts), key=lambda found: found[1])
    mean = _mean(descriptors, choices)
    index = {pose.rotation.tobytes(): i for i, pose in enumerate(POSES)}
    frames = []
    for turn, cells in zip(POSES, _TURNS, strict=True):
        then = [POSES[index[(turn.rotation @ pose.rotation).tobytes()]] for pose in POSES]
        poses = [then[choice] for choice in choices]
        if poses[0] in first:
            views = mean[:, cells].reshape(2, -1, _CELLS, _CELLS**2)
            frames.append((pair_up(np.concatenate(views, axis=2))[1], poses))
    best = max(symmetry for symmetry, _ in frames)
    least = best - _SYMMETRY_SLACK if best >= _SYMMETRIC else 0
    return max((poses for symmetry, poses in frames if symmetry >= least), key=_familiarity)


def agreement(descriptors: np.ndarray, poses: list[Pose]) -> np.ndarray:
    """How like the mean shape each turned shape is, from 0 to 1."""
    choices = np.array([POSES.index(pose) for pose in poses])
    return _scores(descriptors, _mean(descriptors, choices))[np.arange(len(poses)), choices]


def _densities(points: np.ndarray, labels: np.ndarray, parts: list[int]) -> np.ndarray:
    """[K, 8³] for points in the unit cube. A small part weighs as much as a large one."""
    cells = np.ravel_multi_index(tuple((points.T * _CELLS).astype(int)), (_CELLS,) * 3)
    counts = np.stack([np.bincount(cells[labels == part], minlength=_CELLS**3) for part in parts])
    density = np.sqrt(counts, dtype=np.float32).reshape(-1, _CELLS, _CELLS, _CELLS)
    density = ndimage.gaussian_filter(density, 0.6, mode="constant", axes=(1, 2, 3))
    return _unit(density.reshape(len(parts), -1), 1)


def _congeal(descriptors: np.ndarray, start: int) -> tuple[np.ndarray, float]:
    """Turns every shape to match one of them, then again and again to match their mean.

    Poses that many files have are preferred, so a folder that already agrees stays as it is.
    """
    mean, habit, choices = descriptors[start], np.zeros(len(POSES)), np.empty(0, int)
    for _ in range(_ROUNDS):
        scores = _scores(descriptors, mean) + habit
        previous, choices = choices, scores.round(4).argmax(axis=1)
        if np.array_equal(previous, choices):
            break
        mean = _mean(descriptors, choices)
        habit = _HABIT * np.log((np.bincount(choices, minlength=len(POSES)) + 0.5) / len(choices))
    return choices, float(scores.max(axis=1).mean())


def _scores(descriptors: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """[N, 24]. Turning the one mean back costs less than turning every shape."""
    turned_back = mean[:, np.argsort(_TURNS, axis=1)].transpose(1, 0, 2)
    return descriptors.reshape(len(descriptors), -1) @ turned_back.reshape(len(POSES), -1).T


def _mean(descriptors: np.ndarray, choices: np.ndarray) -> np.ndarray:
    sums = [descriptors[choices == choice].sum(axis=0)[:, _TURNS[choice]] for choice in np.unique(choices)]
    return _unit(np.sum(sums, axis=0), None)


def _familiarity(poses: list[Pose]) -> tuple[int, int, int]:
    """Most files have +Y up, and most of the rest +Z."""
    ups = [pose.up for pose in poses]
    return 2 * ups.count("+y") + ups.count("+z"), poses.count(POSES[0]), -POSES.index(poses[0])


def _unit(vectors: np.ndarray, axis: int | None) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=axis, keepdims=True).clip(1e-9)
