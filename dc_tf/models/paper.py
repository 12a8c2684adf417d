"""The paper's model as it is stored, with what editing needs, and its ablation without a transformer."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from dc_tf.config import Stage
from dc_tf.kernels import Tensor, volumes
from dc_tf.paper import model as paper
from dc_tf.paper.networks import Composer, Sized
from dc_tf.paper.transformer import canonical_parts
from dc_tf.parts import boxes
from dc_tf.parts.interface import PartNetwork, own_parts
from dc_tf.parts.pose import pose_loss
from dc_tf.parts.variants import keeping


@keras.saving.register_keras_serializable("dc_tf")
class PaperNetwork(PartNetwork, paper.DecomposerComposer):
    """A voxel is filled where its parts' probabilities add up to more than `threshold`."""

    def __init__(
        self,
        part_names: Sequence[str],
        category: str = "shape",
        anchor: int = 0,
        threshold: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "parts": len(part_names)})
        self.threshold = threshold
        with self.building(self.grid):
            self.equip(part_names, category, anchor)

    def get_config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("category", "anchor", "threshold")}
        return super().get_config() | own | {"part_names": list(self.part_names)}

    def loss_terms(
        self, batch: Mapping[str, Tensor], stage: Stage, training: bool = False
    ) -> dict[str, Tensor]:
        if "pose" in stage.weights:
            return {"pose": pose_loss(self.pose_finder, batch)}
        return super().loss_terms(batch, stage, training)

    def draw(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        placed = self.composer(codes)
        field = volumes.union(placed)
        return volumes.strongest_part(placed, field > self.threshold), ops.cast(field, "float32")

    def centred_parts(self, codes: Tensor) -> Tensor:
        return self.composer.canonical(self.composer.decode(codes), codes) > self.threshold

    def part_logits(self, voxels: Tensor) -> Tensor:
        """It has no segmenter. A voxel goes to the decoded parts that lie nearest."""
        placed = ops.cast(self(voxels), "float32")
        return ops.log(volumes.blur(placed, np.exp(-np.linspace(0, 32, self.resolution))) + 1e-30)

    def fit_boxes(self, sources: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """A part moves as its decoded twin does, from its place in its source to its place in the mix."""
        own, present = volumes.find_boxes(
            own_parts(*(volumes.split_labels(labels, self.parts) for labels in sources))
        )
        codes = [self.decomposer(labels > 0) for labels in sources]
        old, new = own_parts(*map(self._cubes, codes)), self._cubes(own_parts(*codes) * present[..., None])
        free = boxes.carried(own, old, new)
        return own, free, boxes.snap(free, self.resolution)

    def _cubes(self, codes: Tensor) -> Tensor:
        parameters = self.composer.locate(self.composer.canonical(self.composer.decode(codes), codes), codes)
        return boxes.placed_boxes(self.composer.localiser.form.transforms(parameters), self.resolution)


class WholeComposer(Composer):
    """The paper's "Composer without STN": one decoder, from the sum of the codes to all the placed parts."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        Sized.__init__(self, *args, **kwargs)
        with self.building((self.parts, self.code_size)):
            joining = keras.layers.Dense(256, "relu")  # The first of its two dense layers.
            self.part_decoder = self.stack(
                (self.code_size,), [joining, *self.decoder_layers(outputs=self.parts)]
            )

    def call(self, codes: Tensor, training: bool = False) -> Tensor:
        return self.canonical(self.decode(codes, training), codes)

    def decode(self, codes: Tensor, training: bool = False) -> Tensor:
        return self.part_decoder(ops.sum(codes, axis=1), training=training)


@keras.saving.register_keras_serializable("dc_tf")
class PaperWithoutTransformer(PaperNetwork):
    """Its L_part is of the parts in their places."""

    composer_class = WholeComposer
    places_parts = False

    @staticmethod
    def adapt(stages: list[Any]) -> list[Any]:
        kept = [stage for stage in stages if stage.name not in ("placement", "joints")]
        return keeping(kept, {"pi", "part", "placed", "cycle"}, {})

    def loss_terms(
        self, batch: Mapping[str, Tensor], stage: Stage, training: bool = False
    ) -> dict[str, Tensor]:
        if "pose" in stage.weights:
            return super().loss_terms(batch, stage, training)
        voxels, true = (
            batch["labels"] > 0,
            volumes.split_labels(batch["labels"], self.parts, self.compute_dtype),
        )
        codes = self.decomposer(voxels, training=training)
        logits = self.composer.decode(codes, training)
        terms = {
            "pi": lambda: paper.partition_of_identity_loss(self.decomposer.projections.matrices.value),
            "part": lambda: paper.part_reconstruction_loss(logits, true),
            "placed": lambda: paper.overlap_loss(
                self.composer.canonical(logits, codes), true, volumes.find_boxes(true)[1]
            ),
            "cycle": lambda: paper.cycle_consistency_loss(self.cycle(codes, None), voxels),
        }
        return {name: terms[name]() for name in stage.weights}

    def cycle(self, codes: Tensor, parts: Tensor) -> Tensor:
        mixed = volumes.union(self.composer(paper.mix(codes), training=False))
        return volumes.union(
            self.composer(paper.demix(self.decomposer(mixed, training=False)), training=False)
        )

    def centred_parts(self, codes: Tensor) -> Tensor:
        return canonical_parts(volumes.split_labels(self.compose(codes), self.parts))[0] > 0.5


NETWORKS: dict[str, type[PaperNetwork]] = {
    "full": PaperNetwork,
    "without_transformer": PaperWithoutTransformer,
}
