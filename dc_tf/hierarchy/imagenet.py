"""Loads ImageNet weights, as timm and torchvision name them, into the paper's ResNet-18."""

import re
from pathlib import Path

import keras
import numpy as np

from dc_tf.errors import InputError
from dc_tf.hierarchy.paper_networks import NormalisedConvolution

_STATISTICS = ("weight", "bias", "running_mean", "running_var")


def load_into(trunk: keras.Model, source: str) -> None:
    """`source` is a .safetensors file, or a Hugging Face repository such as timm/resnet18.a1_in1k."""
    tensors = _read(source)
    for layer in trunk.layers:
        if isinstance(layer, NormalisedConvolution):
            convolution = layer.name.replace("_", ".")
            norm = convolution.replace("conv", "bn").replace("downsample.0", "downsample.1")
            try:
                kernel = tensors[f"{convolution}.weight"].transpose(2, 3, 1, 0)
                layer.kernel.assign(kernel)
                statistics = (layer.scale, layer.offset, layer.mean, layer.variance)
                for weight, name in zip(statistics, _STATISTICS, strict=True):
                    weight.assign(tensors[f"{norm}.{name}"])
            except (KeyError, ValueError) as error:
                raise InputError(f"{source}: is not a ResNet-18: its {convolution} does not fit") from error


def _read(source: str) -> dict[str, np.ndarray]:
    path = Path(source).expanduser()
    is_local = (
        path.exists() or path.suffix == ".safetensors" or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", source)
    )
    if is_local and not path.is_file():
        raise InputError(f"{source}: is neither a file nor a name such as timm/resnet18.a1_in1k")
    try:
        from safetensors.numpy import load_file

        if not is_local:
            from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise InputError(
            'ImageNet weights need an extra; in the checkout, run: pip install ".[imagenet]"'
        ) from error
    try:
        return load_file(path if is_local else hf_hub_download(source, "model.safetensors"))
    except Exception as error:  # The two libraries have many kinds of their own.
        cause = str(error).strip().partition("\n")[0][:120]
        raise InputError(f"{source}: cannot be read as safetensors weights: {cause}") from error
