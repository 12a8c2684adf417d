"""Skins: a few thousand points on a part, which stand in for its triangles when gaps are measured.

Lengths are in the project's frame, where a shape is 1 long.
"""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
import trimesh
from scipy import spatial

from dc_tf.geometry.patches import Patch, apply, face_normals, join, norm, scatter, share_out

SPACING = 0.011
_MOST_SAMPLES = 15_000
_CANDIDATES = 6  # Of a group's points, and of the samples near each, that are measured exactly.


@dataclasses.dataclass(frozen=True, eq=False)
class Skin:
    """Each sample stands for the triangle that it lies on or, where it has a radius, for a ball."""

    points: np.ndarray  # [N, 3]
    triangles: np.ndarray  # [N, 3, 3]
    radii: np.ndarray  # [N]

    @classmethod
    def of(cls, patches: Sequence[Patch]) -> "Skin":
        skins = [_cloud_skin(patch.vertices) for patch in patches if patch.faces is None]
        vertices, faces = join(patches)
        if len(faces):
            triangles = vertices.astype(np.float32)[faces]
            areas = norm(face_normals(triangles))
            counts = share_out(areas, np.clip(areas.sum() / SPACING**2, 8, _MOST_SAMPLES))
            triangles = triangles[counts > 0].astype(float)
            points, owner = scatter(triangles, counts[counts > 0])
            skins.append(cls(points, triangles[owner], np.zeros(len(points))))
        return cls.together(skins)

    @classmethod
    def balls(cls, centres: np.ndarray, radius: float) -> "Skin":
        return cls(centres, np.repeat(centres[:, None], 3, axis=1), np.full(len(centres), radius))

    @classmethod
    def together(cls, skins: Sequence["Skin"]) -> "Skin":
        return cls(*map(np.concatenate, zip(*((s.points, s.triangles, s.radii) for s in skins), strict=True)))

    @functools.cached_property
    def tree(self) -> spatial.KDTree:
        return spatial.KDTree(self.points, leafsize=24, balanced_tree=False, compact_nodes=False)

    def moved(self, transform: np.ndarray) -> "Skin":
        triangles = apply(transform, self.triangles.reshape(-1, 3)).reshape(-1, 3, 3)
        return Skin(apply(transform, self.points), triangles, self.radii)

    def select(self, chosen: np.ndarray) -> "Skin":
        return Skin(self.points[chosen], self.triangles[chosen], self.radii[chosen])

    def gaps(self, groups: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """The shortest way to this skin from each group of points [G, n, 3].

        Returns:
          The point [G, 3] that it starts from, and the way [G, 3], which is infinite if it is out of reach.
        """
        rough = self.tree.query(groups, distance_upper_bound=reach, eps=0.1)[0]
        best = np.argsort(rough, axis=1)[:, :_CANDIDATES]
        starts = np.take_along_axis(groups, best[..., None], axis=1)
        count = min(_CANDIDATES, len(self.points))
        near = self.tree.query(starts, k=count)[1].ravel()
        starts = np.repeat(starts.reshape(-1, 3), count, axis=0)
        with np.errstate(all="ignore"):  # Triangles without area give NaN, and their samples stand in.
            ends = trimesh.triangles.closest_point(self.triangles[near], starts)
        ways = np.where(np.isfinite(ends), ends, self.points[near]) - starts
        ways *= (1 - self.radii[near] / (norm(ways) + 1e-12)).clip(0)[:, None]
        starts, ways = starts.reshape(len(groups), -1, 3), ways.reshape(len(groups), -1, 3)
        shortest = np.arange(len(groups)), norm(ways).argmin(axis=1)
        return starts[shortest], np.where(
            np.isfinite(rough).any(axis=1, keepdims=True), ways[shortest], np.inf
        )


def _cloud_skin(points: np.ndarray) -> Skin:
    """Balls as wide as the holes between the points."""
    if len(points) > _MOST_SAMPLES:
        points = points[np.random.default_rng(0).choice(len(points), _MOST_SAMPLES, replace=False)]
    return Skin.balls(points, min(float(np.median(spatial.KDTree(points).query(points, k=[2])[0])), 0.04))
