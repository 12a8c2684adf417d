"""Tidies the seams of a mix, where parts were shaped around other neighbours than they now have."""

import functools
import itertools

from keras import ops

from dc_tf.kernels import Tensor, bits, volumes

REACH = 2  # In voxels: the depth of a socket, the width of a crack, and how far a crack runs from a seam.


def without_sockets(masks: Tensor, anchor: int) -> Tensor:
    """Parts [B,K,R,R,R] in which the anchor also has the notches that the others fill, as legs do a seat's.

    The anchor gives way where parts overlap, so its own shape is the same, and a mix has no holes there.
    """
    parts, words = ops.unstack(masks, axis=1), ops.split(bits.pack(masks), masks.shape[1], axis=1)
    x, y, z = bits.lines(words[anchor])
    flanked = ops.bitwise_or(
        ops.bitwise_and(x, ops.bitwise_or(y, z)), ops.bitwise_and(y, z)
    )  # So in its box.
    near = ops.bitwise_and(bits.union(words), bits.within(words[anchor], REACH))
    parts[anchor] = ops.cast(ops.squeeze(bits.unpack(ops.bitwise_and(flanked, near)), 1), masks.dtype)
    return ops.stack(parts, axis=1)


def welded(labels: Tensor, parts: int, anchor: int) -> Tensor:
    """Labels [B,R,R,R] with the narrow cracks between two parts filled, near where parts already touch.

    A crack goes to the later part of the two, and never to the anchor.
    """
    if not (others := [part for part in range(parts) if part != anchor]):
        return labels
    words = ops.split(bits.pack(volumes.split_labels(labels, parts)), parts, axis=1)
    *before, filled = itertools.accumulate((words[part] for part in [anchor, *others]), ops.bitwise_or)
    pair = ops.concatenate([words[part] for part in others], axis=1), ops.concatenate(before, axis=1)

    def steps(words: Tensor, axis: int, step: int) -> list[Tensor]:
        """The words, moved by 0 to REACH places."""
        each = [words]
        for _ in range(REACH):
            each.append(bits.moved(each[-1], axis, step))
        return each

    seams, cracks = [], []
    for axis, (first, second) in itertools.product(range(3), itertools.permutations(pair)):
        ups, downs = steps(first, axis, 1), steps(second, axis, -1)
        seams += [ops.bitwise_and(ups[0], downs[1]), ops.bitwise_and(ups[1], downs[0])]
        for up in range(1, REACH + 1):
            cracks.append(ops.bitwise_and(ups[up], bits.union(downs[1 : REACH + 2 - up])))
    near = bits.within(bits.union(ops.split(bits.union(seams), len(others), axis=1)), REACH)
    new = bits.unpack(ops.bitwise_and(bits.union(cracks), ops.bitwise_and(near, ops.bitwise_invert(filled))))
    numbered = (mask * (part + 1) for part, mask in zip(others, volumes.each_part(new), strict=True))
    return labels + ops.cast(functools.reduce(ops.maximum, numbered), labels.dtype)
