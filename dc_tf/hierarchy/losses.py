"""The paper's losses, as its authors released them. Each is summed over levels and averaged over the batch.

A batch has N points [B,N,3], whether each is `inside` the shape [B,N], and their sampling `weights` [B,N].
`members` [B,M,N] is 1 where a point belongs to a node's part, and `logits` [B,M,N] is s (1 - F).
"""

import math
import operator

import keras
import numpy as np
from keras import ops

from dc_tf.hierarchy.superquadrics import Nodes, levels, occupancy_logits
from dc_tf.kernels import Tensor
from dc_tf.kernels.fusing import fused

Terms = dict[str, Tensor]

FEWEST_POINTS = 6  # A part with fewer is left out of the part loss.
_PAIRS_AT_ONCE = 800_000  # So that they stay in the cache.
_MOST_ENTROPY = -math.log(1e-6)  # The release keeps its probabilities above 1e-6.


def tree_losses(nodes: Nodes, points: Tensor, inside: Tensor, weights: Tensor) -> Terms:
    """Every term, unweighted, and the share of nodes that are too empty to learn from."""
    distances = squared_distances(nodes["centroids"], points)
    members = memberships(distances, inside)
    logits = occupancy_logits(nodes, points)
    return {
        "structure": structure_loss(distances, members),
        "whole": whole_loss(logits, inside, weights),
        "part": part_loss(logits, members, weights),
        "proximity": proximity_loss(nodes["translations"], nodes["centroids"]),
        "compatibility": compatibility_loss(nodes["qualities"], logits, members),
        "empty_share": 1 - ops.mean(_has_points(members)),
    }


def squared_distances(centroids: Tensor, points: Tensor) -> Tensor:
    """[B,M,N]"""
    pairs = zip(ops.unstack(centroids, axis=-1), ops.unstack(points, axis=-1), strict=True)
    return sum(ops.square(ops.expand_dims(h, 2) - ops.expand_dims(x, 1)) for h, x in pairs)


def memberships(distances: Tensor, inside: Tensor) -> Tensor:
    """Each inside point goes down from the root, to the child with the nearer centroid. A tie goes right."""
    members = [ops.expand_dims(inside, 1)]
    for level in levels(ops.stop_gradient(distances))[1:]:
        left = members[-1] * ops.cast(level[:, 0::2] < level[:, 1::2], "float32")
        members.append(ops.reshape(ops.stack([left, members[-1] - left], axis=2), (-1, *level.shape[1:])))
    return ops.concatenate(members, axis=1)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Bounded, so that a far primitive cannot swamp the other terms."""
    return ops.minimum(ops.softplus(logits * (1 - 2 * labels)), _MOST_ENTROPY)


def structure_loss(distances: Tensor, members: Tensor) -> Tensor:
    """L_str: 2-means at every node."""
    return ops.mean(ops.sum(ops.mean(members * distances, axis=2), axis=1))


def whole_loss(logits: Tensor, inside: Tensor, weights: Tensor) -> Tensor:
    """The first half of L_rec: each level's union is the whole shape."""
    return sum(ops.mean(weights * cross_entropy(ops.max(level, axis=1), inside)) for level in levels(logits))


def part_loss(logits: Tensor, members: Tensor, weights: Tensor) -> Tensor:
    """The second half of L_rec: each primitive is its own part, and nothing else."""
    entropies = ops.mean(ops.expand_dims(weights, 1) * cross_entropy(logits, members), axis=2)
    return _sum_of_level_means(_has_points(members) * entropies)


def proximity_loss(translations: Tensor, centroids: Tensor) -> Tensor:
    """L_prox: draws a stray primitive to its part, where the cross-entropy has no gradient."""
    return _sum_of_level_means(ops.sum(ops.square(translations - ops.stop_gradient(centroids)), axis=-1))


def compatibility_loss(qualities: Tensor, logits: Tensor, members: Tensor) -> Tensor:
    """L_comp: a node's quality is the IoU of its primitive with its part."""
    covered = ops.cast(logits >= 0, "float32")
    both, either = ops.sum(covered * members, axis=2), ops.sum(ops.maximum(covered, members), axis=2)
    return _sum_of_level_means(ops.square(qualities - both / ops.maximum(either, 1)))


def fused_tree_losses(nodes: Nodes, points: Tensor, inside: Tensor, weights: Tensor) -> Terms:
    """`tree_losses` compiled by XLA. A large batch goes through in equal pieces."""
    if keras.backend.backend() != "tensorflow":
        return tree_losses(nodes, points, inside, weights)
    count, pairs = points.shape[0], points.shape[1] * nodes["sizes"].shape[1]
    size = max(n for n in range(1, count + 1) if count % n == 0 and (n == 1 or n * pairs <= _PAIRS_AT_ONCE))
    pieces = []
    for start in range(0, count, size):
        rows = operator.itemgetter(slice(start, start + size))
        pieces.append(fused(tree_losses)(*keras.tree.map_structure(rows, (nodes, points, inside, weights))))
    return {name: sum(piece[name] for piece in pieces) / len(pieces) for name in pieces[0]}


def _has_points(members: Tensor) -> Tensor:
    return ops.cast(ops.sum(members, axis=2) >= FEWEST_POINTS, "float32")


def _sum_of_level_means(values: Tensor) -> Tensor:
    counts = 2 ** np.arange(values.shape[1].bit_length())
    return ops.mean(ops.sum(values * np.repeat(1 / counts, counts).astype("float32"), axis=1))
