"""A result keeps its floor and its seat's height, and hangs together, whatever held the old parts."""

import dataclasses

import numpy as np
import pytest
import trimesh
from box_chairs import box, box_chair, in_file, named
from hypothesis import given, settings
from hypothesis import strategies as st

import dc_tf
from dc_tf.fitting.capping import _Sheet


def legless(**options):
    return {name: mesh for name, mesh in box_chair(**options).items() if not name.startswith("leg")}


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(0.3, 2), st.integers(0, 5))
def test_the_lid_of_a_bent_rim_that_crosses_itself_keeps_the_rims_corners(bend, first):
    flat = np.array([(0, 0), (0.4, 0), (0.4, 0.3), (-0.1, -0.2), (-0.2, -0.2), (-0.2, 0)])
    rim = np.roll(np.c_[flat, bend * flat[:, 0] ** 2], first, axis=0)
    ((points, _, _),) = _Sheet(np.array([0.0, 0, 1]), [rim], [np.zeros(1, int)]).filled()
    at_corners = np.isclose(points[:, None, :2], rim[:, :2], atol=1e-6).all(axis=2).any(axis=1)
    assert at_corners.sum() > 1
    np.testing.assert_allclose(points[at_corners, 2], bend * points[at_corners, 0] ** 2, atol=1e-6)


def test_a_seat_that_is_pared_of_all_its_joints_is_laid_like_any_other():
    host, donor = (named(box_chair(seat=seat)) for seat in [(0.46, 0.5), (0.3, 0.5)])
    pieces = donor.anatomy.given(["seat"], "seat")
    pieces[:] = [dataclasses.replace(piece, joints=[]) for piece in pieces]
    assert in_file(dc_tf.swap(host, donor, "seat"), "seat").bounds[1, 1] == pytest.approx(0.5, abs=0.01)


def test_a_domed_seat_is_sat_on_at_the_old_height():
    dome = box((-0.25, 0.25), (0.4, 0.44), (-0.25, 0.25)).subdivide().subdivide().subdivide()
    x, y, z = dome.vertices.T
    dome.vertices[:, 1] += (y > 0.43) * 0.1 * np.cos(x * np.pi / 0.5) * np.cos(z * np.pi / 0.5)
    result = dc_tf.swap(named(box_chair()), named(box_chair() | {"seat": dome}), "seat")
    x, y, z = in_file(result, "seat").vertices.T
    is_middle = np.maximum(np.abs(x), np.abs(z)) < 0.26 * np.ptp(x)  # Half its width and depth.
    assert np.median(y[is_middle & (y > 0.46)]) == pytest.approx(0.5, rel=0.07)


def test_a_back_that_only_the_old_frame_held_is_tied_to_the_seat():
    host = legless() | {"seat": box((-0.25, 0.25), (0.4, 0.5), (-0.14, 0.25))}
    posts = [box(x, (0.4, 0.8), (-0.25, -0.19)) for x in [(-0.25, -0.19), (0.19, 0.25)]]
    host["back"] = trimesh.boolean.union([*posts, box((-0.25, 0.25), (0.7, 1), (-0.25, -0.19))])
    legs = [mesh for name, mesh in box_chair().items() if name.startswith("leg")]
    host["leg"] = trimesh.boolean.union([*legs, box((-0.25, 0.25), (0.37, 0.4), (-0.25, 0.25))])
    result = dc_tf.swap(named(host), named(box_chair(inset=0.001)), "leg")
    assert in_file(result, "back").bounds[1, 2] > -0.141


def test_a_cantilevers_runners_end_under_a_shallow_seat():
    sides = [(-0.25, -0.21), (0.21, 0.25)]
    bars = [box(x, y, z) for x in sides for y, z in [((0, 0.4), (0.21, 0.25)), ((0, 0.04), (-0.25, 0.25))]]
    donor = legless() | {"leg": trimesh.boolean.union([*bars, box((-0.25, 0.25), (0, 0.04), (-0.25, -0.21))])}
    host = {name: mesh.apply_scale((1.3, 1, 0.7)) for name, mesh in box_chair().items()}
    assert in_file(dc_tf.swap(named(host), named(donor), "leg"), "leg").bounds[0, 2] > -0.22


def test_short_splayed_legs_spread_further_when_they_are_lengthened():
    donor = legless(seat=(0.15, 0.25))
    for i, (x, z) in enumerate([(-1, -1), (-1, 1), (1, -1), (1, 1)]):
        leg = box(sorted((0.12 * x, 0.15 * x)), (0, 0.15), sorted((0.12 * z, 0.15 * z)))
        leg.vertices += np.outer(leg.vertices[:, 1] < 0.01, (0.05 * x, 0, 0.05 * z))
        donor[f"leg_{i}"] = leg
    x, y, _ = in_file(dc_tf.swap(named(box_chair()), named(donor), "leg"), "leg").vertices.T
    assert x[y < 0.01].max() - x[y > 0.39].max() > 0.075
