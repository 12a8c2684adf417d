"""What our method adds to the paper's losses."""

from keras import ops

from dc_tf.kernels import Tensor, volumes
from dc_tf.parts import blocks


def folded(parts: Tensor) -> Tensor:
    """Parts [B,K,R,R,R] with each one's voxels in the order that the decoder paints them."""
    return ops.reshape(blocks.fold(ops.reshape(parts, (-1, *parts.shape[2:]))), (-1, *parts.shape[1:]))


def segmentation_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy and overlap of the logits [B,K,S] of S filled voxels with their labels [B,S]."""
    true = ops.one_hot(ops.cast(labels, "int32") - 1, logits.shape[1], axis=1)
    logs = ops.log_softmax(ops.cast(logits, "float32"), axis=1)
    return (
        -ops.mean(ops.sum(logs * true, axis=1)) + 1 - ops.mean(volumes.soft_iou(ops.exp(logs), true, axis=-1))
    )
