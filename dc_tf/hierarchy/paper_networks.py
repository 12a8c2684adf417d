"""The networks of the `tree-paper` preset: ResNet-18, and the partition, structure and geometry networks."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from dc_tf.hierarchy.superquadrics import Nodes, unit
from dc_tf.kernels import Tensor

FEATURES = 512
_SMALL_SIDE = 16  # Up to here, oneDNN's gradient of a kernel is slower than a matrix product.
_IMAGENET_MEAN, _IMAGENET_SPREAD = (
    np.array([0.485, 0.456, 0.406], np.float32),
    np.array([0.229, 0.224, 0.225], np.float32),
)


class NormalisedConvolution(keras.Layer):
    """A convolution, and a batch normalisation whose statistics are fixed and whose scale and offset learn.

    That normalisation is affine, so it is folded into the kernel and costs no pass over the image.
    """

    def __init__(self, filters: int, size: int, stride: int = 1, scale: str = "ones", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters, self.size, self.stride, self.first_scale = filters, size, stride, scale

    def build(self, shape: tuple[int, ...]) -> None:
        kernel = (self.size, self.size, shape[-1], self.filters)
        self.kernel = self.add_weight(kernel, "he_normal", autocast=False)
        self.scale, self.offset, self.mean, self.variance = (
            self.add_weight((self.filters,), first, trainable=learns, autocast=False)
            for first, learns in (
                (self.first_scale, True),
                ("zeros", True),
                ("zeros", False),
                ("ones", False),
            )
        )

    def call(self, features: Tensor) -> Tensor:
        gain = self.scale * ops.rsqrt(self.variance + 1e-5)
        kernel, bias = (
            ops.cast(x, features.dtype) for x in (self.kernel * gain, self.offset - self.mean * gain)
        )
        if self.stride > 1:
            sums = ops.conv(_padded(features, self.size // 2), kernel, self.stride)
        elif features.shape[1] <= _SMALL_SIDE:
            sums = _convolve_small(features, kernel)
        else:
            sums = ops.conv(features, kernel, padding="same")
        return ops.add(sums, bias)  # It has a kernel for biases, which + lacks.


def resnet18(size: int) -> keras.Model:
    """Normalised images [B,S,S,3] -> [B,512]. Layers have PyTorch's names, with _ for its dots."""
    images = keras.Input((size, size, 3))
    x = ops.relu(NormalisedConvolution(64, 7, 2, name="conv1")(images))
    x = ops.max_pool(_padded(x, 1), 3, 2)
    for stage, filters in enumerate((64, 128, 256, 512), start=1):
        for block in range(2):
            name, stride = f"layer{stage}_{block}", 2 if stage > 1 and block == 0 else 1
            inner = ops.relu(NormalisedConvolution(filters, 3, stride, name=f"{name}_conv1")(x))
            # Without ImageNet's statistics nothing normalises, so each block starts as the identity.
            inner = NormalisedConvolution(filters, 3, scale="zeros", name=f"{name}_conv2")(inner)
            if stride == 2:
                x = NormalisedConvolution(filters, 1, 2, name=f"{name}_downsample_0")(x)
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
        return self.second(self.first(self.trunk((images - _IMAGENET_MEAN) / _IMAGENET_SPREAD)))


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


@ops.custom_gradient
def _convolve_small(features: Tensor, kernel: Tensor) -> tuple[Tensor, Any]:
    """`ops.conv(features, kernel, padding="same")`, with the kernel's gradient as one matrix product."""
    (height, width), (size, _, channels, filters) = features.shape[1:3], kernel.shape

    def gradient(upstream: Tensor) -> tuple[Tensor, Tensor]:
        padded = _padded(features, size // 2)
        windows = [padded[:, y : y + height, x : x + width] for y, x in np.ndindex(size, size)]
        patches = ops.reshape(ops.concatenate(windows, axis=-1), (-1, size * size * channels))
        to_kernel = ops.matmul(ops.transpose(patches), ops.reshape(upstream, (-1, filters)))
        return ops.conv_transpose(upstream, kernel, padding="same"), ops.reshape(to_kernel, kernel.shape)

    return ops.conv(features, kernel, padding="same"), gradient


def _padded(features: Tensor, margin: int) -> Tensor:
    """PyTorch pads both sides of a strided window, where "same" would pad only the far one."""
    return ops.pad(features, ((0, 0), (margin, margin), (margin, margin), (0, 0))) if margin else features
