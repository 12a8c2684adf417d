"""The tree model as it is trained and stored."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from dc_tf.geometry.frames import centre_of
from dc_tf.hierarchy import losses, roles
from dc_tf.hierarchy.backbone import PATCH
from dc_tf.hierarchy.config import TreeConfig
from dc_tf.hierarchy.lifter import Lifter
from dc_tf.hierarchy.paper_networks import FeatureEncoder, TreeDecoder
from dc_tf.hierarchy.photo_lifter import PhotoLifter
from dc_tf.hierarchy.splitter import Splitter
from dc_tf.hierarchy.superquadrics import Nodes, levels
from dc_tf.hierarchy.tree import quality_needed
from dc_tf.kernels import Tensor

_LEAST_CHANCE = 0.35  # Of a voxel of the solid. On validation chairs more gains no IoU, and loses thin legs.


@keras.saving.register_keras_serializable("dc_tf")
class TreeNetwork(keras.Model):
    """uint8 images [B,S,S,3] -> the nodes of complete trees. The arguments are those of `TreeConfig`.

    The photo networks take no image themselves, but what `seeing.Eye` and its backbone make of one.

    Example:
        >>> TreeNetwork(depth=2)(np.zeros((1, 64, 64, 3), "uint8"))["sizes"].shape
        TensorShape([1, 7, 3])
    """

    def __init__(
        self,
        networks: str = "fast",
        depth: int = 5,
        image_size: int = 64,
        width: int = 64,
        category: str = "shape",
        normalised: bool = True,
        categories: Sequence[str] = (),
        backbone: str = "",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs, autocast=False)
        TreeConfig(networks, depth, image_size, width, solid_steps=0, views=1)  # Checks them.
        self.networks, self.depth, self.image_size, self.width = networks, depth, image_size, width
        self.category, self.normalised, self.backbone = category, normalised, backbone
        self.categories = tuple(categories or [category])
        self.fast = networks != "paper"  # It has a solid between the image and the tree.
        self.lifter: Lifter | PhotoLifter
        if networks == "photo":
            self.lifter = PhotoLifter(image_size // PATCH, width, len(self.categories))
            self.splitter = Splitter(depth, width, at_joints=True)
            self.roles = self.add_weight(
                (len(self.categories), *roles.SHAPE), "zeros", trainable=False, autocast=False
            )
        elif self.fast:
            self.lifter, self.splitter = Lifter(image_size, width, normalised), Splitter(depth, width)
        else:
            self.encoder, self.decoder = FeatureEncoder(image_size), TreeDecoder(depth)
        # A node whose quality reaches this is not split. Training chooses it on validation shapes.
        self.threshold = self.add_weight((), "ones", trainable=False, autocast=False)
        self.built = True

    def get_config(self) -> dict[str, Any]:
        names = (
            "networks",
            "depth",
            "image_size",
            "width",
            "category",
            "normalised",
            "categories",
            "backbone",
        )
        return {"name": self.name, **{name: getattr(self, name) for name in names}}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "TreeNetwork":
        return cls(**{**config, "normalised": config.get("normalised", False)})  # Files of 0.1.0 do not say.

    def call(self, images: Tensor) -> Nodes:
        if self.fast:
            return self.split(self.solid(images))
        return self.decoder(self.encoder(_in_unit_range(images)))

    def solid(self, images: Tensor) -> Tensor:
        """The bool grids [B,32,32,32] that the fast networks see in images."""
        chances = self.lifter(_in_unit_range(images))
        most = ops.max(chances, axis=(1, 2, 3), keepdims=True)
        return chances >= ops.minimum(_LEAST_CHANCE, 0.8 * most)  # So that no solid is empty.

    def split(self, grids: Tensor) -> Nodes:
        """The fast networks' trees for occupancy grids [B,R,R,R] of any resolution."""
        size = grids.shape[1]
        centres = centre_of(np.indices((size,) * 3).reshape(3, -1).T, size).astype("float32")
        volumes = ops.reshape(ops.cast(grids, "float32"), (-1, size**3)) / size**3
        return self.splitter(ops.zeros_like(volumes)[..., None] + centres, volumes, pitch=1 / size)

    def leaves(self, qualities: Tensor) -> Tensor:
        """bool [B,M]: the nodes that pruning at `threshold` keeps, as `Tree.pruned` finds them."""
        reached, kept = ops.ones_like(qualities[:, :1], "bool"), []
        for depth, level in enumerate(levels(qualities)[:-1]):
            splits = ops.logical_or(level < quality_needed(self.threshold, depth), self.threshold >= 1)
            kept.append(ops.logical_and(reached, ops.logical_not(splits)))
            reached = ops.repeat(ops.logical_and(reached, splits), 2, axis=1)
        return ops.concatenate([*kept, reached], axis=1)

    def loss_terms(self, batch: Mapping[str, Tensor], stage: Any, training: bool) -> losses.Terms:
        if "solid" in stage.weights:
            return self.lifter.loss_terms(batch, training)
        if self.fast:
            nodes, compactness = self.splitter.grown(batch["centres"], batch["volumes"], 1 / 32, learns=True)
        else:
            nodes = self(batch["images"])
        terms = losses.fused_tree_losses(nodes, batch["points"], batch["inside"], batch["weights"])
        return terms | {"compactness": compactness} if "compactness" in stage.weights else terms


def _in_unit_range(images: Tensor) -> Tensor:
    return ops.cast(images, "float32") / 255
