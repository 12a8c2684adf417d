"""The trilinear 3D spatial transformer.

A volume of any size fills the cube [-0.5, 0.5]³: on an axis of R voxels, voxel i has its centre at
(i + 0.5) / R - 0.5. A transform [A | t] says where to sample: output(p) = input(A p + t). So A = 2 I shrinks
a shape to half its size, and t = (0.25, 0, 0) moves it a quarter of the grid towards -X. Beyond the grid
every voxel is zero.

Trilinear interpolation has a kink at each voxel centre, which is where the identity samples. There both
paths give the derivative towards the higher index.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from dc_tf.kernels import Tensor
from dc_tf.kernels.resampling import resample_any, resample_axis_aligned
from dc_tf.kernels.volumes import find_boxes


@keras.saving.register_keras_serializable("dc_tf")
class SpatialTransformer3D(keras.layers.Layer):
    """Resamples each volume by its own affine transform, with gradients to both.

    A batch in which no transform rotates or shears takes a much faster path, with the same values and
    gradients.

    Args:
        axis_aligned: Read only the diagonal of A, and t. This saves the check at run time, and the other
            six entries get no gradient.
        output_shape: The output's (X', Y', Z'). By default, the input's.

    Example:
        >>> halve = np.array([[[2, 0, 0, 0], [0, 2, 0, 0], [0, 0, 2, 0]]], "float32")
        >>> float(ops.sum(SpatialTransformer3D()(np.ones((1, 8, 8, 8)), halve)))
        64.0
    """

    def __init__(
        self, axis_aligned: bool = False, output_shape: Sequence[int] | None = None, **kwargs: Any
    ) -> None:
        kwargs["autocast"] = False  # In bfloat16 a transform would be off by a tenth of a voxel.
        super().__init__(**kwargs)
        self.axis_aligned = axis_aligned
        self.output_grid = None if output_shape is None else tuple(output_shape)

    def call(self, volumes: Tensor, transforms: Tensor) -> Tensor:
        """Volumes [N,X,Y,Z] or [N,X,Y,Z,C] and transforms [N,3,4] -> [N,X',Y',Z'] or [N,X',Y',Z',C]."""
        volumes = ops.cast(volumes, self.compute_dtype)
        if self.axis_aligned:
            return resample_axis_aligned(volumes, transforms, self.output_grid)
        return resample_any(volumes, transforms, self.output_grid)

    def compute_output_shape(self, volumes_shape: Sequence[int], transforms_shape: Sequence[int]) -> tuple:
        return (volumes_shape[0], *(self.output_grid or volumes_shape[1:4]), *volumes_shape[4:])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "axis_aligned": self.axis_aligned, "output_shape": self.output_grid}


class Affine:
    """The paper's parameters: the twelve numbers of a transform, less those of the identity."""

    size, axis_aligned = 12, False

    @staticmethod
    def transforms(parameters: Tensor) -> Tensor:
        return ops.reshape(parameters, (-1, parameters.shape[1], 3, 4)) + np.eye(3, 4, dtype="float32")

    @staticmethod
    def of(cubes: Tensor) -> Tensor:
        """The parameters that put the grid into cubes [B,K,4]."""
        return ops.reshape(placing(cubes) - np.eye(3, 4, dtype="float32"), (-1, cubes.shape[1], 12))


class Similarity:
    """The centre and the log of the side of a part's cube. Unlike 1 / side, they suit small parts too."""

    size, axis_aligned = 4, True
    _UNITS = np.array([0.25, 0.25, 0.25, 0.5], "float32")  # An error of 1 moves a part's faces about as far.

    @classmethod
    def transforms(cls, parameters: Tensor) -> Tensor:
        centre, log_side = ops.split(parameters * cls._UNITS, [3], axis=-1)
        return placing(ops.concatenate([centre, ops.exp(log_side)], axis=-1))

    @classmethod
    def of(cls, cubes: Tensor) -> Tensor:
        return ops.concatenate([cubes[..., :3], ops.log(cubes[..., 3:])], axis=-1) / cls._UNITS


PARAMETERS: dict[str, Any] = {"affine": Affine, "similarity": Similarity}


def placing(cubes: Tensor) -> Tensor:
    """The transforms [B,K,3,4] that shrink the whole grid into cubes [B,K,4]: each a centre and a side."""
    centre, side = ops.split(cubes, [3], axis=-1)
    return _scaling(1 / side, -centre / side)


def canonical_parts(masks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Parts [B,K,R,R,R] of zeros and ones, centred and scaled; their cubes; and which are present [B,K]."""
    boxes, present = find_boxes(masks)
    low, high = ops.unstack(boxes / masks.shape[-1] - 0.5, axis=2)
    centre, side = (low + high) / 2, ops.max(high - low, axis=-1, keepdims=True)
    cubes = ops.concatenate([centre, side], axis=-1)
    return ops.cast(cropped(masks, cubes) >= 0.5, masks.dtype), cubes, present


def cropped(volumes: Tensor, cubes: Tensor) -> Tensor:
    """What volumes [B,K,R,R,R] hold in their cubes, scaled up to the whole grid."""
    transforms = ops.reshape(_scaling(cubes[..., 3:], cubes[..., :3]), (-1, 3, 4))
    parts = resample_axis_aligned(ops.reshape(volumes, (-1, *volumes.shape[2:])), transforms)
    return ops.reshape(parts, (-1, *volumes.shape[1:]))


def _scaling(scale: Tensor, shift: Tensor) -> Tensor:
    return ops.concatenate(
        [ops.expand_dims(scale, -1) * np.eye(3, dtype="float32"), ops.expand_dims(shift, -1)], -1
    )
