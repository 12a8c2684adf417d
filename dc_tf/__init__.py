"""Take 3D shapes apart and build new ones from their parts.

The public names load on first use, so that importing the package does not import TensorFlow.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Assembly": "dc_tf.editing.assembly",
    "Composer": "dc_tf.layers",
    "Decomposer": "dc_tf.layers",
    "Decomposition": "dc_tf.editing.decomposition",
    "InputError": "dc_tf.errors",
    "PartModel": "dc_tf.models.part_model",
    "SpatialTransformer3D": "dc_tf.layers",
    "Tree": "dc_tf.hierarchy.tree",
    "TreeModel": "dc_tf.hierarchy.model",
    "gallery": "dc_tf.editing.galleries",
    "interpolate": "dc_tf.editing.inventing",
    "load": "dc_tf.models.loading",
    "mix": "dc_tf.editing.mixing",
    "recognise": "dc_tf.editing.inputs",
    "redraw": "dc_tf.editing.inventing",
    "sample": "dc_tf.editing.inventing",
    "swap": "dc_tf.editing.mixing",
    "take_apart": "dc_tf.editing.decomposition",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dc_tf' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
