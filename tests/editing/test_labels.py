"""Labels from the user, and corrections to them."""

import json
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from box_chairs import RuleModel, box_chair, in_file, named, one_mesh

import dc_tf
from dc_tf.cli.main import main


def test_counters_and_letter_case_do_not_make_parts():
    seat, back, *legs = box_chair().values()
    meshes = {"Seat": seat, "Head Rest": back} | dict(
        zip(("Leg", "Leg.001", "leg_2", "LEG 3"), legs, strict=True)
    )
    shape = named(meshes, part_names=())
    assert shape.part_names == ("seat", "head_rest", "leg")
    np.testing.assert_array_equal(shape.labels, np.repeat([1, 2, 3, 3, 3, 3], 12))
    assert "head_rest" not in dc_tf.swap(shape, named(box_chair()), "Head Rest").parts


def test_named_objects_are_gathered_under_the_models_parts_and_stay_sub_objects():
    shape = dc_tf.take_apart(RuleModel(), trimesh.Scene(box_chair()), labels="named")
    assert list(shape.parts) == ["back", "seat", "leg"]
    paths = {patch.path for patch in dc_tf.swap(named(box_chair(0.7)), shape, "leg").parts["leg"]}
    assert paths == {(name,) for name in box_chair() if name.startswith("leg")}


def test_labels_come_from_an_array_or_a_file_of_numbers_or_names(tmp_path):
    mesh, numbers = one_mesh(box_chair()), np.repeat([2, 1, 3, 3, 3, -1], 12)
    (tmp_path / "a.txt").write_text(
        "\r\n".join(np.array(["", "Back", "seat", "leg", "-1"])[numbers]), "utf-8-sig"
    )
    np.save(tmp_path / "a.npy", numbers)
    for labels in (numbers, tmp_path / "a.txt", str(tmp_path / "a.npy")):
        shape = dc_tf.take_apart(RuleModel(), mesh, labels=labels)
        np.testing.assert_array_equal(shape.labels, numbers.clip(0))
        assert len(in_file(shape, "leg").faces) == 36
    with pytest.raises(dc_tf.InputError, match="is an input"):
        shape.save(tmp_path / "a.npy")
    assert list(dc_tf.take_apart(None, mesh, labels=numbers).parts) == ["part_1", "part_2", "part_3"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("named", "has no named objects"),
        ([1, 2], r"needs \[72\] labels for its faces"),
        ([-1] * 72, "leave everything out"),
        ([0.5] * 72, "whole numbers"),
        ([300] * 72, "go up to 255"),
        ("nowhere.txt", "missing"),
    ],
)
def test_bad_labels_are_refused(labels, message):
    with pytest.raises(dc_tf.InputError, match=message):
        dc_tf.take_apart(None, one_mesh(box_chair()), labels=labels)


def test_a_shape_with_no_model_is_corrected_by_component_and_by_plane():
    shape = dc_tf.take_apart(None, one_mesh(box_chair()), labels="whole")
    shape = shape.relabelled(shape.frame.to_project([0, 0.9, -0.18]), "Back")
    shape = shape.cut("body", shape.frame.to_project([0, 0.1, 0]), (0, -1, 0), "foot")
    assert shape.part_names == ("body", "Back", "foot")
    np.testing.assert_allclose(in_file(shape, "Back").bounds, box_chair()["back"].bounds)
    feet = in_file(shape.exploded(0), "foot")
    assert feet.is_volume and feet.volume == pytest.approx(4 * 0.1 * 0.06**2)


def test_a_donor_in_another_pose_is_turned_by_its_parts():
    host, turn = (
        named(box_chair(), up=None, front=None),
        trimesh.transformations.euler_matrix(np.pi / 2, 0, np.pi / 2),
    )
    lying = {name: mesh.apply_transform(turn) for name, mesh in box_chair(0.6, arms=True).items()}
    found = dc_tf.swap(host, named(lying, up=None, front=None), "arm")
    known = dc_tf.swap(host, named(box_chair(0.6, arms=True)), "arm")
    np.testing.assert_allclose(in_file(found, "arm").bounds, in_file(known, "arm").bounds, atol=0.01)


def test_a_swap_by_name_loads_no_tensorflow(tmp_path):
    for name, width in (("a", 0.5), ("b", 0.7)):
        trimesh.Scene(box_chair(width)).export(tmp_path / f"{name}.glb")
    script = (
        "import json, sys; from dc_tf.cli.main import main;"
        "status = main('swap a.glb b.glb --labels named --part leg --solid --out new.stl'.split());"
        "print(json.dumps([status, sorted({'tensorflow', 'keras', 'onnxruntime'} & set(sys.modules))]))"
    )
    said = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert json.loads(said.stdout.splitlines()[-1]) == [0, []]


def test_a_part_that_no_file_names_is_refused(tmp_path, capsys):
    trimesh.Scene(box_chair()).export(file := tmp_path / "a.glb")
    assert (
        main(["swap", str(file), str(file), "--labels=named", "--part=neck", f"--out={tmp_path}/b.glb"]) == 1
    )
    assert "no input has a part 'neck'; they have" in capsys.readouterr().err


def test_labels_that_may_count_from_0_are_refused_and_lose_no_part():
    mesh, labels = one_mesh(box_chair()), np.repeat([0, 1, 2, 2, 2, 2], 12)
    for names in ((), ("seat", "back", "leg")):
        with pytest.raises(dc_tf.InputError, match="if 0 is a part, add 1"):
            dc_tf.take_apart(None, mesh, labels=labels, part_names=names)
    for sure in (labels, np.where(labels, labels, -1)):
        shape = dc_tf.take_apart(None, mesh, labels=sure, part_names=("back", "leg"))
        np.testing.assert_array_equal(shape.labels, labels)
