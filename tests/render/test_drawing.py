import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from dc_tf.geometry import meshing
from dc_tf.geometry.chairs import PART_NAMES, chairs
from dc_tf.geometry.colours import part_colours, to_linear, to_srgb
from dc_tf.render import drawing, rasterising
from dc_tf.render.rasterising import Camera, rasterise

seeded = settings(derandomize=True, max_examples=20, deadline=None)


def plain_depths(triangles, size):
    """Each triangle's depth at each pixel, by barycentric coordinates."""
    row, column = np.indices((size, size)) + 0.5
    pixels = np.stack([column, row, np.ones_like(row)], axis=-1)
    weights = np.stack([pixels @ np.linalg.inv(np.c_[t[:, :2], np.ones(3)]) for t in triangles])
    return np.where(
        (weights >= 0).all(axis=-1), np.einsum("frcw,fw->frc", weights, triangles[..., 2]), np.inf
    )


@seeded
@given(st.integers(0, 10**6))
def test_the_z_buffer_agrees_with_brute_force(seed):
    triangles = np.random.default_rng(seed).uniform(-6, 30, (7, 3, 3))
    depths = plain_depths(triangles, 24)
    face, depth = rasterise(triangles, 24)
    np.testing.assert_allclose(depth, depths.min(axis=0), atol=1e-3)
    np.testing.assert_array_equal(face, np.where(np.isfinite(depth), depths.argmin(axis=0), -1))


def test_batches_do_not_change_the_picture(monkeypatch):
    triangles = np.random.default_rng(0).uniform(0, 40, (50, 3, 3))
    whole = rasterise(triangles, 40)[0]
    monkeypatch.setattr(rasterising, "_PIXELS_AT_ONCE", 300)
    np.testing.assert_array_equal(rasterise(triangles, 40)[0], whole)


def test_the_camera_has_x_to_the_right_y_up_and_z_in_front():
    origin, x, y, z = Camera(azimuth=0, elevation=0).project(np.eye(4, 3, -1) / 4, 100)
    assert x[0] > origin[0] and y[1] < origin[1] and z[2] < origin[2]


def test_a_picture_shows_each_part_in_its_hue_and_a_boolean_grid_in_grey():
    chair = chairs(1, seed=0, arms=True)[0]
    pixels = drawing.picture(chair, 128).reshape(-1, 3) + 1.0
    pixels /= np.linalg.norm(pixels, axis=1, keepdims=True)
    for colour in part_colours(4)[1:]:
        assert (pixels @ (colour / np.linalg.norm(colour)) > 0.998).sum() > 20
    grey = drawing.picture(chair > 0, 128).astype(int)
    assert grey.min() < 180 and np.ptp(grey, axis=-1).max() < 20


def test_flipped_faces_look_the_same():
    triangles, labels = trimesh.creation.icosphere(2, 0.4).triangles, np.ones(320, int)
    a, b = (drawing.picture(drawing.mesh_figure(t, labels), 64) for t in (triangles, triangles[:, ::-1]))
    assert np.abs(a.astype(int) - b).mean() < 0.1


def test_a_sheet_takes_blanks_empty_grids_points_ragged_rows_and_any_text():
    chair = chairs(1, seed=0)[0]
    points = drawing.points_figure(np.random.default_rng(0).uniform(-0.4, 0.4, (50, 3)), np.ones(50, int))
    rows = [[chair, None, 0 * chair], [points]]
    image = drawing.sheet(rows, ["$\\frac{$ \x1b" + "long" * 99, ""], ["a\nb"], PART_NAMES * 5, size=64)
    assert image.dtype == np.uint8 and image.shape[2] == 3 and 3 * 64 < image.shape[1] < 6 * 64


def test_colours_are_distinct_and_survive_linear_light():
    colours = part_colours(50)
    assert len(np.unique(colours, axis=0)) == 51
    np.testing.assert_array_equal(to_srgb(to_linear(colours)), colours)
    np.testing.assert_array_equal(colours[:5], part_colours(4))


@seeded
@given(st.integers(0, 10**6))
def test_surfaces_of_grids_are_closed_and_face_outwards(seed):
    filled = np.random.default_rng(seed).random((3, 5, 7)) < 0.5  # It reaches the grid's sides.
    cubes, smooth = meshing.cube_surface(filled), meshing.smooth_surface(filled)
    assert trimesh.Trimesh(cubes.vertices, cubes.faces).volume == pytest.approx(filled.sum())
    rounded = trimesh.Trimesh(smooth.vertices, smooth.faces, process=False)
    assert rounded.is_watertight and rounded.volume > 0


def test_a_smooth_part_lies_where_its_voxels_do():
    labels = np.zeros((16, 16, 16), np.uint8)
    assert meshing.smooth_parts(labels) == {}
    labels[2:10, 4:12, 8:16] = 3
    patch = meshing.smooth_parts(labels)[3]
    mesh = trimesh.Trimesh(patch.vertices, patch.faces)
    np.testing.assert_allclose((mesh.bounds + 0.5) * 16, [[2, 4, 8], [10, 12, 16]], atol=0.25)
    assert mesh.body_count == 1
