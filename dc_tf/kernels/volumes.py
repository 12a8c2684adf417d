"""Plain operations on parts' volumes [B,K,R,R,R], each written in the way that is quickest on a CPU."""

import functools
import itertools

import numpy as np
from keras import ops

from dc_tf.errors import InputError
from dc_tf.kernels import Tensor
from dc_tf.kernels.fusing import fused_if_large
from dc_tf.kernels.resampling import multiply_axes

MAX_PARTS = 64
_VOXEL_AXES = (-3, -2, -1)


def check_sizes(parts: int, resolution: int) -> None:
    if not 1 <= parts <= MAX_PARTS:
        raise InputError(f"a model has from 1 to {MAX_PARTS} parts, not {parts}")
    if resolution not in (16, 32, 64):
        raise InputError(f"the resolution must be 16, 32 or 64, not {resolution}")


def as_grids(voxels: Tensor, size: int) -> Tensor:
    """Occupancy [B,R,R,R], or with one channel as Keras's convolutions have it, as [B,R,R,R]."""
    if tuple(voxels.shape[1:]) not in ((size,) * 3, (size, size, size, 1)):
        raise InputError(f"grids must be [batch, {size}, {size}, {size}], not {list(voxels.shape)}")
    return ops.reshape(voxels, (-1, size, size, size))


def split_labels(labels: Tensor, parts: int, dtype: str = "float32") -> Tensor:
    """Labels [B,R,R,R] -> an indicator volume for each part."""
    numbers = np.arange(1, parts + 1, dtype="uint8").reshape(-1, 1, 1, 1)
    return ops.cast(ops.equal(ops.cast(labels, "uint8")[:, None], numbers), dtype)


def each_part(parts: Tensor) -> list[Tensor]:
    """[B,K,...] -> K float32 tensors [B,...], in which element-wise work is three times as fast."""
    return [ops.cast(part, "float32") for part in ops.unstack(parts, axis=1)]


def strongest_part(scores: Tensor | list[Tensor], filled: Tensor) -> Tensor:
    """Scores [B,K,...], or their `each_part` -> uint8 labels [B,...] of the highest, where `filled`."""
    each = scores if isinstance(scores, list) else each_part(scores)
    # Whether each part but the first beats all before it. On so short an axis, argmax is far slower.
    leads = [a > b for a, b in zip(each[1:], itertools.accumulate(each[:-1], ops.maximum), strict=True)]
    passed = itertools.accumulate(reversed(leads), ops.logical_or)  # Whether that part or a later one wins.
    steps = [filled, *(ops.logical_and(filled, is_passed) for is_passed in passed)]
    # TensorFlow has no vector instructions to add bytes.
    return ops.cast(functools.reduce(ops.add, (ops.cast(step, "float32") for step in steps)), "uint8")


def union(parts: Tensor) -> Tensor:
    """Placed part probabilities -> the shape's occupancy [B,R,R,R]."""
    return ops.minimum(ops.sum(parts, axis=1), 1)


def per_part(values: Tensor, parts: Tensor) -> Tensor:
    """Multiplies each part's volume by its number in values [B,K]."""
    return parts * ops.cast(values, parts.dtype)[..., None, None, None]


def blur(parts: Tensor, weights: np.ndarray) -> Tensor:
    """Sums each voxel's surroundings, by the weights [R] of each distance along each axis."""
    size = parts.shape[-1]
    matrix = weights[np.abs(np.subtract.outer(np.arange(size), np.arange(size)))].astype("float32")
    blurred = multiply_axes(ops.reshape(parts, (-1, size, size, size)), [matrix[None]] * 3)
    return ops.reshape(blurred, (-1, *parts.shape[1:]))


def pooled(parts: Tensor, side: int) -> Tensor:
    """The float32 means [B,K,side,side,side] of equal blocks of voxels."""
    size = parts.shape[-1]
    if size > side:
        means = np.repeat(np.eye(side, dtype="float32"), size // side, axis=0) * (side / size)
        parts = ops.reshape(
            multiply_axes(ops.reshape(parts, (-1, size, size, size)), [means[None]] * 3),
            (-1, parts.shape[1], side, side, side),
        )
    return ops.cast(parts, "float32")


def find_boxes(masks: Tensor) -> tuple[Tensor, Tensor]:
    """The boxes of parts that hold zeros and ones, and whether each is present [B,K], in float32."""
    masks = ops.stop_gradient(masks)
    along_x = ops.sum(masks, axis=2)  # Rounding cannot make a sum of ones zero, and it is quicker than max.
    filled = [ops.sum(masks, axis=(3, 4)), ops.sum(along_x, axis=3), ops.sum(along_x, axis=2)]
    return boxes_around(ops.stack(filled, axis=2) > 0.5)


def boxes_around(slices: Tensor) -> tuple[Tensor, Tensor]:
    """`find_boxes`, given whether each slice across each axis [B,K,3,R] holds some of the part."""
    size, filled = slices.shape[-1], ops.cast(slices, "float32")
    present = ops.max(filled[:, :, 0], axis=-1)
    filled = ops.maximum(filled, 1 - present[..., None, None])
    ramp = np.arange(1, size + 1, dtype="float32")
    return ops.stack([size - ops.max(filled * ramp[::-1], -1), ops.max(filled * ramp, -1)], axis=2), present


def probabilities(logits: Tensor, present: Tensor) -> Tensor:
    """The sigmoid of logits, and zero for each part that is not present [B,K]."""
    return fused_if_large(_probabilities, logits)(logits, present)


def _probabilities(logits: Tensor, present: Tensor) -> Tensor:
    # TensorFlow's sigmoid is four times as slow in bfloat16 as in float32, casts included.
    return ops.cast(per_part(present, ops.sigmoid(ops.cast(logits, "float32"))), logits.dtype)


def mean_cross_entropy(logits: Tensor, true: Tensor) -> Tensor:
    """The binary cross-entropy of each volume, as a mean over its voxels."""
    return fused_if_large(_mean_entropies, logits)(logits, ops.stop_gradient(true))


def _mean_entropies(logits: Tensor, true: Tensor) -> Tensor:
    return ops.mean(cross_entropy(logits, true), axis=_VOXEL_AXES)


def cross_entropy(logits: Tensor, true: Tensor) -> Tensor:
    """Of each number, in float32. Written with softplus, it takes XLA three times as long on a CPU."""
    logits, true = ops.cast(logits, "float32"), ops.cast(true, "float32")
    size = ops.abs(logits)
    return size / 2 + ops.log(1 + ops.exp(-size)) + logits * (0.5 - true)


def mean_cross_entropy_of_chances(chances: Tensor, true: Tensor) -> Tensor:
    """`mean_cross_entropy`, from probabilities."""
    return fused_if_large(_mean_surprise, chances)(chances, true)


def _mean_surprise(chances: Tensor, true: Tensor) -> Tensor:
    chances, true = ops.cast(chances, "float32"), ops.cast(true, "float32")
    right = true * chances + (1 - true) * (1 - chances)
    # Not clipped: a wrong voxel keeps its gradient.
    return -ops.mean(ops.log(right * (1 - 1e-3) + 1e-3), axis=_VOXEL_AXES)


def soft_iou(predicted: Tensor, true: Tensor, axis: int | tuple[int, ...] = _VOXEL_AXES) -> Tensor:
    """The IoU of each volume of probabilities, in float32. Two empty volumes score 1."""
    return fused_if_large(_soft_iou, predicted)(predicted, true, axis)


def _soft_iou(predicted: Tensor, true: Tensor, axis: int | tuple[int, ...]) -> Tensor:
    predicted, true = ops.cast(predicted, "float32"), ops.cast(true, "float32")
    both, each = ops.sum(predicted * true, axis=axis), ops.sum(predicted + true, axis=axis)
    return (both + 4) / (each - both + 4)
