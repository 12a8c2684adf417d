"""Compiles element-wise stretches of a step with XLA, which then pass through memory once.

A whole step cannot be compiled on a CPU, where XLA's convolutions are many times slower than oneDNN's.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import keras

LARGE = 2**20  # Numbers in a tensor. With fewer, compiling takes longer than it is likely to save.


def fused_if_large(function: Callable[..., Any], tensor: Any) -> Callable[..., Any]:
    """`fused(function)` in a graph where `tensor` is large and of one shape, as in a training step."""
    if None in tuple(tensor.shape) or math.prod(tensor.shape) < LARGE or hasattr(tensor, "numpy"):
        return function
    return fused(function)


@functools.cache
def fused(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles `function(inputs, *constants)` and its gradient to `inputs`, a float tensor or a nest of them.

    The backward pass computes the function again, so nothing but its arguments is kept in between. There
    is no second derivative.
    """
    if keras.backend.backend() != "tensorflow":
        return function
    import tensorflow as tf

    def compiled(target: Callable[..., Any]) -> Callable[..., Any]:
        graphs = tf.function(target, jit_compile=True, autograph=False)

        def run(*arguments: Any) -> Any:
            # Or a tape would ask for every intermediate value, and tf.cond would not find the arguments.
            plain = tf.nest.map_structure(lambda x: tf.stop_gradient(x) if tf.is_tensor(x) else x, arguments)
            return graphs.get_concrete_function(*plain)(*plain)  # One graph a shape is meant: no warning.

        return run

    forward = compiled(function)

    @compiled
    def backward(upstream: list[Any], inputs: Any, *constants: Any) -> list[Any]:
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = tf.nest.flatten(function(inputs, *constants))
        found = tape.gradient(outputs, tf.nest.flatten(inputs), upstream, unconnected_gradients="zero")
        return list(map(tf.convert_to_tensor, found))

    def call(inputs: Any, *constants: Any) -> Any:
        @tf.custom_gradient
        def with_gradient(*values: Any) -> tuple[Any, Callable[..., list[Any]]]:
            arguments = (tf.nest.pack_sequence_as(inputs, values), *constants)
            return forward(*arguments), lambda *upstream: backward(list(upstream), *arguments)

        return with_gradient(*tf.nest.flatten(inputs))

    return call
