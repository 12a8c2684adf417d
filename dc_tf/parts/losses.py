"""The terms of the paper's equation 2, and the three that the fast preset adds. Each is a float32 scalar."""

import numpy as np
from keras import ops

from dc_tf.kernels import Tensor
from dc_tf.kernels.fusing import fused_if_large
from dc_tf.parts import boxes

_VOXEL_AXES = (-3, -2, -1)
_BLEND_BLUR = 1.2  # In 32nds of the grid.
_BLEND_LEVEL = 0.36


def partition_of_identity_loss(matrices: Tensor) -> Tensor:
    """L_PI, equation 3: how far K matrices [K,n,n] are from orthogonal projections that sum to I."""
    parts, size = matrices.shape[:2]
    products = ops.matmul(matrices[:, None], matrices[None])  # [i,j] = P_i P_j, which should be P_i or 0.
    wanted = np.eye(parts, dtype="float32")[..., None, None] * matrices[:, None]
    total = ops.sum(matrices, axis=0)
    return ops.sum(ops.square(products - wanted)) + ops.sum(ops.square(total - np.eye(size, dtype="float32")))


def part_reconstruction_loss(logits: Tensor, parts: Tensor, counted: Tensor = 1.0) -> Tensor:
    """L_part: the binary cross-entropy of canonical parts [B,K,R,R,R], summed over the parts."""
    entropies = fused_if_large(_mean_entropies, logits)(logits, ops.stop_gradient(parts))
    return ops.mean(ops.sum(entropies * counted, axis=1))


def _mean_entropies(logits: Tensor, parts: Tensor) -> Tensor:
    return ops.mean(cross_entropy(logits, parts), axis=_VOXEL_AXES)


def cross_entropy(logits: Tensor, true: Tensor) -> Tensor:
    """Of each number, in float32. Written with softplus, it takes XLA three times as long on a CPU."""
    logits, true = ops.cast(logits, "float32"), ops.cast(true, "float32")
    size = ops.abs(logits)
    return size / 2 + ops.log(1 + ops.exp(-size)) + logits * (0.5 - true)


def transformation_loss(predicted: Tensor, true: Tensor, present: Tensor) -> Tensor:
    """L_trans: the squared error of transforms [B,K,3,4], summed over the parts that are present [B,K]."""
    return ops.mean(ops.sum(ops.sum(ops.square(predicted - true), axis=(-2, -1)) * present, axis=1))


def cycle_consistency_loss(occupancy: Tensor, voxels: Tensor) -> Tensor:
    """L_cycle: the binary cross-entropy of shapes [B,R,R,R] after mixing and demixing."""
    occupancy, voxels = ops.cast(occupancy, "float32"), ops.cast(voxels, "float32")
    right = voxels * occupancy + (1 - voxels) * (1 - occupancy)
    return -ops.mean(ops.log(right * (1 - 1e-3) + 1e-3))  # Not clipped: a wrong voxel keeps its gradient.


def overlap_loss(predicted: Tensor, true: Tensor, axis: int | tuple[int, ...] = _VOXEL_AXES) -> Tensor:
    """One less the mean soft IoU. Unlike cross-entropy, it values thin parts as much as thick ones."""
    predicted, true = ops.cast(predicted, "float32"), ops.cast(true, "float32")
    both, each = ops.sum(predicted * true, axis=axis), ops.sum(predicted + true, axis=axis)
    return ops.mean(1 - (both + 4) / (each - both + 4))


def blend_loss(logits: Tensor, blend: Tensor, counted: Tensor) -> Tensor:
    """The cross-entropy of decoded blends [B,K,R,R,R] with the smoothed average of their two true parts.

    The level is under a half, so that what only one of the two has grows thin before it goes.
    """
    size = blend.shape[-1]
    bell = np.exp(-0.5 * (np.arange(size) * 32 / size / _BLEND_BLUR) ** 2)
    inside = boxes.blur(ops.ones_like(blend[:1, :1]), bell)
    target = ops.cast(boxes.blur(blend, bell) > _BLEND_LEVEL * inside, logits.dtype)
    return part_reconstruction_loss(logits, target, counted)


def segmentation_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy and overlap of the logits [B,K,S] of S filled voxels with their labels [B,S]."""
    true = ops.one_hot(ops.cast(labels, "int32") - 1, logits.shape[1], axis=1)
    logs = ops.log_softmax(ops.cast(logits, "float32"), axis=1)
    return -ops.mean(ops.sum(logs * true, axis=1)) + overlap_loss(ops.exp(logs), true, axis=-1)
