"""Runs a tree network: as its exported graphs where there are any, and else in TensorFlow."""

import functools
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from dc_tf.io.sessions import Graph

if TYPE_CHECKING:
    from dc_tf.hierarchy.network import TreeNetwork

Exported = tuple[Mapping[str, Any], Mapping[str, Graph]]  # `answers.facts`, and graphs of its functions.

_CHUNK = 8


class Runner:
    """Takes a network; or else a function that loads it, and what was `exported` of it."""

    def __init__(self, network: "TreeNetwork | Callable[[], TreeNetwork]", exported: Exported | None) -> None:
        source: Any = network
        self._load = functools.cache(source) if exported else lambda: source
        self._exported, self._loading = exported, threading.Lock()

    @property
    def network(self) -> "TreeNetwork":
        """Whoever has it may change its weights, so from now on it answers every call."""
        self._exported = None
        return self._loaded()

    @property
    def facts(self) -> Mapping[str, Any]:
        if exported := self._exported:
            return exported[0]
        from dc_tf.hierarchy import answers

        return answers.facts(self._loaded())

    def __call__(self, name: str, **arrays: np.ndarray) -> dict[str, np.ndarray]:
        """One of the functions in `answers`."""
        if (exported := self._exported) and name in exported[1]:
            return exported[1][name](**arrays)
        return self._in_tensorflow(name)(arrays)

    def _loaded(self) -> "TreeNetwork":
        with self._loading:
            return self._load()

    @functools.cached_property
    def _in_tensorflow(self) -> Callable[[str], Callable[..., dict[str, np.ndarray]]]:
        import tensorflow as tf

        from dc_tf.hierarchy import answers
        from dc_tf.kernels.graphs import Graphs

        network, graphs = self._loaded(), Graphs()

        @functools.cache
        def traced(name: str) -> Callable[..., dict[str, np.ndarray]]:
            def answer(arrays: dict[str, Any]) -> dict[str, Any]:
                return answers.BY_NAME[name](network, **arrays)

            if name != "split":
                return functools.partial(graphs.run, answer, _CHUNK)
            specs = {"centres": tf.TensorSpec((None, 3)), "pitch": tf.TensorSpec((1,))}  # It has no batch.
            whole = tf.function(answer, input_signature=[specs], autograph=False)
            return lambda arrays: {field: values.numpy() for field, values in whole(arrays).items()}

        return traced
