"""The commands on users' shapes, with the bundled model."""

import numpy as np
import pytest
import trimesh
from box_chairs import box_chair, one_mesh
from PIL import Image

import dc_tf
from dc_tf.cli.main import main
from dc_tf.editing import demo
from dc_tf.geometry.chairs import chairs
from dc_tf.geometry.meshing import smooth_surface
from dc_tf.models import loading as model_module
from dc_tf.models.loading import load

PARTS = ["back", "seat", "leg", "arm"]


@pytest.fixture(scope="module")
def model(chair):
    return chair


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, model):
    """a/model.obj is armless, in millimetres with Z up. b/model.obj and c.npy have arms."""
    monkeypatch.setattr(model_module, "load", lambda name: model)
    monkeypatch.setattr(model_module, "for_category", lambda name: model)
    monkeypatch.chdir(tmp_path)
    z_up = trimesh.transformations.rotation_matrix(np.pi / 2, (1, 0, 0))
    surface = smooth_surface(chairs(1, seed=1, resolution=48, arms=True)[0] > 0)
    meshes = {"a": one_mesh(box_chair(posts=True)).apply_transform(z_up).apply_scale(900)}
    meshes["b"] = trimesh.Trimesh(surface.vertices, surface.faces)
    for name, mesh in meshes.items():
        (tmp_path / name).mkdir()
        mesh.export(tmp_path / name / "model.obj")
    np.save("c.npy", chairs(4, seed=1, arms=True)[3] > 0)
    return tmp_path


def run(line):
    return main(line.split())


def parts_of(path):
    return trimesh.load_scene(path, process=False).geometry


def test_demo(folder, monkeypatch):
    monkeypatch.setattr(demo, "_FINENESS", 48)
    monkeypatch.setattr(demo, "_OTHERS", demo._OTHERS[:1])
    monkeypatch.setattr(demo, "part_model", load)  # The real one, which gives a table.
    assert run("demo --out demo") == 0
    assert {"top", "leg"} <= set(parts_of("demo/table_1_with_leg_of_2.glb"))
    assert Image.open("demo/overview.png").width > 1000
    assert list(parts_of("demo/B_parts.glb")) == list(parts_of("demo/A_with_leg_of_B.glb")) == PARTS
    assert len(list(folder.glob("demo/morph_*.glb"))) == 6 and len(list(folder.glob("demo/mix_*.glb"))) == 3


def test_decompose_keeps_namesakes_apart_and_goes_on_past_a_bad_file(folder, capsys):
    (folder / "bad.stl").write_bytes(b"\0" * 90)
    assert run("decompose a/model.obj bad.stl b/model.obj c.npy --out out") == 1
    said = capsys.readouterr()
    assert "a/model.obj: recognised a chair; found up +z, front -y" in said.out and "bad.stl" in said.err
    assert sorted(path.name for path in (folder / "out").iterdir()) == ["a_model", "b_model", "c"]
    names = sorted(path.name for path in (folder / "out/c").glob("[!.]*"))
    assert names == ["labels.npy", "parts.glb", "preview.png"]

    mesh, scene = trimesh.load_mesh("a/model.obj"), trimesh.load_scene("out/a_model/parts.glb")
    assert list(scene.geometry) == PARTS[:3]
    assert scene.area == pytest.approx(mesh.area)
    np.testing.assert_allclose(scene.bounds, mesh.bounds, atol=1e-3)
    assert np.load("out/a_model/labels.npy").shape == (len(mesh.faces),)
    np.testing.assert_array_equal(np.load("out/c/labels.npy") > 0, np.load("c.npy"))


@pytest.mark.parametrize("geometry", ["original", "decoded"])
def test_swap_stands_on_the_first_inputs_floor_in_its_units(geometry):
    assert (
        run(f"swap a/model.obj b/model.obj --part Leg,arm --geometry {geometry} --keep_axes --out new.glb")
        == 0
    )
    scene = trimesh.load_scene("new.glb")
    assert list(scene.geometry) == PARTS
    assert scene.bounds[0, 2] == pytest.approx(0, abs=1e-3) and 700 < scene.bounds[1, 2] < 1100


def test_swapping_a_file_with_itself_returns_it():
    assert run("swap a/model.obj a/model.obj --part leg --out same.stl") == 0
    before, after = trimesh.load_mesh("a/model.obj"), trimesh.load_mesh("same.stl")
    np.testing.assert_allclose(after.bounds, before.bounds, atol=1e-3)
    assert (after.area, after.volume) == pytest.approx((before.area, before.volume))
    assert run("swap c.npy c.npy --part leg --out same.npy") == 0
    np.testing.assert_array_equal(np.load("same.npy") > 0, np.load("c.npy"))


@pytest.mark.parametrize("geometry", ["original", "decoded"])
def test_mix_leaves_out_what_is_not_named(geometry):
    for words in ("back=c.npy seat=b/model.obj leg=a/model.obj", "c.npy leg=b/model.obj arm=none"):
        assert run(f"mix {words} --geometry {geometry} --out new.glb") == 0
        assert list(parts_of("new.glb")) == PARTS[:3]


def test_a_solid_for_printing():
    assert run("mix a/model.obj leg=b/model.obj --solid --solid_resolution 64 --out print.stl") == 0
    solid = trimesh.load_mesh("print.stl")
    assert solid.is_volume and solid.body_count == 1


def test_a_wrong_part_gets_one_line_and_no_file(folder, capsys):
    assert run("swap c.npy c.npy --part wing --out new.glb") == 1
    assert run("mix leg=c.npy LEG=b/model.obj --out new.glb") == 1
    unknown, twice = capsys.readouterr().err.splitlines()
    assert "'wing'" in unknown and "back, seat, leg, arm" in unknown and "leg is named twice" in twice
    assert not (folder / "new.glb").exists()


def test_interpolation_runs_from_one_shape_to_the_other(model):
    assert run("interpolate c.npy b/model.obj --steps 3 --format npy --out morph") == 0
    for step, source in ((0, "c.npy"), (2, "b/model.obj")):
        decoded = model.compose(dc_tf.take_apart(model, source).codes[None])[0]
        assert (np.load(f"morph/step_0{step}.npy") != decoded).mean() < 0.002
    assert Image.open("morph/preview.png").width > 600


@pytest.mark.parametrize(
    ("line", "last", "part"),
    [
        ("sample a/model.obj --part arm --count 2", "sample_01", "arm"),
        ("interpolate a/model.obj b/model.obj --part arm --steps 2", "step_01", "arm"),
    ],
)
def test_a_drawn_part_joins_the_shapes_own_triangles(model, line, last, part):
    dc_tf.take_apart(model, "a/model.obj").save("own.glb")
    assert run(f"{line} --out new") == 0
    own, new = parts_of("own.glb"), parts_of(f"new/{last}.glb")
    assert part in new and part not in own
    for name in own:
        np.testing.assert_allclose(new[name].triangles, own[name].triangles, atol=1e-3)


def test_samples_differ_and_repeat_with_their_seed(folder):
    for out, seed in (("x", 1), ("y", 1), ("z", 2)):
        assert run(f"sample --count 2 --seed {seed} --out {out}") == 0
    x, y, z = ([file.read_bytes() for file in sorted(folder.glob(f"{out}/*.glb"))] for out in "xyz")
    assert x == y and len({*x, *z}) == 4


def test_drawn_shapes_mix_with_real_ones_and_draw_themselves(model):
    (drawn,) = dc_tf.sample(model)
    result = dc_tf.swap(dc_tf.take_apart(model, "a/model.obj"), drawn, "leg")
    assert list(result.parts) == PARTS[:3] and result._repr_png_().startswith(b"\x89PNG")


def test_decomposing_and_swapping_by_name_is_a_round_trip(capsys):
    assert run("decompose a/model.obj b/model.obj --out out") == 0
    assert run("swap a/model.obj b/model.obj --part leg --keep_axes --out direct.glb") == 0
    assert "leg of b/model.obj: scaled ×" in capsys.readouterr().out
    files = "out/a_model/parts.glb out/b_model/parts.glb"
    assert run(f"swap {files} --labels named --up +z,+y --part leg --out named.glb") == 0
    assert (
        run("swap a/model.obj b/model.obj --labels auto,out/b_model/labels.npy --part leg --out file.obj")
        == 0
    )
    direct, named = parts_of("direct.glb"), parts_of("named.glb")
    for name in PARTS[:3]:
        np.testing.assert_allclose(named[name].bounds, direct[name].bounds, atol=3)
    assert trimesh.load_mesh("file.obj").bounds[0, 2] == pytest.approx(0, abs=1e-3)


def test_a_shorter_series_leaves_none_of_the_longer_one(folder):
    for count in (3, 2):
        assert run(f"sample --count {count} --format npy --out new") == 0
    assert sorted(path.name for path in folder.glob("new/*.npy")) == ["sample_00.npy", "sample_01.npy"]
