"""The networks of the `tree-paper` preset: ResNet-18, and the partition, structure and geometry networks."""

from typing import Any

import keras
from keras import layers, ops

from dc_tf.hierarchy import hub
from dc_tf.hierarchy.superquadrics import Nodes, unit
from dc_tf.kernels import Tensor

FEATURES = 512


def convolution(filters: int, size: int, stride: int = 1, scale: str = "ones", *, name: str) -> keras.Model:
    """With its batch normalisation. PyTorch pads both sides of a strided window, and "same" only one."""
    return keras.Sequential(
        [
            *([layers.ZeroPadding2D(size // 2)] if stride > 1 else []),
            layers.Conv2D(
                filters,
                size,
                stride,
                "valid" if stride > 1 else "same",
                use_bias=False,
                kernel_initializer="he_normal",
            ),
            layers.BatchNormalization(epsilon=1e-5, gamma_initializer=scale),
        ],
        name=name,
    )


def resnet18(size: int) -> keras.Model:
    """Normalised images [B,S,S,3] -> [B,512]. Layers have PyTorch's names, with _ for its dots."""
    images = keras.Input((size, size, 3))
    x = ops.relu(convolution(64, 7, 2, name="conv1")(images))
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
    for stage, filters in enumerate((64, 128, 256, 512), start=1):
        for block in range(2):
            name, stride = f"layer{stage}_{block}", 2 if stage > 1 and block == 0 else 1
            inner = ops.relu(convolution(filters, 3, stride, name=f"{name}_conv1")(x))
            # Without ImageNet's statistics nothing normalises, so each block starts as the identity.
            inner = convolution(filters, 3, scale="zeros", name=f"{name}_conv2")(inner)
            if stride == 2:
                x = convolution(filters, 1, 2, name=f"{name}_downsample_0")(x)
            x = ops.relu(x + inner)
    return keras.Model(images, layers.GlobalAveragePooling2D()(x), name="resnet18")


class FeatureEncoder(keras.Layer):
    """Images [B,S,S,3] in 0..1 -> the root's feature [B,512]."""

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs, autocast=False)
        self.trunk = resnet18(size)
        self.first, self.second = dense(FEATURES, "relu"), dense(FEATURES, "relu")
        self.built = True

    def call(self, images: Tensor) -> Tensor:
        # Batch normalisation keeps ImageNet's statistics, and learns only its scale and offset.
        return self.second(self.first(self.trunk((images - hub.MEAN) / hub.SPREAD, training=False)))


class TreeDecoder(keras.Layer):
    """The root's feature [B,512] -> every node. All nodes and levels share its weights."""

    def __init__(self, depth: int, **kwargs: Any) -> None:
        super().__init__(**kwargs, autocast=False)
        self.depth = depth
        self.hidden, self.children = dense(FEATURES, "relu"), dense(2 * FEATURES)
        self.centroid, self.size, self.exponent = dense(3, "tanh"), dense(3, "sigmoid"), dense(2, "sigmoid")
        self.translation, self.rotation, self.quality = dense(3, "tanh"), dense(4), dense(1, "sigmoid")
        self.built = True

    def call(self, root: Tensor) -> Nodes:
        features = [ops.expand_dims(root, 1)]
        for _ in range(self.depth):
            features.append(self.partition(features[-1]))
        everyone = ops.concatenate(features, axis=1)
        return {"centroids": self.structure(everyone), **self.geometry(everyone)}

    def partition(self, features: Tensor) -> Tensor:
        """A level's features [B,M,512] -> the next level's [B,2M,512]."""
        return ops.reshape(self.children(self.hidden(features)), (-1, 2 * features.shape[1], FEATURES))

    def structure(self, features: Tensor) -> Tensor:
        return 0.51 * self.centroid(features)

    def geometry(self, features: Tensor) -> Nodes:
        return {
            "sizes": 0.005 + 0.5 * self.size(features),
            "exponents": 0.4 + 1.1 * self.exponent(features),
            "translations": 0.51 * self.translation(features),
            "rotations": unit(self.rotation(features)),
            "qualities": ops.squeeze(self.quality(features), -1),
        }


def dense(units: int, activation: str | None = None) -> layers.Dense:
    """A built float32 layer on 512 features, initialised as PyTorch does, so that siblings differ."""
    kernel, bias = (keras.initializers.RandomUniform(-(FEATURES**-0.5), FEATURES**-0.5) for _ in range(2))
    layer = layers.Dense(units, activation, kernel_initializer=kernel, bias_initializer=bias, dtype="float32")
    layer.build((None, FEATURES))
    return layer
