"""What a file says of its looks, sub-objects and authors is still there once it is written again."""

import dataclasses
import json
from pathlib import Path

import lib3mf
import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from small_files import (
    CORNERS,
    FACES,
    VERTEX_LINES,
    data_uri,
    gltf_of,
    png,
    rich_gltf,
    saved,
    shown,
    triangles,
    write,
)

from dc_tf.geometry.frames import Frame, voxel_of
from dc_tf.geometry.materials import Material, Picture, Texture
from dc_tf.geometry.patches import Patch, merged
from dc_tf.geometry.voxelising import voxelise
from dc_tf.io import credits, writing
from dc_tf.io.patching import flatten, patches_of
from dc_tf.io.readers.maps import placement
from dc_tf.io.reading import read_shape

CREDIT = '"Chaise" by Zoë, CC-BY-4.0'
SOLID = Patch(CORNERS.astype(float), FACES)


@pytest.fixture
def rich(tmp_path):
    return read_shape(write(tmp_path, "rich.gltf", json.dumps(rich_gltf())))


def again(parts, path):
    writing.write(parts, path)
    return read_shape(path)


def test_a_gltf_material_comes_out_as_it_went_in(rich, tmp_path):
    before, after = rich_gltf(), gltf_of(writing.glb({"seat": patches_of(rich)}, {}))
    assert all(after[table] == before[table] for table in ("materials", "textures", "samplers"))
    assert after["extensionsUsed"] == ["KHR_materials_sheen", "KHR_texture_transform"]
    old, new = rich.pieces[0].patch, again({"seat": patches_of(rich)}, tmp_path / "a.glb").pieces[0].patch
    assert set(new.attributes) == {"normals", "tangents", "uv", "more_uv"}
    for name, values in old.attributes.items():
        np.testing.assert_allclose(new.attributes[name], values, atol=1e-6)
    assert new.material.textures["baseColorTexture"].picture.data == png()


def test_an_obj_has_the_textures_transform_and_tint_worked_in(rich, tmp_path):
    old, new = rich.pieces[0].patch, again({"seat": patches_of(rich)}, tmp_path / "a.obj").pieces[0].patch
    np.testing.assert_allclose(new.uv, old.material.textures["baseColorTexture"].placed(old.uv), atol=1e-5)
    assert shown(new) == shown(old) and new.material.metallic == 0.25


@pytest.mark.parametrize("suffix", ["glb", "obj"])
def test_sub_objects_stay_under_their_part_through_any_number_of_edits(rich, tmp_path, suffix):
    first = again({"seat": [*patches_of(rich), SOLID], "leg": [SOLID]}, tmp_path / f"a.{suffix}")
    parts = {}
    for patch in patches_of(first):
        parts.setdefault(patch.path[0], []).append(patch)
    for mesh in (first, again(parts, tmp_path / f"b.{suffix}")):
        assert [piece.path for piece in mesh.pieces] == [
            ("seat",),
            ("seat", "cushion"),
            ("seat", "rail"),
            ("leg",),
        ]


@pytest.mark.parametrize("suffix", ["glb", "obj", "ply", "3mf"])
def test_each_sources_credit_is_kept(rich, tmp_path, suffix):
    other = "木 <b> &amp; end_header\nv 1 1 1"
    painted = merged([patch.painted(Material("red")) for patch in patches_of(rich)])
    parts = {"seat": painted, "leg": [dataclasses.replace(SOLID, credits=(other,))]}
    assert again(parts, tmp_path / f"a.{suffix}").credits == (CREDIT, other.replace("\n", " "))


def test_an_stl_has_as_much_credit_as_fits(rich):
    assert writing.encode({"seat": patches_of(rich)}, Path("a.stl")).startswith(
        b'dc_tf; "Chaise" by Zo?, CC-BY'
    )


def test_a_programs_own_notice_is_no_credit():
    comments = [
        "3ds Max Wavefront OBJ Exporter v0.97b - (c)2007 guruware",
        "Created by Blender 2.77",
        "8 vertices",
    ]
    assert credits.tidy(credits.in_comments(comments)) == ()
    assert credits.in_comments([*comments, "Author: Ada", "License: CC0"]) == ["Author: Ada; License: CC0"]


@pytest.mark.parametrize("suffix", ["glb", "obj"])
def test_a_texture_that_ten_materials_share_is_written_once(tmp_path, suffix):
    looks = [Material("wood", textures={"baseColorTexture": Texture(Picture(png()))}) for _ in range(10)]
    patches = [dataclasses.replace(SOLID, material=look, uv=CORNERS[:, :2]) for look in looks]
    assert len(again({"a": patches}, tmp_path / f"a.{suffix}").pieces) == 10
    assert sum(file.read_bytes().count(png()) for file in tmp_path.iterdir()) == 1


def test_a_webp_texture_is_read_and_written_as_png(tmp_path):
    document = rich_gltf()
    webp = saved(Image.new("RGB", (2, 2), (1, 2, 3)).save, "WEBP", lossless=True)
    document["images"][0]["uri"] = data_uri(webp)
    document["textures"][0] = {"extensions": {"EXT_texture_webp": {"source": 0}}}
    mesh = again(
        {"a": patches_of(read_shape(write(tmp_path, "a.gltf", json.dumps(document))))}, tmp_path / "a.glb"
    )
    picture = mesh.pieces[0].patch.material.textures["baseColorTexture"].picture
    assert picture.open().format == "PNG" and picture.texels[0, 0].tolist() == [1, 2, 3, 255]


def test_a_photographs_exif_is_not_passed_on():
    exif = Image.Exif()
    exif[0x010E] = "my home"
    picture = Picture(saved(Image.new("RGB", (8, 8)).save, "JPEG", exif=exif))
    assert (
        b"my home" in picture.data and b"my home" not in picture.portable[0] and picture.portable[1] == "jpeg"
    )


@pytest.mark.parametrize("suffix", ["glb", "ply"])
def test_points_beside_triangles_are_kept_with_their_parts_name(tmp_path, suffix):
    cloud = Patch(CORNERS + 5.0, None, colours=np.tile([9, 90, 200, 255], (4, 1)))
    mesh = again({"seat": [SOLID], "leg": [cloud]}, tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(mesh.points.positions, cloud.vertices)
    np.testing.assert_array_equal(mesh.points.colors, cloud.colours)
    assert mesh.points.columns["part"].tolist() == ["leg"] * 4 and mesh.pieces[0].name == "seat"
    assert len(mesh.faces) == 4 and mesh.bounds[1].tolist() == [6, 7, 8]
    frame = Frame.around(mesh)
    assert voxelise(mesh, frame, 32)[tuple(voxel_of(frame.to_project(cloud.vertices), 32).T)].all()


def test_a_3mf_is_valid_and_closed_even_if_its_triangles_came_apart(tmp_path):
    soup = Patch(np.r_[CORNERS[FACES].reshape(-1, 3), np.zeros((3, 3))] + 4e6, np.arange(15).reshape(5, 3))
    red = dataclasses.replace(soup.select(soup.faces[:2]), material=Material("red", (1, 0, 0, 1)))
    mesh = again({'a "<leg>"': [red, soup.select(soup.faces[2:])]}, tmp_path / "a.3mf")
    np.testing.assert_allclose(triangles(mesh) - 4e6, CORNERS[FACES], atol=0.5)
    assert [(p.name, p.material_name) for p in mesh.pieces] == [('a "<leg>"', "red"), ('a "<leg>"', "plain")]
    model = lib3mf.get_wrapper().CreateModel()
    reader = model.QueryReader("3mf")
    reader.SetStrictModeActive(True)
    reader.ReadFromFile(str(tmp_path / "a.3mf"))
    assert reader.GetWarningCount() == 0 and model.GetMeshObjectByID(2).IsManifoldAndOriented()


def test_a_flattened_mesh_gives_its_patches_back(rich):
    flat = flatten(rich)
    looks = flat.looks(flat.vertices, flat.faces, flat.attributes)
    for index, (look, patch) in enumerate(zip(looks, patches_of(rich), strict=True)):
        own = look.select(flat.faces[flat.look_of_face == index])
        assert (own.path, own.credits, own.material) == (patch.path, (CREDIT,), patch.material)
        np.testing.assert_allclose(own.more_uv, patch.more_uv)


def test_a_listing_has_the_files_own_numbers_also_after_a_selection(tmp_path):
    mesh = read_shape(write(tmp_path, "a.obj", "v 9 9 9\n" + VERTEX_LINES + "g a\nf 2 3 4 5\ng b\nf 5 3 2\n"))
    assert (mesh.listing.vertex_count, mesh.listing.polygons.tolist()) == (5, [0, 0, 1])
    some = mesh.select(np.array([False, True, True]))
    np.testing.assert_array_equal(triangles(some), triangles(mesh)[1:])
    np.testing.assert_array_equal(CORNERS[some.listing.corners[some.listing.triangles] - 1], triangles(some))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1))
def test_a_moved_patch_faces_outwards_and_keeps_its_directions_square(seed):
    matrix = np.random.default_rng(seed).normal(size=(3, 4))
    patch = dataclasses.replace(
        SOLID, normals=np.eye(3)[[0, 1, 2, 0]], tangents=np.eye(4)[[1, 2, 0, 2]] + (0, 0, 0, 1)
    )
    moved = patch.moved(matrix)
    assert trimesh.Trimesh(moved.vertices, moved.faces).volume > 0
    np.testing.assert_allclose((moved.normals * moved.tangents[:, :3]).sum(axis=1), 0, atol=1e-8)
    assert (moved.tangents[:, 3] == np.sign(np.linalg.det(matrix[:, :3]))).all()


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.floats(-4, 4), min_size=7, max_size=7))
def test_a_placement_with_v_up_is_the_same_in_gltfs_terms(numbers):
    uv, scale, offset, angle = np.array([numbers[:2]]), numbers[2:4], numbers[4:6], numbers[6]
    expected = complex(*(uv[0] * scale)) * np.exp(1j * angle) + complex(*offset)
    placed = Texture(Picture(b""), transform=placement(scale, offset, angle)).placed(uv)
    np.testing.assert_allclose(placed[0], (expected.real, expected.imag), atol=1e-9)
