"""A model's segmenter and pose finder as ONNX graphs, which run without TensorFlow.

They are traced from the Keras network, so nothing of it is written twice.
"""

import dataclasses
import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dc_tf.geometry.frames import VIEW_RESOLUTION
from dc_tf.io.sessions import Graph

if TYPE_CHECKING:
    from dc_tf.parts.interface import PartNetwork

NAMES = ("segment", "pose")
_OPSET = 18
_TOLERANCE = 1e-2  # Of a graph's mean difference from Keras.


@dataclasses.dataclass(frozen=True)
class Facts:
    """All that is known of a model without its network."""

    part_names: tuple[str, ...]
    category: str
    resolution: int
    code_size: int
    geometry_size: int
    shapes_seen: float  # In training. It is 0 until that has ended.

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> "Facts":
        """From `PartNetwork.facts`, or its JSON."""
        return cls(**{**facts, "part_names": tuple(facts["part_names"])})


def segment(network: "PartNetwork", voxels: Any) -> dict[str, Any]:
    import tensorflow as tf

    logits = tf.cast(network.part_logits(voxels), "float32")
    probabilities = tf.nn.softmax(tf.transpose(logits, (0, 2, 3, 4, 1)))
    return {"labels": network.segment(voxels), "probabilities": probabilities}


def pose(network: "PartNetwork", voxels: Any) -> dict[str, Any]:
    return {"logits": network.pose_finder(voxels)}


def export(network: "PartNetwork", names: Sequence[str] = NAMES) -> dict[str, Graph]:
    """Those graphs of a float32 network, less any that ONNX cannot run as Keras does."""
    graphs, known = {}, {"segment": (segment, network.resolution), "pose": (pose, VIEW_RESOLUTION)}
    for name in names:
        function, side = known[name]
        probe = np.zeros((2, side, side, side), bool)
        probe[:, side // 4 : -side // 4, side // 2, 2:-2] = probe[1, side // 4 : -side // 4, :, 2] = True
        if graph := converted(functools.partial(function, network), {"voxels": probe}):
            graphs[name] = graph
    return graphs


def converted(function: Callable[..., dict[str, Any]], example: Mapping[str, np.ndarray]) -> Graph | None:
    """The graph of a function of named tensors, each of any length, if it agrees with Keras on an example."""
    import tensorflow as tf
    import tf2onnx

    signature = [
        tf.TensorSpec((None, *array.shape[1:]), array.dtype, name) for name, array in example.items()
    ]
    traced = tf.function(
        lambda *arrays: function(**dict(zip(example, arrays, strict=True))),
        input_signature=signature,
        autograph=False,
    )
    expected = traced(*example.values())
    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    try:
        graph = Graph(tf2onnx.convert.from_function(traced, signature, opset=_OPSET)[0].SerializeToString())
        found = graph(**example)
    except Exception:  # The converter and the runtime raise every kind for an operation that they lack.
        return None
    errors = [np.abs(found[name] - np.asarray(values, float)).mean() for name, values in expected.items()]
    return graph if max(errors) < _TOLERANCE else None
