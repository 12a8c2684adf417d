"""Mesh files: order, names, polygons, materials, and what is refused."""

import io
import json
import struct

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from small_files import (
    BALL,
    CORNERS,
    EXPORTS,
    FACES,
    OBJ,
    PLY_VERTICES,
    TEXTURED,
    VERTEX_LINES,
    gltf,
    png,
    refusal,
    shown,
    triangles,
    write,
)

from dc_tf.errors import InputError
from dc_tf.io.limits import LIMITS
from dc_tf.io.readers.polygons import triangulate
from dc_tf.io.readers.source import NOT_FOUND
from dc_tf.io.reading import as_shape, read_shape


def test_materials_named_in_another_encoding_stay_distinct(tmp_path):
    write(tmp_path, "a.mtl", "newmtl дуб\nKd 1 0 0\nnewmtl бук\nKd 0 0 1\n".encode("cp1251"))
    text = f"mtllib a.mtl\n{VERTEX_LINES}usemtl дуб\nf 1 3 2\nusemtl бук\nf 1 2 4\n"
    pieces = read_shape(write(tmp_path, "a.obj", text.encode("cp1251"))).pieces
    assert [piece.patch.material.colour[0] for piece in pieces] == [1, 0]


def test_another_kind_of_object_is_named():
    with pytest.raises(InputError, match="is of type dict; give a path"):
        as_shape({})


@pytest.mark.parametrize("name", EXPORTS)
def test_every_format_gives_the_same_triangles_in_order(tmp_path, name):
    mesh = read_shape(write(tmp_path, name, EXPORTS[name]))
    np.testing.assert_allclose(triangles(mesh), BALL.triangles, atol=1e-6)
    assert mesh.files == (tmp_path / name,)


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize("share", [0, 0.02, 0.3, 0.7])
def test_a_truncated_file_is_refused(tmp_path, name, share):
    data = EXPORTS[name][: int(share * len(EXPORTS[name]))].rstrip()
    assert any(cause in refusal(write(tmp_path, name, data)) for cause in ("cut short", "empty", "header"))


@pytest.mark.parametrize(
    "text",
    [
        OBJ.replace("\n", "\r\n"),
        OBJ.replace("\n", "\r"),
        "\ufeff" + OBJ.rstrip(),
        OBJ.replace(" ", " \t ").replace("\n", "  # why\n\n   "),
        OBJ.replace("f 1 2 4", "f 1 2\nf 3\nf 1 2 4"),
        OBJ.replace("v 0 0 3", "v 0 0 3,0"),
        OBJ.encode("utf-16"),
        OBJ.encode("utf-16-be"),
        "# C:\\models\\\nvn -1.#IND00 -1.#IND00 -1.#IND00\n" + OBJ,
        OBJ.replace("f 1 2 4", "f 1 \\\n2 4"),
        VERTEX_LINES + "f -4 -2 -3\nv 9 9 9\nf 1 2 -2\nl 1 5\nf 1 4 3\nf 2 3 4\n",
        VERTEX_LINES
        + "vt 0 0\nvn 0 0 1\nf 1/1/1 3/1/1 2/1/1\nf 1//1 2//1 4//1\nf 1/1 4/1 3/1\nf 2// 3// 4//\n",
    ],
)
def test_an_obj_reads_the_same_however_it_is_written(tmp_path, text):
    mesh = read_shape(write(tmp_path, "a.obj", text))
    np.testing.assert_array_equal(triangles(mesh), CORNERS[FACES])
    np.testing.assert_array_equal(mesh.bounds, [(0, 0, 0), (1, 2, 3)])


def test_obj_names_are_kept_and_so_is_the_order_of_interleaved_groups(tmp_path):
    faces = "o chair\ng left leg\nf 1 3 2\ng 座\nf 1 2 4\ng left leg\nf 1 4 3\no lamp\nf 2 3 4\nf 2 3 4\n"
    mesh = read_shape(write(tmp_path, "a.obj", VERTEX_LINES + faces))
    assert [(piece.path, piece.face_ids.tolist()) for piece in mesh.pieces] == [
        (("chair", "left leg"), [0, 2]),
        (("chair", "座"), [1]),
        (("lamp",), [3, 4]),
    ]
    np.testing.assert_array_equal(triangles(mesh), CORNERS[FACES[[0, 1, 2, 3, 3]]])


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1), st.lists(st.integers(4, 12), min_size=1, max_size=4))
def test_concave_polygons_are_covered_exactly_and_keep_their_winding(seed, sizes):
    rng = np.random.default_rng(seed)
    turn = trimesh.transformations.random_rotation_matrix(rng.random(3))[:3, :3]
    outlines = [rng.uniform(0.1, 1, n) * np.exp(2j * np.pi * np.arange(n) / n) for n in sizes]
    flat = np.concatenate(outlines)
    vertices = np.stack([flat.real, flat.imag, 0 * flat.real], axis=1) @ turn.T
    faces, polygons = triangulate(vertices, np.arange(len(flat)), np.array(sizes))
    areas = trimesh.triangles.cross(vertices[faces]) @ turn[:, 2]
    assert areas.min() > -1e-6
    np.testing.assert_allclose(
        np.bincount(polygons, areas), [(z.conj() * np.roll(z, -1)).imag.sum() for z in outlines]
    )


@pytest.mark.parametrize("reference", ["wood.png", "-s 1 1 1 -clamp on WOOD.png", "C:\\Users\\me\\wood.png"])
def test_materials_and_textures_are_kept(tmp_path, reference):
    write(tmp_path, "wood.png", png())
    write(tmp_path, "my model.mtl", f"newmtl wood\r\n\tKd 1 0.2 0\r\nd 0.4\r\nmap_Kd {reference}\r\n")
    mesh = read_shape(write(tmp_path, "a.obj", TEXTURED))
    piece = mesh.pieces[0].patch
    assert shown(piece) == {(10, 20, 30, 102)}
    assert piece.uv[piece.faces][..., 1].tolist() == [[0, 0.5, 0], [0.5, 0, 0]]
    assert [file.name for file in mesh.files] == ["a.obj", "my model.mtl", "wood.png"]


def test_a_missing_material_file_or_broken_texture_is_named_and_the_mesh_is_read(tmp_path):
    path = write(tmp_path, "a.obj", TEXTURED)
    assert read_shape(path).missing == (("my model.mtl", NOT_FOUND),)
    write(tmp_path, "my model.mtl", "")
    assert read_shape(path).missing == (("wood", "no material file defines"),)
    write(tmp_path, "my model.mtl", "newmtl wood\nmap_Kd wood.png\n")
    write(tmp_path, "wood.png", png()[:45])
    assert read_shape(path).missing == (("wood.png", "is damaged or no known picture"),)


def test_textures_stay_inside_the_folder_but_for_shapenets_layout(tmp_path):
    picture = write(tmp_path, "images/0.png", png())
    for folder in ("models", "other"):
        write(tmp_path, f"{folder}/my model.mtl", "newmtl wood\nmap_Kd ../images/0.png\n")
        write(tmp_path, f"{folder}/a.obj", TEXTURED)
    assert picture in read_shape(tmp_path / "models/a.obj").files
    assert read_shape(tmp_path / "other/a.obj").missing == (("../images/0.png", NOT_FOUND),)
    write(tmp_path, "other/my model.mtl", "newmtl wood\nmap_Kd link.png\n")
    (tmp_path / "other/link.png").symlink_to(picture)
    assert read_shape(tmp_path / "other/a.obj").missing == (("link.png", NOT_FOUND),)


@pytest.mark.parametrize(("order", "name"), [("<", "little"), (">", "big")])
def test_a_binary_ply_may_mix_polygons_and_colour_its_faces(tmp_path, order, name):
    colours = "".join(f"property uchar {channel}\n" for channel in ("red", "green", "blue"))
    header = f"ply\nformat binary_{name}_endian 1.0\n{PLY_VERTICES}element face 2\n"
    header += f"property list uchar int vertex_indices\n{colours}end_header\n"
    body = struct.pack(f"{order}12fB3i3BB4i3B", *CORNERS.flat, 3, 0, 1, 3, 9, 9, 9, 4, 0, 1, 2, 3, 7, 7, 7)
    mesh = read_shape(write(tmp_path, "a.ply", header.encode() + body))
    assert mesh.listing.corners[mesh.listing.triangles].tolist() == [[0, 1, 3], [0, 1, 2], [0, 2, 3]]
    assert mesh.pieces[0].patch.colours[mesh.faces[:, 0], 0].tolist() == [9, 7, 7]


def test_a_ply_keeps_its_texture_across_seams(tmp_path):
    write(tmp_path, "Wood.png", png())
    text = f"ply\nformat ascii 1.0\ncomment TextureFile Wood.png\n{PLY_VERTICES}element face 2\n"
    text += "property list uchar int vertex_indices\nproperty list uchar float texcoord\nend_header\n"
    text += VERTEX_LINES.replace("v ", "") + "3 0 2 1 6 0 0 0 1 1 0\n3 0 1 3 6 1 1 1 0 0 1\n"
    piece = read_shape(write(tmp_path, "a.ply", text)).pieces[0].patch
    assert piece.uv[piece.faces].ravel().tolist() == [0, 0, 0, 1, 1, 0, 1, 1, 1, 0, 0, 1]
    assert shown(piece) == {(10, 20, 30, 255)}


def test_an_off_may_have_its_counts_on_the_first_line(tmp_path):
    text = "OFF4 2 0\n" + VERTEX_LINES.replace("v ", "") + "3 0 2 1 255 0 0\n3 0 1 3 0 255 0\n"
    mesh = read_shape(write(tmp_path, "a.off", text))
    np.testing.assert_array_equal(triangles(mesh), CORNERS[FACES[:2]])
    assert mesh.pieces[0].patch.colours[mesh.faces[:, 0], 1].tolist() == [0, 255]


def test_gltf_nodes_keep_their_names_order_and_transforms(tmp_path):
    nodes = [
        {
            "name": "chair",
            "children": [1, 2],
            "translation": [10, 0, 0],
            "rotation": [0, 0, 0.5**0.5, 0.5**0.5],
        },
        {"name": "leg", "mesh": 0, "scale": [-2, 2, 2]},
        {"name": "leg", "mesh": 0, "matrix": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 5, 1]},
    ]
    mesh = read_shape(write(tmp_path, "a.gltf", json.dumps(gltf(nodes=nodes))))
    assert [piece.path for piece in mesh.pieces] == [("chair", "leg")] * 2
    first, second = (trimesh.Trimesh(piece.patch.vertices, piece.faces) for piece in mesh.pieces)
    np.testing.assert_allclose(first.bounds, [(6, -2, 0), (10, 0, 6)], atol=1e-9)
    np.testing.assert_allclose(second.bounds, [(8, 0, 5), (10, 1, 8)], atol=1e-9)
    assert [first.volume, second.volume] == pytest.approx([8, 1])  # Mirrored, yet facing out.


def test_a_glb_scene_reads_as_the_scene_in_memory_does_with_its_texture(tmp_path):
    ball, uv = BALL.copy(), BALL.vertices[:, :2] / 2 + 0.5
    ball.visual = trimesh.visual.TextureVisuals(uv, image=Image.open(io.BytesIO(png())))
    scene = trimesh.Scene()
    scene.add_geometry(ball, node_name="seat", transform=trimesh.transformations.euler_matrix(1, 2, 3))
    mesh = read_shape(write(tmp_path, "a.glb", scene.export(file_type="glb", include_normals=True)))
    piece = mesh.pieces[0].patch
    assert mesh.pieces[0].name == as_shape(scene).pieces[0].name == "seat"
    np.testing.assert_allclose(triangles(mesh), triangles(as_shape(scene)), atol=1e-6)
    np.testing.assert_allclose(piece.uv, uv, atol=1e-6)
    np.testing.assert_allclose(piece.normals, piece.vertices, atol=0.02)
    assert piece.material.textures["baseColorTexture"].picture.texels[0, 0].tolist() == [10, 20, 30, 255]


@pytest.mark.parametrize(("mode", "faces"), [(5, [(0, 1, 2), (1, 3, 2)]), (6, [(1, 2, 0), (2, 3, 0)])])
def test_gltf_strips_and_fans(tmp_path, mode, faces):
    document = gltf(meshes=[{"primitives": [{"attributes": {"POSITION": 0}, "mode": mode}]}])
    mesh = read_shape(write(tmp_path, "a.gltf", json.dumps(document)))
    np.testing.assert_array_equal(triangles(mesh), CORNERS[np.array(faces)])


def test_a_gltf_buffer_beside_it_with_a_sparse_accessor(tmp_path):
    write(tmp_path, "my data.bin", CORNERS.tobytes() + FACES.astype("<u2").tobytes())
    document = gltf(buffers=[{"uri": "my%20data.bin"}])
    indices, values = {"bufferView": 1, "componentType": 5123}, {"bufferView": 0, "byteOffset": 4}
    document["accessors"][0]["sparse"] = {"count": 1, "indices": indices, "values": values}
    assert read_shape(write(tmp_path, "a.gltf", json.dumps(document))).vertices[0].tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"buffers": [{"uri": "../data.bin"}]}, "outside its folder"),
        ({"buffers": [{"uri": "%2e%2e/data.bin"}]}, "outside its folder"),
        ({"buffers": [{"uri": "data.bin"}]}, "which is missing"),
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "its own ancestor"),
        ({"nodes": [{}]}, "no triangles"),
        ({"extensionsRequired": ["ACME_mesh_compression"]}, "not supported"),
        ({"accessors": [{"count": 10**12}] * 2}, "too large"),
    ],
)
def test_a_bad_gltf_is_refused(tmp_path, changes, cause):
    write(tmp_path, "data.bin", CORNERS.tobytes() + FACES.astype("<u2").tobytes())
    assert cause in refusal(write(tmp_path, "inner/a.gltf", json.dumps(gltf(**changes))))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", OBJ.replace("v 0 0 3", "v 0 0 nan"), "NaN"),
        ("a.obj", OBJ.replace("v 0 0 3", "v 0 0 1e200"), "no usable size"),
        ("a.obj", OBJ.replace("v 0 0 3", "v 0 0.0 3,5"), "line 4 has '3,5' where a number"),
        ("a.obj", OBJ.replace("v 0 0 0", "v 0.5 0 1.5"), "flat"),
        ("a.obj", OBJ + "f 1 2 5\n", "line 9 uses a vertex that is not among the 4"),
        ("a.obj", "v 1 \\\n2 3\nv 1 2\n" + OBJ, "line 3 has too few numbers"),
        ("a.obj", "version https://git-lfs", "Git LFS"),
        ("a.off", "OFF\n99999999999 1 0\n", "too large"),
        ("a.ply", "ply\nformat ascii 1.0\nelement vertex 99999999999\nend_header\n", "too large"),
        ("a.stl", bytes(80) + b"\xff" * 4, "promises 4,294,967,295"),
        ("a.stl", bytes(84), "no triangles"),
        ("a.blend", "x", "known format"),
    ],
)
def test_a_bad_mesh_is_refused(tmp_path, name, content, cause):
    assert cause in refusal(write(tmp_path, name, content))


def test_a_flat_part_can_be_allowed(tmp_path):
    assert len(read_shape(write(tmp_path, "a.obj", VERTEX_LINES + "f 1 2 3\n"), allow_flat=True).faces) == 1


def test_what_is_no_file_is_refused(tmp_path):
    assert "no such file" in refusal(tmp_path / "a.obj")
    assert "holds no model" in refusal(tmp_path)


@pytest.mark.parametrize("unit", ["bytes", "triangles"])
@pytest.mark.parametrize("name", EXPORTS)
def test_limits_hold_in_every_format(tmp_path, monkeypatch, name, unit):
    monkeypatch.setitem(LIMITS, unit, 79)
    assert f"{unit}, and the limit is 79" in refusal(write(tmp_path, name, EXPORTS[name]))
