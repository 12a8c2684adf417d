"""What a tidy model does to a mix: berths, sockets, cracks, fillets, struts and its place in the grid."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dc_tf.geometry.chairs import chairs
from dc_tf.kernels import bits
from dc_tf.kernels.volumes import split_labels
from dc_tf.parts import berths, blocks, boxes, layout, mending, seams
from dc_tf.parts.lookalikes import Lookalikes

STEM, SHADE = 1, 2
FOREIGN = np.array([[False, True]])


def lamp(shade_from, shade_height):
    labels = np.zeros((1, 16, 16, 16), np.uint8)
    labels[0, 7:9, 4:12, 7:9], labels[0, 5:11, shade_from : shade_from + shade_height, 5:11] = STEM, SHADE
    return berths.remembered(layout.measure(bits.pack(split_labels(labels, 2)), 0), 0, 16)


def test_a_table_lamps_shade_hangs_under_a_hanging_lamps_stem_and_stays_on_a_standing_one():
    donor = lamp(12, 3)
    for host, low in ((lamp(0, 4), 1), (lamp(12, 4), 12)):
        fields = (np.stack([a[:, 0], b[:, 1]], axis=1) for a, b in zip(host, donor, strict=True))
        where = layout.Layout(*fields)
        moved = np.asarray(berths.berthed(where.boxes, where, 0, 16))[0]
        np.testing.assert_allclose(moved, [[[7, 4, 7], [9, 12, 9]], [[5, low, 5], [11, low + 3, 11]]])


def test_a_seat_takes_the_corner_that_a_leg_filled_and_nothing_outside_its_box():
    labels = np.zeros((1, 16, 16, 16), np.uint8)
    labels[0, 2:12, 8:10, 2:12] = 1
    whole = labels[0] > 0
    labels[0, 2:4, :14, 2:4] = 2
    seat, leg = np.asarray(bits.unpack(seams.without_sockets(bits.pack(split_labels(labels, 2)), 0)))[0]
    np.testing.assert_array_equal([seat, leg], [whole, labels[0] == 2])


def test_a_crack_beside_a_seam_is_filled_and_gaps_elsewhere_stay():
    labels = np.zeros((1, 16, 16, 16), np.uint8)
    labels[0, :, 8:10] = 1
    labels[0, :2, :8, :1] = labels[0, :2, :7, 1:2] = 2  # Half of this leg falls short.
    labels[0, 12:, 5:6] = labels[0, 3:4, :8, :1] = 2  # A rail under the seat, and a slat beside the leg.
    expected = labels.copy()
    expected[0, :2, 7, 1] = 2
    np.testing.assert_array_equal(seams.welded(labels, 2, 0, FOREIGN), expected)
    np.testing.assert_array_equal(seams.welded(labels, 2, 0, ~FOREIGN), labels)


def test_fillets_brace_a_tables_legs_on_the_inside_alone():
    labels = np.zeros((1, 16, 16, 16), np.uint8)
    labels[0, :, 8:10, 4:12] = 1
    labels[0, [2, 13], :8, 4:12] = 2
    labels[0, 2:14, 0, 4:12] = 2
    expected = labels.copy()
    expected[0, [3, 4, 3, 12, 11, 12], [7, 7, 6] * 2, 4:12] = 2
    np.testing.assert_array_equal(seams.welded(labels, 2, 0, FOREIGN, np.array([True])), expected)
    np.testing.assert_array_equal(seams.welded(labels, 2, 0, FOREIGN, np.array([False])), labels)


@settings(derandomize=True, max_examples=5, deadline=None)
@given(st.integers(0, 10**6))
def test_welding_only_adds_and_treats_left_and_right_alike(seed):
    labels = np.random.default_rng(seed).choice(4, (1, 8, 8, 8), p=(0.7, 0.1, 0.1, 0.1)).astype(np.uint8)
    labels = labels.repeat(2, 1).repeat(2, 2).repeat(2, 3)
    both = np.asarray(
        seams.welded(np.r_[labels, labels[:, ::-1]], 3, 1, np.ones((2, 3), bool), np.ones(2, bool))
    )
    np.testing.assert_array_equal(both[0], both[1, ::-1])
    np.testing.assert_array_equal(both[:1] * (labels > 0), labels)


@pytest.mark.parametrize("axis", range(3))
def test_a_loose_leg_is_drawn_out_to_the_seat_in_a_mix_and_not_in_a_shape_of_its_own(axis):
    shape = np.zeros((16, 16, 16), bool)
    shape[10:12] = shape[:5, 3:5, 3:5] = True
    joined = shape.copy()
    joined[:10, 3:5, 3:5] = True
    grids = np.moveaxis(np.stack([shape, shape[::-1], shape]), 1, axis + 1).astype("float32")
    mended = np.moveaxis(mending.mend(grids, np.array([True, True, False])), axis + 1, 1)
    np.testing.assert_array_equal(mended, [joined, joined[::-1], shape])


@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 8), st.integers(1, 8))
def test_a_symmetric_part_stays_so_at_any_even_width_and_its_shape_spans_the_grid(seed, old, new):
    half = np.random.default_rng(seed).random((old, 3, 3)) < 0.5
    part = np.zeros((1, 1, 16, 16, 16), "float32")
    part[0, 0, 8 - old : 8 + old, :3, :3] = np.r_[half, half[::-1]]
    own, box = (np.array([[[[8 - n, 0, 0], [8 + n, 3, 3]]]], "float32") for n in (old, new))
    moved = np.asarray(boxes.refit(boxes.stretch(part, own), boxes.sides(own), box, evenly=True)) > 0.5
    np.testing.assert_array_equal(moved, moved[:, :, ::-1])
    low, high = np.asarray(boxes.spanning(box, np.ones((1, 1), "float32"), 16))[0, 0]
    assert (high - low).max() == 16 and (low + high == 16).all()


def test_a_stand_in_fills_the_box_of_the_part_that_it_replaces():
    shapes = chairs(6, seed=0, resolution=16)
    drawn = [Lookalikes(shapes, 4, 1).draw(np.random.default_rng(seed)) for seed in range(4)]
    assert not all((shapes == labels).all(axis=(1, 2, 3)).any() for labels in drawn)
    assert all(labels.any(axis=(0, 2)).sum() in shapes.any(axis=(1, 3)).sum(axis=1) for labels in drawn)


def test_the_places_of_painted_logits_are_those_that_unfolding_gives():
    cells = np.arange(3 * 16**3, dtype="float32")
    unfolded = np.asarray(blocks.unfold(cells.reshape(1, *blocks.CELLS, -1), 16, 3))
    np.testing.assert_array_equal(unfolded.reshape(3, -1).T, blocks.painted_places(16, 3))
