"""The Decomposer-Composer as it is trained: the cycle (section 3.3) and the losses (section 3.4)."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import ops

from dc_tf.config import Stage
from dc_tf.kernels import Tensor, gradients, volumes
from dc_tf.paper.joints import joint_loss, joints_of
from dc_tf.paper.networks import Composer, Decomposer, Sized
from dc_tf.paper.transformer import canonical_parts, cropped

GROUP = 4  # Shapes whose parts mix.


@keras.saving.register_keras_serializable("dc_tf.paper")
class DecomposerComposer(Sized):
    """Occupancy [B,R,R,R] -> the probabilities [B,K,R,R,R] of its parts, in their places."""

    composer_class: type[Composer] = Composer

    def __init__(self, *args: Any, learned_projections: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        sizes = (self.parts, self.resolution, self.sizes)
        with self.building(self.grid):
            self.decomposer = Decomposer(*sizes, learned_projections=learned_projections)
            self.composer = self.composer_class(*sizes)

    def call(self, voxels: Tensor, training: bool = False) -> Tensor:
        return self.composer(self.decomposer(voxels, training=training), training=training)

    def loss_terms(
        self, batch: Mapping[str, Tensor], stage: Stage, training: bool = False
    ) -> dict[str, Tensor]:
        """The terms of equation 2 that the stage weighs, on a batch of labels [B,R,R,R]."""
        voxels = batch["labels"] > 0
        true_placed = volumes.split_labels(batch["labels"], self.parts, self.compute_dtype)
        true_parts, true_cubes, present = canonical_parts(true_placed)

        # While only the localiser learns, the rest runs as it does in use.
        coding = training and "part" in stage.weights
        codes = self.decomposer(voxels, training=coding)
        logits = self.composer.decode(codes, coding)
        parts = self.composer.canonical(logits, codes)
        # An edit leaves a part out by a code of zeros, so every other shape gets that for its absent parts.
        given = ops.maximum(present, ops.cast(ops.arange(ops.shape(present)[0]) % 2, "float32")[:, None])
        parameters = self.composer.locate(parts, codes * given[..., None], training)
        terms = {
            "pi": lambda: partition_of_identity_loss(self.decomposer.projections.matrices.value),
            "part": lambda: part_reconstruction_loss(logits, true_parts),
            "trans": lambda: transformation_loss(
                parameters, self.composer.localiser.form.of(true_cubes), present
            ),
            "cycle": lambda: cycle_consistency_loss(self.cycle(codes, parts), voxels),
            # These three are ours. With absent parts counted, it would never draw a rare part, or
            # would draw one as glue.
            "overlap": lambda: overlap_loss(parts, true_parts, present),
            "placed": lambda: overlap_loss(self.composer.place(parts, parameters), true_placed, present),
            "joints": lambda: self.joints(
                codes,
                volumes.per_part(present, parts),
                parameters,
                cropped(joints_of(true_placed), true_cubes),
            ),
        }
        return {name: terms[name]() for name in stage.weights}

    def cycle(self, codes: Tensor, parts: Tensor) -> Tensor:
        """Mixes, composes, decomposes, demixes and composes again (figure 3): occupancy [B,R,R,R].

        A part decodes from its own code alone, so the first pass mixes the parts that are already decoded.
        Batch norms act as in use, so that their statistics remain those of real shapes.
        """
        codes, parts = mix(codes), mix(parts)
        mixed = volumes.union(self.composer.place(parts, self.composer.locate(parts, codes)))
        return volumes.union(self.composer(demix(self.decomposer(mixed, training=False)), training=False))

    def joints(self, codes: Tensor, parts: Tensor, parameters: Tensor, joints: Tensor) -> Tensor:
        """`joint_loss` of the shapes and their mixes. `joints` are the canonical parts' true ones."""
        place, mixed = self.composer.place, self.composer.locate(mix(parts), mix(codes))
        own = joint_loss(place(parts, parameters), place(joints, parameters))
        return own + joint_loss(place(mix(parts), mixed), place(mix(joints), mixed))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"learned_projections": self.decomposer.projections.learned}


def mix(values: Tensor, direction: int = 1) -> Tensor:
    """For values [B,K,...]: shape i gets its part k from the shape k places on in its group.

    Batches are drawn at random, so a fixed pattern mixes random shapes. Within groups, it is the same on any
    number of devices.
    """
    parts, rest = values.shape[1], tuple(values.shape[2:])
    shapes, part = np.indices((GROUP, parts))
    sources = ((shapes + direction * part) % GROUP * parts + part).ravel()
    groups = ops.reshape(values, (-1, GROUP * parts, *rest))
    return ops.reshape(gradients.reordered(groups, sources, axis=1), (-1, parts, *rest))


def demix(values: Tensor) -> Tensor:
    """The inverse of `mix`."""
    return mix(values, direction=-1)


def partition_of_identity_loss(matrices: Tensor) -> Tensor:
    """L_PI, equation 3: how far K matrices [K,n,n] are from orthogonal projections that sum to I."""
    parts, size = matrices.shape[:2]
    products = ops.matmul(matrices[:, None], matrices[None])  # [i,j] = P_i P_j, which should be P_i or 0.
    wanted = np.eye(parts, dtype="float32")[..., None, None] * matrices[:, None]
    total = ops.sum(matrices, axis=0)
    return ops.sum(ops.square(products - wanted)) + ops.sum(ops.square(total - np.eye(size, dtype="float32")))


def part_reconstruction_loss(logits: Tensor, parts: Tensor, counted: Tensor = 1.0) -> Tensor:
    """L_part: the binary cross-entropy of canonical parts [B,K,R,R,R], summed over the parts."""
    return ops.mean(ops.sum(volumes.mean_cross_entropy(logits, parts) * counted, axis=1))


def transformation_loss(predicted: Tensor, true: Tensor, present: Tensor) -> Tensor:
    """L_trans: the squared error of the transforms' parameters [B,K,m], summed over present parts [B,K]."""
    return ops.mean(ops.sum(ops.sum(ops.square(predicted - true), axis=-1) * present, axis=1))


def cycle_consistency_loss(occupancy: Tensor, voxels: Tensor) -> Tensor:
    """L_cycle: the binary cross-entropy of shapes [B,R,R,R] after mixing and demixing."""
    return ops.mean(volumes.mean_cross_entropy_of_chances(occupancy, voxels))


def overlap_loss(predicted: Tensor, true: Tensor, counted: Tensor = 1.0) -> Tensor:
    """One less the parts' mean soft IoU. Unlike cross-entropy, it values thin parts as much as thick ones."""
    return ops.mean((1 - volumes.soft_iou(predicted, true)) * counted)
