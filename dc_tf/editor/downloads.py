"""What the page downloads: the shape, and trees."""

import functools
import io
import tempfile
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import trimesh

from dc_tf.editing.assembly import Assembly
from dc_tf.editing.exporting import to_file
from dc_tf.editing.formats import unit_change
from dc_tf.editor.bench import Bench
from dc_tf.editor.library import Library
from dc_tf.errors import InputError
from dc_tf.geometry.frames import Frame, Pose
from dc_tf.geometry.patches import join
from dc_tf.io import writing

if TYPE_CHECKING:
    from dc_tf.hierarchy.tree import Tree

FORMATS = [suffix[1:] for suffix in writing.SUFFIXES]
BUILT = "built"  # In place of an id, for the tree of your shape.


def finished(bench: Bench, suffix: str) -> Assembly:
    """The shape that the page downloads, and that `dc-tf rebuild` writes, in a format such as ".stl".

    A height that was set is that number in every format, even one whose units are not the host's.
    """
    shape = bench.built(bench.state)
    height = bench.state.height and bench.state.height / unit_change(shape.suffix, suffix)
    if bench.state.solid:  # Voxels would change its height a little.
        return shape.solid().scaled(height or shape.size[1])
    return shape.scaled(height) if height else shape


def shape_file(shape: Assembly, suffix: str) -> tuple[bytes, bool]:
    """Its bytes, and whether they are a zip, as an OBJ with materials of its own is several files."""
    if suffix not in FORMATS:
        raise InputError(f"the formats are {', '.join(FORMATS)}")
    if suffix != "obj" or all(patch.material is None or patch.faces is None for patch in shape.patches):
        return shape.to_bytes(suffix), False
    stream = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(stream, "w") as archive:
        shape.save(Path(folder, "shape.obj"))
        for file in sorted(Path(folder).glob("[!.]*")):
            archive.write(file, file.name, zipfile.ZIP_DEFLATED, 1)
    return stream.getvalue(), True


def tree_of(bench: Bench, id: str) -> tuple["Tree", Frame | None]:
    """The tree of your shape, a shape on the shelf or a picture, and the frame of that shape as a GLB."""
    state = bench.state
    if id in state.pictures:
        return _tree(bench.library, bench.folder.file(state.pictures[id].file)), None
    shape = bench.built(state) if id == BUILT else bench.open(state.on_shelf(id))
    transform = to_file(shape.frame, shape.suffix, ".glb", keep_axes=False)
    size = float(np.linalg.norm(transform[:3, 0]))
    return _tree(bench.library, shape), Frame(Pose.of(transform[:3, :3].T / size), transform[:3, 3], size)


def tree_file(tree: "Tree", frame: Frame | None, depth: int, suffix: str) -> bytes:
    """Down to a depth, in its shape's coordinates."""
    tree = tree.cut(min(depth, tree.depth))
    tree = tree if frame is None else tree.in_file(frame)
    return tree.glb() if suffix == "glb" else tree.to_json().encode()


@functools.lru_cache(16)
def _tree(library: Library, subject: Assembly | Path) -> "Tree":
    if isinstance(subject, Path):
        return library.tree_model.from_image(subject.read_bytes(), force=True)  # Its verdict has the doubts.
    if any(patch.faces is None for patch in subject.patches):
        subject = subject.solid(64)  # Points are first wrapped in a surface.
    mesh = trimesh.Trimesh(*join(subject.patches), process=False)
    return library.tree_model.from_shape(mesh, up="+y", front="+z", pick="all")
