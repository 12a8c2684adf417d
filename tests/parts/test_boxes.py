"""Boxes, stretching and refitting, in tensors and in NumPy."""

import numpy as np
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from dc_tf.geometry import parts
from dc_tf.geometry.chairs import chairs
from dc_tf.kernels import bits, volumes
from dc_tf.paper.transformer import canonical_parts
from dc_tf.parts import boxes, layout

quick = settings(max_examples=20, deadline=None, derandomize=True)
seeds = st.integers(0, 10**6)


def random_box(rng, size=16):
    return np.sort([rng.choice(size + 1, 2, replace=False) for _ in range(3)]).T.astype("float32")


def random_walk(rng, size=16):
    """A bar one voxel thick, the easiest thing to break."""
    voxels = np.clip(size // 2 + np.cumsum(rng.integers(-1, 2, (60, 3)), axis=0), 0, size - 1)
    mask = np.zeros((size,) * 3, bool)
    mask[tuple(voxels.T)] = True
    return mask


@quick
@given(seeds)
def test_stretching_and_refitting_to_the_same_box_loses_nothing(seed):
    mask = random_walk(np.random.default_rng(seed))[None, None].astype("float32")
    box, present = volumes.find_boxes(mask)
    assert present[0, 0] == 1
    np.testing.assert_array_equal(box[0, 0], parts.box_of(mask[0, 0]))
    np.testing.assert_allclose(boxes.refit(boxes.stretch(mask, box), boxes.sides(box), box), mask, atol=1e-6)


@quick
@given(seeds)
def test_a_thin_bar_fills_any_box_in_one_piece(seed):
    rng = np.random.default_rng(seed)
    mask, target = random_walk(rng), random_box(rng)
    own = volumes.find_boxes(mask[None, None].astype("float32"))[0]
    stretched = boxes.stretch(mask[None, None].astype("float32"), own)
    in_tensors = np.array(boxes.refit(stretched, boxes.sides(own), target[None, None]))[0, 0] > 0.5
    for moved in (in_tensors, parts.move_box(mask, parts.box_of(mask), target, 16)):
        assert ndimage.label(moved, parts.TOUCHING)[1] == 1
        np.testing.assert_array_equal(parts.box_of(moved), target)


@quick
@given(seeds)
def test_placing_undoes_cropping(seed):
    box = random_box(np.random.default_rng(seed))
    crop, place = (np.vstack([f(box, 16), [0, 0, 0, 1]]) for f in (boxes.cropping, boxes.placing))
    np.testing.assert_allclose(crop @ place, np.eye(4), atol=1e-5)
    np.testing.assert_allclose(boxes.placed_boxes(boxes.placing(box, 16), 16), box, atol=1e-4)


def test_the_papers_canonical_part_keeps_its_proportions():
    mask = np.zeros((1, 1, 16, 16, 16), "float32")
    mask[..., 1:9, 10:14, 2:4] = 1
    canonical = np.array(canonical_parts(mask)[0])
    np.testing.assert_array_equal(parts.box_of(canonical[0, 0]), [[0, 4, 6], [16, 12, 10]])


def test_a_layout_survives_its_code_and_a_graph():
    masks = volumes.split_labels(chairs(2, seed=0, arms=False), 4)

    def round_trip(masks):
        where = layout.measure(bits.pack(masks), anchor=1)
        codes = layout.pack(where, 32)[:, None] * np.repeat(np.eye(4, dtype="float32"), layout.SIZE, axis=1)
        return where, layout.unpack(codes, 32), boxes.stretch(masks, where.boxes)

    where, back, stretched = round_trip(masks)
    np.testing.assert_array_equal(back.present, [[1, 1, 1, 0]] * 2)
    np.testing.assert_allclose(back.boxes[:, :3], where.boxes[:, :3], atol=1e-5)
    assert np.all(np.sum(back.touches[:, 2, :8], axis=-1) == 8)  # The legs touch the seat.
    np.testing.assert_array_equal(tf.function(round_trip)(masks)[2], stretched)
