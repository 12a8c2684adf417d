"""Our Composer, which places parts by their boxes and contacts."""

import functools
from typing import Any

import keras
import numpy as np
from keras import ops

from dc_tf.kernels import Tensor, sparse, volumes
from dc_tf.paper.transformer import SpatialTransformer3D
from dc_tf.parts import berths, boxes, contacts, fast_networks, layout, mending, seams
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
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        a = self.architecture
        with self.building((a.parts, a.code_size)):
            self.part_decoder = fast_networks.FastPartDecoder(
                a.parts, a.resolution, a.width, a.code_channels, a.slim, a.dense_codec
            )
            self.localiser = fast_networks.BoxLocaliser(a.parts, a.resolution, a.anchor)
            self.aligner = Aligner(a.parts, a.resolution, fast_networks.part_width(a.width), a.anchor)
            self.transformer = SpatialTransformer3D(axis_aligned=True)

    def call(self, codes: Tensor, training: bool = False) -> Tensor:
        parts = self.canonical(self.decode(codes, training), codes)
        return self.place(parts, self.locate(codes))

    def decode(self, codes: Tensor, training: bool = False, folded: bool = False) -> Tensor:
        """The logits [B,K,R,R,R] of the canonical parts, each from its own code alone."""
        logits = self.part_decoder(
            ops.reshape(codes, (-1, codes.shape[-1])), training=training, folded=folded
        )
        return ops.reshape(logits, (-1, self.architecture.parts, *logits.shape[1:]))

    def canonical(self, logits: Tensor, codes: Tensor) -> Tensor:
        """The canonical parts' probabilities, zero where a part is absent."""
        return volumes.probabilities(logits, self._layout(codes).present)

    def stretched_parts(self, codes: Tensor) -> Tensor:
        """`canonical` of `decode`, with no gradient and no work for an absent part."""
        return sparse.of_present(self.part_decoder.chances, self._layout(codes).present, codes)

    def locate(self, codes: Tensor) -> Tensor:
        """The localiser's transforms [B,K,3,4] for the spatial transformer."""
        return boxes.placing(self.localiser(self._layout(codes)), self.architecture.resolution)

    def centred_parts(self, codes: Tensor) -> Tensor:
        """The decoded parts with their own proportions again, as the paper's canonical parts have them."""
        size, sides = self.architecture.resolution, ops.maximum(boxes.sides(self._layout(codes).boxes), 1)
        half = (sides / ops.max(sides, axis=-1, keepdims=True))[:, :, None] * np.array(
            [[-0.5], [0.5]], "float32"
        )
        return self.place(self.stretched_parts(codes), boxes.placing((half + 0.5) * size, size)) > 0.5

    def own_parts(self, codes: Tensor) -> tuple[Tensor, layout.Layout]:
        """The decoded parts as bool [B,K,R,R,R], at their own sizes in the grid's corner, and the layout."""
        sides = _own_sides(where := self._layout(codes))
        return boxes.refit(
            self.stretched_parts(codes), sides, ops.stack([0 * sides, sides], axis=2)
        ) > 0.5, where

    def place(self, parts: Tensor, transforms: Tensor) -> Tensor:
        """Resamples each canonical part to its place in the shape."""
        placed = self.transformer(
            ops.reshape(parts, (-1, *parts.shape[2:])), ops.reshape(transforms, (-1, 3, 4))
        )
        return ops.reshape(placed, (-1, *parts.shape[1:]))

    def labels(self, codes: Tensor, solve: bool = True, mend: bool = True) -> Tensor:
        """The uint8 labels [B,R,R,R] of `draw`."""
        return self.draw(codes, solve, mend)[0]

    def draw(self, codes: Tensor, solve: bool = True, mend: bool = True) -> tuple[Tensor, Tensor]:
        """The uint8 labels [B,R,R,R], and the probability that each voxel is filled.

        It moves parts until they line up and meet (`solve`: aligner.py, contacts.py), then joins
        what is still loose (`mend`: mending.py, seams.py).
        """
        a = self.architecture
        codes = ops.convert_to_tensor(codes)
        where = self._layout(codes)
        placed = self.fit_together(self.stretched_parts(codes), where, solve)[2]
        placed = [ops.minimum(part, 1) for part in volumes.each_part(placed)]
        occupancy = ops.minimum(functools.reduce(ops.add, placed), 1)
        # Where parts overlap the anchor gives way, so that the smaller part stays whole. A strut is its own.
        placed[a.anchor] = 0.6 * placed[a.anchor] + 1e-4
        if not (mend and a.tidy):
            return volumes.strongest_part(
                placed, mending.mend(occupancy) if mend else occupancy > 0.5
            ), occupancy
        foreign = self._is_foreign(where)
        found = volumes.strongest_part(placed, mending.mend(occupancy, ops.any(foreign, axis=1)))

        def welded() -> Tensor:
            hub = where.boxes[:, a.anchor]  # Between voxels in a morph, whose joints should not swell.
            fillets = ops.max(ops.abs(hub - ops.round(hub)), axis=(1, 2)) < 1e-2 if a.fillets else None
            return seams.welded(found, a.parts, a.anchor, foreign, fillets)

        return ops.cond(ops.any(foreign), welded, lambda: found), occupancy

    def fit_together(
        self, parts: Tensor, where: layout.Layout, solve: bool = True
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Fits stretched parts together.

        Returns:
            Their boxes in the frame of the anchor's source, not rounded; their boxes on the grid, in which
            the new shape is centred; and the parts placed in those.
        """
        a = self.architecture
        free = self.localiser(where)
        if a.tidy:
            free = berths.berthed(free, where, a.anchor, a.resolution)
        own_sides = _own_sides(where)
        # A part that is still with its own anchor is never aligned, and an untouched shape never changes.
        # One that has only begun to blend is aligned only a little, so that it does not jump.
        change = ops.max(ops.abs(self.localiser.change(where)), axis=-1)
        foreign = ops.where(change > 1e-2, ops.minimum(1.02 * change, 1), 0)[..., None, None]
        unsettled = ops.cast(ops.logical_not(self.localiser.is_untouched(where)), "float32")
        touches = where.touches * where.present[..., None] * unsettled[:, None, None]
        touches *= (np.arange(a.parts) != a.anchor).astype("float32")[:, None]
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
        if a.tidy:
            framed = boxes.spanning(boxes.centred(fitted, a.anchor), where.present, a.resolution)
            fitted = ops.where(ops.any(self._is_foreign(where), axis=1)[:, None, None, None], framed, fitted)
        return free, fitted, boxes.refit(parts, own_sides, fitted, a.tidy)

    def _is_foreign(self, where: layout.Layout) -> Tensor:
        """Whether each part [B,K] knew an anchor a voxel or more unlike the one that it now has."""
        return ops.max(ops.abs(self.localiser.change(where)), axis=2) > 0.9

    def _layout(self, codes: Tensor) -> layout.Layout:
        return layout.unpack(codes, self.architecture.resolution)


def _own_sides(where: layout.Layout) -> Tensor:
    return ops.maximum(ops.round(boxes.sides(where.boxes)), 1)


def _anchor_top(all_boxes: Tensor, anchor: int) -> Tensor:
    """The anchor's high corner [B,1,1,3]."""
    return all_boxes[:, anchor : anchor + 1, 1:]
