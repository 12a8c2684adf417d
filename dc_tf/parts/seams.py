"""Tidies the seams of a mix, where parts were shaped around other neighbours than they now have."""

import functools
import itertools

from keras import ops

from dc_tf.kernels import Tensor, bits, volumes

REACH = 2  # In voxels: the depth of a socket, the width of a crack, and how far a crack runs from a seam.
_WIDE_CRACK, _FILLET_RUN = 4, 3  # The last two, with fillets.

# For each axis and way along it: the voxels that lie up to 1, 2, ... places beyond a part.
Shadows = dict[tuple[int, int], list[Tensor]]


def without_sockets(words: Tensor, anchor: int) -> Tensor:
    """Parts [B,K,W,R,R] in which the anchor also has the notches that the others fill, as legs do a seat's.

    The anchor gives way where parts overlap, so its own shape is the same, and a mix has no holes there.
    """
    parts = list(ops.split(words, words.shape[1], axis=1))
    x, y, z = bits.lines(parts[anchor])
    flanked = ops.bitwise_or(
        ops.bitwise_and(x, ops.bitwise_or(y, z)), ops.bitwise_and(y, z)
    )  # So in its box.
    parts[anchor] = ops.bitwise_and(
        flanked, ops.bitwise_and(bits.union(parts), bits.within(parts[anchor], REACH))
    )
    return ops.concatenate(parts, axis=1)


def welded(labels: Tensor, parts: int, anchor: int, foreign: Tensor, fillets: Tensor | None = None) -> Tensor:
    """Labels [B,R,R,R] with the narrow cracks between two parts filled, near where parts already touch.

    A crack goes to the later part of the two, and stays open unless that is `foreign` [B,K]. Shapes with
    `fillets` [B] also fill wider cracks and a joint's corners, within that part's box or else the anchor's.
    """
    if not (others := [part for part in range(parts) if part != anchor]):
        return labels
    words = ops.split(bits.pack(volumes.split_labels(labels, parts)), parts, axis=1)
    *before, filled = itertools.accumulate((words[part] for part in [anchor, *others]), ops.bitwise_or)
    own, earlier = ops.concatenate([words[part] for part in others], axis=1), ops.concatenate(before, axis=1)
    ours, theirs = (_shadows(side, REACH if fillets is None else _WIDE_CRACK) for side in (own, earlier))

    def cracks(width: int) -> Tensor:
        return bits.union(
            ops.bitwise_and(ours[axis, step][deep], theirs[axis, -step][width - 1 - deep])
            for axis, step in ours
            for deep in range(width)
        )

    def merged(words: Tensor) -> Tensor:
        return bits.union(ops.split(words, len(others), axis=1))

    touching = (
        ops.bitwise_and(a, bits.union(b[way][0] for way in b)) for a, b in ((own, theirs), (earlier, ours))
    )
    near = bits.within(merged(bits.union(touching)), REACH)
    wanted = -ops.cast(ops.take(foreign, others, axis=1), own.dtype)[..., None, None, None]
    vacant = ops.bitwise_and(wanted, ops.bitwise_invert(filled))
    new = functools.reduce(ops.bitwise_and, (cracks(REACH), near, vacant))
    if fillets is not None:
        vacant *= ops.cast(ops.reshape(fillets, (-1, 1, 1, 1, 1)), own.dtype)
        gaps = ops.bitwise_or(cracks(_WIDE_CRACK), _corners(ours, theirs))
        gaps = functools.reduce(ops.bitwise_and, (gaps, bits.within(near, _FILLET_RUN - REACH), vacant))
        new = ops.bitwise_or(new, ops.bitwise_and(gaps, _box(own)))
        rest = ops.bitwise_and(merged(gaps), ops.bitwise_invert(merged(new)))
        new = ops.concatenate([new, ops.bitwise_and(rest, _box(words[anchor]))], axis=1)
    owners = [*others, anchor][: new.shape[1]]
    numbered = (
        mask * (part + 1) for part, mask in zip(owners, volumes.each_part(bits.unpack(new)), strict=True)
    )
    return labels + ops.cast(functools.reduce(ops.maximum, numbered), labels.dtype)


def _shadows(words: Tensor, length: int) -> Shadows:
    shadows = {}
    for way in itertools.product(range(3), (1, -1)):
        shadows[way] = [bits.moved(words, *way)]
        while len(shadows[way]) < length:
            shadows[way].append(ops.bitwise_or(shadows[way][0], bits.moved(shadows[way][-1], *way)))
    return shadows


def _corners(*sides: Shadows) -> Tensor:
    """What lies beside one part along an axis, and within two voxels of the other along another."""
    lines = [
        [[ops.bitwise_or(side[axis, 1][deep], side[axis, -1][deep]) for axis in range(3)] for deep in (0, 1)]
        for side in sides
    ]
    return bits.union(
        ops.bitwise_and(beside[axis], ops.bitwise_or(close[axis - 1], close[axis - 2]))
        for (beside, _), (_, close) in itertools.permutations(lines)
        for axis in range(3)
    )


def _box(words: Tensor) -> Tensor:
    """The voxels whose slice along each axis holds some of a part: its box, less any gap right through it."""
    x, y, _ = bits.lines(words)
    return functools.reduce(ops.bitwise_and, (*bits.lines(x)[1:], bits.lines(y)[2]))
