"""Our Decomposer, which segments a shape before it codes the parts."""

import functools
from typing import Any

import keras
import numpy as np
from keras import ops

from dc_tf.kernels import Tensor, volumes
from dc_tf.kernels.fusing import fused_if_large
from dc_tf.parts import berths, boxes, fast_networks, layout, seams
from dc_tf.parts.architecture import ArchitectureModel
from dc_tf.parts.projections import Projections

SPECK_SIZE, SPECK_REACH = 7, 3  # A speck has fewer voxels of its part than this within this reach.


@keras.saving.register_keras_serializable("dc_tf")
class Decomposer(ArchitectureModel):
    """An encoder and K projections: occupancy [B,R,R,R] -> part codes [B,K,n], whose sum is the shape's code.

    It segments the shape, encodes each part in its own box, and mixes the encodings into one code. A code
    ends in positions (see layout.py). It takes the fields of `Architecture` by name.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        a = self.architecture
        self.code_size = a.code_size
        with self.building(a.grid):
            projections = Projections(a.parts, a.parts * a.code_channels, a.learned_projections)
            self.segmenter = fast_networks.segmenter(a.parts, a.resolution, a.segmenter_channels)
            # A part that gets a smaller share of a shape's voxels than this is taken to be absent.
            self.least_shares = self.add_weight(
                shape=(a.parts,), initializer="zeros", trainable=False, autocast=False
            )
            self.encoder = fast_networks.FastEncoder(
                a.resolution, a.width, a.code_channels, a.slim, a.dense_codec, mixing=projections.basis
            )
            self.projections = projections

    def call(self, voxels: Tensor, training: bool = False) -> Tensor:
        voxels = ops.cast(volumes.as_grids(voxels, self.architecture.resolution), self.compute_dtype)
        if training:
            return self.encode_parts(self.cut(voxels, self.segmenter(voxels), training))[0]
        return self.encode_parts(self.cut(voxels, self._scores(voxels)), self.architecture.tidy)[0]

    def part_logits(self, voxels: Tensor) -> Tensor:
        """The segmenter's logits [B,K,R,R,R], with specks and implausibly small parts ruled out."""
        return ops.stack(self._scores(ops.cast(voxels, self.compute_dtype)), axis=1)

    def _scores(self, voxels: Tensor) -> list[Tensor]:
        """`part_logits`, part by part."""
        logits = volumes.each_part(self.segmenter(voxels))
        masks = self.cut(voxels, logits)
        sizes = ops.sum(ops.cast(ops.sum(masks, axis=2), "float32"), axis=(2, 3))
        likely = sizes >= self.least_shares * ops.sum(sizes, axis=1, keepdims=True)
        needed = ops.cast(ops.where(likely, SPECK_SIZE, np.inf), masks.dtype)[..., None, None, None]
        # The penalty falls on every part alike where a voxel has no company at all.
        is_speck = volumes.each_part(boxes.count_around(masks, SPECK_REACH) < needed)
        return [score - 16 * penalty for score, penalty in zip(logits, is_speck, strict=True)]

    def cut(self, voxels: Tensor, logits: Tensor, training: bool = False) -> Tensor:
        """The parts [B,K,R,R,R] that the segmenter's logits name, as zeros and ones.

        In training they carry the gradient of the soft probabilities, so that the cycle loss gets through.
        """
        masks = ops.cast(volumes.strongest_masks(logits, voxels > 0.5), self.compute_dtype)
        return _with_soft_gradient(masks, logits, voxels) if training else masks

    def encode_parts(self, masks: Tensor, tidy: bool = False) -> tuple[Tensor, Tensor]:
        """The codes of parts that are already told apart, and the stretched parts they stand for."""
        where = layout.measure(masks, self.architecture.anchor)
        if tidy:
            where = berths.remembered(where, self.architecture.anchor, self.architecture.resolution)
            masks = seams.without_sockets(masks, self.architecture.anchor)
        parts = boxes.stretch(masks, where.boxes)
        return self.projections(self.encoder(parts, where)) * where.present[..., None], parts

    def encode_apart(self, masks: Tensor) -> Tensor:
        """The codes of bool parts [B,K,R,R,R] that lie anywhere, so that their layouts mean nothing."""
        return self.encode_parts(ops.cast(masks, self.compute_dtype))[0]


@ops.custom_gradient
def _with_soft_gradient(masks: Tensor, logits: Tensor, voxels: Tensor) -> tuple[Tensor, Any]:
    """Passes masks through, with the gradient of `voxels * softmax(logits)`."""

    def gradient(upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, *fused_if_large(_soft_gradients, logits)(
            ops.reshape(upstream, ops.shape(logits)), logits, voxels
        )

    return masks, gradient


def _soft_gradients(upstream: Tensor, logits: Tensor, voxels: Tensor) -> tuple[Tensor, Tensor]:
    pulls, scores = (ops.unstack(ops.cast(values, "float32"), axis=1) for values in (upstream, logits))
    best = functools.reduce(ops.maximum, scores)
    odds = [ops.exp(score - best) for score in scores]
    total = sum(odds)
    mean = sum(pull * each for pull, each in zip(pulls, odds, strict=True)) / total
    scale = ops.cast(voxels, "float32") / total
    to_logits = ops.stack([(pull - mean) * each * scale for pull, each in zip(pulls, odds, strict=True)], 1)
    return ops.cast(to_logits, logits.dtype), ops.cast(mean, voxels.dtype)
