"""Our model as it is trained and stored: its Decomposer and Composer, and their losses."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import keras
from keras import ops

from dc_tf.kernels import Tensor, volumes
from dc_tf.kernels.gradients import deal, rows_at
from dc_tf.paper import model as paper
from dc_tf.parts import boxes, layout, losses, misfits
from dc_tf.parts.architecture import ArchitectureModel
from dc_tf.parts.composer import Composer
from dc_tf.parts.decomposer import Decomposer
from dc_tf.parts.fast_networks import CODE_CELLS
from dc_tf.parts.interface import PartNetwork, own_parts
from dc_tf.parts.pose import pose_loss

Terms = dict[str, Tensor]


@keras.saving.register_keras_serializable("dc_tf")
class DecomposerComposer(PartNetwork, ArchitectureModel):
    """Takes `part_names`, `category`, and the fields of `Architecture` by name."""

    composer_class: type[keras.Model] = Composer
    closes_gaps = True

    def __init__(self, part_names: Sequence[str], category: str = "shape", **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "parts": len(part_names)})
        self.resolution, sizes = self.architecture.resolution, dataclasses.asdict(self.architecture)
        with self.building(self.architecture.grid):
            self.decomposer = Decomposer(**sizes)
            self.composer = self.composer_class(**sizes)
            self.equip(part_names, category, self.architecture.anchor, CODE_CELLS, layout.SIZE)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "part_names": list(self.part_names), "category": self.category}

    def call(self, voxels: Tensor) -> Tensor:
        return self.compose(self.decompose(voxels))

    def compose(self, codes: Tensor) -> Tensor:
        return self.composer.labels(codes)

    def centred_parts(self, codes: Tensor) -> Tensor:
        return self.composer.centred_parts(codes)

    def part_logits(self, voxels: Tensor) -> Tensor:
        return self.decomposer.part_logits(voxels)

    def fit_boxes(self, sources: Sequence[Tensor], solve: bool = True) -> tuple[Tensor, Tensor, Tensor]:
        a = self.architecture
        masks = [volumes.split_labels(labels, a.parts, self.compute_dtype) for labels in sources]
        # All sources are measured as one batch, which keeps the graph quick to trace.
        measured = layout.measure(ops.concatenate(masks), a.anchor)
        by_source = (ops.unstack(ops.reshape(field, (a.parts, -1, *field.shape[1:]))) for field in measured)
        where = layout.Layout(*(own_parts(*fields) for fields in by_source))
        free, fitted, _ = self.composer.fit_together(
            boxes.stretch(own_parts(*masks), where.boxes), where, solve
        )
        return where.boxes, free, fitted

    def loss_terms(self, batch: Mapping[str, Tensor], stage: Any, training: bool = False) -> Terms:
        """The terms that `stage.weights` names, on a batch from task.py."""
        wanted = set(stage.weights)
        if wanted == {"pose"}:
            return {"pose": pose_loss(self.pose_finder, batch)}
        voxels = ops.cast(batch["labels"] > 0, self.compute_dtype)
        masks = volumes.split_labels(batch["labels"], self.architecture.parts, self.compute_dtype)
        terms = {"pi": paper.partition_of_identity_loss(self.decomposer.projections.matrices.value)}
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
            found, codes, parts = self.part_terms(masks if whole else deal(masks, 2)[0], batch)
            terms |= found
            if "cycle" in wanted:
                terms["cycle"] = paper.cycle_consistency_loss(self.cycle(codes, parts), voxels)
        return {name: terms[name] for name in stage.weights}

    def cycle(self, codes: Tensor, parts: Tensor) -> Tensor:
        """The paper's cycle, with a gradient through the segmenter: occupancy [B,R,R,R]."""
        mixed = volumes.union(self.composer.place(paper.mix(parts), self.composer.locate(paper.mix(codes))))
        return volumes.union(self.composer(paper.demix(self.decomposer(mixed, training=True))))

    def part_terms(self, masks: Tensor, batch: Mapping[str, Tensor]) -> tuple[Terms, Tensor, Tensor]:
        """The part networks' losses on parts [B,K,R,R,R], with their codes and their decoded parts."""
        codes, true = self.decomposer.encode_parts(masks)
        true = ops.stop_gradient(true)
        logits = self.composer.decode(codes)
        parts = self.composer.canonical(logits, codes)
        loss = paper.part_reconstruction_loss(logits, true) + paper.overlap_loss(parts, true)
        return {"part": loss, "blend": self._blend_loss(codes, true, batch["shares"])}, codes, parts

    def _blend_loss(self, codes: Tensor, parts: Tensor, shares: Tensor) -> Tensor:
        """Teaches the decoder to draw a blend of two codes as one smooth part, not as two that flicker.

        It blends one pair of shapes from each group in the batch, by the group's first entry of shares [B].
        """
        shares = shares[:: paper.GROUP, None]
        stride = codes.shape[0] // shares.shape[0]
        has = ops.cast(ops.any(ops.not_equal(codes, 0), axis=-1), "float32")
        first, second = (1 - shares) * has[::stride], shares * has[1::stride]
        first, second = (weight / ops.maximum(first + second, 1e-3) for weight in (first, second))
        logits = self.composer.decode(
            first[..., None] * codes[::stride] + second[..., None] * codes[1::stride]
        )
        hands = deal(parts, stride)
        blend = volumes.per_part(first, hands[0]) + volumes.per_part(second, hands[1])
        both = ops.cast(first * second > 0, "float32")
        return losses.blend_loss(logits, blend, both)

    def refitting_loss(self, masks: Tensor, noise: Tensor) -> Tensor:
        """L_trans on several misfits of each shape, for noise [B,copies,K,misfits.NOISE_SIZE]."""
        true, present = (ops.repeat(values, noise.shape[1], axis=0) for values in volumes.find_boxes(masks))
        noise = ops.reshape(noise, (-1, *noise.shape[2:]))
        where = misfits.misfit(true, present, noise, self.architecture.anchor, self.resolution)
        # Between the cropping transforms, as the placing ones blow up for thin parts.
        fitted, true = (
            ops.reshape(boxes.cropping(b, self.resolution), (-1, true.shape[1], 12))
            for b in (self.composer.localiser(where), true)
        )
        return paper.transformation_loss(fitted, true, where.anchored)


def _at(scores: Tensor, probes: Tensor) -> Tensor:
    """Scores [B,K,R,R,R] at each shape's flat voxel indices [B,S] -> [B,K,S]."""
    parts, size = scores.shape[1:3]
    first = ops.reshape(ops.arange(ops.shape(scores)[0] * parts, dtype="int32") * size**3, (-1, parts, 1))
    return rows_at(ops.reshape(scores, (-1,)), first + probes[:, None])
