"""Our Decomposer, which segments a shape before it codes the parts."""

import functools
from typing import Any

import keras
from keras import ops

from dc_tf.kernels import Tensor, bits, volumes
from dc_tf.kernels.filled import Filled
from dc_tf.kernels.fusing import fused_if_large
from dc_tf.parts import berths, blocks, boxes, fast_networks, layout, seams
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
        filled, scores = self._scores(voxels)
        return self.encode_words(filled.words(_owners(scores)), self.architecture.tidy)

    def part_logits(self, voxels: Tensor) -> Tensor:
        """The segmenter's logits [B,K,R,R,R], with specks and implausibly small parts ruled out."""
        filled, scores = self._scores(ops.cast(voxels, self.compute_dtype))
        return filled.volumes(scores)

    def _scores(self, voxels: Tensor) -> tuple[Filled, Tensor]:
        """The filled voxels, and their `part_logits` [V,K]."""
        a = self.architecture
        filled, order = Filled(voxels > 0.5, a.parts), blocks.painted_places(a.resolution, 1)[:, 0]
        logits = ops.cast(filled.at(blocks.outputs_last(self.segmenter, voxels), order), "float32")
        sizes = filled.sizes(owners := _owners(logits))
        likely = sizes >= self.least_shares * ops.sum(sizes, axis=1, keepdims=True)
        words = filled.words(owners)
        words *= ops.cast(likely, words.dtype)[..., None, None, None]
        is_speck = ops.cast(filled.neighbours(words, SPECK_REACH, voxels.dtype), "float32") < SPECK_SIZE
        # The penalty falls on every part alike where a voxel has no company at all.
        return filled, logits - 16 * ops.cast(is_speck, "float32")

    def cut(self, voxels: Tensor, logits: Tensor, training: bool = False) -> Tensor:
        """The parts [B,K,R,R,R] that the segmenter's logits name, as zeros and ones.

        In training they carry the gradient of the soft probabilities, so that the cycle loss gets through.
        """
        masks = volumes.split_labels(
            volumes.strongest_part(logits, voxels > 0.5), logits.shape[1], self.compute_dtype
        )
        return _with_soft_gradient(masks, logits, voxels) if training else masks

    def encode_parts(self, masks: Tensor) -> tuple[Tensor, Tensor]:
        """The codes of parts that are already told apart, and the stretched parts they stand for."""
        where = layout.measure(bits.pack(ops.stop_gradient(masks)), self.architecture.anchor)
        parts = boxes.stretch(masks, where.boxes)
        return self._projected(self.encoder(parts, where), where), parts

    def encode_words(self, words: Tensor, tidy: bool) -> Tensor:
        """Those codes, with no gradient, for parts from `bits.pack`."""
        where = layout.measure(words, self.architecture.anchor)
        if tidy:
            where = berths.remembered(where, self.architecture.anchor, self.architecture.resolution)
            words = seams.without_sockets(words, self.architecture.anchor)
        return self._projected(self.encoder.of_words(words, where), where)

    def encode_apart(self, masks: Tensor) -> Tensor:
        """The codes of bool parts [B,K,R,R,R] that lie anywhere, so that their layouts mean nothing."""
        return self.encode_words(bits.pack(ops.cast(masks, self.compute_dtype)), tidy=False)

    def _projected(self, code: Tensor, where: layout.Layout) -> Tensor:
        return self.projections(code) * where.present[..., None]


def _owners(scores: Tensor) -> Tensor:
    """The part [V] with the highest of scores [V,K]."""
    return ops.cast(volumes.strongest_part(scores, ops.ones_like(scores[:, 0], "bool")), "int32") - 1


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
