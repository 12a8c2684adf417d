"""The loss terms, and the whole model's gradients."""

import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from dc_tf.config import PRESETS, Config
from dc_tf.datasets.generated import generated_shapes
from dc_tf.kernels import volumes
from dc_tf.paper import joints
from dc_tf.paper import model as losses
from dc_tf.training.composite_task import CompositeTask

TINY = Config(width=8, code_channels=2, batch_size=4, generated_share=0)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 4))
def test_partition_of_identity_uses_matrix_products(seed, parts):
    rng = np.random.default_rng(seed)
    rotated = np.stack(
        [rows.T @ rows for rows in np.array_split(np.linalg.qr(rng.normal(size=(8, 8)))[0], parts)]
    ).astype("float32")
    assert losses.partition_of_identity_loss(rotated) < 1e-9  # Element-wise products would not give zero.
    p = rng.normal(size=(parts, 8, 8)).astype("float32")
    expected = np.sum((p.sum(0) - np.eye(8)) ** 2) + sum(
        np.sum((p[i] @ p[j] - (i == j) * p[i]) ** 2) for i in range(parts) for j in range(parts)
    )
    assert float(losses.partition_of_identity_loss(p)) == pytest.approx(expected, rel=1e-4)


def test_the_part_loss_is_cross_entropy_summed_over_parts():
    rng = np.random.default_rng(0)
    logits, true = rng.normal(0, 3, (2, 3, 4, 4, 4)).astype("float32"), rng.random((2, 3, 4, 4, 4)) < 0.3
    p = 1 / (1 + np.exp(-logits))
    expected = -3 * np.where(true, np.log(p), np.log1p(-p)).mean()
    assert float(losses.part_reconstruction_loss(logits, true)) == pytest.approx(expected, rel=1e-4)


def test_an_absent_parts_transform_is_not_trained():
    predicted = tf.ones((1, 2, 12))
    with tf.GradientTape() as tape:
        tape.watch(predicted)
        loss = losses.transformation_loss(predicted, tf.zeros((1, 2, 12)), tf.constant([[1.0, 0.0]]))
    gradient = tape.gradient(loss, predicted).numpy()
    assert float(loss) == 12
    assert gradient[0, 0].all()
    assert not gradient[0, 1].any()


@pytest.mark.parametrize(
    "config",
    [TINY, dataclasses.replace(PRESETS["paper"], layers="quick", generated_share=0)],
    ids=["fast", "paper"],
)
def test_the_cycle_loss_reaches_both_passes(config):
    task = CompositeTask(
        dataclasses.replace(config, learned_projections=True), generated_shapes((4, 2, 2), 16)
    )
    keras.utils.set_random_seed(0)
    network = task.network()
    for weight in network.composer.localiser.weights:  # Its last layer starts at zero, which hides the rest.
        weight.assign_add(np.random.default_rng(0).normal(0, 1e-3, weight.shape))
    for weight in network.composer.part_decoder.weights[-1:]:  # Else the parts fill every voxel twice over.
        weight.assign_add(np.full(weight.shape, -1.0))
    voxels = tf.constant(task.shapes > 0, "float32")
    blocks = [network.decomposer.encoder, network.decomposer.projections, network.composer.part_decoder]
    blocks += [network.composer.localiser, *([network.decomposer.segmenter] if config is TINY else [])]

    @tf.function(autograph=False)
    def gradients():
        with tf.GradientTape() as tape:
            codes = network.decomposer(voxels, training=True)
            parts = network.composer.decode(codes, True)
            if config is TINY:
                loss = network.cycle_loss(codes, parts, volumes.split_labels(task.shapes, 4))
            else:
                parts = network.composer.canonical(parts, codes)
                loss = losses.cycle_consistency_loss(network.cycle(codes, parts), voxels)
        # The first pass's parts reach the loss only through the resampler and the second decomposition.
        return tape.gradient(loss, [[parts], *([w.value for w in b.trainable_weights] for b in blocks)])

    for found in gradients():
        assert 0 < float(tf.linalg.global_norm(found)) < np.inf


def test_the_joint_loss_grows_with_a_gap():
    true = np.zeros((1, 2, 16, 16, 16), "float32")
    true[0, 0, 2:14, 10:12, 2:14] = true[0, 1, 6:9, 4:10, 6:9] = 1
    touching = np.asarray(joints.joints_of(true))
    assert touching[0, 1].sum() == touching[0, 1, 6:9, 9, 6:9].sum() == 9

    def loss(gap):
        lowered = (np.stack([v[:, 0], np.roll(v[:, 1], -gap, axis=2)], axis=1) for v in (true, touching))
        return float(joints.joint_loss(*lowered))

    assert loss(0) + 0.2 < loss(1) < loss(3)
