"""The real model, tiny, and what needs a process of its own: virtual devices and the JAX backend.

usage: KERAS_BACKEND=jax python training_scenarios.py FOLDER
"""

import dataclasses
import json
import sys
from pathlib import Path

import keras
import numpy as np

from dc_tf import hardware, saving
from dc_tf.config import PRESETS
from dc_tf.datasets.generated import generated_shapes
from dc_tf.training import fit, stages
from dc_tf.training.composite_task import CompositeTask

TINY = {"width": 4, "code_channels": 2, "generated_share": 0.0, "batch_size": 8, "precision": "float32"}
TINY |= {"learned_projections": True}
ONLY_CYCLE = {"pose_steps": 0, "part_steps": 0, "placement_steps": 0, "cycle_steps": 3, "joint_steps": 0}


def tiny_shapes():
    return generated_shapes((8, 4, 4), resolution=16)


def tiny_task(preset="fast", **changes):
    """By default only the cycle stage, which has every loss and trains every part of the method."""
    return CompositeTask(dataclasses.replace(PRESETS[preset], **TINY | ONLY_CYCLE | changes), tiny_shapes())


def flat(arrays):
    return np.concatenate([np.ravel(array) for array in arrays])


def seeded_step(task, strategy, dropout=False):
    """A network that always starts from the same weights, and the step of its first stage."""
    from dc_tf.training.step import TrainingStep

    keras.utils.set_random_seed(0)
    with strategy.scope(), hardware.precision_scope("float32"):
        network = task.network()
    for layer in stages.all_layers(network):
        if isinstance(layer, keras.layers.Dropout) and not dropout:  # Each replica draws its own masks.
            layer.call = lambda inputs, training=False: inputs
    return network, TrainingStep(network, task.stages[0], task.config, strategy)


def first_update(task, strategy, network, step, batch=None):
    """One step's figures, first moments and changes to each replica's weights."""
    before, rate = flat(network.get_weights()), stages.learning_rates(task.config, task.stages, 0)[0]
    figures = step(batch or next(stages.batches(task, task.config, 0)), rate, 0)
    copies = zip(*(strategy.experimental_local_results(w.value) for w in network.weights), strict=True)
    moments = step.optimiser.moments
    return {
        **figures,
        "gradient": flat(moments[: len(moments) // 2]),
        "updates": np.stack([flat(copy) - before for copy in copies]),
    }


def two_devices(folder):
    """Writes first updates on two devices, and the toy's on one as well."""
    import tensorflow as tf
    from toy_task import ToyConfig, ToyTask

    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    one, two = tf.distribute.get_strategy(), tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])

    def write(name, task, strategy, batch=None, dropout=False):
        np.savez(folder / name, **first_update(task, strategy, *seeded_step(task, strategy, dropout), batch))

    write("toy_1", ToyTask(ToyConfig()), one)
    write("toy_2", ToyTask(ToyConfig()), two)
    # Both replicas get the same rows. With the same masks too, they would equal one replica on those rows.
    task = ToyTask(ToyConfig(dropout=0.5))
    write("dropout_1", task, one, {"x": task.x[:8]}, dropout=True)
    write("dropout_2", task, two, {"x": np.tile(task.x[:8], (2, 1))}, dropout=True)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})  # It runs once.
    write("fast_2", tiny_task(), two)


def jax(folder):
    """Fits the network in start.keras, and writes its running mean loss and the result."""
    task, losses = tiny_task(), []
    task.network = lambda: saving.load(folder / "start.keras", "float32")
    note = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda _, logs: losses.append(float(logs["loss"]))
    )
    saving.save(fit.fit(task, task.config, [note], verbose=0), folder / "end.keras")
    (folder / "fit.json").write_text(json.dumps({"backend": keras.backend.backend(), "losses": losses}))


if __name__ == "__main__":
    jax(Path(sys.argv[1]))
