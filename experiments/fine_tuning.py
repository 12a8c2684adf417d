"""Trains on a few of COSEG's vases, from a bundled model and from nothing, and scores the rest.

usage: python experiments/fine_tuning.py COSEG_VASES WORKDIR [--counts 5 20 100] [--starts chair none] ...

COSEG_VASES is in MeshCNN's layout: train/NAME.obj and seg/NAME.eseg. The first 100 of a fixed shuffle are
there to be labelled. Each run is `dc-tf train --config tune` on the first few, which it splits as it does any
folder. Scored are the other vases, less the near-copies of those 100, and nothing is chosen on them: the
share of a vase's area whose voxel gets the right part, and the mIoU of the vase decoded from its codes.
Other flags go to `dc-tf train`.
"""

import argparse
import contextlib
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import trimesh

from dc_tf.cli.main import main as dc_tf
from dc_tf.datasets import copies
from dc_tf.datasets.folder_layout import Entry
from dc_tf.datasets.label_places import find_labels
from dc_tf.datasets.labelled_files import read_labelled
from dc_tf.geometry.frames import Frame, voxel_of
from dc_tf.geometry.shape import Mesh
from dc_tf.io.reading import read_shape
from dc_tf.metrics.grids import mean_iou
from dc_tf.models.loading import part_model

POOL, POINTS, RESOLUTION = 100, 5000, 32


class Vase:
    """Its labelled grid, and the voxel and the true part of points spread evenly over its surface."""

    def __init__(self, path: Path) -> None:
        mesh = read_shape(path)
        assert isinstance(mesh, Mesh)
        frame, labels = Frame.around(mesh, resolution=RESOLUTION), find_labels(mesh, path)
        surface = trimesh.Trimesh(frame.to_project(mesh.vertices), mesh.faces, process=False)
        points, faces = trimesh.sample.sample_surface(surface, POINTS, seed=0)[:2]
        numbers = np.array([0, *(int(part[-1]) for part in labels.parts)], np.uint8)
        self.path, self.grid = path, numbers[read_labelled(Entry(path), RESOLUTION).grid]
        self.voxels = tuple(voxel_of(points, RESOLUTION).T)
        self.parts = numbers[labels.owners[faces] + 1]


def divide(folder: Path) -> tuple[list[Vase], list[Vase]]:
    """The vases to label, and those to score."""
    paths = sorted(folder.glob("*/*.obj"))
    vases = [Vase(paths[index]) for index in np.random.default_rng(0).permutation(len(paths))]
    pool, rest = vases[:POOL], vases[POOL:]
    copied = copies.near_copies(*(copies.outlines(vase.grid for vase in some) for some in (rest, pool)))[0]
    return pool, [vase for index, vase in enumerate(rest) if index not in copied]


def train(vases: list[Vase], start: str, workdir: Path, more: list[str]) -> Path:
    """The run's folder. One that has finished is not trained again."""
    source, run = workdir / f"vases_{len(vases)}", workdir / f"{start}_{len(vases)}"
    source.mkdir(parents=True, exist_ok=True)
    for path in (vase.path for vase in vases):
        shutil.copy(path, source)
        shutil.copy(path.parents[1] / "seg" / f"{path.stem}.eseg", source)
    flags = {"config": "tune", "init": start, "source": source, "data_dir": workdir / "data", "workdir": run}
    if not (run / "summary.json").exists():
        words = [f"--{name}={value}" for name, value in flags.items()]
        with contextlib.redirect_stdout(sys.stderr):
            if status := dc_tf(["train", *words, *more]):
                sys.exit(status)
    return run


def scores(run: Path, vases: list[Vase]) -> tuple[np.ndarray, np.ndarray]:
    """Each vase's share of area that is labelled rightly, and its decoded mIoU."""
    model, true = part_model(run), np.stack([vase.grid for vase in vases])
    numbers = np.array([0, *(int(name.removeprefix("part_")) for name in model.part_names)], np.uint8)
    labels, decoded = numbers[model.segment(true > 0)], numbers[model.compose(model.decompose(true > 0))]
    right = [(grid[vase.voxels] == vase.parts).mean() for grid, vase in zip(labels, vases, strict=True)]
    return np.array(right), mean_iou(decoded, true)


def with_interval(values: np.ndarray) -> str:
    return f"{values.mean():.3f} ± {1.96 * values.std() / len(values) ** 0.5:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("vases", type=Path)
    parser.add_argument("workdir", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[5, 20, 100])
    parser.add_argument("--starts", nargs="+", default=["chair", "none"])
    args, more = parser.parse_known_args()
    pool, scored = divide(args.vases)
    best = np.mean([(vase.grid[vase.voxels] == vase.parts).mean() for vase in scored])
    print(f"{len(scored)} vases are scored. Their true grids have {best:.3f} of the area right.\n")
    print("| Labelled vases | Start | Area right | Decoded mIoU | CPU minutes |\n|---|---|---|---|---|")
    for count in args.counts:
        for start in args.starts:
            run = train(pool[:count], start, args.workdir, more)
            seconds = json.loads((run / "summary.json").read_bytes())["cpu_seconds"]
            cells = [str(count), start, *map(with_interval, scores(run, scored)), f"{seconds / 60:.1f}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
