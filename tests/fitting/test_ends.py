"""Where the ends of posts land, and what is left of them on a donor."""

import numpy as np
import pytest
import trimesh
from box_chairs import box, box_chair, in_file, named, turned
from test_finishing import sawn_in_two

import dc_tf
from dc_tf.fitting.anatomy import UP
from dc_tf.fitting.skins import Skin
from dc_tf.fitting.tucking import tuck
from dc_tf.geometry.patches import Patch, join

CORNERS = [(x, z) for x in (-1, 1) for z in (-1, 1)]


def on_posts(side, at):
    """A chair whose square legs were of a piece with its seat, and run up beside or through its corners."""
    posts = [
        box(x * at + np.array([-side, side]) / 2, (0, 0.5), z * at + np.array([-side, side]) / 2)
        for x, z in CORNERS
    ]
    legs, seat = sawn_in_two(trimesh.boolean.union([box_chair()["seat"], *posts]), UP, 0.399)
    return {"seat": seat, "leg": legs, "back": box((-0.2, 0.2), (0.5, 1), (-0.25, -0.19))}


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("out", [(0.02, -0.1), (0.01, 0.015), (-0.1, -0.1)])
def test_an_end_moves_just_far_enough_to_be_covered(side, out):
    slab = box((-0.25, 0.25), (-0.02, 0.02), (-0.25, 0.25))
    x, z = np.indices((9, 9)).reshape(2, -1) * -0.005 + 0.25 + np.reshape(out, (2, 1))
    shift = tuck(np.c_[x, 0 * x, z], [Skin.of([Patch(slab.vertices, slab.faces)])], side, side * 0.1)
    np.testing.assert_allclose(shift[::2], -np.clip(out, 0, 1), atol=0.003)


def test_stout_legs_on_thin_stumps_do_not_stand_out_past_the_seat():
    legs = in_file(dc_tf.swap(named(on_posts(0.04, 0.23)), named(box_chair()), "leg"), "leg")
    assert 0.24 < np.abs(legs.bounds[:, ::2]).max() < 0.253


def test_no_knob_is_left_where_round_legs_were_sawn_from_a_seat():
    posts = [
        trimesh.creation.cylinder(0.015, segment=[(0.1 * x, 0, 0.1 * z), (0.1 * x, 0.45, 0.1 * z)])
        for x, z in CORNERS
    ]
    legs, seat = sawn_in_two(trimesh.boolean.union([box_chair()["seat"], *posts]), UP, 0.399)
    host = named({"seat": seat, "leg": legs, "back": box_chair()["back"]})
    donor = {name: box_chair()[name] for name in ("seat", "back")}
    donor["leg"] = turned([(0.2, 0), (0.03, 0.03), (0.03, 0.4)])
    assert in_file(dc_tf.swap(host, named(donor), "leg"), "seat").bounds[0, 1] > 0.398


@pytest.mark.parametrize("at, least", [(0.255, 0.45), (0.225, 0.499)])
def test_posts_that_stand_out_of_a_donors_seat_are_sawn_off_and_flush_ones_stay(at, least):
    (seat,) = (shape := named(on_posts(0.05, at))).anatomy.given(["seat"], "seat")
    x, _, z = np.abs(shape.frame.to_file(seat.skin.triangles.reshape(-1, 3))).T
    assert least < (x + z).max() < 0.501 and max(x.max(), z.max()) < 0.253


def test_a_frame_that_rose_to_hold_its_arms_goes_under_a_host_on_low_feet():
    donor = {name: mesh for name, mesh in box_chair().items() if "leg" not in name}
    for i, x in enumerate([(-0.28, -0.25), (0.25, 0.28)]):
        rail, runner = (box(x, y, (-0.3, 0.25)) for y in ((0.47, 0.5), (0, 0.03)))
        posts = (
            box(x, (0, 0.5), (0.22, 0.25)),
            box(x, (0, 0.95), (-0.33, -0.3)),
            box(x, (0.7, 0.73), (-0.3, 0.2)),
        )
        donor[f"leg_{i}"] = trimesh.boolean.union([rail, runner, *posts])
    result = dc_tf.swap(named(box_chair(seat=(0.08, 0.4))), named(donor), "leg")
    assert in_file(result, "leg").bounds[:, 1] == pytest.approx((0, 0.08), abs=0.02)


def test_crossed_legs_keep_even_bars_when_they_are_lengthened():
    donor = {name: mesh for name, mesh in box_chair(seat=(0.25, 0.3)).items() if "leg" not in name}
    for i, (x, z) in enumerate(CORNERS):
        bar = trimesh.creation.cylinder(0.015, segment=[(0.2 * x, 0, -0.22 * z), (0.2 * x, 0.255, 0.22 * z)])
        donor[f"leg_{i}"] = bar.subdivide().subdivide().subdivide()
    legs = in_file(dc_tf.swap(named(box_chair()), named(donor), "leg"), "leg")
    for bar in (each for each in legs.split(only_watertight=False) if each.extents[1] > 0.3):
        cuts = [trimesh.intersections.mesh_plane(bar, UP, y * UP) for y in np.linspace(0.04, 0.34, 11)]
        assert np.ptp([np.ptp(cut[..., 2]) for cut in cuts]) < 0.003
    assert legs.extents[1] > 0.39


def test_arms_that_hung_from_their_own_frame_get_posts():
    pads = {
        f"arm_{i}": box(x, (0.68, 0.71), (-0.19, 0.22)) for i, x in enumerate([(-0.25, -0.2), (0.2, 0.25)])
    }
    arms = in_file(dc_tf.swap(named(box_chair()), named(box_chair() | pads), "arm"), "arm").vertices
    feet = arms[arms[:, 1] < 0.501]
    assert (feet[:, 2] > 0).all() and feet[:, 0].min() < -0.19 and 0.19 < feet[:, 0].max() < 0.25


def test_arms_leave_behind_the_corners_that_ran_round_into_their_back():
    walls = trimesh.boolean.difference(
        [box((-0.25, 0.25), (0.5, 0.75), (-0.25, 0.25)), box((-0.2, 0.2), (0, 1), (-0.08, 1))]
    )
    walls = trimesh.boolean.difference([walls, box((-0.1, 0.1), (0, 1), (-0.19, 1))])
    back, arms = sawn_in_two(trimesh.boolean.union([walls, box_chair()["back"]]), (0, 0, 1.0), -0.17)
    result = dc_tf.swap(named(box_chair()), named(box_chair() | {"back": back, "arm": arms}), "arm")
    assert np.abs(in_file(result, "arm").vertices[:, 0]).min() > 0.17


def test_raked_legs_with_rungs_stay_straight_when_they_are_shortened():
    donor = {name: mesh for name, mesh in box_chair().items() if "leg" not in name}
    for i, (x, z) in enumerate(CORNERS):
        leg = trimesh.creation.cylinder(0.015, segment=[(0.2 * x, 0, 0.3 * z), (0.2 * x, 0.402, 0.18 * z)])
        donor[f"leg_{i}"] = leg.subdivide_to_size(0.03)
        donor[f"leg_rung_{i}"] = box(
            (-0.2, 0.2),
            0.1 + 0.05 * x + np.array([0, 0.03]),
            z * (0.266 - 0.015 * x) + np.array([-0.01, 0.01]),
        )
    legs = in_file(dc_tf.swap(named(box_chair(seat=(0.22, 0.5))), named(donor), "leg"), "leg")
    heights = np.linspace(0.01, 0.2, 12)
    cuts = [trimesh.intersections.mesh_plane(legs, UP, y * UP)[..., 2].max() for y in heights]
    assert np.abs(cuts - np.polyval(np.polyfit(heights, cuts, 1), heights)).max() < 0.003


def test_a_back_leaves_behind_the_pins_on_which_its_arms_turned():
    donor = box_chair()
    for i, side in enumerate((-1, 1)):
        donor[f"back_pin_{i}"] = box(sorted((0.25 * side, 0.262 * side)), (0.69, 0.7), (-0.225, -0.215))
        donor[f"arm_{i}"] = box(sorted((0.262 * side, 0.3 * side)), (0.68, 0.72), (-0.25, 0.2))
    assert len(in_file(dc_tf.swap(named(box_chair()), named(donor), "back"), "back").split()) == 1


def test_a_leg_does_not_follow_the_old_one_to_the_middle_of_the_seat():
    places = [(0.2 * x, 0.03 if z > 0 else -0.2) for x, z in CORNERS]
    posts = [box((x - 0.03, x + 0.03), (0, 0.45), (z - 0.03, z + 0.03)) for x, z in places]
    legs, seat = sawn_in_two(trimesh.boolean.union([box_chair()["seat"], *posts]), UP, 0.399)
    host = named({"seat": seat, "leg": legs, "back": box_chair()["back"]})
    legs = in_file(dc_tf.swap(host, named(box_chair()), "leg"), "leg").vertices
    assert legs[legs[:, 1] > 0.39, 2].max() > 0.2


def test_a_stout_leg_is_tapered_to_the_stump_that_it_stands_under():
    stumps = [
        box(0.2 * x + np.array([-0.02, 0.02]), (0, 0.45), 0.2 * z + np.array([-0.02, 0.02]))
        for x, z in CORNERS
    ]
    legs, seat = sawn_in_two(trimesh.boolean.union([box_chair()["seat"], *stumps]), UP, 0.36)
    host = named({"seat": seat, "leg": legs, "back": box_chair()["back"]})
    leg = max(
        in_file(dc_tf.swap(host, named(box_chair()), "leg"), "leg").split(), key=lambda each: each.volume
    )
    widths = [np.ptp(trimesh.intersections.mesh_plane(leg, UP, y * UP)[..., 0]) for y in (0.1, 0.358)]
    assert widths == pytest.approx((0.06, 0.04), abs=0.005) and leg.bounds[1, 1] < 0.365


def test_the_stubs_of_arms_on_a_fine_cushion_are_healed_over_without_a_crack():
    cushion = trimesh.creation.icosphere(5)
    cushion.vertices = (
        np.sign(cushion.vertices) * np.abs(cushion.vertices) ** 0.5 * (0.25, 0.05, 0.25) + 0.45 * UP
    )
    rods = [
        trimesh.creation.cylinder(0.012, segment=[(0.18 * x, 0.45, 0), (0.3 * x, 0.6, 0)]) for x in (-1, 1)
    ]
    whole = trimesh.boolean.union([cushion, *rods])
    whole = trimesh.Trimesh(*trimesh.remesh.subdivide(whole.vertices, whole.faces))
    seat, arms = sawn_in_two(whole, UP, 0.53)
    donor = named(box_chair(inset=0.1) | {"seat": seat, "arm": arms})
    (piece,) = donor.anatomy.given(["seat"], "seat")
    vertices, faces = join(piece.patches)
    healed = trimesh.Trimesh(donor.frame.to_file(vertices), faces, process=False)
    assert len(faces) == len(join(donor.anatomy.closed(["seat"])["seat"])[1])
    assert (np.abs((healed.vertices - 0.45 * UP) / (0.26, 0.06, 0.26)) ** 4).sum(axis=1).max() < 1


def test_a_seat_comes_without_the_foot_of_a_back_that_a_groove_parts_from_it():
    parts = [box((-0.25, 0.25), (0.4, 0.5), (-0.1, 0.25)), box((-0.25, 0.25), (0.4, 0.46), (-0.15, 0))]
    seat, back = sawn_in_two(
        trimesh.boolean.union([*parts, box((-0.25, 0.25), (0.4, 1), (-0.25, -0.12))]), UP, 0.501
    )
    donor = named(box_chair() | {"seat": seat, "back": back})
    (piece,) = donor.anatomy.given(["seat"], "seat")
    assert donor.frame.to_file(piece.box)[0, 2] == pytest.approx(-0.11, abs=0.012)


def test_a_back_as_low_as_its_arms_comes_without_their_ends():
    hollow = box((-0.17, 0.17), (0, 1), (-0.19, 1))
    walls = trimesh.boolean.difference([box((-0.25, 0.25), (0.5, 0.85), (-0.25, 0.25)), hollow])
    back, arms = sawn_in_two(walls, (0, 0, 1.0), -0.14)
    result = dc_tf.swap(named(box_chair()), named(box_chair() | {"back": back, "arm": arms}), "back")
    assert in_file(result, "back").extents[2] < 0.08


def test_a_finely_meshed_box_keeps_its_corners():
    fine = {name: mesh.subdivide_to_size(0.015) for name, mesh in on_posts(0.05, 0.225).items()}
    (seat,) = (shape := named(fine)).anatomy.given(["seat"], "seat")
    corners = np.abs(shape.frame.to_file(seat.skin.triangles.reshape(-1, 3)) - 0.45 * UP)
    assert np.isclose(corners, (0.25, 0.05, 0.25), atol=0.002).all(axis=1).sum() >= 8


def test_a_cushion_comes_without_the_sheet_that_it_lay_on():
    donor = named(
        box_chair(seat=(0.4, 0.5)) | {"seat_sheet": box((-0.27, 0.27), (0.397, 0.399), (-0.27, 0.27))}
    )
    assert len(in_file(dc_tf.swap(named(box_chair()), donor, "seat"), "seat").split()) == 1


def test_a_fine_backs_thin_spindles_are_not_taken_for_stubs():
    posts = [box((x - 0.03, x + 0.03), (0.5, 0.85), (-0.25, -0.19)) for x in (-0.22, 0.22)]
    spindles = [box((x - 0.006, x + 0.006), (0.58, 0.85), (-0.226, -0.214)) for x in (-0.07, 0.07)]
    rails = [box((x - 0.015, x + 0.015), (0.68, 0.71), (-0.2, 0.2)) for x in (-0.22, 0.22)]
    whole = trimesh.boolean.union([box((-0.25, 0.25), (0.75, 1), (-0.25, -0.19)), *posts, *spindles, *rails])
    back, arms = sawn_in_two(whole.subdivide_to_size(0.02), (0, 0, 1.0), -0.185)
    donor = named(box_chair() | {"back": back, "arm": arms})
    (piece,) = donor.anatomy.given(["back"], "seat")
    x, y, _ = donor.frame.to_file(join(piece.patches)[0]).T
    assert np.ptp(x[(np.abs(x - 0.07) < 0.03) & (np.abs(y - 0.62) < 0.03)]) == pytest.approx(0.012, abs=1e-4)
