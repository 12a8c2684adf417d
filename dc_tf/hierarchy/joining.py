"""Closes the gaps between a tree's leaves, for a solid that is known to be one piece."""

import numpy as np
from scipy import sparse, spatial
from scipy.sparse import csgraph

from dc_tf.hierarchy.tree import Tree

_SPACING = 1 / 64  # Of the points that tell whether two leaves overlap.


def joined(tree: Tree) -> Tree:
    """Lengthens the smaller leaf across each gap, nearest first, until the leaves are one piece."""
    leaves = np.array(tree.leaves)
    for attempt in range(3 * len(leaves)):
        points, owners, pieces = _pieces(tree)
        if not pieces.any():
            break
        is_loose = (pieces == np.bincount(pieces, tree.volumes[leaves]).argmin())[owners]
        gaps, nearest = spatial.KDTree(points[~is_loose]).query(points[is_loose])
        ends = np.flatnonzero(is_loose)[gaps.argmin()], np.flatnonzero(~is_loose)[nearest[gaps.argmin()]]
        own, other = sorted(ends, key=lambda end: tree.volumes[leaves[owners[end]]])
        leaf, target = leaves[owners[own]], points[other]
        # A rounded end reaches less far than its box, so each attempt goes a little further.
        reach = tree.matrices[leaf] @ (target - points[own]) * (1.2 + 0.1 * attempt)
        reach *= np.sign(reach) == np.sign(tree.matrices[leaf] @ (target - tree.translations[leaf]))
        moved = {
            "sizes": tree.sizes[leaf] + np.abs(reach) / 2,
            "translations": tree.translations[leaf] + reach @ tree.matrices[leaf] / 2,
        }
        tree = tree.with_rows([leaf], moved)
    return tree


def is_one_piece(tree: Tree) -> bool:
    """Whether the leaves hang together by overlapping."""
    return not _pieces(tree)[2].any()


def _pieces(tree: Tree) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points inside the leaves [N,3], the place of each one's leaf [N], and the piece of each leaf."""
    clouds = []
    for leaf in tree.leaves:
        counts = (tree.sizes[leaf] / _SPACING).astype(int).clip(1, 12)
        steps = [
            (np.arange(-n, n + 1) / (n + 0.25)) * size
            for n, size in zip(counts, tree.sizes[leaf], strict=True)
        ]
        cloud = (
            np.stack(np.meshgrid(*steps), -1).reshape(-1, 3) @ tree.matrices[leaf] + tree.translations[leaf]
        )
        clouds.append(cloud[tree.inside(cloud, [leaf])[0]])
    points, owners = np.concatenate(clouds), np.repeat(np.arange(len(clouds)), list(map(len, clouds)))
    holders, held = np.nonzero(tree.inside(points))
    links = sparse.coo_array((np.ones(len(held)), (holders, owners[held])), (len(clouds),) * 2)
    return points, owners, csgraph.connected_components(links, directed=False)[1]
