import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dc_tf.geometry.chairs import chairs
from dc_tf.geometry.frames import centre_of
from dc_tf.geometry.graph_cut import energy, expand, grid_edges, smooth_labels
from dc_tf.geometry.labelling import label_voxels, misfit, onto_grid

seeded = settings(derandomize=True, deadline=None, max_examples=60)


def problem(seed, label_count, nodes=7):
    rng = np.random.default_rng(seed)
    pairs = np.array(list(itertools.combinations(range(nodes), 2)))
    edges = rng.permuted(pairs[rng.random(len(pairs)) < 0.4], axis=1)
    return rng.integers(0, 20, (nodes, label_count)), edges, int(rng.integers(0, 9))


def lowest_energy(costs, edges, weight, choices):
    """Brute force, over every labelling that takes one of each node's choices."""
    labellings = np.array(list(itertools.product(*choices)))
    cuts = (labellings[:, edges[:, 0]] != labellings[:, edges[:, 1]]).sum(axis=1)
    return (costs[np.arange(len(costs)), labellings].sum(axis=1) + weight * cuts).min()


@seeded
@given(st.integers(0, 10**6), st.integers(0, 3))
def test_an_expansion_is_the_best_of_all_its_moves(seed, alpha):
    graph = problem(seed, 4)
    labels = np.random.default_rng(seed).integers(0, 4, 7)
    moved = expand(*graph, labels, alpha)
    assert ((moved == labels) | (moved == alpha)).all()
    assert energy(*graph, moved) == lowest_energy(*graph, [(label, alpha) for label in labels])


@seeded
@given(st.integers(0, 10**6))
def test_two_labels_reach_the_global_minimum(seed):
    graph = problem(seed, 2)
    assert energy(*graph, smooth_labels(*graph)) == lowest_energy(*graph, [range(2)] * 7)


@seeded
@given(st.integers(0, 10**6))
def test_three_labels_end_where_no_expansion_helps_and_within_the_bound(seed):
    graph = problem(seed, 3)
    labels = smooth_labels(*graph)
    reached = energy(*graph, labels)
    assert all(reached == lowest_energy(*graph, [(label, alpha) for label in labels]) for alpha in range(3))
    assert reached <= 2 * lowest_energy(*graph, [range(3)] * 7)


def test_capacities_beyond_32_bits_never_reach_scipy():
    edges, costs = np.array([[0, 1], [1, 2]]), np.array([[0, 2**40], [1, 0], [0, 2**40]])
    assert smooth_labels(costs, edges, 3).tolist() == [0, 0, 0]
    with pytest.raises(OverflowError):
        smooth_labels(costs, edges, 2**33)


def test_grid_edges_join_exactly_the_voxels_that_share_a_face():
    occupied = np.random.default_rng(0).random((3, 5, 7)) < 0.6
    voxels = np.argwhere(occupied)
    neighbours = np.abs(voxels[:, None] - voxels).sum(axis=2) == 1
    assert sorted(grid_edges(occupied).tolist()) == np.argwhere(np.triu(neighbours)).tolist()


def chair_and_points():
    chair = chairs(1, seed=2, arms=True)[0]
    return chair, centre_of(np.argwhere(chair), 32), chair[chair > 0]


def test_without_smoothing_voxels_take_the_nearest_label():
    chair, points, labels = chair_and_points()
    assert np.array_equal(label_voxels(chair > 0, points, labels, smoothing=0), chair)


def test_smoothing_mends_wrong_labels():
    chair, points, labels = chair_and_points()
    rng = np.random.default_rng(0)
    noisy = np.where(rng.random(len(labels)) < 0.04, labels % 4 + 1, labels)
    wrong = [(label_voxels(chair > 0, points, noisy, weight) != chair).sum() for weight in (0, 0.25)]
    assert wrong[1] < wrong[0] / 2


def test_tiny_parts_keep_a_voxel_each():
    chair, points, labels = chair_and_points()
    knob = points[len(points) // 2] + 0.004
    grid = label_voxels(chair > 0, np.vstack([points, knob, knob]), np.append(labels, (8, 9)))
    assert (grid == 8).sum() == (grid == 9).sum() == 1


def test_points_in_other_units_land_on_their_grid():
    chair, points, _ = chair_and_points()
    assert misfit(onto_grid(40 * points + 7, chair > 0), chair > 0) < 0.25 / 32
