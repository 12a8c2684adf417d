"""Muon's step (Jordan et al. 2024): a kernel moves by its momentum with every singular value set near 1.

All directions of a layer then learn at one pace. In a stage that asks for it, it moves the kernels, and AdamW
moves the rest.
"""

from typing import Any

import keras
from keras import ops

_MOMENTUM = 0.95
_SIZE = 0.4  # The root mean square of a step, in learning rates. Adam's is about as large.
_FEWEST_OUTPUTS = 16  # A narrower layer is a head, whose outputs have scales of their own.
_QUINTIC, _ROUNDS = (3.4445, -4.775, 2.0315), 5  # Newton-Schulz's, as its authors tuned it.


def moves(weight: keras.Variable, optimiser: str) -> bool:
    return optimiser == "muon" and weight.name == "kernel" and weight.shape[-1] >= _FEWEST_OUTPUTS


def step(momentum: Any, gradient: Any, dtype: str) -> tuple[Any, Any]:
    """The new momentum, and what to subtract from the kernel for each unit of learning rate."""
    momentum = _MOMENTUM * momentum + gradient
    matrix = ops.reshape(gradient + _MOMENTUM * momentum, (-1, gradient.shape[-1]))
    direction = ops.cast(_orthogonalised(matrix, dtype), "float32") * (_SIZE * max(matrix.shape) ** 0.5)
    return momentum, ops.reshape(direction, gradient.shape)


def _orthogonalised(matrix: Any, dtype: str) -> Any:
    a, b, c = _QUINTIC
    x = ops.cast(matrix * ops.rsqrt(ops.sum(ops.square(matrix)) + 1e-20), dtype)
    is_tall = x.shape[0] > x.shape[1]
    for _ in range(_ROUNDS):
        gram = ops.matmul(ops.transpose(x), x) if is_tall else ops.matmul(x, ops.transpose(x))
        factor = a * ops.eye(gram.shape[0], dtype=dtype) + b * gram + c * ops.matmul(gram, gram)
        x = ops.matmul(x, factor) if is_tall else ops.matmul(factor, x)
    return x
