"""Loads ImageNet weights, as timm and torchvision name them, into the paper's ResNet-18."""

import keras

from dc_tf.errors import InputError
from dc_tf.hierarchy import hub

_STATISTICS = ("weight", "bias", "running_mean", "running_var")


def load_into(trunk: keras.Model, source: str) -> None:
    """`source` is a .safetensors file, or a Hugging Face repository such as timm/resnet18.a1_in1k."""
    tensors = hub.read_weights(source)
    for layer in trunk.layers:
        if layer.weights:
            convolution = layer.name.replace("_", ".")
            norm = convolution.replace("conv", "bn").replace("downsample.0", "downsample.1")
            try:
                kernel = tensors[f"{convolution}.weight"].transpose(2, 3, 1, 0)
                layer.set_weights([kernel, *(tensors[f"{norm}.{name}"] for name in _STATISTICS)])
            except (KeyError, ValueError) as error:
                raise InputError(f"{source}: is not a ResNet-18: its {convolution} does not fit") from error
