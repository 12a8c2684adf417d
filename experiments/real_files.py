"""Measures how often the category is found, and strangers are refused: a table of docs/poses.md.

    python experiments/real_files.py --half held_back --benchmark shapenet_part --furniture sweethome3d \\
        --shapes pix3d chair 1 --shapes coseg_vases none 3

Every shape goes through the code that the commands use.
"""

import argparse
import collections
from pathlib import Path

import numpy as np
import real_shapes
from train_recogniser import benchmark

from dc_tf.datasets.benchmark import V1
from dc_tf.datasets.recognition import NAMES, Example
from dc_tf.errors import InputError
from dc_tf.geometry import views
from dc_tf.geometry.frames import POSES
from dc_tf.geometry.humans import humans
from dc_tf.geometry.judges import LEAST_LOGIT
from dc_tf.geometry.scenes import find_subject
from dc_tf.io.reading import as_shape
from dc_tf.models import recognising

COLUMNS = ("Shapes", "Right", "Of those, the right way up", "Right with its file's name")
JUDGE = recognising.judge_for()


def trial(source: object, truth: str | None, name: str = "", up: str = "+y") -> list[str]:
    """The columns that a shape counts in. A stranger is right if it is refused, or its objects are listed."""
    shape, answers = as_shape(source), list[tuple[str | None, str]]()
    named = recognising.for_file(JUDGE, name)
    for judge in (JUDGE, named)[: 1 + (named != JUDGE)]:
        try:
            verdict = find_subject(shape, judge).verdict
            answers.append((verdict.category if verdict.is_member else None, verdict.pose.up))
        except InputError:
            answers.append((None, up))
    is_right = answers[0][0] == truth
    if not is_right or answers[0][1] != up or answers[-1][0] != truth:
        print(f"{name}, {truth}, up {up}: {answers}", flush=True)
    counts = (True, is_right, is_right and answers[0][1] == up, answers[-1][0] == truth)
    return [column for column, count in zip(COLUMNS, counts, strict=True) if count]


def glance(example: Example) -> list[str]:
    """`trial` with no scenery and no search: the best of the 24 square poses, each seen once."""
    seen = views.boxed(example.points[None], np.zeros((1, 3)))
    logits = JUDGE.logits(
        *map(np.concatenate, zip(*(views.turned(*seen, pose) for pose in POSES), strict=True))
    )
    pose, category = np.unravel_index(logits.argmax(), logits.shape)
    is_right = logits.max() >= LEAST_LOGIT and NAMES[category] == example.category
    return list(COLUMNS[: 1 + is_right + (is_right and POSES[pose].up == "+y")])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    real_shapes.add_flags(parser)
    parser.add_argument(
        "--benchmark", type=Path, help="its test shapes are held back, and its validation tunes"
    )
    parser.add_argument("--step", type=int, default=1, help="at which to take the benchmark's shapes")
    parser.add_argument("--strangers", type=int, default=1, help="the step at which to take those")
    parser.add_argument("--start", type=int, default=0, help="the first that each of those steps takes")
    parser.add_argument("--turned", action="store_true", help="put the benchmark's in random square poses")
    parser.add_argument("--humans", type=int, default=0, help="how many generated figures to try")
    args, rng = parser.parse_args(), np.random.default_rng(0)
    tally = collections.defaultdict[str, collections.Counter[str]](collections.Counter)
    split = "test" if args.half == "held_back" else "validation"
    examples = [example for _, example in benchmark(args.benchmark, (split,))] if args.benchmark else []
    for example in examples:
        tally["Benchmark, by the network alone"].update(glance(example))
    for example in examples[args.start :: args.step]:
        pose = POSES[rng.integers(len(POSES))] if args.turned else V1
        tally["Benchmark"].update(trial(example.points.T @ pose.rotation, example.category, up=pose.up))
    for labels in humans(args.humans, seed=0) if args.humans else ():
        tally["Humans"].update(trial(labels > 0, None))
    for title, shapes in real_shapes.chosen(args).items():
        strangers = [shape for shape in shapes if not shape.category][args.start :: args.strangers]
        for shape in (*(shape for shape in shapes if shape.category), *strangers):
            kind = shape.category if shape.category in ("chair", "table", "lamp") else "other categories"
            row = f"{title}, {kind if shape.category else 'strangers'}"
            tally[row].update(trial(shape.upright(), shape.category, shape.path.name))
    print(f"\n| | {' | '.join(COLUMNS)} |\n{'|---' * 5}|")
    for title, counts in tally.items():
        print(f"| {title} | {' | '.join(str(counts[name]) for name in COLUMNS)} |")


if __name__ == "__main__":
    main()
