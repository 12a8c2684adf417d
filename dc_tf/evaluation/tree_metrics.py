"""The second paper's metrics, and how well a tree's nodes agree with parts that it never saw."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage, spatial

from dc_tf.datasets.solids import Samples, sampled_iou
from dc_tf.geometry import voxelising
from dc_tf.geometry.frames import centre_of, voxel_of
from dc_tf.geometry.patches import face_normals, join, norm
from dc_tf.geometry.surface_voxels import surface_voxels
from dc_tf.hierarchy.tree import Tree

SURFACE_POINTS = 30_000
_BURIAL_RESOLUTION = 128


def iou(tree: Tree, samples: Samples) -> float:
    """The volumetric IoU of the tree's leaves with the shape."""
    return sampled_iou(tree.contains(samples.points), samples)


def chamfer_l1(a: np.ndarray, b: np.ndarray) -> float:
    """Half the sum of the two mean Euclidean distances from a point [N,3] to the other set's nearest."""

    def directed(points: np.ndarray, others: np.ndarray) -> float:
        index = spatial.KDTree(others, 32, compact_nodes=False, balanced_tree=False)
        return float(index.query(points, workers=-1)[0].mean())

    return (directed(a, b) + directed(b, a)) / 2


def tree_surface(tree: Tree, rng: np.random.Generator, count: int = SURFACE_POINTS) -> np.ndarray:
    """Points [count,3] on the surface of the union of the leaves."""
    vertices, faces = join([tree.mesh(leaf, rings=24) for leaf in tree.leaves])
    owners = np.repeat(np.arange(len(tree.leaves)), len(faces) // len(tree.leaves))

    def shows(points: np.ndarray, on_face: np.ndarray) -> np.ndarray:
        held = tree.inside(points)
        held[owners[on_face], np.arange(len(points))] = False
        return ~np.logical_or.reduce(held)

    return _visible_points(vertices[faces], shows, count, rng)


def outer_surface(triangles: np.ndarray, rng: np.random.Generator, count: int = SURFACE_POINTS) -> np.ndarray:
    """Points [count,3] on triangles [F,3,3] in the project's frame, but none buried in the shape."""
    corners = triangles.reshape(-1, 3)
    surface = surface_voxels(corners, np.arange(len(corners)).reshape(-1, 3), _BURIAL_RESOLUTION)
    buried = ndimage.minimum_filter(voxelising.fill(surface), 3, mode="constant")
    return _visible_points(
        triangles, lambda points, _: ~buried[tuple(voxel_of(points, _BURIAL_RESOLUTION).T)], count, rng
    )


def part_table(tree: Tree, labels: np.ndarray, parts: int) -> np.ndarray:
    """int [nodes, parts]: how many voxels of each true part lie deepest in each leaf, summed up the tree.

    A leaf above the last level stands for itself on the levels below, as its first descendant.
    """
    owners = tree.owners(centre_of(np.argwhere(labels), len(labels)))
    while (is_high := owners < len(tree.sizes) // 2).any():
        owners = np.where(is_high, 2 * owners + 1, owners)
    table = np.zeros((len(tree.sizes), parts), int)
    np.add.at(table, (owners, labels[labels > 0] - 1), 1)
    for node in range(len(table) - 1, 0, -1):
        table[(node - 1) // 2] += table[node]
    return table


def part_agreement(tables: np.ndarray, naming: np.ndarray, depth: int) -> dict[str, float]:
    """How the nodes of one level agree with the true parts, given the `part_table`s of their trees.

    Purity lets a node stand for another part in each shape. Accuracy and mIoU hold it to the one part
    that it mostly has in the `naming` tables, which are of other shapes.
    """
    level = slice(2**depth - 1, 2 ** (depth + 1) - 1)
    tables, named = tables[:, level], np.eye(tables.shape[2])[naming[:, level].sum(axis=0).argmax(axis=1)]
    right, true, said = (tables * named).sum(axis=1), tables.sum(axis=1), tables.sum(axis=2) @ named
    either = true + said - right
    return {
        "purity": float(np.mean(tables.max(axis=2).sum(axis=1) / true.sum(axis=1))),
        "accuracy": float(np.mean(right.sum(axis=1) / true.sum(axis=1))),
        "miou": float(np.mean((right / np.maximum(either, 1)).sum(axis=1) / (either > 0).sum(axis=1))),
    }


def _visible_points(
    triangles: np.ndarray,
    shows: Callable[[np.ndarray, np.ndarray], np.ndarray],
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    areas, kept = norm(face_normals(triangles)).astype(float), np.empty((0, 3))
    for _ in range(20):
        faces = np.repeat(np.arange(len(areas)), rng.multinomial(count, areas / areas.sum()))
        points = np.einsum("nc,nci->ni", rng.dirichlet(np.ones(3), count), triangles[faces])
        kept = np.concatenate([kept, points[shows(points, faces)]])
        if len(kept) >= count:
            break
    return kept[np.sort(rng.permutation(len(kept))[:count])] if len(kept) else points
