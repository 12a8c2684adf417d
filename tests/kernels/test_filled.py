"""Lists of filled voxels, and the encoder's way from bits, against plain whole grids."""

import numpy as np
import pytest
from scipy import ndimage

from dc_tf.kernels import bits, volumes
from dc_tf.kernels.filled import Filled
from dc_tf.parts import blocks, boxes
from dc_tf.parts.decomposer import Decomposer


def random_labels(size):
    rng = np.random.default_rng(size)
    labels = rng.integers(1, 4, (3, size, size, size)) * (rng.random((3, size, size, size)) < 0.1)
    labels[0, :3], labels[0, :, -5:], labels[0, ..., :1], labels[1] = 0, 0, 0, 0
    return labels


@pytest.mark.parametrize("size", [16, 32, 64])
def test_a_list_of_voxels_counts_and_packs_as_its_grids_do(size):
    labels = random_labels(size)
    masks, filled = np.array(volumes.split_labels(labels, 3)), Filled(labels > 0, 3)
    owners = (labels[labels > 0] - 1).astype("int32")
    np.testing.assert_array_equal(filled.sizes(owners), masks.sum(axis=(2, 3, 4)))
    np.testing.assert_array_equal(words := filled.words(owners), bits.pack(masks))
    counts = np.rint(125 * ndimage.uniform_filter(masks, (1, 1, 5, 5, 5), mode="constant"))
    found = filled.volumes(filled.neighbours(words, 2, "float32"))
    np.testing.assert_array_equal(found, counts * (labels > 0)[:, None])


@pytest.mark.parametrize("size", [16, 32, 64])
def test_parts_are_boxed_stretched_and_folded_from_their_bits(size):
    masks = volumes.split_labels(random_labels(size)[:2], 3)
    box, words = volumes.find_boxes(masks)[0], bits.pack(masks)
    np.testing.assert_array_equal(volumes.boxes_around(bits.slices(words))[0], box)
    plain = blocks.fold(boxes.stretch(masks, box)[0])
    quick = blocks.fold_slices(words[0], boxes.copied_slices(box, size)[0], "float32")
    np.testing.assert_array_equal(np.reshape(quick, plain.shape), plain)


def test_inference_gives_the_logits_and_codes_that_training_sees():
    decomposer = Decomposer(parts=3, resolution=16, width=4, code_channels=2)
    labels = random_labels(16)
    voxels, masks = (labels > 0).astype("float32"), volumes.split_labels(labels, 3)
    penalties = np.moveaxis(decomposer.segmenter(voxels) - decomposer.part_logits(voxels), 1, -1)[labels > 0]
    assert set(np.unique(penalties.round(3))) == {0, 16}
    quick = decomposer.encode_words(bits.pack(masks), tidy=False)
    np.testing.assert_allclose(quick, decomposer.encode_parts(masks)[0], atol=1e-5)
    assert not np.any(decomposer(voxels[1:2]))
