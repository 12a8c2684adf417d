from pathlib import Path

import numpy as np
import pytest
import trimesh
from box_chairs import RuleModel, box_chair, one_mesh
from PIL import Image
from small_files import gltf_of

import dc_tf
from dc_tf import outputs
from dc_tf.errors import InputError
from dc_tf.geometry.colours import to_srgb
from dc_tf.geometry.materials import Material
from dc_tf.geometry.patches import Patch
from dc_tf.io import writing
from dc_tf.io.reading import read_shape

MODEL = RuleModel()
STRIPES = Image.fromarray(np.array([[[255, 0, 0]] * 2, [[0, 0, 255]] * 2], np.uint8))  # Red above blue.


def dressed_chair(width=0.5):
    """A textured seat, a back with face colours, and legs of two materials."""
    boxes = box_chair(width)
    boxes["seat"].visual = trimesh.visual.TextureVisuals(
        np.full((8, 2), 0.9),
        trimesh.visual.material.PBRMaterial("cloth", baseColorTexture=STRIPES, metallicFactor=0),
    )
    boxes["back"].visual.face_colors = (10, 200, 30, 255)
    for name in [name for name in boxes if name.startswith("leg")]:
        colour = (200, 100, 0, 255) if "front" in name else (20, 20, 20, 255)
        material = trimesh.visual.material.PBRMaterial("wood", baseColorFactor=colour)
        boxes[name].visual = trimesh.visual.TextureVisuals(material=material)
    return dc_tf.take_apart(MODEL, trimesh.Scene(boxes))


@pytest.mark.parametrize("suffix", ["glb", "obj", "ply", "STL"])
def test_trimesh_reads_back_the_same_surface(tmp_path, suffix):
    mesh = one_mesh(box_chair(posts=True)).apply_scale(70).apply_translation((3, -20, 9))
    dc_tf.take_apart(MODEL, mesh).save(tmp_path / f"new.{suffix}")
    scene = trimesh.load_scene(tmp_path / f"new.{suffix}")
    np.testing.assert_allclose(scene.bounds, mesh.bounds, atol=1e-4)
    assert scene.to_mesh().area == pytest.approx(mesh.area)
    assert scene.to_mesh().volume == pytest.approx(mesh.volume)


def test_each_part_is_one_node_at_the_top():
    gltf = gltf_of(dressed_chair().to_bytes())
    assert [gltf["nodes"][i]["name"] for i in gltf["scenes"][0]["nodes"]] == ["back", "seat", "leg"]
    assert len(gltf["images"]) == 1 and "images" not in gltf_of(dressed_chair().to_bytes(colour_parts=True))


@pytest.mark.parametrize("suffix", ["glb", "obj", "ply"])
def test_materials_textures_and_colours_survive_a_swap(tmp_path, suffix):
    dc_tf.swap(dressed_chair(), dressed_chair(0.6), "leg").save(tmp_path / f"new.{suffix}")
    parts = dc_tf.take_apart(MODEL, tmp_path / f"new.{suffix}").parts
    shown = {
        name: {tuple(colour) for patch in patches for colour in to_srgb(patch.shown_colours()[:, :3])}
        for name, patches in parts.items()
    }
    # Materials are linear in glTF and OBJ, and vertex colours in glTF alone: 200 of 255 shows as 229.
    assert shown == {"back": {(10, 200, 30)}, "seat": {(255, 0, 0)}, "leg": {(229, 168, 0), (79, 79, 79)}}


def test_vertex_colours_are_linear_in_gltf_and_srgb_elsewhere(tmp_path):
    grey = {"a": [Patch(np.eye(3), np.array([[0, 1, 2]]), colours=np.tile([188, 188, 188, 255], (3, 1)))]}
    for suffix, stored in (("glb", 128), ("ply", 188), ("obj", 188)):
        writing.write(grey, tmp_path / f"a.{suffix}")
        assert trimesh.load_mesh(tmp_path / f"a.{suffix}").visual.vertex_colors[0, 0] == stored


def test_a_shape_far_from_the_origin_keeps_its_detail(tmp_path):
    mesh = one_mesh(box_chair()).apply_translation((5e6, 100, -4e6))
    chair = dc_tf.take_apart(MODEL, mesh)
    for suffix in ("glb", "obj", "ply"):
        chair.save(tmp_path / f"far.{suffix}")
        np.testing.assert_allclose(
            read_shape(tmp_path / f"far.{suffix}").bounds, mesh.bounds, rtol=0, atol=1e-5
        )
    with pytest.raises(InputError, match="too far"):
        chair.save(tmp_path / "far.stl")


def test_points_are_written_where_the_format_has_them(tmp_path):
    points = trimesh.sample.sample_surface(one_mesh(box_chair()), 2000, seed=0)[0]
    cloud = dc_tf.take_apart(MODEL, points)
    for suffix in ("glb", "ply"):
        cloud.save(tmp_path / f"cloud.{suffix}")
        assert len(read_shape(tmp_path / f"cloud.{suffix}").positions) == len(points)
    for suffix in ("obj", "stl"):
        with pytest.raises(InputError, match="cannot hold points"):
            cloud.save(tmp_path / f"cloud.{suffix}")
    assert len(list(tmp_path.iterdir())) == 2


def test_an_obj_never_replaces_another_files_materials(tmp_path):
    (tmp_path / "new.mtl").write_text("newmtl theirs")
    for _ in range(2):
        dressed_chair().save(tmp_path / "new.obj")
    assert (tmp_path / "new.mtl").read_text() == "newmtl theirs"
    assert sorted(file.name for file in tmp_path.iterdir()) == [
        "new.mtl",
        "new.obj",
        "new_2.mtl",
        "new_texture.png",
    ]


def test_saving_never_replaces_an_input_or_its_texture(tmp_path):
    dressed_chair().save(tmp_path / "a.obj")
    result = dc_tf.swap(dressed_chair(0.6), dc_tf.take_apart(MODEL, tmp_path / "a.obj"), "leg")
    for name in ("a.obj", "a_texture.png"):
        with pytest.raises(InputError, match="is an input"):
            result.save(tmp_path / name)


def test_an_obj_that_fails_leaves_no_side_files(tmp_path, monkeypatch):
    write = outputs.write_bytes

    def full_disk(path, data):
        if path.suffix == ".obj":
            raise OSError("full")
        write(path, data)

    monkeypatch.setattr(outputs, "write_bytes", full_disk)
    with pytest.raises(OSError, match="full"):
        dressed_chair().save(tmp_path / "new.obj")
    assert not list(tmp_path.iterdir())


def test_names_stay_names(tmp_path):
    name = "wing\nv 9 9 9 # é"
    writing.write({name: [Patch(np.eye(3), np.array([[0, 1, 2]]), Material(name))]}, tmp_path / "a b.obj")
    shape = read_shape(tmp_path / "a b.obj", allow_flat=True)
    assert len(shape.vertices) == 3 and not shape.missing


def test_painting_keeps_a_smooth_parts_normals_beside_its_flat_lids():
    mesh = one_mesh(box_chair(posts=True))
    mesh.vertex_attributes["normal"] = mesh.vertex_normals
    gltf = gltf_of(dc_tf.take_apart(MODEL, mesh).exploded().to_bytes())
    assert all("NORMAL" in mesh["primitives"][0]["attributes"] for mesh in gltf["meshes"])


def test_an_obj_with_normals_has_no_two_faces_on_the_same_vertices():
    box = trimesh.creation.box()
    doubled = Patch(box.vertices, np.concatenate([box.faces, box.faces[:, ::-1]]))
    data = writing.encode(
        {"a": [doubled], "b": [Patch(box.vertices, box.faces, normals=box.vertices)]}, Path("a.obj")
    )
    faces = [frozenset(line.split()) for line in data.splitlines() if line.startswith(b"f ")]
    assert len(set(faces)) == len(faces) == 36
