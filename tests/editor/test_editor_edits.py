"""The editor's edits, downloads and trees, without a browser."""

import io
import json
import tempfile

import numpy as np
import pytest
import trimesh
from editor_tab import A, B, C, Refused, Tab, scan, stl, textured_obj, upright_in_z, vase
from hypothesis import given, settings
from hypothesis import strategies as st

import dc_tf
from dc_tf.editor import bench, design
from dc_tf.editor import library as libraries
from dc_tf.geometry.patches import bounds_of, join
from dc_tf.io.reading import read_shape
from dc_tf.render import drawing

PARTS = ["back", "seat", "leg", "arm"]


@pytest.fixture
def tab(library, tmp_path):
    return Tab(library, tmp_path)


def box(shape, part):
    """In the file's coordinates."""
    return shape.frame.to_file(bounds_of(shape.parts[part]))


def test_clicks_give_what_the_api_gives(tab, library):
    a, b = (library.example("chair", name) for name in (A, B))
    tab.edit("take", B, part="leg")
    expected = trimesh.load_mesh(io.BytesIO(dc_tf.swap(a, b, "leg").to_bytes("glb")), "glb")
    np.testing.assert_allclose(tab.mesh("glb").bounds, expected.bounds, atol=1e-3)
    assert tab.mesh("glb").area == pytest.approx(expected.area, rel=0.01)

    tab.edit("take", C, part="back")
    tab.edit("remove", parts=["arm"])
    assert tab.sources == {"back": C, "seat": A, "leg": B, "arm": "none"}
    tab.edit("geometry", geometry="decoded")
    a, b, c = map(tab.shelved, (A, B, C))
    expected = dc_tf.mix({"back": c, "seat": a, "leg": b}, "decoded", a).to_bytes("stl")
    triangles = trimesh.load_mesh(io.BytesIO(expected), "stl").triangles
    np.testing.assert_allclose(tab.mesh("stl").triangles, triangles, atol=1e-6)


def test_the_page_fetches_only_the_part_that_changed_and_a_texture_once(tab):
    tab.drop(textured_obj())
    before = dict(tab.edit("take", "chair.obj")["meshes"])
    after = dict(tab.edit("move", part="leg", axis=1, shift=-0.1)["meshes"])
    assert [part for part in before if before[part] != after[part]] == ["leg"]
    leg = tab.ask(f"/meshes/{after['leg']}").data
    (name,) = {mesh.visual.material.name for mesh in trimesh.load(io.BytesIO(leg), "glb").geometry.values()}
    swatch = trimesh.load_mesh(io.BytesIO(tab.ask("/materials", names=[name]).data), "glb")
    assert b"PNG" not in leg and swatch.visual.material.baseColorTexture.getpixel((0, 0)) == (255, 0, 0)


def test_what_the_model_drew_is_coded_as_it_was_drawn_and_no_fatter(tab):
    tab.edit("example", name="chair D")
    drawn, kept = tab.library.example("chair", "chair D").voxel_labels, tab.shelved("chair D").voxel_labels
    assert (drawn != kept).sum() < 0.15 * (drawn > 0).sum()


def test_a_redrawn_part_follows_its_seed_and_leaves_the_others_their_triangles(tab):
    results = []
    for seed in (1, 2, 1):
        tab.edit("redraw", parts=["leg"], seed=seed)
        results.append(tab.download("stl"))
        assert np.array_equal(tab.shape.parts["seat"][0].faces, tab.shelved(A).parts["seat"][0].faces)
        assert tab.sources["leg"] == "drawn by the model"
        tab.edit("undo")
    assert results[0] == results[2] != results[1]
    tab.edit("remove", parts=["back"])
    tab.edit("redraw", parts=["back"], seed=0)
    assert "back" in tab.shape.parts


@pytest.mark.parametrize("parts", [["back"], PARTS], ids=len)
def test_a_blend_runs_between_its_sources_and_one_drag_is_one_step(tab, parts):
    start = tab.sources
    tab.edit("blend", C, parts=parts, share=0.25, gesture="drag")
    assert tab.sources == start | dict.fromkeys(parts, f"25% from {A} to {C}")
    tab.edit("blend", C, parts=parts, share=1, gesture="drag")
    assert tab.sources == start | dict.fromkeys(parts, C)
    tab.edit("blend", C, parts=parts, share=0, gesture="drag")
    assert tab.sources == start and len(tab.bench.design.past) == 1
    assert len(list(tab.bench.folder.file("x").parent.iterdir())) == 3  # What the drag passed is not kept.


def test_a_new_blend_starts_from_the_last_and_undo_returns_to_it(tab):
    tab.edit("blend", C, parts=["back"], share=0.5)
    half = tab.bench.state
    for name in (B, C):
        tab.edit("blend", name, parts=PARTS, share=0)
        assert tab.bench.state == half
    tab.edit("blend", B, parts=PARTS, share=0.3)
    assert tab.bench.state.picks["back"].start == half.picks["back"].donor
    tab.edit("undo")
    assert tab.bench.state == half


def test_a_move_refits_nothing_reaches_the_download_and_stays_with_its_part(tab):
    tab.edit("take", B, part="back")
    before = tab.shape
    tab.edit("move", part="back", axis=1, shift=0.1)
    tab.edit("scale", part="back", axis=0, scale=2)
    assert tab.bench.fitted(tab.bench.state) is before and tab.sources["back"] == f"{B}, moved"
    old, new = (
        box(before, "back"),
        trimesh.load(io.BytesIO(tab.download("glb")), "glb").geometry["back"].bounds,
    )
    np.testing.assert_allclose(new[1] - new[0], (old[1] - old[0]) * (2, 1, 1), atol=1e-5)
    np.testing.assert_allclose((new - old).mean(axis=0), (0, 0.1 * tab.view["unit"], 0), atol=1e-5)

    moved = tab.bench.design
    tab.edit("take", B, part="back")
    assert tab.bench.design == moved
    tab.edit("move", part="seat", axis=0, shift=0.1)
    tab.edit("put_back", parts=PARTS)
    assert tab.shape is before
    tab.edit("undo")
    tab.edit("take", C, part="back")
    assert list(tab.bench.state.nudges) == ["seat"]


def test_a_moved_part_moves_in_the_voxels_too(library):
    shape = library.example("chair", A)
    moved = shape.moved("back", (0, 0, 4 / 32))
    before, after = (np.argwhere(each.voxels() == 1).mean(axis=0) for each in (shape, moved))
    np.testing.assert_allclose(after - before, (0, 0, 4), atol=1)
    shifts = bounds_of(moved.parts["back"]) - bounds_of(shape.parts["back"])
    np.testing.assert_allclose(shifts, [[0, 0, 0.125]] * 2, atol=1e-9)


def test_a_bad_move_is_refused(library):
    for arguments in [("wing",), ("leg", (0, 1)), ("leg", (0, np.nan, 0)), ("leg", (0, 0, 0), (1, -1, 1))]:
        with pytest.raises(dc_tf.InputError):
            library.example("chair", A).moved(*arguments)


def test_a_bad_edit_gives_its_reason_and_changes_nothing(tab):
    before = tab.bench.design
    for type, fields, reason in [
        ("blend", dict(shape=C, parts=["leg"], share=7), "<= 1"),
        ("scale", dict(part="leg", axis=0, scale=0), ">= 0.01"),
        ("height", dict(height=-1), "height"),
        ("move", dict(part="wing", axis=0, shift=1), "no wing to move"),
        ("take", dict(shape=B, part="wing"), f"{B} has no wing"),
        ("remove", dict(parts=PARTS), "would leave no part"),
        ("redraw", dict(parts=["wing"], seed=0), "no model can draw a wing"),
        ("host", dict(shape=C), "only a shape that gives a part"),
        ("example", dict(name="sofa"), "no example"),
        ("explode", {}, "not understood"),
    ]:
        with pytest.raises(Refused, match=reason):
            tab.edit(type, **fields)
    assert tab.bench.design == before


EDITS = [
    dict(type="take", shape=B, part="leg"),
    dict(type="take", shape=C),
    dict(type="remove", parts=["arm"]),
    dict(type="move", part="arm", axis=0, shift=0.1),
    dict(type="close", shape=A),
    dict(type="height", height=100),
    dict(type="solid", solid=True),
    dict(type="undo"),
    dict(type="redo"),
]


@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(EDITS), min_size=2, max_size=6))
def test_any_edits_can_be_undone_and_redone(library, edits):
    with tempfile.TemporaryDirectory() as folder:
        tab = Tab(library, folder)
        start = tab.bench.state
        for edit in edits:
            before = tab.bench.design
            try:
                tab.edit(**edit)
            except (Refused, KeyError):  # The second is a shape that was closed.
                assert tab.bench.design == before
        end = made = tab.bench.design
        for _ in range(len(end.past) + 1):
            made = made.undone()
        assert made.state == start
        for _ in end.past:
            made = made.redone()
        assert made.state == end.state


def test_the_history_and_the_shelf_have_limits(tab, monkeypatch):
    monkeypatch.setattr(design, "MOST_UNDOS", 2)
    monkeypatch.setattr(bench, "MOST_SHAPES", 3)
    assert "shelf is full" in tab.drop({"a.stl": stl()})["a.stl"]
    for height in (1, 2, 3):
        tab.edit("height", height=height)
    assert [state.height for state in tab.bench.design.past] == [1, 2]


def test_a_closed_shape_keeps_its_parts_and_its_name_and_comes_back(tab):
    tab.drop({"a.stl": stl()})
    tab.edit("take", "a.stl", part="leg")
    tab.edit("close", "a.stl")
    assert "a.stl" not in tab.shelf and tab.sources["leg"] == "a.stl"
    tab.edit("undo")
    tab.edit("close", "a.stl")
    tab.drop({"a.stl": stl(width=0.6)})
    tab.edit("take", "(2) a.stl", part="back")
    assert (tab.sources["back"], tab.sources["leg"]) == ("(2) a.stl", "a.stl")


@pytest.mark.parametrize("suffix", ["stl", "obj"])
def test_the_download_follows_the_host_and_stands_upright(tab, suffix):
    tab.drop({f"mine.{suffix}": upright_in_z(suffix)})
    for part in ("back", "seat", "leg"):
        tab.edit("take", f"mine.{suffix}", part=part)
    view = tab.edit("remove", parts=["arm"])
    np.testing.assert_allclose(view["size"], (367.5, 735, 367.5), rtol=1e-5)
    for each, up in {suffix: 2, "stl": 2, "glb": 1}.items():
        assert tab.mesh(each).bounds[:, up] == pytest.approx((0, 735), abs=0.01)

    assert tab.edit("height", height=120)["size"] == pytest.approx((60, 120, 60))
    tab.edit("solid", solid=True)
    solid = tab.mesh("stl")
    assert solid.is_watertight and solid.bounds[:, 2] == pytest.approx((0, 120), abs=0.01)


def test_a_height_that_was_set_is_that_number_in_a_format_of_other_units(tab, tmp_path):
    tab.edit("height", height=120)
    (tmp_path / "print.3mf").write_bytes(tab.download("3mf"))
    assert np.ptp(read_shape(tmp_path / "print.3mf").bounds, axis=0)[2] == pytest.approx(120)
    assert tab.mesh("glb").extents[1] == pytest.approx(120)


def test_the_host_is_kept_while_it_gives_a_part_and_can_be_chosen(tab):
    tab.drop({"mine.stl": upright_in_z("stl")})
    tab.edit("take", "mine.stl")
    for part in ("leg", "back"):
        view = tab.edit("take", B, part=part)
    assert view["host"] == tab.shelf["mine.stl"] and view["size"][1] > 500
    assert tab.edit("host", B)["size"][1] < 2


def test_points_download_as_stl_only_when_solid(tab):
    tab.drop({"scan.xyz": scan()})
    tab.edit("take", "scan.xyz", part="leg")
    with pytest.raises(Refused, match="tick Solid"):
        tab.download("stl")
    tab.edit("solid", solid=True)
    assert tab.mesh("stl").is_watertight


def test_a_clicked_piece_goes_to_another_part_in_your_shape_too(tab):
    tab.drop({"mine.stl": stl(arms=True)})
    tab.edit("take", "mine.stl")
    arms = box(tab.shape, "arm")
    point = tab.shape.frame.to_project([0.25, 0.6, 0.1]).tolist()
    tab.edit("correct", "mine.stl", correction={"to": "tray", "part": "arm", "point": point})
    np.testing.assert_allclose(box(tab.shape, "tray"), [[0.2, 0.5, -0.1], [0.25, 0.7, 0.2]], atol=1e-4)
    assert box(tab.shape, "arm")[1, 0] == pytest.approx(-0.2) and tab.sources["tray"] == "mine.stl"
    tab.edit("redraw", parts=["leg"], seed=0)
    assert "tray" in tab.shape.parts
    tab.edit("undo")
    tab.edit("undo")
    assert "tray" not in tab.sources and np.array_equal(box(tab.shape, "arm"), arms)


def test_a_shape_that_no_model_knows_is_cut_named_and_mixed(library, tmp_path):
    tab = Tab(library, tmp_path, category=None)
    assert tab.view["meshes"] == [] and "drop one" in tab.view["note"]
    tab.drop({"thin.obj": vase(0.1), "wide.obj": vase(0.2)})
    assert tab.sources == {"belly": "thin.obj", "neck": "thin.obj"}
    tab.read_again("wide.obj", way="whole")
    for name, part in (("thin.obj", "neck"), ("wide.obj", None)):
        plane = {"point": [0, 0.3, 0], "normal": [0, 1, 0]}
        tab.edit("correct", name, correction={"to": "<b>lip</b>", "part": part, **plane})
        assert join(tab.shelved(name).parts["<b>lip</b>"])[0][:, 1].min() == pytest.approx(0.3)
    tab.edit("take", "wide.obj", part="<b>lip</b>")
    assert tab.sources == {"belly": "thin.obj", "neck": "thin.obj", "<b>lip</b>": "wide.obj", "body": "none"}
    assert tab.drop({"plain.stl": stl()})["plain.stl"].endswith("its parts are body")
    with pytest.raises(Refused, match="no model can draw"):
        tab.edit("redraw", parts=["neck"], seed=0)


def test_every_bundled_category_has_examples(tab, library):
    bundled = libraries.bundled_categories()
    assert bundled["chair"] == "chair" and set(tab.ask("/designs").json["categories"]) == set(bundled)
    assert tab.view["examples"] == ["chair D", "chair E", "chair F"]
    assert tab.edit("example", name="chair E")["examples"] == ["chair D", "chair F"]
    assert len(tab.shelved("chair E").parts) >= 3


def test_trees_of_shapes_and_of_an_image_that_stays_on_the_shelf(tab, monkeypatch):
    monkeypatch.setattr(tab.library, "_tree_name", "chair-tree")  # It needs no download.
    tab.drop({"photo.png": drawing.png_bytes(tab.shelved(C).picture(96)), "z.stl": upright_in_z("stl")})
    tab.edit("take", "z.stl")
    levels = tab.ask("trees/built").json
    assert [level["primitives"] for level in levels[:2]] == [1, 2] and tab.ask(f"/meshes/{levels[1]['mesh']}")
    tree = trimesh.load(io.BytesIO(tab.ask("trees/built/9.glb").data), "glb")
    np.testing.assert_allclose(tree.bounds, tab.mesh("glb").bounds, atol=50)
    (picture,) = tab.view["pictures"]
    assert json.loads(tab.ask(f"trees/{picture['id']}/1.json").data)["primitives"] == 2


def test_a_wrong_tree_model_is_named(tab, chair, tmp_path):
    other = Tab(libraries.Library(chair, tree_model="chair"), tmp_path, id=tab.id)
    with pytest.raises(Refused, match="chair: is not a tree model"):
        other.ask("trees/built")
