"""From people's names to one list of parts."""

import pytest

from dc_tf.errors import InputError
from dc_tf.io.part_names import name_parts, parts_of_pieces


def names_of(*shapes, listed=()):
    parts = [parts_of_pieces([tuple(name.split("/")) for name in shape], listed) for shape in shapes]
    names = name_parts(parts, listed)
    return [[names[part] for part in shape] for shape in parts]


def test_names_lose_case_counters_and_shared_prefixes():
    shapes = ["Lamp_Base_1", "lamp shade.002"], ["m7-base", "m7-Shade2"], ["LampBase", "shade_Cube.004"]
    assert names_of(*shapes) == [["base", "shade"]] * 3
    assert names_of(["Part 1", "part_02"], ["1", "segment2"]) == [["part_1", "part_2"]] * 2
    assert names_of(["ножка1", "Спинка"], ["НОЖКА", "спинка"]) == [["ножка", "спинка"]] * 2
    assert names_of(["co\u0302te\u0301", "पैर"], ["Côté", "पैर"]) == [["côté", "पैर"]] * 2


def test_a_number_is_the_name_only_where_nothing_else_tells_parts_apart():
    shapes = ["part_1.001", "part_2.001"], ["segment1_mesh", "segment2_mesh"], ["a7_part_1", "a7_part_2"]
    assert names_of(*shapes) == [["part_1", "part_2"]] * 3
    counted = ["leg_part_1", "leg_part_2", "top_part_1"]
    assert names_of(counted, counted)[0] == ["leg", "leg", "top"]


def test_the_outermost_name_that_tells_pieces_apart_is_the_part():
    grouped = ["car/wheels/left", "car/wheels/right", "car/body/default"]
    assert names_of(grouped, grouped)[0] == ["wheels", "wheels", "body"]
    chained = ["root/body", "root/body/arm", "root/body/arm/hand"]
    assert names_of(chained, chained)[0] == ["body", "arm", "hand"]


def test_listed_parts_are_found_in_names():
    shape = ["back_leg_left", "Legs/Cube", "backRest", "seat"]
    assert names_of(shape, listed=("seat", "back", "leg")) == [["leg", "leg", "back", "seat"]]
    with pytest.raises(InputError, match="'seat' mentions none"):
        names_of(shape, listed=("back", "leg"))
    with pytest.raises(InputError, match="no shape has the part 'arm'"):
        names_of(shape, listed=("seat", "back", "leg", "arm"))


def test_names_that_shapes_do_not_share_are_refused():
    with pytest.raises(InputError, match="do not share their part names"):
        names_of(["oak", "pine"], ["red", "blue"], ["tom", "oak"])
