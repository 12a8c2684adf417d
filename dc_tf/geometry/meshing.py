"""Surfaces of voxel grids. Coordinates are in voxels, and voxel i spans [i, i + 1]."""

import numpy as np


def voxel_faces(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squares between filled and empty voxels: corners [F, 4, 3], anticlockwise from outside, and labels [F]."""
    empty = np.pad(labels == 0, 1, constant_values=True)
    quads, owners = [], []
    for axis in range(3):
        normal, u, v = np.roll(np.eye(3, dtype=np.int32), -axis, axis=0)
        square = np.array([0 * u, u, u + v, v])
        for step, corners in ((1, square + normal), (-1, square[::-1])):
            exposed = (labels != 0) & np.roll(empty, -step, axis)[1:-1, 1:-1, 1:-1]
            quads.append(np.argwhere(exposed)[:, None] + corners)
            owners.append(labels[exposed])
    return np.concatenate(quads), np.concatenate(owners)
