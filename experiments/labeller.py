"""Trains and scores the labeller that all sixteen categories share.

    python experiments/labeller.py train BENCHMARK runs/labeller [--steps N]    # Run it again to resume.
    python experiments/labeller.py score BENCHMARK [--split validation] [--model runs/labeller/model.keras]
    python experiments/labeller.py coseg COSEG_CHAIRS [--odd]

`score` prints each category's point mIoU. `coseg` takes COSEG's chairs apart as a user would, with no axes
given, and prints the share of their area that is labelled rightly. They have no arms among their parts, so
what is called arm is left out. A refusal scores 0.
"""

import argparse
import collections
from pathlib import Path
from typing import Any

import numpy as np

import dc_tf
from dc_tf.errors import InputError
from dc_tf.geometry.elements import Elements
from dc_tf.io.reading import read_shape
from dc_tf.metrics.points import point_iou
from dc_tf.models import onnx_graphs
from dc_tf.models.labeller import Labeller, without_doubtful_parts


def train(options: argparse.Namespace) -> None:
    from dc_tf.datasets.clouds import benchmark_clouds
    from dc_tf.labelling.task import LabellerConfig, LabellerTask
    from dc_tf.training import loop

    config = LabellerConfig(steps=options.steps or LabellerConfig.steps)
    clouds = benchmark_clouds(options.source, ("train", "validation"))
    print(loop.train(LabellerTask(config, *clouds.values()), config, options.workdir))


def score(options: argparse.Namespace) -> None:
    from dc_tf import saving
    from dc_tf.datasets.clouds import benchmark_clouds

    graph: list[Any] = []
    if options.model:
        network = saving.load(options.model, "float32")
        graph = [onnx_graphs.converted(network.answer, network.example())]
    ious = collections.defaultdict(list)
    for name, points, labels in benchmark_clouds(options.source, [options.split])[options.split]:
        labeller = Labeller(name, *graph)
        one, mean = labeller.probabilities(points, looks=1), labeller.probabilities(points)
        ways = (one, mean, without_doubtful_parts(mean))
        ious[name].append([point_iou(way.argmax(axis=1) + 1, labels, way.shape[1]) for way in ways])
    means = {name: np.mean(rows, axis=0) for name, rows in ious.items()}
    means["All shapes"] = np.concatenate(list(ious.values())).mean(axis=0)
    means["All categories"] = np.mean([means[name] for name in ious], axis=0)
    print("| | One look | All looks | Less doubtful parts |\n|---|---|---|---|")
    for name, row in means.items():
        print(f"| {name} | {' | '.join(f'{value:.4f}' for value in row)} |")


def coseg(options: argparse.Namespace) -> None:
    from dc_tf.datasets.label_places import find_labels

    model, shares = dc_tf.load("chair"), []
    for path in sorted(options.source.glob("*/*.obj")):
        if options.odd and int(path.stem) % 2 == 0:
            continue
        mesh = read_shape(path)
        labels, areas = find_labels(mesh, path), Elements.of(mesh).weights
        true = np.array([int(part[-1]) for part in labels.parts])[labels.owners]
        try:
            found = dc_tf.take_apart(model, mesh).labels
        except InputError:
            found = np.zeros_like(true)
        shares.append(areas[found == true].sum() / areas[found != model.part_index("arm") + 1].sum())
    print(f"{np.mean(shares):.3f} of the area of {len(shares)} chairs; {shares.count(0)} scored 0")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=("train", "score", "coseg"))
    parser.add_argument("source", type=Path)
    parser.add_argument("workdir", type=Path, nargs="?", default=Path("runs/labeller"))
    parser.add_argument("--steps", type=int)
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--odd", action="store_true", help="only the chairs that nothing was tuned on")
    arguments = parser.parse_args()
    {"train": train, "score": score, "coseg": coseg}[arguments.job](arguments)
