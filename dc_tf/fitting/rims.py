"""Rims: the loops that a cut's edges form, also where the mesh is a patchwork and they do not close."""

import collections
from collections.abc import Iterator

import manifold3d
import numpy as np

from dc_tf.geometry.patches import norm, unit

FLAT = 1e-4  # Points this near to a plane lie in it.
_MOST_PLANES, _MOST_ENDS = 6, 600
_BRIDGED = 0.45  # Of a rim's own length. One with longer gaps is the edge of a sheet, and needs no lid.


def closed_up(
    points: np.ndarray, sites: np.ndarray, over: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Flat rims from edges that form no loop: each one's corners [n, 3], its outward normal and its edges.

    Args:
      points, sites: The two ends of each edge, [E, 2, 3] and [E, 2].
      over: [E, 3], the way across each edge to the other side of the cut, as long as the edge.
    """
    left = np.arange(len(points))
    for _ in range(_MOST_PLANES):
        if len(left) < 3 or (found := _commonest_plane(points[left], over[left])) is None:
            return
        normal, inside = found
        edges, left = left[inside], left[~inside]
        right = unit(np.cross(np.eye(3)[np.abs(normal).argmin()], normal)[None])[0]
        axes, height = np.array([right, np.cross(normal, right)]), points[edges[0], 0] @ normal
        for ring in _outlines(points[edges] @ axes.T, sites[edges]):
            yield ring @ axes + height * normal, normal, edges


def layers_of(points: np.ndarray, sites: np.ndarray, sheets: np.ndarray) -> np.ndarray:
    """The open sheets that close with each other and not by themselves, as a wall and its lining do.

    The cut edges' ends are as for `closed_up`, and `sheets` [E] has the sheet of each.
    """
    _, first, counts = np.unique(sites, return_index=True, return_counts=True)
    loose = first[counts % 2 == 1][:_MOST_ENDS]
    places, own = points.reshape(-1, 3)[loose], sheets[loose // 2]
    gaps, alike = norm(places[:, None] - places), own[:, None] == own
    np.fill_diagonal(gaps, np.inf)
    same, other = (np.where(which, gaps, np.inf).min(axis=1, initial=np.inf) for which in (alike, ~alike))
    return np.unique(own[(other < 0.5 * same) & (same > 0.15)])


def _commonest_plane(points: np.ndarray, over: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The outward normal of the plane that most of the surface crosses, and which edges [E] lie in it."""
    ways = points[:, 1] - points[:, 0]
    lengths = norm(ways)
    some = np.unique(np.searchsorted(lengths.cumsum(), np.linspace(0.02, 0.98, 24) * lengths.sum()))
    tried = [np.cross(ways[some], points[np.roll(some, step), 1] - points[some, 0]) for step in (1, 5)]
    normals = unit(np.concatenate([*tried, np.eye(3).repeat(len(some), axis=0)]))
    offsets = (normals * np.tile(points[some, 0], (5, 1))).sum(axis=1)
    inside = (np.abs(points @ normals.T - offsets) < FLAT).all(axis=1)
    crossing = ((over @ normals.T) * inside).sum(axis=0)
    best = np.abs(crossing).argmax()
    if abs(crossing[best]) < 0.1 or inside[:, best].sum() < 3:
        return None
    return normals[best] * np.sign(crossing[best]), inside[:, best]


def _outlines(points: np.ndarray, sites: np.ndarray) -> list[np.ndarray]:
    """What edges [E, 2, 2] in a plane enclose, once each loose end is joined to the nearest other."""
    _, first, nodes, counts = np.unique(sites, return_index=True, return_inverse=True, return_counts=True)
    places, loose = points.reshape(-1, 2)[first], np.flatnonzero(counts % 2)
    if len(loose) > _MOST_ENDS:
        return []
    links, pairs, free = nodes.reshape(-1, 2).tolist(), np.triu_indices(len(loose), 1), set(loose.tolist())
    ends = loose[np.transpose(pairs)]
    for a, b in ends[np.argsort(norm(places[ends[:, 0]] - places[ends[:, 1]]))].tolist():
        if a in free and b in free:
            links.append([a, b])
            free -= {a, b}
    starts, stops = np.array(links).T
    lengths, areas = norm(places[stops] - places[starts]), []
    for loop in loops(starts.tolist(), stops.tolist()):
        edges, forwards = np.array(loop).T
        if lengths[edges[edges >= len(sites)]].sum() < _BRIDGED * lengths[edges[edges < len(sites)]].sum():
            ring = places[np.where(forwards, starts[edges], stops[edges])]
            areas += [manifold3d.CrossSection([np.ascontiguousarray(way)]) for way in (ring, ring[::-1])]
    return list(manifold3d.CrossSection.batch_boolean(areas, manifold3d.OpType.Add).to_polygons())


def loops(starts: list[int], ends: list[int]) -> list[list[tuple[int, bool]]]:
    """Closed walks, as each edge and whether it was walked forwards. Open chains are left out."""
    ways = collections.defaultdict(list)
    for edge, (start, end) in enumerate(zip(starts, ends, strict=True)):
        if start != end:
            ways[start].append((edge, True, end))
            ways[end].append((edge, False, start))
    walked, found = set(), []
    for origin in list(ways):
        path, place = [origin], {origin: 0}
        steps: list[tuple[int, bool]] = []
        while path:
            way = next((way for way in ways[path[-1]] if way[0] not in walked), None)
            if way is None:
                del place[path.pop()], steps[-1:]
                continue
            edge, forwards, site = way
            walked.add(edge)
            steps.append((edge, forwards))
            if site not in place:
                place[site] = len(path)
                path.append(site)
                continue
            start = place[site]
            found.append(steps[start:])
            for passed in path[start + 1 :]:
                del place[passed]
            del path[start + 1 :], steps[start:]
    return [loop for loop in found if len(loop) >= 3]
