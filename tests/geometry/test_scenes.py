"""Rotations, floors, strays and several objects, judged by the bundled recogniser."""

import dataclasses

import numpy as np
import pytest
import staging
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from dc_tf.editing.inputs import open_shape
from dc_tf.errors import InputError
from dc_tf.geometry.chairs import chairs
from dc_tf.geometry.frames import POSES, Pose
from dc_tf.geometry.rotations import angle_between
from dc_tf.geometry.scenes import SeveralObjects, find_subject
from dc_tf.geometry.shape import Points
from dc_tf.io.reading import as_shape


def boxes(*bounds):
    return trimesh.util.concatenate([trimesh.creation.box(bounds=np.reshape(b, (2, 3))) for b in bounds])


def legs(x, z, height):
    return [(a - 0.02, 0, b - 0.02, a + 0.02, height, b + 0.02) for a in (-x, x) for b in (-z, z)]


def moved(mesh, *shift):
    return mesh.copy().apply_translation(shift)


CHAIR = boxes(
    (-0.25, 0.45, -0.25, 0.25, 0.5, 0.25), (-0.25, 0.5, -0.25, 0.25, 1, -0.2), *legs(0.23, 0.23, 0.45)
)
TABLE = boxes((-0.8, 0.7, -0.5, 0.8, 0.73, 0.5), *legs(0.6, 0.4, 0.7))
CAFE_TABLE = boxes(
    (-0.6, 0.7, -0.6, 0.6, 0.72, 0.6), (-0.03, 0.03, -0.03, 0.03, 0.7, 0.03), (-0.2, 0, -0.2, 0.2, 0.03, 0.2)
)
LAMP = boxes(
    (-0.3, 0, -0.3, 0.3, 0.02, 0.3), (-0.01, 0.02, -0.01, 0.01, 1, 0.01), (-0.1, 0.9, -0.1, 0.1, 1.1, 0.1)
)


@pytest.mark.parametrize("scene", staging.SCENES)
def test_the_chair_alone_is_kept_and_stood_upright(chair, scene):
    staged = staging.SCENES[scene](CHAIR, np.random.default_rng(1))
    opened, own = open_shape(chair, staged.source, pick=1), staged.own
    assert angle_between(opened.frame.pose.rotation @ staged.rotation, np.eye(3)) < 2
    assert opened.kept[:own].mean() > 0.85 and opened.kept[own:].sum() <= 5
    assert ("set aside" in opened.note) == (len(opened.kept) > own)
    labels = np.ones(opened.kept.sum(), np.uint8)
    np.testing.assert_array_equal(opened.for_file(labels), opened.kept)
    np.testing.assert_array_equal(opened.from_file(opened.for_file(labels)), labels)


@settings(derandomize=True, max_examples=5, deadline=None)
@given(st.integers(0, 2**31), st.sampled_from([1e-3, 1, 1e3]))
def test_any_rotation_and_scale_leads_to_the_same_frame(chair, seed, scale):
    points = (Rotation.random(rng=seed).apply(np.array(CHAIR.vertices)) + 7) * scale
    frame = open_shape(chair, trimesh.Trimesh(points, CHAIR.faces, process=False)).frame
    np.testing.assert_allclose(frame.to_project(points), (CHAIR.vertices - (0, 0.5, 0)) * 31 / 32, atol=1e-5)
    np.testing.assert_allclose(frame.to_file(frame.to_project(points)), points, rtol=1e-9)


def test_an_upright_file_is_left_exactly_as_it_is(chair):
    for source in (CHAIR, *(chairs(6, seed=2) > 0)):
        opened = open_shape(chair, source)
        assert opened.frame.pose == POSES[0] and opened.note == "the shape: found up +y, front +z"


@pytest.mark.parametrize("count", [1000, 4000])
def test_a_cloud_keeps_its_thin_dotted_legs(chair, count):
    thin = CHAIR.copy()
    thin.vertices[16:, ::2] -= 0.9 * (thin.vertices[16:, ::2] - 0.23 * np.sign(thin.vertices[16:, ::2]))
    assert open_shape(chair, trimesh.sample.sample_surface(thin, count, seed=0)[0]).kept.mean() > 0.998


def test_points_beside_triangles_count_if_they_are_a_part_and_go_if_they_stray(chair):
    cloud = trimesh.sample.sample_surface(boxes(*legs(0.23, 0.23, 0.45)), 600, seed=0)[0]
    mixed = dataclasses.replace(as_shape(CHAIR.submesh([range(24)], append=True)), points=Points(cloud))
    assert open_shape(chair, mixed).shape is mixed
    assert (
        open_shape(chair, dataclasses.replace(as_shape(CHAIR), points=Points(cloud[:3] + 9))).shape.points
        is None
    )


def test_a_given_up_is_exact_and_the_turn_about_it_is_found(chair):
    turn = Rotation.from_euler("xz", (90, 30), degrees=True).as_matrix()
    pose = open_shape(chair, trimesh.Trimesh(CHAIR.vertices @ turn.T, CHAIR.faces), up="z").frame.pose
    np.testing.assert_allclose(pose.rotation[1], (0, 0, 1), atol=1e-12)
    assert angle_between(pose.rotation @ turn, np.eye(3)) < 1 and pose.square == Pose("+z", "-y")


def test_what_is_cut_from_a_scanned_floor_is_still_solid():
    points = trimesh.sample.sample_surface(boxes((-0.5, 0, -0.5, 0.5, 1, 0.5)), 20_000, seed=0)[0]
    x, z = np.mgrid[-2:2:150j, -2:2:150j].reshape(2, -1)
    opened = open_shape(None, np.r_[points, np.c_[x, 0 * x, z]])
    assert opened.note.endswith("set aside a floor") and opened.grid.mean() > 0.9


def test_a_club_chairs_underside_is_no_second_floor(chair):
    sides = [(x, 0.12, -0.4, x + 0.15, 0.6, 0.4) for x in (-0.45, 0.3)]
    club = boxes(
        (-0.3, 0.12, -0.4, 0.3, 0.4, 0.4), (-0.3, 0.4, -0.4, 0.3, 0.8, -0.25), *sides, *legs(0.4, 0.35, 0.12)
    )
    staged = staging.scanned(club, np.random.default_rng(0))
    assert open_shape(chair, staged.source).kept[: staged.own].mean() > 0.98


def test_feet_no_higher_than_a_floors_roughness_stay(chair):
    glides = boxes(*(np.add(leg, (-0.01, -0.004, -0.01, 0.01, 0, 0.01)) for leg in legs(0.23, 0.23, 0.002)))
    own, ground = trimesh.util.concatenate([CHAIR, glides]), staging.level(np.random.default_rng(0), 2, 3, 40)
    ground.vertices += np.random.default_rng(0).normal(0, 0.002, ground.vertices.shape)
    ground.vertices[0, 1] = 0.6  # A spike, so that it is no flat piece.
    kept = open_shape(chair, trimesh.util.concatenate([own, ground]), pick=1).kept
    assert kept[: len(own.faces)].all() and kept[len(own.faces) :].mean() < 0.01


def test_a_grid_loses_its_floor_and_its_speck(chair):
    grid, own = np.zeros((2, 80, 60, 80), bool)
    grid[20:52, 4:36, 20:52] = own[20:52, 4:36, 20:52] = chairs(1, seed=3)[0] > 0
    grid[:, np.flatnonzero(own.any(axis=(0, 2)))[0] - 1] = grid[70, 55, 70] = True
    opened = open_shape(chair, grid)
    np.testing.assert_array_equal(opened.kept, own)
    assert opened.note.endswith("set aside a floor and 1 stray voxel")


@pytest.mark.parametrize("gap", [0.5, 0.0])
def test_two_chairs_are_listed_and_either_can_be_picked(chair, gap):
    other = CHAIR.copy().apply_transform(trimesh.transformations.rotation_matrix(np.pi / 4, (0, 1, 0)))
    scene = trimesh.Scene({"left": CHAIR, "right": moved(other, 0.25 + 0.125**0.5 + gap, 0, 0)})
    with pytest.raises(
        SeveralObjects, match=r"^a\.glb: holds 2 objects \(1: 'left', 0.5 × 1 × 0.5 at"
    ) as caught:
        open_shape(chair, scene, name="a.glb")
    assert len(caught.value.objects) == 2
    np.testing.assert_array_equal(open_shape(chair, scene, pick="2").kept, np.arange(144) >= 72)
    assert open_shape(chair, scene, pick="all", force=True).kept.all()
    assert open_shape(None, scene).kept.all()
    with pytest.raises(SeveralObjects):
        open_shape(chair, scene, pick=3)


def test_the_one_chair_beside_a_table_is_taken_and_a_floating_part_stays_with_it(chair):
    headrest = boxes((-0.2, 1.07, -0.25, 0.2, 1.2, -0.2))
    opened = open_shape(chair, trimesh.util.concatenate([moved(TABLE, 1.2, 0, 0), CHAIR, headrest]))
    np.testing.assert_array_equal(opened.kept, np.arange(144) >= 60)
    assert "set aside 1 other object; took object 2 of 2" in opened.note


@pytest.mark.parametrize(
    ("mesh", "is_judged"), [(TABLE, False), *((m, j) for m in (CAFE_TABLE, LAMP) for j in (False, True))]
)
def test_a_tables_top_and_a_lamps_base_are_no_floor_but_a_floor_under_them_is(chair, mesh, is_judged):
    judge, z_up = chair.judge if is_judged else None, Pose("+z", "-y").rotation
    cloud = trimesh.sample.sample_surface(mesh, 3000, seed=0)[0]
    for source in (mesh, cloud, trimesh.Trimesh(mesh.vertices @ z_up, mesh.faces)):
        assert find_subject(as_shape(source), judge).kept.all()
    floor = staging.level(np.random.default_rng(0), 4, 5)
    subject = find_subject(as_shape(trimesh.util.concatenate([mesh, floor])), judge)
    assert subject.aside == "a floor" and subject.kept.sum() == len(mesh.faces)


def test_a_refusal_names_what_is_left_and_a_forced_shape_keeps_its_formats_up(chair, tmp_path):
    crate = boxes((-0.5, 0, -0.3, 0.5, 0.7, 0.3))
    with pytest.raises(InputError, match=r"does not look like the chair .* even with a floor set aside"):
        open_shape(chair, trimesh.util.concatenate([crate, staging.level(np.random.default_rng(0), 4, 5)]))
    crate.export(tmp_path / "crate.stl")
    assert open_shape(chair, crate, force=True).note.startswith("the shape: assumed up +y")
    assert open_shape(chair, tmp_path / "crate.stl", force=True).frame.pose.up == "+z"
    assert open_shape(None, tmp_path / "crate.stl").frame.pose == Pose("+z", "-y")


@pytest.mark.parametrize("pick", [0, -1, "first", 1.5, 2])
def test_a_bad_pick_is_refused(pick):
    with pytest.raises(InputError, match="object"):
        open_shape(None, CHAIR, pick=pick)


@settings(derandomize=True, max_examples=6, deadline=None)
@given(st.integers(0, 2**31), st.integers(4, 40), st.booleans())
def test_any_scrap_of_geometry_is_opened_or_refused_in_words(chair, seed, count, is_mesh):
    rng = np.random.default_rng(seed)
    points = rng.integers(3, size=(count, 3)) * rng.choice([1, 1, 1, 100.0], (count, 1))
    source = (
        trimesh.Trimesh(points, rng.integers(count, size=(count, 3)), process=False) if is_mesh else points
    )
    try:
        opened = open_shape(chair, source, force=True)
    except InputError as error:
        assert "flat" in str(error) or "objects" in str(error)
    else:
        assert opened.grid.any() and np.isfinite(opened.frame.matrix).all()
