"""The partition, structure and geometry networks of the `tree-fast` preset, which read a solid.

In the paper a node knows only its parent's feature. Here it also measures its own part of the solid, and
predicts its primitive and its children's centroids relative to that part. So an untrained tree already
fits roughly, and a trained one carries over to shapes of other kinds.

The paper's structure loss is 2-means, which halves whatever it is given, through the middle of a seat as
readily as under it. `compactness_loss` asks instead that each half be dense, as a slab or a bar is, and so
finds the joints. Its centroids only mark out the cuts.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from dc_tf.hierarchy.superquadrics import Nodes, unit
from dc_tf.hierarchy.tree import EXPONENTS
from dc_tf.kernels import Tensor
from dc_tf.kernels.gradients import rows_at
from dc_tf.parts.blocks import Positioned

_BINS = 4  # A side, of the histogram that describes a part.
_DESCRIPTION = 10 + _BINS**3
_FIRST_AXES = (1, 0, 2)  # Until it learns better, the root is cut across Y, its children across X, and so on.
_FIRST_AXES_AT_JOINTS = (1, 1, 0, 2, 1, 0)  # Most things are stacked.
_BLUR = 0.6  # Of a cut, in voxels, as the compactness loss sees it.


class Splitter(keras.Layer):
    """A solid -> every node. The solid is voxel centres [B,N,3] and the volume [B,N] that each stands for."""

    def __init__(self, depth: int, width: int, at_joints: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs, autocast=False)
        self.features, self.at_joints = 4 * width // 3, at_joints
        self.levels = [_level(2**level, self.features) for level in range(depth + 1)]
        self.built = True

    def call(self, centres: Tensor, volumes: Tensor, pitch: float) -> Nodes:
        return self.grown(centres, volumes, pitch)[0]

    def grown(
        self, centres: Tensor, volumes: Tensor, pitch: float, learns: bool = False
    ) -> tuple[Nodes, Tensor]:
        """The nodes and, if it `learns` to cut at joints, the compactness loss."""
        count = ops.shape(centres)[0]
        owners = ops.reshape(
            ops.zeros_like(volumes, "int32") + ops.expand_dims(ops.arange(count, dtype="int32"), 1), (-1,)
        )
        centres, volumes = ops.reshape(centres, (-1, 3)), ops.reshape(volumes, (-1, 1))
        inherited, centroids = ops.zeros((count, 1, self.features)), ops.zeros((count, 1, 3))
        found, loss, axes = [], 0.0, _FIRST_AXES_AT_JOINTS if self.at_joints else _FIRST_AXES
        for depth, level in enumerate(self.levels):
            mean, spread, description = _measure(centres, volumes, owners, centroids, pitch)
            raw, inherited = level([description, inherited])
            geometry, offsets = ops.split(raw, [13], axis=-1)
            marks_cuts = depth and (learns or not self.at_joints)
            found.append(
                {"centroids": centroids if marks_cuts else mean, **_geometry(geometry, mean, spread)}
            )

            first = np.outer((-0.8, 0.8), np.eye(3)[axes[depth % len(axes)]]).astype("float32")
            offsets = ops.reshape(offsets, (-1, 2**depth, 2, 3)) + first
            children = ops.expand_dims(mean, 2) + ops.expand_dims(spread, 2) * offsets
            centroids = ops.reshape(children, (-1, 2 ** (depth + 1), 3))
            inherited = ops.reshape(inherited, (-1, 2 ** (depth + 1), self.features))
            if learns and self.at_joints and level is not self.levels[-1]:
                loss += compactness_loss(centres, volumes, owners, children, pitch)
            owners = _descend(centres, owners, ops.stop_gradient(children))
        return {name: ops.concatenate([nodes[name] for nodes in found], axis=1) for name in found[0]}, loss


def compactness_loss(
    centres: Tensor, volumes: Tensor, owners: Tensor, children: Tensor, pitch: float
) -> Tensor:
    """Of the cuts that the centroids [B,M,2,3] make: the mean over the solid of -log of its part's density.

    A part's density is its volume over that of a box with its covariance.
    """
    left, right = ops.unstack(ops.reshape(children, (-1, 2, 3)), axis=1)
    normals = unit(right - left)
    planes = ops.concatenate([normals, -ops.sum(normals * (left + right) / 2, axis=1, keepdims=True)], axis=1)
    rows = ops.concatenate([centres, ops.ones_like(volumes)], axis=1)
    beyond = ops.matmul(rows * rows_at(planes, owners), np.ones((4, 1), "float32"))
    moments = volumes * ops.concatenate([rows, centres * centres, centres * _turned(centres)], axis=1)
    both, far = (
        ops.segment_sum(values, owners, planes.shape[0])
        for values in (moments, moments * ops.sigmoid(beyond / (_BLUR * pitch)))
    )
    sums = ops.reshape(ops.stack([both - far, far], axis=1), (children.shape[0], -1, 10))
    volume = ops.maximum(sums[..., 3:4], 0) + 0.5 * pitch**3
    mean, squares, products = (sums[..., start : start + 3] / volume for start in (0, 4, 7))
    variances = ops.maximum(squares - mean * mean, 0) + pitch**2 / 4
    (xx, yy, zz), (xy, yz, zx) = (
        ops.unstack(x, axis=-1) for x in (variances, products - mean * _turned(mean))
    )
    determinant = xx * yy * zz + 2 * xy * yz * zx - xx * yz**2 - yy * zx**2 - zz * xy**2
    sparseness = ops.log(12**3 * ops.maximum(determinant, pitch**6 / 64)) / 2 - ops.log(volume[..., 0])
    return ops.mean(ops.sum(sums[..., 3] * sparseness, axis=1) / ops.sum(sums[..., 3], axis=1))


def _level(nodes: int, features: int) -> keras.Model:
    """Its nodes' descriptions and inheritances -> 19 numbers for each, and its children's inheritances."""

    def dense(units: int, activation: str | None = None, **options: Any) -> layers.Dense:
        return layers.Dense(units, activation, dtype="float32", **options)

    description, inherited = keras.Input((nodes, _DESCRIPTION)), keras.Input((nodes, features))
    feature = Positioned(dtype="float32")(dense(features)(description) + inherited)
    feature = feature + dense(features)(dense(2 * features, "silu")(feature))
    hidden = dense(features, "silu")(feature)
    model = keras.Model(
        [description, inherited], [dense(19, kernel_initializer="zeros")(hidden), dense(2 * features)(hidden)]
    )
    model.dtype_policy = "float32"
    return model


def _measure(
    centres: Tensor, volumes: Tensor, owners: Tensor, centroids: Tensor, pitch: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The mean [B,M,3], spread [B,M,3] and description of each part. An empty part is at its centroid."""
    nodes, parts = centroids.shape[1], ops.shape(centroids)[0] * centroids.shape[1]
    sums = ops.segment_sum(ops.concatenate([volumes, volumes * centres], axis=1), owners, parts)
    volume = sums[:, :1] + 1e-9
    mean = (sums[:, 1:] + 1e-9 * ops.reshape(ops.stop_gradient(centroids), (-1, 3))) / volume
    offsets = centres - ops.take(mean, owners, axis=0)
    weighted = volumes * offsets
    variance = ops.segment_sum(weighted * offsets, owners, parts) / volume
    covariance = ops.segment_sum(weighted * _turned(offsets), owners, parts) / volume
    spread = ops.sqrt(variance + pitch**2 / 12)

    bins = ops.floor(ops.clip(offsets / ops.take(spread, owners, axis=0) + _BINS / 2, 0, _BINS - 1))
    bins = ops.cast(ops.matmul(bins, np.array([[_BINS**2], [_BINS], [1]], np.float32)), "int32")[:, 0]
    histogram = ops.segment_sum(volumes[:, 0], owners * _BINS**3 + bins, parts * _BINS**3)
    description = [
        3 * mean,
        ops.log(spread) + 2.7,
        3 * covariance / (spread * _turned(spread)),
        2 * volume / (12**1.5 * ops.prod(spread, axis=1, keepdims=True)) - 1,  # How full its box is.
        ops.sqrt(ops.reshape(histogram, (-1, _BINS**3)) * _BINS**3 / volume) - 0.7,
    ]
    results = (mean, spread, ops.concatenate(description, axis=1))
    return tuple(ops.reshape(ops.stop_gradient(x), (-1, nodes, x.shape[-1])) for x in results)


def _geometry(raw: Tensor, mean: Tensor, spread: Tensor) -> Nodes:
    """All zeros give the rounded, upright box that has the part's mean and spread."""
    size, exponent, shift, rotation, quality = ops.split(raw, [3, 5, 8, 12], axis=-1)
    return {
        "sizes": 3**0.5 * spread * (0.1 + 1.35 * ops.sigmoid(2 * size + np.log(2).item())),
        "exponents": EXPONENTS[0] + (EXPONENTS[1] - EXPONENTS[0]) * ops.sigmoid(exponent - 1),
        "translations": mean + 1.5 * spread * ops.tanh(shift / 1.5),
        "rotations": unit(rotation / 2 + np.array([1, 0, 0, 0], np.float32)),
        "qualities": ops.squeeze(ops.sigmoid(quality), -1),
    }


def _descend(centres: Tensor, owners: Tensor, children: Tensor) -> Tensor:
    """Hands each point to the child [B,M,2,3] whose centroid is nearer, as `losses.memberships` does."""
    left, right = ops.unstack(ops.reshape(children, (-1, 2, 3)), axis=1)
    beyond = (centres - ops.take((left + right) / 2, owners, axis=0)) * ops.take(right - left, owners, axis=0)
    return 2 * owners + ops.cast(ops.matmul(beyond, np.ones((3, 1), "float32"))[:, 0] >= 0, "int32")


def _turned(vectors: Tensor) -> Tensor:
    """(x, y, z) -> (y, z, x). A product is several times faster than a roll along so short an axis."""
    return ops.matmul(vectors, np.roll(np.eye(3, dtype="float32"), 1, axis=0))
