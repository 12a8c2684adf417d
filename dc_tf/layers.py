"""The public Keras layers, which are the paper's. With them imported, Keras opens any of our part layers."""

import dc_tf.parts.network  # noqa: F401
from dc_tf.paper.networks import Composer, Decomposer
from dc_tf.paper.transformer import SpatialTransformer3D

__all__ = ["Composer", "Decomposer", "SpatialTransformer3D"]
