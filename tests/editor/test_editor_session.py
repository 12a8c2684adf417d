"""The editor's state, without a browser."""

import io
import json
import tempfile
import zipfile

import numpy as np
import pytest
import trimesh
from box_chairs import box_chair, one_mesh
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import dc_tf
from dc_tf.editor import session as sessions
from dc_tf.editor import transfers
from dc_tf.editor.library import Library, preparations
from dc_tf.editor.session import BUILT, Session
from dc_tf.errors import InputError
from dc_tf.geometry.patches import bounds_of
from dc_tf.io import limits
from dc_tf.render import drawing

A, B, C = "demo A", "demo B", "demo C"
AXES = {"up": "+y", "front": "+z", "force": True}


@pytest.fixture
def session(library):
    return Session(library)


def stl(**options):
    return one_mesh(box_chair(**options)).export(file_type="stl")


def state(session):
    return dict(session.shelf), session.design, list(session.past), list(session.future), session.tree


def test_clicks_give_what_the_api_gives(session):
    a, b, c = session.shelf.values()
    session.take(B, "leg")
    assert session.download("glb") == ("shape.glb", dc_tf.swap(a, b, "leg").to_bytes("glb"))
    session.take(C, "back")
    session.select("arm")
    session.remove()
    for geometry in ("decoded", "original"):
        session.set_geometry(geometry)
        expected = dc_tf.mix({"back": c, "seat": a, "leg": b}, geometry, like=a)
        assert session.download("stl")[1] == expected.to_bytes("stl")
    assert [session.source_of(part) for part in session.part_names] == [C, A, B, "none"]


def test_a_redrawn_part_follows_its_seed_and_leaves_the_others_their_triangles(session):
    session.select("leg")
    results = []
    for seed in (1, 2, 1):
        session.redraw(seed)
        results.append(session.download("stl")[1])
        (seat, *_), (own, *_) = session.design.shape.parts["seat"], session.shelf[A].parts["seat"]
        assert np.array_equal(seat.faces, own.faces) and session.source_of("leg") == "drawn"
        session.undo()
    assert results[0] == results[2] != results[1]


def test_a_removed_part_can_be_redrawn(session):
    session.select("back")
    session.remove()
    session.redraw(0)
    assert "back" in session.design.shape.parts


@pytest.mark.parametrize("part", ["back", None])
def test_a_blend_runs_between_its_sources_and_is_one_step_of_history(session, part):
    a, _, c = session.shelf.values()
    start = session.design
    session.select(part)
    session.blend(C, 0.25)
    drawn = session.design.recipe.choice["back"]
    np.testing.assert_allclose(drawn.codes, a.model.interpolate(a.codes, c.codes, 5, part)[1], atol=1e-5)
    assert session.source_of("back") == f"25% from {A} to {C}"
    session.blend(C, 1)
    assert session.design.recipe.choice["back"] is c
    session.blend(C, 0)
    assert session.design == start and len(session.past) == 1


def test_moving_a_part_refits_nothing_and_reaches_the_download(session):
    session.take(B, "back")
    before = session.design
    session.move(shift=(0, 0.1, 0))
    session.move(scale=(2, 1, 1))
    assert session.design.recipe is before.recipe and session.source_of("back") == f"{B}, moved"
    old, new = (
        trimesh.load(io.BytesIO(design.shape.to_bytes("glb")), "glb").geometry
        for design in (before, session.design)
    )
    np.testing.assert_allclose(new["back"].extents, old["back"].extents * (2, 1, 1), atol=1e-5)
    lift = new["back"].bounds.mean(axis=0) - old["back"].bounds.mean(axis=0)
    np.testing.assert_allclose(lift, (0, 0.1 * before.shape.frame.size, 0), atol=1e-5)
    assert np.array_equal(new["seat"].vertices, old["seat"].vertices)

    session.take(C, "leg")
    assert "back" in session.design.nudges
    session.take(C, "back")
    assert not session.design.nudges


def test_a_moved_part_moves_in_the_voxels_too(library):
    shape = library.shapes[0]
    moved = shape.moved("back", (0, 0, 4 / 32))
    assert np.array_equal(moved.voxels() == 1, np.roll(shape.voxels() == 1, 4, axis=2))
    np.testing.assert_allclose(
        bounds_of(moved.parts["back"]) - bounds_of(shape.parts["back"]), [[0, 0, 0.125]] * 2, atol=1e-9
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ("wing",),
        ("leg", (0, 1)),
        ("leg", (0, np.nan, 0)),
        ("leg", (0, 0, 0), 0),
        ("leg", (0, 0, 0), (1, -1, 1)),
    ],
)
def test_a_bad_move_is_refused(library, arguments):
    with pytest.raises(InputError):
        library.shapes[0].moved(*arguments)


EDITS = {
    "take": lambda session: session.take(B, "leg"),
    "start again": lambda session: (session.select(None), session.take(C)),
    "remove": Session.remove,
    "move": lambda session: session.move(shift=(0.01 * len(session.past) + 0.01, 0, 0)),
    "undo": Session.undo,
    "redo": Session.redo,
}


@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(list(EDITS)), min_size=2, max_size=6))
def test_any_edits_can_be_undone_and_redone_and_a_refused_one_changes_nothing(library, edits):
    session = Session(library)
    start = session.design
    for name in edits:
        before = state(session)
        try:
            EDITS[name](session)
        except InputError:
            assert state(session) == before
    end, steps = session.design, len(session.past)
    for _ in range(steps + 1):
        session.undo()
    assert session.design is start
    for _ in range(steps):
        session.redo()
    assert session.design is end


def test_sessions_share_nothing_that_changes(library):
    first, second = Session(library), Session(library)
    before, file = state(second), second.download("glb")
    first.upload("mine.stl", stl(), **AXES)
    first.take("mine.stl", "leg")
    first.redraw(0)
    first.move(scale=(2, 2, 2))
    first.close(B)
    assert state(second) == before and Session(library).download("glb") == file


def test_prepared_shapes_have_every_body_that_a_mix_asks_for(session):
    session.upload("mine.stl", stl(), **AXES)
    shape = session.shelf["mine.stl"]
    list(preparations(shape))
    assert len(shape._bodies) == 2 ** len(shape.parts) - 1


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.obj", b"", "a.obj: is empty"),
        ("a.STL", stl()[:300], "a.STL: is "),
        ("a.exe", b"MZ", "a.exe: is not of a known format"),
        ("a.npy", b"\x80\x04pickle", "a.npy: is a Python pickle"),
        ("a.png", b"words", "a.png: is not a PNG"),
        ("a.xyz", b"0 0 0\n1 0 0\n0 1 0\n1 1 0\n", "a.xyz: is flat"),
        ("big.obj", b"#" * 5001, "big.obj: is too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_upload_gives_its_reason_and_loses_nothing(session, monkeypatch, name, data, message):
    monkeypatch.setitem(limits.LIMITS, "bytes", 5000)
    session.take(B, "leg")
    before = state(session)
    with pytest.raises(InputError) as refusal:
        session.upload(name, data)
    assert str(refusal.value).startswith(message) and "upload." not in str(refusal.value)
    assert state(session) == before


def test_a_foreign_shape_is_told_of_the_pages_control(session):
    ball = trimesh.creation.icosphere(2).export(file_type="stl")
    with pytest.raises(InputError) as refusal:
        session.upload("ball.stl", ball)
    assert transfers.in_page_terms(str(refusal.value)).endswith("tick Force and upload it again")
    assert "does not look like" in session.upload("ball.stl", ball, force=True)


def test_names_stay_text_and_namesakes_are_both_kept(session, tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    for name in ("../../a.stl", "../../a.stl", "<b>*x*\n\u202e.stl", "x" * 500 + ".stl"):
        session.upload(name, stl(), **AXES)
    assert list(session.shelf)[3:] == [
        "../../a.stl",
        "(2) ../../a.stl",
        "<b>*x*\\n\\u202e.stl",
        f"{'x' * 20}…{'x' * 15}.stl",
    ]
    assert list(tmp_path.rglob("*")) == [tmp_path / "temporary"]


def test_the_shelf_has_a_limit_and_closing_a_shape_keeps_its_parts(session, monkeypatch):
    monkeypatch.setattr(sessions, "MOST_SHAPES", 3)
    with pytest.raises(InputError, match="shelf is full"):
        session.upload("a.stl", stl())
    session.take(B, "leg")
    session.close(B)
    session.close(A)
    session.take(C, "back")
    assert [session.source_of(part) for part in ("back", "seat", "leg")] == [C, A, B]
    with pytest.raises(InputError, match="last shape"):
        session.close(C)


def test_points_download_as_stl_only_when_solid(session):
    points = trimesh.sample.sample_surface(one_mesh(box_chair()), 3000, seed=0)[0]
    session.upload("scan.xyz", "\n".join(f"{x} {y} {z}" for x, y, z in points).encode(), **AXES)
    session.take("scan.xyz", "leg")
    with pytest.raises(InputError, match="tick Solid"):
        session.download("stl")
    assert trimesh.load(io.BytesIO(session.download("stl", solid=True)[1]), "stl").is_watertight


def test_an_obj_with_a_texture_downloads_with_it(session):
    mesh = one_mesh(box_chair())
    mesh.visual = trimesh.visual.TextureVisuals(mesh.vertices[:, :2], image=Image.new("RGB", (4, 4), "red"))
    assert session.download("obj")[0] == "shape.obj"
    session.upload("red.glb", mesh.export(file_type="glb"), **AXES)
    session.take("red.glb", "back")
    name, data = session.download("obj")
    assert name == "shape.obj.zip"
    assert zipfile.ZipFile(io.BytesIO(data)).namelist() == ["shape.mtl", "shape.obj", "shape_texture.png"]


def test_trees_of_shapes_and_images(session):
    with pytest.raises(InputError, match="no tree yet"):
        session.download_tree("glb")
    session.take(B, "leg")
    session.show_tree(BUILT)
    tree = trimesh.load(io.BytesIO(session.download_tree("glb")[1]), "glb")
    shape = trimesh.load(io.BytesIO(session.download("glb")[1]), "glb")
    np.testing.assert_allclose(tree.bounds, shape.bounds, atol=0.12)
    session.set_depth(1)
    assert json.loads(session.download_tree("json")[1])["primitives"] == 2

    session.upload("photo.png", drawing.png_bytes(session.shelf[C].picture(128)))
    assert session.tree.name == "photo.png" and session.tree.tree.leaves and len(session.shelf) == 3


def test_a_wrong_tree_model_is_named(chair, library):
    with pytest.raises(InputError, match="chair: is not a tree model"):
        Session(Library(chair, library.shapes, tree_model="chair")).show_tree(A)
