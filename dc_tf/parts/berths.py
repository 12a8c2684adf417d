"""Where the anchor had each of the other parts, for a new part that would otherwise miss it.

The localiser keeps a part on the side of the anchor where it was: a table lamp's shade on top of the stem.
A hanging lamp's stem wants it underneath, and a desk lamp's out in front. The anchor has no contacts of its
own, so its layout holds the others' boxes in their place, two corners each.
"""

import numpy as np
from keras import ops

from dc_tf.kernels import Tensor
from dc_tf.parts import contacts
from dc_tf.parts.boxes import sides
from dc_tf.parts.layout import Layout

MOST = contacts.COUNT // 2  # Parts that get a berth.


def remembered(where: Layout, anchor: int, size: int) -> Layout:
    """The layout of whole shapes, with the berths in it."""
    parts = where.present.shape[1]
    count, is_anchor = min(parts, MOST), (np.arange(parts) == anchor).astype("float32")[:, None]
    rest = [(0, 0), (0, 0), (0, 2 * (MOST - count))]
    has = ops.pad(ops.expand_dims(ops.repeat(where.anchored[:, :count], 2, axis=1), 1), rest)
    corners = ops.pad(ops.reshape(where.boxes[:, :count] / size, (-1, 1, 2 * count, 3)), [*rest, (0, 0)])
    return where._replace(
        touches=where.touches + is_anchor * has,
        points=where.points + is_anchor[..., None] * (corners - where.points),
    )


def berthed(free: Tensor, where: Layout, anchor: int, size: int) -> Tensor:
    """The localiser's boxes [B,K,2,3]. One that is clear of its berth moves into it, at its own size."""
    parts = where.present.shape[1]
    slots = np.arange(parts).clip(max=MOST - 1)
    has = ops.take(where.touches[:, anchor], 2 * slots, axis=1) * (np.arange(parts) < MOST).astype("float32")
    berths = ops.take(ops.reshape(where.points[:, anchor] * size, (-1, MOST, 2, 3)), slots, axis=1)
    shared = ops.minimum(free[:, :, 1], berths[:, :, 1]) - ops.maximum(free[:, :, 0], berths[:, :, 0])
    misses = ops.min(shared, axis=-1) * has * where.present < -0.5

    # Beyond an end of the anchor it keeps the berth's nearer face, and else the berth's middle.
    middles, hub = ops.mean(berths, axis=2), where.boxes[:, anchor : anchor + 1]
    side = ops.cast(middles > hub[:, :, 1], "float32") - ops.cast(middles < hub[:, :, 0], "float32")
    middles += side * (sides(where.boxes) - sides(berths)) / 2
    moved = where.boxes + ops.expand_dims(middles - ops.mean(where.boxes, axis=2), 2)
    return ops.where(misses[..., None, None], moved, free)
