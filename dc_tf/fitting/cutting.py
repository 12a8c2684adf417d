"""Labels a mesh's own triangles from a label grid, and cuts those that span two parts.

A voxel is much coarser than a mesh, so the grid says roughly where a boundary is and the mesh says exactly.
Boundaries fall between connected pieces where they can, and then on creases. A piece, or a smooth region of
one, is cut only if it really runs through several parts, as a post does from the floor to the top of a back.
"""

import numpy as np

from dc_tf.fitting.part_field import PartField, margins, nearest
from dc_tf.fitting.seams import BAND, FINE, settle
from dc_tf.geometry.patches import compact, face_normals, norm, scatter
from dc_tf.geometry.topology import CENTRE, SplitMesh, components, distinct, neighbours, weld

_CREASE = np.cos(np.radians(50))
_BLEED = 2.1  # Voxels. A label this close to another's voxels may be only the grid's coarseness.
_SAMPLES = 40_000
_PROBED_AT_ONCE = 20_000
_PROBES = np.array([(i, j, 8 - i - j) for i in range(9) for j in range(9 - i)], np.float32) / 8


def cut(
    vertices: np.ndarray, faces: np.ndarray, field: PartField
) -> tuple[SplitMesh, np.ndarray, np.ndarray]:
    """Cuts a mesh in the project's frame into parts. The surface stays the same, and gains no cracks.

    Returns:
      The cut mesh, the label of each of its triangles, and the label of each input triangle's larger share.
    """
    mesh = SplitMesh(vertices, faces, weld(vertices))
    once, twin = distinct(mesh.sites[faces])
    allowed = _allowed_parts(vertices, faces[once], mesh.sites, field)[twin]
    parts = allowed.argmax(axis=1)
    undecided = allowed @ np.ones(allowed.shape[1], np.intp) > 1
    _shorten_edges(mesh, field, allowed, undecided)
    cut_parts = _cut_edges(mesh, field, allowed, undecided, parts)

    parts[mesh.origins] = cut_parts
    split = np.flatnonzero(np.bincount(mesh.origins)[mesh.origins] > 1)
    origins, rows = np.unique(mesh.origins[split], return_inverse=True)
    areas = norm(face_normals(mesh.vertices[mesh.faces[split]])) + 1e-20
    parts[origins] = _tally(rows, cut_parts[split], areas, (len(origins), allowed.shape[1])).argmax(axis=1)
    return mesh, field.labels[cut_parts], field.labels[parts]


def _allowed_parts(
    vertices: np.ndarray, faces: np.ndarray, sites: np.ndarray, field: PartField
) -> np.ndarray:
    """bool [F, K]: the parts that each triangle may belong to."""
    triangles = vertices.astype(np.float32)[faces]
    normals = face_normals(triangles)
    areas = norm(normals) + 1e-20
    counts = np.ceil(areas * (_SAMPLES / areas.sum())).astype(np.intp)
    points, owner = scatter(triangles, counts)
    distances, weights = field.voxel_distances(points), (areas / counts)[owner]

    first, second = neighbours(sites[faces])
    alignment = np.abs(np.einsum("ni,ni->n", normals[first], normals[second]))  # Faces may be flipped.
    smooth = alignment > _CREASE * areas[first] * areas[second]
    regions = components(first[smooth], second[smooth], len(areas))
    pieces = components(regions[first[~smooth]], regions[second[~smooth]], regions.max() + 1)[regions]

    in_piece = _real_parts(pieces[owner], distances, weights)[pieces]
    return _real_parts(regions[owner], np.where(in_piece[owner], distances, np.inf), weights)[regions]


def _real_parts(group: np.ndarray, distances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """bool [groups, K]: each group's largest part, and any other that is more than bleed."""
    part = distances.argmin(axis=1)
    area = _tally(group, part, weights, (group.max() + 1, distances.shape[1]))
    real = area.argmax(axis=1, keepdims=True) == np.arange(area.shape[1])
    enough = np.minimum(0.03 * area.sum(axis=1, keepdims=True), 0.1 * area.sum(axis=0))

    far = np.flatnonzero(~real[group, part])
    while True:
        far = far[np.where(real[group[far]], distances[far], np.inf).min(axis=1) > _BLEED]
        far = far[~real[group[far], part[far]]]
        excess = _tally(group[far], part[far], weights[far], area.shape) - enough
        growing = np.flatnonzero(excess.max(axis=1) > 0)
        if not len(growing):
            break
        real[growing, excess[growing].argmax(axis=1)] = True
    # A part so small that all of it looks like bleed must not vanish.
    neglected = (area * real).sum(axis=0) < 0.4 * area.sum(axis=0)
    return real | (neglected & (area > 0.25 * area.max(axis=0)))


def _shorten_edges(mesh: SplitMesh, field: PartField, allowed: np.ndarray, undecided: np.ndarray) -> None:
    """Halves the long edges of triangles near a boundary, until they are fine enough to settle it."""
    faces = np.flatnonzero(undecided)
    while len(faces):
        triangles = mesh.vertices[mesh.faces[faces]].astype(np.float32)
        long = norm(np.roll(triangles, -1, axis=1) - triangles) * field.resolution > FINE
        large = np.flatnonzero(long.any(axis=1))
        spanning = np.zeros(len(faces), bool)
        for start in range(0, len(large), _PROBED_AT_ONCE):
            some = large[start : start + _PROBED_AT_ONCE]
            distances = field.voxel_distances(_PROBES @ triangles[some])
            may_be = allowed[mesh.origins[faces[some]], None]
            parts = nearest(distances, may_be)
            close = margins(np.where(may_be, distances, np.inf)) < BAND - 1
            spanning[some] = ((parts != parts[:, :1]) | close).any(axis=1)
        face, edge = np.nonzero(long & spanning[:, None])
        was_split = np.zeros(len(mesh.faces), bool)
        was_split[faces[face]] = True
        faces = np.flatnonzero(was_split[mesh.split(faces[face], edge, np.full(len(face), 0.5))[0]])


def _cut_edges(
    mesh: SplitMesh, field: PartField, allowed: np.ndarray, undecided: np.ndarray, parts: np.ndarray
) -> np.ndarray:
    """Splits each edge whose ends lie in different parts where they meet. Returns each triangle's part."""
    corner_parts = np.repeat(parts[mesh.origins, None], 4, axis=1)
    faces = np.flatnonzero(undecided[mesh.origins])
    if not len(faces):
        return corner_parts[:, 0]
    used, welded = compact(mesh.sites[mesh.faces[faces]], mesh.sites.max() + 1)
    points, may_be = np.empty((len(used), 3)), allowed[mesh.origins[faces]]
    points[welded] = mesh.vertices[mesh.faces[faces]]
    distances = field.distances(points)
    shares = _settled_shares(points, welded, distances, may_be, field)
    # Where a share is settled, its negative stands in for the distance.
    corners = nearest(np.where(np.isnan(shares), distances, -shares)[welded], may_be[:, None])
    corner_parts[faces, :3] = corners
    corner_parts[faces, CENTRE] = np.where(corners[:, 1] == corners[:, 2], corners[:, 1], corners[:, 0])

    row, edge = np.nonzero(corners != np.roll(corners, -1, axis=1))
    start, end = welded[row, edge], welded[row, (edge + 1) % 3]
    first, second = corners[row, edge], corners[row, (edge + 1) % 3]
    lead, lag = (np.abs(shares[at, first] - shares[at, second]) + 1e-6 for at in (start, end))
    along = (lead / (lead + lag)).astype(float).clip(0.01, 0.99)
    rest = np.isnan(along)
    along[rest] = _crossing(field, points[start[rest]], points[end[rest]], first[rest], second[rest])
    return corner_parts[mesh.split(faces[row], edge, along)]


def _settled_shares(
    points: np.ndarray, faces: np.ndarray, distances: np.ndarray, allowed: np.ndarray, field: PartField
) -> np.ndarray:
    possible = np.zeros(distances.shape, bool)
    for part, may_be in enumerate(allowed.T):
        possible[faces[may_be], part] = True
    some = points[faces[:: 1 + len(faces) // 20_000]]
    volume = np.einsum("fi,fi->", some[:, 0] - some.mean(axis=(0, 1)), face_normals(some))
    distances = np.where(possible, distances, np.inf)
    depths = field.depths(points, distances.argmin(axis=1))
    return settle(points * field.resolution, faces, distances, depths, np.sign(volume))


def _crossing(
    field: PartField, start: np.ndarray, end: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """The share of each line at which the second part becomes nearer than the first, by bisection."""
    along, each = np.full(len(start), 0.5), np.arange(len(start))
    for halving in range(2, 9):
        here = field.distances(start + along[:, None] * (end - start))
        along += np.where(here[each, first] < here[each, second], 1, -1) / 2**halving
    return along


def _tally(rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.bincount(rows * shape[1] + columns, weights, shape[0] * shape[1]).reshape(shape)
