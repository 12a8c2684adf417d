"""OBJ's materials as people's programs write them, and the search for their textures."""

import unicodedata

import numpy as np
import pytest
from small_files import OBJ, TEXTURED, VERTEX_LINES, png, refusal, shown, write, zipped

from dc_tf.editing.inputs import open_shape
from dc_tf.io.limits import LIMITS
from dc_tf.io.reading import read_shape

WOOD = {(10, 20, 30, 255)}
MODEL = {"a.obj": TEXTURED, "my model.mtl": "newmtl wood\nmap_Kd C:\\me\\wood.png\n", "art/wood.png": png()}


def with_mtl(folder, text, obj=TEXTURED):
    write(folder, "my model.mtl", text)
    return read_shape(write(folder, "a.obj", obj))


@pytest.mark.parametrize(
    ("text", "colour"),
    [
        ("newmtl wood\nKd 0,8 0,4 0,2\n", (0.8, 0.4, 0.2, 1)),
        ("newmtl wood\nKd 0.0015, 0.4, 2 # dark\n", (0.0015, 0.4, 1, 1)),
        ("newmtl wood\nKd .5\nTr 0.75\n", (0.5, 0.5, 0.5, 0.25)),
        ("newmtl wood\nd 0.5\nTr 0.1\n", (1, 1, 1, 0.5)),
        ("newmtl wood\nTr 1\n", (1, 1, 1, 1)),
        ("NEWMTL Wood # oak\nkd 1 0 0\n", (1, 0, 0, 1)),
        ("newmtl wood\nKd 1 0 0\nnewmtl WOOD\nKd 0 1 0\n", (1, 0, 0, 1)),
        ("newmtl wood\r\nKd 1 0 0\r\n".encode("utf-16"), (1, 0, 0, 1)),
    ],
)
def test_colours(tmp_path, text, colour):
    assert with_mtl(tmp_path, text).pieces[0].patch.material.colour == colour


def test_a_number_after_a_hash_is_part_of_a_name(tmp_path):
    obj = f"mtllib .\\my model.mtl\n{VERTEX_LINES}g Box #1 # first\n"
    obj += "usemtl Material #25\nf 1 3 2\nusemtl Material #26\nf 1 2 4\n"
    pieces = with_mtl(tmp_path, "newmtl Material #25\nKd 1 0 0\nnewmtl Material #26\nKd 0 0 1\n", obj).pieces
    assert [(p.name, p.material_name, p.patch.material.colour[0]) for p in pieces] == [
        ("Box #1", "Material #25", 1),
        ("Box #1", "Material #26", 0),
    ]


def test_a_texture_is_scaled_and_then_moved(tmp_path):
    write(tmp_path, "wood.png", png())
    patch = with_mtl(tmp_path, "newmtl wood\nmap_Kd -o 0.1 0.2 0 -s 8 4 1 wood.png\n").pieces[0].patch
    placed = patch.material.textures["baseColorTexture"].placed(patch.uv)
    np.testing.assert_allclose(placed, patch.uv * (8, 4) + (0.1, 0.2))


def test_a_16_bit_grey_texture_keeps_its_grey(tmp_path):
    write(tmp_path, "wood.png", png(100 * 257, "I;16"))
    assert shown(with_mtl(tmp_path, "newmtl wood\nmap_Kd wood.png\n").pieces[0].patch) == {
        (100, 100, 100, 255)
    }


def test_faces_without_coordinates_have_the_colour_in_place_of_the_texture(tmp_path):
    write(tmp_path, "wood.png", png())
    mesh = with_mtl(
        tmp_path, "newmtl wood\nKd 1 0 0\nmap_Kd wood.png\n", "mtllib my model.mtl\nusemtl wood\n" + OBJ
    )
    assert shown(mesh.pieces[0].patch) == {(255, 0, 0, 255)}


def test_separate_maps_are_packed_as_gltf_has_them_and_count_towards_the_limit(tmp_path, monkeypatch):
    for name, data in {"c": png(), "d": png(50, "L"), "r": png(70, "L"), "n": png((128, 128, 255))}.items():
        write(tmp_path, f"{name}.png", data)
    text = "newmtl wood\nmap_Kd c.png\nmap_d d.png\nmap_Pr r.png\nmap_Bump n.png\n"
    textures = with_mtl(tmp_path, text).pieces[0].patch.material.textures
    assert {slot: texture.picture.texels[0, 0].tolist() for slot, texture in textures.items()} == {
        "baseColorTexture": [10, 20, 30, 50],
        "metallicRoughnessTexture": [255, 70, 255, 255],
        "normalTexture": [128, 128, 255, 255],
    }
    assert not with_mtl(tmp_path, "newmtl wood\nbump r.png\n").pieces[0].patch.material.textures  # Heights.
    monkeypatch.setitem(LIMITS, "texture pixels", 4 * 5)
    write(tmp_path, "my model.mtl", text)
    assert "texture pixels" in refusal(tmp_path / "a.obj")


@pytest.mark.parametrize(
    ("reference", "file"),
    [
        (b"Textures\\wood.png", "chair/textures/Wood.PNG"),
        (b"C:\\Users\\me\\chair\\art\\wood.png", "chair/art/wood.png"),
        (b"/home/me/wood.png", "chair/textures/wood.png"),
        (b"..\\textures\\wood.png", "textures/wood.png"),
        (b"old%20wood.png", "chair/old wood.png"),
        (b'"old wood.tga"', "chair/old wood.png"),
        ("chêne.png".encode(), unicodedata.normalize("NFD", "chair/chêne.png")),
        ("chêne.png".encode("cp1252"), "chair/chêne.png"),
        ("дуб.png".encode("cp1251"), "chair/дуб.png"),
        ("木纹.png".encode("gbk"), "chair/木纹.png"),
        ("表.png".encode("cp932"), "chair/表.png"),  # Its second byte is a backslash.
    ],
)
def test_a_texture_that_is_there_is_found(tmp_path, reference, file):
    write(tmp_path, file, png())
    write(tmp_path, "chair/布料.png", png((1, 1, 1)))
    assert shown(with_mtl(tmp_path / "chair", b"newmtl wood\nmap_Kd " + reference).pieces[0].patch) == WOOD


@pytest.mark.parametrize("reference", ["../Pictures/me.png", "../me.png", "{}/me.png", "me.png"])
def test_the_users_other_pictures_are_out_of_reach(tmp_path, reference):
    for file in ("Pictures/me.png", "me.png", "chair/another model/me.png"):
        write(tmp_path, file, png())
    mesh = with_mtl(tmp_path / "chair", f"newmtl wood\nmap_Kd {reference.format(tmp_path)}\n")
    assert not mesh.pieces[0].patch.material.textures and len(mesh.missing) == 1


def test_materials_that_were_renamed_with_their_obj_are_found(tmp_path):
    write(tmp_path, "a.mtl", "newmtl wood\nKd 1 0 0\n")
    mesh = read_shape(write(tmp_path, "a.obj", TEXTURED))
    assert shown(mesh.pieces[0].patch) == {(255, 0, 0, 255)} and not mesh.missing


def test_a_surface_shows_both_sides_unless_each_side_has_its_own_triangles(tmp_path):
    obj = "mtllib my model.mtl\nusemtl wood\n" + OBJ
    backs = "f 2 3 1\nf 4 2 1\nf 3 4 1\nf 4 3 2\n"
    sides = [
        with_mtl(tmp_path, "newmtl wood", text).pieces[0].patch.material.two_sided
        for text in (obj, obj + backs)
    ]
    assert sides == [True, False]


def test_a_folder_or_zip_with_one_model_is_that_model(tmp_path):
    extras = {
        "readme.txt": "Hello",
        "a.stl": "x",
        "__MACOSX/._b.obj": "x",
        "LICENSE.txt": "Author: Ada\nEnjoy!",
    }
    for name, data in (MODEL | extras).items():
        write(tmp_path, f"chair/{name}", data)
    plain = write(tmp_path, "a.ZIP", zipped({f"x/{name}": data for name, data in (MODEL | extras).items()}))
    inner = zipped({name: MODEL[name] for name in ("a.obj", "my model.mtl")})
    nested = write(tmp_path, "b.zip", zipped({"source/a.zip": inner, "textures/wood.png": png()}))
    for path in (tmp_path / "chair", plain, nested):
        mesh = read_shape(path)
        assert shown(mesh.pieces[0].patch) == WOOD and all(file.is_file() for file in mesh.files)
        assert mesh.credits == (() if path == nested else ("Author: Ada",))


def test_a_licence_beside_a_file_is_its_own_only_if_it_is_alone(tmp_path):
    write(tmp_path, "SHOP_LICENSE.txt", '-----\n"Stool" by Ada\nReleased under\nCreative Commons Zero\n')
    assert read_shape(write(tmp_path, "a.obj", OBJ)).credits == ('"Stool" by Ada; Creative Commons Zero',)
    assert read_shape(write(tmp_path, "b.obj", OBJ)).credits == ()
    page = "<a>License</a> |\n<h2>LICENSE INFORMATION:</h2><dt>Author:</dt><dd>A &amp; B</dd><p>CC-BY 3.0</p>"
    write(tmp_path, "c/7 - License.html", page)
    assert read_shape(write(tmp_path, "c/a.obj", OBJ)).credits == ("Author: A & B; CC-BY 3.0",)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.obj": OBJ, "b/b.obj": OBJ}, "holds 2 models ('a.obj', 'b/b.obj')"),
        ({"a/model.obj": OBJ, "b/model.obj": OBJ}, "holds 2 models"),
        ({"a.png": png()}, "holds no model"),
        ({"a.obj": OBJ + "f 1 2 9\n"}, "a.obj in it is damaged or cut short: line 9"),
        ({"../a.obj": OBJ}, "points outside"),
        ({"a.obj": OBJ + " " * 10**5}, "bytes, and the limit is"),
        ({"a.zip": zipped({"a.obj": OBJ + " " * 10**5})}, "bytes, and the limit is"),
        ({"a.zip": zipped({"b.zip": zipped({"a.obj": OBJ})})}, "holds no model"),
    ],
)
def test_a_bad_zip_is_refused(tmp_path, monkeypatch, files, cause):
    monkeypatch.setitem(LIMITS, "bytes", 10**4)
    assert cause in refusal(write(tmp_path, "a.zip", zipped(files)))


def test_the_note_says_why_a_texture_is_missing_and_a_converted_one_is_used(tmp_path):
    def note():
        return open_shape(None, tmp_path / "a.obj").note

    with_mtl(tmp_path, "newmtl wood\nmap_Kd wood.ktx2\n")
    assert "going without 'wood.ktx2', which was not found" in note()
    write(tmp_path, "wood.ktx2", b"nothing")
    assert "which is damaged" in note()
    write(tmp_path, "wood.ktx2", b"\xabKTX 20\xbb\r\n\x1a\n" + bytes(80))
    assert "which is in KTX2" in note()
    write(tmp_path, "wood.png", png())
    assert "without" not in note() and shown(read_shape(tmp_path / "a.obj").pieces[0].patch) == WOOD
