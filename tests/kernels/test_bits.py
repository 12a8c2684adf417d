"""Grids held as bits, and the contacts found with them, against plain NumPy."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

from dc_tf.kernels import bits
from dc_tf.parts import contacts


def random_masks(size, share, parts=3):
    return np.random.default_rng(size).random((1, parts, size, size, size)) < share


@pytest.mark.parametrize(("size", "width"), [(16, 16), (32, 32), (64, 32)])
def test_words_grow_and_end_as_their_voxels_do(size, width):
    masks = random_masks(size, 0.03)
    masks[0, 0, :, 1, 1], masks[0, 0, :-1, 2, 2] = True, True
    words = bits.pack(masks.astype("float32"), width)
    np.testing.assert_array_equal(bits.unpack(words), masks)
    np.testing.assert_array_equal(
        bits.unpack(bits.grown(words))[0], list(map(ndimage.binary_dilation, masks[0]))
    )
    ramp = np.arange(1, size + 1)[:, None, None]
    np.testing.assert_array_equal(bits.ends(words), [(masks * way).max(axis=2) for way in (ramp, ramp[::-1])])


@pytest.mark.parametrize(("size", "anchor"), [(16, 0), (32, 2), (64, 1)])
def test_contacts_are_the_farthest_touching_voxels(size, anchor):
    masks = random_masks(size, 0.02, parts=4)
    masks[0, 3] = False
    touches, voxels = (
        np.array(found)[0] for found in contacts.find(bits.pack(masks.astype("float32")), anchor)
    )
    assert not touches[[anchor, 3]].any()
    diagonals = np.array(list(itertools.product((10, -10), (9, -9), (10, -10))))
    for part in {0, 1, 2} - {anchor}:
        for half, neighbour in enumerate((anchor, 3 - anchor - part)):
            touching = masks[0, part] & ndimage.binary_dilation(masks[0, neighbour])
            found = voxels[part, 8 * half : 8 * half + 8].astype(int)
            assert touches[part].all() and touching[tuple(found.T)].all()
            farthest = (np.argwhere(touching) @ diagonals.T).max(axis=0)
            np.testing.assert_array_equal((found * diagonals).sum(axis=1), farthest)


@pytest.mark.parametrize("size", [16, 32, 64])
def test_words_reach_and_line_up_as_their_voxels_do(size):
    masks = random_masks(size, 0.003, parts=2)
    words = bits.pack(masks.astype("float32"))
    np.testing.assert_array_equal(
        bits.unpack(bits.within(words, 2)), ndimage.maximum_filter(masks, (1, 1, 5, 5, 5), mode="constant")
    )
    for axis, lines in enumerate(bits.lines(words), start=2):
        expected = np.broadcast_to(masks.any(axis, keepdims=True), masks.shape)
        np.testing.assert_array_equal(bits.unpack(lines | 0 * words), expected)


@pytest.mark.parametrize(("size", "reach"), [(16, 8), (32, 2), (32, 8), (64, 3)])
def test_the_nearest_voxel_in_reach_is_found_up_to_the_grids_faces(size, reach):
    masks = random_masks(size, 0.3 / reach**3, parts=2)
    starts = np.random.default_rng(0).integers(-2, size + 2, (1, 2, 60, 3)).clip(0, size - 1)
    words = bits.pack(masks.astype("float32"), size)
    steps, exists = map(np.array, contacts._nearest(words, starts.astype("float32"), reach))
    for part, index in np.ndindex(2, 60):
        ways = np.argwhere(masks[0, part]) - starts[0, part, index]
        best = ways[(ways**2).sum(axis=1).argmin()]
        assert exists[0, part, index] == (best @ best <= reach * (reach + 1))
        np.testing.assert_array_equal(steps[0, part, index], best * exists[0, part, index])
    assert 0 < exists.mean() < 1
