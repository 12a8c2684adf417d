"""Measures a tree model on real photographs of objects whose meshes are known.

    python experiments/tree_photographs.py PHOTOS MESHES --half held_back --sheet photographs.png

Each line of --list is a photograph in PHOTOS and, after a tab, any mesh of its object in MESHES, with +Y up
and -Z its front, as Pix3D's are. By default: the IKEA photographs of whole chairs (model-labelled).
Chamfer-L1 is between tree and mesh, each centred and 1 long. A refused photograph is forced, and scored.
"""

import argparse
import collections
import functools
import hashlib
import time
from pathlib import Path

import numpy as np
from PIL import Image

import dc_tf
from dc_tf.errors import InputError
from dc_tf.evaluation.tree_metrics import chamfer_l1, outer_surface, tree_surface
from dc_tf.geometry.frames import Frame, poses_with
from dc_tf.geometry.shape import Mesh
from dc_tf.hierarchy.joining import is_one_piece
from dc_tf.io.reading import read_shape
from dc_tf.render import drawing

POINTS = 10_000
_HALVES = ("tuning", "held_back")


def normalised(points: np.ndarray) -> np.ndarray:
    return (points - (points.min(axis=0) + points.max(axis=0)) / 2) / np.ptp(points, axis=0).max()


@functools.cache
def true_surface(path: Path) -> np.ndarray:
    mesh = read_shape(path)
    assert isinstance(mesh, Mesh)
    triangles = Frame.around(mesh, poses_with("+y", "-z")[0]).to_project(mesh.vertices)[mesh.faces]
    return normalised(outer_surface(triangles, np.random.default_rng(0), POINTS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("meshes", type=Path)
    parser.add_argument("--list", type=Path, default=Path(__file__).with_suffix(".tsv"))
    parser.add_argument("--half", choices=_HALVES, help="by a hash of the name; by default both")
    parser.add_argument("--model", default="object-tree")
    parser.add_argument("--sheet", help="a PNG file for what was seen, and the trees")
    arguments = parser.parse_args()
    model, rng = dc_tf.load(arguments.model), np.random.default_rng(0)
    cells: list[drawing.Drawable] = []
    distances, wholes, seconds = collections.defaultdict(list), [], []
    for name, _, mesh in (line.partition("\t") for line in arguments.list.read_text().splitlines()):
        photo = arguments.photos / name
        if arguments.half not in (None, _HALVES[hashlib.sha256(photo.stem.encode()).digest()[0] % 2]):
            continue
        start = time.process_time()
        try:
            tree = model.from_image(photo)
        except InputError:
            tree = model.from_image(photo, force=True)
        seconds.append(time.process_time() - start)
        wholes.append(is_one_piece(tree))
        if mesh:
            surface = normalised(tree_surface(tree, rng, POINTS))
            distances[mesh].append(chamfer_l1(surface, true_surface(arguments.meshes / mesh)))
        print(name, tree.note, wholes[-1], f"{distances[mesh][-1]:.4f}" if mesh else "", sep="\t", flush=True)
        cells += [Image.open(photo) if tree.seen is None else Image.fromarray(tree.seen), tree.figure()]
    print(f"In one piece: {np.mean(wholes):.0%}. Median CPU time: {np.median(seconds):.2f} s")
    every = [distance for some in distances.values() for distance in some]
    for mesh, some in (*distances.items(), ("all", every)) if every else ():
        print(f"Chamfer-L1 of {mesh}: {np.mean(some):.4f}, median {np.median(some):.4f}, over {len(some)}")
    if arguments.sheet:
        rows = [cells[start : start + 12] for start in range(0, len(cells), 12)]
        drawing.save_png(drawing.sheet(rows, size=128), arguments.sheet)


if __name__ == "__main__":
    main()
