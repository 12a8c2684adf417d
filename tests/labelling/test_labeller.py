"""The shared labeller: its cells, its sparse layers, its training, and the bundled network."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from dc_tf.datasets.clouds import LabelledCloud
from dc_tf.geometry.chairs import chairs
from dc_tf.geometry.frames import Frame, centre_of
from dc_tf.geometry.shape import Grid, Points
from dc_tf.kernels import sparse
from dc_tf.labelling.cells import BUDGETS, Cells
from dc_tf.labelling.task import LabellerConfig, LabellerTask
from dc_tf.metrics.points import point_iou
from dc_tf.models.labeller import Labeller, without_doubtful_parts
from dc_tf.training.step import TrainingStep

CHAIRS = chairs(4, seed=3)


def cloud_of(labels):
    return LabelledCloud("chair", centre_of(np.argwhere(labels), 32).astype("float32"), labels[labels > 0])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 3000), st.tuples(*[st.sampled_from([0, 0.02, 1, 300])] * 3), st.integers(0, 99))
def test_any_cloud_fits_its_budget_and_every_point_is_in_a_cell(count, sides, seed):
    rng = np.random.default_rng(seed)
    points = rng.random((count, 3)) * sides
    cells = Cells(points, rng)
    tables, found = cells.tables(), cells.locate(points)
    assert np.isfinite(tables["features"]).all() and np.abs(found["within"]).max() <= 1
    assert found["octants"].min() >= 0 and tables["features"][found["octants"] // 8, :64].any(axis=1).all()
    for level in (0, 1):
        slots, neighbours = tables[f"slots_{level}"], tables[f"neighbours_{level}"]
        assert len(slots) == BUDGETS[level]
        np.testing.assert_array_equal(
            tables[f"children_{level}"][slots[slots >= 0]], np.flatnonzero(slots >= 0)
        )
        cell, step = np.nonzero(neighbours >= 0)
        np.testing.assert_array_equal(neighbours[neighbours[cell, step], -1 - step], cell)
    assert (cells.locate(np.array([[700, 0, 0], [0, -700, 0]]))["octants"] == -1).all()


def test_the_written_out_gradients_are_the_automatic_ones():
    rng = np.random.default_rng(0)
    tables = [Cells(cloud_of(labels).points, rng).tables() for labels in CHAIRS[:2]]
    neighbours, slots, children = (
        sparse.flattened(tf.constant(np.stack([table[name] for table in tables])), length)
        for name, length in (
            ("neighbours_1", BUDGETS[1]),
            ("slots_1", 8 * BUDGETS[2]),
            ("children_1", BUDGETS[1]),
        )
    )
    features, kernel = (
        tf.constant(rng.normal(size=size), "float32") for size in ((2 * BUDGETS[1], 3), (57, 5))
    )
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([features, kernel])
        quick = tf.sin(sparse.moved(sparse.convolved(features, kernel, neighbours), children, slots))
        plain = tf.sin(
            sparse.rows(tf.reshape(sparse.rows(features, neighbours), (-1, 57)) @ kernel, children)
        )
    for a, b in zip(*(tape.gradient(each, [features, kernel]) for each in (quick, plain)), strict=True):
        np.testing.assert_allclose(a, tf.convert_to_tensor(b), atol=1e-3)


def test_a_small_labeller_learns():
    config, clouds = LabellerConfig(width=16, batch_size=2), [cloud_of(labels) for labels in CHAIRS]
    task, rng = LabellerTask(config, clouds, clouds), np.random.default_rng(0)
    network, (stage,) = task.network(), task.stages
    step = TrainingStep(network, stage, config, tf.distribute.get_strategy())
    for number in range(60):
        step(task.batch(stage, 2, rng), 5e-3, number)
    assert task.validate(network)["score"] > 0.8  # Untrained, it has 0.25.


@pytest.mark.parametrize("form", ["grid", "points"])
def test_the_bundled_labeller_labels_chairs_in_any_units(form):
    for labels in CHAIRS:
        shape = Grid(labels > 0, np.full(3, 70.0), 25.0)
        shape = shape if form == "grid" else Points(shape.centres)
        found = Labeller("chair")(shape, Frame.around(shape)).label_grid(labels > 0)
        assert (found == labels)[labels > 0].mean() > 0.85


@pytest.mark.parametrize(("count", "looks"), [(2700, 16), (8000, 8)])
def test_a_small_cloud_gets_more_looks(count, looks):
    asked = []

    def answer(octants, **_):
        asked.append(len(octants))
        return {"probabilities": np.ones((len(octants), 6))}

    found = Labeller("chair", answer).probabilities(np.random.default_rng(0).random((count, 3)))
    assert asked == [count] * looks and (found == 0.25).all()


def test_a_part_that_is_nowhere_sure_goes_unless_it_is_large():
    chances = np.repeat(
        [[0.9, 0.05, 0.05, 0], [0.1, 0.3, 0.6, 0], [0.1, 0.6, 0.3, 0], [0, 0, 0, 1]], [70, 5, 24, 1], 0
    )
    assert np.bincount(without_doubtful_parts(chances).argmax(axis=1)).tolist() == [70, 29, 0, 1]


def test_point_iou_counts_a_part_in_neither_as_one():
    assert point_iou(np.array([1, 1, 2, 3]), np.array([1, 2, 2, 2]), 4) == pytest.approx(
        (1 / 2 + 1 / 3 + 0 + 1) / 4
    )
