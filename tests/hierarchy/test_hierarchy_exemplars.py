import numpy as np

from dc_tf.hierarchy import exemplars

AXES = np.eye(384, dtype=np.float32)
RENDER, BACKDROP, CHAIR, GUITAR, REAL_GUITAR, CAT = AXES[:6]


def renders(look):
    rng = np.random.default_rng(0)
    return RENDER + look + rng.normal(0, 1, (200, 1)) * BACKDROP + rng.normal(0, 0.03, (200, 384))


def of(*real):
    pair = exemplars.chosen(renders(CHAIR), []), exemplars.chosen(renders(GUITAR), real)
    return exemplars.Exemplars(np.array(pair))


def test_one_real_example_among_many_renders_is_not_lost():
    assert of().likenesses(REAL_GUITAR).max() < 0.1
    chair, guitar = of(REAL_GUITAR).likenesses(REAL_GUITAR)
    assert guitar > 0.6 > 0.1 > chair
    assert of(REAL_GUITAR).likenesses(RENDER + GUITAR).argmax() == 1


def test_a_familiar_backdrop_makes_no_stranger_known_and_hides_no_chair():
    assert of().likenesses(CAT + 2 * BACKDROP).max() < 0.3 < of().likenesses(CHAIR + 2 * BACKDROP)[0]


def test_a_category_without_pictures_has_empty_exemplars():
    np.testing.assert_array_equal(exemplars.chosen(np.zeros((0, 384)), []), np.zeros((24, 384)))
