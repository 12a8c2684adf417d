"""Seats and backs that go to or from loungers, slings and low chairs."""

import numpy as np
import pytest
import trimesh
from box_chairs import box, box_chair, in_file, named, turned

import dc_tf


def wave(z):
    return 0.08 * np.sin(2 * np.pi * z / 0.5)


def lounger():
    chair = box_chair(seat=(0.47, 0.5))
    seat = chair["seat"].subdivide_to_size(0.04)
    seat.vertices[:, 1] += wave(seat.vertices[:, 2])
    return chair | {"seat": seat}


def top_at(mesh, depths):
    x, y, z = mesh.subdivide_to_size(0.02).vertices.T
    return np.array([y[(np.abs(z - depth) < 0.012) & (np.abs(x) < 0.1)].max() for depth in depths])


def test_a_seat_follows_a_loungers_curve_and_a_loungers_is_flattened_for_a_chair():
    depths, plain = np.array([-0.125, 0, 0.125]), named(box_chair(seat=(0.47, 0.5)))
    curved = in_file(dc_tf.swap(named(lounger()), plain, "seat"), "seat")
    assert top_at(curved, depths) == pytest.approx(0.5 + wave(depths), abs=0.02)
    flattened = in_file(dc_tf.swap(plain, named(lounger()), "seat"), "seat")
    assert top_at(flattened, depths) == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize("part", ["seat", "leg"])
def test_a_cloth_seat_gets_a_board_when_it_is_parted_from_its_frame(part):
    corners = [(x, 0.5, z) for x in (-0.25, 0.25) for z in (-0.25, 0.25)]
    sling = box_chair(seat=(0.5, 0.5001)) | {"seat": trimesh.Trimesh(corners, [(0, 1, 2), (1, 3, 2)])}
    pair = named(box_chair(seat=(0.48, 0.5))), named(sling)
    seat = in_file(dc_tf.swap(*(pair if part == "seat" else pair[::-1]), part), "seat")
    assert seat.bounds[:, 1] == pytest.approx((0.48, 0.5), abs=0.003)


def test_a_back_lies_on_a_loungers_props():
    host = box_chair(seat=(0.25, 0.3)) | {"back": box((-0.25, 0.25), (0, 0.6), (-0.015, 0.015))}
    host["back"].apply_transform(trimesh.transformations.rotation_matrix(-np.pi / 3, (1, 0, 0)))
    host["back"].apply_translation((0, 0.3, -0.23))
    for i, x in enumerate([(-0.25, -0.21), (0.21, 0.25)]):
        host[f"leg_prop_{i}"] = box(x, (0, 0.5), (-0.62, -0.58))
    back = in_file(dc_tf.swap(named(host), named(box_chair()), "back"), "back")
    assert back.bounds[0, 2] < -0.62 and 0.5 < back.bounds[1, 1] < 0.68


def test_a_thick_seat_does_not_swallow_low_feet():
    host, thick = box_chair(seat=(0.05, 0.12)), box_chair(seat=(0.32, 0.5))
    assert in_file(dc_tf.swap(named(host), named(thick), "seat"), "seat").bounds[0, 1] > 0.03


def test_a_bar_under_the_old_seat_is_not_left_hanging_below_a_thin_one():
    bar = [box((-0.28, 0.28), (0.37, 0.4), (-0.03, 0.03))]
    bar += [box(x, (0.37, 0.72), (-0.03, 0.03)) for x in ((-0.28, -0.25), (0.25, 0.28))]
    host = named(box_chair() | {"arm": trimesh.boolean.union(bar)})
    seat = in_file(dc_tf.swap(host, named(box_chair(seat=(0.485, 0.5))), "seat"), "seat")
    assert seat.bounds[:, 1] == pytest.approx((0.4, 0.5), abs=0.005)


def test_a_loungers_seat_is_flat_in_a_club_chair_too():
    club = named(box_chair(seat=(0.1, 0.5)))
    seat = in_file(dc_tf.swap(club, named(lounger()), "seat"), "seat")
    assert top_at(seat, [-0.1, 0, 0.125]) == pytest.approx(0.5, abs=0.015)


def test_a_domed_shade_is_neither_bent_nor_backed():
    def lamp(rise):
        profile = [(0.3 * np.cos(turn), 0.7 + rise * np.sin(turn)) for turn in np.linspace(0, np.pi / 2, 9)]
        shade = trimesh.creation.revolve(np.array(profile), sections=32)
        shade.apply_transform(trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0)))
        stem = turned([(0.15, 0), (0.02, 0.03), (0.02, 0.7 + rise)])
        return named({"seat": shade, "leg": stem})

    shade = in_file(dc_tf.swap(lamp(0.25), lamp(0.3), "seat"), "seat")
    assert len(shade.split(only_watertight=False)) == 1 and len(np.unique(shade.vertices[:, 1].round(3))) <= 9


def test_a_pane_gets_no_board():
    result = dc_tf.swap(named(box_chair(seat=(0.497, 0.5))), named(box_chair()), "leg")
    assert in_file(result, "seat").extents[1] == pytest.approx(0.003, abs=1e-4)
