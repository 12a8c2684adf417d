"""Skins: a part's surface, for measuring. A few thousand samples stand in for its triangles where they can.

Lengths are in the project's frame, where a shape is 1 long.
"""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from scipy import spatial

from dc_tf.geometry.patches import (
    Patch,
    box_around,
    centres_of,
    cross,
    face_normals,
    join,
    norm,
    scatter,
    share_out,
)

SPACING = 0.011
_SAMPLES = (300, 12_000)  # The fewest and the most.
_MOST_PAIRS = 30_000  # Of rays and triangles, to try at once.
_CANDIDATES = 5  # Of the samples near a point, whose triangles are measured exactly.


@dataclasses.dataclass(frozen=True, eq=False)
class Skin:
    triangles: np.ndarray  # float32 [F, 3, 3]
    points: np.ndarray  # Samples [N, 3], evenly spread.
    facets: np.ndarray  # [N, 3, 3]: each sample's triangle, grown if it is too small to reach the next.
    owners: np.ndarray  # [N]: its index.
    area: float

    @classmethod
    def of(cls, patches: Sequence[Patch]) -> "Skin":
        triangles = triangles_of(patches)
        areas = norm(face_normals(triangles))
        counts = share_out(areas, np.clip(areas.sum() / SPACING**2, *_SAMPLES))
        sampled = triangles[counts > 0].astype(float)
        points, owner = scatter(sampled, counts[counts > 0])
        middles = centres_of(sampled)[:, None]
        growth = (0.7 * SPACING / (norm(sampled - middles).max(axis=1) + 1e-9)).clip(1)
        facets = middles + growth[:, None, None] * (sampled - middles)
        return cls(triangles, points, facets[owner], np.flatnonzero(counts)[owner], float(areas.sum()))

    @functools.cached_property
    def tree(self) -> spatial.KDTree:
        return spatial.KDTree(self.points, leafsize=24, balanced_tree=False, compact_nodes=False)

    @functools.cached_property
    def box(self) -> np.ndarray:
        low, high = self._extremes
        return np.array([low.min(axis=1), high.max(axis=1)], float)

    @functools.cached_property
    def _extremes(self) -> tuple[np.ndarray, np.ndarray]:
        a, b, c = self.triangles.transpose(1, 2, 0)
        return np.minimum(np.minimum(a, b), c, order="C"), np.maximum(np.maximum(a, b), c, order="C")

    def within(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """The triangles [F, 3, 3] that may lie over or under a rectangle, whose corners [2] are x and z."""
        low, high = (each[::2].T for each in self._extremes)
        return self.triangles[((high >= start) & (low <= stop)).all(axis=1)]

    def distances(self, points: np.ndarray, reach: float) -> np.ndarray:
        """From each point [N, 3] to the nearest sample, or infinity if that is out of reach."""
        distances = np.full(len(points), np.inf)
        near = norm(points - points.clip(*self.box)) < reach
        distances[near] = self.tree.query(points[near], distance_upper_bound=reach)[0]
        return distances

    def ways(self, points: np.ndarray, reach: float) -> np.ndarray:
        """The shortest way [N, 3] to the surface from each point. It is infinite if it is out of reach."""
        ways = np.full(points.shape, np.inf)
        near = np.flatnonzero(norm(points - points.clip(*self.box)) < reach)
        distances, found = self.tree.query(
            points[near], range(1, _CANDIDATES + 1), distance_upper_bound=reach + SPACING
        )
        reached = np.isfinite(distances[:, 0])
        found = np.where(np.isfinite(distances), found, found[:, :1])[reached]
        tried = _to_triangles(points[near[reached], None], self.facets[found])
        ways[near[reached]] = tried[np.arange(len(tried)), norm(tried).argmin(axis=1)]
        return ways

    def nearest_triangle(self, point: np.ndarray) -> tuple[int, float]:
        """Its index, and its distance."""
        low, high = self._extremes
        bound = self.tree.query(point)[0] + 1e-6
        near = np.flatnonzero(norm((point[:, None].clip(low, high) - point[:, None]).T) <= bound)
        distances = norm(_to_triangles(point[None], self.triangles[near].astype(float)))
        return int(near[distances.argmin()]), float(distances.min())

    def cast(self, origins: np.ndarray, direction: np.ndarray, reach: float) -> np.ndarray:
        """How far [N] each ray goes before it meets the surface, or infinity."""
        return self._cast(origins, direction, reach, slice(None))

    def _cast(
        self, origins: np.ndarray, direction: np.ndarray, reach: float, among: np.ndarray | slice
    ) -> np.ndarray:
        start, stop = box_around(np.concatenate([origins, origins + reach * direction]))[..., None]
        low, high = (each[:, among] for each in self._extremes)
        near = np.flatnonzero(((high >= start) & (low <= stop)).all(axis=0))
        near = near if isinstance(among, slice) else among[near]
        if len(origins) > 4 and len(origins) * len(near) > _MOST_PAIRS:  # Each half of them has far fewer.
            found = np.empty(len(origins))
            for half in np.array_split(np.argsort(origins[:, np.ptp(origins, axis=0).argmax()]), 2):
                found[half] = self._cast(origins[half], direction, reach, near)
            return found
        triangles = self.triangles[near].astype(float)
        u, v = triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]
        normals = cross(u, v)
        facing = normals @ direction
        seen = np.abs(facing) > 1e-14
        # Each of a hit's two coordinates in its triangle, and its distance, is linear in the ray's origin.
        duals = np.stack([cross(v, direction), cross(direction, u), -normals])[:, seen] / facing[seen, None]
        s, t, distances = (
            origins @ duals.transpose(0, 2, 1) - (duals * triangles[seen, 0]).sum(axis=2)[:, None]
        )
        hit = (s > -1e-6) & (t > -1e-6) & (s + t < 1 + 1e-6) & (distances >= 0) & (distances <= reach)
        return np.where(hit, distances, np.inf).min(axis=1, initial=np.inf)


def ways_to(skins: Sequence[Skin], points: np.ndarray, reach: float) -> np.ndarray:
    """`Skin.ways` to the nearest of several."""
    ways = np.stack([skin.ways(points, reach) for skin in skins])
    return ways[norm(ways).argmin(axis=0), np.arange(len(points))]


def cast(skins: Sequence[Skin], origins: np.ndarray, direction: np.ndarray, reach: float) -> np.ndarray:
    """`Skin.cast` at the first of several."""
    return np.min([skin.cast(origins, direction, reach) for skin in skins], axis=0)


def gap(skin: Skin, others: Sequence[Skin], reach: float) -> tuple[np.ndarray, np.ndarray]:
    """The point of a skin from which the way to some others is shortest, and that way."""
    for bound in (2 * SPACING, 0.08, reach):
        few = skin.points if bound < 0.08 else some_of(skin.points, 600)
        rough = np.min([other.distances(few, bound) for other in others], axis=0)
        if np.isfinite(rough).any():
            break
    starts = few[np.argsort(rough)[: min(16, np.isfinite(rough).sum())]]
    if not len(starts):
        return few[0], np.full(3, np.inf)
    ways = ways_to(others, starts, 2 * reach)
    for _ in range(3):  # Back and forth, which finds the place between the samples.
        if norm(ways).min() < 1e-4:
            break
        starts = starts + ways + skin.ways(starts + ways, 2 * reach)
        ways = ways_to(others, starts, 2 * reach)
    return starts[norm(ways).argmin()], ways[norm(ways).argmin()]


def some_of(points: np.ndarray, count: int) -> np.ndarray:
    """At most so many, from all over the array."""
    if len(points) <= count:
        return points
    return points[(np.arange(count) * 0.618034 % 1 * len(points)).astype(np.intp)]


def triangles_of(patches: Sequence[Patch]) -> np.ndarray:
    """float32 [F, 3, 3]. Each point of a cloud is a small triangle, in the plane of its neighbours."""
    vertices, faces = join(patches)
    clouds = [_facets(patch.vertices) for patch in patches if patch.faces is None]
    return np.concatenate([vertices.astype(np.float32).take(faces, axis=0), *clouds], dtype=np.float32)


def spacing_of(cloud: np.ndarray) -> float:
    """The usual distance from a point of a cloud to the next."""
    cloud = some_of(cloud, _SAMPLES[1])
    return min(float(np.median(spatial.KDTree(cloud).query(cloud, k=[2])[0])), 0.04)


def _facets(cloud: np.ndarray) -> np.ndarray:
    cloud = some_of(cloud, _SAMPLES[1])
    near = cloud[spatial.KDTree(cloud).query(cloud, range(1, min(8, len(cloud)) + 1))[1]]
    near = near - near.mean(axis=1, keepdims=True)
    plane = np.linalg.eigh(near.transpose(0, 2, 1) @ near)[1][..., 1:].transpose(0, 2, 1)
    corners = np.array([(1, 0), (-0.5, 0.866), (-0.5, -0.866)]) * np.clip(2 * spacing_of(cloud), 1e-3, 0.03)
    return cloud[:, None] + corners @ plane


def _to_triangles(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """The shortest ways [..., 3] from points [..., 3] to triangles [..., 3, 3]."""
    corners, edges = triangles - points[..., None, :], np.roll(triangles, -1, axis=-2) - triangles
    along = (-(corners * edges).sum(axis=-1) / ((edges**2).sum(axis=-1) + 1e-30)).clip(0, 1)
    to_edges = corners + along[..., None] * edges
    to_edge = np.take_along_axis(to_edges, norm(to_edges).argmin(axis=-1)[..., None, None], axis=-2)[
        ..., 0, :
    ]
    normals = cross(edges[..., 0, :], edges[..., 1, :])
    inside = ((cross(corners, edges) * normals[..., None, :]).sum(axis=-1) > 0).all(axis=-1)
    heights = (corners[..., 0, :] * normals).sum(axis=-1) / ((normals**2).sum(axis=-1) + 1e-40)
    return np.where(inside[..., None], heights[..., None] * normals, to_edge)
