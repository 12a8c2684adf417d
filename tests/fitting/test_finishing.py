"""What the fitter does so that a result needs no repair."""

import numpy as np
import pytest
import trimesh
from box_chairs import box, box_chair, in_file, named, turned

import dc_tf
from dc_tf.fitting.anatomy import UP
from dc_tf.fitting.planes import Plane
from dc_tf.fitting.sawing import sawn
from dc_tf.geometry.patches import Patch, join, norm


def sawn_in_two(solid, normal, offset):
    halves = sawn([Patch(np.array(solid.vertices), np.array(solid.faces))], Plane(np.array(normal), offset))
    return [trimesh.Trimesh(*join(half)) for half in halves]


def tub():
    """A round seat within a back that hangs round half of it."""
    ring = trimesh.creation.annulus(0.25, 0.28, segment=[(0, 0.4, 0), (0, 1, 0)], sections=64)
    return {
        "seat": turned([(0.25, 0.4), (0.25, 0.48)], sections=64),
        "back": trimesh.boolean.intersection([ring, box((-1, 1), (0, 2), (-1, 0))]),
        "leg": turned([(0.2, 0), (0.03, 0.03), (0.03, 0.4)]),
    }


def test_a_square_seat_does_not_come_out_through_a_round_back():
    seat = in_file(dc_tf.swap(named(tub()), named(box_chair()), "seat"), "seat")
    behind = seat.vertices[seat.vertices[:, 2] < -0.03]
    assert 0.25 < norm(behind[:, ::2]).max() < 0.281 and seat.is_volume


def test_a_square_seat_leaves_no_flanges_round_a_bowl_that_stands_on_it():
    bowl = turned([(0.25, 0.46), (0.28, 0.46), (0.28, 1)], sections=64)
    hollow = [turned([(0.25, 0.5), (0.25, 1.1)], sections=64), box((-1, 1), (0.5, 2), (0.1, 1))]
    seat, back = sawn_in_two(trimesh.boolean.difference([bowl, trimesh.boolean.union(hollow)]), UP, 0.51)
    host = {"seat": seat, "back": back, "leg": turned([(0.2, 0), (0.03, 0.03), (0.03, 0.46)])}
    seat = in_file(dc_tf.swap(named(host), named(box_chair()), "seat"), "seat")
    assert 0.27 < norm(seat.vertices[seat.vertices[:, 2] < 0][:, ::2]).max() < 0.295


def test_a_back_that_spread_over_its_arms_gets_straight_sides_and_the_hosts_width():
    donor = box_chair(0.7)
    cushion = [box((-0.25, 0.25), (0.5, 0.7), (-0.25, -0.13)), box((-0.35, 0.35), (0.7, 1), (-0.25, -0.13))]
    donor["back"] = trimesh.boolean.union(cushion)
    for i, x in enumerate([(-0.35, -0.25), (0.25, 0.35)]):
        donor[f"arm_{i}"] = box(x, (0.5, 0.7), (-0.25, 0.25))
    x, y, _ = in_file(dc_tf.swap(named(box_chair()), named(donor), "back"), "back").vertices.T
    assert x[y < 0.52].max() > 0.23 and x.max() < x[y < 0.52].max() + 0.02


def test_wings_that_are_clear_of_the_arms_stay_on_a_back():
    donor = box_chair(arms=True)
    wings = box((-0.35, 0.35), (0.8, 1), (-0.25, -0.19))
    donor["back"] = trimesh.boolean.union([donor["back"], wings])
    assert in_file(dc_tf.swap(named(box_chair()), named(donor), "back"), "back").extents[0] > 0.65


def test_low_arms_rise_to_the_elbow_on_a_chair_that_had_none():
    low = {f"arm_{i}": box(x, (0.5, 0.62), (-0.19, 0.2)) for i, x in enumerate([(-0.25, -0.2), (0.2, 0.25)])}
    arms = in_file(dc_tf.swap(named(box_chair()), named(box_chair() | low), "arm"), "arm")
    assert arms.bounds[1, 1] == pytest.approx(0.7, abs=0.01)


def test_a_sawn_end_that_stays_in_sight_is_rounded():
    rolls = [trimesh.creation.cylinder(0.08, segment=[(x, 0.56, -0.2), (x, 0.56, 0.2)]) for x in (-0.2, 0.2)]
    whole = trimesh.boolean.union([box_chair()["back"], *rolls])
    back, arms = sawn_in_two(whole, (0, 0, 1.0), -0.05)
    host = named(box_chair() | {"back": back, "arm": arms})
    narrow = named(box_chair() | {"back": box((-0.02, 0.02), (0.5, 1), (-0.25, -0.22))})
    x, _, z = in_file(dc_tf.swap(host, narrow, "back"), "arm").vertices.T
    tip = z < z.min() + 1e-4
    assert z.min() < -0.07 and np.abs(np.abs(x[tip]) - 0.2).max() < 0.06


def test_arms_do_not_come_out_through_the_back():
    donor = box_chair() | {"back": box((-0.15, 0.15), (0.5, 1), (-0.25, -0.19))}
    for side in (-1, 1):
        across = sorted((0.19 * side, 0.23 * side))
        post, rail = box(across, (0.5, 0.7), (0.15, 0.2)), box(across, (0.67, 0.7), (-0.33, 0.2))
        donor[f"arm_{side + 2}"] = trimesh.boolean.union([post, rail])
    arms = in_file(dc_tf.swap(named(box_chair()), named(donor), "arm"), "arm")
    assert -0.25 <= arms.bounds[0, 2] < -0.188


def test_a_low_back_rises_clear_of_the_hosts_arms():
    low = box_chair() | {"back": box((-0.25, 0.25), (0.5, 0.68), (-0.25, -0.19))}
    result = dc_tf.swap(named(box_chair(arms=True)), named(low), "back")
    assert in_file(result, "back").bounds[1, 1] > in_file(result, "arm").bounds[1, 1] + 0.05


def test_a_back_stands_on_the_stumps_from_which_the_old_one_was_sawn():
    boxes = box_chair(posts=True) | {"seat": box((-0.25, 0.25), (0.4, 0.5), (-0.19, 0.25))}
    posts = [boxes.pop(f"leg_rear_{side}") for side in ("left", "right")]
    below, back = sawn_in_two(trimesh.boolean.union([boxes["back"], *posts]), (0, 1.0, 0), 0.5)
    legs, stumps = sawn_in_two(below, (0, 1.0, 0), 0.4)
    host = named(boxes | {"back": back, "leg_rear": legs, "seat_stumps": stumps})
    back = in_file(dc_tf.swap(host, named(box_chair(0.44)), "back"), "back")
    np.testing.assert_allclose(back.bounds[0, ::2], (-0.25, -0.25), atol=0.012)


@pytest.mark.parametrize("kind", ["pedestal", "legs"])
def test_the_feet_are_wide_enough_apart_to_stand_on(kind):
    donor = box_chair(inset=0.11)
    if kind == "pedestal":
        donor = {name: donor[name] for name in ("seat", "back")}
        donor["leg"] = turned([(0.12, 0), (0.03, 0.03), (0.03, 0.4)])
    legs = in_file(dc_tf.swap(named(tub()), named(donor), "leg"), "leg").vertices
    assert np.ptp(legs[legs[:, 1] < 0.01], axis=0)[::2].min() > 0.34


def test_a_seat_comes_without_the_cross_rails_that_held_its_legs():
    donor = box_chair(inset=0.02)
    for side in (-1, 1):
        rail = box((-0.3, 0.3), (0.33, 0.4), (-0.012, 0.012))
        rail.apply_transform(trimesh.transformations.rotation_matrix(side * np.pi / 4, (0, 1, 0)))
        donor[f"seat_rail_{side + 2}"] = rail
    assert len(in_file(dc_tf.swap(named(box_chair()), named(donor), "seat"), "seat").faces) == 12


def test_arms_that_ran_round_their_own_back_end_at_the_hosts():
    donor = box_chair(0.4)
    rails = [box((-0.24, 0.24), (0.67, 0.7), (-0.28, -0.25))]
    for side in (-1, 1):
        across = sorted((0.2 * side, 0.24 * side))
        rails += [box(across, (0.42, 0.7), (0.15, 0.19)), box(across, (0.67, 0.7), (-0.28, 0.19))]
    result = dc_tf.swap(named(box_chair()), named(donor | {"arm": trimesh.boolean.union(rails)}), "arm")
    arms = in_file(result, "arm").vertices
    assert np.abs(arms[:, 0]).min() > 0.15 and -0.25 < arms[:, 2].min() < -0.188


def test_a_broad_sawn_side_of_few_faces_stays_flat():
    wedge = trimesh.convex.convex_hull(
        [
            (x, y, z)
            for x in (-0.4, 0.4)
            for y, z in (
                (0.5, -0.25),
                (0.5, -0.05),
                (1, -0.25),
                (1, -0.2),
                (0.8, -0.1),
                (0.6, -0.05),
                (0.9, -0.14),
            )
        ]
    )
    rest, right = sawn_in_two(wedge, (1.0, 0, 0), 0.25)
    back, left = sawn_in_two(rest, (-1.0, 0, 0), 0.25)
    donor = named(box_chair() | {"back": back, "arm_left": left, "arm_right": right})
    x = in_file(dc_tf.swap(named(box_chair()), donor, "back"), "back").vertices[:, 0]
    assert np.ptp(np.abs(x[np.abs(x) > 0.23])) < 0.005
