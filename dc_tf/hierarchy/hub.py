"""Reads pretrained weights from a file, or by name from the Hugging Face hub. They are only ever numbers."""

import logging
import re
from pathlib import Path

import numpy as np

from dc_tf.errors import InputError

# Of the colours that ImageNet's networks expect, in 0..1.
MEAN, SPREAD = np.array([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)], np.float32)
_FILE = "model.safetensors"


def read_weights(source: str) -> dict[str, np.ndarray]:
    """`source` is a .safetensors file, or a repository such as timm/resnet18.a1_in1k."""
    from safetensors.numpy import load_file

    path = locate(source)
    try:
        return load_file(path)
    except Exception as error:  # The library has kinds of its own.
        raise InputError(f"{source}: cannot be read as safetensors weights: {_cause(error)}") from error


def locate(source: str) -> Path:
    """The file. A name is downloaded once, and after that the network is not asked."""
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if path.exists() or path.suffix == ".safetensors" or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", source):
        raise InputError(f"{source}: is neither a file nor a name such as timm/resnet18.a1_in1k")
    import huggingface_hub

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # It would log each of its tries.
    try:
        kept = huggingface_hub.try_to_load_from_cache(source, _FILE)
        return Path(kept if isinstance(kept, str) else huggingface_hub.hf_hub_download(source, _FILE))
    except Exception as error:  # As above.
        raise InputError(f"{source}: cannot be downloaded from huggingface.co: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:120]
