"""Convolutions and moves between lists of occupied cells, whose gradients gather where TensorFlow's scatter.

Features are flat, [cells, C], over the whole batch. A table counts their rows from 1, with 0 for none.
"""

from collections.abc import Callable

from keras import ops

from dc_tf.kernels import Tensor
from dc_tf.kernels.gradients import gathered, with_gradient


def flattened(table: Tensor, length: int) -> Tensor:
    """Such a table, from one [B, n, ...] of places in each shape's own list of that length, or -1."""
    firsts = 1 + length * ops.arange(ops.shape(table)[0], dtype="int32")
    firsts = ops.reshape(firsts, (-1, *[1] * (len(table.shape) - 1)))
    return ops.reshape(ops.where(table < 0, 0, table + firsts), (-1, *table.shape[2:]))


def rows(features: Tensor, table: Tensor) -> Tensor:
    """The rows that a table names, and zeros for none."""
    padded = ops.concatenate([ops.zeros((1, *features.shape[1:]), features.dtype), features])
    return gathered(padded, table)


def moved(features: Tensor, table: Tensor, inverse: Tensor) -> Tensor:
    """`rows`, for a table that names each at most once. `inverse` says where each went."""
    return with_gradient(
        lambda features: rows(features, table), lambda pull, _: rows(pull, inverse), features
    )


def convolved(features: Tensor, kernel: Tensor, neighbours: Tensor) -> Tensor:
    """A submanifold convolution (Graham et al. 2018) by a kernel [S C, D], over a symmetric stencil of S."""
    size, channels = neighbours.shape[1], features.shape[1]

    def around(features: Tensor) -> Tensor:
        return ops.reshape(rows(features, neighbours), (-1, size * features.shape[1]))

    def gradient(pull: Tensor, features: Tensor, kernel: Tensor) -> tuple[Tensor, Tensor]:
        pulls = around(pull)
        opposite = ops.transpose(ops.flip(ops.reshape(kernel, (size, channels, -1)), 0), (0, 2, 1))
        to_kernel = ops.reshape(ops.matmul(ops.transpose(features), pulls), (channels, size, -1))
        return (
            ops.matmul(pulls, ops.reshape(opposite, (-1, channels))),
            ops.reshape(ops.flip(ops.transpose(to_kernel, (1, 0, 2)), 0), kernel.shape),
        )

    return with_gradient(
        lambda features, kernel: ops.matmul(around(features), kernel), gradient, features, kernel
    )


def of_present(function: Callable[..., Tensor], present: Tensor, *parts: Tensor) -> Tensor:
    """A function of rows, applied to those of parts [B,K,...] that are present [B,K]. The rest give zeros."""
    is_present = ops.cast(ops.reshape(present, (-1,)), "int32")
    chosen = ops.reshape(ops.nonzero(is_present), (-1,))
    # Never an empty batch, nor an odd one: oneDNN keeps memory for every count that it sees.
    count = ops.size(chosen)
    chosen = ops.pad(chosen, [(0, ops.maximum(count + count % 2, 2) - count)])
    done = function(*(gathered(ops.reshape(each, (-1, *each.shape[2:])), chosen) for each in parts))
    return rows(done, ops.reshape(ops.cumsum(is_present) * is_present, (-1, present.shape[1])))
