"""The codes of shapes on the way between two others, whose parts morph.

A weighted mean of two codes would cross-fade. So each part is decoded, morphed on its voxels and encoded
again, and only its layout is the mean.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from dc_tf.geometry.morphing import Morph
from dc_tf.geometry.parts import box_of, resized
from dc_tf.parts import layout

_LOOSENESS = 0.2  # Of a box's way from the voxel faces that it keeps. The composer fits only loose boxes.
_SMALLEST = 1.5  # In voxels. A part that only one shape has is gone once it is shorter.


def blended(
    network: Any, run: Callable[..., Any], starts: np.ndarray, ends: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Codes [B,S,K,n] at shares [B,S] of the way from codes [B,K,n] to others. `run` is `PartModel.run`."""
    pairs, size = np.stack([starts, ends], axis=1), network.resolution
    parts, where = run(network.composer.own_parts, pairs.reshape(-1, *pairs.shape[2:]))
    parts, where = _by_pair(parts), layout.Layout(*map(_by_pair, where))
    codes = starts[:, None] + shares[..., None, None] * (ends - starts)[:, None]
    codes[shares == 1] = ends[np.nonzero(shares == 1)[0]]

    masks = np.zeros((*codes.shape[:3], size, size, size), bool)
    for pair, part in np.argwhere((starts != ends).any(axis=2)):
        drawn = [end for end in (0, 1) if parts[pair, end, part].any()]
        cropped = [(mask := parts[pair, end, part])[*map(slice, *box_of(mask))] for end in drawn]
        touches = (where.touches[pair, :, part] > 0) & (part != network.anchor)
        holds = [where.points[pair, end, part][touches[end]] for end in drawn]
        boxes = where.boxes[pair, :, part]
        morph = Morph(cropped, holds) if len(drawn) == 2 else None
        for step in np.flatnonzero((shares[pair] > 0) & (shares[pair] < 1) & bool(drawn)):
            code, share = codes[pair, step, part], float(shares[pair, step])
            if morph:
                box = _loosely_snapped(boxes[0] + share * (boxes[1] - boxes[0]), size)
                mask = morph.at(share, _sides(box))
            elif (shrunk := _shrunk(boxes[drawn[0]], holds[0], abs(1 - drawn[0] - share), size)) is not None:
                code[:], box = pairs[pair, drawn[0], part], _loosely_snapped(shrunk, size)
                mask = resized(cropped[0], _sides(box))
            else:
                code[:] = 0
                continue
            masks[pair, step, part][*map(slice, mask.shape)] = mask
            layout.box_in(code, part, len(starts[0]))[:] = box.ravel() / size

    is_new = masks.max(axis=(3, 4, 5))
    if (rows := is_new.any(axis=2)).any():
        encoded = run(network.decomposer.encode_apart, masks[rows])
        codes[is_new, : network.geometry_size] = encoded[is_new[rows], : network.geometry_size]
    return codes


def _by_pair(values: np.ndarray) -> np.ndarray:
    return values.reshape(-1, 2, *values.shape[1:])


def _sides(box: np.ndarray) -> np.ndarray:
    return np.rint(box[1] - box[0]).astype(int)


def _loosely_snapped(box: np.ndarray, size: int) -> np.ndarray:
    """A box [2, 3] moved most of the way to voxel faces, alike on both sides of the grid's middle."""
    low, high = np.rint(box + 1e-3 * np.sign(box - size / 2))
    low = low.clip(0, size - 1)
    snapped = np.stack([low, high.clip(low + 1, size)])
    return snapped + _LOOSENESS * (box - snapped).clip(-0.5, 0.5)


def _shrunk(box: np.ndarray, holds: np.ndarray, share: float, size: int) -> np.ndarray | None:
    """The box of a part that sinks into its neighbours, along the axis on which it stands out most."""
    root = np.median(holds, axis=0) if len(holds) else np.full(3, 0.5)
    is_centred = abs(box[:, 0].sum() - size) < 3  # Such as a pair of arms, which must not go to one side.
    reach = np.abs(root - 0.5) * (box[1] - box[0])
    axis = int(reach[1:].argmax() + 1 if is_centred else reach.argmax())
    low, high = box[:, axis]
    if share < 0.5 and share * (high - low) < _SMALLEST:
        return None
    shrunk, fixed = box.copy(), low + root[axis] * (high - low)
    shrunk[:, axis] = fixed + share * (box[:, axis] - fixed)
    return shrunk
