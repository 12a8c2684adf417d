"""Measures how shapes are read when turned, on floors and among other things: the table of docs/poses.md.

    python experiments/scene_trials.py --half held_back pix3d/* sweethome3d/*/*/*[cC]hair*/*.obj

The files are clean meshes with +Y up. Each is put in every scene of staging.py and taken apart as the
commands do it. The answer is right if nine tenths of the shape's area have the labels of the clean file, and
under a hundredth of the rest has any label. For a cloud, the clean file is its own points, upright and alone.
"""

import argparse
import collections
import hashlib
from pathlib import Path

import numpy as np
import staging

import dc_tf
from dc_tf.geometry.rotations import angle_between
from dc_tf.geometry.scenes import SeveralObjects
from dc_tf.geometry.shape import Mesh
from dc_tf.io.reading import read_shape
from dc_tf.render import drawing

COLUMNS = ("Right", "Silently wrong", "Refused", "Rotation within 2°")


def is_held_back(path: Path) -> bool:
    return hashlib.sha256(path.stem.encode()).digest()[0] % 2 == 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument(
        "--half", choices=("tuning", "held_back"), required=True, help="by a hash of the name"
    )
    parser.add_argument("--model", default="chair")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sheet", help="a picture of the wrong answers, each beside the clean file's")
    args = parser.parse_args()
    model, wrong = dc_tf.load(args.model), list[drawing.Drawable]()
    tally = {scene: collections.Counter[str]() for scene in staging.SCENES}
    files = [path for path in args.files if is_held_back(path) == (args.half == "held_back")]
    for number, path in enumerate(files):
        shape = read_shape(path)
        assert isinstance(shape, Mesh)
        mesh = staging.on_origin(shape.vertices, shape.faces)
        try:
            clean = dc_tf.take_apart(model, mesh)
        except dc_tf.InputError as error:
            print(f"{path.stem}, left out: {error}", flush=True)
            continue
        if not (clean.frame.pose.is_square and clean.frame.pose.up == "+y" and clean.labels.all()):
            print(f"{path.stem}, clean: {clean.frame.pose}, {(clean.labels == 0).sum()} faces set aside")
        for index, (scene, stage) in enumerate(staging.SCENES.items()):
            staged, counts = stage(mesh, np.random.default_rng([args.seed, number, index])), tally[scene]
            counts["Trials"] += 1
            try:
                try:
                    found = dc_tf.take_apart(model, staged.source)
                except SeveralObjects:
                    if scene != staging.TWO:
                        raise
                    found = dc_tf.take_apart(model, staged.source, pick=1)
            except dc_tf.InputError as error:
                print(f"{path.stem}, {scene}: {str(error)[:120]}", flush=True)
                counts["Refused"] += 1
                continue
            own, rest = np.split(found.labels, [staged.own])
            if staged.cloud is None:
                agreement = np.average(own == clean.labels, weights=mesh.area_faces)
            else:
                agreement = np.mean(own == dc_tf.take_apart(model, staged.cloud, force=True).labels)
            angle = angle_between(found.frame.pose.rotation @ staged.rotation, clean.frame.pose.rotation)
            is_right = agreement >= 0.9 and np.count_nonzero(rest) <= 0.01 * len(rest)
            counts.update(
                {"Right": int(is_right), "Silently wrong": int(not is_right), COLUMNS[3]: int(angle < 2)}
            )
            if not is_right:
                print(
                    f"{path.stem}, {scene}: {agreement:.0%} agree, {np.sum(rest > 0)} more, {angle:.0f}° off"
                )
                wrong += [clean.figure(), found.figure()] if args.sheet and len(wrong) < 64 else []
    tally["All"] = sum(tally.values(), collections.Counter[str]())
    print(f"\n| Scene | Trials | {' | '.join(COLUMNS)} |\n{'|---' * 6}|")
    for scene, counts in tally.items():
        print(f"| {scene} | {' | '.join(str(counts[name]) for name in ('Trials', *COLUMNS))} |")
    if wrong:
        drawing.save_png(
            drawing.sheet([wrong[i : i + 8] for i in range(0, len(wrong), 8)], size=160), args.sheet
        )


if __name__ == "__main__":
    main()
