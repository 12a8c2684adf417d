"""The bundled networks that serve all sixteen categories, as ONNX graphs.

Each has `answer(**arrays)`, which returns named tensors, and `example()`, which returns arrays for it.
"""

import functools
from pathlib import Path
from typing import Any

from dc_tf.models import graph_cache, onnx_graphs

NAMES = ("recogniser", "labeller")
FOLDER = Path(__file__).parents[1] / "pretrained" / "shared"


def network(name: str, precision: str = "auto") -> Any:
    from dc_tf import saving

    return saving.load(FOLDER / f"{name}.keras", precision)


@functools.cache
def graph(name: str) -> onnx_graphs.Graph:
    """Only the first use on a machine imports TensorFlow."""
    place = graph_cache.place_of((FOLDER / f"{name}.keras").read_bytes())
    if (entry := graph_cache.read(place)) is None:
        source = network(name, "float32")
        if (exported := onnx_graphs.converted(source.answer, source.example())) is None:
            raise RuntimeError(f"this tf2onnx and ONNX Runtime cannot run the {name}; upgrade them")
        graph_cache.write(place, *(entry := ({}, {name: exported})))
    return entry[1][name]
