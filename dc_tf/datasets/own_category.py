"""From a user's folder to a plan: read the shapes, name their parts, turn them to agree, and split them."""

import collections
import dataclasses
import hashlib
import zlib
from functools import partial
from pathlib import Path

import numpy as np

from dc_tf.datasets import aligning
from dc_tf.datasets.folder_layout import Entry, find_shapes
from dc_tf.datasets.labelled_files import read_labelled
from dc_tf.datasets.part_names import Words, check_listed, name_parts
from dc_tf.datasets.plans import FolderOptions, Job, Plan, progress
from dc_tf.datasets.shapes import SPLITS
from dc_tf.datasets.splitting import split_shapes
from dc_tf.errors import InputError
from dc_tf.geometry.frames import POSES, Pose, poses_with
from dc_tf.io.archives import as_folder


@dataclasses.dataclass(frozen=True)
class _Voxelised:
    """A shape as it was read, compressed, because every shape is read before any can be finished."""

    packed: bytes
    resolution: int
    parts: list[Words]  # What its labels stand for, from 1.

    def labels(self, numbers: dict[Words, int], pose: Pose = POSES[0]) -> np.ndarray:
        """Its grid with the data set's labels, turned from `pose`."""
        grid = np.frombuffer(zlib.decompress(self.packed), np.uint8).reshape((self.resolution,) * 3)
        renumbered = np.array([0, *(numbers[part] for part in self.parts)], np.uint8)[grid]
        return np.ascontiguousarray(pose.turn(renumbered))


def plan(source: Path, category: str, resolution: int, options: FolderOptions, scratch: Path) -> Plan:
    """Does the work on this machine, since names and poses depend on all shapes. The jobs only unpack it."""
    listed, first_poses = check_listed(options.parts), poses_with(options.up, options.front)
    entries = find_shapes(as_folder(source, scratch))
    shapes, skipped = _read_all(source, entries, resolution, listed)
    try:
        names = name_parts([shape.parts for shape in shapes.values()], listed)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    part_names = tuple(dict.fromkeys(names.values()))
    numbers = {part: part_names.index(name) + 1 for part, name in names.items()}

    users = collections.Counter(n for shape in shapes.values() for n in {numbers[p] for p in shape.parts})
    commonest = sorted(users, key=lambda number: (-users[number], number))
    descriptors = aligning.describe((shape.labels(numbers) for shape in shapes.values()), commonest)
    poses = (
        aligning.agreeing_poses(descriptors, first_poses) if options.turn else first_poses[:1] * len(shapes)
    )
    jobs: dict[str, Job] = {
        key: partial(shape.labels, numbers, pose)
        for (key, shape), pose in zip(shapes.items(), poses, strict=True)
    }

    contents = {key: _content(job()) for key, job in jobs.items()}
    splits = split_shapes({key: entries[key].split for key in shapes}, contents)
    if set(splits.values()) != set(SPLITS):
        raise InputError(f"{source}: too few different shapes to have one each to train, validate and test")
    notes = {
        "origin": origin_of(source),
        "options": dataclasses.asdict(options),
        "poses": {key: [pose.up, pose.front] for key, pose in zip(shapes, poses, strict=True)},
        "agreement": {
            key: round(float(score), 3)
            for key, score in zip(shapes, aligning.agreement(descriptors, poses), strict=True)
        },
    }
    by_split = {split: {key: job for key, job in jobs.items() if splits[key] == split} for split in SPLITS}
    return Plan(category, part_names, by_split, skipped, notes)


def origin_of(source: Path) -> str:
    """Tells one folder from another of the same name, without putting its path in the data."""
    return hashlib.sha256(bytes(source.resolve())).hexdigest()


def _read_all(
    source: Path, entries: dict[str, Entry], resolution: int, listed: tuple[str, ...]
) -> tuple[dict[str, _Voxelised], dict[str, str]]:
    if not entries:
        raise InputError(f"{source}: holds no meshes, point clouds or grids")
    shapes, skipped = {}, {}
    for key, entry in progress(entries.items(), "Reading"):
        try:
            grid, parts = read_labelled(entry.path, resolution, listed)
            shapes[key] = _Voxelised(zlib.compress(grid.tobytes(), 1), resolution, parts)
        except (InputError, OSError) as error:
            skipped[key] = str(error)
    if len(shapes) < len(SPLITS):
        cause = f" ({next(iter(skipped.values()))})" if skipped else ""
        raise InputError(f"{source}: needs at least 3 labelled shapes, and has {len(shapes)}{cause}")
    return shapes, skipped


def _content(labels: np.ndarray) -> bytes:
    """A hash of the occupied voxels, wherever in the grid they lie."""
    voxels = np.argwhere(labels)
    return hashlib.sha256((voxels - voxels.min(axis=0)).tobytes()).digest()
