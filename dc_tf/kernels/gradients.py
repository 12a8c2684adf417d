"""Operations whose automatic gradients are slow in TensorFlow on a CPU, with quick ones written out."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops


def gathered(table: Any, indices: Any) -> Any:
    """`table[indices]` for indices from 0 up. Keras would first look for negative ones, in three passes."""
    if keras.backend.backend() != "tensorflow":
        return ops.take(table, indices, axis=0)
    import tensorflow as tf

    return tf.gather(table, indices)


def rows_at(table: Any, indices: Any) -> Any:
    """`table[indices]`, whose gradient is dense. Single numbers are summed in a third of a scatter's time."""

    def scattered(upstream: Any, table: Any) -> Any:
        rows = ops.reshape(upstream, (-1, *table.shape[1:]))
        if len(table.shape) == 1:
            return ops.segment_sum(rows, ops.reshape(indices, (-1,)), table.shape[0])
        return ops.scatter(ops.reshape(indices, (-1, 1)), rows, table.shape)

    return with_gradient(lambda table: gathered(table, indices), scattered, table)


def reordered(values: Any, order: np.ndarray, axis: int) -> Any:
    """The values along an axis, in the order of a permutation."""
    return with_gradient(
        lambda values: ops.take(values, order, axis=axis),
        lambda upstream, _: ops.take(upstream, np.argsort(order), axis=axis),
        values,
    )


def transposed_product(large: Any, small: Any) -> Any:
    """Matrices [N,i,r] and [N or 1,i,o] -> [N,r,o]. The automatic gradient transposes `large` in memory."""

    def gradient(upstream: Any, large: Any, small: Any) -> tuple[Any, Any]:
        to_small = ops.matmul(large, upstream)
        shared = ops.sum(to_small, axis=0, keepdims=True) if small.shape[0] == 1 else to_small
        return ops.matmul(small, ops.swapaxes(upstream, 1, 2)), shared

    return with_gradient(lambda a, b: ops.matmul(ops.swapaxes(a, 1, 2), b), gradient, large, small)


def with_gradient(function: Callable[..., Any], gradient: Callable[..., Any], *values: Any) -> Any:
    """`function(*values)`, whose gradient is `gradient(upstream, *values)`."""
    if any(None in tuple(value.shape) for value in values):  # An export, which cannot hold the gradient.
        return function(*values)

    @ops.custom_gradient
    def call(*values: Any) -> tuple[Any, Callable[..., Any]]:
        return function(*values), lambda upstream: gradient(upstream, *values)

    return call(*map(ops.convert_to_tensor, values))


def deal(values: Any, hands: int) -> list[Any]:
    """values[0::hands], values[1::hands] and so on, many times faster than by slicing."""
    return ops.unstack(ops.reshape(values, (-1, hands, *values.shape[1:])), axis=1)
