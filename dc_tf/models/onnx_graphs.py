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
        if graph := converted(
            functools.partial(function, network), {"voxels": probe}, UnsortedSegmentSum=_scatter
        ):
            graphs[name] = graph
    return graphs


def converted(
    function: Callable[..., dict[str, Any]], example: Mapping[str, np.ndarray], **handlers: Any
) -> Graph | None:
    """The graph of a function of named tensors, each of any length, if it agrees with Keras on an example.

    `handlers` convert the operations of their names, in place of tf2onnx's own.
    """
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
        own: Any = {name: (handler, []) for name, handler in handlers.items()}
        model, _ = tf2onnx.convert.from_function(traced, signature, _OPSET, custom_op_handlers=own)
        graph = Graph(model.SerializeToString())
        found = graph(**example)
    except Exception:  # The converter and the runtime raise every kind for an operation that they lack.
        return None
    errors = [np.abs(found[name] - np.asarray(values, float)).mean() for name, values in expected.items()]
    return graph if max(errors) < _TOLERANCE else None


def _scatter(graph: Any, node: Any, *_: Any) -> None:
    """A segment sum of single numbers. The converter's own sorts them, and fails where there are none."""
    from onnx import TensorProto

    def made(kind: str, *inputs: str, **attributes: Any) -> str:
        return graph.make_node(kind, list(inputs), attributes).output[0]

    values, places, count = node.input
    zero = made("Cast", made("Constant", value_floats=[0.0]), to=graph.get_dtype(values))
    length = made("Reshape", made("Cast", count, to=TensorProto.INT64), made("Constant", value_ints=[1]))
    sums = made("ScatterElements", made("Expand", zero, length), places, values, reduction="add")
    node.type = "Identity"
    graph.replace_inputs(node, [sums])
