"""The networks of the `fast` preset: segment first, then code each part in its own box.

A fast code is a grid of 4×4×2 cells with K c channels each, then every part's layout (see layout.py).
"""

import math
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from dc_tf.kernels import Tensor, sparse
from dc_tf.parts import blocks, dense_codec, layout
from dc_tf.parts.boxes import copied_slices, enclosing_box, keep_lengths, sides, snap
from dc_tf.parts.dense_codec import CODE_GRID

CODE_CELLS = math.prod(CODE_GRID)


def segmenter(parts: int, size: int, width: int) -> keras.Model:
    """A U-Net: occupancy [B,R,R,R] -> part logits [B,K,R,R,R], which mean something on filled voxels."""
    voxels = keras.Input((size,) * 3, dtype=keras.config.dtype_policy().compute_dtype)
    fine = blocks.residual(blocks.Positioned()(blocks.embed(voxels, width)))
    coarse = blocks.residual(blocks.Positioned()(blocks.coarsen(fine, 2 * width)), width)
    coarse = blocks.residual(blocks.with_overview(coarse, 2 * width), width)
    fine = blocks.residual(fine + blocks.refine(coarse, width))
    return keras.Model(voxels, blocks.paint(fine, size, parts), name="segmenter")


def part_width(width: int) -> int:
    """Of the networks that run once for each part."""
    return max(2 * width // 3, 1)


def narrowed(width: int, slim: bool) -> int:
    return max(width // 2, 1) if slim else width


def part_encoder(size: int, width: int, channels: int, slim: bool) -> keras.Model:
    """Stretched parts [N,R,R,R] -> their encodings [N,4,4,2,c]."""
    part = keras.Input((size,) * 3, dtype=keras.config.dtype_policy().compute_dtype)
    fine = ops.relu(blocks.pointwise(blocks.fold(part), width))
    coarse = blocks.residual(blocks.coarsen(fine, 2 * width), narrowed(width, slim))
    return keras.Model(part, blocks.pointwise(coarse, channels), name="part_encoder")


def volume_decoder(size: int, width: int, channels: int, slim: bool, outputs: int = 1) -> keras.Model:
    """Cells [N,4,4,2,C] -> logits [N,outputs,R,R,R]."""
    cells = keras.Input((*CODE_GRID, channels))
    coarse = blocks.residual(blocks.Positioned()(blocks.pointwise(cells, 2 * width)), width)
    fine = blocks.residual(blocks.refine(blocks.with_overview(coarse, width), width), narrowed(width, slim))
    return keras.Model(cells, blocks.paint(ops.relu(fine), size, outputs), name="volume_decoder")


class FastEncoder(keras.layers.Layer):
    """Stretched parts and their layout -> the shape's code [B,n].

    Args:
        mixing: the first values [K c, K c] of the matrix that mixes the parts' encodings into one code.
    """

    def __init__(
        self, size: int, width: int, channels: int, slim: bool, dense: bool, mixing: np.ndarray, **kwargs: Any
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        sizes = size, part_width(width), channels
        self.part_encoder = dense_codec.encoder(*sizes) if dense else part_encoder(*sizes, slim)
        self.mixer = layers.Dense(len(mixing), use_bias=False, dtype="float32")
        self.mixer.build((None, len(mixing)))
        self.mixer.set_weights([mixing])
        self.built = True

    def call(self, parts: Tensor, where: layout.Layout) -> Tensor:
        size = parts.shape[-1]
        encodings = ops.cast(self.part_encoder(ops.reshape(parts, (-1, size, size, size))), "float32")
        encodings = ops.reshape(encodings, (-1, parts.shape[1], CODE_CELLS, encodings.shape[-1]))
        return self._mixed(encodings * where.present[..., None, None], where, size)

    def of_words(self, words: Tensor, where: layout.Layout) -> Tensor:
        """The same for parts from `bits.pack`, not yet stretched. It does no work for an absent one."""
        size, network = words.shape[-1], blocks.after_folding(self.part_encoder)

        def encoded(words: Tensor, slices: Tensor) -> Tensor:
            cells = network(blocks.fold_slices(words, slices, self.compute_dtype))
            return ops.cast(ops.reshape(cells, (-1, CODE_CELLS, cells.shape[-1])), "float32")

        slices = copied_slices(where.boxes, size)
        return self._mixed(sparse.of_present(encoded, where.present, words, slices), where, size)

    def _mixed(self, encodings: Tensor, where: layout.Layout, size: int) -> Tensor:
        count, _, channels = encodings.shape[1:]
        cells = self.mixer(ops.reshape(ops.swapaxes(encodings, 1, 2), (-1, count * channels)))
        return ops.concatenate(
            [ops.reshape(cells, (-1, CODE_CELLS * count * channels)), layout.pack(where, size)], 1
        )


class FastPartDecoder(keras.layers.Layer):
    """The shared part decoder: part codes [N,n] -> logits [N,R,R,R] of stretched parts."""

    def __init__(
        self, parts: int, size: int, width: int, channels: int, slim: bool, dense: bool, **kwargs: Any
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.channels = parts * channels
        sizes = size, part_width(width), self.channels
        self.decoder = dense_codec.decoder(*sizes) if dense else volume_decoder(*sizes, slim)
        self.built = True

    def call(self, codes: Tensor, training: bool = False, folded: bool = False) -> Tensor:
        """`folded` leaves each part's logits in the order of `blocks.fold`."""
        grid = self.decoder.output.shape[2:]
        return (
            ops.reshape(self._painted(codes), (-1, *grid)) if folded else self._unfolded(self._painted(codes))
        )

    def chances(self, codes: Tensor) -> Tensor:
        """The sigmoid of the logits. Before they are unfolded, oneDNN fuses it into the last layer."""
        return self._unfolded(ops.sigmoid(self._painted(codes)))

    def _painted(self, codes: Tensor) -> Tensor:
        split = CODE_CELLS * self.channels
        presence = ops.sum(ops.stop_gradient(codes)[:, split :: layout.SIZE], axis=1, keepdims=True)
        cells = ops.reshape(codes[:, :split] / ops.maximum(presence, 0.5), (-1, *CODE_GRID, self.channels))
        return blocks.before_unfolding(self.decoder)(cells)

    def _unfolded(self, cells: Tensor) -> Tensor:
        return ops.squeeze(blocks.unfold(cells, self.decoder.output.shape[-1]), axis=1)


class BoxLocaliser(keras.layers.Layer):
    """The localisation network: a layout -> each part's box [B,K,2,3] in the shape being built.

    A part's box moves by a predicted linear function of how the anchor and the floor differ from the ones
    that it knew. So parts that came from one shape go back exactly where they were.
    """

    def __init__(self, parts: int, size: int, anchor: int, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.size, self.anchor = size, anchor
        hidden = [layers.Dense(96, "gelu", dtype="float32") for _ in range(2)]
        responses = layers.Dense(6 * 7, kernel_initializer="zeros", dtype="float32")
        self.network = keras.Sequential([keras.Input((parts, parts + 24)), *hidden, responses])
        self.built = True

    def call(self, where: layout.Layout) -> Tensor:
        parts = where.present.shape[1]
        known = ops.reshape(where.context[..., :6], (-1, parts, 2, 3))
        change = self.change(where)
        across_anchor = (where.boxes - known[:, :, :1]) / ops.maximum(sides(known), 1)[:, :, None]
        floor = where.context[..., 6:]
        above_floor = (where.boxes[..., 1] - floor) / ops.maximum(known[:, :, 0, 1:2] - floor, 1)
        beyond_anchor = (where.boxes - known) / (self.size / 8)
        features = [
            np.eye(parts, dtype="float32") * ops.ones_like(floor),
            ops.reshape(ops.clip(2 * across_anchor - 1, -1, 1), (-1, parts, 6)),
            ops.reshape(ops.tanh(beyond_anchor), (-1, parts, 6)),
            ops.clip(2 * above_floor - 1, -1, 1),
            sides(known) / (self.size / 2) - 1,
            change / (self.size / 4),
        ]
        responses = ops.reshape(self.network(ops.concatenate(features, axis=-1)), (-1, parts, 6, 7))
        return where.boxes + ops.reshape(ops.sum(responses * change[:, :, None], axis=-1), (-1, parts, 2, 3))

    def change(self, where: layout.Layout) -> Tensor:
        """The anchor's context less each part's [B,K,7]: zero for a part still with its own anchor."""
        known = where.anchored * where.present[:, self.anchor : self.anchor + 1]
        return (where.context[:, self.anchor : self.anchor + 1] - where.context) * known[..., None]

    def is_untouched(self, where: layout.Layout) -> Tensor:
        """Whether each shape [B] is neither a mix nor a blend, so that its parts fit as they are."""
        off_faces = ops.max(ops.abs(where.boxes - ops.round(where.boxes)), axis=(1, 2, 3))
        return ops.maximum(ops.max(ops.abs(self.change(where)), axis=(1, 2)), off_faces) < 1e-2

    def to_grid(self, boxes: Tensor, where: layout.Layout) -> tuple[Tensor, Tensor]:
        """Centres a mixed shape and makes it span the grid: its boxes on voxel faces, and the scale used."""
        whole = enclosing_box(boxes, where.present)
        longest = ops.maximum(ops.max(sides(whole), axis=-1), 1)[..., None, None]
        mixed = ops.max(ops.abs(self.change(where)), axis=(1, 2))[:, None, None, None] > 1e-2
        # Scaling rounds every part again, so it is left out where the shape all but fits.
        fits = ops.logical_and(longest < self.size + 0.5, longest > self.size * 15 / 16 - 0.5)
        scale = ops.where(ops.logical_and(mixed, ops.logical_not(fits)), self.size / longest, 1)
        shift = self.size / 2 - scale * ops.mean(whole, axis=2, keepdims=True)
        shift = ops.where(mixed, ops.where(fits, ops.round(shift), shift), 0)
        return snap(keep_lengths(boxes * scale + shift, ops.round(sides(where.boxes))), self.size), scale
