"""The bundled networks that serve all sixteen categories, as ONNX graphs.

Each has `answer(**arrays)`, which returns named tensors, and `example()`, which returns arrays for it.
"""

import functools
import threading
from pathlib import Path
from typing import Any

from dc_tf.models import graph_cache, onnx_graphs

NAMES = ("recogniser", "labeller")
_FOLDER = Path(__file__).parents[1] / "pretrained" / "shared"
_LOADING = threading.Lock()


def graph(name: str) -> onnx_graphs.Graph:
    """Only the first use on a machine imports TensorFlow. Any thread may ask."""
    with _LOADING:
        return _graph(name)


@functools.cache
def _graph(name: str) -> onnx_graphs.Graph:
    path = _FOLDER / f"{name}.keras"
    place = graph_cache.place_of(path.read_bytes())
    if (entry := graph_cache.read(place)) is None:
        from dc_tf import saving

        source: Any = saving.load(path, "float32")
        if (exported := onnx_graphs.converted(source.answer, source.example())) is None:
            raise RuntimeError(f"this tf2onnx and ONNX Runtime cannot run the {name}; upgrade them")
        graph_cache.write(place, *(entry := ({}, {name: exported})))
    return entry[1][name]
