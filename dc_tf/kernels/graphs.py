"""Runs a model's functions on arrays of any length."""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np
import tensorflow as tf

_MOST_AT_ONCE = 4  # Chunks. Each holds its own working memory.


class Graphs:
    """Calls functions of tensors on arrays, in chunks. Each is traced once, for any batch size."""

    def __init__(self) -> None:
        self._traced: dict[Any, Callable[..., Any]] = {}

    def run(self, function: Callable[..., Any], chunk: int, *arrays: Any) -> Any:
        specs = keras.tree.map_structure(lambda a: tf.TensorSpec((None, *a.shape[1:]), a.dtype), arrays)
        key = (function, *keras.tree.flatten(specs))
        if key not in self._traced:
            graph = tf.function(lambda *tensors: function(*tensors), autograph=False)  # Hides its defaults.
            self._traced[key] = graph.get_concrete_function(*specs)
        count, results = len(keras.tree.flatten(arrays)[0]), None
        chunks = [slice(start, start + chunk) for start in range(0, count, chunk)]

        def call(rows: slice) -> Any:
            return self._traced[key](*keras.tree.map_structure(functools.partial(_rows, rows), arrays))

        # No pool takes work once the main thread has ended.
        each = _threads().map if len(chunks) > 1 and threading.main_thread().is_alive() else map
        for rows, done in zip(chunks, each(call, chunks), strict=True):
            if results is None:
                results = keras.tree.map_structure(
                    lambda t: np.empty((count, *t.shape[1:]), t.dtype.as_numpy_dtype), done
                )
            for result, tensor in zip(keras.tree.flatten(results), keras.tree.flatten(done), strict=True):
                result[rows] = tensor.numpy()[: len(result[rows])]
        return results


@functools.cache
def _threads() -> ThreadPoolExecutor:
    """Chunks run side by side, for most of their operations are too small to share between cores."""
    return ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_AT_ONCE), thread_name_prefix="chunks")


def _rows(rows: slice, array: np.ndarray) -> tf.Tensor:
    """The rows, padded to one of a few counts, since oneDNN keeps memory for every count that it sees."""
    chunk = array[rows]
    extra = -len(chunk) % 8 if len(chunk) > 4 else 0
    return tf.convert_to_tensor(np.concatenate([chunk, chunk[[-1] * extra]]) if extra else chunk)
