"""Tidies the seams of a mix, where parts were shaped around other neighbours than they now have."""

import numpy as np
from keras import ops

from dc_tf.kernels import Tensor
from dc_tf.parts.boxes import count_around

REACH = 2  # In voxels: the depth of a socket, the width of a crack, and how far a crack runs from a seam.


def without_sockets(masks: Tensor, anchor: int) -> Tensor:
    """Parts [B,K,R,R,R] in which the anchor also has the notches that the others fill, as legs do a seat's.

    The anchor gives way where parts overlap, so its own shape is the same, and a mix has no holes there.
    """
    parts = ops.unstack(masks, axis=1)
    own = parts[anchor]
    lines = [ops.minimum(ops.sum(own, axis=axis, keepdims=True), 1) for axis in (1, 2, 3)]
    flanked = ops.cast(sum(lines) * sum(parts) * _near(own) >= 2, own.dtype)  # Which is within its box.
    parts[anchor] = ops.maximum(own, flanked)
    return ops.stack(parts, axis=1)


def welded(labels: Tensor, anchor: int) -> Tensor:
    """Labels [B,R,R,R] with the narrow cracks between two parts filled, near where parts already touch."""
    size, padded = labels.shape[1], ops.pad(labels, [(0, 0)] + [(REACH, REACH)] * 3)

    def beside(axis: int, step: int) -> Tensor:
        return ops.slice(padded, [0, *(REACH + step * np.eye(3, dtype=int)[axis])], [-1, size, size, size])

    def between(first: Tensor, second: Tensor) -> Tensor:
        """Where the two are different parts: one that is not the anchor."""
        differ = ops.logical_and(ops.minimum(first, second) > 0, ops.not_equal(first, second))
        higher = ops.maximum(first, second)
        other = ops.where(ops.equal(higher, anchor + 1), ops.minimum(first, second), higher)
        return other * ops.cast(differ, labels.dtype)

    seams = filler = ops.zeros_like(labels)
    for axis in range(3):
        for step in (1, -1):
            seams = ops.maximum(seams, between(labels, beside(axis, step)))
        for ahead in range(1, REACH + 1):
            for behind in range(1, REACH + 2 - ahead):
                filler = ops.maximum(filler, between(beside(axis, ahead), beside(axis, -behind)))
    is_near = _near(ops.cast(seams, "float32")) > 0
    return ops.where(ops.logical_and(ops.equal(labels, 0), is_near), filler, labels)


def _near(masks: Tensor) -> Tensor:
    """1 within reach of masks [B,R,R,R], and else 0."""
    return ops.minimum(ops.squeeze(count_around(ops.expand_dims(masks, 1), REACH), 1), 1)
