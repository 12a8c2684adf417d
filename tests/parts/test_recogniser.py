"""The recogniser's views, its training data and its loss."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dc_tf import saving
from dc_tf.datasets import sketches
from dc_tf.datasets.recognition import NAMES, Example, batch_of, training_pool, with_flat_stools
from dc_tf.datasets.sketches import forms, members
from dc_tf.geometry import views
from dc_tf.geometry.frames import POSES
from dc_tf.parts.recogniser import RecognitionNetwork
from dc_tf.training import loop
from dc_tf.training.recognition_task import RecognitionConfig, RecognitionTask

STILL = np.zeros((1, 3))


@pytest.fixture(scope="module")
def pool():
    rng = np.random.default_rng(0)
    drawn = [Example.of_triangles(*sketches.sketch(rng), rng) for _ in range(60)]
    benchmark = [Example(e.points, e.category, 2 + (e.points[1] < 0)) for e in drawn if e.category]
    return training_pool(benchmark, drawn, 20, rng)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(0, 2**31), st.sampled_from(POSES), st.sampled_from([1e-3, 1, 1e3]))
def test_turning_a_view_is_viewing_the_turned_shape_at_any_scale(seed, pose, scale):
    rng = np.random.default_rng(seed)
    cloud = rng.normal(size=(1, 3, 300)) * rng.uniform(0.05, 1, (3, 1))
    solid, sides = views.turned(*views.boxed(cloud, STILL), pose)
    expected = views.boxed((pose.rotation @ cloud + 5) * scale, STILL)
    np.testing.assert_array_equal(solid, expected[0])
    np.testing.assert_allclose(sides, expected[1], rtol=1e-5)


def test_a_view_fills_what_is_hidden_and_leaves_a_cup_open():
    box, cup = forms.block((1, 0.5, 0.3)), forms.lathe((0, 1, 1), (0, 0, 1))
    clouds = [Example.of_triangles(shape, None, np.random.default_rng(0)).points for shape in (box, cup)]
    solids, sides = views.boxed(np.stack(clouds), STILL)
    assert solids[0].mean() > 0.9 and not solids[1, 5:11, 2:, 5:11].any()
    np.testing.assert_allclose(sides[0], (1, 0.5, 0.3), rtol=1e-5)


def test_every_sketcher_draws_a_finite_shape_of_some_size():
    rng = np.random.default_rng(0)
    for sketcher in (*(each for some in sketches.SKETCHERS.values() for each in some), members.flat_stool):
        for _ in range(8):
            triangles = np.concatenate(sketcher(rng))
            assert triangles.shape[1:] == (3, 3) and 0.01 < np.ptp(triangles, axis=(0, 1)).max() < 30, (
                sketcher
            )


def test_flat_stools_join_a_pool_as_a_few_chairs_and_leave_its_other_shares_alike(pool):
    wider, count = with_flat_stools(pool, 5, np.random.default_rng(0)), len(pool.examples)
    assert [example.category for example in wider.examples[count:]] == ["chair"] * 5
    kept = wider.bounds[count - 1]
    assert 0.95 < kept < 1 == wider.bounds[-1]
    np.testing.assert_allclose(wider.bounds[:count], kept * pool.bounds)


def test_finishing_raises_only_the_categories_whose_turns_tie(pool):
    task = RecognitionTask(RecognitionConfig(width=2, sketches=1), pool, pool.examples[:2])
    network = task.network()
    before = network.answer(**network.example())["logits"]
    task.finish(network)
    gains = np.asarray(network.answer(**network.example())["logits"] - before).mean(axis=0).round(3)
    assert {name: gain for name, gain in zip(NAMES, gains, strict=True) if gain} == {"lamp": 1, "table": 1}


def test_a_batch_depends_on_its_seed_alone_and_leaves_the_pool_as_it_was(pool):
    first, again = (batch_of(pool.examples[:24], np.random.default_rng(1)) for _ in range(2))
    assert all(np.array_equal(first[key], again[key]) for key in first)
    assert first["voxels"].shape == (24, 4, 16, 16, 16) and first["voxels"].any(axis=(2, 3, 4)).all()
    assert first["counts"][0, :3].sum() == len(POSES)


def test_the_loss_is_one_softmax_over_poses_categories_and_none(pool):
    batch, network = (
        batch_of(pool.draw(8, np.random.default_rng(0)), np.random.default_rng(0)),
        RecognitionNetwork(NAMES, 2),
    )
    logits = np.asarray(network([batch["voxels"].reshape(-1, 16, 16, 16), batch["sides"].reshape(-1, 3)]))
    odds = np.exp(logits).reshape(8, 4, -1) * batch["counts"][..., None]
    true = np.where(batch["category"] < 0, 1, odds[np.arange(8), 0, batch["category"]])
    loss = network.loss_terms(batch, None, training=False)["recognition"]
    assert float(loss) == pytest.approx(-np.log(true / (1 + odds.sum(axis=(1, 2)))).mean(), rel=1e-4)


@pytest.mark.usefixtures("unoptimised_graphs")
def test_it_trains_in_the_loop_and_loads(pool, tmp_path):
    config = RecognitionConfig(
        steps=1, stool_steps=1, sketches=20, width=2, batch_size=8, precision="float32"
    )
    path = loop.train(RecognitionTask(config, pool, pool.examples[::10]), config, tmp_path)
    assert saving.load(path).categories == NAMES
