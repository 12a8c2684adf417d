"""Divides a shape by a model's labels."""

from typing import TYPE_CHECKING

import numpy as np

from dc_tf.editing.inputs import OpenedShape
from dc_tf.fitting.dividing import Division, divide, divide_as_labelled
from dc_tf.fitting.part_field import PartField
from dc_tf.geometry.shape import Points
from dc_tf.models.labeller import Labeller

if TYPE_CHECKING:
    from dc_tf.models.part_model import PartModel


def divide_with(model: "PartModel", opened: OpenedShape) -> tuple[Division, np.ndarray]:
    """Its parts, and the labels of its grid. Bundled models label the surface, and others that grid."""
    shape, frame = opened.shape, opened.frame
    if not model.shares:
        voxel_labels = model.cut(opened.grid[None])[0]
        return divide(shape, frame, PartField(voxel_labels)), voxel_labels
    surface = Labeller(model.category)(shape, frame)
    if isinstance(shape, Points):
        division = divide_as_labelled(shape, frame, surface.labels_at(frame.to_project(shape.positions)))
    else:
        legs = model.part_index("leg") if "leg" in model.part_names else None
        division = divide(shape, frame, PartField.of_surface(surface.points, surface.probabilities, legs))
    return division, surface.label_grid(opened.grid)
