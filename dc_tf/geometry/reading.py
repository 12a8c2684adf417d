"""Reading a shape file of any supported format."""

import os
from pathlib import Path

import numpy as np
import trimesh

from dc_tf.errors import InputError
from dc_tf.geometry.shape import Grid, Mesh, Points, Shape

SUFFIXES = (
    ".obj",
    ".ply",
    ".stl",
    ".off",
    ".glb",
    ".gltf",
    ".pts",
    ".xyz",
    ".txt",
    ".csv",
    ".binvox",
    ".npy",
    ".npz",
    ".mat",
)


def read_shape(path: str | os.PathLike[str]) -> Shape:
    """The mesh, point cloud or grid in a file, in the file's own coordinates."""
    path = Path(path)
    try:
        if path.suffix == ".npy":
            return as_shape(np.load(path))
        if path.suffix == ".binvox":
            return Grid.centred(trimesh.load(path).matrix)
        if path.suffix in (".pts", ".xyz", ".txt", ".csv"):
            table = np.loadtxt(path)
            return Points(table[:, :3], {f"column{i + 1}": table[:, i] for i in range(3, table.shape[1])})
        return as_shape(trimesh.load_scene(path, process=False, split_groups=True, group_material=False))
    except Exception as error:
        raise InputError(f"{path}: {error}") from error


def as_shape(source: object) -> Shape:
    """An array, or a trimesh mesh or scene, as a shape."""
    if isinstance(source, trimesh.Trimesh):
        return Mesh.of([((), source)])
    if isinstance(source, trimesh.Scene):
        return Mesh.of([((mesh.metadata.get("name", ""),), mesh) for mesh in source.dump()])
    array = np.asarray(source)
    return Grid.centred(array) if array.ndim == 3 else Points(array[:, :3])
