"""Poses, frames and voxelisation."""

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from dc_tf.errors import InputError
from dc_tf.geometry import voxelising
from dc_tf.geometry.chairs import chairs
from dc_tf.geometry.frames import POSES, Frame, Pose, centre_of, poses_with
from dc_tf.geometry.shape import Grid, Points
from dc_tf.geometry.surface_voxels import surface_voxels
from dc_tf.geometry.voxelising import coarsen, voxelise
from dc_tf.io.reading import as_shape

quick = settings(max_examples=25, deadline=None, derandomize=True)
seeds = st.integers(0, 2**32 - 1)
poses = st.sampled_from(POSES)


def solid(source, pose=POSES[0], resolution=32):
    shape = as_shape(source)
    return voxelise(shape, Frame.around(shape, pose, resolution), resolution)


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def test_the_poses_are_the_24_rotations_and_take_up_and_front_to_y_and_z():
    assert len({pose.rotation.tobytes() for pose in POSES}) == 24
    assert all(round(np.linalg.det(pose.rotation)) == 1 for pose in POSES)
    np.testing.assert_array_equal(POSES[0].rotation, np.eye(3))
    rotation = Pose("+z", "-x").rotation
    assert (rotation @ (0, 0, 1)).tolist() == [0, 1, 0]
    assert (rotation @ (-1, 0, 0)).tolist() == [0, 0, 1]


@pytest.mark.parametrize("pose", POSES, ids=str)
def test_turning_a_grid_moves_its_voxels_as_the_rotation_moves_points(pose):
    grid = np.random.default_rng(0).random((3, 5, 7)) < 0.3
    moved = Grid.centred(grid).centres @ pose.rotation.T
    assert set(map(tuple, moved.round(6))) == set(map(tuple, Grid.centred(pose.turn(grid)).centres.round(6)))
    np.testing.assert_array_equal(pose.turn_back(pose.turn(grid)), grid)


def test_either_axis_alone_leaves_four_poses_however_it_is_typed():
    assert poses_with(" Z ", "−Y") == [Pose("+z", "-y")]
    assert [len(poses_with(up="-x")), len(poses_with(front="y")), len(poses_with())] == [4, 4, 24]
    with pytest.raises(InputError, match="right angles"):
        poses_with("y", "-y")
    with pytest.raises(InputError, match="--front must be"):
        poses_with(front="north")


@quick
@given(seeds, poses, st.floats(-6, 6))
def test_a_frame_fits_the_shape_between_the_outer_voxel_centres_and_goes_back(seed, pose, exponent):
    rng = np.random.default_rng(seed)
    points = (rng.random((20, 3)) + rng.normal(size=3) * 100) * 10**exponent
    frame = Frame.around(Points(points), pose, 32)
    inside = frame.to_project(points)
    np.testing.assert_allclose(inside.min(axis=0), -inside.max(axis=0), atol=1e-9)
    assert inside.max() == pytest.approx(centre_of(31, 32))
    np.testing.assert_allclose(frame.to_file(inside), points, rtol=1e-9)
    np.testing.assert_allclose(trimesh.transform_points(points, frame.matrix), inside, atol=1e-6)


def touched(corners, resolution, reach):
    """The voxels whose centres are within `reach` of a triangle on all axes: no axis separates the two."""
    sides = corners - np.roll(corners, 1, axis=0)
    axes = np.vstack([np.eye(3), np.cross(*sides[:2]), *(np.cross(side, np.eye(3)) for side in sides)])
    centres = centre_of(np.moveaxis(np.indices((resolution,) * 3), 0, -1), resolution) @ axes.T
    slack, spans = np.abs(axes).sum(axis=1) * reach / resolution, corners @ axes.T
    return ((centres >= spans.min(axis=0) - slack) & (centres <= spans.max(axis=0) + slack)).all(axis=-1)


@quick
@given(seeds, st.sampled_from([1, 0.2, 0.01, 0]), st.sampled_from([1, 0.1]))
def test_a_triangle_marks_exactly_the_voxels_that_it_touches(seed, width, size):
    corners = np.random.default_rng(seed).uniform(-0.5, 0.5, (3, 3)) * size
    corners[2] = corners[2] * width + corners[:2].mean(axis=0) * (1 - width)
    drawn = surface_voxels(corners, np.array([[0, 1, 2]]), 16)
    assert (touched(corners, 16, 0.498) <= drawn).all() and (drawn <= touched(corners, 16, 0.502)).all()


@quick
@given(seeds, st.sampled_from([3, 4, 24]), st.sampled_from([0, 45, 17]))
def test_a_straight_post_has_no_ribs(seed, corners, degrees):
    turn = trimesh.transformations.euler_matrix(0, 0, np.radians(degrees))
    grid = solid(
        trimesh.creation.cylinder(np.random.default_rng(seed).uniform(0.05, 0.3), 1, corners, transform=turn)
    )
    assert (grid == grid[:, :, :1]).all()


def test_faces_on_the_grids_planes_give_a_clean_and_symmetric_box():
    box = trimesh.creation.box((31, 8, 20))
    box.vertices += np.random.default_rng(0).normal(0, 1e-6, (8, 3))
    np.testing.assert_array_equal(solid(box), np.pad(np.ones((32, 8, 20), bool), [(0,), (12,), (6,)]))


@quick
@given(seeds)
def test_a_tilted_box_fills_without_a_leak_whichever_way_its_faces_point(seed):
    rng = np.random.default_rng(seed)
    turn = trimesh.transformations.random_rotation_matrix(rng.random(3))
    box = trimesh.creation.box(rng.uniform(0.4, 1, 3), turn)
    faces = np.where(rng.random((12, 1)) < 0.5, box.faces, box.faces[:, ::-1])
    shape = as_shape(trimesh.Trimesh(box.vertices, faces, process=False))
    frame = Frame.around(shape)
    centres = frame.to_file(centre_of(np.moveaxis(np.indices((32,) * 3), 0, -1), 32))
    outside_by = (np.abs(centres @ turn[:3, :3]) - np.abs(box.vertices @ turn[:3, :3]).max(axis=0)).max(
        axis=-1
    )
    grid = voxelise(shape, frame, 32)
    assert grid[outside_by < 0].all()
    assert not grid[outside_by > 0.87 * frame.size / 32].any()


def test_a_mesh_with_cracks_is_still_solid_and_keeps_its_margins():
    ball = trimesh.creation.icosphere(4).apply_scale((1, 0.5, 0.5))
    cracked = solid(trimesh.Trimesh(ball.vertices, ball.faces[np.arange(len(ball.faces)) % 50 > 0]))
    assert cracked.shape == (32, 32, 32)
    assert iou(cracked, solid(ball)) > 0.99
    assert cracked[16, 16, 16]


def test_many_slivers_are_thinned_out_and_a_hopeless_tangle_is_refused(monkeypatch):
    drum = trimesh.creation.cylinder(0.4, 1, sections=3000)
    whole = solid(drum)
    monkeypatch.setattr("dc_tf.geometry.surface_voxels._MANY_CROSSINGS", 0)
    assert iou(solid(drum), whole) > 0.99
    monkeypatch.setattr("dc_tf.geometry.surface_voxels._MOST_CROSSINGS", 1000)
    with pytest.raises(InputError, match="too tangled"):
        solid(drum)


@quick
@given(seeds, poses, st.tuples(*[st.integers(0, 9)] * 3))
def test_a_grid_of_the_right_resolution_keeps_its_voxels_whatever_its_padding(seed, pose, padding):
    chair = chairs(1, seed)[0] > 0
    grid = solid(np.pad(pose.turn_back(chair), [(pad, 3) for pad in padding]), pose)
    assert grid.sum() == voxelising.fill(chair).sum()
    np.testing.assert_array_equal(solid(pose.turn_back(grid), pose), grid)


@pytest.mark.parametrize("size", [12, 33, 50, 64, 100])
def test_resampling_loses_no_thin_part(size):
    wires = np.zeros((size,) * 3, bool)
    places = (size // 5, size // 2, size - 2)
    for place in places:
        wires[:, place, size - place] = True
    grid = solid(wires)
    assert ndimage.label(grid)[1] == len(places)
    assert grid.any(axis=(1, 2)).all()


def test_coarsening_is_a_maximum_over_blocks():
    grid = np.random.default_rng(0).random((64,) * 3) < 0.02
    for block in (2, 4):
        expected = grid.reshape((64 // block, block) * 3).any(axis=(1, 3, 5))
        np.testing.assert_array_equal(coarsen(grid, 64 // block), expected)


def test_a_sparse_cloud_looks_like_its_solid_and_keeps_every_point():
    rng = np.random.default_rng(0)
    for chair in chairs(4, seed=0) > 0:
        surface = np.argwhere(chair & ~ndimage.binary_erosion(chair))
        voxels = surface[rng.choice(len(surface), 1024)]
        points = centre_of(voxels + rng.uniform(-0.45, 0.45, voxels.shape), 32)
        grid = voxelise(Points(points), Frame(POSES[0], np.zeros(3), 1.0), 32)
        assert grid[tuple(voxels.T)].all()
        assert iou(grid, chair) > 0.65


@pytest.mark.parametrize("resolution", [8, 16, 64])
def test_a_cloud_of_very_few_or_repeated_points_is_voxelised(resolution):
    assert solid(np.tile(np.eye(4, 3), (3, 1)), resolution=resolution).sum() >= 4
