"""Surfaces of voxel grids. Unless a function says otherwise, voxel i spans [i, i + 1]."""

import numpy as np
from scipy import ndimage, sparse

from dc_tf.geometry.parts import box_of
from dc_tf.geometry.patches import Patch, compact, face_normals, norm

_HALVES = [[0, 1, 2], [0, 2, 3]]  # The two triangles of a square.


def voxel_faces(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The triangles [F, 3, 3] between filled and empty voxels, facing out, and their labels [F]."""
    empty = np.pad(labels == 0, 1, constant_values=True)
    squares, owners = [], []
    for axis in range(3):
        normal, u, v = np.roll(np.eye(3, dtype=np.int32), -axis, axis=0)
        square = np.array([0 * u, u, u + v, v])
        for step, corners in ((1, square + normal), (-1, square[::-1])):
            exposed = (labels != 0) & np.roll(empty, -step, axis)[1:-1, 1:-1, 1:-1]
            squares.append(np.argwhere(exposed)[:, None] + corners)
            owners.append(labels[exposed])
    return np.concatenate(squares)[:, _HALVES].reshape(-1, 3, 3), np.repeat(np.concatenate(owners), 2)


def cube_surface(filled: np.ndarray) -> Patch:
    """The exact surface of the filled voxels."""
    low, high = box_of(filled)
    triangles, _ = voxel_faces(filled[tuple(map(slice, low, high))])
    lattice = high - low + 1
    corners = np.ravel_multi_index(tuple(triangles.reshape(-1, 3).T), lattice)
    used, faces = compact(np.asarray(corners), int(lattice.prod()))
    return Patch(np.stack(np.unravel_index(used, lattice), axis=1) + low.astype(float), faces.reshape(-1, 3))


def smooth_surface(filled: np.ndarray, step: int = 1) -> Patch:
    """A closed, rounded surface that keeps thin parts, for a grid whose stairs are `step` voxels high."""
    from skimage.measure import marching_cubes  # Slow to import, and pictures of grids do without it.

    low, high = box_of(filled)
    blur = 0.5 + 0.35 * step
    margin = int(3 * blur) + 2  # Marching cubes leaves a surface open where it meets the grid's side.
    solid = np.pad(filled[tuple(map(slice, low, high))], margin).astype(np.float32)
    density = ndimage.gaussian_filter(solid, blur, mode="constant", truncate=3)
    # Blurring dims a thin bar, so the level is a share of the density nearby. The values then keep clear of
    # the level, so that no two vertices coincide.
    level = (0.62 * ndimage.maximum_filter(density, 2 * step + 1)).clip(0.15, 0.5)
    field = np.where(solid > 0, np.maximum(density - level, 0.06), density - level)
    field = np.where(field > 0, np.maximum(field, 0.01), np.minimum(field, -0.01))
    vertices, faces, _, _ = marching_cubes(field, 0, gradient_direction="ascent")
    return _relaxed(vertices.astype(float) + (low - margin + 0.5), faces, 0.27 * step, 5 * step**2)


def smooth_parts(labels: np.ndarray) -> dict[int, Patch]:
    """A closed, rounded surface for each label of a fine grid [R, R, R], in the project's frame."""
    to_project, surfaces = np.c_[np.eye(3) / len(labels), np.full(3, -0.5)], {}
    for label in np.unique(labels[labels > 0]).tolist():
        # Each part reaches a little way into its neighbours, or rounding would open grooves between them.
        filled = ndimage.maximum_filter(labels == label, 3) & (labels > 0)
        surfaces[label] = smooth_surface(filled).moved(to_project)
    return surfaces


def _relaxed(vertices: np.ndarray, faces: np.ndarray, leeway: float, rounds: int) -> Patch:
    """Irons out the steps by Taubin's smoothing, moving no vertex further than `leeway`, and adds normals."""
    count = len(vertices)
    links = sparse.csr_array(
        (np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, axis=1).ravel())), (count, count)
    )
    average = sparse.diags_array(1 / links.sum(axis=1)) @ links
    start = vertices
    for _ in range(rounds):
        for weight in (0.9, -0.8):
            vertices = vertices + weight * (average @ vertices - vertices)
        moves = vertices - start
        vertices = start + moves * (leeway / np.maximum(norm(moves), leeway))[:, None]
    across = face_normals(vertices[faces])
    normals = np.stack(
        [np.bincount(faces.ravel(), np.repeat(column, 3), count) for column in across.T], axis=1
    )
    for _ in range(3):
        normals = average @ normals
    return Patch(vertices, faces, normals=normals)
