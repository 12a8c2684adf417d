"""What goes into a file: its axes, its size, and solids."""

import io
import zipfile

import numpy as np
import pytest
import trimesh
from box_chairs import RuleModel, box, box_chair, named, one_mesh

import dc_tf
from dc_tf.cli.main import main
from dc_tf.io.reading import read_shape

Z_UP = trimesh.transformations.rotation_matrix(np.pi / 2, (1, 0, 0))


def reopened(shape, suffix, **options):
    return trimesh.load_mesh(io.BytesIO(shape.to_bytes(suffix, **options)), suffix)


@pytest.mark.parametrize(
    ("source", "up", "suffix", "keep_axes", "expected"),
    [
        ("obj", "+y", "stl", False, 2),
        ("obj", "+y", "ply", False, 2),
        ("obj", "+y", "glb", False, 1),
        ("obj", "+y", "stl", True, 1),
        ("stl", "+z", "glb", False, 1),
        ("stl", "+y", "stl", False, 1),
        ("obj", "+z", "obj", False, 2),
    ],
)
def test_another_format_is_written_upright(tmp_path, source, up, suffix, keep_axes, expected):
    one_mesh(box_chair()).apply_transform(Z_UP if up == "+z" else np.eye(4)).export(tmp_path / f"a.{source}")
    shape = dc_tf.take_apart(None, tmp_path / f"a.{source}", up, "-y" if up == "+z" else "+z", labels="whole")
    written = reopened(shape, suffix, keep_axes=keep_axes)
    assert written.bounds[:, expected] == pytest.approx((0, 1), abs=1e-6) and written.volume > 0


def test_the_printed_height_is_in_millimetres(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trimesh.Scene(box_chair()).export("a.glb")
    for name, axis, height in (("b.stl", 2, 80), ("b.glb", 1, 0.08)):
        assert main(f"swap a.glb a.glb --labels named --part leg --height_mm 80 --out {name}".split()) == 0
        assert trimesh.load_mesh(name).bounds[:, axis] == pytest.approx((0, height), abs=1e-5)


def test_closed_meshes_are_united_exactly():
    boxes = box_chair(posts=True)
    exact = trimesh.boolean.union(list(boxes.values()))
    chair = dc_tf.take_apart(RuleModel(), one_mesh(boxes))
    for shape in (chair, chair.exploded(0)):
        solid = reopened(shape.solid(), "stl")
        assert solid.is_volume and solid.body_count == 1
        assert (solid.volume, solid.area) == pytest.approx((exact.volume, exact.area), rel=1e-5)
    solid = reopened(dc_tf.swap(chair, named(box_chair(0.7, (0.3, 0.4))), "leg").solid(), "stl")
    assert solid.is_volume and solid.body_count == 1 and len(solid.faces) < 1000


def test_only_open_surfaces_go_through_voxels_and_a_loose_one_gets_a_strut():
    boxes = box_chair()
    back = boxes["back"].apply_translation((0, 0.06, 0))
    boxes["back"] = trimesh.Trimesh(
        back.vertices, np.r_[back.faces[1:], back.faces[3:6, ::-1]], process=False
    )
    solid = reopened(named(boxes).solid(64), "stl")
    assert solid.is_volume and solid.body_count == 1
    np.testing.assert_allclose(solid.bounds, one_mesh(boxes).bounds, atol=0.03)
    assert (solid.vertices[:, 1] < 0.39).sum() == 16  # The feet's corners, and nothing else.


def test_a_closed_surface_with_a_flipped_face_becomes_a_solid():
    boxes = box_chair()
    faces = boxes["back"].faces
    boxes["back"] = trimesh.Trimesh(boxes["back"].vertices, np.r_[faces[:1, ::-1], faces[1:]], process=False)
    solid = reopened(named(boxes).solid(64), "stl")
    assert solid.is_volume and solid.body_count == 1
    np.testing.assert_allclose(solid.bounds, one_mesh(boxes).bounds, atol=0.03)


def test_a_cavity_between_parts_is_filled():
    walls = {
        f"{axis}{low}": box(*np.roll([(low, low + 1), (0, 3), (0, 3)], axis, 0))
        for axis in range(3)
        for low in (0, 2)
    }
    solid = reopened(named(walls).solid(), "stl")
    assert solid.body_count == 1 and solid.volume == pytest.approx(27, rel=1e-3)


def test_a_point_cloud_becomes_a_solid_too():
    mesh = one_mesh(box_chair())
    cloud = dc_tf.take_apart(RuleModel(), trimesh.sample.sample_surface(mesh, 4000, seed=0)[0])
    solid = reopened(cloud.solid(64), "stl")
    assert solid.is_volume and solid.body_count == 1
    np.testing.assert_allclose(solid.bounds, mesh.bounds, atol=0.06)


def test_a_shape_in_metres_keeps_its_real_size_in_millimetres(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trimesh.Scene(box_chair()).export("a.glb")
    for flag, height in (("", 1000), ("--height_mm 80", 80)):
        assert main(f"swap a.glb a.glb --labels named --part leg {flag} --out b.3mf".split()) == 0
        assert read_shape("b.3mf").bounds[:, 2] == pytest.approx((0, height), abs=1e-3)


def test_a_solid_that_touches_itself_along_an_edge_is_still_watertight_as_stl():
    boxes = {
        "base": box((0, 2), (0, 1), (0, 2)),
        "a": box((0, 1), (1, 2), (0, 1)),
        "b": box((1, 2), (1, 2), (1, 2)),
    }
    boxes["lid"] = box((0, 2), (2, 3), (0, 2))
    solid = reopened(named(boxes).solid(), "stl")
    assert solid.is_volume and solid.volume == pytest.approx(10, rel=1e-3)


@pytest.mark.parametrize(("source", "suffix"), [("glb", "3mf"), ("stl", "glb"), ("stl", "stl")])
def test_a_zipped_model_keeps_the_units_and_axes_of_its_format(tmp_path, source, suffix):
    one_mesh(box_chair()).export(file := tmp_path / f"a.{source}")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(file, file.name)
    boxes = []
    for path in (file, tmp_path / "a.zip"):
        dc_tf.take_apart(None, path, labels="whole").save(tmp_path / f"b.{suffix}")
        boxes.append(read_shape(tmp_path / f"b.{suffix}").bounds)
    np.testing.assert_array_equal(*boxes)
