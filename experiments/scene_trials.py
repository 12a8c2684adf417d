"""Measures how shapes are read when turned, on floors and among other things: a table of docs/poses.md.

    python experiments/scene_trials.py --half held_back --furniture sweethome3d --shapes pix3d chair 1

Each clean mesh is stood upright, put in scenes of staging.py, and taken apart as the commands do it, with no
model named. The answer is right if nine tenths of the shape's area have the labels of the clean file, and
under a hundredth of the rest has any label. For a cloud, the clean file is its own points, upright and alone.
"""

import argparse
import collections
import itertools

import numpy as np
import real_shapes
import staging

import dc_tf
from dc_tf.geometry.scenes import SeveralObjects
from dc_tf.render import drawing

COLUMNS = ("Right", "Silently wrong", "Refused", "Up within 2°")


def taken_apart(staged: staging.Staged, scene: str) -> dc_tf.Decomposition:
    try:
        return dc_tf.take_apart(staged.source)
    except SeveralObjects:
        if scene != staging.TWO:
            raise
        return dc_tf.take_apart(staged.source, pick=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    real_shapes.add_flags(parser)
    parser.add_argument("--each", type=int, default=len(staging.SCENES), help="scenes for each file, in turn")
    parser.add_argument("--step", type=int, default=1, help="at which to take the files")
    parser.add_argument("--start", type=int, default=0, help="the first of them")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sheet", help="a picture of the wrong answers, each beside the clean file's")
    args, wrong = parser.parse_args(), list[drawing.Drawable]()
    tally = {scene: collections.Counter[str]() for scene in (*staging.SCENES, "Seats", "Other categories")}
    files = [shape for shapes in real_shapes.chosen(args).values() for shape in shapes if shape.category]
    scenes = itertools.cycle(enumerate(staging.SCENES.items()))
    for number, shape in enumerate(files[args.start :: args.step]):
        mesh, name = shape.upright(), shape.path.stem
        try:
            clean = dc_tf.take_apart(mesh)
        except dc_tf.InputError as error:
            print(f"{name}, left out: {str(error)[:100]}", flush=True)
            continue
        mesh = staging.on_origin(clean.frame.to_project(mesh.vertices), mesh.faces)
        for index, (scene, stage) in itertools.islice(scenes, args.each):
            staged, outcome = stage(mesh, np.random.default_rng([args.seed, number, index])), ["Trials"]
            try:
                found = taken_apart(staged, scene)
            except dc_tf.InputError as error:
                print(f"{name}, {scene}: {str(error)[:120]}", flush=True)
                outcome.append("Refused")
            else:
                own, rest = np.split(found.labels, [staged.own])
                if staged.cloud is None:
                    agreement = np.average(own == clean.labels, weights=mesh.area_faces)
                else:
                    alone = dc_tf.take_apart(clean.model, staged.cloud, "+y", "+z", force=True)
                    agreement = np.mean(own == alone.labels)
                angle = np.degrees(np.arccos(min((found.frame.pose.rotation @ staged.rotation)[1, 1], 1)))
                is_right = agreement >= 0.9 and np.count_nonzero(rest) <= 0.01 * len(rest)
                is_right &= found.recognised == clean.recognised
                outcome += [COLUMNS[not is_right], *COLUMNS[3:] * int(angle < 2)]
                if not is_right:
                    more = f"{np.sum(rest > 0)} more, up {angle:.0f}° off, as {found.recognised}"
                    print(f"{name}, {clean.recognised}, {scene}: {agreement:.0%} agree, {more}", flush=True)
                    wrong += [clean.figure(), found.figure()] if args.sheet and len(wrong) < 64 else []
            for row in (scene, "Seats" if shape.category == "chair" else "Other categories"):
                tally[row].update(outcome)
    tally["All"] = tally["Seats"] + tally["Other categories"]
    print(f"\n| Scene | Trials | {' | '.join(COLUMNS)} |\n{'|---' * 6}|")
    for scene, counts in tally.items():
        print(f"| {scene} | {' | '.join(str(counts[name]) for name in ('Trials', *COLUMNS))} |")
    if wrong:
        drawing.save_png(
            drawing.sheet([wrong[i : i + 8] for i in range(0, len(wrong), 8)], size=160), args.sheet
        )


if __name__ == "__main__":
    main()
