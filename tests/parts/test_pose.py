"""The pose finder, its training data, and opening a shape with it."""

import types

import keras
import numpy as np
import pytest
import tensorflow as tf
import trimesh

from dc_tf.datasets.poses import pose_batch
from dc_tf.editing.inputs import open_shape
from dc_tf.errors import InputError
from dc_tf.geometry.chairs import chairs
from dc_tf.geometry.frames import POSES, Pose
from dc_tf.geometry.judges import OwnJudge
from dc_tf.io.reading import as_shape
from dc_tf.parts.pose import PoseFinder, pose_loss

CHAIR = chairs(1, seed=5)[0] > 0
Z_UP = Pose("+z", "-y")


def model_with(finder, resolution=32, shapes=743):
    return types.SimpleNamespace(
        judge=OwnJudge(finder, "chair", shapes), category="chair", resolution=resolution, part_index=None
    )


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    finder, optimiser = PoseFinder(width=16), keras.optimizers.Adam(3e-3)
    finder.build()
    optimiser.build(finder.trainable_variables)

    @tf.function
    def step(batch):
        with tf.GradientTape() as tape:
            loss = pose_loss(finder, batch)
        optimiser.apply(tape.gradient(loss, finder.trainable_variables), finder.trainable_variables)

    labels, rng = chairs(32, seed=0), np.random.default_rng(0)
    for _ in range(300):
        step(pose_batch(labels, 8, rng))
    return model_with(tf.function(finder, input_signature=[tf.TensorSpec((None, 16, 16, 16), bool)]))


@pytest.mark.parametrize("resolution", [16, 32, 64])
def test_a_batch_depends_on_its_arguments_alone_and_has_fixed_shapes(resolution):
    labels = chairs(2, seed=0, resolution=resolution)
    first, again = (pose_batch(labels, 3, np.random.default_rng(1)) for _ in range(2))
    assert first["views"].shape == (3, 8, 16, 16, 16)
    assert first["views"].any(axis=(2, 3, 4)).all()
    for name in first:
        np.testing.assert_array_equal(first[name], again[name])


def test_a_symmetric_shape_of_one_part_is_not_its_own_counterexample():
    ball = (np.square(np.indices((32,) * 3) - 15.5).sum(axis=0) < 256).astype(np.uint8)
    weights = pose_batch(ball[None], 16, np.random.default_rng(0))["view_weights"]
    assert (weights[:, 1:5].sum(axis=1) < weights[:, 0] / 2).all()


def test_the_finder_is_small_and_can_be_saved():
    finder = PoseFinder()
    finder.build()
    assert finder.count_params() < 150_000
    assert (
        keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(PoseFinder(8))).width == 8
    )


def test_an_untrained_finder_keeps_the_files_axes_refuses_nothing_and_claims_nothing():
    opened = open_shape(model_with(PoseFinder(width=4)), trimesh.creation.box())
    assert opened.frame.pose == POSES[0]
    assert opened.note.startswith("the shape: assumed up +y, front +z; this model has no pose finder")


def test_it_learns_every_pose_of_unseen_chairs(model):
    for pose, chair in zip(POSES, chairs(24, seed=1) > 0, strict=True):
        assert open_shape(model, pose.turn_back(chair)).frame.pose == pose


@pytest.mark.parametrize("resolution", [32, 64])
def test_a_cloud_at_any_scale_comes_out_upright(model, tmp_path, resolution):
    points = as_shape(Z_UP.turn_back(CHAIR)).centres * 900 + 5000
    np.savetxt(tmp_path / "scan.xyz", points)
    opened = open_shape(model_with(model.judge.logits, resolution), tmp_path / "scan.xyz")
    assert opened.note == f"{tmp_path / 'scan.xyz'}: found up +z, front -y"
    assert opened.grid.shape == (resolution,) * 3
    np.testing.assert_allclose(
        opened.frame.to_project(points).mean(axis=0), as_shape(CHAIR).centres.mean(axis=0), atol=0.02
    )


def test_a_given_axis_is_obeyed_and_the_other_is_found(model):
    lying = Z_UP.turn_back(CHAIR)
    assert open_shape(model, lying, up="z").note == "the shape: given up +z, found front -y"
    assert open_shape(model, lying, front="-y").frame.pose == Z_UP
    wrong = open_shape(model, lying, up="y", front="z")
    assert wrong.frame.pose == POSES[0]
    assert wrong.note.endswith("it looks more like up +z, front -y")


@pytest.mark.parametrize("foreign", [trimesh.creation.box((1, 2, 1.5)), trimesh.creation.icosphere()])
def test_a_foreign_shape_is_refused_unless_forced(model, foreign):
    with pytest.raises(InputError, match=r"^a\.obj: does not look like the chair .* --force"):
        open_shape(model, foreign, up="y", name="a.obj")
    assert "does not look like" in open_shape(model, foreign, force=True).note


def test_a_finder_that_has_seen_few_shapes_must_be_surer_to_refuse():
    def doubter(views):
        return np.full((len(views), 2), -2.0)

    assert "does not look" not in open_shape(model_with(doubter, shapes=16), CHAIR).note
    with pytest.raises(InputError, match="does not look"):
        open_shape(model_with(doubter), CHAIR)
