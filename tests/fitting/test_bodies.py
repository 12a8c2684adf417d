"""Upholstered bodies, limbs that run past a slab, and surfaces that a file has twice."""

import numpy as np
import pytest
import trimesh
from box_chairs import box, box_chair, in_file, named, turned

import dc_tf
from dc_tf.fitting.capping import Seams
from dc_tf.fitting.overruns import at_the_slab
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.sawing import sawn
from dc_tf.fitting.upholstery import skirted
from dc_tf.geometry.doubling import bodies
from dc_tf.geometry.patches import Patch, face_normals, join, norm
from dc_tf.geometry.topology import SplitMesh, weld


def club(cushion=(0.4, 0.5)):
    """Its feet are under its arms, which run down beside a base and a cushion."""
    boxes = {
        "seat_base": box((-0.3, 0.3), (0.1, cushion[0] - 0.001), (-0.3, 0.3)),
        "seat_cushion": box((-0.29, 0.29), cushion, (-0.2, 0.29)),
        "back": box((-0.3, 0.3), (cushion[0], 1), (-0.3, -0.2)),
    }
    for side in (-1, 1):
        across = sorted((0.3 * side, 0.42 * side))
        boxes[f"arm_{side + 2}"] = box(across, (0.1, 0.7), (-0.3, 0.3))
        for z in (-0.28, 0.2):
            boxes[f"leg_{len(boxes)}"] = box(sorted((0.33 * side, 0.41 * side)), (0, 0.1), (z, z + 0.08))
    return boxes


def twice(mesh):
    """With a reverse side, whose squares have the other diagonals."""
    faces = list(mesh.faces)
    for (a, b), (c, d), angle in zip(
        mesh.face_adjacency_edges, mesh.face_adjacency_unshared, mesh.face_adjacency_angles, strict=True
    ):
        for each in [(c, d, a), (c, d, b)] * bool(angle < 0.01):
            corners = mesh.vertices[list(each)]
            is_outwards = face_normals(corners[None])[0] @ (corners[0] - mesh.centroid) > 0
            faces.append(each[::-1] if is_outwards else each)
    return np.array(mesh.vertices), np.array(faces)


def test_a_surface_that_is_there_twice_is_one_body_and_gets_one_lid():
    vertices, faces = twice(box((-0.1, 0.1), (-0.4, 0.4), (-0.2, 0.2)))
    assert len(faces) == 24 and not bodies(vertices, faces).any()
    below, above = sawn([Patch(vertices, faces)], Plane(np.array([0, 1.0, 0]), 0.13))
    points, lid = join(Seams({"below": below, "above": above}).lids(["below"])["below"])
    np.testing.assert_allclose(face_normals(points[lid]).sum(axis=0), (0, 0.08, 0), atol=1e-6)


def test_the_feet_keep_the_walls_that_they_stood_under_when_the_arms_leave():
    result = dc_tf.swap(named(club()), named(box_chair(arms=True)), "arm")
    seat, arms = in_file(result, "seat"), in_file(result, "arm")
    np.testing.assert_allclose(seat.bounds[:, 0], (-0.42, 0.42), atol=1e-4)
    assert seat.bounds[1, 1] == pytest.approx(0.5, abs=1e-4) and arms.bounds[0, 1] > 0.48


def test_a_club_chair_gives_its_cushion_and_not_its_base():
    result = dc_tf.swap(named(box_chair()), named(club()), "seat")
    assert [len(patch.faces) for patch in result.parts["seat"]] == [12]


def test_a_new_seat_takes_the_place_of_the_cushion_alone():
    result = dc_tf.swap(named(club()), named(box_chair(seat=(0.44, 0.5))), "seat")
    lowest, highest = sorted(in_file(result, "seat").split(), key=lambda each: each.bounds[0, 1])
    np.testing.assert_allclose(lowest.bounds, club()["seat_base"].bounds, atol=1e-5)
    np.testing.assert_allclose(highest.bounds, club()["seat_cushion"].bounds, atol=0.01)


def test_a_round_top_covers_the_corners_of_a_long_frame():
    legs = {
        f"leg_{i}": box((x, x + 0.04), (0, 0.4), (z, z + 0.04))
        for i, (x, z) in enumerate([(-0.5, -0.3), (0.46, -0.3), (-0.5, 0.26), (0.46, 0.26)])
    }
    host = named(legs | {"top": box((-0.5, 0.5), (0.4, 0.44), (-0.3, 0.3))})
    donor = named(
        {"top": turned([(0.4, 0.6), (0.4, 0.63)], sections=64), "leg": turned([(0.2, 0), (0.03, 0.6)])}
    )
    top = in_file(dc_tf.swap(host, donor, "top"), "top")
    assert top.extents[0] == pytest.approx(top.extents[2]) and top.extents[0] / 2 > np.hypot(0.5, 0.3)


def test_a_loungers_back_is_set_upright_on_a_chair():
    lounger = box_chair()
    lounger["back"].apply_transform(trimesh.transformations.rotation_matrix(-0.9, (1, 0, 0), (0, 0.5, -0.25)))
    _, y, z = in_file(dc_tf.swap(named(box_chair()), named(lounger), "back"), "back").vertices.T
    assert np.polyfit(y, -z, 1)[0] == pytest.approx(np.tan(np.radians(20)), abs=0.08)


def test_bent_tubes_do_not_stand_out_past_the_seat():
    donor = {name: box_chair()[name] for name in ("seat", "back")}
    for x, z in [(-1, -1), (-1, 1), (1, -1), (1, 1)]:
        knee = (0.21 * x, 0.39, 0.21 * z)
        ends = [(0.05 * x, 0.39, 0.05 * z), (0.23 * x, 0, 0.23 * z)]
        tubes = [trimesh.creation.cylinder(0.01, segment=[knee, end]) for end in ends]
        donor[f"leg_{len(donor)}"] = trimesh.boolean.union(tubes)
    legs = in_file(dc_tf.swap(named(box_chair()), named(donor), "leg"), "leg")
    assert np.abs(legs.bounds[:, ::2]).max() < 0.28


def labelled(*groups):
    """The heights of some parts, given as lists of boxes, once they are sawn at the first."""
    whole = trimesh.util.concatenate([each for group in groups for each in group])
    mesh = SplitMesh(np.array(whole.vertices), np.array(whole.faces), weld(np.array(whole.vertices)))
    parts = at_the_slab(mesh, np.repeat(range(len(groups)), [12 * len(group) for group in groups]), 0)
    triangles = mesh.vertices[mesh.faces]
    assert norm(face_normals(triangles)).sum() == pytest.approx(whole.area)
    return [(own.min(), own.max()) for own in (triangles[parts == i, :, 1] for i in range(len(groups)))]


def test_a_backs_posts_are_the_legs_below_the_seat():
    sides = [(-0.25, -0.21), (0.21, 0.25)]
    rockers = [box(x, (-0.5, -0.46), (-0.4, 0.4)) for x in sides]
    fronts = [box(x, (-0.465, -0.05), (0.2, 0.24)) for x in sides]
    posts = [box(x, (-0.465, 0.5), (-0.29, -0.25)) for x in sides]
    _, _, back = labelled([box((-0.25, 0.25), (-0.05, 0), (-0.25, 0.25))], rockers + fronts, posts)
    assert back == pytest.approx((-0.05, 0.5), abs=0.004)


def test_a_shelf_is_the_legs_and_not_the_tops():
    boards = [box((-0.5, 0.5), (y, y + 0.02), (-0.3, 0.3)) for y in (0.2, -0.1)]
    legs = [box(x, (-0.22, 0.2), (-0.3, 0.3)) for x in [(-0.5, -0.47), (0.47, 0.5)]]
    assert labelled(boards, legs)[0] == pytest.approx((0.2, 0.22))


def test_a_seat_is_no_shelf_under_a_writing_tablet():
    boards = [box((-0.25, 0.25), (0, 0.02), (-0.25, 0.25)), box((0.1, 0.45), (0.2, 0.22), (0, 0.45))]
    legs = [box((-0.25, -0.22), (-0.4, 0), (-0.25, 0.25)), box((0.25, 0.28), (-0.4, 0.2), (0.1, 0.2))]
    assert labelled(boards, legs)[0] == pytest.approx((0, 0.02))


def test_a_small_upper_tier_is_no_tablet():
    boards = [box((-0.45, 0.45), (0, 0.02), (-0.45, 0.45)), box((-0.2, 0.2), (0.2, 0.22), (-0.2, 0.2))]
    assert labelled(boards, [box((-0.02, 0.02), (-0.4, 0.2), (-0.02, 0.02))])[0][1] == pytest.approx(0.22)


def test_closed_parts_that_lie_face_to_face_get_no_lids():
    halves = {
        name: [Patch(np.array(mesh.vertices), np.array(mesh.faces))]
        for name, y in (("below", (-0.1, 0)), ("above", (0, 0.1)))
        for mesh in [box((-0.4, 0.4), y, (-0.4, 0.4)).subdivide().subdivide()]
    }
    assert not Seams(halves).lids(["below"]) and not Seams(halves).lids(["above"])


def test_the_feet_keep_those_walls_when_the_arms_go_for_good():
    host = named(club())
    for legs in (host, named(box_chair())):
        result = dc_tf.mix({"seat": host, "back": host, "leg": legs})
        np.testing.assert_allclose(in_file(result, "seat").bounds[:, 0], (-0.42, 0.42), atol=1e-4)


def test_a_shade_and_a_thin_cord_from_one_lamp_both_hang_from_anothers_canopy():
    def lamp(shade, cord):
        stem = turned([(cord, shade - 0.01), (cord, 0.955)])
        canopy = turned([(0.07, 0.95), (0.07, 1)])
        return named(
            {"shade": turned([(0.3, 0), (0.05, shade)]), "stem": stem, "canopy": canopy}, part_names=()
        )

    result = dc_tf.swap(lamp(0.25, 0.03), lamp(0.4, 0.003), ["shade", "stem"])
    low, high = in_file(result, "stem").bounds[:, 1]
    assert low < in_file(result, "shade").bounds[1, 1] + 0.002 and 0.948 < high < 1


def test_a_base_that_is_on_the_floor_stays_though_a_foot_is_too():
    host = {name: club()[name] for name in ("back", "arm_1", "arm_3")}
    host |= {
        "seat": box((-0.3, 0.3), (0, 0.5), (-0.3, 0.3)),
        "leg": box((-0.1, 0.1), (3e-5, 0.05), (0.29, 0.35)),
    }
    result = dc_tf.swap(named(host), named(box_chair(seat=(0.48, 0.5))), "seat")
    assert in_file(result, "seat").bounds[0, 1] == pytest.approx(0, abs=1e-6)
    np.testing.assert_allclose(in_file(result, "back").bounds, host["back"].bounds, atol=1e-6)


def test_a_thin_seat_does_not_hover_over_a_frame():
    host = box_chair(seat=(0.4, 0.52)) | {"leg_frame": box((-0.25, 0.25), (0.37, 0.401), (-0.25, 0.25))}
    result = dc_tf.swap(named(host), named(box_chair(seat=(0.49, 0.5))), "seat")
    assert in_file(result, "seat").bounds[:, 1] == pytest.approx((0.4, 0.52), abs=0.005)


def sheet(height):
    """A thin seat, raised by a function of x and z."""
    seat = box((-0.25, 0.25), (0.48, 0.49), (-0.25, 0.25)).subdivide().subdivide().subdivide().subdivide()
    seat.vertices[:, 1] += height(*seat.vertices.T[::2])
    return named(box_chair() | {"seat": seat})


def test_a_dished_seats_edge_does_not_hover_over_a_frame():
    host = box_chair(seat=(0.45, 0.5)) | {"leg_frame": box((-0.25, 0.25), (0.42, 0.451), (-0.25, 0.25))}
    seat = in_file(dc_tf.swap(named(host), sheet(lambda x, _: 0.9 * x**2 - 0.04), "seat"), "seat")
    assert seat.vertices[seat.vertices[:, 0] > 0.23, 1].min() < 0.455


def test_a_seat_whose_ends_are_level_is_not_tipped_forwards():
    wavy = sheet(lambda _, z: 0.025 * np.sin(z * np.pi / 0.25))
    assert "tilted" not in dc_tf.swap(named(box_chair()), wavy, "seat").notes[0]
    assert "tilted" in dc_tf.swap(named(box_chair()), sheet(lambda _, z: 0.2 * z), "seat").notes[0]


def test_ends_that_a_bench_stands_on_go_whole_though_they_rise_past_its_seat():
    bench = {"seat": box((-0.3, 0.3), (0.4, 0.45), (-0.2, 0.2))}
    bench |= {f"leg_{i}": box(x, (0, 0.56), (-0.2, 0.2)) for i, x in enumerate([(-0.33, -0.3), (0.3, 0.33)])}
    anatomy = named(bench).anatomy
    assert skirted(anatomy, "seat", "leg") is anatomy
    assert in_file(dc_tf.swap(named(box_chair()), named(bench), "leg"), "leg").extents[1] > 0.39


def test_a_wedge_of_a_cushion_is_padded_down_to_the_old_base():
    wedge = box((-0.25, 0.25), (0.38, 0.5), (-0.25, 0.25))
    wedge.vertices[(wedge.vertices[:, 1] < 0.4) & (wedge.vertices[:, 2] > 0), 1] += 0.085
    (note,) = dc_tf.swap(named(club()), named(box_chair() | {"seat": wedge}), "seat").notes
    assert "laid on the old base" in note and "padded" in note
