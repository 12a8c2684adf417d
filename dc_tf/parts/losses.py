"""The two losses that our method adds to the paper's. Each is a float32 scalar."""

import numpy as np
from keras import ops

from dc_tf.kernels import Tensor, volumes
from dc_tf.paper.model import part_reconstruction_loss

_BLEND_BLUR = 1.2  # In 32nds of the grid.
_BLEND_LEVEL = 0.36


def blend_loss(logits: Tensor, blend: Tensor, counted: Tensor) -> Tensor:
    """The cross-entropy of decoded blends [B,K,R,R,R] with the smoothed average of their two true parts.

    The level is under a half, so that what only one of the two has grows thin before it goes.
    """
    size = blend.shape[-1]
    bell = np.exp(-0.5 * (np.arange(size) * 32 / size / _BLEND_BLUR) ** 2)
    inside = volumes.blur(ops.ones_like(blend[:1, :1]), bell)
    target = ops.cast(volumes.blur(blend, bell) > _BLEND_LEVEL * inside, logits.dtype)
    return part_reconstruction_loss(logits, target, counted)


def segmentation_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy and overlap of the logits [B,K,S] of S filled voxels with their labels [B,S]."""
    true = ops.one_hot(ops.cast(labels, "int32") - 1, logits.shape[1], axis=1)
    logs = ops.log_softmax(ops.cast(logits, "float32"), axis=1)
    return (
        -ops.mean(ops.sum(logs * true, axis=1)) + 1 - ops.mean(volumes.soft_iou(ops.exp(logs), true, axis=-1))
    )
