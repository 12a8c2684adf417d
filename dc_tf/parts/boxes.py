"""Parts and their boxes.

Parts are volumes [B,K,R,R,R]. A box [B,K,2,3] is a low and a high corner, in voxels from the grid's corner,
so voxel i spans [i, i + 1]. An absent part's box is the whole grid.
"""

import numpy as np
from keras import ops

from dc_tf import hardware
from dc_tf.kernels import Tensor
from dc_tf.kernels.gradients import gathered, with_gradient
from dc_tf.kernels.resampling import multiply_axes

_KEPT_LENGTH = 1.5  # In voxels.


def enclosing_box(boxes: Tensor, present: Tensor) -> Tensor:
    """The box [B,1,2,3] around the present parts."""
    far = (1 - present[..., None]) * 1e3
    low, high = ops.min(boxes[:, :, 0] + far, axis=1), ops.max(boxes[:, :, 1] - far, axis=1)
    return ops.stack([low, high], axis=1)[:, None]


def corner(boxes: Tensor) -> Tensor:
    """Boxes [...,2,3] -> their low corners [...,3].

    Never index and add an axis in one slice: on a stacked tensor, TensorFlow's optimiser drops the new axis.
    """
    return boxes[..., 0, :]


def sides(boxes: Tensor) -> Tensor:
    """Boxes [...,2,3] -> their side lengths [...,3]."""
    return boxes[..., 1, :] - boxes[..., 0, :]


def cubes_around(boxes: Tensor) -> Tensor:
    """The smallest cubes with the boxes' centres that hold them. The paper scales a part by its cube."""
    half = ops.max(sides(boxes), axis=-1)[..., None, None] * np.array([[-0.5], [0.5]], "float32")
    return ops.mean(boxes, axis=-2, keepdims=True) + half


def carried(boxes: Tensor, old: Tensor, new: Tensor) -> Tensor:
    """Boxes [B,K,2,3], moved and scaled as the boxes `old` are when they become `new`."""
    return new[:, :, :1] + (boxes - old[:, :, :1]) * (sides(new) / sides(old))[:, :, None]


def snap(boxes: Tensor, size: int) -> Tensor:
    """Moves boxes' faces to the nearest voxel faces in the grid, at least one voxel apart."""
    low = ops.clip(ops.round(boxes[..., 0, :]), 0, size - 1)
    high = ops.minimum(ops.maximum(ops.round(boxes[..., 1, :]), low + 1), size)
    return ops.stack([low, high], axis=-2)


def centred(boxes: Tensor, anchor: int) -> Tensor:
    """Boxes on voxel faces, with those that are all but in line with the anchor across X exactly so."""
    hub = boxes[:, anchor : anchor + 1]
    wider = ops.expand_dims(ops.trunc((sides(boxes) - sides(hub)) / 2), 2) * np.array([[-1], [1]], "float32")
    is_near = ops.abs(ops.mean(boxes - hub, axis=2, keepdims=True)) < np.array([1.1, 0, 0], "float32")
    return ops.where(is_near, hub + wider, boxes)


def spanning(boxes: Tensor, present: Tensor, size: int) -> Tensor:
    """A shape's boxes, scaled and centred as a real shape is in its grid, with their faces on the voxels'."""
    whole = enclosing_box(boxes, present)
    old = ops.maximum(sides(whole), 1)[:, :, None]
    new = 2 * ops.ceil(old * size / ops.max(old, axis=-1, keepdims=True) / 2 - 0.25)
    return snap((boxes - ops.mean(whole, axis=2, keepdims=True)) * (new / old + 1e-4) + size / 2, size)


def keep_lengths(boxes: Tensor, lengths: Tensor) -> Tensor:
    """Gives a side that is near its old length exactly that: moving a part loses nothing, resizing does."""
    excess = sides(boxes) - lengths
    excess = ops.where(ops.abs(excess) < _KEPT_LENGTH, excess, 0)[..., None, :]
    # The nudge makes two faces that lie half-way between voxel faces round the same way.
    return boxes + excess * np.array([[0.5], [-0.5]], "float32") + 1e-3


def cropping(boxes: Tensor, size: int) -> Tensor:
    """The spatial transformer's transforms [B,K,3,4] that stretch each box to the whole grid."""
    return _axis_aligned(sides(boxes) / size, ops.mean(boxes, axis=-2) / size - 0.5)


def placing(boxes: Tensor, size: int) -> Tensor:
    """The inverse of `cropping`: the transforms that shrink the whole grid into each box."""
    scale = size / ops.maximum(sides(boxes), 0.5)
    return _axis_aligned(scale, (0.5 - ops.mean(boxes, axis=-2) / size) * scale)


def placed_boxes(transforms: Tensor, size: int) -> Tensor:
    """The inverse of `placing`. It ignores rotation and shear."""
    scale = ops.maximum(ops.sum(transforms[..., :3] * np.eye(3, dtype="float32"), axis=-1), 1e-2)
    return ops.stack([((end - transforms[..., 3]) / scale + 0.5) * size for end in (-0.5, 0.5)], axis=-2)


def _axis_aligned(scale: Tensor, shift: Tensor) -> Tensor:
    return ops.concatenate([scale[..., None] * np.eye(3, dtype="float32"), shift[..., None]], axis=-1)


def stretch(parts: Tensor, boxes: Tensor) -> Tensor:
    """The fast preset's canonical parts: each box stretched to the whole grid, by repeating its slices.

    Unlike trilinear resampling this loses nothing: `refit` to the same box gives the part back exactly.
    """
    size, integers = parts.shape[-1], hardware.integers()
    copied = copied_slices(boxes, size)

    def stretched(parts: Tensor) -> Tensor:
        """Along X and Y it copies whole rows, in a third of the time of two matrix products."""
        x, y, z = ops.unstack(ops.reshape(copied, (-1, 3, size)), axis=1)
        planes = x + size * ops.expand_dims(ops.arange(ops.shape(x)[0], dtype=integers), 1)
        rows = gathered(ops.reshape(parts, (-1, size)), size * planes[..., None] + ops.expand_dims(y, 1))
        along_z = ops.cast(
            ops.equal(np.arange(size, dtype=integers)[:, None], ops.expand_dims(z, 1)), parts.dtype
        )
        return ops.reshape(
            ops.matmul(ops.reshape(rows, (-1, size**2, size)), along_z), (-1, *parts.shape[1:])
        )

    def summed(upstream: Tensor, _: Tensor) -> Tensor:
        return _apply(upstream, ops.equal(copied[..., None], np.arange(size, dtype=integers)))

    return with_gradient(stretched, summed, parts)


def copied_slices(boxes: Tensor, size: int) -> Tensor:
    """Which slice of the grid each cell of a stretched part copies along each axis [B,K,3,R]."""
    return ops.cast(corner(boxes)[..., None] + _slice_of_cell(sides(boxes), size), hardware.integers())


def refit(parts: Tensor, own_sides: Tensor, boxes: Tensor, evenly: bool = False) -> Tensor:
    """Puts stretched parts into boxes on the voxel faces, so that what touched within a part still touches.

    Each slice that a part had in its own box, whose sides are `own_sides` [B,K,3], is the mean of the cells
    it was stretched to. It goes to every target slice whose centre it covers, or else to the one it lands in.
    Slices that land together add up, to more than 1. `evenly` settles ties alike in both halves of a box, so
    that a symmetric part stays so.
    """
    size = parts.shape[-1]
    slices = _slice_of_cell(own_sides, size)[..., None]
    old, new = own_sides[..., None, None], sides(boxes)[..., None, None]
    cells = ops.ceil((slices + 1) * size / old - 0.5) - ops.ceil(slices * size / old - 0.5)
    targets = np.arange(size, dtype="float32") - corner(boxes)[..., None, None]

    def carried(indices: Tensor, before: Tensor, after: Tensor) -> Tensor:
        places = (indices + 0.5) * after / before
        return ops.floor(places + 1e-3 * ops.sign(places - after / 2) if evenly else places)

    covers, lands = (
        ops.equal(carried(targets, new, old), slices),
        ops.equal(carried(slices, old, new), targets),
    )
    return _apply(parts, ops.cast(ops.logical_or(covers, lands), "float32") * (1 / ops.maximum(cells, 1)))


def _slice_of_cell(box_sides: Tensor, size: int) -> Tensor:
    """Which slice of its box each cell of a stretched part copies: [B,K,3] -> [B,K,3,R]."""
    return ops.floor(box_sides[..., None] * ((np.arange(size, dtype="float32") + 0.5) / size))


def _apply(parts: Tensor, matrices: Tensor) -> Tensor:
    """Applies matrices [B,K,3,in,out] along the three axes of each part."""
    size = parts.shape[-1]
    matrices = ops.unstack(ops.reshape(ops.cast(matrices, parts.dtype), (-1, 3, size, size)), axis=1)
    moved = multiply_axes(ops.reshape(parts, (-1, size, size, size)), matrices)
    return ops.reshape(moved, (-1, *parts.shape[1:]))
