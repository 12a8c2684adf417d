import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from dc_tf.geometry.faceting import faceted_parts

X, Y, Z = np.indices((16,) * 3) + 0.5


def meshes(labels, field=None):
    """In voxels, with equal vertices merged, as a reader of the file has them."""
    parts = faceted_parts(labels.astype(np.uint8), field)
    return {k: trimesh.Trimesh((p.vertices + 0.5) * len(labels), p.faces) for k, p in parts.items()}


def test_boxes_keep_their_faces_and_edges_and_meet_exactly():
    labels = np.zeros((16,) * 3)
    assert meshes(labels) == {}
    labels[2:12, 8:10, 3:13], labels[2:3, 0:8, 3:4] = 1, 3
    seat, leg = meshes(labels).values()
    assert (seat.volume, seat.area, leg.volume, leg.area) == pytest.approx((200, 280, 8, 34))
    np.testing.assert_allclose(leg.bounds, [[2, 0, 3], [3, 8, 4]], atol=1e-6)


@pytest.mark.parametrize("slope", [0.2, 0.35, 0.5])
def test_stairs_become_one_plane(slope):
    (mesh,) = meshes(2 + slope * Z > Y).values()
    x, y, z = mesh.triangles_center.T
    top = (np.abs(y - 2 - slope * z) < 0.7) & (np.abs(x - 8) < 7) & (np.abs(z - 8) < 5)
    angles = np.degrees(np.arccos(mesh.face_normals[top] @ [0, 1, -slope] / np.hypot(1, slope) - 1e-9))
    assert np.average(angles, weights=mesh.area_faces[top]) < 3


@pytest.mark.parametrize("slope", [0.25, 0.5])
def test_a_stepped_seam_becomes_straight_and_the_outside_stays_flat(slope):
    lower, upper = meshes((np.abs(X - 8) < 4) * (1 + (4 + slope * Z < Y))).values()
    assert lower.volume + upper.volume == pytest.approx(8 * 16 * 16, rel=1e-3)
    _, y, z = lower.vertices.T
    assert np.std((y - slope * z)[(np.abs(z - 8) < 5) & (y - slope * z > 3.7)]) < 0.1


def test_scratches_go_but_slits_and_ribs_of_another_part_stay():
    plain = (np.abs(Y - 8) < 2) * 1
    marked = plain.copy()
    marked[4, 9, 3:12], marked[10, 10, 3:12] = 0, 1
    assert meshes(marked)[1].area == pytest.approx(meshes(plain)[1].area)
    marked[4, :, 3:12], marked[10, 10, 3:12] = 0, 2
    assert meshes(marked)[1].euler_number == 0 and meshes(marked)[2].volume > 1


def test_a_cylinder_is_round_with_sharp_rims():
    (mesh,) = meshes((np.hypot(X - 8, Z - 8) < 6.2) & (np.abs(Y - 8) < 5)).values()
    x, y, z = mesh.vertices.T
    assert np.hypot(x - 8, z - 8)[np.abs(y - 8) < 4.9].std() < 0.15
    assert mesh.area_faces[mesh.face_normals[:, 1] > 0.9999].sum() > 0.95 * np.pi * 6.2**2


def test_the_field_places_the_surface_within_a_voxel():
    field = np.where(Y < 4, 1, np.where(Y < 5, 0.7, 0))
    assert meshes(field > 0.5, field)[1].bounds[1, 1] == pytest.approx(4.7, abs=0.01)


def test_voxels_that_meet_at_corners_become_one_bar():
    labels = np.zeros((16,) * 3)
    labels[range(8), range(8), range(8)] = 1
    assert meshes(labels)[1].body_count == 1


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(0, 10**6), st.floats(0.1, 0.9))
def test_any_parts_are_closed_and_face_outwards(seed, share):
    rng = np.random.default_rng(seed)
    labels = (rng.random((5,) * 3) < share) * rng.integers(1, 3, (5,) * 3)
    found = meshes(labels, rng.random(labels.shape))
    assert set(found) == set(np.unique(labels)) - {0}
    assert all(mesh.is_watertight and mesh.volume > 0 for mesh in found.values())
