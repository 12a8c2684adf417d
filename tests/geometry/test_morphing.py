import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from dc_tf.geometry import chairs, parts
from dc_tf.geometry.morphing import Morph

NO_HOLDS = [np.zeros((0, 3))] * 2


def pieces(mask):
    return ndimage.label(mask, parts.TOUCHING)[1]


def frame(*slats):
    mask = np.zeros((20, 12, 1), bool)
    mask[:, [0, -1]] = mask[[0, -1, *slats]] = True
    return mask


def test_slats_slide_where_a_cross_fade_would_show_both():
    a, b = frame(3, 16), frame(7, 12)
    middle = Morph([a, b], NO_HOLDS).at(0.5, np.array(a.shape))[:, 6, 0]
    assert middle[[5, 14]].all() and not middle[[3, 7, 12, 16]].any()


def test_a_bar_that_only_one_has_is_whole_or_gone():
    morph = Morph([frame(9, 10), frame()], NO_HOLDS)
    heights = [morph.at(share, np.array([20, 12, 1]))[9:11, 1:-1].mean() for share in np.linspace(0, 1, 9)]
    assert set(heights) == {0, 1} and heights == sorted(heights, reverse=True)


def test_a_leaning_panel_turns():
    y, z = np.indices((16, 8))
    a = np.broadcast_to(np.abs(z - 0.5 - y * 0.4) < 1.01, (10, 16, 8))
    middle = Morph([a, np.ones((10, 16, 2), bool)], NO_HOLDS).at(0.5, np.array([10, 16, 5]))
    assert pieces(middle) == 1 and 1.7 < middle.sum(axis=2).mean() < 2.5
    assert middle[:, 0, 0].all() and middle[:, -1, -1].all()


@settings(derandomize=True, max_examples=8, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 3), st.floats(0, 1))
def test_a_morph_has_its_ends_fills_its_box_and_falls_into_no_more_pieces(seed, label, share):
    ends = [(m := shape == label)[*map(slice, *parts.box_of(m))] for shape in chairs.chairs(2, seed, 24)]
    morph = Morph(ends, NO_HOLDS)
    for end, mask in enumerate(ends):
        np.testing.assert_array_equal(morph.at(end, np.array(mask.shape)), mask)
    sides = np.rint(np.average([mask.shape for mask in ends], 0, [1 - share, share])).astype(int)
    between = morph.at(share, sides)
    np.testing.assert_array_equal(parts.box_of(between), [0 * sides, sides])
    assert pieces(between) <= pieces(ends[share > 0.5])
