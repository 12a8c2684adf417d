"""The image encoder of the `tree-photo` preset, which turns the backbone's features of a crop into a solid.

It works as `lifter.Lifter` does: it guesses the camera, each cell of space reads the pixel that it lies
behind, and a 3D network paints the solid and corrects the camera. A table looks alike from two sides
and a lamp from all, so the azimuth is a choice among many and not a number to average. Space is mirrored
where need be so that the camera is always towards +X, which halves what there is to learn.
"""

import functools
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from dc_tf.hierarchy import backbone, exemplars, lifter, photo_layers
from dc_tf.hierarchy.crops import AZIMUTHS, COMPONENTS
from dc_tf.kernels import Tensor
from dc_tf.kernels.fusing import fused_if_large
from dc_tf.kernels.gradients import rows_at
from dc_tf.kernels.volumes import cross_entropy
from dc_tf.parts import blocks
from dc_tf.render import lenses

# How far each number of a lens is commonly misjudged. The stretch is known.
ERRORS = np.array([0.12, 0.07, 0.025, 0.1, 0.04, 0.04, 0.04, 0], np.float32)
_USUAL_LENS = np.array([0, 0.3, 0, 0.34, 0.4, 0, 0], np.float32)
_DEPTH_UNIT = 4


class PhotoLifter(keras.Layer):
    """The networks for crops of `side` patches a side, and what it remembers of the backbone's features."""

    def __init__(self, side: int, width: int, categories: int, **kwargs: Any) -> None:
        super().__init__(**kwargs, autocast=False)
        self.spotter, self.seer = (
            photo_layers.spotter(width, categories),
            photo_layers.seer(side, width, categories),
        )
        self.builder = photo_layers.builder(width)
        self.stance = layers.Dense(lifter.OVERVIEW, use_bias=False)
        self.stance.build((None, 7))
        # Patches' features less `mean`, times `axes`, are what the networks take. `exemplars` are of wholes.
        self.mean, self.axes, self.exemplars = (
            self.add_weight(shape, "zeros", trainable=False, autocast=False)
            for shape in (
                (2 * backbone.WIDTH,),
                (2 * backbone.WIDTH, COMPONENTS),
                (categories, exemplars.COUNT, backbone.WIDTH),
            )
        )
        self._probes = lifter.probes()
        self.built = True

    def components(self, patches: Tensor) -> Tensor:
        return ops.matmul(patches - self.mean, self.axes)

    def spot(self, components: Tensor) -> Tensor:
        """Components [B,H,W,C] -> logits [B,H,W,1+K] that a patch shows nothing known, or each category."""
        logits = self.spotter(ops.reshape(components, (-1, COMPONENTS)))
        return ops.reshape(ops.cast(logits, "float32"), (-1, *components.shape[1:3], logits.shape[-1]))

    def see(
        self,
        components: Tensor,
        details: Tensor,
        stretches: Tensor,
        categories: Tensor,
        training: bool = False,
    ) -> dict:
        """The subject of each crop: its `pixels` [B,P,P,16], an `overview`, and guesses at the camera.

        A pixel's first channel is the logit of the subject, and its second the depth. `azimuths` are logits
        [B,36], and `lenses` [B,8] have 0 for an azimuth.
        """
        stretches = ops.expand_dims(stretches, 1)
        details = (ops.cast(details, self.compute_dtype) - 128) / 64
        pixels, overview, raw = self.seer([components, details, stretches, categories], training=training)
        azimuths, rest = ops.split(raw, [len(AZIMUTHS)], axis=1)
        guessed = ops.concatenate(
            [_USUAL_LENS + rest * (2 * ERRORS[:-1] * (np.arange(7) > 0)).astype("f"), stretches], 1
        )
        return {"pixels": pixels, "overview": overview, "azimuths": azimuths, "lenses": guessed}

    def build_solids(self, pixels: Tensor, overview: Tensor, through: Tensor) -> tuple[Tensor, Tensor]:
        """Each voxel's chance [B,32,32,32] of being filled, `through` lenses [B,8], and better lenses."""
        pixels, overview = (ops.cast(x, self.compute_dtype) for x in (pixels, overview))
        logits, better = self._built(pixels, overview, through, training=False)
        is_mirrored = ops.reshape(side_of(through, ops) < 0, (-1, 1, 1, 1))
        return ops.sigmoid(ops.where(is_mirrored, ops.flip(logits, 1), logits)), better

    def loss_terms(self, batch: Mapping[str, Tensor], training: bool) -> dict[str, Tensor]:
        """It looks through a wrong lens: `slips` of the way from the true one to its guess, and `jolts` off.

        The batch's `grids` are mirrored already, where that lens is towards -X.
        """
        true, components = batch["lenses"], ops.cast(batch["components"], self.compute_dtype)
        seen = self.see(components, batch["details"], true[:, lenses.STRETCH], batch["categories"], training)
        error = (seen["lenses"] - true) * (np.arange(lenses.SIZE) > 0).astype("float32")
        slip = ops.stop_gradient(ops.clip(error, -3 * ERRORS, 3 * ERRORS))
        wrong = true + batch["slips"] * slip + batch["jolts"]
        logits, corrected = self._built(seen["pixels"], seen["overview"], wrong, training)

        near = ops.softmax(ops.cos(true[:, :1] - AZIMUTHS) / 0.012)
        predicted = (logits, seen["pixels"], self.spot(components))
        units = 1 / (ERRORS + (ERRORS == 0)).astype("float32")
        return fused_if_large(_dense_losses, logits)(
            predicted, batch["grids"], batch["surfaces"], batch["kinds"]
        ) | {
            "azimuth": -ops.mean(ops.sum(near * ops.log_softmax(seen["azimuths"]), axis=1)),
            "camera": ops.mean(ops.abs(error) * units),
            "correction": ops.mean(ops.abs(corrected - true) * units),
            "slip": ops.mean(ops.abs(wrong - true) * units),
        }

    def _built(
        self, pixels: Tensor, overview: Tensor, through: Tensor, training: bool
    ) -> tuple[Tensor, Tensor]:
        """The logits of the solids, mirrored so that the camera is towards +X, and better lenses."""
        side, size = side_of(through, ops), pixels.shape[1] + 2
        mirror = ops.expand_dims(ops.concatenate([side, ops.ones_like(through[:, :3])], axis=1), 1)
        column, row, w, behind = ops.unstack(
            ops.matmul(lenses.matrices(through, ops) * mirror, self._probes), axis=1
        )
        column, row = (
            ops.cast(ops.clip((x / ops.maximum(w, 0.1) + 1) * (size / 2 - 1) + 1, 0, size - 1), "int32")
            for x in (column, row)
        )
        table = ops.reshape(
            ops.pad(pixels, ((0, 0), (1, 1), (1, 1), (0, 0))), (-1, lifter.CHANNELS)
        )  # 0: unseen.
        first = ops.expand_dims(ops.arange(ops.shape(pixels)[0], dtype="int32") * size**2, 1)
        seen = rows_at(table, first + row * size + column)
        seen = fused_if_large(_relative, seen)(seen, behind)

        azimuth, known = side * through[:, :1], through[:, 1:4:2]
        stance = [f(n * azimuth) for n in (1, 2) for f in (ops.sin, ops.cos)]
        overview = overview + self.stance(ops.concatenate([*stance, 3 * known - 1, side], axis=1))
        cells = ops.reshape(seen, (-1, *blocks.CELLS, 16 * lifter.CHANNELS))
        logits, raw = self.builder([cells, overview], training=training)
        return ops.cast(logits, "float32"), through + raw * ERRORS * (1 + (side - 1) * lenses.MIRRORED)


def side_of(through: Any, xp: Any = np) -> Any:
    """[B,1]: 1 where a lens is towards +X, and else -1."""
    return 1 - 2 * xp.ceil(xp.maximum(-xp.sin(through[:, :1]), 0))


def _relative(seen: Tensor, behind: Tensor) -> Tensor:
    """Makes the depth that a probe reads its distance from the surface, and clips that and the outline."""
    channel = np.arange(lifter.CHANNELS)
    limits = np.where(channel < 2, 3, 1e4).astype("float32")
    values = ops.cast(seen, "float32") - ops.expand_dims(behind, -1) * (_DEPTH_UNIT * (channel == 1)).astype(
        "f"
    )
    return ops.cast(ops.clip(values * np.where(channel == 1, 2, 1).astype("f"), -limits, limits), seen.dtype)


def _dense_losses(predicted: tuple, grids: Tensor, surfaces: Tensor, kinds: Tensor) -> dict[str, Tensor]:
    logits, pixels, spotted = predicted
    solid = ops.cast(grids, "float32")
    cover, behind = ops.unstack(ops.cast(surfaces, "float32"), axis=-1)
    outline, depth = (ops.cast(pixels[..., channel], "float32") for channel in (0, 1))
    # Where a leg's place is in doubt, each voxel alone would rather be empty. Its block must hold something.
    in_blocks = map(_most_in_blocks, (logits, solid))
    return lifter.solid_losses(logits, solid) | {
        "presence": ops.mean(cross_entropy(*in_blocks)),
        "outline": ops.mean(cross_entropy(outline, cover)),
        "surface": ops.mean(cover * ops.abs(depth / _DEPTH_UNIT - behind)),
        "kind": -ops.mean(ops.sum(kinds * ops.log_softmax(spotted), axis=-1)),
    }


def _most_in_blocks(grids: Tensor) -> Tensor:
    """Of each 4×2×4 voxels. An axis at a time, for XLA is slow over several short ones."""
    for count, inner in ((4, 32 * 32), (2, 32), (4, 1)):
        grids = functools.reduce(ops.maximum, ops.unstack(ops.reshape(grids, (-1, count, inner)), axis=1))
    return grids
