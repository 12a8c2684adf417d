"""The real model's step on two devices, under XLA, and through Model.fit on JAX."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
import training_scenarios
from training_scenarios import flat, tiny_task

from dc_tf import saving
from dc_tf.errors import InputError
from dc_tf.training import stages
from dc_tf.training.step import TrainingStep


def run_scenario(name, folder, **environment):
    command = [sys.executable, training_scenarios.__file__, name, str(folder)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]


def relative_error(ours, theirs):
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


@pytest.fixture(scope="module")
def on_devices(tmp_path_factory):
    folder = tmp_path_factory.mktemp("devices")
    run_scenario("two_devices", folder)
    return lambda name: [dict(np.load(folder / f"{name}_{count}.npz")) for count in (1, 2)]


@pytest.mark.parametrize("model", ["toy", "fast"])
def test_an_update_on_two_devices_equals_the_update_on_one(on_devices, model):
    """The toy has the paper's networks' batch norm."""
    one, two = on_devices(model)
    # Adam hides a gradient's scale, so the norm before clipping and the first moment are compared too.
    for name in ("loss", "norm", "gradient"):
        assert relative_error(two[name], one[name]) < 1e-4
    assert relative_error(two["updates"][0], one["updates"][0]) < 1e-3
    np.testing.assert_array_equal(two["updates"][0], two["updates"][1])  # Moving statistics included.


def test_each_replica_draws_its_own_dropout_mask(on_devices):
    one, two = on_devices("dropout")
    assert relative_error(two["gradient"], one["gradient"]) > 0.05


def test_each_replica_needs_whole_groups_of_shapes_to_mix():
    with pytest.raises(InputError, match=r"multiple of 8, not 12: 2 replicas share it.*groups of 4"):
        stages.check_batch_size(tiny_task(), 12, replicas=2)


@pytest.mark.parametrize(("preset", "changes"), [("fast", {}), ("paper", {}), ("fast", {"pose_steps": 1})])
def test_the_whole_step_has_static_shapes_and_lowers_to_xla(preset, changes):
    """What a TPU needs. Lowering fails on an op that XLA lacks, and marks a dynamic size with <=."""
    task = tiny_task(preset, **changes)
    step = TrainingStep(task.network(), task.stages[0], task.config, tf.distribute.get_strategy())
    first, second, *_ = [*stages.batches(task, task.config, 0)] * 2
    assert {name: a.shape for name, a in first.items()} == {name: a.shape for name, a in second.items()}
    whole = tf.function(step.function.python_function, jit_compile=True, autograph=False)
    program = whole.experimental_get_compiler_ir(*step.arguments(first, 1e-3, 0))("hlo")
    assert "convolution(" in program and "[<=" not in program and ",<=" not in program


def test_the_whole_step_compiles_and_gives_the_same_loss():
    task = tiny_task(batch_size=4)
    step = TrainingStep(task.network(), task.stages[0], task.config, tf.distribute.get_strategy())
    batch = next(stages.batches(task, task.config, 0))
    whole = tf.function(step.function.python_function, jit_compile=True, autograph=False)
    plain = step(batch, 0.0, 0)
    compiled = whole(*step.arguments(batch, 0.0, 0))
    assert {name: float(value) for name, value in compiled.items()} == pytest.approx(
        plain, rel=1e-3, abs=1e-6
    )


def test_model_fit_on_jax_trains_the_same_model_with_the_same_loss(tmp_path):
    task = tiny_task()
    network = task.network()
    saving.save(network, tmp_path / "start.keras")
    run_scenario("jax", tmp_path, KERAS_BACKEND="jax")

    start = flat(network.get_weights())
    step = TrainingStep(network, task.stages[0], task.config, tf.distribute.get_strategy())
    work = zip(
        stages.batches(task, task.config, 0), stages.learning_rates(task.config, task.stages, 0), strict=True
    )
    losses = [step(batch, rate, number)["loss"] for number, (batch, rate) in enumerate(work)]

    fitted = json.loads((tmp_path / "fit.json").read_text())
    assert fitted["backend"] == "jax"
    np.testing.assert_allclose(fitted["losses"], np.cumsum(losses) / [1, 2, 3], rtol=1e-3)
    theirs = flat(saving.load(tmp_path / "end.keras").get_weights())
    assert relative_error(theirs - start, flat(network.get_weights()) - start) < 0.05
