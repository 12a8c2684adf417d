"""Labels a mesh's own triangles from a label grid, and saws through what really serves two parts.

The grid says roughly where a boundary is, and the mesh says exactly. Each connected body that runs through
several parts gets a plane for each place where their labels meet. Bodies, the file's groups and those planes
divide the surface into cells, and a graph cut labels the cells. So a boundary is either the mesh's own or
flat, and a cut is made only where it rights more than it costs.
"""

import numpy as np

from dc_tf.fitting import tidying
from dc_tf.fitting.judging import Judge, samples, totals, with_feet
from dc_tf.fitting.levelling import levelled
from dc_tf.fitting.overruns import at_the_slab
from dc_tf.fitting.panels import with_panels
from dc_tf.fitting.part_field import PartField
from dc_tf.fitting.planes import within
from dc_tf.fitting.planning import Cut, plan
from dc_tf.fitting.rooting import at_roots
from dc_tf.geometry.doubling import joined_edges
from dc_tf.geometry.graph_cut import smooth_labels
from dc_tf.geometry.patches import face_normals, norm, unit
from dc_tf.geometry.topology import SplitMesh, components, distinct, neighbours, pair_keys, weld

# What a unit of boundary costs, beside a cut's own price:
_ASTRAY = 3.0  # more on a plane, far from its seam;
_OWN = 1.2  # between the file's groups, or things that only touch;
_PEELED = 8.0  # and between groups at an outside edge, where a part would take only the other's skin.
_WHOLE = 2**26  # All costs together, as integers.


def cut(
    vertices: np.ndarray, faces: np.ndarray, field: PartField, groups: np.ndarray | None = None
) -> tuple[SplitMesh, np.ndarray, np.ndarray]:
    """Cuts a mesh in the project's frame into parts. The surface stays the same, and gains no cracks.

    Args:
      groups: [F], the same for triangles of one object and material.

    Returns:
      The cut mesh, the label of each of its triangles, and the label of each input triangle's larger share.
    """
    field, sites = with_feet(field), weld(vertices)
    once, twin = distinct(sites[faces])
    trial = SplitMesh(vertices, faces[once], sites)
    first, second, _ = neighbours(trial.corners())
    bodies = components(first // 3, second // 3, len(once))
    triangles = trial.triangles()
    points, owner, areas = samples(triangles, bodies)
    judge = Judge(field, points, bodies[owner], areas)
    cuts = plan(triangles, bodies, judge, points, owner, areas)
    sides = _saw(trial, cuts, bodies)
    own = np.zeros(len(once), np.intp) if groups is None else groups[once]
    trial_parts = _label_cells(trial, sides, bodies[trial.origins], own[trial.origins], cuts, judge)

    # Only the triangles that got two labels are really split.
    parts = np.empty(len(once), np.intp)
    parts[trial.origins] = trial_parts
    mixed = np.zeros(len(once), bool)
    mixed[trial.origins[parts[trial.origins] != trial_parts]] = True
    mesh = SplitMesh(vertices, faces, sites)
    real_sides = _saw(mesh, cuts, np.where(mixed, bodies, -1)[twin])
    origins = twin[mesh.origins]
    cut_parts, asked, known = parts[origins], mixed[origins], mixed[trial.origins]
    if asked.any():
        keys = sides[known] + trial.origins[known].astype(np.uint64)
        order = np.argsort(keys)
        found = np.searchsorted(keys[order], real_sides[asked] + origins[asked].astype(np.uint64))
        cut_parts[asked] = trial_parts[known][order[found.clip(max=len(order) - 1)]]
    if judge.level is None:
        cut_parts = tidying.with_links(mesh, cut_parts, field.hub)
    cut_parts = tidying.without_stumps(mesh, cut_parts, field.hub)
    if judge.has_slab:  # Any other hub may be a limb itself, as a lamp's stem is.
        cut_parts = at_roots(mesh, cut_parts, field.hub)
    if judge.has_slab and judge.level is None:
        cut_parts = at_the_slab(mesh, levelled(mesh, cut_parts, field.hub), field.hub)
    cut_parts = with_panels(mesh, cut_parts, field, points, areas)

    areas = norm(face_normals(mesh.triangles())) + 1e-20
    count = len(field.labels)
    shares = np.bincount(mesh.origins * count + cut_parts, areas, len(faces) * count).reshape(-1, count)
    return mesh, field.labels[cut_parts], field.labels[shares.argmax(axis=1)]


def _saw(mesh: SplitMesh, cuts: list[Cut], bodies: np.ndarray) -> np.ndarray:
    """Splits each body by its planes. Returns a hash [F] of the sides of them that each triangle lies on."""
    for each in cuts:
        mesh.slice(each.plane.normal, each.plane.offset, bodies[mesh.origins] == each.body)
    sides, bodies = np.zeros(len(mesh.faces), np.uint64), bodies[mesh.origins]
    marks = np.random.default_rng(0).integers(2**63, size=len(cuts), dtype=np.uint64)
    for body in {each.body for each in cuts}:
        mine = np.flatnonzero(bodies == body)
        centres = mesh.centres(mine)
        for each, mark in zip(cuts, marks, strict=True):
            if each.body == body:
                sides[mine] += mark * each.plane.sides(centres)
    return sides


def _label_cells(
    mesh: SplitMesh,
    sides: np.ndarray,
    bodies: np.ndarray,
    groups: np.ndarray,
    cuts: list[Cut],
    judge: Judge,
) -> np.ndarray:
    """The part [F] of each triangle."""
    triangles = mesh.triangles()
    edges, others, alone = joined_edges(triangles, mesh.corners())
    a, b = edges // 3, others // 3
    natural = ~alone | (groups[a] != groups[b])
    # Where closed things share an edge, the file's own vertices still tell which triangles belong together.
    crowded = np.unique(np.r_[a[~alone], b[~alone]])
    first, second, paired = neighbours(mesh.faces[crowded])
    c, d = np.r_[a[alone], crowded[first[paired] // 3]], np.r_[b[alone], crowded[second[paired] // 3]]
    inner = (groups[c] == groups[d]) & (sides[c] == sides[d])
    cells = components(c[inner], d[inner], len(triangles))

    border = cells[a] != cells[b]
    a, b, corner, natural = a[border], b[border], edges[border] % 3, natural[border]
    own = np.where(
        alone[border] & _is_ridge(triangles[a], triangles[b], corner, others[border] % 3), _PEELED, _OWN
    )
    starts, ends = triangles[a, corner], triangles[a, (corner + 1) % 3]
    prices, in_plane = np.full(len(a), np.inf), np.zeros(cells.max() + 1, bool)
    beside, body_of = (mesh.centres(a), mesh.centres(b)), bodies[a]
    for each in cuts:
        mine = np.flatnonzero(body_of == each.body)
        first, second = (each.plane.sides(centres.take(mine, axis=0)) for centres in beside)
        in_plane[cells[np.r_[a[mine][first == 1], b[mine][second == 1]]]] = True
        mine = mine[first != second]
        astray = ~within((starts[mine] + ends[mine]) / 2, each.seam, 3 * judge.field.unit)
        prices[mine] = np.minimum(prices[mine], each.price + _ASTRAY * astray)
    weights = np.minimum(np.where(natural, own, 20), prices) * norm(ends - starts) * judge.field.unit
    keys, link = np.unique(pair_keys(cells[a], cells[b]), return_inverse=True)
    links, weights = np.c_[keys >> 32, keys & 0xFFFFFFFF], np.bincount(link, weights, len(keys))

    points, owner, areas = samples(triangles, cells)
    costs = totals(cells[owner], judge.costs(points, bodies[owner], softly=True), areas)
    scale = _WHOLE / (costs.sum() + weights.sum() + 1e-20)
    parts = smooth_labels(np.ceil(costs * scale).astype(int), links, np.ceil(weights * scale).astype(int))
    unjoined = ~np.isin(np.arange(len(costs)), links)
    parts[unjoined] = costs[unjoined].argmin(axis=1)  # Rounding may have hidden a speck's costs.
    parts = tidying.without_skins(parts, links, in_plane)
    parts = tidying.without_stubs(parts, links, points, cells[owner], areas, judge.field.hub)
    if judge.level is not None:
        parts = tidying.without_panels(parts, points, cells[owner], judge.field.hub)
    return tidying.without_strays(parts, links, points, cells[owner], areas)[cells]


def _is_ridge(first: np.ndarray, second: np.ndarray, edge: np.ndarray, other_edge: np.ndarray) -> np.ndarray:
    """Whether pairs of triangles [n, 3, 3] meet in an outside edge. Flipped ones count at any sharp edge."""
    rows, normals = np.arange(len(first)), unit(face_normals(first))
    is_flipped = norm(first[rows, edge] - second[rows, other_edge]) < 1e-5
    is_sharp = np.abs((normals * unit(face_normals(second))).sum(axis=1)) < 0.8
    falls_away = (normals * (second[rows, (other_edge + 2) % 3] - first[rows, edge])).sum(axis=1) < 0
    return is_sharp & (falls_away | is_flipped)
