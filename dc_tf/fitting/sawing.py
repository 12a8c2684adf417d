"""Splits patches along planes. Texture coordinates, normals and colours follow."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from dc_tf.fitting.planes import Plane
from dc_tf.geometry.patches import Patch, norm
from dc_tf.geometry.topology import SplitMesh


def sliced(patch: Patch, planes: Iterable[Plane], values: np.ndarray) -> tuple[Patch, np.ndarray]:
    """The same surface with edges along the planes, and values [V, n] carried to its new vertices."""
    if patch.faces is None:
        return patch, values
    mesh = SplitMesh(patch.vertices, patch.faces, np.arange(len(patch.vertices)))
    for plane in planes:
        mesh.slice(plane.normal, plane.offset)
    return _on(mesh, patch), mesh.carry(values)


def with_short_edges(
    patch: Patch, length: float, is_near: Callable[[np.ndarray], np.ndarray] | None = None
) -> Patch:
    """The same surface, with no edge much longer than this, or none between two points that are near."""
    if patch.faces is None:
        return patch
    mesh = SplitMesh(patch.vertices, patch.faces, np.arange(len(patch.vertices)))
    for _ in range(5):
        near = is_near(mesh.vertices)[mesh.faces] if is_near else np.ones(mesh.faces.shape, bool)
        face, edge = np.nonzero(near & np.roll(near, -1, axis=1))
        start, end = (mesh.vertices[mesh.faces[face, (edge + step) % 3]] for step in (0, 1))
        if not (long := norm(end - start) > length).any():
            break
        mesh.split(face[long], edge[long], np.full(long.sum(), 0.5))
    return patch if mesh.faces is patch.faces else _on(mesh, patch)


def _on(mesh: SplitMesh, patch: Patch) -> Patch:
    carried: dict[str, Any] = {
        name: mesh.carry(own.astype(np.float32)) for name, own in patch.attributes.items()
    }
    return dataclasses.replace(patch, vertices=mesh.vertices, faces=mesh.faces, **carried)


def sawn(patches: Sequence[Patch], plane: Plane) -> tuple[list[Patch], list[Patch]]:
    """What lies behind the plane, and what lies beyond it. Neither has lids."""
    behind: list[Patch] = []
    beyond: list[Patch] = []
    for patch in patches:
        patch = sliced(patch, [plane], patch.vertices)[0]
        over = plane.is_beyond(
            patch.vertices if patch.faces is None else patch.vertices[patch.faces].mean(axis=1)
        )
        behind += share_of(patch, ~over)
        beyond += share_of(patch, over)
    return behind, beyond


def share_of(patch: Patch, chosen: np.ndarray) -> list[Patch]:
    """The chosen triangles or points as one patch, or as none."""
    if chosen.all() or not chosen.any():
        return [patch] * int(chosen.any())
    if patch.faces is not None:
        return [patch.select(patch.faces[chosen])]
    kept = {name: values[chosen] for name, values in patch.attributes.items()}
    return [dataclasses.replace(patch, vertices=patch.vertices[chosen], **kept)]


def by_vertex(patches: Sequence[Patch], groups: np.ndarray) -> list[np.ndarray]:
    """The group of each patch's triangles or points, from those [V] of all their vertices in turn."""
    each = np.split(groups, np.cumsum([len(patch.vertices) for patch in patches])[:-1])
    return [own if p.faces is None else own[p.faces[:, 0]] for p, own in zip(patches, each, strict=True)]


def parted(patches: Sequence[Patch], chosen: np.ndarray) -> tuple[list[Patch], list[Patch]]:
    """The others, with any points, and the `chosen` [F] of all the patches' triangles in turn."""
    each = np.split(chosen, np.cumsum([0 if patch.faces is None else len(patch.faces) for patch in patches]))
    masks = [
        np.zeros(len(p.vertices), bool) if p.faces is None else m for p, m in zip(patches, each, strict=False)
    ]
    return (
        [share for patch, mask in zip(patches, masks, strict=True) for share in share_of(patch, ~mask)],
        [share for patch, mask in zip(patches, masks, strict=True) for share in share_of(patch, mask)],
    )
