"""Stores a tiny model and a half-done run in the current format: python tests/make_format_fixture.py

Run it once for each new format version. test_stored_formats.py opens every fixture that is kept.
"""

import contextlib
import shutil
from pathlib import Path

import keras
import numpy as np
from toy_task import ToyConfig, ToyTask
from training_scenarios import flat, tiny_task

from dc_tf import saving
from dc_tf.training import checkpoints, loop, runs

FIXTURES = Path(__file__).parent / "fixtures"


def answers(network, voxels):
    codes = network.decompose(voxels)
    return {"codes": np.asarray(codes), "parts": np.asarray(network.composer(codes)).mean(axis=(3, 4))}


def tree_answers(network):
    rng, lifter = np.random.default_rng(0), network.lifter
    seen = lifter._see(rng.random((1, 32, 32, 3), "float32"), training=False)
    logits, cameras = lifter._build(*seen, training=False)
    sizes = network.split(rng.random((1, 8, 8, 8)) < 0.3)["sizes"]
    order = [np.prod(weight.shape) for weight in network.weights]  # A checkpoint is a flat list.
    return {"solid": np.mean(logits, axis=3), "cameras": cameras, "sizes": sizes, "order": np.array(order)}


def coarsen_weights(network):
    """Coarse values compress well, and no layer stays at zero."""
    rng = np.random.default_rng(0)
    for weight in network.trainable_weights:
        weight.assign(np.round(32 * weight.numpy() + rng.uniform(-1, 1, weight.shape)) / 32)


def store_model(folder):
    keras.utils.set_random_seed(0)
    task = tiny_task()
    network = task.network()
    coarsen_weights(network)
    network.pose_finder.set_weights([0 * weight for weight in network.pose_finder.get_weights()])
    saving.save(network, folder / "model.keras")
    voxels = task.validation[:2] > 0
    np.savez_compressed(folder / "answers.npz", voxels=voxels, **answers(network, voxels))


def store_run(folder):
    config, work = ToyConfig(dropout=0.0), folder / "work"
    task, scores = ToyTask(config), iter([0, 0, 0])
    task.validate = lambda network: {"score": next(scores)}
    with contextlib.suppress(StopIteration):  # At the last validation, so two steps are left.
        loop.train(task, config, work)
    (folder / "run").mkdir()
    for name in (runs.RECORD, runs.CHECKPOINT):
        shutil.copy(work / name, folder / "run")
    loop.train(ToyTask(config), config, work)
    np.save(folder / "resumed.npy", flat(checkpoints.read(work / runs.CHECKPOINT).weights))
    shutil.rmtree(work)


if __name__ == "__main__":
    for kind, store, version in [("model", store_model, saving), ("checkpoint", store_run, checkpoints)]:
        folder = FIXTURES / f"{kind}_format_{version.FORMAT_VERSION}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        store(folder)
        print(folder)
