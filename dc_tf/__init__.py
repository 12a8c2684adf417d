"""Take 3D shapes apart and build new ones from their parts.

The public names load on first use, so that importing the package does not import TensorFlow.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Composer": "dc_tf.composite.composer",
    "Decomposer": "dc_tf.composite.decomposer",
    "InputError": "dc_tf.errors",
    "PartModel": "dc_tf.editing.model",
    "SpatialTransformer3D": "dc_tf.composite.transformer",
    "load": "dc_tf.editing.model",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dc_tf' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
