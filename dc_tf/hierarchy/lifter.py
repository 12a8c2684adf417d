"""The image encoder of the `tree-fast` preset, which turns an image into a solid.

One vector for a whole image must be learned chair by chair. Here a small U-Net finds the camera, and each
cell of space reads the pixel that it lies behind. The grid is folded across its mirror plane, so a hidden
cell also reads the pixel of its mirror image. Through a wrong camera the two disagree, so the network that
builds the solid also corrects the camera, and then looks again.

A camera is a matrix [3,4] that takes (x, y, z, 1) to (column w, row w, w), where the image spans -1 to 1.
"""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from dc_tf.geometry.frames import centre_of
from dc_tf.kernels import Tensor
from dc_tf.kernels.fusing import fused_if_large
from dc_tf.kernels.gradients import rows_at
from dc_tf.kernels.volumes import cross_entropy
from dc_tf.parts import blocks

RESOLUTION = 32  # Of the solid.
_PROBES = 16  # Points a side that read the image.
CHANNELS = 16  # That each reads. The first four are the surface: its coverage's logit, and where it is.
OVERVIEW = 192
_SHIFT = 2  # Pixels: half of the first convolution's stride.
_COPIES = [(x * side, y * side, side) for x in (0, _SHIFT) for y in (0, _SHIFT) for side in (1, -1)]
_WORST_CAMERA = 0.3  # The most that an entry is wrong by, of a camera that training looks through.
_JOLTS = (0.06, 0.05, 0.06, 0.025, 0.012, 0.035, 0.035)  # The most that each spreads: see `jolts`.
_CAMERA_UNITS = np.array([[1.5] * 3 + [0.3]] * 2 + [[0.3] * 3 + [0]], np.float32)
_CORRECTION_UNITS = np.array([0.06, 0.06, 0.06, 0.02], np.float32)
_NO_CAMERA = np.array([[0] * 4, [0] * 4, [0, 0, 0, 1]], np.float32)


class Lifter(keras.Layer):
    """Images [B,S,S,3] in 0..1 -> the chance [B,32,32,32] that each voxel is filled."""

    def __init__(self, size: int, width: int, normalised: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs, autocast=False)
        self.seer, self.builder = (
            _seer(size, width),
            builder(width, normalised, (2 * width // 3, 4 * width // 3), 12),
        )
        # What a probe reads is clipped. Batch norm makes that needless, but for the surface's four channels.
        self._limits = np.where(normalised & (np.arange(CHANNELS) >= 4), 1e4, 2)
        self._probes = probes()
        self.built = True

    def call(self, images: Tensor) -> Tensor:
        """Averages over shifted, recoloured and mirrored copies of each image: first cameras, then solids."""
        size, copies = images.shape[1], len(_COPIES)
        padded, varied = _edge_padded(images), []
        for turn, (x, y, side) in enumerate(_COPIES):
            copy = padded[:, _SHIFT + y : _SHIFT + y + size, _SHIFT + x : _SHIFT + x + size]
            varied.append(ops.roll(copy if side > 0 else ops.flip(copy, 2), turn // 2, axis=3))
        varied = ops.reshape(ops.stack(varied, axis=1), (-1, size, size, 3))
        pixels, overview, cameras = self._see(varied, training=False)

        # A mirrored copy shows the mirrored shape.
        on_image = np.array(
            [[(s, 0, -2 * s * x / size), (0, 1, -2 * y / size), (0, 0, 1)] for x, y, s in _COPIES], np.float32
        )
        on_shape = np.array([[(side, 1, 1, 1)] for _, _, side in _COPIES], np.float32)
        for _ in range(2):
            cameras = ops.matmul(np.linalg.inv(on_image), ops.reshape(cameras, (-1, copies, 3, 4))) * on_shape
            agreed = ops.expand_dims(_undistorted(ops.mean(cameras, axis=1)), 1)
            cameras = ops.reshape(ops.matmul(on_image, agreed) * on_shape, (-1, 3, 4))
            logits, cameras = self._build(pixels, overview, cameras, training=False)
        chances = ops.mean(
            ops.reshape(ops.sigmoid(logits), (-1, copies // 2, 2, RESOLUTION, RESOLUTION**2)), 1
        )
        direct, mirrored = ops.unstack(chances, axis=1)
        return ops.reshape((direct + ops.flip(mirrored, 1)) / 2, (-1, *[RESOLUTION] * 3))

    def loss_terms(self, batch: Mapping[str, Tensor], training: bool) -> dict[str, Tensor]:
        """Against the true solid, camera and, where the image was rendered here, visible surface.

        It looks once, through a wrong camera: `batch["slips"]` of the way from the true one to its guess,
        and then moved by `batch["jolts"]`. Its own errors alone would teach the correction nothing, for they
        are just what it cannot tell from the image.
        """
        pixels, overview, guessed = self._see(ops.cast(batch["images"], "float32") / 255, training)
        error = guessed - batch["cameras"]
        slip = batch["slips"] * ops.stop_gradient(ops.clip(error, -_WORST_CAMERA, _WORST_CAMERA))
        wrong = _moved(batch["cameras"] + slip, batch["jolts"])
        logits, corrected = self._build(pixels, overview, wrong, training)
        targets = (batch["grids"], batch["surfaces"])
        return fused_if_large(_grid_losses, logits)((logits, pixels), *targets) | {
            "camera": ops.mean(ops.abs(error)),
            "correction": ops.mean(ops.abs(corrected - batch["cameras"])),
            "slip": ops.mean(ops.abs(wrong - batch["cameras"])),
        }

    def _see(self, images: Tensor, training: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Features of the pixels [B,S/2,S/2,C] and of the whole [B,n], and a guess at the cameras [B,3,4]."""
        centred = images - ops.mean(images, axis=(1, 2), keepdims=True)
        spread = ops.sqrt(ops.mean(ops.square(centred), axis=(1, 2, 3), keepdims=True))
        pixels, overview, raw = self.seer(centred / (spread + 0.02), training=training)
        return pixels, overview, ops.reshape(raw, (-1, 3, 4)) * _CAMERA_UNITS + _NO_CAMERA

    def _build(
        self, pixels: Tensor, overview: Tensor, cameras: Tensor, training: bool
    ) -> tuple[Tensor, Tensor]:
        """The solids' logits, and better cameras."""
        logits, raw = self.builder([self._lift(pixels, cameras), overview], training=training)
        return ops.cast(logits, "float32"), _moved(cameras, ops.reshape(raw, (-1, 3, 4)) * _CORRECTION_UNITS)

    def _lift(self, pixels: Tensor, cameras: Tensor) -> Tensor:
        """What each probe sees, in the folded grid's order: [B,8,8,4,16 probes × channels]."""
        size = pixels.shape[1]
        column, row, w = ops.unstack(ops.matmul(cameras, self._probes), axis=1)
        column, row = (
            ops.cast(ops.clip((x / ops.maximum(w, 0.1) + 1) * (size / 2), 0, size - 1), "int32")
            for x in (column, row)
        )
        first = ops.expand_dims(ops.arange(ops.shape(pixels)[0], dtype="int32") * size**2, 1)
        seen = rows_at(ops.reshape(pixels, (-1, CHANNELS)), first + row * size + column)
        # The visible surface's place becomes its offset from the probe.
        places = np.zeros((_PROBES**3, CHANNELS), "float32")
        places[:, 1:4] = 4 * self._probes[:3].T
        seen = fused_if_large(_offsets, seen)(
            seen, *(ops.cast(x, seen.dtype) for x in (places, self._limits))
        )
        return ops.reshape(seen, (-1, *blocks.CELLS, 16 * CHANNELS))


def jolts(count: int, rng: np.random.Generator) -> np.ndarray:
    """Random changes [count,3,4] of the cameras that training looks through: a zoom, a turn and a shift."""
    zoom, turn, shift = np.split(rng.standard_normal((count, 7)) * rng.random((count, 1)) * _JOLTS, [1, 4], 1)
    linear = zoom[..., None] * np.eye(3) + np.cross(np.eye(3), turn[:, None])
    return np.dstack([linear, shift]).astype(np.float32)


def _moved(cameras: Tensor, changes: Tensor) -> Tensor:
    """The cameras after the shape's space has been mapped by the identity plus `changes` [B,3,4]."""
    moved = cameras + ops.matmul(cameras[..., :3], changes)
    return moved / moved[:, 2:, 3:]


def _offsets(seen: Tensor, places: Tensor, limits: Tensor) -> Tensor:
    return ops.minimum(ops.maximum(seen - places, -limits), limits)


def solid_losses(logits: Tensor, solid: Tensor) -> dict[str, Tensor]:
    chances, axes = ops.sigmoid(logits), (1, 2, 3)
    both = ops.sum(chances * solid, axes)
    return {
        "solid": ops.mean(cross_entropy(logits, solid)),
        "overlap": 1 - ops.mean(both / (ops.sum(chances, axes) + ops.sum(solid, axes) - both + 1)),
    }


def _grid_losses(predicted: tuple[Tensor, Tensor], grids: Tensor, surfaces: Tensor) -> dict[str, Tensor]:
    logits, pixels = predicted
    covered, places = ops.split(surfaces, [1], axis=-1)
    outline, found = ops.split(ops.cast(pixels[..., :4], "float32"), [1], axis=-1)
    is_known = ops.max(covered, (1, 2, 3), keepdims=True)
    return solid_losses(logits, ops.cast(grids, "float32")) | {
        "outline": ops.mean(is_known * cross_entropy(outline, covered)),
        "surface": ops.mean(covered * ops.abs(found / 4 - places)),
    }


def _edge_padded(images: Tensor) -> Tensor:
    return ops.pad(images, ((0, 0), (_SHIFT, _SHIFT), (_SHIFT, _SHIFT), (0, 0)), "symmetric")


def _undistorted(cameras: Tensor) -> Tensor:
    """Nearly the nearest cameras [B,3,4] whose right and down are at right angles and of one length."""
    perspective = cameras[:, :2, 3:] * cameras[:, 2:, :3]
    axes = cameras[:, :2, :3] - perspective
    gram = ops.matmul(axes, ops.transpose(axes, (0, 2, 1)))
    square = (gram[:, :1, :1] + gram[:, 1:, 1:]) / 2 + 1e-6
    change = (axes - ops.matmul(gram / square, axes)) / 2
    return cameras + ops.pad(change, ((0, 0), (0, 1), (0, 1)))


def probes() -> np.ndarray:
    """Their places as homogeneous columns [4,P³], in the order in which `blocks.fold` leaves them."""
    places = centre_of(np.indices((_PROBES,) * 3), _PROBES).astype("float32")
    columns = np.asarray(blocks.fold(places)).reshape(3, -1)
    return np.concatenate([columns, np.ones_like(columns[:1])])


def _seer(size: int, width: int) -> keras.Model:
    def convolve(x: Tensor, channels: int, kernel: int = 3, stride: int = 1) -> Tensor:
        return blocks.activated(layers.Conv2D(channels, kernel, stride, "same", use_bias=False)(x))

    def residual(x: Tensor) -> Tensor:
        last = layers.Conv2D(x.shape[-1], 3, padding="same", kernel_initializer="zeros")
        return x + last(convolve(x, x.shape[-1]))

    def doubled(x: Tensor, channels: int) -> Tensor:
        side = x.shape[1]
        squares = ops.reshape(blocks.pointwise(x, 4 * channels), (-1, side, side, 2, 2 * channels))
        return ops.reshape(ops.transpose(squares, (0, 1, 3, 2, 4)), (-1, 2 * side, 2 * side, channels))

    images = keras.Input((size, size, 3))
    fine = layers.Conv2D(2 * width, 6, 4, "same", activation="relu")(images)
    fine = residual(blocks.Positioned()(blocks.pointwise(fine, width)))
    middle = residual(convolve(fine, 2 * width, stride=2))
    coarse = residual(convolve(middle, 2 * width, stride=2))
    overview = blocks.activated(layers.Dense(OVERVIEW)(layers.Flatten()(coarse)))
    overview = blocks.activated(layers.Dense(OVERVIEW)(overview))
    camera = layers.Dense(12, kernel_initializer="zeros", dtype="float32")(overview) / 2
    coarse = coarse + everywhere(overview, coarse)
    middle = convolve(middle + doubled(coarse, 2 * width), 2 * width)
    fine = residual(fine + doubled(middle, width))
    return keras.Model(images, [doubled(fine, CHANNELS), overview, camera], name="seer")


def builder(width: int, normalised: bool, inner: tuple[int, int], corrections: int) -> keras.Model:
    """What the probes see, and an overview -> the solid's logits, and numbers that correct the camera."""

    def dense(x: Tensor, channels: int) -> Tensor:
        if normalised:
            return blocks.activated(blocks.pointwise(x, channels, use_bias=False))
        return blocks.pointwise(x, channels, activation="relu")

    seen, overview = keras.Input((*blocks.CELLS, 16 * CHANNELS)), keras.Input((OVERVIEW,))
    fine = dense(seen, 2 * width)
    fine = blocks.Positioned()(blocks.pointwise(fine, width))
    fine = blocks.residual(fine + everywhere(overview, fine), inner[0], normalised)
    coarse = blocks.residual(blocks.coarsen(fine, 2 * width), inner[1], normalised)
    whole = blocks.activated(layers.Dense(OVERVIEW)(layers.Flatten()(blocks.pointwise(coarse, width // 2))))
    correction = layers.Dense(corrections, kernel_initializer="zeros", dtype="float32")(whole)
    coarse = coarse + everywhere(whole, coarse)
    fine = blocks.residual(fine + blocks.refine(coarse, width), inner[0], normalised)
    logits = blocks.paint(dense(fine, 3 * width), RESOLUTION, 1)
    return keras.Model([seen, overview], [ops.squeeze(logits, 1) - 2, correction], name="builder")


def everywhere(overview: Tensor, features: Tensor) -> Tensor:
    """A vector [B,n], made ready to add to every place of the features."""
    shape = (-1, *[1] * (len(features.shape) - 2), features.shape[-1])
    return ops.reshape(layers.Dense(features.shape[-1], kernel_initializer="zeros")(overview), shape)
