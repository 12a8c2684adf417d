"""Data sets. Importing this package registers the TFDS builders, without importing TensorFlow."""

from dc_tf.datasets.part_folder import PartFolder
from dc_tf.datasets.shapenet_part_vox import ShapenetPartVox

__all__ = ["PartFolder", "ShapenetPartVox"]
