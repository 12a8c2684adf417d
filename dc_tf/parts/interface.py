"""What `PartModel`, the training task and serving ask of a network of either method."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from dc_tf.kernels import Tensor, volumes
from dc_tf.parts.pose import PoseFinder
from dc_tf.parts.prior import PartPrior


class PartNetwork:
    """Mixed into a Keras model with a `decomposer` and a `composer`. It adds a pose finder and a prior."""

    decodes = True  # False for a baseline that only segments and places.
    places_parts = True  # False for one that cannot move a shape's own voxels.
    closes_gaps = False  # Whether a mix of own voxels is drawn together after it is placed.
    morphs = False  # Whether a part can be encoded by itself, and so morphed on its voxels.
    decomposer: Any
    composer: Any
    resolution: int
    weights: Any

    def equip(
        self, part_names: Sequence[str], category: str, anchor: int, cells: int = 1, exact: int = 0
    ) -> None:
        """A code is `cells` runs of learned numbers, then `exact` positions for each part."""
        self.part_names, self.category, self.anchor = tuple(part_names), category, anchor
        parts, channels = self.decomposer.projections.matrices.shape[:2]
        self.geometry_size = cells * channels
        self.pose_finder = PoseFinder(name="pose_finder")
        self.pose_finder.build(None)
        self.prior = PartPrior(parts, channels, anchor, cells, exact)

    def facts(self) -> dict[str, Any]:
        """What can be told of the model without building it. A saved model's metadata holds this."""
        return {
            "part_names": self.part_names,
            "category": self.category,
            "resolution": self.resolution,
            "code_size": self.decomposer.code_size,
            "geometry_size": self.geometry_size,
            "shapes_seen": float(ops.sum(self.prior.pairings[0])),
        }

    @staticmethod
    def adapt(stages: list[Any]) -> list[Any]:
        """The stages that this kind of network trains in, given those of its full method."""
        return stages

    def decompose(self, voxels: Tensor) -> Tensor:
        """Occupancy [B,R,R,R] -> codes [B,K,n]."""
        return self.decomposer(voxels)

    def encode(self, labels: Tensor) -> Tensor:
        """Labels [B,R,R,R] -> codes [B,K,n]. A network that cannot be told the parts finds its own."""
        return self.decompose(labels > 0)

    def compose(self, codes: Tensor) -> Tensor:
        """Codes [B,K,n] -> uint8 labels [B,R,R,R]."""
        return self.draw(codes)[0]

    def unmended(self, codes: Tensor) -> Tensor:
        """`compose`, with no voxel added to what was decoded."""
        return self.compose(codes)

    def draw(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        """`compose`, and the float32 probability [B,R,R,R] that each voxel is filled."""
        raise NotImplementedError

    def centred_parts(self, codes: Tensor) -> Tensor:
        """Codes [B,K,n] -> bool [B,K,R,R,R]: the parts before placement, centred and equally scaled."""
        raise NotImplementedError

    def part_logits(self, voxels: Tensor) -> Tensor:
        """Scores [B,K,R,R,R] for the part of each filled voxel."""
        raise NotImplementedError

    def fit_boxes(self, sources: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Fits together part k of the k-th labels [B,R,R,R], for every k.

        Returns:
            Boxes [B,K,2,3]: each part's own, its box in the new shape, and that box moved onto the grid.
        """
        raise NotImplementedError

    def segment(self, voxels: Tensor) -> Tensor:
        """Occupancy [B,R,R,R] -> uint8 labels on the same voxels."""
        return volumes.strongest_part(self.part_logits(voxels), ops.cast(voxels, "bool"))

    def sureness(self, codes: Tensor) -> Tensor:
        """How sure the decoder is of each part's voxels [B,K]. It is 1 for an absent part."""
        chances = ops.sigmoid(ops.cast(self.composer.decode(codes), "float32"))
        sure = ops.sum(chances * chances, axis=(2, 3, 4)) / (ops.sum(chances, axis=(2, 3, 4)) + 1e-6)
        return ops.where(ops.any(ops.not_equal(codes, 0), axis=-1), sure, 1)


def own_parts(*values: Tensor) -> Tensor:
    """Part k of the k-th of K tensors [B,K,...]."""
    return ops.stack([value[:, part] for part, value in enumerate(values)], axis=1)
