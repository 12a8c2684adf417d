"""The whole model as it is trained and stored: Decomposer, Composer, pose finder and prior."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from dc_tf.kernels import Tensor
from dc_tf.kernels.fusing import fused_if_large
from dc_tf.kernels.gradients import rows_at
from dc_tf.parts import boxes, layout, losses, misfits, mixing
from dc_tf.parts.architecture import ArchitectureModel
from dc_tf.parts.composer import Composer
from dc_tf.parts.decomposer import Decomposer
from dc_tf.parts.pose import PoseFinder, pose_loss
from dc_tf.parts.prior import PartPrior

Terms = dict[str, Tensor]


@keras.saving.register_keras_serializable("dc_tf")
class DecomposerComposer(ArchitectureModel):
    """Takes `part_names`, `category`, and the fields of `Architecture` by name."""

    composer_class: type[keras.Model] = Composer
    decodes = True  # False for a baseline that only segments and places.
    places_parts = True  # False for one that cannot move a shape's own voxels.

    def __init__(self, part_names: Sequence[str], category: str = "shape", **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "parts": len(part_names)})
        self.part_names, self.category = tuple(part_names), category
        self.resolution = self.architecture.resolution
        sizes = {key: value for key, value in super().get_config().items() if key != "name"}
        self.decomposer = Decomposer(**sizes)
        self.composer = self.composer_class(**sizes)
        self.pose_finder = PoseFinder(name="pose_finder")
        self.pose_finder.build(None)
        self.prior = PartPrior(self.decomposer.projections, self.architecture.anchor)
        self.built = True

    @staticmethod
    def adapt(stages: list[Any]) -> list[Any]:
        """The stages that this kind of network trains in, given those of the full method."""
        return stages

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "part_names": list(self.part_names), "category": self.category}

    def call(self, voxels: Tensor) -> Tensor:
        return self.compose(self.decompose(voxels))

    def decompose(self, voxels: Tensor) -> Tensor:
        """Occupancy [B,R,R,R] -> codes [B,K,n]."""
        return self.decomposer(voxels)

    def compose(self, codes: Tensor) -> Tensor:
        """Codes [B,K,n] -> uint8 labels [B,R,R,R]."""
        return self.composer.labels(codes)

    def segment(self, voxels: Tensor) -> Tensor:
        """Occupancy [B,R,R,R] -> uint8 labels on the same voxels."""
        return boxes.strongest_part(self.part_logits(voxels), ops.cast(voxels, "bool"))

    def part_logits(self, voxels: Tensor) -> Tensor:
        """Scores [B,K,R,R,R] for the part of each filled voxel."""
        if self.architecture.fast:
            return self.decomposer.part_logits(voxels)
        # The paper's model has no segmenter. A voxel goes to the decoded parts that lie nearest.
        placed = ops.cast(self.composer(self.decomposer(voxels)), "float32")
        return ops.log(boxes.blur(placed, np.exp(-np.linspace(0, 32, self.resolution))) + 1e-30)

    def sureness(self, codes: Tensor) -> Tensor:
        """How sure the decoder is of each part's voxels [B,K]. It is 1 for an absent part."""
        chances = ops.sigmoid(ops.cast(self.composer.decode(codes), "float32"))
        sure = ops.sum(chances * chances, axis=(2, 3, 4)) / (ops.sum(chances, axis=(2, 3, 4)) + 1e-6)
        return ops.where(ops.any(ops.not_equal(codes, 0), axis=-1), sure, 1)

    def fit_boxes(self, sources: Sequence[Tensor], solve: bool = True) -> tuple[Tensor, Tensor, Tensor]:
        """Fits together part k of the k-th labels [B,R,R,R], for every k.

        Returns:
            Boxes [B,K,2,3]: each part's own, its box in the new shape, and that box moved onto the grid.
        """
        a = self.architecture
        masks = [boxes.split_labels(labels, a.parts, self.compute_dtype) for labels in sources]
        if a.fast:
            # All sources are measured as one batch, which keeps the graph quick to trace.
            measured = layout.measure(ops.concatenate(masks), a.anchor)
            by_source = (
                ops.unstack(ops.reshape(field, (a.parts, -1, *field.shape[1:]))) for field in measured
            )
            where = layout.Layout(*(own_parts(*fields) for fields in by_source))
            free, fitted, _ = self.composer.fit_together(
                boxes.stretch(own_parts(*masks), where.boxes), where, solve
            )
            return where.boxes, free, fitted

        def cubes(codes: Tensor) -> Tensor:
            parts = self.composer.parts(self.composer.decode(codes), codes)
            return boxes.placed_boxes(self.composer.locate(parts, codes), a.resolution)

        # A part moves as its decoded twin does, from its place in its source to its place in the mix.
        own, present = boxes.find_boxes(own_parts(*masks))
        codes = [self.decomposer(labels > 0) for labels in sources]
        old, new = own_parts(*map(cubes, codes)), cubes(own_parts(*codes) * present[..., None])
        free = new[:, :, :1] + (own - old[:, :, :1]) * (boxes.sides(new) / boxes.sides(old))[:, :, None]
        return own, free, boxes.snap(free, a.resolution)

    def loss_terms(self, batch: Mapping[str, Tensor], stage: Any, training: bool = False) -> Terms:
        """The terms that `stage.weights` names, on a batch from `CompositeTask`."""
        wanted = set(stage.weights)
        if wanted == {"pose"}:
            return {"pose": pose_loss(self.pose_finder, batch)}
        labels = batch["labels"]
        voxels = ops.cast(labels > 0, self.compute_dtype)
        masks = boxes.split_labels(labels, self.architecture.parts, self.compute_dtype)
        # Graph mode drops whatever no wanted term depends on.
        preset = self._fast_terms if self.architecture.fast else self._paper_terms
        terms, codes, parts = preset(batch, voxels, masks, wanted, training)
        terms["pi"] = losses.partition_of_identity_loss(self.decomposer.projections.matrices.value)
        if "cycle" in wanted:
            cycled = self.cycle(codes, parts, training)
            terms["cycle"] = fused_if_large(losses.cycle_consistency_loss, cycled)(cycled, voxels)
        return {name: terms[name] for name in stage.weights}

    def cycle(self, codes: Tensor, parts: Tensor, training: bool) -> Tensor:
        """Mixes, composes, decomposes, demixes and composes again (section 3.3): occupancy [B,R,R,R].

        A part decodes from its own code alone, so the first pass mixes the decoded parts that it is given.
        """
        codes, parts = mixing.mix(codes), mixing.mix(parts)
        mixed = boxes.union(self.composer.place(parts, self.composer.locate(parts, codes, training)))
        codes = mixing.demix(self.decomposer(mixed, training=training))
        return boxes.union(self.composer(codes, training=training))

    def _paper_terms(
        self, batch: Mapping[str, Tensor], voxels: Tensor, masks: Tensor, wanted: set[str], training: bool
    ) -> tuple[Terms, Tensor, Tensor]:
        true_boxes, present = boxes.find_boxes(masks)
        coding = training and "part" in wanted  # While only the localiser learns, the rest runs as in use.
        codes = self.decomposer(voxels, training=coding)
        logits = self.composer.decode(codes, coding)
        parts = self.composer.parts(logits, codes)
        terms = {"part": losses.part_reconstruction_loss(logits, boxes.centre_and_scale(masks, true_boxes))}
        if "trans" in wanted:
            true = boxes.placing(boxes.cubes_around(true_boxes), self.resolution)
            terms["trans"] = losses.transformation_loss(
                self.composer.locate(parts, codes, training), true, present
            )
        return terms, codes, parts

    def _fast_terms(
        self, batch: Mapping[str, Tensor], voxels: Tensor, masks: Tensor, wanted: set[str], training: bool
    ) -> tuple[Terms, Tensor, Tensor]:
        terms: Terms = {}
        codes = parts = None
        whole = not wanted.isdisjoint({"trans", "cycle"})  # The last stage, which runs from end to end.
        if "trans" in wanted:
            terms["trans"] = self.refitting_loss(masks, batch["noise"])
        if "align" in wanted:  # On the segmenter's parts, whose seams are smoother than the labels'.
            cut = self.decomposer.cut(voxels, self.decomposer.segmenter(voxels))
            terms["align"] = self.composer.aligner.loss(cut, batch["jolts"])
        if "segmentation" in wanted:
            scores = self.decomposer.segmenter(voxels)
            terms["segmentation"] = losses.segmentation_loss(
                _at(scores, batch["probes"]), batch["probe_labels"]
            )
            if whole:  # Until then the part networks learn from the true parts.
                masks = self.decomposer.cut(voxels, scores, training)
        if "part" in wanted:
            # The part networks learn faster than the segmenter, so at first they see every other shape.
            found, codes, parts = self.part_terms(masks if whole else mixing.deal(masks, 2)[0], batch)
            terms |= found
        return terms, codes, parts

    def part_terms(self, masks: Tensor, batch: Mapping[str, Tensor]) -> tuple[Terms, Tensor, Tensor]:
        """The fast part networks' losses on parts [B,K,R,R,R], with their codes and their decoded parts."""
        codes, true = self.decomposer.encode_parts(masks)
        true = ops.stop_gradient(true)
        logits = self.composer.decode(codes)
        parts = self.composer.parts(logits, codes)
        overlap = fused_if_large(losses.overlap_loss, parts)(parts, true)
        loss = losses.part_reconstruction_loss(logits, true) + overlap
        return {"part": loss, "blend": self._blend_loss(codes, true, batch["shares"])}, codes, parts

    def _blend_loss(self, codes: Tensor, parts: Tensor, shares: Tensor) -> Tensor:
        """Teaches the decoder to draw a blend of two codes as one smooth part, not as two that flicker.

        It blends one pair of shapes from each group in the batch, by the group's first entry of shares [B].
        """
        shares = shares[:: mixing.GROUP, None]
        stride = codes.shape[0] // shares.shape[0]
        has = ops.cast(ops.any(ops.not_equal(codes, 0), axis=-1), "float32")
        first, second = (1 - shares) * has[::stride], shares * has[1::stride]
        first, second = (weight / ops.maximum(first + second, 1e-3) for weight in (first, second))
        logits = self.composer.decode(
            first[..., None] * codes[::stride] + second[..., None] * codes[1::stride]
        )
        hands = mixing.deal(parts, stride)
        blend = boxes.per_part(first, hands[0]) + boxes.per_part(second, hands[1])
        both = ops.cast(first * second > 0, "float32")
        return losses.blend_loss(logits, blend, both)

    def refitting_loss(self, masks: Tensor, noise: Tensor) -> Tensor:
        """L_trans on several misfits of each shape, for noise [B,copies,K,misfits.NOISE_SIZE]."""
        true, present = (ops.repeat(values, noise.shape[1], axis=0) for values in boxes.find_boxes(masks))
        noise = ops.reshape(noise, (-1, *noise.shape[2:]))
        where = misfits.misfit(true, present, noise, self.architecture.anchor, self.resolution)
        # Between the cropping transforms, as the placing ones blow up for thin parts.
        fitted, true = (boxes.cropping(b, self.resolution) for b in (self.composer.localiser(where), true))
        return losses.transformation_loss(fitted, true, where.anchored)


def _at(volumes: Tensor, probes: Tensor) -> Tensor:
    """Volumes [B,K,R,R,R] at each shape's flat voxel indices [B,S] -> [B,K,S]."""
    parts, size = volumes.shape[1:3]
    first = ops.reshape(ops.arange(ops.shape(volumes)[0] * parts, dtype="int32") * size**3, (-1, parts, 1))
    return rows_at(ops.reshape(volumes, (-1,)), first + probes[:, None])


def own_parts(*values: Tensor) -> Tensor:
    """Part k of the k-th of K tensors [B,K,...]."""
    return ops.stack([value[:, part] for part, value in enumerate(values)], axis=1)
