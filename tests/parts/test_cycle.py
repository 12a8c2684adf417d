"""The cycle of our method, which follows one mix of each group."""

import numpy as np
import pytest

from dc_tf import saving
from dc_tf.geometry.chairs import chairs
from dc_tf.kernels import volumes
from dc_tf.models.loading import bundled
from dc_tf.paper import model as paper
from dc_tf.parts import network


@pytest.mark.parametrize("parts", [1, 4, 6])
def test_the_one_mix_is_the_first_of_the_papers(parts):
    values = np.random.default_rng(parts).random((8, parts, 3), "float32")
    np.testing.assert_array_equal(network._one_mix(values), paper.mix(values)[:: paper.GROUP])


def test_a_trained_models_parts_come_back_to_their_own_shapes():
    chair = saving.load(bundled()["chair"], "float32")
    masks = volumes.split_labels(chairs(4, seed=5, arms=True), 4)
    codes, stretched = chair.decomposer.encode_parts(masks)
    logits = chair.part_loss(codes, stretched, masks)[1]
    own, *others = (chair.cycle_loss(codes, logits, np.roll(masks, shift, 0)) for shift in range(4))
    assert own < min(others)
