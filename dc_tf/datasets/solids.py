"""Shapes without labels, as the tree model needs them: each gives a solid, views and occupancy samples."""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dc_tf.datasets.augment import augment
from dc_tf.datasets.shapes import SPLITS, LabelledShapes, checksum
from dc_tf.datasets.symmetry import UNPAIRED
from dc_tf.geometry.frames import centre_of, voxel_of
from dc_tf.geometry.meshing import voxel_faces
from dc_tf.render import views

_NEAR = np.array([0.02, 0.03, 0.05, 0.12], np.float32)  # How far `near_samples` scatters its points.


class Samples(NamedTuple):
    """The paper's occupancy pairs, in float32."""

    points: np.ndarray  # [N, 3]
    inside: np.ndarray  # [N]: 1 or 0.
    weights: np.ndarray  # [N]: means weighted by these are means over the whole cube.


class Solid:
    """A shape in the project's frame that is known by its voxels, some filled and some empty."""

    def __init__(self, name: str, grid: np.ndarray, labels: np.ndarray | None = None) -> None:
        self.name, self.resolution = name, len(grid)
        self.bits = np.packbits(grid > 0)
        self.labels = labels  # The true parts [R, R, R], which only score a model and choose its paints.

    @property
    def grid(self) -> np.ndarray:
        """bool [R, R, R]"""
        return np.unpackbits(self.bits, count=self.resolution**3).view(bool).reshape((self.resolution,) * 3)

    def varied(self, rng: np.random.Generator, mirrors: bool = True) -> "Solid":
        """The shape stretched and bent, if it is of a kind that can be."""
        return Solid(self.name, augment(self.grid.view(np.uint8), rng, mirror=UNPAIRED if mirrors else None))

    def surface(self) -> np.ndarray:
        """Its true triangles [F, 3, 3], to measure against."""
        return voxel_faces(self.grid)[0] / self.resolution - 0.5

    def views(self, count: int, size: int, rng: np.random.Generator) -> list[views.View]:
        triangles = views.grid_triangles(self.grid, rng)
        return [views.random_view(triangles, size, rng, closed=True) for _ in range(count)]

    def samples(self, count: int, rng: np.random.Generator) -> Samples:
        """The paper's sampler, with the voxels as its pool, and each point anywhere in its voxel."""
        chosen, inside, weights = balanced(self.grid.ravel(), count, rng)
        return Samples(_within(chosen, self.resolution, rng), inside, weights)

    def near_samples(self, count: int, rng: np.random.Generator) -> Samples:
        """Points in and around the shape, as dense on one side of its surface as on the other."""
        grid = self.grid
        points = _within(rng.choice(np.flatnonzero(grid), count), self.resolution, rng)
        points += rng.standard_normal((count, 3), np.float32) * rng.choice(_NEAR, (count, 1))
        far = count // 5  # Or a primitive could reach into empty space for nothing.
        points[:far] = rng.uniform(-0.6, 0.6, (far, 3))
        inside = grid[tuple(voxel_of(points, self.resolution).T)] & (np.abs(points) < 0.5).all(axis=1)
        return Samples(points, inside.astype(np.float32), np.ones(count, np.float32))

    def centres(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The centres [count, 3] of filled voxels, and the volume that each stands for, 0 for padding."""
        filled = rng.permutation(np.flatnonzero(self.grid))
        voxels = np.stack(np.unravel_index(np.resize(filled, count), (self.resolution,) * 3), axis=1)
        volumes = (np.arange(count) < len(filled)) * max(len(filled) / count, 1) / self.resolution**3
        return centre_of(voxels, self.resolution).astype(np.float32), volumes.astype(np.float32)


@dataclasses.dataclass(frozen=True)
class Solids:
    """One category, or several `joined`. `splits` has "train", "validation" and "test"."""

    category: str
    splits: dict[str, Sequence[Solid]]
    part_names: tuple[str, ...] = ()  # Where the solids have labels.
    skipped: tuple[str, ...] = ()  # A line for each file that could not be used.
    members: tuple["Solids", ...] = ()  # The data sets that were joined.

    @classmethod
    def joined(cls, members: Sequence["Solids"]) -> "Solids":
        """Several data sets as one, which is called after the first."""
        splits = {name: [solid for data in members for solid in data.splits[name]] for name in SPLITS}
        return cls(members[0].category, dict(splits), members=tuple(members))

    @property
    def categories(self) -> list["Solids"]:
        """Each category, in order. Data sets of one category are one, with the first's part names."""
        members = self.members or (self,)
        kinds = [
            [m for m in members if m.category == name] for name in dict.fromkeys(m.category for m in members)
        ]
        return [dataclasses.replace(kind[0], splits=Solids.joined(kind).splits) for kind in kinds]

    @property
    def checksum(self) -> str:
        """Of the shapes that a run sees."""
        return checksum(*(solid.bits for split in ("train", "validation") for solid in self.splits[split]))

    @classmethod
    def of(cls, shapes: LabelledShapes) -> "Solids":
        splits: dict[str, Sequence[Solid]] = {
            name: [
                Solid(key, labels, labels) for key, labels in zip(split.shape_ids, split.labels, strict=True)
            ]
            for name, split in shapes.splits.items()
        }
        return cls(shapes.category, splits, shapes.part_names)


def balanced(pool: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Places in a bool pool, each as likely to be inside as outside; whether each is; and their weights."""
    order, filled = np.argsort(~pool, kind="stable"), np.count_nonzero(pool)
    inside = (rng.random(count) < 0.5) | (filled == len(pool))
    low, high = np.where(inside, 0, filled), np.where(inside, filled, len(pool))
    weights = 2 * (high - low) / len(pool)
    return order[rng.integers(low, high)], inside.astype(np.float32), weights.astype(np.float32)


def _within(voxels: np.ndarray, resolution: int, rng: np.random.Generator) -> np.ndarray:
    """A random point in each voxel of a flattened grid."""
    corners = np.stack(np.unravel_index(voxels, (resolution,) * 3), axis=1).astype(np.float32)
    return (corners + rng.random(corners.shape, np.float32)) / resolution - 0.5


def generator_of(solid: Solid, seed: int = 0) -> np.random.Generator:
    """Draws that depend on the shape's name alone, so that every model is scored on the same ones."""
    return np.random.default_rng([seed, *hashlib.sha256(solid.name.encode(errors="replace")).digest()[:8]])


def fixed_views(solids: Sequence[Solid], size: int, count: int = 1, seed: int = 0) -> np.ndarray:
    """uint8 [solids, count, S, S, 3]: random views of the kind that training sees."""
    images = []
    for solid in solids:
        rng = generator_of(solid, seed)
        images.append(views.photographs(np.stack([v.layers for v in solid.views(count, size, rng)]), rng))
    return np.stack(images)


def sampled_iou(predicted: np.ndarray, samples: Samples) -> float:
    true = samples.inside > 0
    return float(samples.weights @ (predicted & true) / max(samples.weights @ (predicted | true), 1))
