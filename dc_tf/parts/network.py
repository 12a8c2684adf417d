"""Our model as it is trained and stored: its Decomposer and Composer, and their losses."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from dc_tf.kernels import Tensor, bits, volumes
from dc_tf.kernels.gradients import deal, rows_at
from dc_tf.paper import model as paper
from dc_tf.parts import berths, blocks, boxes, layout, losses, misfits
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
    closes_gaps = morphs = True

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

    def encode(self, labels: Tensor) -> Tensor:
        masks = volumes.split_labels(labels, self.architecture.parts, self.compute_dtype)
        return self.decomposer.encode_words(bits.pack(masks), self.architecture.tidy)

    def draw(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        labels, field = self.composer.draw(codes)
        return labels, ops.cast(field, "float32")

    def unmended(self, codes: Tensor) -> Tensor:
        return self.composer.draw(codes, mend=False)[0]

    def centred_parts(self, codes: Tensor) -> Tensor:
        return self.composer.centred_parts(codes)

    def part_logits(self, voxels: Tensor) -> Tensor:
        return self.decomposer.part_logits(voxels)

    def fit_boxes(self, sources: Sequence[Tensor], solve: bool = True) -> tuple[Tensor, Tensor, Tensor]:
        a = self.architecture
        masks = [volumes.split_labels(labels, a.parts, self.compute_dtype) for labels in sources]
        # All sources are measured as one batch, which keeps the graph quick to trace.
        measured = layout.measure(bits.pack(ops.concatenate(masks)), a.anchor)
        if a.tidy:
            measured = berths.remembered(measured, a.anchor, a.resolution)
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
        if "align" in wanted:
            terms["align"] = self.composer.aligner.loss(masks, batch["jolts"])
        if "segmentation" in wanted:
            cells = blocks.before_unfolding(self.decomposer.segmenter)(voxels)
            terms["segmentation"] = losses.segmentation_loss(
                self._at(cells, batch["probes"]), batch["probe_labels"]
            )
            if whole:  # Until then the part networks learn from the true parts.
                scores = blocks.unfold(ops.stop_gradient(cells), self.resolution, self.architecture.parts)
                masks = self.decomposer.cut(voxels, scores)
            elif "part" in wanted:  # They learn faster than the segmenter, so they see every other shape.
                masks = deal(masks, 2)[0]
        if "part" in wanted:
            codes, true = self.decomposer.encode_parts(masks)
            terms["part"], logits = self.part_loss(codes, true, masks)
            if "cycle" in wanted:
                terms["cycle"] = self.cycle_loss(codes, logits, masks)
        return {name: terms[name] for name in stage.weights}

    def cycle_loss(self, codes: Tensor, logits: Tensor, masks: Tensor) -> Tensor:
        """L_cycle through one mix of each group, for a quarter of the cost of the paper's four.

        Each part of the mix returns to its own shape, and is compared with its mask there.
        """
        count, composer = self.architecture.parts, self.composer
        lent, logits = _one_mix(codes), _one_mix(logits)
        parts = composer.canonical(ops.reshape(blocks.unfold(logits, self.resolution), logits.shape), lent)
        mixed = volumes.union(composer.place(parts, composer.locate(lent)))
        again = self.decomposer(mixed, training=True)  # With a gradient through the segmenter.

        was_lent = np.arange(paper.GROUP)[:, None, None] == np.arange(count)[:, None] % paper.GROUP
        groups = ops.reshape(codes, (-1, paper.GROUP, *codes.shape[1:]))
        demixed = ops.reshape(ops.where(was_lent, again[:, None], groups), (-1, *codes.shape[1:]))
        placed = composer.place(
            composer.canonical(composer.decode(again), again), _one_mix(composer.locate(demixed))
        )
        return count * paper.cycle_consistency_loss(ops.minimum(placed, 1), _one_mix(masks))

    def part_loss(self, codes: Tensor, stretched: Tensor, placed: Tensor) -> tuple[Tensor, Tensor]:
        """The loss of codes against their true parts [B,K,R,R,R], and the decoded logits, folded."""
        logits, true = self.composer.decode(codes, folded=True), losses.folded(stretched)
        present = ops.cast(ops.any(ops.not_equal(codes, 0), axis=-1), "float32")
        overlap = paper.overlap_loss(self.composer.canonical(logits, codes), true)
        return paper.part_reconstruction_loss(logits, true, present) + overlap, logits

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

    def _at(self, cells: Tensor, probes: Tensor) -> Tensor:
        """The segmenter's cells at each shape's flat voxel indices [B,S] -> logits [B,K,S]."""
        places = blocks.painted_places(self.resolution, self.architecture.parts).astype("int32")
        first = ops.reshape(ops.arange(ops.shape(probes)[0], dtype="int32") * places.size, (-1, 1, 1))
        apart = (places[0] - places[0, 0])[:, None]
        return rows_at(ops.reshape(cells, (-1,)), first + ops.take(places[:, 0], probes)[:, None] + apart)


def _one_mix(values: Tensor) -> Tensor:
    """`paper.mix(values)[::GROUP]`: of each group in values [B,K,...], part k of the k-th shape."""
    count = values.shape[1]
    groups = ops.arange(ops.shape(values)[0] // paper.GROUP, dtype="int32")[:, None]
    shapes = groups * paper.GROUP + np.arange(count, dtype="int32") % paper.GROUP
    return rows_at(
        ops.reshape(values, (-1, *values.shape[2:])), shapes * count + np.arange(count, dtype="int32")
    )
