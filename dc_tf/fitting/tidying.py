"""What a joiner would change in a fresh cut: no sliver stays behind, and a post is cut level with the hub."""

import numpy as np
from scipy import ndimage, spatial

from dc_tf.fitting.planes import within
from dc_tf.geometry.frames import voxel_of
from dc_tf.geometry.patches import box_around, face_normals, norm, scatter, share_out, unit
from dc_tf.geometry.topology import SplitMesh, components_of, neighbours, shells_of

_TOUCH = 0.012
_COARSE = 48  # Voxels a side, each wider than that.
_STRAY = 0.12  # Of the area of its part's largest piece.
_STUB = 0.16  # Of the area of its part.
_POST = 0.13  # The widest post.
_SPAN = 0.25  # The hub is no further than this above or below a post's cut.
_BESIDE = 0.02  # What is this near to a post holds on to it.
_FILLET, _AROUND = 0.015, 0.045  # From a stump's cut: where the hub's own top begins, and how far it counts.
_UP = np.array([0.0, 1.0, 0.0])


def without_skins(parts: np.ndarray, links: np.ndarray, in_plane: np.ndarray) -> np.ndarray:
    """Gives back each piece that has no body, as all its cells [C] lie in the plane of a cut."""
    pieces = components_of(links[parts[links[:, 0]] == parts[links[:, 1]]], len(parts))
    is_skin = (np.bincount(pieces, ~in_plane) == 0)[pieces]
    mine, theirs = np.concatenate([links, links[:, ::-1]]).T
    part_of = np.empty(pieces.max() + 1, np.intp)
    part_of[pieces] = parts
    given = is_skin[mine] & ~is_skin[theirs]
    part_of[pieces[mine[given]]] = parts[theirs[given]]
    return part_of[pieces]


def without_stubs(
    parts: np.ndarray, links: np.ndarray, points: np.ndarray, cells: np.ndarray, areas: np.ndarray, hub: int
) -> np.ndarray:
    """Gives back each small end that was sawn from one other part, such as an arm's from behind a back.

    A foot is no stub, and nor is a post that rises from a leg or the hub.
    The arguments are those of `without_strays`.
    """
    same = parts[links[:, 0]] == parts[links[:, 1]]
    pieces = components_of(links[same], len(parts))
    sizes, totals = np.bincount(pieces[cells], areas), np.bincount(parts[cells], areas)
    stands = np.bincount(pieces[cells], points[:, 1] < points[:, 1].min() + 0.03) > 0
    part_of = np.empty(len(sizes), np.intp)
    part_of[pieces] = parts
    cuts = np.unique(pieces[np.concatenate([links[~same], links[~same, ::-1]])], axis=0)
    for piece in np.flatnonzero(
        (sizes < _STUB * totals[part_of]) & ~stands & np.isin(np.arange(len(sizes)), cuts)
    ):
        others = cuts[cuts[:, 0] == piece, 1]
        is_post = (stands[others] | (part_of[others] == hub)).any() and part_of[piece] != hub
        if len(set(part_of[others])) == 1 and sizes[piece] < 0.8 * sizes[others].sum() and not is_post:
            part_of[piece] = part_of[others[0]]
    return part_of[pieces]


def without_panels(parts: np.ndarray, points: np.ndarray, cells: np.ndarray, hub: int) -> np.ndarray:
    """Gives a hub that stands on the floor any part that is only a panel in its side."""
    heights = {part: points[parts[cells] == part, 1] for part in np.unique(parts).tolist()}
    floor = points[:, 1].min() + 0.015
    if hub not in heights or heights[hub].min() > floor:
        return parts
    panels = [
        part
        for part, own in heights.items()
        if own.min() < floor and floor + 0.08 < own.max() < heights[hub].max()
    ]
    return np.where(np.isin(parts, panels), hub, parts)


def without_strays(
    parts: np.ndarray, links: np.ndarray, points: np.ndarray, cells: np.ndarray, areas: np.ndarray
) -> np.ndarray:
    """Gives each small piece that touches no more of its own part to the part that it touches most.

    Args:
      parts: [C], of each cell of a surface.
      links: [E, 2], the cells that share edges.
      points, cells, areas: Samples [N, 3], the cell [N] of each, and the area [N] that it stands for.
    """
    spot = (points / (_TOUCH / 2) + 512).astype(np.int64) @ (1, 2**10, 2**20)
    few = np.unique(spot + (cells.astype(np.int64) << 30), return_index=True)[1][:100_000]
    voxels, crowded = tuple(voxel_of(points[few], _COARSE).T), []
    for sign in (1, -1):  # Only where two cells come near is there anything to find.
        grid = np.full((_COARSE,) * 3, -len(parts), np.int32)
        np.maximum.at(grid, voxels, sign * cells[few].astype(np.int32))
        crowded.append(ndimage.maximum_filter(grid, 3)[voxels] > sign * cells[few])
    few = few[crowded[0] | crowded[1]]
    pairs = cells[few][spatial.KDTree(points[few]).query_pairs(_TOUCH, output_type="ndarray")]
    pairs = np.concatenate([pairs[pairs[:, 0] != pairs[:, 1]], links])
    pairs = np.concatenate([pairs, pairs[:, ::-1]])
    for _ in range(3):
        pieces = components_of(pairs[parts[pairs[:, 0]] == parts[pairs[:, 1]]], len(parts))
        sizes, largest = np.bincount(pieces[cells], areas)[pieces], np.zeros(parts.max() + 1)
        np.maximum.at(largest, parts, sizes)
        stray = sizes < _STRAY * largest[parts]
        mine, theirs = pairs[stray[pairs[:, 0]] & ~stray[pairs[:, 1]]].T
        if not len(mine):
            break
        votes = np.zeros((pieces.max() + 1, len(largest)))
        np.add.at(votes, (pieces[mine], parts[theirs]), 1)
        parts = np.where(votes.sum(axis=1)[pieces] > 0, votes.argmax(axis=1)[pieces], parts)
    return parts


def with_links(mesh: SplitMesh, parts: np.ndarray, hub: int) -> np.ndarray:
    """Where an upright post changes part beside the hub, gives the hub the length that lies against it.

    A rear leg then ends level with the seat's underside and the back's post level with its top. The link
    between them holds whichever stays. Splits the mesh, and returns the part [F] of each of its triangles.
    """
    seams = _post_seams(mesh, parts, hub)
    if not seams or not (parts == hub).any():
        return parts
    triangles = mesh.triangles(parts == hub)
    held = np.concatenate([sampled(triangles)[0], triangles.reshape(-1, 3)])
    for box, pair in seams:
        level, column = box[:, 1].mean(), box + np.outer((-_SPAN, _SPAN), _UP)
        near = held[within(held, column, 0.08)]
        gaps = norm((near - near.clip(*column))[:, ::2])
        if not len(near) or gaps.min() > _BESIDE:
            continue
        heights = near[(gaps < gaps.min() + _BESIDE) & (np.abs(near[:, 1] - level) < _SPAN), 1]
        if len(heights) and np.ptp(heights) < _SPAN:
            parts = _linked(
                mesh, parts, box, pair, heights.min(), max(heights.max(), heights.min() + 0.005), hub
            )
    return parts


def without_stumps(mesh: SplitMesh, parts: np.ndarray, hub: int) -> np.ndarray:
    """Where a part was sawn off above the hub's top, saws again level with that, and gives it the stump.

    Splits the mesh, and returns the part [F] of each of its triangles.
    """
    seams = []
    for edges, beside in rings(mesh, parts):
        others = np.setdiff1d(parts[beside], hub)
        if len(others) == 1 and hub in parts[beside]:
            heights = [
                mesh.vertices[mesh.faces[beside[parts[beside] == p]], 1].mean() for p in (hub, *others)
            ]
            counts = 1 + (norm(edges[:, 1] - edges[:, 0]) / 0.005).astype(int)
            shares = np.concatenate([np.arange(count) / count for count in counts])[:, None]
            starts, ends = edges.repeat(counts, axis=0).transpose(1, 0, 2)
            seams += [(starts + shares * (ends - starts), others[0])] if heights[1] > heights[0] else []
    if not seams:
        return parts
    points, normals = sampled(mesh.triangles(parts == hub))
    gaps = np.array([_aside(points, seam) for seam, _ in seams])
    is_clear = gaps.min(axis=0) > _FILLET
    for (seam, part), gap in zip(seams, gaps, strict=True):
        around = is_clear & (gap < _AROUND)
        level = points[around, 1].max(initial=-np.inf) + 0.001
        is_flat = np.abs(normals[around & (points[:, 1] > level - 0.02), 1]) > 0.85
        if not 0.002 < seam[:, 1].min() - level < _POST or is_flat.mean() < 0.4:
            continue
        above = np.flatnonzero(mesh.vertices[:, 1] > level)
        in_stump = np.zeros(len(mesh.vertices), bool)
        in_stump[above] = _aside(mesh.vertices[above], seam) < (_FILLET + _AROUND) / 2
        chosen = (parts == hub) & in_stump[mesh.faces].any(axis=1)
        parent = mesh.slice(_UP, level, chosen)
        parts, chosen = parts[parent], np.flatnonzero(chosen[parent])
        chosen = chosen[mesh.centres(chosen)[:, 1] > level]
        corners = mesh.corners(chosen)
        shell = shells_of(corners)
        is_fused = np.isin(corners, mesh.corners(parts == part)).any(axis=1)
        parts[chosen[np.isin(shell, shell[is_fused])]] = part
    return parts


def _aside(points: np.ndarray, seam: np.ndarray) -> np.ndarray:
    """How far [N] points are from a seam's [S, 3] as seen from above, or infinity if that is far."""
    gaps, near = np.full(len(points), np.inf), within(points * (1, 0, 1), seam * (1, 0, 1), _AROUND)
    gaps[near] = spatial.KDTree(seam[:, ::2]).query(points[near, ::2], distance_upper_bound=_AROUND)[0]
    return gaps


def sampled(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points [N, 3] all over them, and their unit normals [N, 3]."""
    normals = face_normals(triangles)
    counts = share_out(norm(normals), 30_000)
    some = np.flatnonzero(counts)
    points, owners = scatter(triangles.take(some, axis=0), counts[some])
    return points, unit(normals.take(some[owners], axis=0))


def rings(mesh: SplitMesh, parts: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each connected seam between parts: the ends [E, 2, 3] of its edges, and the triangles beside them."""
    corners = mesh.corners()
    somewhere = np.empty(mesh.sites.max() + 1, np.intp)
    somewhere[corners] = parts[:, None]
    shared = np.zeros(len(somewhere), bool)
    shared[corners[somewhere[corners] != parts[:, None]]] = True
    near = np.flatnonzero(np.logical_or.reduce(shared.take(corners.T)))
    edges, others, _ = neighbours(corners[near])
    differ = parts[near[edges // 3]] != parts[near[others // 3]]
    a, b, corner = near[edges[differ] // 3], near[others[differ] // 3], edges[differ] % 3
    ends = np.c_[mesh.faces[a, corner], mesh.faces[a, (corner + 1) % 3]]
    seams = components_of(mesh.sites[ends], len(somewhere))[mesh.sites[ends[:, 0]]]
    return [
        (mesh.vertices[ends[seams == seam]], np.r_[a, b][np.tile(seams == seam, 2)])
        for seam in np.unique(seams)[:64]
    ]


def _post_seams(mesh: SplitMesh, parts: np.ndarray, hub: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The box of each small, level ring between two parts but the hub, and its lower and upper part."""
    seams = []
    for edges, beside in rings(mesh, parts):
        box = box_around(edges.reshape(-1, 3))
        pair, (width, height, depth) = np.unique(parts[beside]), box[1] - box[0]
        if (
            len(pair) == 2
            and hub not in pair
            and 0.8 * height < min(max(width, depth), _POST) == max(width, depth)
        ):
            heights = [mesh.vertices[mesh.faces[beside[parts[beside] == part]], 1].mean() for part in pair]
            seams.append((box, pair[np.argsort(heights)]))
    return seams


def _linked(
    mesh: SplitMesh, parts: np.ndarray, box: np.ndarray, pair: np.ndarray, low: float, high: float, hub: int
) -> np.ndarray:
    """Relabels one post: the lower part up to `low`, the hub up to `high`, and then the upper part."""
    bottom, top = min(low, box[0, 1]), max(high, box[1, 1])
    heights = mesh.vertices[:, 1][mesh.faces].T
    chosen = np.isin(parts, pair) & (heights.max(axis=0) > bottom - 1e-4) & (heights.min(axis=0) < top + 1e-4)
    faces = np.flatnonzero(chosen)
    shell = shells_of(mesh.corners(faces))
    points = mesh.triangles(faces).reshape(-1, 3)
    chosen[faces] = np.isin(shell, shell.repeat(3)[within(points, box, 1e-5)])
    points = mesh.triangles(chosen).reshape(-1, 3)
    points = points[(points[:, 1] > bottom + 1e-4) & (points[:, 1] < top - 1e-4)]
    if len(points) and np.ptp(points[:, ::2], axis=0).max() > 1.5 * _POST:
        return parts  # It branches there.
    for level in (low, high):
        parent = mesh.slice(_UP, level, chosen)
        parts, chosen = parts[parent], chosen[parent]
    middles = mesh.vertices[:, 1][mesh.faces[chosen]].mean(axis=1)
    parts[chosen] = np.select([middles < low, middles > high], pair, hub)
    return parts
