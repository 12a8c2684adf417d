"""Refines a predicted tree against a solid. Trees and grids are in the project's frame."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from dc_tf.geometry.frames import centre_of
from dc_tf.hierarchy import fitting, grouping, joining, seating
from dc_tf.hierarchy.tree import Tree, ancestor, depth_of

_LEAF_STEPS, _ANCESTOR_STEPS = 150, 40
_LEAST_WORTH = 0.5  # Of a leaf: the voxels that it alone holds, over the empty ones that it holds.
_LEAST_WORTH_SEEN = 0.1  # In a photograph's solid, a straight leg stands for a wavering one.
_LEAST_PIECE = 6  # Voxels that are worth a spare leaf, such as a wheel's.
_BOX_EXPONENT = 0.2


def refine(tree: Tree, grid: np.ndarray, roles: np.ndarray | None = None, is_seen: bool = False) -> Tree:
    """Fits the leaves to the solid, and then the levels above them. The arguments are those of `rebuild`."""
    return refit_ancestors(rebuild(tree, grid, roles, is_seen), grid)


def rebuild(tree: Tree, grid: np.ndarray, roles: np.ndarray | None = None, is_seen: bool = False) -> Tree:
    """Shares the solid out anew among the leaves, fits them and seats them. A plain shape ends with fewer.

    `roles` are those of the shape's category, if it has any. A solid that `is_seen` is a photograph's.
    """
    voxels = np.argwhere(grid)
    centres = centre_of(voxels, len(grid))
    # What is seen in a photograph is rounded, so that all of a car would pass for one box.
    count = len(tree.leaves)
    groups = grouping.regroup(voxels, tree.owners(centres), count, -(-count // 2) if is_seen else 1)
    whole, places, spare = Tree.complete(**vars(tree)), tree.leaves[: len(groups)], tree.leaves[len(groups) :]
    fitted = tree.with_rows(list(places), _boxes([voxels[group] for group in groups], len(grid)))
    fitted = _fitted(dataclasses.replace(fitted, leaves=places), grid, _LEAF_STEPS // 2)
    fitted = _reseeded(fitted, grid, spare if is_seen else ())
    fitted = _without_strays(
        _fitted(fitted, grid, _LEAF_STEPS), grid, _LEAST_WORTH_SEEN if is_seen else _LEAST_WORTH
    )

    fitted = dataclasses.replace(fitted, leaves=tuple(np.unique(fitted.owners(centres))))
    return seating.seated(joining.joined(fitted) if is_seen else fitted, whole, grid, roles)


def refit_ancestors(tree: Tree, grid: np.ndarray) -> Tree:
    """Starts each ancestor as the box of its leaves' voxels, fits each level, and measures qualities."""
    voxels = np.argwhere(grid)
    centres, nodes = centre_of(voxels, len(grid)), tree.nodes
    owners = tree.owners(centres)
    parts = {
        node: np.isin(owners, [leaf for leaf in tree.leaves if ancestor(leaf, depth_of(node)) == node])
        for node in nodes
    }
    for node, part in parts.items():  # Joining may have grown a neighbour over all that a leaf held.
        part[np.linalg.norm(centres - tree.translations[node], axis=1).argmin()] |= not part.any()
    for depth in range(tree.depth):
        inner = [node for node in tree.level(depth) if node not in tree.leaves]
        level = tree.with_rows(inner, _boxes([voxels[parts[node]] for node in inner], len(grid))).cut(depth)
        level = _fitted(level, grid, _ANCESTOR_STEPS)
        tree = tree.with_rows(inner, _rows(level, inner))
    members = np.array(list(parts.values()))
    both = (tree.inside(centres, nodes) & members).sum(axis=1)
    either = np.maximum(tree.volumes[nodes] * grid.size, both) + members.sum(axis=1) - both
    means = members @ centres / members.sum(axis=1, keepdims=True)
    return tree.with_rows(nodes, {"qualities": both / either, "centroids": means})


def _fitted(tree: Tree, grid: np.ndarray, steps: int) -> Tree:
    leaves = list(tree.leaves)
    return tree.with_rows(leaves, fitting.fit(_rows(tree, leaves), grid, steps))


def _without_strays(tree: Tree, grid: np.ndarray, least_worth: float) -> Tree:
    """Drops leaves that add far more empty space than solid, such as a blade too thin to draw a gradient."""
    leaves = np.array(tree.leaves)
    held = tree.inside(centre_of(np.argwhere(grid), len(grid)))
    spills, kept = tree.volumes[leaves] * grid.size - held.sum(axis=1), np.ones(len(leaves), bool)
    for index in np.argsort(-spills):
        kept[index] = False
        adds = np.sum(held[index] & ~held[kept].any(axis=0))
        kept[index] = adds > least_worth * spills[index] or not kept.any()
    return dataclasses.replace(tree, leaves=tuple(leaves[kept].tolist()))


def _reseeded(tree: Tree, grid: np.ndarray, spare: Sequence[int]) -> Tree:
    """Moves `spare` nodes, and then the leaves that add least, to the largest pieces that no leaf holds."""
    voxels = np.argwhere(grid)
    held = tree.inside(centre_of(voxels, len(grid)))
    missed = np.zeros_like(grid)
    missed[grid] = ~held.any(axis=0)
    pieces = ndimage.label(missed)[0][grid]
    spare = spare[: int(np.sum(np.bincount(pieces)[1:] >= _LEAST_PIECE))]
    tree = dataclasses.replace(tree, leaves=(*tree.leaves, *spare))
    held = np.pad(held, ((0, len(spare)), (0, 0)))
    sizes, idle = np.bincount(pieces)[1:], np.ones(len(held), bool)
    for piece in np.argsort(-sizes)[: max(len(held) // 2, len(spare))]:
        gains = np.where(idle, (held & (held.sum(axis=0) == 1)).sum(axis=1), np.inf)
        weakest = gains.argmin()
        if gains[weakest] >= sizes[piece]:
            break
        held[weakest], idle[weakest] = pieces == piece + 1, False
        tree = tree.with_rows([tree.leaves[weakest]], _boxes([voxels[held[weakest]]], len(grid)))
    return tree


def _rows(tree: Tree, nodes: Sequence[int] | np.ndarray) -> dict[str, np.ndarray]:
    return {name: getattr(tree, name)[nodes] for name in fitting.FITTED}


def _boxes(groups: Sequence[np.ndarray], resolution: int) -> dict[str, np.ndarray]:
    centres, sizes, axes = map(np.array, zip(*map(grouping.box_of, groups), strict=True))
    return {
        "sizes": sizes / resolution,
        "exponents": np.full((len(groups), 2), _BOX_EXPONENT),
        "translations": centre_of(centres, resolution),
        "rotations": Rotation.from_matrix(axes).as_quat(scalar_first=True),
    }
