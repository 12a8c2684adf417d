"""From the polygons, colours and texture coordinates of a file to a trimesh, in the file's order."""

import mapbox_earcut
import numpy as np
import trimesh
from trimesh.visual.material import Material, SimpleMaterial

from dc_tf.errors import InputError
from dc_tf.io.limits import check_limit
from dc_tf.io.readers.text import ranges


def check_indices(indices: np.ndarray, count: int, what: str = "vertex") -> np.ndarray:
    """The indices as integers, if each names one of `count` things."""
    if indices.size and not 0 <= indices.min() <= indices.max() < count:
        raise InputError(
            f"is damaged or cut short: a face uses a {what} that is not among the {count:,} it has"
        )
    return indices.astype(np.int64, copy=False)


def triangulate(
    vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Splits each polygon of n corners into n - 2 triangles that cover it, also where it is concave.

    Args:
      vertices: float [V, 3].
      corners: int [C] into `vertices`, one polygon after another.
      sizes: int [P], the number of corners of each polygon.

    Returns:
      Triangles [F, 3] as indices into `corners`, and the polygon [F] that each came from.
    """
    if sizes.min(initial=3) < 3:
        raise InputError("is damaged or cut short: a face has fewer than three corners")
    check_limit(int((sizes - 2).sum()), "triangles")
    if (sizes == 3).all():
        return np.arange(len(corners)).reshape(-1, 3), np.arange(len(sizes))
    starts, first_triangles = np.cumsum(sizes) - sizes, np.cumsum(sizes - 2) - (sizes - 2)
    polygons = np.repeat(np.arange(len(sizes)), sizes - 2)
    second = ranges(starts + 1, sizes - 2)
    triangles = np.stack([starts[polygons], second, second + 1], axis=1)

    # A fan covers its polygon unless one of its triangles faces the other way.
    a, b, c = (vertices[corners[column]] for column in triangles.T)
    areas = np.cross(b - a, c - a)
    normals = np.add.reduceat(areas, first_triangles)
    facing = np.einsum("ij,ij->i", areas, normals[polygons])
    concave = np.unique(polygons[facing < -1e-6 * np.square(normals).sum(axis=1)[polygons]])
    quads = concave[sizes[concave] == 4]
    triangles[first_triangles[quads, None] + (0, 1)] = starts[quads, None, None] + ((1, 2, 3), (1, 3, 0))
    for polygon in concave[sizes[concave] > 4]:
        start, size, first = starts[polygon], sizes[polygon], first_triangles[polygon]
        outline = vertices[corners[start : start + size]]
        triangles[first : first + size - 2] = start + _ears(outline, normals[polygon])
    return triangles, polygons


def distinct_corners(*indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One corner for each distinct combination of the index arrays [C], and each corner's combination."""
    keys = indices[0]
    for more in indices[1:]:
        if not np.array_equal(more, indices[0]):
            if int(keys.max()) * (int(more.max()) + 1) > 2**62:
                keys = np.unique(keys, return_inverse=True)[1]
            keys = keys * (more.max() + 1) + more
    distinct, inverse = np.unique(keys, return_inverse=True)
    chosen = np.empty(len(distinct), np.int64)
    chosen[inverse] = np.arange(len(keys))
    return chosen, inverse


def rgba(colors: np.ndarray) -> np.ndarray:
    """uint8 [N, 4] from three or four columns that run from 0 to 1, 255 or 65,535."""
    colors = np.nan_to_num(colors)
    top = colors.max(initial=0)
    scale = 255 / 65535 if top > 255 else 255 if top <= 1 and colors.dtype.kind == "f" else 1
    result = np.full((len(colors), 4), 255, np.uint8)
    result[:, : colors.shape[1]] = np.rint(colors * scale).clip(0, 255)
    return result


def make_trimesh(
    vertices: np.ndarray,
    faces: np.ndarray,
    *,
    normals: np.ndarray | None = None,
    uv: np.ndarray | None = None,
    material: Material | None = None,
    vertex_colors: np.ndarray | None = None,
    face_colors: np.ndarray | None = None,
) -> trimesh.Trimesh:
    """A trimesh with nothing merged or dropped. The file's normals are its `vertex_attributes["normal"]`."""
    mesh = trimesh.Trimesh(vertices, faces, process=False)
    if material is not None or (uv is not None and vertex_colors is None and face_colors is None):
        uv = None if uv is None else np.nan_to_num(uv, posinf=0, neginf=0)
        mesh.visual = trimesh.visual.TextureVisuals(uv, material or SimpleMaterial(diffuse=(200, 200, 200)))
        if vertex_colors is not None:
            mesh.visual.vertex_attributes["color"] = vertex_colors
    elif vertex_colors is not None or face_colors is not None:
        face_colors = face_colors if vertex_colors is None else None
        mesh.visual = trimesh.visual.ColorVisuals(mesh, face_colors, vertex_colors)
    if normals is not None and np.isfinite(normals).all():
        mesh.vertex_attributes["normal"] = normals
    return mesh


def _ears(outline: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """int [n - 2, 3]: triangles of a concave outline [n, 3], which wind as it does."""
    axis = np.abs(normal).argmax()
    flat = np.ascontiguousarray(outline[:, [(axis + 1) % 3, (axis + 2) % 3]], np.float64)
    ears = mapbox_earcut.triangulate_float64(flat, np.array([len(flat)], np.uint32)).reshape(-1, 3)
    triangles = np.zeros((len(flat) - 2, 3), np.int64)  # Corners in a line leave some with no area.
    triangles[: len(ears)] = np.sort(ears, axis=1)
    return triangles
