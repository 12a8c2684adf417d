"""Parts that are unlike the ones they replace still make a chair that stands and can be sat on."""

import numpy as np
import pytest
import trimesh
from box_chairs import box, box_chair, in_file, named, turned

import dc_tf
from dc_tf.fitting.capping import Lid
from dc_tf.fitting.paring import without_specks
from dc_tf.fitting.pieces import Piece
from dc_tf.fitting.rounding import nosings
from dc_tf.fitting.skins import Skin
from dc_tf.geometry.patches import Patch


def without(boxes, part):
    return {name: mesh for name, mesh in boxes.items() if not name.startswith(part)}


def hits(mesh, origins, direction):
    return Skin.of([Patch(mesh.vertices, mesh.faces)]).cast(np.array(origins), np.array(direction), 2)


def test_a_dished_seat_is_padded_down_to_a_deep_base():
    dish = box((-0.25, 0.25), (0.48, 0.49), (-0.25, 0.25)).subdivide().subdivide().subdivide()
    dish.vertices[:, 1] += 0.6 * dish.vertices[:, 0] ** 2
    result = dc_tf.swap(named(box_chair(seat=(0.2, 0.5))), named(box_chair() | {"seat": dish}), "seat")
    seat = in_file(result, "seat")
    origins = [(0.2, y, 1) for y in np.linspace(0.21, 0.505, 120)]
    assert np.isfinite(hits(seat, origins, (0, 0, -1))).all()
    assert result.solid().size == pytest.approx(result.size, rel=1e-4)  # It is closed, so united exactly.


def test_arms_that_come_with_a_padded_seat_stay_open():
    donor = box_chair(seat=(0.49, 0.5))
    for i, x in enumerate([(-0.25, -0.2), (0.2, 0.25)]):
        donor[f"arm_post_{i}"] = box(x, (0.5, 0.68), (0.15, 0.2))
        donor[f"arm_rest_{i}"] = box(x, (0.68, 0.7), (-0.15, 0.2))
    result = dc_tf.swap(named(box_chair(seat=(0.2, 0.5))), named(donor), ["seat", "arm"])
    assert "padded" in result.notes[0]
    assert not np.isfinite(hits(in_file(result), [(1, 0.6, 0)], (-1, 0, 0))).any()


def test_front_feet_alone_are_doubled():
    donor = without(box_chair(seat=(0.06, 0.5)), "leg_rear")
    result = dc_tf.swap(named(box_chair()), named(donor), "leg")
    legs = in_file(result, "leg")
    feet = legs.vertices[legs.vertices[:, 1] < 1e-4]
    assert feet[:, 2].min() < -0.15 and feet[:, 2].max() > 0.15 and "doubled" in result.notes[0]


def test_front_legs_are_not_doubled_where_the_back_stands_on_the_floor():
    chair = without(box_chair(), "leg_rear") | {"back": box((-0.25, 0.25), (0, 1), (-0.3, -0.25))}
    donor = without(box_chair(seat=(0.06, 0.5)), "leg_rear")
    assert in_file(dc_tf.swap(named(chair), named(donor), "leg"), "leg").bounds[0, 2] > 0


def test_uprights_that_held_other_parts_end_under_the_seat():
    donor = without(box_chair(), "leg")
    for i, x in enumerate([(-0.25, -0.22), (0.22, 0.25)]):
        donor[f"leg_front_{i}"] = box(x, (0, 0.4), (0.2, 0.23))
        donor[f"leg_runner_{i}"] = box(x, (0, 0.03), (-0.45, 0.21))
        donor[f"leg_upright_{i}"] = box(x, (0, 0.7), (-0.45, -0.42))
    host = {
        "seat": turned([(0.27, 0.42), (0.27, 0.5)]),
        "leg": turned([(0.2, 0), (0.03, 0.04), (0.03, 0.42)]),
    }
    legs = in_file(dc_tf.swap(named(host), named(donor), "leg"), "leg")
    tops = legs.vertices[legs.vertices[:, 1] > 0.4]
    assert np.hypot(tops[:, 0], tops[:, 2]).max() < 0.29 and tops[:, 2].min() < -0.05


def test_a_thick_back_leaves_room_to_sit():
    donor = box_chair() | {"back": box((-0.25, 0.25), (0.5, 1), (-0.25, 0))}
    back = in_file(dc_tf.swap(named(box_chair()), named(donor), "back"), "back")
    assert back.bounds[:, 2] == pytest.approx((-0.25, -0.1), abs=0.02)


def test_a_back_does_not_tower_over_the_old_one():
    donor = box_chair() | {"back": box((-0.25, 0.25), (0.5, 1.7), (-0.25, -0.19))}
    assert in_file(dc_tf.swap(named(box_chair()), named(donor), "back"), "back").bounds[1, 1] < 1.17


def test_thick_arms_leave_room_to_sit():
    donor = box_chair(width=0.8)
    for i, x in enumerate([(-0.4, -0.2), (0.2, 0.4)]):
        donor[f"arm_{i}"] = box(x, (0.5, 0.7), (-0.19, 0.25))
    arms = in_file(dc_tf.swap(named(box_chair()), named(donor), "arm"), "arm")
    assert 0.19 < np.abs(arms.vertices[:, 0]).min() < 0.24


def test_a_line_between_two_lids_gets_no_nosing():
    turns = np.linspace(0, np.pi, 9)
    left, right = (np.c_[x + 0.03 * np.cos(turns), 0.1 * np.sin(turns), 0 * turns] for x in (-0.3, 0.3))
    fans = [(each[0], each[i], each[i + 1]) for each in (left, right) for i in range(1, 8)]
    line = [(left[0], right[0], right[-1]), (left[0], left[-1], right[0])]
    points = np.concatenate(fans + line)
    ((_, nosing),) = nosings({"arm": [Lid(points, np.arange(len(points)).reshape(-1, 3))]}, [], "seat")
    assert np.isinf(hits(trimesh.Trimesh(nosing.vertices, nosing.faces), [(0, 1, 1e-3)], (0, -1, 0))).all()
    assert np.ptp(nosing.vertices[nosing.faces][..., 0], axis=1).max() < 0.07


def test_a_star_base_with_no_column_is_given_one():
    donor = {"seat": box((-0.3, 0.3), (0.06, 0.4), (-0.3, 0.3)), "back": box_chair()["back"]}
    for i in range(5):
        spoke = box((0, 0.28), (0.02, 0.04), (-0.015, 0.015)) + box((0.24, 0.28), (0, 0.02), (-0.015, 0.015))
        turn = trimesh.transformations.rotation_matrix(0.4 * np.pi * i + np.pi / 2, (0, 1, 0))
        donor[f"leg_{i}"] = spoke.apply_transform(turn)
    donor["leg_boss"] = turned([(0.035, 0.02), (0.035, 0.045), (0.01, 0.048)])
    donor["seat_boss"] = turned([(0.02, 0.048), (0.02, 0.1)])
    donor["seat"].apply_translation((0, 0.03, 0))
    result = dc_tf.swap(named(box_chair()), named(donor), "leg")
    points = in_file(result, "leg").vertices
    assert points[np.hypot(points[:, 0], points[:, 2]) > 0.1, 1].max() < 0.08
    assert points[:, 1].max() == pytest.approx(0.4, abs=0.01) and "given a column" in result.notes[0]


def test_specks_go_but_buttons_stay():
    cushion, button = box((-0.2, 0.2), (0, 0.05), (-0.2, 0.2)), box((0, 0.01), (0.05, 0.053), (0, 0.01))
    meshes = cushion.subdivide().subdivide(), button, button.copy().apply_translation((0.1, 0.02, 0))
    piece = Piece({"seat": [Patch(np.array(each.vertices), np.array(each.faces)) for each in meshes]}, [])
    assert without_specks(piece).box[1, 1] == pytest.approx(0.053)
