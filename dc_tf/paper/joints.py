"""A loss that keeps parts touching where they truly did. It is ours: the paper leaves one to future work."""

import numpy as np
from keras import ops

from dc_tf.kernels import Tensor, volumes


def joints_of(parts: Tensor) -> Tensor:
    """The voxels of true parts [B,K,R,R,R] that touch another part."""
    return parts * ops.cast(_near_others(parts, (1, 1)) > 0, parts.dtype)


def joint_loss(placed: Tensor, joints: Tensor) -> Tensor:
    """The share of each placed part's joints that no other part is near."""
    near = ops.minimum(_near_others(placed, (1, 0.25, 0.06, 0.02, 0.007)), 1)
    apart, whole = (
        ops.sum(ops.cast(values, "float32"), axis=(2, 3, 4)) for values in (joints * (1 - near), joints)
    )
    return ops.mean(apart / (whole + 1))


def _near_others(parts: Tensor, weights: tuple[float, ...]) -> Tensor:
    """How much of the other parts lies around each voxel, by the weight of each distance along an axis."""
    others = ops.sum(parts, axis=1, keepdims=True) - parts
    return volumes.blur(others, np.pad(weights, (0, parts.shape[-1] - len(weights))))
