"""Measures a tree model on real meshes: Chamfer-L1 over the longest side, from the mesh and from its picture.

    python experiments/tree_meshes.py +x=a.obj +z=b.ply +z=parts/ --sheet meshes.png

Each mesh is FRONT=PATH, with +Y up. A folder is one shape, with a file for each part. The picture comes from
dc_tf.render.rendering, which no training image did.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import dc_tf
from dc_tf.evaluation.tables import markdown
from dc_tf.evaluation.tree_metrics import chamfer_l1, outer_surface, tree_surface
from dc_tf.geometry.frames import Frame, poses_with
from dc_tf.geometry.shape import Mesh
from dc_tf.io.reading import read_shape
from dc_tf.render import drawing


def read_mesh(path: Path) -> Mesh:
    shapes = [
        read_shape(file, allow_flat=True) for file in (sorted(path.iterdir()) if path.is_dir() else [path])
    ]
    return Mesh.of([(p.path, p.patch) for shape in shapes if isinstance(shape, Mesh) for p in shape.pieces])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("meshes", nargs="+", help="FRONT=PATH; put -- before any that starts with a minus")
    parser.add_argument("--model", default="object-tree")
    parser.add_argument("--sheet", help="a PNG file for the pictures and their trees")
    arguments = parser.parse_args()
    model, rng = dc_tf.load(arguments.model), np.random.default_rng(0)
    names, figures, columns = [], [], []
    for front, _, path in (word.partition("=") for word in arguments.meshes):
        mesh = read_mesh(Path(path))
        frame = Frame.around(mesh, poses_with("+y", front)[0])
        triangles, longest = frame.to_project(mesh.vertices)[mesh.faces], np.ptp(mesh.bounds, axis=0).max()
        picture = drawing.picture(drawing.mesh_figure(triangles, np.zeros(len(triangles), int)))
        seen, fitted = model.from_image(picture), model.from_shape(mesh, front=front)
        truth = outer_surface(triangles, rng)
        surfaces = tree_surface(seen, rng), frame.to_project(tree_surface(fitted, rng))
        figures.append([chamfer_l1(surface, truth) * frame.size / longest for surface in surfaces])
        names.append(path[-48:])
        columns.append([Image.fromarray(picture), seen.figure(), fitted.figure()])
    rows = zip([*names, "Mean"], [*figures, np.mean(figures, axis=0)], strict=True)
    print(
        markdown(["", "From the picture", "From the mesh"], [[n, *map("{:.4f}".format, f)] for n, f in rows])
    )
    if arguments.sheet:
        titles = ("mesh", "from its\npicture", "from the\nmesh")
        drawing.save_png(drawing.sheet(list(zip(*columns, strict=True)), titles, size=128), arguments.sheet)


if __name__ == "__main__":
    main()
