"""The Composer: part codes to a labelled shape (section 3.2 of the paper)."""

from typing import Any

import keras
import numpy as np
from keras import ops

from dc_tf.kernels import Tensor
from dc_tf.kernels.fusing import fused_if_large
from dc_tf.paper.transformer import SpatialTransformer3D
from dc_tf.parts import boxes, contacts, fast_networks, layout, mending, paper_networks
from dc_tf.parts.aligner import Aligner
from dc_tf.parts.architecture import ArchitectureModel

ALIGNMENTS = 2  # How often the aligner looks at a mix.
_KEPT_RISE = 0.85  # Of the height above the anchor that the localiser gives a part.
_TOP_FACE = np.array([[0, 0, 0], [0, 1, 0]], "float32")


@keras.saving.register_keras_serializable("dc_tf")
class Composer(ArchitectureModel):
    """A shared part decoder and a spatial transformer: codes [B,K,n] -> placed parts [B,K,R,R,R].

    Calling it gives probabilities, with gradients. `labels` gives the finished labels. A code of zeros is
    an absent part. It takes the fields of `Architecture` by name.

    Example:
        >>> Composer(parts=3, networks="paper").labels(np.zeros((2, 3, 100), "float32")).shape.as_list()
        [2, 32, 32, 32]
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        a = self.architecture
        if a.fast:
            self.part_decoder = fast_networks.FastPartDecoder(
                a.parts, a.resolution, a.width, a.code_channels, a.slim
            )
            self.localiser = fast_networks.BoxLocaliser(a.parts, a.resolution, a.anchor)
            self.aligner = Aligner(a.parts, a.resolution, fast_networks.part_width(a.width), a.anchor)
        else:
            self.part_decoder = paper_networks.PaperPartDecoder(a.resolution)
            self.part_decoder.build((None, paper_networks.CODE_SIZE))
            self.localiser = paper_networks.PaperLocaliser(a.parts)
            self.localiser.build()
        self.transformer = SpatialTransformer3D(axis_aligned=a.fast)
        self.built = True

    def call(self, codes: Tensor, training: bool = False) -> Tensor:
        parts = self.parts(self.decode(codes, training), codes)
        return self.place(parts, self.locate(parts, codes, training))

    def decode(self, codes: Tensor, training: bool = False) -> Tensor:
        """The logits [B,K,R,R,R] of the canonical parts, each from its own code alone."""
        logits = self.part_decoder(ops.reshape(codes, (-1, codes.shape[-1])), training=training)
        return ops.reshape(logits, (-1, self.architecture.parts, *logits.shape[1:]))

    def parts(self, logits: Tensor, codes: Tensor) -> Tensor:
        """The canonical parts' probabilities, zero where a part is absent."""
        if self.architecture.fast:
            present = self._layout(codes).present
        else:
            present = ops.any(ops.not_equal(codes, 0), axis=-1)
        return fused_if_large(_probabilities, logits)(logits, present)

    def locate(self, parts: Tensor, codes: Tensor, training: bool = False) -> Tensor:
        """The localiser's transforms [B,K,3,4] for the spatial transformer."""
        if self.architecture.fast:
            return boxes.placing(self.localiser(self._layout(codes)), self.architecture.resolution)
        return self.localiser(parts, ops.sum(codes, axis=1), training=training)

    def place(self, parts: Tensor, transforms: Tensor) -> Tensor:
        """Resamples each canonical part to its place in the shape."""
        placed = self.transformer(
            ops.reshape(parts, (-1, *parts.shape[2:])), ops.reshape(transforms, (-1, 3, 4))
        )
        return ops.reshape(placed, (-1, *parts.shape[1:]))

    def labels(self, codes: Tensor, solve: bool = True, mend: bool = True) -> Tensor:
        """The uint8 labels [B,R,R,R].

        The fast preset moves parts until they line up and meet (`solve`: aligner.py, contacts.py), then joins
        what is still loose (`mend`: mending.py). The paper preset does neither.
        """
        a = self.architecture
        codes = ops.convert_to_tensor(codes)
        if not a.fast:
            placed = self(codes)
            return boxes.strongest_part(placed, boxes.union(placed) > 0.5)
        placed = self.fit_together(self.parts(self.decode(codes), codes), self._layout(codes), solve)[2]
        occupancy = boxes.union(placed)
        # Where parts overlap the anchor gives way, so that the smaller part stays whole.
        priority = [0.6 if part == a.anchor else 1 for part in range(a.parts)]
        filled = mending.mend(occupancy) if mend else occupancy > 0.5
        return boxes.strongest_part(placed, filled, priority)

    def fit_together(
        self, parts: Tensor, where: layout.Layout, solve: bool = True
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Fits stretched parts together, with the fast networks.

        Returns:
            Their boxes in the frame of the anchor's source, not rounded; their boxes on the grid, in which
            the new shape is centred; and the parts placed in those.
        """
        a = self.architecture
        free = self.localiser(where)
        own_sides = ops.maximum(ops.round(boxes.sides(where.boxes)), 1)
        # A part that is still with its own anchor is never aligned, and an untouched shape never changes.
        foreign = ops.cast(ops.max(ops.abs(self.localiser.change(where)), axis=-1) > 1e-2, "float32")
        foreign = foreign[..., None, None]
        unsettled = ops.cast(ops.logical_not(self.localiser.is_untouched(where)), "float32")
        touches = where.touches * where.present[..., None] * unsettled[:, None, None]
        # What rises above the anchor has no contact at its top, so nothing else keeps that from sinking.
        rise = ops.relu(free - _anchor_top(free, a.anchor)) * foreign * _TOP_FACE
        zero = ops.array(0, "int32")

        def align(step: Tensor, now: Tensor) -> tuple[Tensor, Tensor]:
            moves = self.aligner(boxes.refit(parts, own_sides, now), now, where.present)
            return step + 1, boxes.snap(now + moves * foreign, a.resolution)

        def settle(done: Tensor, free: Tensor, now: Tensor, scale: Tensor) -> tuple[Tensor, ...]:
            """Centres the shape and closes its gaps. The second time, it aligns the parts in between."""
            start, rescale = self.localiser.to_grid(now, where)
            now = ops.while_loop(lambda step, _: step < done * ALIGNMENTS, align, (zero, start))[1]
            now = contacts.close_gaps(parts, own_sides, now, touches, where.points, a.anchor)
            least = ops.floor(_anchor_top(now, a.anchor) + _KEPT_RISE * rise * scale * rescale)
            now = ops.where(rise > 0, ops.maximum(now, ops.minimum(least, a.resolution)), now)
            return done + 1, free + foreign * (now - start) / (scale * rescale), now, scale * rescale

        fitted, scale = self.localiser.to_grid(free, where)
        if solve:
            times = 2 * ops.cast(ops.any(unsettled > 0), "int32")
            _, free, fitted, _ = ops.while_loop(
                lambda done, *_: done < times, settle, (zero, free, fitted, scale)
            )
        return free, fitted, boxes.refit(parts, own_sides, fitted)

    def _layout(self, codes: Tensor) -> layout.Layout:
        return layout.unpack(codes, self.architecture.resolution)


def _anchor_top(all_boxes: Tensor, anchor: int) -> Tensor:
    """The anchor's high corner [B,1,1,3]."""
    return all_boxes[:, anchor : anchor + 1, 1:]


def _probabilities(logits: Tensor, present: Tensor) -> Tensor:
    # TensorFlow's sigmoid is four times as slow in bfloat16 as in float32, casts included.
    return ops.cast(boxes.per_part(present, ops.sigmoid(ops.cast(logits, "float32"))), logits.dtype)
