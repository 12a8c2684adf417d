"""Shapes of other categories than a design's, and examples that a model must first draw."""

import io
import json

import pytest
import trimesh
from box_chairs import box_chair, one_mesh
from editor_tab import Tab, png, stl, textured_obj

from dc_tf.categories import CATEGORIES
from dc_tf.editing import photographs
from dc_tf.editor import library as libraries
from dc_tf.io.reading import as_shape
from dc_tf.models.onnx_graphs import Facts
from dc_tf.models.part_model import PartModel


def table(width=1.6):
    legs = [(x * width, 0.36, z * 0.95) for x in (-0.44, 0.44) for z in (-0.44, 0.44)]
    boxes = [((width, 0.04, 0.95), (0, 0.74, 0)), *(((0.04, 0.72, 0.04), leg) for leg in legs)]
    meshes = [trimesh.creation.box(size).apply_translation(place) for size, place in boxes]
    return trimesh.util.concatenate(meshes).export(file_type="stl")


@pytest.fixture
def tab(library, tmp_path, monkeypatch):
    """Its model of tables has no network, which splitting and mixing must not need."""
    facts = Facts(CATEGORIES["table"].part_names, "table", 32, 1, 1, 0)
    monkeypatch.setitem(library._models, "table", PartModel(pytest.fail, facts, shares=True))
    return Tab(library, tmp_path)


def test_shapes_of_another_category_go_into_one_new_design(tab):
    before = tab.bench.design
    verdicts = tab.drop({"a.stl": table(), "b.stl": table(1.2)})
    assert verdicts["a.stl"] == (
        "skipped: looks like a table, and this is a chair design, so it went into a new design"
    )
    (id,) = {verdict["link"] for verdict in tab.view["verdicts"]}
    assert tab.bench.design == before

    assert tab.read_again("a.stl", way="model").startswith("refused: looks like a table, and this is a chair")
    assert tab.read_again("a.stl", way="force").startswith("added") and len(tab.store.listing()) == 2

    tab.id = id
    assert (tab.view["title"], tab.view["category"], tab.view["canUndo"]) == ("a", "table", False)
    assert tab.sources == {"top": "a.stl", "leg": "a.stl", "drawer": "none"}
    assert tab.verdicts["b.stl"].startswith("added: recognised a table")
    assert tab.edit("take", "b.stl", part="leg")["size"][0] == pytest.approx(1.6)


def test_files_on_the_list_start_a_design_for_each_category(tab):
    ball = trimesh.creation.icosphere(2).export(file_type="stl")
    files = {"t.stl": table(), "c.stl": stl(), "ball.stl": ball, "bad.stl": b"", **textured_obj()}
    streams = [(io.BytesIO(data), "file") for data in files.values()]
    verdicts = tab.ask("/files", {"paths": json.dumps(list(files)), "files": streams}).json
    assert [verdict["name"] for verdict in verdicts if verdict["status"] == "refused"] == ["bad.stl"]
    shelves = {}
    for tab.id in {verdict["link"] for verdict in verdicts} - {None}:
        shelves[tab.view["category"]] = list(tab.shelf)
    assert shelves == {"table": ["t.stl"], "chair": ["c.stl", "chair.obj"], None: ["ball.stl"]}


def seeing(monkeypatch, mesh, kind):
    def open_photograph(data, name, category=None, force=False):
        return photographs.Photographed(
            as_shape(mesh), category or kind, f"{name}: shows a {category or kind}", None
        )

    monkeypatch.setattr(photographs, "open_photograph", open_photograph)


def test_a_photograph_gives_parts_in_one_step_and_stays_for_its_tree(tab, monkeypatch):
    seeing(monkeypatch, one_mesh(box_chair()).apply_translation((0, -0.5, 0)), "chair")
    assert tab.drop({"a.png": png()})["a.png"] == "added: shows a chair; its parts are back, seat, leg"
    assert tab.read_again("a.png", way="whole").endswith("its parts are body")
    assert len(tab.shelf) == 4 and [each["name"] for each in tab.view["pictures"]] == ["a.png"]
    tab.edit("undo")
    tab.edit("take", "a.png, in 3D", part="back")
    assert tab.sources["back"] == "a.png, in 3D"
    tab.edit("undo")
    assert not tab.edit("undo")["pictures"] and len(tab.shelf) == 3


def test_a_photograph_of_something_else_says_what_it_shows(tab, monkeypatch):
    assert tab.drop({"a.png": png()})["a.png"] == (
        "refused: is on the shelf, but gives no parts: the backbone: cannot be downloaded"
    )
    seeing(monkeypatch, one_mesh(box_chair()), "figure")
    assert "no model has the parts of a figure" in tab.drop({"b.png": png()})["b.png"]
    assert tab.read_again("b.png", way="force").startswith("added: shows a chair")
    seeing(monkeypatch, trimesh.load_mesh(io.BytesIO(table()), "stl"), "table")
    assert "looks like a table, and this is a chair design" in tab.drop({"c.png": png()})["c.png"]
    assert len(tab.view["pictures"]) == 2
    tab.id = tab.view["verdicts"][0]["link"]
    assert tab.sources["top"] == "c.png, in 3D" and len(tab.view["pictures"]) == 1


def test_examples_that_must_be_drawn_come_after_the_page_and_are_no_edit(chair, tmp_path, monkeypatch):
    monkeypatch.setattr(libraries, "_has_chairs", lambda _: False)
    library = libraries.Library(chair)
    tab, busy = Tab(library, tmp_path), Tab(library, tmp_path)
    assert not tab.shelf and "wait a moment for examples" in tab.view["note"]
    busy.drop({"mine.stl": stl()})
    for each in (tab, tab, busy):
        each.bench.prepare_model()
    assert len(tab.shelf) == 3 and tab.view["meshes"] and not tab.view["canUndo"]
    assert list(busy.shelf) == ["mine.stl"] and len(Tab(library, tmp_path).shelf) == 3
