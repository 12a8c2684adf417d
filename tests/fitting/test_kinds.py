"""Cars, airplanes and lamps."""

import itertools

import numpy as np
import pytest
import trimesh
from box_chairs import box, in_file, named, turned

import dc_tf
from dc_tf.fitting.cutting import cut
from dc_tf.fitting.part_field import PartField
from dc_tf.fitting.planes import within
from dc_tf.geometry.patches import face_normals, norm, scatter, share_out


def test_a_hood_with_no_boundary_of_its_own_is_cut_out():
    car = box((-0.22, 0.22), (-0.15, 0.14), (-0.48, 0.48))
    points = scatter(np.array(car.triangles), share_out(car.area_faces, 20_000))[0]
    is_hood = within(points, np.array([(-0.16, 0.14, 0.12), (0.16, 0.14, 0.42)]), 0.001)
    field = PartField.of_surface(points, np.c_[~is_hood, is_hood] * 0.6 + 0.2)
    mesh, labels, _ = cut(np.array(car.vertices), np.array(car.faces), field)
    hood = mesh.vertices[mesh.faces[labels == 2]]
    assert (hood[..., 1] == pytest.approx(0.14)) and hood[..., 2].min() > 0.1
    assert norm(face_normals(hood)).sum() == pytest.approx(0.32 * 0.3, rel=0.3)


def test_a_hood_lies_over_the_old_one_and_leaves_no_hole():
    def car(height, width):
        hood = box((-width, width), (height - 0.005, height + 0.005), (0.1, 0.45))
        return named({"body": box((-0.22, 0.22), (0, height), (-0.5, 0.5)), "hood": hood}, part_names=())

    result = dc_tf.swap(car(0.3, 0.15), car(0.36, 0.1), "hood")
    np.testing.assert_allclose(
        in_file(result, "hood").bounds, [(-0.15, 0.295, 0.1), (0.15, 0.307, 0.45)], atol=0.004
    )
    assert 0.3 < in_file(result, "body").bounds[1, 1] < in_file(result, "hood").bounds[1, 1]


def test_an_airplane_does_not_stand_on_low_wings():
    def airplane(low):
        wings = {
            f"wing_{i}": box(x, (low, 0.04), (-0.1, 0.1))
            for i, x in enumerate([(-0.5, -0.055), (0.055, 0.5)])
        }
        tail = box((-0.01, 0.01), (0.115, 0.25), (-0.5, -0.4))
        body = box((-0.06, 0.06), (0, 0.12), (-0.5, 0.5))
        return named({"body": body, "tail": tail, **wings}, part_names=("body", "wing", "tail"))

    assert in_file(dc_tf.swap(airplane(0.02), airplane(-0.01), "wing"), "wing").extents[0] > 0.9


def test_a_pole_that_stood_by_itself_goes_between_a_base_and_a_shade():
    shade = turned([(0.15, 0.85), (0.1, 1)])
    host = {
        "shade": shade,
        "stem": turned([(0.02, 0.095), (0.02, 0.855)]),
        "base": turned([(0.1, 0), (0.1, 0.1)]),
    }
    donor = {"shade": shade, "stem": turned([(0.01, 0), (0.01, 0.855)])}
    stem = in_file(dc_tf.swap(named(host, part_names=()), named(donor, part_names=()), "stem"), "stem")
    np.testing.assert_allclose(stem.bounds[:, 1], (0.1, 0.85), atol=0.02)


def test_a_cars_body_keeps_its_place_over_the_axles():
    def car(rear, radius):
        wheels = {
            f"wheel_{i}": trimesh.creation.cylinder(
                radius, segment=[(0.17 * x, radius, z), (0.23 * x, radius, z)]
            )
            for i, (x, z) in enumerate(itertools.product((-1, 1), (rear, 0.35)))
        }
        return named(
            {"body": box((-0.18, 0.18), (0.05, 0.35), (-0.5, 0.5)), **wheels}, part_names=("body", "wheel")
        )

    body = in_file(dc_tf.swap(car(-0.35, 0.08), car(-0.2, 0.08), "body"), "body")
    np.testing.assert_allclose(body.bounds[:, 1:], [(0.05, -0.65), (0.35, 0.5)], atol=0.005)


def test_a_vases_body_is_not_tipped_towards_the_handle():
    host = {
        "body": turned([(0.25, 0), (0.25, 0.6)]),
        "neck": turned([(0.25, 0.6), (0.1, 1)]),
        "handle": box((0.245, 0.4), (0.15, 0.3), (-0.02, 0.02)),
    }
    donor = {
        "base": turned([(0.1, 0), (0.1, 0.05)]),
        "body": turned([(0.1, 0.05), (0.25, 0.3), (0.05, 0.85)]),
        "neck": turned([(0.05, 0.85), (0.05, 1)]),
    }
    body = in_file(dc_tf.swap(named(host, part_names=()), named(donor, part_names=()), "body"), "body")
    np.testing.assert_allclose(body.center_mass[::2], 0, atol=0.01)
    assert body.bounds[0, 1] == pytest.approx(0, abs=0.01)
