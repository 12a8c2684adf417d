"""The networks of the `paper` preset.

The paper leaves its layers to a supplement. These follow Junwei Zheng's public reimplementation, with three
choices of our own: the localiser starts at the identity, scales its input down, and sees 32³ parts at any
resolution.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from dc_tf.errors import InputError
from dc_tf.kernels import Tensor
from dc_tf.parts import lean_layers

CODE_SIZE = 100
LOCALISER_RESOLUTION = 32
# Adam moves all of a unit's 131,072 weights together. On unscaled parts one step shifts the unit's input by
# several times its whole spread, which can switch it off for good.
LOCALISER_INPUT_SCALE = 1 / 16


def _batch_norm() -> layers.Layer:
    # Keras's momentum of 0.99 would leave the statistics hundreds of steps behind the weights.
    return lean_layers.BatchNormalization(momentum=0.9)


class _Stack(layers.Layer):
    """Layers applied in order, for grids of one resolution."""

    def __init__(self, resolution: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if resolution not in (32, 64):
            raise InputError(f"the paper networks work at resolution 32 or 64, not {resolution}")
        self.resolution = resolution
        self.steps = self._make_steps()

    def _make_steps(self) -> list[layers.Layer]:
        raise NotImplementedError

    def build(self, input_shape: Sequence[int | None]) -> None:
        for step in self.steps:
            step.build(input_shape)
            input_shape = step.compute_output_shape(input_shape)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        for step in self.steps:
            inputs = step(inputs, training=training)
        return inputs

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "resolution": self.resolution}


@keras.saving.register_keras_serializable("dc_tf")
class PaperEncoder(_Stack):
    """The binary shape encoder: voxels [B,R,R,R] -> float32 codes [B,100]."""

    def _make_steps(self) -> list[layers.Layer]:
        steps = [layers.Reshape((self.resolution,) * 3 + (1,))]
        for convolution in (
            lean_layers.Conv3DToOctants(16, activation="relu"),
            lean_layers.Conv3DFromOctants(32, activation="relu"),
            layers.Conv3D(64, 5, 2, "same", activation="relu"),
            layers.Conv3D(128, 3, 2, "same", activation="relu"),
            lean_layers.CoarseConv3D(256, activation="relu"),
        ):
            steps += [convolution, _batch_norm()]
        return [*steps, layers.Flatten(), layers.Dense(CODE_SIZE, dtype="float32")]


@keras.saving.register_keras_serializable("dc_tf")
class PaperPartDecoder(_Stack):
    """The shared part decoder: codes [N,100] -> float32 logits [N,R,R,R] of centred, scaled parts."""

    def _make_steps(self) -> list[layers.Layer]:
        side = self.resolution // 16
        steps = [layers.Dense(side**3 * 256, activation="relu"), layers.Reshape((side, side, side, 256))]
        for convolution in (
            lean_layers.CoarseConv3DTranspose(128, activation="relu"),
            layers.Conv3DTranspose(64, 3, 2, "same", activation="relu"),
            lean_layers.Conv3DTranspose(32, activation="relu"),
            lean_layers.SpectralConv3DTranspose(16, 5, activation="relu"),
            lean_layers.OctantConv3DTranspose(1),
        ):
            steps += [_batch_norm(), lean_layers.FifthDropout(), convolution]
        return [*steps, layers.Reshape((self.resolution,) * 3, dtype="float32")]


@keras.saving.register_keras_serializable("dc_tf")
class PaperLocaliser(layers.Layer):
    """The localisation network: decoded parts [B,K,R,R,R] and their summed code [B,100] -> [B,K,3,4].

    It works in float32. Its first kernel is so large that casting it would cost more than its product.
    """

    def __init__(self, parts: int, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.parts = parts
        self.part_features = [layers.Dense(256, "relu", dtype="float32") for _ in range(2)]
        self.code_features = layers.Dense(128, "relu", dtype="float32")
        self.joint_features = layers.Dense(128, "relu", dtype="float32")
        self.offsets = layers.Dense(12 * parts, kernel_initializer="zeros", dtype="float32")
        self.dropout = layers.Dropout(0.3, dtype="float32")

    def build(self, *_: Any) -> None:
        dense = [*self.part_features, self.code_features, self.joint_features, self.offsets]
        widths = [self.parts * LOCALISER_RESOLUTION**3, 256, CODE_SIZE, 256 + 128, 128]
        for layer, width in zip(dense, widths, strict=True):
            layer.build((None, width))

    def call(self, parts: Tensor, code: Tensor, training: bool = False) -> Tensor:
        factor = parts.shape[-1] // LOCALISER_RESOLUTION
        if factor > 1:
            parts = ops.average_pool(ops.reshape(parts, (-1, *parts.shape[2:], 1)), factor)
        features = ops.reshape(parts, (-1, self.parts * LOCALISER_RESOLUTION**3)) * LOCALISER_INPUT_SCALE
        for layer in self.part_features:
            features = self.dropout(layer(features), training=training)
        features = ops.concatenate([features, self.dropout(self.code_features(code), training=training)], 1)
        features = self.dropout(self.joint_features(features), training=training)
        return ops.reshape(self.offsets(features), (-1, self.parts, 3, 4)) + np.eye(3, 4, dtype="float32")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "parts": self.parts}
