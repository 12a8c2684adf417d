"""The paper's method learns, with the `paper` preset's losses."""

import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf

from dc_tf.config import PRESETS, Layers
from dc_tf.geometry.chairs import PART_NAMES, chairs
from dc_tf.metrics import grids as metrics
from dc_tf.models.paper import PaperNetwork
from dc_tf.models.part_model import PartModel
from dc_tf.paper import task
from dc_tf.training import stages
from dc_tf.training.step import TrainingStep

TRUE = chairs(8, seed=0, resolution=16)


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    config = dataclasses.replace(PRESETS["paper"], part_steps=200, optimiser="adamw", learning_rate=5e-3)
    narrow = Layers(
        encoder=((16, 4, 4),),
        decoder_start=32,
        decoder=((4, 1, 1),),
        code_features=(64,),
        joint_features=(64,),
    )
    network, first = PaperNetwork(PART_NAMES, resolution=16, sizes=narrow), task.stages(config)[0]
    step = TrainingStep(network, first, config, tf.distribute.get_strategy())
    for number, rate in enumerate(stages.learning_rates(config, [first], 0)):
        step({"labels": TRUE}, rate, number)
    return PartModel(network)


def test_it_overfits_eight_chairs(model):
    codes = model.decompose(TRUE > 0)
    assert codes.shape == (8, 4, 100)
    assert metrics.mean_iou(model.compose(codes), TRUE).mean() > 0.7
    assert metrics.mean_iou(model.segment(TRUE > 0), TRUE).mean() > 0.8


def test_a_code_of_zeros_leaves_a_part_out(model):
    codes = model.decompose(TRUE > 0)
    codes[:, 3] = 0
    assert set(np.unique(model.compose(codes))) == {0, 1, 2, 3}
    assert set(np.unique(model.mix({"back": TRUE > 0, "seat": TRUE[::-1] > 0}))) == {0, 1, 2}
