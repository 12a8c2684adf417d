"""The fitter, on shapes whose parts are named, so that every right answer is known."""

import numpy as np
import pytest
import trimesh
from box_chairs import box, box_chair, in_file, named, turned
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import spatial

import dc_tf
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.sawing import sawn
from dc_tf.fitting.skins import Skin
from dc_tf.fitting.stretching import Grain
from dc_tf.geometry.patches import Patch, face_normals, join, norm

CORNERS = [(x, z) for x in (-0.2, 0.2) for z in (-0.2, 0.2)]


def without(boxes, word):
    return {name: mesh for name, mesh in boxes.items() if not name.startswith(word)}


def on_castors(height):
    """A chair whose legs are rods on balls."""
    meshes = without(box_chair(seat=(height, height + 0.1)), "leg")
    for i, (x, z) in enumerate(CORNERS):
        meshes[f"leg_{i}"] = turned([(0.015, 0.07), (0.015, height)], (x, 0, z))
        meshes[f"leg_ball_{i}"] = trimesh.creation.icosphere(2, 0.04).apply_translation((x, 0.04, z))
    return meshes


def pieces(shape, name):
    return in_file(shape, name).split(only_watertight=False)


@pytest.mark.parametrize("height", [0.2, 0.6])
def test_rods_change_length_while_castors_stay_round(height):
    result = dc_tf.swap(named(box_chair(0.7, (height, height + 0.1))), named(on_castors(0.35)), "leg")
    balls, rods = (
        [p for p in pieces(result, "leg") if (p.bounds[0, 1] < 1e-6) == low] for low in (True, False)
    )
    assert len(balls) == len(rods) == 4
    for ball, rod in zip(balls, rods, strict=True):
        assert ball.extents.max() / ball.extents.min() < 1.06
        assert rod.extents[0] == pytest.approx(rod.extents[2], rel=0.02)
        assert rod.bounds[1, 1] == pytest.approx(height, abs=0.003)


def test_each_leg_is_fitted_to_its_own_socket_under_a_sloping_seat():
    host = box_chair()
    for mesh in host.values():
        mesh.vertices[:, 1] += 0.2 * mesh.vertices[:, 2] * (mesh.vertices[:, 1] > 0)
    result = dc_tf.swap(named(host), named(on_castors(0.35)), "leg")
    for rod in (piece for piece in pieces(result, "leg") if piece.bounds[0, 1] > 0.01):
        top = rod.vertices[rod.vertices[:, 1] > 0.3]
        np.testing.assert_allclose(top[:, 1], 0.4 + 0.2 * top[:, 2], atol=0.003)
        np.testing.assert_allclose(np.abs(top.mean(axis=0)[::2]), 0.22, atol=0.012)


@settings(derandomize=True, max_examples=5, deadline=None)
@given(
    st.floats(0.4, 0.8),
    st.floats(0.2, 0.55),
    st.floats(0, 0.1),
    st.sampled_from(["back", "seat", "leg", "arm"]),
)
def test_a_symmetric_pair_gives_a_symmetric_result(width, height, inset, part):
    donor = box_chair(width, (height, height + 0.06), inset, arms=True)
    vertices = in_file(dc_tf.swap(named(box_chair(arms=True)), named(donor), part)).vertices
    assert spatial.KDTree(vertices).query(vertices * (-1, 1, 1))[0].max() < 1e-3


def test_a_host_that_had_no_legs_is_raised_onto_them():
    club = named(without(box_chair(0.7, (0, 0.4), arms=True), "leg"))
    result = dc_tf.swap(club, named(box_chair()), "leg")
    legs, seat = in_file(result, "leg").bounds, in_file(result, "seat").bounds
    assert legs[0, 1] == pytest.approx(0, abs=1e-9) and seat[0, 1] > 0.1
    assert legs[1, 1] == pytest.approx(seat[0, 1], abs=0.003) and "raised" in result.notes[0]


def test_a_thinner_seat_keeps_the_height_and_the_legs_are_carried_up_to_it():
    host = named(box_chair())
    result = dc_tf.swap(host, named(box_chair(0.6, (0.3, 0.33))), "seat")
    seat = in_file(result, "seat").bounds
    assert seat[1, 1] == pytest.approx(0.5) and seat[0, 1] > 0.45
    assert in_file(result, "leg").bounds[1, 1] == pytest.approx(seat[0, 1], abs=0.003)
    assert result.parts["leg"][0] is host.parts["leg"][0] and "4 ends extended" in result.notes[0]


def vase(neck, belly=0.3, flare=1.5):
    body = turned([(0.15, 0), (belly, 0.3), (neck, 0.6)])
    return {"body": body, "neck": turned([(neck, 0.6), (neck, 0.8), (flare * neck, 0.9)])}


def test_a_neck_takes_the_size_of_the_rim_and_stays_round():
    result = dc_tf.swap(named(vase(0.12)), named(vase(0.07, 0.25, flare=2)), "neck")
    neck = in_file(result, "neck")
    assert neck.bounds[0, 1] == pytest.approx(0.6, abs=0.006)
    assert neck.extents[0] == pytest.approx(neck.extents[2]) == pytest.approx(0.48, rel=0.1)


def test_a_shade_goes_on_the_end_of_its_pole():
    def lamp(height, shade, x):
        pole, base = turned([(0.012, 0.03), (0.012, height)], (x, 0, 0)), turned([(0.15, 0), (0.15, 0.03)])
        return named(
            {"base": base, "pole": pole, "shade": turned([(shade, height), (0.08, height + 0.2)], (x, 0, 0))}
        )

    shade = in_file(dc_tf.swap(lamp(1.2, 0.2, 0.1), lamp(0.9, 0.25, 0), "shade"), "shade")
    assert shade.bounds[0, 1] == pytest.approx(1.2, abs=0.01)
    assert shade.bounds.mean(axis=0)[::2] == pytest.approx((0.1, 0), abs=0.012)
    assert shade.extents[0] / shade.extents[1] == pytest.approx(2.5, rel=0.01)


def test_wheels_take_the_old_ones_places_and_stay_round():
    def car(length, radius):
        meshes = {"body": box((-0.4, 0.4), (0.6 * radius, 0.7), (-length, length))}
        for i, (x, z) in enumerate(np.sign(CORNERS) * (0.4, 0.6 * length)):
            ends = [(x, radius, z), (1.3 * x, radius, z)]
            meshes[f"wheel_{i}"] = trimesh.creation.cylinder(radius, segment=ends, sections=24)
        return named(meshes)

    wheels = pieces(dc_tf.swap(car(1, 0.2), car(1.4, 0.15), "wheel"), "wheel")
    assert len(wheels) == 4
    for wheel in wheels:
        assert wheel.extents[1:] == pytest.approx((0.4, 0.4), rel=0.02)
        assert np.abs(wheel.centroid[1:]) == pytest.approx((0.2, 0.6), abs=0.01)
        assert np.abs(wheel.vertices[:, 0]).min() < 0.403


@pytest.mark.parametrize("length", [0.7, 2.5])
def test_a_lengthened_texture_keeps_its_scale_and_stays_in_its_region(length):
    corners = np.array([(0, 0, 0), (0.1, 0, 0), (0.1, 0.5, 0), (0, 0.5, 0)], float)
    patch = Patch(corners, np.array([(0, 1, 2), (0, 2, 3)]), uv=0.25 + corners[:, :2])
    (longer,) = Grain([patch], 1, 0, 0.5).onto(0, length).applied([patch])
    areas, shown = (
        norm(face_normals(p[longer.faces])) for p in (longer.vertices, np.pad(longer.uv, ((0, 0), (0, 1))))
    )
    assert areas.sum() == pytest.approx(0.1 * length)
    np.testing.assert_allclose(shown, areas, rtol=0.01, atol=1e-6)
    assert longer.uv.min() > 0.249 and longer.uv[:, 1].max() < 0.751


def test_a_new_part_can_take_the_hosts_material():
    host = box_chair()
    for mesh in host.values():
        mesh.visual = trimesh.visual.TextureVisuals(3 * mesh.vertices[:, :2], image=Image.new("RGB", (2, 2)))
    host = named(host)
    for patch in dc_tf.swap(host, named(on_castors(0.3)), "leg", match_materials=True).parts["leg"]:
        assert patch.material in [old.material for old in host.parts["leg"]] and np.ptp(patch.uv) > 0


@settings(derandomize=True, max_examples=5, deadline=None)
@given(st.integers(0, 10**6))
def test_ways_and_rays_agree_with_a_boxs_own_sums(seed):
    rng, cube = np.random.default_rng(seed), box(*[(-0.2, 0.2)] * 3)
    skin, points = (
        Skin.of([Patch(np.array(cube.vertices), np.array(cube.faces))]),
        rng.uniform(-0.3, 0.3, (40, 3)),
    )
    points[:, 1] = rng.uniform(0.21, 0.3, 40)
    np.testing.assert_allclose(points + skin.ways(points, 1), points.clip(-0.2, 0.2), atol=1e-6)
    drops = np.where(np.abs(points[:, ::2]).max(axis=1) < 0.2, points[:, 1] - 0.2, np.inf)
    np.testing.assert_allclose(skin.cast(points, np.array([0.0, -1, 0]), 1), drops, atol=1e-6)


def test_a_thin_seat_is_made_thick_enough_to_lie_on_a_frame():
    host = box_chair() | {"leg_frame": box((-0.24, 0.24), (0.37, 0.4), (-0.24, 0.24))}
    seat = in_file(dc_tf.swap(named(host), named(box_chair(0.6, (0.3, 0.33))), "seat"), "seat")
    assert seat.bounds[:, 1] == pytest.approx((0.4, 0.5), abs=0.003)


def on_disc(height=0.4, thickness=0.05):
    """A chair with a round seat."""
    seat = turned([(0.25, height), (0.25, height + thickness)], sections=48)
    back = box((-0.1, 0.1), (height + thickness, 1), (-0.22, -0.19))
    return {"seat": seat, "back": back, "leg": turned([(0.2, 0), (0.03, 0.03), (0.03, height)])}


def test_a_straight_back_stands_within_a_round_seat():
    back = in_file(dc_tf.swap(named(on_disc()), named(box_chair()), "back"), "back")
    assert 0.44 < back.bounds[0, 1] <= 0.45 and back.extents[0] > 0.25
    assert norm(back.vertices[:, ::2]).max() < 0.27 and back.centroid[2] < -0.12


@pytest.mark.parametrize("width", [0.38, 0.7])
def test_an_arched_back_stays_an_arch_on_a_seat_of_another_width(width):
    disc = trimesh.creation.cylinder(0.25, 0.04, sections=64).apply_translation((0, 0.5, -0.22))
    arch = trimesh.boolean.intersection([disc, box((-1, 1), (0.5, 1), (-1, 1))])
    back = in_file(dc_tf.swap(named(box_chair(width)), named(box_chair() | {"back": arch}), "back"), "back")
    x, y, _ = ((back.vertices - back.bounds[0]) / back.extents).T
    np.testing.assert_allclose(np.hypot(2 * x - 1, y)[y > 0.05], 1, atol=0.01)
    assert 0.8 < back.extents[0] / 2 / back.extents[1] < 1.26


def test_a_donors_back_comes_without_the_ends_of_its_arms():
    back, ends = box((-0.17, 0.17), (0.5, 1), (-0.25, -0.19)), box((-0.25, 0.25), (0.5, 0.7), (-0.25, -0.19))
    arms = [box(across, (0.5, 0.7), (-0.2, 0.2)) for across in ((-0.25, -0.17), (0.17, 0.25))]
    whole = trimesh.boolean.union([back, ends, *arms])
    halves = sawn([Patch(np.array(whole.vertices), np.array(whole.faces))], Plane(np.eye(3)[2], -0.185))
    back, arms = (trimesh.Trimesh(*join(half)) for half in halves)
    donor = named(box_chair() | {"back": back, "arm": arms})
    x, y, _ = in_file(dc_tf.swap(named(box_chair()), donor, "back"), "back").vertices.T
    assert np.ptp(x) == pytest.approx(np.ptp(x[y > 0.9]), abs=0.005)


def test_nothing_shows_through_a_thin_curved_seat():
    host, donor = box_chair(seat=(0.4, 0.408)), box_chair(inset=0.02)
    host["seat"] = host["seat"].subdivide().subdivide().subdivide()
    host["seat"].vertices[:, 1] += 0.6 * host["seat"].vertices[:, 0] ** 2
    donor["leg_rail"] = box((-0.2, 0.2), (0.37, 0.4), (0.18, 0.22))
    legs = in_file(dc_tf.swap(named(host), named(donor), "leg"), "leg")
    points = np.r_[legs.vertices, legs.triangles_center]
    assert 0 < (points[:, 1] - 0.6 * points[:, 0] ** 2).max() - 0.4 < 0.01


def with_rails(back_width):
    """A chair whose arms are rails, from posts to the back."""
    boxes = box_chair() | {"back": box((-back_width / 2, back_width / 2), (0.5, 1), (-0.25, -0.19))}
    for side in (-1, 1):
        across = sorted((0.21 * side, 0.24 * side))
        post, rail = box(across, (0.5, 0.7), (0.17, 0.2)), box(across, (0.67, 0.7), (-0.19, 0.2))
        boxes[f"arm_{side + 2}"] = trimesh.boolean.union([post, rail])
    return boxes


@pytest.mark.parametrize("part", ["arm", "back"])
def test_arms_reach_a_narrower_back(part):
    wide, narrow = named(with_rails(0.5)), named(without(with_rails(0.16), "arm"))
    result = dc_tf.swap(*((narrow, wide) if part == "arm" else (wide, narrow)), part)
    arms, back = in_file(result, "arm").vertices, in_file(result, "back").bounds
    for side in (-1, 1):
        assert norm(arms - arms.clip(*back))[side * arms[:, 0] > 0].min() < 0.002


def test_a_donors_seat_comes_without_its_brackets():
    donor = without(box_chair(), "leg") | {"leg": turned([(0.2, 0), (0.03, 0.03), (0.03, 0.32)])}
    donor["seat_bracket"] = box((-0.05, 0.05), (0.32, 0.4), (-0.05, 0.05))
    seat = in_file(dc_tf.swap(named(box_chair()), named(donor), "seat"), "seat")
    assert len(seat.faces) == 12 and seat.bounds[0, 1] > 0.38


def test_a_thin_seat_is_let_into_a_club_chairs_base():
    club = without(box_chair(0.8, (0, 0.4), arms=True), "leg")
    result = dc_tf.swap(named(club), named(on_disc(thickness=0.03)), "seat")
    seat = in_file(result, "seat")
    np.testing.assert_allclose(seat.bounds, club["seat"].bounds, atol=0.06)
    assert seat.bounds[:, 1] == pytest.approx((0, 0.4), abs=1e-6) and "base" in result.notes[0]


def test_a_host_on_low_feet_keeps_its_height_on_any_legs():
    host = named(box_chair(0.8, (0.04, 0.45)))
    result = dc_tf.swap(host, named(on_castors(0.4)), "leg")
    assert result.frame is host.frame
    assert in_file(result, "leg").bounds[:, 1] == pytest.approx((0, 0.04), abs=0.006)


def test_a_stem_runs_from_base_to_shade_and_a_hanging_shade_can_stand():
    def lamp(top, hangs=False):
        stem = trimesh.creation.cylinder(0.012, segment=[(0, 0.03, 0), top], sections=12)
        ends = turned([(0.15, 0), (0.15, 0.035)]), turned([(0.12, -0.005), (0.08, 0.2)], top)
        return named({"stem": stem} | dict(zip(("base", "shade")[:: -1 if hangs else 1], ends, strict=True)))

    leaning, straight = lamp((0.4, 0.8, 0)), lamp((0, 1, 0))
    stem = in_file(dc_tf.swap(leaning, straight, "stem"), "stem").vertices
    assert norm(np.cross(stem - (0, 0.03, 0), (0.4, 0.77, 0))).max() < 0.02 and stem[:, 1].max() > 0.79
    shade = in_file(dc_tf.swap(straight, lamp((0, 1, 0), hangs=True), "shade"), "shade")
    assert shade.bounds[0, 1] == pytest.approx(1, abs=0.012)


def test_slats_that_lay_on_their_own_frame_hang_together_on_a_column():
    donor = without(box_chair(), "seat")
    donor |= {
        f"leg_rail_{x > 0:d}": box((x - 0.03, x + 0.03), (0.38, 0.47), (-0.25, 0.25)) for x in (-0.22, 0.22)
    }
    for i, z in enumerate(np.linspace(-0.25, 0.17, 5)):
        donor[f"seat_{i}"] = box((-0.25, 0.25), (0.47, 0.5), (z, z + 0.08))
    result = dc_tf.swap(named(on_disc()), named(donor), "seat")
    assert trimesh.boolean.union(pieces(result, "seat")).body_count == 1
