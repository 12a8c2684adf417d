"""Runs a model's functions on arrays of any length.

TensorFlow shares each operation between its threads. A small network's operations are so short that waking
those threads takes longer than the work. So where its weights are fixed, each chunk of a batch gets a thread
to itself, in a session that has no others.
"""

import contextlib
import functools
import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from dc_tf import parallel

Snapshot = list[tuple[keras.Variable, np.ndarray]]

_MOST_SHARING, _MOST_ALONE = 4, 16  # Chunks at once. Each holds its own working memory.
_LEAST = 4  # Rows that are worth a thread.
_MOST_FROZEN = 2**23  # Weights. A larger network's operations are long enough to share.


class Graphs:
    """Calls functions of tensors on arrays, in chunks. Each is traced once, for any batch size.

    On a CPU, the `fixed` weights become constants of the graphs. Call `refresh` if they may have changed.
    """

    def __init__(self, fixed: Sequence[keras.Variable] = ()) -> None:
        self._traced: dict[Any, Callable[..., Any]] = {}
        self._tracing = threading.Lock()
        self._frozen = [] if tf.config.get_visible_devices("GPU") else snapshot(fixed)

    def refresh(self) -> None:
        """Once a fixed weight has changed, the graphs read them all at each call."""
        if not all(np.array_equal(weight.value, value) for weight, value in self._frozen):
            with self._tracing:
                self._traced, self._frozen = {}, []

    def run(self, function: Callable[..., Any], chunk: int, *arrays: Any) -> Any:
        graph, count, results = self._graph(function, arrays), len(keras.tree.flatten(arrays)[0]), None
        threads = min(parallel.cores(), _MOST_ALONE if self._frozen else _MOST_SHARING)
        if self._frozen:  # A batch of less than a chunk for each thread is shared out, too.
            chunk = min(chunk, _LEAST * math.ceil(count / threads / _LEAST))
        chunks = [slice(start, start + chunk) for start in range(0, count, chunk)]

        def call(rows: slice) -> Any:
            return graph(*keras.tree.map_structure(functools.partial(_rows, rows), arrays))

        # No pool takes work once the main thread has ended.
        each = _threads(threads).map if len(chunks) > 1 and threading.main_thread().is_alive() else map
        for rows, done in zip(chunks, each(call, chunks), strict=True):
            if results is None:
                results = keras.tree.map_structure(lambda a: np.empty((count, *a.shape[1:]), a.dtype), done)
            for result, array in zip(keras.tree.flatten(results), keras.tree.flatten(done), strict=True):
                result[rows] = array[: len(result[rows])]
        return results

    def _graph(self, function: Callable[..., Any], arrays: Any) -> Callable[..., Any]:
        """The function as one from arrays to arrays."""
        specs = keras.tree.map_structure(lambda a: tf.TensorSpec((None, *a.shape[1:]), a.dtype), arrays)
        key = (function, *keras.tree.flatten(specs))
        if traced := self._traced.get(key):  # Another thread may take seconds to trace another.
            return traced
        with self._tracing:
            if key not in self._traced:
                graph = traceable(function, self._frozen).get_concrete_function(*specs)
                is_frozen = self._frozen and not graph.captured_inputs
                self._traced[key] = _on_one_thread(graph) if is_frozen else _on_shared_threads(graph)
            return self._traced[key]


def snapshot(weights: Sequence[keras.Variable]) -> Snapshot:
    """The weights' present values, or none if they are too many for each graph to hold a copy."""
    is_small = sum(math.prod(weight.shape) for weight in weights) <= _MOST_FROZEN
    return [(weight, weight.numpy()) for weight in weights] if is_small else []


def traceable(function: Callable[..., Any], constants: Snapshot, **options: Any) -> Any:
    """A `tf.function` of tensors alone, in which those weights are constants."""

    def call(*tensors: Any) -> Any:
        with keras.StatelessScope(constants) if constants else contextlib.nullcontext():
            return function(*tensors)

    return tf.function(call, autograph=False, **options)


def _on_shared_threads(graph: Any) -> Callable[..., Any]:
    def call(*arrays: Any) -> Any:
        done = graph(*keras.tree.map_structure(tf.convert_to_tensor, arrays))
        return keras.tree.map_structure(np.asarray, done)

    return call


def _on_one_thread(graph: Any) -> Callable[..., Any]:
    """A graph that reads no variable, run by whichever thread calls it. See `hardware.py` for its pool."""
    config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.use_per_session_threads = True  # Or every later session of the process would have one thread too.
    config.graph_options.rewrite_options.meta_optimizer_iterations = "ONE"  # A second only delays the start.
    on_the_caller = tf.compat.v1.RunOptions(inter_op_thread_pool=-1)
    with tf.Graph().as_default() as own:
        tf.import_graph_def(graph.graph.as_graph_def(), name="")
    session = tf.compat.v1.Session(graph=own, config=config)
    feeds, fetches = ([tensor.name for tensor in tensors] for tensors in (graph.inputs, graph.outputs))
    structure = tf.nest.map_structure(lambda _: None, graph.structured_outputs)

    def call(*arrays: Any) -> Any:
        done = session.run(fetches, dict(zip(feeds, tf.nest.flatten(arrays), strict=True)), on_the_caller)
        return tf.nest.pack_sequence_as(structure, done)

    return call


@functools.cache
def _threads(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, thread_name_prefix="chunks")


def _rows(rows: slice, array: np.ndarray) -> np.ndarray:
    """The rows, padded to one of a few counts, since oneDNN keeps memory for every count that it sees."""
    chunk = array[rows]
    extra = -len(chunk) % _LEAST if len(chunk) > _LEAST else 0
    return np.concatenate([chunk, chunk[[-1] * extra]]) if extra else chunk
