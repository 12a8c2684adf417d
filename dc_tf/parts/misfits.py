"""Lessons for the fast localiser: a shape's parts as they would be in shapes of other proportions.

Real mixes have no right answer. These do: each part comes from a differently stretched copy of one shape,
and belongs back in its own box.
"""

from keras import ops

from dc_tf.kernels import Tensor
from dc_tf.parts import layout
from dc_tf.parts.boxes import sides

NOISE_SIZE = 8
_ANCHOR_SPREAD = (0.15, 0.5, 0.15)  # Of the log of the anchor's scale on each axis. Thickness varies most.
_HEIGHT_SPREAD = 0.4  # The same for the way from the floor up to the anchor.
_SIZE_SPREAD = 0.1  # The same for the whole copy.
_SHIFT_SPREAD = (0.01, 0.08, 0.05)  # In sides of the grid.


def misfit(boxes: Tensor, present: Tensor, noise: Tensor, anchor: int, size: int) -> layout.Layout:
    """The layout of true boxes [B,K,2,3] in copies stretched by standard normal noise [B,K,NOISE_SIZE]."""
    others = 1 - ops.one_hot(anchor, present.shape[1])
    noise = noise[:, :, None] * others[:, None, None]  # The anchor's copy is the shape itself.
    context = layout.context_of(boxes, present, anchor)
    low, high = context[:, :, None, :3], context[:, :, None, 3:6]
    whole = _SIZE_SPREAD * noise[..., 6:7]
    inside = ops.exp(whole + noise[..., :3] * ops.array(_ANCHOR_SPREAD))
    below = ops.exp(whole + noise[..., 7:8] * ops.array([0, _HEIGHT_SPREAD, 0]))
    centre = (low + high) / 2

    def stretched(points: Tensor) -> Tensor:
        within = (ops.minimum(ops.maximum(points, low), high) - centre) * inside
        beyond = ops.minimum(points - low, 0) * below + ops.maximum(points - high, 0) * ops.exp(whole)
        return centre + within + beyond + noise[..., 3:6] * ops.array(_SHIFT_SPREAD) * size

    anchor_box = stretched(boxes[:, anchor : anchor + 1])
    floor = stretched(context[:, :, None, 6:])[:, :, 0, 1:2]
    known = ops.concatenate([ops.reshape(anchor_box, (-1, present.shape[1], 6)), floor], axis=-1)
    no_contacts = ops.zeros_like(sides(boxes))
    anchored = present * present[:, anchor : anchor + 1]
    return layout.Layout(present, stretched(boxes), anchored, known, no_contacts[..., 0], no_contacts)
