"""The step, its optimiser and its learning rates, against plain references."""

import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_task import ToyConfig, ToyTask

from dc_tf.config import Config, Stage
from dc_tf.training import checkpoints, fit, loop, muon, runs, stages
from dc_tf.training.step import TrainingStep


def stages_of(*lengths):
    return [Stage(f"stage{index}", steps, {}, ("",)) for index, steps in enumerate(lengths)]


def first_step(config, stage=0, **options):
    task = ToyTask(config)
    keras.utils.set_random_seed(0)
    network = task.network()
    step = TrainingStep(network, task.stages[stage], config, tf.distribute.get_strategy(), **options)
    return network, step, task.batch(task.stages[stage], 8, np.random.default_rng(0))


def test_a_decay_of_four_fifths_keeps_four_fifths():
    """Not one fifth, as in the public reimplementation. The stairs run on from stage to stage."""
    paper, plan = Config(schedule="staircase", learning_rate=1e-4), stages_of(5000, 5000)
    rates = np.concatenate([stages.learning_rates(paper, plan, index) for index in range(2)])
    stair = paper.decay_steps
    expected = np.array([1, 1, 0.8, 0.8, 0.8, 0.64]) * 1e-4
    np.testing.assert_allclose(rates[[0, stair - 1, stair, 4999, 5000, 2 * stair]], expected, rtol=1e-6)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 5000), st.floats(0.01, 1))
def test_the_cosine_rises_then_falls_and_every_step_learns(steps, scale):
    plan = [*stages_of(7), Stage("last", steps, {}, ("",), scale)]
    rates = stages.learning_rates(ToyConfig(learning_rate=1.0), plan, 1) / scale
    peak = rates.argmax()
    assert len(rates) == steps and rates.min() > 0 and 0.98 < rates[peak] < 1.0001
    assert (np.diff(rates[: peak + 1]) >= 0).all() and (np.diff(rates[peak:]) <= 0).all()
    assert steps < 100 or (rates[-1] < 1e-3 and rates[0] < 0.21)


@pytest.mark.parametrize(
    ("optimiser", "changes"),
    [
        ("adamw", {}),
        ("muon", {}),
        ("adamw", {"clip_norm": 0.0, "weight_decay": 0.0, "schedule": "staircase"}),
    ],
)
def test_the_loop_equals_keras_fit_with_keras_adamw(tmp_path, monkeypatch, optimiser, changes):
    monkeypatch.setattr(muon, "_FEWEST_OUTPUTS", 8)
    config = ToyConfig(dropout=0.0, **changes)
    task = ToyTask(config)
    task.stages = [dataclasses.replace(stage, optimiser=optimiser) for stage in task.stages]
    loop.train(task, config, tmp_path)
    fitted = fit.fit(task, config, verbose=0)
    looped = checkpoints.read(tmp_path / runs.CHECKPOINT).weights
    for ours, theirs in zip(looped, fitted.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_a_frozen_batch_norm_uses_its_moving_statistics_and_is_thawed_afterwards():
    network, step, batch = first_step(ToyConfig(dropout=0.0), stage=1)
    network.head.stack[0].trainable = False
    with keras.StatelessScope():
        answer = network.head(network.body(batch["x"], training=False), training=True)
    assert step(batch, 0.0, 0)["loss"] == pytest.approx(np.mean(np.square(answer - batch["y"])), rel=1e-5)
    assert network.body.stack[1].trainable and len(network.body.trainable_weights) == 6
    assert not network.head.stack[0].trainable


def test_dropout_follows_from_the_step_alone():
    _, step, batch = first_step(ToyConfig(dropout=0.5))
    losses = [step(batch, 0.0, number)["loss"] for number in (0, 1, 0)]
    assert losses[0] == losses[2] != losses[1]
    assert step.function.experimental_get_tracing_count() == 1


def test_variables_that_the_loss_does_not_reach_stay_as_they_are():
    config = ToyConfig()
    task = ToyTask(config)
    network, stage = task.network(), dataclasses.replace(task.stages[0], trains=("",))
    before = network.head.get_weights()
    step = TrainingStep(network, stage, config, tf.distribute.get_strategy())
    step(task.batch(stage, 8, np.random.default_rng(0)), 0.1, 0)
    np.testing.assert_equal(network.head.get_weights(), before)


def test_the_compiled_pass_of_a_gpu_makes_the_same_update():
    results = []
    for xla in (False, True):
        network, step, batch = first_step(ToyConfig(dropout=0.0), xla=xla)
        step(batch, 0.01, 0)
        results.append(np.concatenate([weight.ravel() for weight in network.get_weights()]))
    np.testing.assert_allclose(*results, atol=1e-4)


@pytest.mark.parametrize("shape", [(3, 3, 8, 16), (16, 40)])
def test_a_muon_step_follows_the_gradient_at_one_pace_in_every_direction(shape):
    matrix = np.random.default_rng(0).normal(size=shape).reshape(-1, shape[-1])
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    gradient = ((left * np.geomspace(1, 0.02, 16)) @ right).reshape(shape).astype("float32")
    step = np.reshape(muon.step(np.zeros_like(gradient), gradient, "float32")[1], matrix.shape)
    paces = left.T @ step @ right.T / (0.4 * max(matrix.shape) ** 0.5)
    np.testing.assert_allclose(paces, np.eye(16), atol=0.35)
