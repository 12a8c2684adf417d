"""What both kinds of trained model share: finding and loading one, and running its graphs on arrays."""

import functools
import importlib.resources
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from dc_tf import saving
from dc_tf.errors import InputError

_MOST_AT_ONCE = 4  # Chunks. Each holds its own working memory.


def load(model: str | os.PathLike[str] = "chair", precision: str = "auto") -> Any:
    """Loads a bundled model by name, a run's folder or a .keras file: a PartModel or a TreeModel."""
    path = _locate(model)
    network = saving.load(path, precision)
    kind = type(network).__name__
    if kind == "TreeNetwork":
        from dc_tf.hierarchy.model import TreeModel

        return TreeModel(network)
    from dc_tf.composite.network import DecomposerComposer
    from dc_tf.editing.model import PartModel

    if not isinstance(network, DecomposerComposer):
        raise InputError(f"{path}: is a {kind}, not a Decomposer-Composer or a tree model")
    return PartModel(network)


def _locate(model: str | os.PathLike[str]) -> Path:
    bundled = {
        Path(file.name).stem: Path(str(file))
        for file in importlib.resources.files("dc_tf.pretrained").iterdir()
        if file.name.endswith(".keras")
    }
    path = bundled.get(model, Path(model)) if isinstance(model, str) else Path(model)
    path = path.expanduser()
    if path.is_dir():
        saved = [file for name in ("model.keras", "best.keras") if (file := path / name).exists()]
        if not saved:
            raise InputError(f"{path}: holds no model; a run saves its first after its first validation")
        return saved[0]
    if not path.exists():
        raise InputError(f"{model}: no such file, folder or bundled model ({', '.join(sorted(bundled))})")
    return path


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
