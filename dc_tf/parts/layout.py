"""Where a part sat in the shape it came from: the half of a fast code that is not its geometry.

One part, the anchor, is the one that the others attach to (a chair's seat, an airplane's body). Each part
remembers its own box, the anchor's box, the floor, and where it touched its neighbours. All of these are
stored multiplied by their presence, so that a zero code is an absent part, and a blend of a present part
with an absent one keeps its place.
"""

import math
from typing import NamedTuple

import numpy as np
from keras import ops

from dc_tf.kernels import Tensor, bits
from dc_tf.kernels.volumes import boxes_around
from dc_tf.parts import contacts
from dc_tf.parts.boxes import enclosing_box, sides

# Each group is stored as its weight, then its values times that weight: (how many, values each).
_GROUPS = ((1, 6), (1, 7), (contacts.COUNT, 3))
SIZE = sum(count * (1 + width) for count, width in _GROUPS)
BOXES = 15  # The first two groups, which are all but the contacts.


class Layout(NamedTuple):
    """Positions are in voxels. Everything is float32, with leading axes [B,K]."""

    present: Tensor  # 0 or 1.
    boxes: Tensor  # [2,3]
    anchored: Tensor  # 1 if the part is present and its source had the anchor.
    context: Tensor  # [7]: the source's anchor box, flattened, and the height of its floor.
    touches: Tensor  # [contacts.COUNT]: 1 for each contact that the part had.
    points: Tensor  # [contacts.COUNT,3]: where, as shares of the part's box.


def context_of(boxes: Tensor, present: Tensor, anchor: int) -> Tensor:
    """The context [B,1,7] that all parts of a shape share."""
    floor = enclosing_box(boxes, present)[:, :, 0, 1:2]
    return ops.concatenate([ops.reshape(boxes[:, anchor], (-1, 1, 6)), floor], axis=-1)


def measure(words: Tensor, anchor: int) -> Layout:
    """The layout of parts [B,K,W,R,R], from `bits.pack`."""
    boxes, present = boxes_around(bits.slices(words))
    context = context_of(boxes, present, anchor) * ops.ones_like(present)[..., None]
    touches, voxels = contacts.find(words, anchor)
    points = (voxels + 0.5 - boxes[:, :, :1]) / sides(boxes)[:, :, None]
    return Layout(present, boxes, present * present[:, anchor : anchor + 1], context, touches, points)


def pack(layout: Layout, size: int) -> Tensor:
    """A layout as numbers [B,K*SIZE] of about unit size, one part after another."""
    parts = layout.present.shape[1]
    groups = [
        (layout.present, layout.boxes / size),
        (layout.anchored, layout.context / size),
        (layout.touches, layout.points),
    ]
    packed = []
    for (count, width), (weight, values) in zip(_GROUPS, groups, strict=True):
        weight = ops.reshape(weight, (-1, parts, count, 1))
        group = ops.concatenate([weight, weight * ops.reshape(values, (-1, parts, count, width))], axis=-1)
        packed.append(ops.reshape(group, (-1, parts, math.prod(group.shape[2:]))))
    return ops.reshape(ops.concatenate(packed, axis=-1), (-1, parts * SIZE))


def box_in(code: np.ndarray, part: int, parts: int) -> np.ndarray:
    """A view of the six numbers of a present part's code [n] that are its box, as shares of the grid."""
    return code[(part - parts) * SIZE + 1 :][:6]


def unpack(codes: Tensor, size: int) -> Layout:
    """The layout at the end of fast codes [B,K,n], which may be blends."""
    parts, start = codes.shape[1], 0
    own = ops.sum(ops.reshape(codes[..., -parts * SIZE :], (-1, parts, parts, SIZE)), axis=2)
    fields = []
    for count, width in _GROUPS:
        group = ops.reshape(own[..., start : start + count * (1 + width)], (-1, parts, count, 1 + width))
        start += count * (1 + width)
        weight = group[..., 0]
        fields += [ops.cast(weight >= 0.5, "float32"), group[..., 1:] / ops.maximum(weight, 0.5)[..., None]]
    present, boxes, anchored, context, touches, points = fields
    boxes = ops.reshape(boxes * size, (-1, parts, 2, 3))
    return Layout(present[..., 0], boxes, anchored[..., 0], context[:, :, 0] * size, touches, points)
