"""Puts a clean, upright mesh in the scenes that real files come as."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation
from trimesh import Trimesh

Rng = np.random.Generator


@dataclasses.dataclass(frozen=True)
class Staged:
    source: Trimesh | np.ndarray  # The shape's own faces or points come first.
    rotation: np.ndarray  # From the clean mesh's axes to the scene's.
    own: int  # How many of them there are.
    cloud: np.ndarray | None = None  # Of a scan: the shape's own points, upright and alone.


def on_origin(vertices: np.ndarray, faces: np.ndarray) -> Trimesh:
    """The mesh 1 long, standing on the origin."""
    low, high = vertices[faces].min(axis=(0, 1)), vertices[faces].max(axis=(0, 1))
    origin = ((low[0] + high[0]) / 2, low[1], (low[2] + high[2]) / 2)
    return Trimesh((vertices - origin) / (high - low).max(), faces, process=False)


def sheet(rows: np.ndarray) -> Trimesh:
    """The surface through a lattice of points [M, N, 3]."""
    index = np.arange(rows.size // 3).reshape(rows.shape[:2])
    a, b, c, d = (
        corner.ravel() for corner in (index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1])
    )
    return Trimesh(rows.reshape(-1, 3), np.r_[np.c_[a, b, c], np.c_[a, c, d]], process=False)


def level(rng: Rng, least: float, most: float, cells: int = 1) -> Trimesh:
    """A floor, with the origin somewhere on it."""
    sides = np.exp(rng.uniform(np.log(least), np.log(most))) * rng.uniform(1, 1.3, 2)
    centre = rng.uniform(-0.4, 0.4, 2) * np.maximum(sides - 1.2, 0)
    x, z = np.meshgrid(
        *(c + np.linspace(-0.5, 0.5, cells + 1) * s for c, s in zip(centre, sides, strict=True))
    )
    return sheet(np.dstack([x, 0 * x, z]))


def floor(mesh: Trimesh, rng: Rng) -> list[Trimesh]:
    plane = level(rng, 1.2, 30, rng.choice([1, 12]))
    if rng.random() < 0.5:
        return [plane.apply_translation((0, rng.uniform(-0.01, 0.005), 0))]
    thickness = rng.uniform(0.01, 0.1)
    return [trimesh.creation.box(bounds=plane.bounds - [(0, thickness, 0), (0, 0, 0)])]


def shadow(mesh: Trimesh, rng: Rng) -> list[Trimesh]:
    x, z = np.meshgrid(*(mesh.bounds[:, ::2].T * rng.uniform(0.95, 1.5)))
    return [sheet(np.dstack([x, 0 * x + 0.001, z]))]


def backdrop(mesh: Trimesh, rng: Rng) -> list[Trimesh]:
    """A studio's sweep, a floor with two walls, or a closed room."""
    half, kind = rng.uniform(1, 3), rng.integers(3)
    if kind == 2:
        return [trimesh.creation.box(bounds=[(-half, 0, -half), (half, 2.5, 1.2 * half)])]
    if kind == 1:
        x, y = np.meshgrid((-half, half), (0, 2))
        walls = (np.dstack([x, y, 0 * x - half]), np.dstack([0 * x - half, y, x]))
        return [sheet(np.dstack([x, 0 * x, x.T])), *map(sheet, walls)]
    bend = np.linspace(0, np.pi / 2, 9)
    y, z = np.r_[0, 0.4 - 0.4 * np.cos(bend), 2], np.r_[half, 0.4 - half - 0.4 * np.sin(bend), -half]
    return [sheet(np.stack([np.c_[0 * y + x, y, z] for x in (-half, half)]))]


def specks(mesh: Trimesh, rng: Rng) -> list[Trimesh]:
    places = Rotation.random(rng.integers(1, 4), rng=rng).apply((np.exp(rng.uniform(0.3, 4)), 0, 0))
    return [trimesh.creation.box([rng.uniform(0.001, 0.03)] * 3).apply_translation(p) for p in places]


def twin(mesh: Trimesh, rng: Rng) -> list[Trimesh]:
    """Another of the same beside it, from 2% of its size away, and sometimes a floor under both."""
    other = mesh.copy().apply_transform(trimesh.transformations.rotation_matrix(rng.uniform(0, 7), (0, 1, 0)))
    gap = np.exp(rng.uniform(np.log(0.02), 0))
    other.apply_translation((mesh.bounds[1, 0] - other.bounds[0, 0] + gap, 0, 0))
    return [other, *[level(rng, 8, 12)] * rng.integers(2)]


def yawed(rng: Rng) -> Rotation:
    return Rotation.from_rotvec((0, rng.uniform(0, 2 * np.pi), 0))


def tipped(rng: Rng) -> Rotation:
    return Rotation.from_rotvec(Rotation.random(rng=rng).apply((rng.uniform(3, 15), 0, 0)), degrees=True)


def tumbled(rng: Rng) -> Rotation:
    return Rotation.random(rng=rng)


def either(rng: Rng) -> Rotation:
    return (Rotation.identity(), yawed(rng), tumbled(rng))[rng.integers(3)]


def staged(
    turn: Callable[[Rng], Rotation], extra: Callable[[Trimesh, Rng], list[Trimesh]] = lambda mesh, rng: []
) -> Callable[[Trimesh, Rng], Staged]:
    def stage(mesh: Trimesh, rng: Rng) -> Staged:
        whole: Any = trimesh.util.concatenate([mesh, *extra(mesh, rng)])
        rotation = turn(rng).as_matrix()
        source = Trimesh(whole.vertices @ rotation.T, whole.faces, process=False)
        return Staged(source, rotation, len(mesh.faces))

    return stage


def scanned(mesh: Trimesh, rng: Rng) -> Staged:
    """A noisy cloud of it and its floor, with points astray."""
    own = trimesh.sample.sample_surface(mesh, 15_000, seed=rng.integers(2**31))[0]
    ground = trimesh.sample.sample_surface(level(rng, 1.3, 3), 20_000, seed=rng.integers(2**31))[0]
    points, rotation = np.r_[own, ground, rng.uniform(-2, 2, (60, 3))], either(rng).as_matrix()
    points += rng.normal(0, 0.002, points.shape)
    return Staged(points @ rotation.T, rotation, len(own), points[: len(own)])


def fused(mesh: Trimesh, rng: Rng) -> list[Trimesh]:
    """A rough floor that is one surface with the shape."""
    ground, lowest = level(rng, 1.3, 3, 60), mesh.vertices[mesh.faces].reshape(-1, 3)
    lowest = lowest[lowest[:, 1].argmin()]
    vertices = ground.vertices + rng.normal(0, 0.002, ground.vertices.shape)
    vertices[np.square(vertices - lowest).sum(axis=1).argmin()] = lowest
    return [Trimesh(vertices, ground.faces, process=False)]


TWO = "Beside a second one"
SCENES = {
    "Turned about the vertical": staged(yawed),
    "Tipped by 3° to 15°": staged(tipped),
    "Turned at random": staged(tumbled),
    "On a floor": staged(either, floor),
    "On a shadow plane": staged(either, shadow),
    "Before a backdrop, or in a room": staged(either, backdrop),
    "With far specks": staged(either, specks),
    TWO: staged(either, twin),
    "One surface with a rough floor": staged(either, fused),
    "A noisy cloud, with floor and strays": scanned,
}
