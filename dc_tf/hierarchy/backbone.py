"""DINOv2 (Oquab et al. 2023), frozen: what each 14×14 patch of a picture shows, and what the whole does.

Its weights are never stored with a model. They come from the model hub by name, or from a file.
"""

import functools
from typing import Any

import numpy as np
import tensorflow as tf

from dc_tf import hardware
from dc_tf.errors import InputError
from dc_tf.hierarchy import hub

PATCH = 14  # Pixels a side.
WIDTH = 384  # Numbers that describe a whole picture. A patch has twice as many.
_HEADS, _LAYERS = 6, 12
_MIDDLE = 8  # After so many layers a patch still knows its edges, and after all of them its meaning.


class Backbone:
    """uint8 pictures [B,S,S,3] -> features of the patches [B,S/14,S/14,768] and the wholes [B,384]."""

    def __init__(self, source: str) -> None:
        tensors = hub.read_weights(source)
        self._dtype = "bfloat16" if hardware.precision("auto") == "mixed_bfloat16" else "float32"
        try:
            self._positions = tensors["embeddings.position_embeddings"].reshape(1 + 37**2, WIDTH)
            self._weights = tf.nest.map_structure(lambda w: tf.cast(w, self._dtype), _folded(tensors))
        except (KeyError, ValueError) as error:
            raise InputError(f"{source}: is not the weights of DINOv2-small") from error
        self._graph = tf.function(self._features, autograph=False, reduce_retracing=False)
        self._positions_for = functools.cache(self._resized_positions)

    def __call__(self, pictures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count, side = len(pictures), pictures.shape[1] // PATCH
        squares = pictures.reshape(count, side, PATCH, side, 3 * PATCH).swapaxes(2, 3)
        patches, wholes = self._graph(
            squares.reshape(count, side**2, -1), self._positions_for(side), self._weights
        )
        return patches.numpy().reshape(count, side, side, -1), wholes.numpy()

    def _resized_positions(self, side: int) -> tf.Tensor:
        grid = self._positions[1:].reshape(37, 37, WIDTH)
        resized = tf.reshape(tf.image.resize(grid, (side, side), "bicubic"), (-1, WIDTH))
        return tf.cast(tf.concat([self._positions[:1], resized], 0), self._dtype)

    def _features(
        self, squares: tf.Tensor, positions: tf.Tensor, weights: Any
    ) -> tuple[tf.Tensor, tf.Tensor]:
        count, tokens = squares.shape[0], squares.shape[1] + 1
        pixels = tf.cast(tf.reshape(squares, (-1, squares.shape[2])), self._dtype) - 128
        x = tf.reshape(_dense(pixels, weights["patch"]), (count, -1, WIDTH))
        x = tf.reshape(tf.concat([tf.tile(weights["whole"], (count, 1, 1)), x], 1) + positions, (-1, WIDTH))
        kept, normal = [], _normalised(x)
        for number, layer in enumerate(weights["layers"], start=1):
            q, k, v = (
                tf.transpose(
                    tf.reshape(_dense(normal, layer[name]), (count, tokens, _HEADS, -1)), (0, 2, 1, 3)
                )
                for name in ("query", "key", "value")
            )
            heard = tf.matmul(tf.nn.softmax(tf.matmul(q, k, transpose_b=True)), v)
            x += _dense(tf.reshape(tf.transpose(heard, (0, 2, 1, 3)), (-1, WIDTH)), layer["merge"])
            x += _dense(tf.nn.gelu(_dense(_normalised(x), layer["fc1"])), layer["fc2"])
            normal = _normalised(x)
            if number in (_MIDDLE, _LAYERS):
                scale, offset = weights["norm"]
                kept.append(tf.reshape(normal * scale + offset, (count, tokens, WIDTH)))
        return tf.cast(tf.concat(kept, 2)[:, 1:], "float32"), tf.cast(kept[-1][:, 0], "float32")


def _dense(x: tf.Tensor, weights: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
    return tf.nn.bias_add(tf.matmul(x, weights[0]), weights[1])


@tf.function(jit_compile=True, autograph=False)
def _normalised(x: tf.Tensor) -> tf.Tensor:
    y = tf.cast(x, "float32")
    y -= tf.reduce_mean(y, 1, keepdims=True)
    return tf.cast(y * tf.math.rsqrt(tf.reduce_mean(y * y, 1, keepdims=True) + 1e-6), x.dtype)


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
            "query": dense(f"{attention}.query", norm, (WIDTH / _HEADS) ** -0.5),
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
        "whole": tensors["embeddings.cls_token"],
        "layers": [layer(f"encoder.layer.{number}") for number in range(_LAYERS)],
        "norm": (tensors["layernorm.weight"], tensors["layernorm.bias"]),
    }
