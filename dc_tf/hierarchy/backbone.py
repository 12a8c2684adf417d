"""DINOv2 (Oquab et al. 2023), frozen: what each 14×14 patch of a picture shows, and what the whole does.

Its weights are never stored with a model. They come from the model hub by name, or from a file, and become an
ONNX graph that multiplies in integers, which is over twice as fast as in floats.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from dc_tf.errors import InputError
from dc_tf.hierarchy import hub
from dc_tf.io.sessions import Graph

PATCH = 14  # Pixels a side.
WIDTH = 384  # Numbers that describe a whole picture. A patch has twice as many.
_HEADS, _LAYERS = 6, 12
_MIDDLE = 8  # After so many layers a patch still knows its edges, and after all of them its meaning.
_LEARNED_SIDE = 37  # Patches, for which it has positions.
_LEVELS = 63  # Each way, of a weight. With more, sums overflow on x86 processors that lack VNNI.
_RUNTIME = "com.microsoft"  # The domain of ONNX Runtime's own operators.


class Backbone:
    """uint8 pictures [B,S,S,3] -> features of the patches [B,S/14,S/14,768] and the wholes [B,384]."""

    def __init__(self, source: str, size: int) -> None:
        tensors, self._side = hub.read_weights(source), size // PATCH
        try:
            self._graph = _graph(_folded(tensors), self._side)
        except (KeyError, ValueError) as error:
            raise InputError(f"{source}: is not the weights of DINOv2-small") from error

    def __call__(self, pictures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One to a thread. In a batch, each would be rounded to the others' range."""
        first = self._tokens(pictures[0])  # Which opens the session.
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            tokens = np.stack([first, *threads.map(self._tokens, pictures[1:])])
        return tokens[:, 1:].reshape(len(pictures), self._side, self._side, -1), tokens[:, 0, WIDTH:]

    def _tokens(self, picture: np.ndarray) -> np.ndarray:
        squares = picture.reshape(self._side, PATCH, self._side, -1).swapaxes(1, 2)
        return self._graph(squares=squares.reshape(1, self._side**2, -1) - np.float32(128))["tokens"][0]


def _graph(weights: dict[str, Any], side: int) -> Graph:
    """`squares` [1,side²,588] -> `tokens` [1,1+side²,768], the whole's first."""
    from onnx import TensorProto, helper, numpy_helper

    nodes: list[Any] = []
    constants: list[Any] = []

    def apply(kind: str, *inputs: str | np.ndarray, output: str = "", **attributes: Any) -> str:
        names = []
        for given in inputs:
            if not isinstance(given, str):
                values = given.astype(np.float32) if given.dtype.kind == "f" else given
                constants.append(numpy_helper.from_array(values, given := f"constant{len(constants)}"))
            names.append(given)
        nodes.append(helper.make_node(kind, names, [output or f"node{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def dense(x: str, kernel: np.ndarray, bias: np.ndarray) -> str:
        steps = np.abs(kernel).max(axis=0).clip(1e-12) / _LEVELS
        rounded = np.rint(kernel / steps).astype(np.int8)
        return apply("DynamicQuantizeMatMul", x, rounded, steps, "", bias, domain=_RUNTIME)

    def normalised(x: str, *scale_and_offset: np.ndarray) -> str:
        return apply("LayerNormalization", x, *(scale_and_offset or [np.ones(WIDTH)]), epsilon=1e-6)

    (kernel, bias), positions = weights["patch"], weights["positions"]
    grid = (positions[1:] + bias).T.reshape(1, WIDTH, _LEARNED_SIDE, _LEARNED_SIDE)
    places = apply("Resize", grid, "", "", np.array([1, WIDTH, side, side]), mode="cubic")
    places = apply("Transpose", apply("Reshape", places, np.array([1, WIDTH, -1])), perm=(0, 2, 1))
    x = apply("Add", apply("MatMul", "squares", kernel), places)
    x, kept = apply("Concat", weights["whole"] + positions[0], x, axis=1), []
    for number, layer in enumerate(weights["layers"], start=1):
        normal = normalised(x)
        asked = (dense(normal, *layer[name]) for name in ("query", "key", "value"))
        heard = apply("MultiHeadAttention", *asked, num_heads=_HEADS, domain=_RUNTIME)
        x = apply("Add", x, dense(heard, *layer["merge"]))
        hidden = apply("Gelu", dense(normalised(x), *layer["fc1"]), domain=_RUNTIME)
        x = apply("Add", x, dense(hidden, *layer["fc2"]))
        if number in (_MIDDLE, _LAYERS):
            kept.append(normalised(x, *weights["norm"]))
    apply("Concat", *kept, axis=2, output="tokens")

    taken, given = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)]
        for name, shape in (("squares", (1, side**2, 3 * PATCH**2)), ("tokens", None))
    )
    graph = helper.make_graph(nodes, "dinov2", taken, given, constants)
    versions = [helper.make_opsetid("", 18), helper.make_opsetid(_RUNTIME, 1)]
    return Graph(helper.make_model(graph, opset_imports=versions, ir_version=9).SerializeToString())


def _folded(tensors: dict[str, np.ndarray]) -> dict[str, Any]:
    """The weights, with every fixed scale and offset folded into the dense layer beside it."""

    def dense(name: str, norm: str = "", gain: Any = 1) -> tuple[np.ndarray, np.ndarray]:
        kernel, bias = tensors[f"{name}.weight"].T, tensors[f"{name}.bias"]
        if norm:
            kernel, bias = (
                tensors[f"{norm}.weight"][:, None] * kernel,
                bias + tensors[f"{norm}.bias"] @ kernel,
            )
        return kernel * gain, bias * gain

    def layer(at: str) -> dict[str, Any]:
        attention, norm = f"{at}.attention.attention", f"{at}.norm1"
        return {
            "query": dense(f"{attention}.query", norm),
            "key": dense(f"{attention}.key", norm),
            "value": dense(f"{attention}.value", norm),
            "merge": dense(f"{at}.attention.output.dense", gain=tensors[f"{at}.layer_scale1.lambda1"]),
            "fc1": dense(f"{at}.mlp.fc1", f"{at}.norm2"),
            "fc2": dense(f"{at}.mlp.fc2", gain=tensors[f"{at}.layer_scale2.lambda1"]),
        }

    patch = "embeddings.patch_embeddings.projection"
    kernel = tensors[f"{patch}.weight"].transpose(2, 3, 1, 0) / (255 * hub.SPREAD[:, None])
    bias = tensors[f"{patch}.bias"] + np.einsum("c,yxco->o", 128 - 255 * hub.MEAN, kernel)
    return {
        "patch": (kernel.reshape(3 * PATCH**2, WIDTH), bias),
        "positions": tensors["embeddings.position_embeddings"].reshape(1 + _LEARNED_SIDE**2, WIDTH),
        "whole": tensors["embeddings.cls_token"],
        "layers": [layer(f"encoder.layer.{number}") for number in range(_LAYERS)],
        "norm": (tensors["layernorm.weight"], tensors["layernorm.bias"]),
    }
