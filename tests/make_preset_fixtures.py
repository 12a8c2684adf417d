"""Stores a half-done run, with its model and its answers, of each preset and variant.

usage: python tests/make_preset_fixtures.py ARCHIVE.tar.xz

Run it on a release, before a change to the networks. The weights repeat, so that they compress.
"""

import dataclasses
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from dc_tf import hardware, saving
from dc_tf.cli import train
from dc_tf.datasets import unlabelled
from dc_tf.datasets.generated import generated_shapes
from dc_tf.hierarchy.task import TreeTask
from dc_tf.models.part_model import PartModel
from dc_tf.training import checkpoints, runs, stages
from dc_tf.training.composite_task import CompositeTask

_STEPS = dict(pose_steps=1, part_steps=2, placement_steps=0, cycle_steps=0, batch_size=4, generated_share=0.0)
_FAST = dict(_STEPS, width=4, code_channels=2)
_TREE = dict(depth=1, image_size=32, width=4, tree_steps=2, solid_steps=0, batch_size=2, points=32, views=4)
RUNS = {
    "fast": ("fast", _FAST),
    "slim": ("fast", dict(_FAST, slim=True, optimiser="muon")),
    "fixed_projections": ("fast", dict(_FAST, learned_projections=False)),
    "without_transformer": ("fast", dict(_FAST, variant="without_transformer")),
    "segmentation_transformer": ("fast", dict(_FAST, variant="segmentation_transformer")),
    "complement_me": ("fast", dict(_FAST, variant="complement_me")),
    "paper": ("paper", dict(_STEPS, joint_steps=0)),
    "tree-fast": ("tree-fast", _TREE),
    "tree-paper": ("tree-paper", _TREE),
}


def task_of(config):
    if hasattr(config, "depth"):
        return TreeTask(config, unlabelled.figures((4, 2, 2)))
    return CompositeTask(config, generated_shapes((8, 4, 4), 16 if config.networks == "fast" else 32))


def fill(network):
    rng = np.random.default_rng(0)
    for weight in network.weights:
        values = np.resize(rng.standard_normal(251), weight.shape).astype("float32")
        if len(weight.shape) > 1 and weight.trainable:
            weight.assign(values / np.sqrt(np.prod(weight.shape[:-1])))
        elif len(weight.shape) == 1 and "variable" not in weight.name:
            weight.assign(weight + 0.1 * np.abs(values))


def answers(network):
    if hasattr(network, "depth"):
        return {"sizes": network(np.random.default_rng(0).integers(256, size=(1, 32, 32, 3)))["sizes"]}
    model, true = PartModel(network), generated_shapes((2, 1, 1), network.resolution).splits["train"].labels
    codes = model.decompose(true > 0)
    found = {"codes": codes, "chances": model.part_probabilities(true > 0)[true > 0]}
    found["placed"] = np.asarray(network.composer(codes)).mean(axis=(3, 4))
    if network.places_parts:
        found["transforms"] = model.fit_labelled({"seat": true, "leg": true[::-1]})
    return found


def store(folder, preset, changes):
    config = dataclasses.replace(train._PRESETS[preset], precision="float32", **changes)
    task = task_of(config)
    with hardware.precision_scope("float32"):
        network = task.network()
    fill(network)
    (folder / "run").mkdir(parents=True)
    saving.save(network, folder / "model.keras")
    np.savez(folder / "answers.npz", **answers(network))
    record = runs.Record(dataclasses.asdict(config), task.data_checksum, {})
    runs.write_json(folder / "run" / runs.RECORD, dataclasses.asdict(record))
    learned = [weight for weight in stages.stage_weights(network, task.stages[-1]) if weight.trainable]
    moments = [np.zeros(weight.shape, "float32") for weight in learned * 2]
    progress = checkpoints.Progress(len(task.stages) - 1, 1)
    state = checkpoints.Checkpoint(progress, network.weights, moments, [])
    checkpoints.write(folder / "run" / runs.CHECKPOINT, state)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(sys.argv[1], "w:xz", preset=1) as archive:
        for name, (preset, changes) in RUNS.items():
            store(Path(scratch, name), preset, changes)
            archive.add(Path(scratch, name), name)
