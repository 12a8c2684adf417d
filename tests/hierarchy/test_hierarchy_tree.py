"""A tree's pruning, meshes and files; its metrics; and refining it against a solid."""

import dataclasses
import json

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from trees import random_tree

from dc_tf.datasets.solids import Solid
from dc_tf.errors import InputError
from dc_tf.evaluation import tree_metrics
from dc_tf.geometry.chairs import chairs
from dc_tf.geometry.frames import POSES, Frame, centre_of
from dc_tf.hierarchy import fitting, grouping, refining, roles, seating
from dc_tf.hierarchy.tree import ancestor, depth_of, node_colour, node_name, quality_needed

quick = settings(derandomize=True, max_examples=15, deadline=None)
seeds = st.integers(0, 2**16)


def test_nodes_have_names_and_colours_of_their_own():
    assert [node_name(node) for node in (0, 1, 2, 3, 6, 9)] == [
        "root", "root_0", "root_1", "root_00", "root_11", "root_010",
    ]  # fmt: skip
    assert len({node_colour(node) for node in range(63)}) == 63


@quick
@given(seeds, st.floats(0, 1), st.integers(1, 20))
def test_pruning_leaves_one_node_on_every_way_down(seed, threshold, most):
    tree = random_tree(seed, depth=4)
    pruned = tree.pruned(threshold, most)
    assert 1 <= len(pruned.leaves) <= most
    for leaf in tree.leaves:
        assert sum(ancestor(leaf, depth_of(node)) == node for node in pruned.leaves) == 1
    for node in (pruned := tree.pruned(threshold)).nodes:
        enough = quality_needed(threshold, depth_of(node))
        assert (node in pruned.leaves) == (tree.qualities[node] >= enough or node in tree.leaves)


@pytest.mark.parametrize("options", [(-0.1, None), (float("nan"), None), (1.0, 0)])
def test_senseless_pruning_is_refused(options):
    with pytest.raises(InputError):
        random_tree(0).pruned(*options)


@quick
@given(seeds)
def test_a_mesh_is_closed_faces_out_and_has_the_formulas_volume(seed):
    tree = random_tree(seed)
    patch = tree.mesh(1, rings=32)
    mesh = trimesh.Trimesh(patch.vertices, patch.faces, process=False)
    assert mesh.is_watertight and mesh.is_winding_consistent
    assert mesh.volume == pytest.approx(tree.volumes[1], rel=0.02)
    assert (np.sum(patch.unit_normals * (patch.vertices - tree.translations[1]), axis=1) > 0).all()


@quick
@given(seeds, st.sampled_from(POSES))
def test_a_tree_moves_to_a_files_coordinates(seed, pose):
    tree, frame = random_tree(seed), Frame(pose, np.array([5.0, -700, 2]), 40.0)
    moved = tree.in_file(frame)
    np.testing.assert_allclose(moved.mesh(4).vertices, frame.to_file(tree.mesh(4).vertices), atol=1e-8)
    np.testing.assert_allclose(moved.figure().triangles, tree.figure().triangles, atol=1e-8)


def test_the_files_hold_the_nested_leaves_and_their_parameters(tmp_path):
    tree = dataclasses.replace(random_tree(1), leaves=(2, 3, 4))
    assert [path.name for path in tree.save(tmp_path / "a.glb")] == ["a.glb", "a.json", "a_levels.png"]
    scene = trimesh.load(tmp_path / "a.glb", process=False)
    assert set(scene.geometry) == {"root_1", "root_00", "root_01"}
    parents = scene.graph.transforms.parents
    assert [parents[name] for name in ("root_00", "root_0", "root_1")] == ["root_0", "root", "root"]
    nodes = {node["name"]: node for node in json.loads((tmp_path / "a.json").read_text())["nodes"]}
    assert [name for name, node in nodes.items() if not node["leaf"]] == ["root", "root_0"]
    for name, mesh in scene.geometry.items():
        node = nodes[name]
        local = (mesh.vertices - node["centre"]) @ np.transpose(node["axes"])
        np.testing.assert_allclose(local.max(axis=0), node["half_sizes"], atol=1e-6)


def test_no_file_replaces_an_input_or_one_that_was_not_named(tmp_path):
    (tmp_path / "a.json").write_text("mine")
    for seed in range(2):
        written = random_tree(seed).save(tmp_path / "a.glb")
        assert [file.name for file in written] == ["a.glb", "a_2.json", "a_2_levels.png"]
    assert (tmp_path / "a.json").read_text() == "mine"
    with pytest.raises(InputError, match="is an input"):
        random_tree(0).save(tmp_path / "a.glb", [tmp_path / "a.glb"])


def balls(*centres):
    tree = random_tree(0, depth=1)
    return dataclasses.replace(
        tree,
        sizes=np.full((3, 3), 0.2),
        exponents=np.ones((3, 2)),
        translations=np.array([(0, 0, 0), *centres]),
    )


def test_the_sampled_iou_is_the_volumetric_one():
    grid = np.zeros((20, 20, 20), bool)
    grid[6:14, 6:14, 6:14] = True
    samples = Solid("cube", grid).samples(40_000, np.random.default_rng(0))
    assert samples.inside.mean() == pytest.approx(0.5, abs=0.01)
    assert samples.weights.mean() == pytest.approx(1, abs=0.02)
    assert tree_metrics.iou(balls((0, 0, 0), (0, 0, 0)), samples) == pytest.approx(np.pi / 6, abs=0.01)


def test_buried_surface_is_left_out_on_both_sides():
    rng, tree = np.random.default_rng(0), balls((-0.1, 0, 0), (0.1, 0, 0))
    points = tree_metrics.tree_surface(tree, rng, 2000)
    assert len(points) == 2000
    assert np.linalg.norm(points[:, None] - tree.translations[1:], axis=2).min() > 0.195
    boxes = np.concatenate([trimesh.creation.box((side,) * 3).triangles for side in (0.5, 0.3)])
    np.testing.assert_allclose(np.abs(tree_metrics.outer_surface(boxes, rng, 500)).max(axis=1), 0.25)
    assert tree_metrics.chamfer_l1(np.zeros((1, 3)), np.array([(3, 4, 0), (0, 0, 1.0)])) == (1 + 3) / 2


def test_a_node_that_changes_its_part_is_pure_and_not_accurate():
    steady = np.array([[[6, 2], [6, 0], [0, 2]]])
    assert tree_metrics.part_agreement(steady, steady, 1) == {"purity": 1, "accuracy": 1, "miou": 1}
    assert tree_metrics.part_agreement(steady[:, [0, 2, 1]], steady, 1) == {
        "purity": 1,
        "accuracy": 0,
        "miou": 0,
    }


def table():
    grid = np.zeros((32, 32, 32), bool)
    grid[2:30, 20:23, 6:26] = True
    for x in (3, 27):
        grid[x : x + 2, 4:20, 7:9] = grid[x : x + 2, 4:20, 23:25] = True
    return grid


@settings(derandomize=True, max_examples=5, deadline=None)
@given(seeds)
def test_regrouping_finds_a_tables_boxes_from_any_start(seed):
    voxels = np.argwhere(table())
    groups = grouping.regroup(voxels, random_tree(seed).owners(centre_of(voxels, 32)), 8)
    assert np.array_equal(np.sort(np.concatenate(groups)), np.arange(len(voxels)))
    assert sum(8 * grouping.box_of(voxels[group])[1].prod() for group in groups) < 1.05 * len(voxels)


def test_rebuilding_fits_a_solid_whatever_was_predicted():
    tree = refining.refit_ancestors(refining.rebuild(random_tree(0, depth=3), table()), table())
    assert len(tree.leaves) == 5
    assert tree_metrics.iou(tree, Solid("", table()).samples(20_000, np.random.default_rng(0))) > 0.93
    assert tree.qualities[list(tree.leaves)].min() > 0.7 > tree.qualities[0]


def test_a_box_gets_one_leaf_and_a_middling_root_is_split():
    grid = np.zeros((32,) * 3, bool)
    grid[2:14, 10:22, 10:22] = True
    tree = balls((-0.25, 0, 0), (0.3, 0, 0))
    assert len(refining.rebuild(tree, grid).leaves) == 1
    assert dataclasses.replace(tree, qualities=np.full(3, 0.8)).pruned(0.7).leaves == (1, 2)


def test_a_rounded_car_in_a_photograph_keeps_its_wheels():
    x, y, z = np.abs(np.indices((32,) * 3) - 15.5)
    wheels = (np.abs(x - 5) < 1) & (np.abs(z - 9) < 2) & (np.abs(np.arange(32) - 10.5) < 1)[:, None]
    grid = ((x / 8) ** 4 + (y / 5) ** 4 + (z / 16) ** 4 < 1) | wheels
    tree = refining.rebuild(random_tree(0, depth=3), grid, is_seen=True)
    lowest = np.argwhere(wheels)[np.argwhere(wheels)[:, 1] == 10]
    assert tree.contains(centre_of(lowest, 32)).mean() > 0.9


def test_a_slanted_rod_is_one_round_primitive():
    points = centre_of(np.indices((32,) * 3).reshape(3, -1).T, 32)
    x, y, z = Rotation.from_euler("xy", (0.5, 0.7)).apply(points).T
    grid = ((np.hypot(x, y) < 0.15) & (np.abs(z) < 0.4)).reshape(32, 32, 32)
    tree = refining.rebuild(random_tree(0).cut(0), grid)
    np.testing.assert_allclose(tree.sizes[0], (0.15, 0.15, 0.4), atol=0.015)
    assert tree.exponents[0, 0] < 0.4 and tree.exponents[0, 1] > 0.8


@quick
@given(seeds)
def test_the_fits_slopes_are_those_of_its_distances(seed):
    tree = random_tree(seed, depth=0)
    values, axes = np.c_[8 * tree.sizes + 2, tree.exponents + 0.2, tree.translations], tree.matrices
    tree = tree.with_rows([0], {"sizes": values[:, :3], "exponents": values[:, 3:5]})
    points = tree.mesh(0).vertices.T.astype("float32")
    distances, _, slopes = fitting.signed_distances(values, axes, points)
    assert np.abs(distances).max() < 1e-3

    def moved(step):
        return fitting.signed_distances(
            values + step[:8], Rotation.from_rotvec(step[8:]).as_matrix() @ axes, points
        )[0]

    measured = [(moved(step) - moved(-step)) / 2e-3 for step in 1e-3 * np.eye(11)]
    np.testing.assert_allclose(slopes, measured, atol=0.03)


def test_roles_tell_arms_from_backs_without_labels():
    labels = chairs(24, seed=2, arms=True)
    known = roles.learn(labels[:20] > 0, np.random.default_rng(0))
    trees = [refining.rebuild(random_tree(0, depth=4), grid > 0, known) for grid in labels[20:]]
    tables = np.stack(
        [tree_metrics.part_table(t, g, 4)[:15] for t, g in zip(trees, labels[20:], strict=True)]
    )
    assert tree_metrics.part_agreement(tables, tables, 3)["accuracy"] > 0.75
    assert set(tables[:, 7:].sum(axis=0).argmax(axis=1)) == {0, 1, 2, 3}


@quick
@given(seeds, st.booleans())
def test_seating_keeps_every_primitive_and_puts_none_under_another(seed, has_roles):
    fitted = random_tree(seed, depth=4)
    known = np.random.default_rng(seed).normal(size=roles.SHAPE) * (np.arange(8) < 7) if has_roles else None
    tree = seating.seated(fitted, random_tree(seed + 1, depth=4), table(), known)
    before, after = (sorted(map(tuple, t.translations[list(t.leaves)])) for t in (fitted, tree))
    assert before == after and tree.pruned().leaves == tree.leaves


def test_primitives_that_share_a_home_stay_together_however_many_they_are():
    known = np.zeros(roles.SHAPE)
    known[1:, 1] = 100
    tree = seating.seated(random_tree(0, depth=3), random_tree(1, depth=3), table(), known)
    assert tree.level(3) == [7] and len(tree.leaves) == 8
