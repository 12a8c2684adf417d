"""The `paper` preset learns, and what it makes can be edited and served."""

import dataclasses

import numpy as np
import pytest

import dc_tf
from dc_tf.config import PRESETS
from dc_tf.datasets.generated import generated_shapes
from dc_tf.metrics import grids as metrics
from dc_tf.training import loop
from dc_tf.training.composite_task import CompositeTask

SHAPES = generated_shapes((8, 2, 2), resolution=16)
TRUE = SHAPES.splits["train"].labels


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    steps = {"pose_steps": 0, "part_steps": 250, "placement_steps": 2, "cycle_steps": 2, "batch_size": 8}
    config = dataclasses.replace(
        PRESETS["paper"], augment=False, optimiser="adamw", precision="float32", threshold=0.5, **steps
    )
    return dc_tf.load(
        loop.train(CompositeTask(config, SHAPES), config, tmp_path_factory.mktemp("run")), "float32"
    )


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
