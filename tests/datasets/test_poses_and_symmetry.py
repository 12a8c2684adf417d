"""Turning shapes to agree, and mirroring only what stays true."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from labelled_sources import (
    bench,
    make_folder,
    part_iou,
    pieces,
    planned,
    write_obj,
)

from dc_tf.datasets import aligning, symmetry
from dc_tf.datasets.augment import augment
from dc_tf.geometry import humans
from dc_tf.geometry.chairs import chairs
from dc_tf.geometry.frames import POSES, Pose

seeded = settings(derandomize=True, deadline=None, max_examples=25)


@settings(seeded, max_examples=8)
@given(st.integers(0, 10**6))
def test_shapes_in_any_poses_are_turned_to_agree(seed):
    poses = [POSES[i] for i in np.random.default_rng(seed).integers(0, 24, 12)]
    turned = [pose.turn_back(chair) for pose, chair in zip(poses, chairs(12, seed), strict=True)]
    descriptors = aligning.describe(turned, range(1, 5))
    assert aligning.agreeing_poses(descriptors, poses[:1]) == poses
    unaided = aligning.agreeing_poses(descriptors, list(POSES))
    for pose, grid in zip(unaided, turned, strict=True):  # Training mirrors across X.
        assert np.array_equal(pose.turn(grid), pose.turn(grid)[::-1])


def test_a_folder_that_agrees_is_left_as_it_is():
    assert set(aligning.agreeing_poses(aligning.describe(chairs(60, 0), range(1, 5)), list(POSES))) == {
        POSES[0]
    }


def test_up_and_front_describe_the_first_file(tmp_path):
    reference = planned(make_folder(tmp_path))[1]
    poses = [Pose("-x", "+y"), Pose("+z", "-y"), Pose(), Pose("+z", "-y")]
    for seed, pose in enumerate(poses):
        write_obj(tmp_path / f"s{seed}.obj", pieces(bench(seed)), 100 * pose.rotation)
    plan, grids = planned(tmp_path, up="-X", front="y")
    assert [Pose(*axes) for axes in plan.notes["poses"].values()] == poses
    assert min(part_iou(grids[key], reference[key]) for key in reference) > 0.8


def with_sides(grids):
    """The legs at +X are the part 5."""
    return np.where((grids == 3) & (np.arange(32)[:, None, None] >= 16), 5, grids).astype(np.uint8)


def test_upright_shapes_with_left_and_right_parts_stay_upright():
    descriptors = aligning.describe(with_sides(chairs(12, 0)), range(1, 6))
    assert set(aligning.agreeing_poses(descriptors, list(POSES))) == {POSES[0]}


def test_paired_parts_are_found_from_the_shapes():
    grids = chairs(12, 0)
    assert symmetry.mirror_of(grids) == symmetry.UNPAIRED
    assert symmetry.mirror_of(with_sides(grids)) == (0, 1, 2, 5, 4, 3)
    assert symmetry.mirror_of(np.stack(humans.humans(24, 0))) == (0, 1, 2, 4, 3, 6, 5)
    assert symmetry.mirror_of(grids.transpose(0, 3, 2, 1)) is None  # They all face +X.
    assert symmetry.mirror_of(grids, "never") is None


@seeded
@given(st.integers(0, 10**6))
def test_augmenting_keeps_each_part_on_its_side(seed):
    (chair,) = chairs(1, seed % 5)

    def x_of(labels, part):
        return np.argwhere(labels == part)[:, 0].mean()

    paired = augment(with_sides(chair), np.random.default_rng(seed), mirror=(0, 1, 2, 5, 4, 3))
    assert x_of(paired, 5) > x_of(paired, 3)
    assert np.array_equal(paired > 0, augment(chair, np.random.default_rng(seed)) > 0)
    lopsided = augment(chair.transpose(2, 1, 0), np.random.default_rng(seed), mirror=None)
    assert x_of(lopsided, 1) < x_of(lopsided, 2)
