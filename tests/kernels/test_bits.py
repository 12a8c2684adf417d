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
    touches, voxels = (np.array(found)[0] for found in contacts.find(masks.astype("float32"), anchor))
    assert not touches[[anchor, 3]].any()
    diagonals = np.array(list(itertools.product((10, -10), (9, -9), (10, -10))))
    for part in {0, 1, 2} - {anchor}:
        for half, neighbour in enumerate((anchor, 3 - anchor - part)):
            touching = masks[0, part] & ndimage.binary_dilation(masks[0, neighbour])
            found = voxels[part, 8 * half : 8 * half + 8].astype(int)
            assert touches[part].all() and touching[tuple(found.T)].all()
            farthest = (np.argwhere(touching) @ diagonals.T).max(axis=0)
            np.testing.assert_array_equal((found * diagonals).sum(axis=1), farthest)
