"""The real model's step on two devices, under XLA, and through Model.fit on JAX."""

import json
import os
import subprocess
import sys
import types

import numpy as np
import processes
import pytest
import tensorflow as tf
import training_scenarios
from training_scenarios import first_update, flat, seeded_step, tiny_task

from dc_tf import saving
from dc_tf.errors import InputError
from dc_tf.training import stages


def relative_error(ours, theirs):
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """The real model's three steps on one device, which every other way of training must match."""
    task, strategy, folder = tiny_task(), tf.distribute.get_strategy(), tmp_path_factory.mktemp("plain")
    network, step = seeded_step(task, strategy)
    saving.save(network, folder / "start.keras")
    start, first = flat(network.get_weights()), first_update(task, strategy, network, step)
    batches, rates = (
        [*stages.batches(task, task.config, 0)],
        stages.learning_rates(task.config, task.stages, 0),
    )
    losses = [first["loss"], *(step(batches[n], rates[n], n)["loss"] for n in (1, 2))]
    return types.SimpleNamespace(
        folder=folder, first=first, losses=losses, start=start, end=flat(network.get_weights())
    )


@pytest.fixture(scope="module")
def on_devices(plain):
    statuses, said = processes.run_together(plain.folder, ({}, training_scenarios.two_devices, plain.folder))
    assert statuses == [0], said
    np.savez(plain.folder / "fast_1", **plain.first)
    return lambda name: [dict(np.load(plain.folder / f"{name}_{count}.npz")) for count in (1, 2)]


@pytest.mark.parametrize("model", ["toy", "fast"])
def test_an_update_on_two_devices_equals_the_update_on_one(on_devices, model):
    """The toy has the paper's networks' batch norm."""
    one, two = on_devices(model)
    # Adam hides a gradient's scale, so the norm before clipping and the first moment are compared too.
    for name in ("loss", "gradient_norm", "gradient"):
        assert relative_error(two[name], one[name]) < 1e-4
    assert relative_error(two["updates"][0], one["updates"][0]) < 1e-3
    np.testing.assert_array_equal(two["updates"][0], two["updates"][1])  # Moving statistics included.


def test_each_replica_draws_its_own_dropout_mask(on_devices):
    one, two = on_devices("dropout")
    assert relative_error(two["gradient"], one["gradient"]) > 0.05


def test_each_replica_needs_whole_groups_of_shapes_to_mix():
    with pytest.raises(InputError, match=r"multiple of 8, not 12: 2 replicas share it.*groups of 4"):
        stages.check_batch_size(tiny_task(), 12, replicas=2)


def whole_step(task):
    """The step as one XLA function, and its arguments. It has static shapes, as a TPU needs."""
    _, step = seeded_step(task, tf.distribute.get_strategy(), dropout=True)
    first, second, *_ = [*stages.batches(task, task.config, 0)] * 2
    assert {name: a.shape for name, a in first.items()} == {name: a.shape for name, a in second.items()}
    whole = tf.function(step.function.python_function, jit_compile=True, autograph=False)
    return whole, step.arguments(first, 1e-3, 0)


def check_lowering(whole, arguments):
    """Lowering fails on an op that XLA lacks, and marks a dynamic size with <=."""
    program = whole.experimental_get_compiler_ir(*arguments)("hlo")
    assert "convolution(" in program and "[<=" not in program and ",<=" not in program


@pytest.mark.parametrize(("preset", "changes"), [("paper", {}), ("fast", {"pose_steps": 1})])
def test_the_whole_step_lowers_to_xla(preset, changes):
    check_lowering(*whole_step(tiny_task(preset, **changes)))


def test_the_whole_step_compiles_and_gives_the_same_loss(plain):
    whole, arguments = whole_step(tiny_task())
    check_lowering(whole, arguments)
    compiled = {name: float(value) for name, value in whole(*arguments).items()}
    expected = {name: value for name, value in plain.first.items() if np.isscalar(value)}
    assert compiled == pytest.approx(expected, rel=1e-3, abs=1e-6)


def test_model_fit_on_jax_trains_the_same_model_with_the_same_loss(plain):
    command = [sys.executable, training_scenarios.__file__, plain.folder]
    environment = os.environ | {"KERAS_BACKEND": "jax", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]

    fitted = json.loads((plain.folder / "fit.json").read_text())
    assert fitted["backend"] == "jax"
    np.testing.assert_allclose(fitted["losses"], np.cumsum(plain.losses) / [1, 2, 3], rtol=1e-3)
    theirs = flat(saving.load(plain.folder / "end.keras").get_weights())
    assert relative_error(theirs - plain.start, plain.end - plain.start) < 0.1  # A box may flip by a voxel.
