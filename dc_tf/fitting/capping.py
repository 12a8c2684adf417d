"""Lids for the holes that open when a mesh's parts are pulled away from each other."""

import collections
import heapq
import math

import numpy as np

from dc_tf.geometry.topology import edge_keys


def lids(
    vertices: np.ndarray, faces: np.ndarray, sites: np.ndarray, inside: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Closes each loop of edges between the triangles marked `inside` [F] and the others.

    Returns:
      The lids' triangles [n, 3] on the mesh's vertices, and for each a nearby inside triangle [n].
    """
    corners = sites[faces]
    mine, theirs = np.zeros((2, sites.max() + 1), bool)
    mine[corners[inside]] = theirs[corners[~inside]] = True
    near = np.flatnonzero((mine & theirs)[corners] @ np.ones(3, np.int8) >= 2)
    keys = edge_keys(corners[near])
    face, edge = np.nonzero(np.isin(keys, keys[~inside[near]]) & inside[near, None])
    once = np.unique(keys[face, edge], return_index=True)[1]  # Doubled faces give each edge twice.
    face, edge = near[face[once]], edge[once]
    starts, ends = faces[face, edge], faces[face, (edge + 1) % 3]

    triangles, beside = [np.empty((0, 3), np.intp)], [np.empty(0, np.intp)]
    for loop in _loops(sites[starts].tolist(), sites[ends].tolist()):
        edges, forwards = np.array(loop).T
        rim = np.where(forwards, starts[edges], ends[edges])
        ears = _triangulate(vertices[rim].tolist())
        # A neighbour runs along a shared edge the other way.
        triangles.append(rim[ears[:, ::-1] if forwards.mean() > 0.5 else ears])
        beside.append(face[edges[ears[:, 1]]])
    return np.concatenate(triangles), np.concatenate(beside)


def _loops(starts: list[int], ends: list[int]) -> list[list[tuple[int, bool]]]:
    """Closed walks, as each edge and whether it was walked forwards. Open chains are left out."""
    ways = collections.defaultdict(list)
    for edge, (start, end) in enumerate(zip(starts, ends, strict=True)):
        if start != end:
            ways[start].append((edge, True, end))
            ways[end].append((edge, False, start))
    walked, loops = set(), []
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
            loops.append(steps[start:])
            for passed in path[start + 1 :]:
                del place[passed]
            del path[start + 1 :], steps[start:]
    return [loop for loop in loops if len(loop) >= 3]


def _triangulate(rim: list[list[float]]) -> np.ndarray:
    """Clips the ear with the shortest new edge, again and again, which zips up thin and bent loops too."""
    count = len(rim)
    before, after = [(i - 1) % count for i in range(count)], [(i + 1) % count for i in range(count)]

    def ear(i: int) -> tuple[float, int, int, int]:
        return math.dist(rim[before[i]], rim[after[i]]), before[i], i, after[i]

    ears = sorted(map(ear, range(count)))
    triangles: list[tuple[int, int, int]] = []
    while len(triangles) < count - 2:
        _, a, b, c = heapq.heappop(ears)
        if (before[b], after[b]) == (a, c):
            triangles.append((a, b, c))
            after[a], before[c], after[b] = c, a, -1
            heapq.heappush(ears, ear(a))
            heapq.heappush(ears, ear(c))
    return np.array(triangles)
