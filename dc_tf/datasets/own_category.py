"""From a user's folder to a plan: read the shapes, name their parts, turn them to agree, and split them."""

import collections
import dataclasses
import hashlib
import shlex
import zlib
from functools import partial
from pathlib import Path

import numpy as np

from dc_tf.datasets import aligning, copies, hdf5, partnet
from dc_tf.datasets.folder_layout import Entry, find_shapes
from dc_tf.datasets.label_places import NoLabels
from dc_tf.datasets.labelled_files import read_labelled
from dc_tf.datasets.plans import FolderOptions, Job, Plan, each
from dc_tf.datasets.shapes import SPLITS
from dc_tf.datasets.splitting import split_shapes
from dc_tf.errors import InputError
from dc_tf.geometry.frames import POSES, Pose, poses_with
from dc_tf.io.archives import as_folder
from dc_tf.io.part_names import Words, check_listed, name_parts


@dataclasses.dataclass(frozen=True)
class _Voxelised:
    """A shape as it was read, compressed, because every shape is read before any can be finished."""

    packed: bytes
    resolution: int
    parts: list[Words]  # What its labels stand for, from 1.
    place: str  # Where they were found.

    def labels(self, numbers: dict[Words, int], pose: Pose = POSES[0]) -> np.ndarray:
        """Its grid with the data set's labels, turned from `pose`."""
        grid = np.frombuffer(zlib.decompress(self.packed), np.uint8).reshape((self.resolution,) * 3)
        renumbered = np.array([0, *(numbers[part] for part in self.parts)], np.uint8)[grid]
        return np.ascontiguousarray(pose.turn(renumbered))


def plan(source: Path, category: str, resolution: int, options: FolderOptions, scratch: Path) -> Plan:
    """Does the work on this machine, since names and poses depend on all shapes. The jobs only unpack it."""
    listed, first_poses = check_listed(options.parts), poses_with(options.up, options.front)
    entries, category = _one_category(source, find_shapes(as_folder(source, scratch)), category)
    shapes, skipped = _read_all(source, entries, resolution, listed, options.labels)
    try:
        names = name_parts([shape.parts for shape in shapes.values()], listed)
    except InputError as error:
        raise InputError(f"{source}: {error}" + ("" if listed else f". {_without_labels(source)}")) from error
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

    families = dict(zip(jobs, copies.families(copies.outlines(job() for job in jobs.values())), strict=True))
    splits = split_shapes({key: entries[key].split for key in shapes}, families)
    if set(splits.values()) != set(SPLITS):
        raise InputError(f"{source}: too few different shapes to have one each to train, validate and test")
    notes = {
        "origin": origin_of(source),
        "options": dataclasses.asdict(options),
        "places": dict(collections.Counter(shape.place for shape in shapes.values()).most_common()),
        "copies": len(families) - len(set(families.values())),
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


def _one_category(source: Path, entries: dict[str, Entry], name: str) -> tuple[dict[str, Entry], str]:
    """The shapes to use and their category, where PartNet's or HDF5's files say what each shape is."""
    kinds = {key: kind for key, entry in entries.items() if (kind := _category_of(entry)) is not None}
    known = sorted(set(kinds.values()))
    chosen = [kind for kind in known if kind.replace("_", "") == name.replace("_", "")] or known
    if len(chosen) > 1:
        raise InputError(
            f"{source}: holds several categories; choose one with --category: {', '.join(known)}"
        )
    if not chosen:
        return entries, name
    kept = {key: entry for key, entry in entries.items() if kinds.get(key, chosen[0]) == chosen[0]}
    return kept, name if chosen[0].isdigit() else chosen[0]


def _category_of(entry: Entry) -> str | None:
    if entry.row is None:
        return partnet.category_of(entry.path)
    categories = hdf5.read_clouds(entry.path).categories
    return None if categories is None else f"{categories[entry.row]:.0f}"


def _read_all(
    source: Path, entries: dict[str, Entry], resolution: int, listed: tuple[str, ...], wanted: str | None
) -> tuple[dict[str, _Voxelised], dict[str, str]]:
    if not entries:
        raise InputError(f"{source}: holds no meshes, point clouds or grids")

    def read(entry: Entry) -> _Voxelised | tuple[str, bool]:
        """Or else why not, and whether that is a lack of labels."""
        try:
            grid, parts, place = read_labelled(entry, resolution, listed, wanted)
        except (InputError, OSError) as error:
            return str(error), isinstance(error, NoLabels)
        return _Voxelised(zlib.compress(grid.tobytes(), 1), resolution, parts, place)

    found = dict(zip(entries, each(read, entries.values(), "Reading"), strict=True))
    shapes = {key: shape for key, shape in found.items() if isinstance(shape, _Voxelised)}
    skipped = {key: fault[0] for key, fault in found.items() if isinstance(fault, tuple)}
    unlabelled = sum(fault[1] for fault in found.values() if isinstance(fault, tuple))
    for key in [] if listed else _strangers(shapes):
        stranger = shapes.pop(key)
        names = ", ".join("_".join(part) for part in stranger.parts[:3])
        skipped[key] = f"{entries[key].path}: its {stranger.place} ({names}) are not the other shapes' parts"
    if len(shapes) < len(SPLITS):
        cause = f" ({next(iter(skipped.values()))})" if skipped else ""
        advice = f". {_without_labels(source)}" if 2 * unlabelled > len(entries) else ""
        raise InputError(f"{source}: needs at least 3 labelled shapes, and has {len(shapes)}{cause}{advice}")
    return shapes, skipped


def _strangers(shapes: dict[str, _Voxelised]) -> list[str]:
    """Shapes that merely have materials or colours, among others whose labels are elsewhere."""
    looks = {key for key, shape in shapes.items() if shape.place in ("materials", "colours")}
    places = collections.Counter(shapes[key].place for key in looks)
    usual = shapes.keys() - looks
    if len(usual) < len(SPLITS) and looks:
        usual = {key for key in looks if shapes[key].place == places.most_common(1)[0][0]}
    endings = {part[-1] for key in usual for part in shapes[key].parts}
    return sorted(key for key in looks if endings.isdisjoint(part[-1] for part in shapes[key].parts))


def _without_labels(source: Path) -> str:
    command = shlex.join(["dc-tf", "train", "--config", "tree-fast", "--source", str(source)])
    return f"Shapes without labels can train a tree model: {command}"
