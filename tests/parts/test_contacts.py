"""The contact solve and mending, which make a composed shape one piece."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from dc_tf.kernels import bits, volumes
from dc_tf.metrics import grids as metrics
from dc_tf.parts import boxes, contacts, layout, mending
from dc_tf.parts.mending import mend


def table():
    labels = np.zeros((1, 16, 16, 16), "uint8")
    labels[0, 2:14, 10:12, 2:14] = 1
    labels[0, 3:13:9, :10, 3:13:9] = 2
    return volumes.split_labels(labels, 2)


@pytest.mark.parametrize("shortfall", [0, 1, 4])
def test_legs_are_stretched_up_to_the_top_and_no_further(shortfall):
    masks = table()
    where = layout.measure(bits.pack(masks), anchor=0)
    start = np.array(where.boxes)
    start[0, 1, 1, 1] -= shortfall
    stretched, sides = boxes.stretch(masks, where.boxes), boxes.sides(where.boxes)
    fitted = contacts.close_gaps(stretched, sides, start, where.touches, where.points, anchor=0)
    np.testing.assert_array_equal(fitted, where.boxes)


@pytest.mark.parametrize("size", [16, 64])
def test_a_dip_in_a_bar_is_bridged_and_an_empty_gap_is_not(size):
    occupancy = np.zeros((2, size, size, size), "float32")
    occupancy[:, 4, 4, :] = 0.9
    occupancy[0, 4, 4, -6:-3], occupancy[1, 4, 4, -6:-3] = 0.2, 0
    occupancy[:, 10, 10] = 0.4  # Half believed in, but on the way to nothing.
    filled = np.array(mend(occupancy))
    np.testing.assert_array_equal(filled[0], (occupancy[0] > 0.1) & (occupancy[0] != np.float32(0.4)))
    np.testing.assert_array_equal(filled[1], occupancy[1] > 0.5)


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_mending_deletes_nothing_and_leaves_a_whole_shape_alone(seed):
    noise = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=(1, 16, 16, 16)), (0, 1.5, 1.5, 1.5)
    )
    occupancy = (1 / (1 + np.exp(1 - noise / noise.std()))).astype("float32")
    filled = np.array(mend(occupancy))
    assert filled[occupancy > 0.5].all()
    assert metrics.connected(filled)[0]
    np.testing.assert_array_equal(mend(np.where(filled, 0.9, 0.4).astype("float32")), filled)


def test_an_empty_shape_stays_empty():
    assert not np.any(mend(np.full((1, 16, 16, 16), 0.4, "float32")))


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_a_flood_fills_the_seeds_piece_and_leaps_no_gap(seed):
    mask = np.random.default_rng(seed).random((1, 16, 16, 16)) < 0.03
    mask[0, seed % 16, :, 15] = mask[0, seed % 16, 3] = np.arange(16) != seed % 13
    start = np.zeros_like(mask)
    start[0, seed % 16, 15, 15] = True
    flooded = mending._flood(*(mending._to_bits(grid.astype("float32"), 0.5) for grid in (start, mask)))
    expected = ndimage.binary_propagation(start[0], np.ones((3, 3, 3)), mask[0])
    np.testing.assert_array_equal(mending._from_bits(flooded, 16)[0], expected)
