"""Labels a mesh's own triangles from a label grid, and saws through what really serves two parts.

The grid says roughly where a boundary is, and the mesh says exactly. Each connected body that runs through
several parts gets a plane for each place where their labels meet. Bodies, the file's groups and those planes
divide the surface into cells, and a graph cut labels the cells. So a boundary is either the mesh's own or
flat, and a cut is made only where it rights more than it costs.
"""

import dataclasses

import numpy as np
from scipy import ndimage

from dc_tf.fitting import tidying
from dc_tf.fitting.part_field import PartField
from dc_tf.fitting.planes import WINDOW, Boundary, Plane, best_plane, within
from dc_tf.geometry.frames import voxel_of
from dc_tf.geometry.graph_cut import smooth_labels
from dc_tf.geometry.parts import TOUCHING
from dc_tf.geometry.patches import face_normals, norm, scatter, share_out, unit
from dc_tf.geometry.topology import SplitMesh, components, distinct, edge_keys, neighbours, weld

_SAMPLES = 40_000
_MOST_PLANES = 64
_LONG = 0.2  # Of a seam.
_FRAME = 0.45  # A frame covers less than this share of the hub's outline.
# What a unit of boundary costs: on a plane, more for a wide lid and far from its seam, and between groups.
_SAWN, _LID, _ASTRAY, _OWN = 2.0, 1.5, 3.0, 0.8
_PEELED = 8.0  # Between groups at an outside edge, where a part would take only the other's skin.
_AT_SHOULDER = (0.8, 0.25)  # Of that, where two things really meet, and where one of them is very small.
_WHOLE = 2**26  # All costs together, as integers.


@dataclasses.dataclass(frozen=True, eq=False)
class _Cut:
    body: int
    plane: Plane
    seam: np.ndarray
    price: float


def cut(
    vertices: np.ndarray, faces: np.ndarray, field: PartField, groups: np.ndarray | None = None
) -> tuple[SplitMesh, np.ndarray, np.ndarray]:
    """Cuts a mesh in the project's frame into parts. The surface stays the same, and gains no cracks.

    Args:
      groups: [F], the same for triangles of one object and material.

    Returns:
      The cut mesh, the label of each of its triangles, and the label of each input triangle's larger share.
    """
    sites = weld(vertices)
    once, twin = distinct(sites[faces])
    trial = SplitMesh(vertices, faces[once], sites)
    first, second, _ = neighbours(sites[trial.faces])
    bodies = components(first // 3, second // 3, len(once))
    cuts, frames = _plan(vertices[trial.faces], bodies, field)
    sides = _saw(trial, cuts, bodies)
    own = np.zeros(len(once), np.intp) if groups is None else groups[once]
    trial_parts = _label_cells(trial, sides, bodies[trial.origins], own[trial.origins], cuts, frames, field)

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
    cut_parts = tidying.with_links(mesh, cut_parts, field.hub)

    areas = norm(face_normals(mesh.vertices[mesh.faces])) + 1e-20
    count = len(field.labels)
    shares = np.bincount(mesh.origins * count + cut_parts, areas, len(faces) * count).reshape(-1, count)
    return mesh, field.labels[cut_parts], field.labels[shares.argmax(axis=1)]


def _samples(triangles: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points [N, 3], their triangles [N] and their areas [N]. Every group of triangles gets some."""
    areas = norm(face_normals(triangles)) + 1e-20
    counts = share_out(areas, _SAMPLES)
    totals = np.bincount(groups, counts)
    scarce = totals[groups] < 8
    counts[scarce] = counts[scarce].clip(1)
    some = np.flatnonzero(counts)
    points, owner = scatter(triangles[some], counts[some])
    owner = some[owner]
    return points, owner, np.where(scarce[owner], areas[owner] / counts[owner], areas.sum() / _SAMPLES)


def _plan(triangles: np.ndarray, bodies: np.ndarray, field: PartField) -> tuple[list[_Cut], np.ndarray]:
    """A plane for each place where two labels meet on a body that is deep in both.

    Also which bodies [B] are frames. A frame, such as a bent tube, runs along the hub and is no part of it.
    """
    points, owner, areas = _samples(triangles, bodies)
    costs, body_of = field.costs(points), bodies[owner]
    shares = _totals(body_of, costs == 0, areas)
    in_hub = costs[:, field.hub] == 0
    longest = np.ptp(points[in_hub], axis=0).argsort()[1:] if in_hub.any() else [0, 2]
    columns = voxel_of(points[in_hub][:, longest], 32) @ (1, 32)
    covered = np.bincount(np.unique(body_of[in_hub] * 1024 + columns) // 1024, minlength=len(shares))
    frames = (covered < _FRAME * len(np.unique(columns))) & (shares[:, field.hub] < 0.6 * shares.sum(axis=1))
    if costs.shape[1] < 2:
        return [], frames
    costs = field.costs(points, frames[body_of])
    whole = _totals(body_of, costs, areas)
    regret = costs[np.arange(len(points)), whole.argmin(axis=1)[body_of]]
    at_stake = np.bincount(body_of, areas * (regret > 0.8)) / field.unit**2
    pairs = np.sort(np.argsort(costs, axis=1)[:, :2], axis=1)
    on_seam = np.partition(costs, 1, axis=1)[:, 1] < 0.3
    normals, centres = face_normals(triangles), triangles.mean(axis=1)
    sampled, ranks = np.zeros(len(triangles), bool), shares.sum(axis=0)
    ranks[field.hub], nearest = np.inf, field.parts_of(centres)

    cuts: list[_Cut] = []
    known: dict[tuple[int, int], list[Plane]] = {}
    for body in np.argsort(-at_stake)[: min(np.count_nonzero(at_stake > 1), _MOST_PLANES)].tolist():
        mine, my_faces = np.flatnonzero(body_of == body), np.flatnonzero(bodies == body)
        for a, b in np.unique(pairs[mine[on_seam[mine]]], axis=0).tolist():
            seams = points[mine[on_seam[mine] & (pairs[mine] == (a, b)).all(axis=1)]]
            for seam in _clusters(seams, round(1 / field.unit)):
                # A long cut may stray far, as where a level plane leaves a shell's back and skims its seat.
                reach = WINDOW * field.unit * (1 if np.ptp(seam, axis=0).max() < _LONG else 3)
                near = mine[within(points[mine], seam, reach)]
                ours = near[np.minimum(costs[near, a], costs[near, b]) < 0.5]
                leanings = (costs[ours, a] - costs[ours, b]) * areas[ours]
                sampled[:] = False
                sampled[owner[ours]] = True
                small = within(centres[my_faces], seam, reach) & np.isin(nearest[my_faces], (a, b))
                local = my_faces[sampled[my_faces] | small | within(centres[my_faces], seam, 2 * field.unit)]
                is_central = field.is_symmetric and abs(seam[:, 0].min() + seam[:, 0].max()) < 2 * field.unit
                hub = 1 if ranks[b] > ranks[a] else -1
                boundary = Boundary(
                    seam,
                    points[ours],
                    leanings,
                    triangles[local],
                    normals[local],
                    field.unit,
                    is_central,
                    hub,
                )
                plane = best_plane(boundary, known.setdefault((a, b), []))
                known[a, b] += [plane, plane.mirrored()] if field.is_symmetric else [plane]
                if not _repeats(plane, body, seam, cuts) and len(cuts) < _MOST_PLANES:
                    price = _SAWN + _LID * _radius(seam, plane) / field.unit
                    price *= _AT_SHOULDER[int(field.is_small[[a, b]].any())] if plane.at_shoulder else 1
                    cuts.append(_Cut(body, plane, seam, price))
    return cuts, frames


def _totals(rows: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.stack([np.bincount(rows, column * weights) for column in values.T], axis=1)


def _repeats(plane: Plane, body: int, seam: np.ndarray, cuts: list[_Cut]) -> bool:
    """Whether the body has this plane already. That cut then serves this seam too."""
    for i, old in enumerate(cuts):
        if old.body == body and old.plane.offset == plane.offset and (old.plane.normal == plane.normal).all():
            cuts[i] = dataclasses.replace(old, seam=np.concatenate([old.seam, seam]))
            return True
    return False


def _radius(seam: np.ndarray, plane: Plane) -> float:
    """About the area of the lid that a cut would need, over its perimeter."""
    flat = seam - np.outer(seam @ plane.normal, plane.normal)
    return float(np.sqrt(np.linalg.eigvalsh(np.cov(flat.T, bias=True))[1].clip(0))) * 0.6


def _clusters(points: np.ndarray, resolution: int) -> list[np.ndarray]:
    """The points, by the touching voxels that they lie in, the largest group first."""
    voxels = tuple(voxel_of(points, resolution).T)
    grid = np.zeros((resolution,) * 3, bool)
    grid[voxels] = True
    found = ndimage.label(grid, TOUCHING)[0][voxels]
    sizes = np.bincount(found)
    return [
        points[found == each] for each in np.argsort(-sizes)[:16] if sizes[each] >= max(3, sizes.max() / 12)
    ]


def _saw(mesh: SplitMesh, cuts: list[_Cut], bodies: np.ndarray) -> np.ndarray:
    """Splits each body by its planes. Returns a hash [F] of the sides of them that each triangle lies on."""
    for each in cuts:
        mesh.slice(each.plane.normal, each.plane.offset, bodies[mesh.origins] == each.body)
    sides, bodies = np.zeros(len(mesh.faces), np.uint64), bodies[mesh.origins]
    marks = np.random.default_rng(0).integers(2**63, size=len(cuts), dtype=np.uint64)
    for body in {each.body for each in cuts}:
        mine = np.flatnonzero(bodies == body)
        centres = np.einsum("fci->fi", mesh.vertices[mesh.faces[mine]]) / 3
        for each, mark in zip(cuts, marks, strict=True):
            if each.body == body:
                sides[mine[each.plane.is_beyond(centres)]] += mark
    return sides


def _label_cells(
    mesh: SplitMesh,
    sides: np.ndarray,
    bodies: np.ndarray,
    groups: np.ndarray,
    cuts: list[_Cut],
    frames: np.ndarray,
    field: PartField,
) -> np.ndarray:
    """The part [F] of each triangle."""
    triangles = mesh.vertices[mesh.faces]
    edges, others, alone = neighbours(mesh.sites[mesh.faces])
    a, b = edges // 3, others // 3
    alone[~alone] = _is_doubled(triangles, mesh.sites[mesh.faces], edges[~alone], others[~alone])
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
    prices = np.full(len(a), np.inf)
    for each in cuts:
        mine = np.flatnonzero(bodies[a] == each.body)
        crossed = np.not_equal(*(each.plane.is_beyond(triangles[face[mine]].mean(axis=1)) for face in (a, b)))
        mine = mine[crossed]
        astray = ~within((starts[mine] + ends[mine]) / 2, each.seam, 3 * field.unit)
        prices[mine] = np.minimum(prices[mine], each.price + _ASTRAY * astray)
    weights = np.minimum(np.where(natural, own, 20), prices) * norm(ends - starts) * field.unit
    links, link = np.unique(np.sort(np.c_[cells[a], cells[b]], axis=1), axis=0, return_inverse=True)
    weights = np.bincount(link, weights, len(links))

    points, owner, areas = _samples(triangles, cells)
    costs = _totals(cells[owner], field.costs(points, frames[bodies[owner]]), areas)
    scale = _WHOLE / (costs.sum() + weights.sum() + 1e-20)
    parts = smooth_labels(
        np.ceil(costs * scale).astype(np.int64), links, np.ceil(weights * scale).astype(int)
    )
    unjoined = ~np.isin(np.arange(len(costs)), links)
    parts[unjoined] = costs[unjoined].argmin(axis=1)  # Rounding may have hidden a speck's costs.
    return tidying.without_strays(
        tidying.without_stubs(parts, links, points, cells[owner], areas, field.hub),
        links,
        points,
        cells[owner],
        areas,
    )[cells]


def _is_doubled(
    triangles: np.ndarray, corners: np.ndarray, edges: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """Which links at crowded edges are in one surface after all, whose two sides were triangulated apart."""
    face, corner = np.divmod(np.r_[edges, others], 3)
    start, end, apex = (triangles[face, (corner + step) % 3] for step in range(3))
    along = unit(end - start)
    wings = unit(apex - start - along * ((apex - start) * along).sum(axis=1, keepdims=True))
    which = np.unique(edge_keys(corners[face])[np.arange(len(face)), corner], return_inverse=True)[1]
    kinds = np.unique(which * 2**21 + (wings * 40 + 64.37).astype(np.int64) @ (1, 2**7, 2**14))
    return np.bincount(kinds >> 21)[which[: len(edges)]] <= 2


def _is_ridge(first: np.ndarray, second: np.ndarray, edge: np.ndarray, other_edge: np.ndarray) -> np.ndarray:
    """Whether pairs of triangles [n, 3, 3] meet in an outside edge. Flipped ones count at any sharp edge."""
    rows, normals = np.arange(len(first)), unit(face_normals(first))
    is_flipped = norm(first[rows, edge] - second[rows, other_edge]) < 1e-5
    is_sharp = np.abs((normals * unit(face_normals(second))).sum(axis=1)) < 0.8
    falls_away = (normals * (second[rows, (other_edge + 2) % 3] - first[rows, edge])).sum(axis=1) < 0
    return is_sharp & (falls_away | is_flipped)
