import numpy as np

from dc_tf.parts.blending import _shrunk


def test_a_pair_of_arms_sinks_and_keeps_its_width_though_only_one_is_held():
    box = np.array([[4.0, 14, 6], [28, 22, 26]])
    shrunk = _shrunk(box, np.array([[0.95, 0.0, 0.5]]), 0.5, 32)
    np.testing.assert_allclose(shrunk, [[4, 14, 6], [28, 18, 26]])
