"""Surfaces that a file has twice, once for each side, as SketchUp's and ShapeNet's do.

The two sides of a polygon are often triangulated differently, so they share only its own edges.
"""

import numpy as np

from dc_tf.geometry.patches import face_normals, unit
from dc_tf.geometry.topology import components, distinct, edge_keys, neighbours, weld

_ASKEW = np.array([0.3851, 0.7937, 0.4709])  # A direction to which no face is square.


def joined_edges(triangles: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`neighbours`, but edges count as alone where only the two sides of one surface crowd them."""
    edges, others, alone = neighbours(corners)
    both = np.r_[edges[~alone], others[~alone]]
    which = np.unique(edge_keys(corners[both // 3])[np.arange(len(both)), both % 3], return_inverse=True)[1]
    kinds = np.unique(
        which * 2**21 + (_wings(triangles, both) * 40 + 64.37).astype(np.int64) @ (1, 2**7, 2**14)
    )
    alone[~alone] = np.bincount(kinds >> 21)[which[: len(both) // 2]] <= 2
    return edges, others, alone


def bodies(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The body [F] of each triangle. Unlike shells, two that only share corners or edges are apart."""
    corners = weld(vertices)[faces]
    once, twin = distinct(corners)
    first, second, alone = joined_edges(vertices[faces[once]], corners[once])
    return components(first[alone] // 3, second[alone] // 3, len(once))[twin]


def is_reverse(triangles: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Which triangles [F, 3, 3], with their corners' sites [F, 3], only repeat a polygon's other side."""
    keys, normals = edge_keys(corners).ravel(), face_normals(triangles)
    order, facings, has_twin = np.argsort(keys), unit(normals), np.zeros(len(keys), bool)
    for step in (1, 2, 3):  # Four triangles meet at most such edges.
        a, b = (each[keys[order[step:]] == keys[order[:-step]]] for each in (order[step:], order[:-step]))
        opposed = np.einsum("ni,ni->n", facings[a // 3], facings[b // 3]) < -0.98
        a, b = a[opposed], b[opposed]
        twins = (_wings(triangles, a) * _wings(triangles, b)).sum(axis=1) > 0.98
        has_twin[a[twins]] = has_twin[b[twins]] = True
    if not has_twin.any():
        return np.zeros(len(corners), bool)
    edges, others, alone = neighbours(corners)
    within = alone & ~has_twin[edges]
    polygon = components(edges[within] // 3, others[within] // 3, len(corners))
    twins_of, shell = has_twin.reshape(-1, 3).sum(axis=1), components(edges // 3, others // 3, len(corners))
    # Two solids that touch also have faces back to back, but their other edges are plain creases.
    is_crease = (facings[edges // 3] * facings[others // 3]).sum(axis=1) < 0.9
    creases = np.bincount(shell[edges[within & is_crease] // 3], minlength=shell.max(initial=0) + 1)
    is_twice = np.bincount(shell, twins_of) > np.maximum(0.3 * np.bincount(shell), 4 * creases)
    faces_away = (np.bincount(polygon, twins_of) > 0) & (np.bincount(polygon, normals @ _ASKEW) < 0)
    return is_twice[shell] & faces_away[polygon]


def _wings(triangles: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The direction [E, 3] in which each edge's triangle leaves it."""
    face, corner = np.divmod(edges, 3)
    start, end, apex = (triangles[face, (corner + step) % 3] for step in range(3))
    along = unit(end - start)
    return unit(apex - start - along * ((apex - start) * along).sum(axis=1, keepdims=True))
