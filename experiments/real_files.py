"""Measures pose finding, refusal and point-cloud segmentation: the table of docs/poses.md.

    python experiments/real_files.py --points chair_points.npz --foreign airplanes/*.obj \\
        --shapes +y,+x shapenet_v1/*.obj --shapes +y,+z partnet/2323/objs

Every shape is put in a random one of the 24 poses and goes through the code that the commands use.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import trimesh

import dc_tf
from dc_tf.datasets.loading import load_shapes
from dc_tf.editing.inputs import open_shape
from dc_tf.errors import InputError
from dc_tf.geometry.frames import POSES, Frame, Pose, voxel_of
from dc_tf.geometry.shape import Grid, Mesh, Points, Shape
from dc_tf.geometry.voxelising import voxelise
from dc_tf.io.reading import read_shape
from dc_tf.metrics.grids import mean_iou
from dc_tf.models.part_model import PartModel

CLOUD_POSE = Pose("+z", "+x")  # Of the clouds in --points.


def read(path: Path) -> Shape:
    """A file, or a folder of part meshes as one mesh."""
    if not path.is_dir():
        return read_shape(path)
    parts = [read_shape(file, allow_flat=True) for file in sorted(path.iterdir())]
    return Mesh.of([((), piece.patch) for part in parts if isinstance(part, Mesh) for piece in part.pieces])


def reposed(shape: Shape, old: Pose, new: Pose) -> object:
    """A shape that is in one pose, in another."""
    if isinstance(shape, Grid):
        return new.turn_back(old.turn(shape.values))
    rotation = old.rotation.T @ new.rotation
    if isinstance(shape, Points):
        return shape.positions @ rotation
    return trimesh.Trimesh(shape.vertices @ rotation, shape.faces, process=False)


def report(model: PartModel, title: str, shapes: Iterable[tuple[Shape, Pose]], posed: bool = True) -> None:
    """Prints how many of the shapes have their pose found, and how many are refused."""
    rng = np.random.default_rng(0)
    count = right = refused = 0
    for shape, pose in shapes:
        target = POSES[rng.integers(len(POSES))]
        source = reposed(shape, pose, target)
        try:
            opened = open_shape(model, source)
        except InputError:
            refused += 1
            opened = open_shape(model, source, force=True)
        count, right = count + 1, right + (opened.frame.pose == target)
    if count:
        print(f"| {title} | {count} | {right if posed else ''} | {refused} |")


def count_armed(model: PartModel, clouds: np.ndarray) -> str:
    """How many clouds decode with any arm voxel: merely binned into grids, and made solid as files are."""
    size, binned, solid = model.resolution, [], []
    for cloud in map(Points, clouds):
        frame = Frame.around(cloud, CLOUD_POSE, size)
        binned.append(np.zeros((size,) * 3, bool))
        binned[-1][tuple(voxel_of(frame.to_project(cloud.positions), size).T)] = True
        solid.append(voxelise(cloud, frame, size))
    decoded = (model.compose(model.decompose(np.stack(grids))) for grids in (binned, solid))
    counts = ((labels == model.part_index("arm") + 1).any(axis=(1, 2, 3)).sum() for labels in decoded)
    return "{} binned and {} solid".format(*counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="chair")
    parser.add_argument("--dataset", default="armchair")
    parser.add_argument("--points", help="an .npz with pcs, part_masks (from 0) and model_names")
    parser.add_argument("--shapes", nargs="+", action="append", default=[], help="UP,FRONT FILE...")
    parser.add_argument("--foreign", nargs="+", type=Path, default=[], help="files of other categories")
    args = parser.parse_args()
    model, splits = dc_tf.load(args.model), load_shapes(args.dataset).splits

    print("| Shapes | Count | Right pose | Refused |\n|---|---|---|---|")
    report(model, "Test grids", ((Grid.centred(labels), POSES[0]) for labels in splits["test"].labels))
    files = [(Path(file), Pose(*axes.split(","))) for axes, *group in args.shapes for file in group]
    report(model, "Files", ((read(file), pose) for file, pose in files))
    report(model, "Foreign files", ((read(file), POSES[0]) for file in args.foreign), posed=False)
    if args.points:
        data = np.load(args.points)
        unseen = ~np.isin(data["model_names"], [*splits["train"].shape_ids, *splits["validation"].shape_ids])
        clouds, truth = data["pcs"][unseen], data["part_masks"][unseen].astype(np.uint8) + 1
        report(model, "Clouds not trained on", ((Points(cloud), CLOUD_POSE) for cloud in clouds))
        labels = np.array([dc_tf.take_apart(model, cloud, force=True).labels for cloud in clouds])
        armless = data["pcs"][(data["part_masks"] != model.part_index("arm")).all(axis=1)]
        print(f"\nOf {len(armless)} armless clouds, {count_armed(model, armless)} get arms.")
        print(f"Mean part IoU of those clouds, in the pose found: {mean_iou(labels, truth).mean():.3f}")


if __name__ == "__main__":
    main()
