"""Settles the boundaries between parts on a surface that is finely meshed around them.

Labels spread along the surface from where they are sure, as heat would, and a concave crease insulates. So a
boundary slides into the nearest crease, where a leg leaves a seat, and is smooth where there is none.
Each part is sure of its own middle, however small it is, or its neighbours would drown it.
"""

import numpy as np
from scipy import sparse

from dc_tf.fitting.part_field import margins
from dc_tf.geometry.patches import compact, face_normals, norm

BAND = 3.0  # Voxels. A boundary moves no further than this.
FINE = 2.0  # Voxels. A triangle with a longer edge is too coarse to take part.
_REACH = 0.8  # Of the band's width: over this distance, a label that is nearly sure outweighs its neighbours.
_INSULATION = 30.0  # A radian of concave turn resists as much as this many voxels of flat surface.


def settle(
    points: np.ndarray, faces: np.ndarray, distances: np.ndarray, depths: np.ndarray, outwards: float
) -> np.ndarray:
    """Each part's share [V, K] at the vertices near a boundary, and NaN at the others.

    Args:
      points: [V, 3] in voxels, welded.
      faces: [F, 3], the triangles that may belong to more than one part.
      distances: [V, K] in voxels from each part, infinite for a part that a vertex cannot belong to.
      depths: [V], the largest margin that each vertex's nearest part has around it.
      outwards: 1 if the faces are anticlockwise from outside, and -1 if they are clockwise.
    """
    shares = np.full(distances.shape, np.nan, np.float32)
    margin = margins(distances)
    band = (depths - 0.5).clip(1, BAND)  # The surface may stop half a voxel short of the deepest centre.
    in_band = margin < band
    used, faces = compact(
        faces[in_band[faces[:, 0]] | in_band[faces[:, 1]] | in_band[faces[:, 2]]], len(points)
    )
    points, band, certainty, count = points[used], band[used], (margin / band)[used], len(used)

    triangles = points[faces]
    edges, across = np.roll(triangles, -1, axis=1) - triangles, face_normals(triangles)
    areas = norm(across)

    def gather(values: np.ndarray) -> np.ndarray:
        return np.bincount(faces.ravel(), np.repeat(values, 3), count)

    normals, mass = np.stack([gather(column) for column in across.T], axis=1), gather(areas)
    oriented = norm(normals) > 0.5 * mass  # Where faces are doubled or flipped, no crease is seen.
    free = in_band[used] & (gather(norm(edges).max(axis=1, initial=0) > 1.001 * FINE) == 0)
    if not free.any():
        return shares
    normals *= outwards / np.maximum(norm(normals), 1e-20)[:, None]

    starts, ends = faces, np.roll(faces, -1, axis=1)
    lengths = norm(edges)
    widths = np.maximum(2 * areas, 1e-3 * lengths.max(axis=1) ** 2 + 1e-20)[:, None]  # Slivers stay solvable.
    cotangents = -np.einsum("fei,fei->fe", np.roll(edges, 1, 1), np.roll(edges, -1, 1)) / widths
    bend = np.einsum("fei,fei->fe", normals[starts] - normals[ends], edges) / (lengths**2 + 1e-12)
    concavity = (bend * (oriented[starts] & oriented[ends])).max(axis=1, initial=0, keepdims=True)
    conductance = cotangents / 2 / (1 + _INSULATION * concavity)
    links = sparse.csr_array((conductance.ravel(), (starts.ravel(), ends.ravel())), (count, count))
    links = (links + links.T)[free]

    # The starting shares fall evenly across the band, so that a flat boundary stays flat on any triangles.
    near = distances[used] - distances[used].min(axis=1, keepdims=True)
    lead = np.where(near > 0, -near / band[:, None], certainty[:, None])
    labels = (0.5 + lead / 2).clip(0, 1).astype(float)
    trust = mass[free] / 3 * (0.02 + certainty[free] ** 2) / (_REACH * band[free]) ** 2 + 1e-9
    system = sparse.diags_array(links.sum(axis=1) + trust) - links[:, free]
    solver = sparse.linalg.splu(system.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    labels[free] = solver.solve(trust[:, None] * labels[free] + links[:, ~free] @ labels[~free])
    shares[used[free]] = labels[free]
    return shares
