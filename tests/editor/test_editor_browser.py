"""The editor in headless Chromium, by real clicks, keys, drops and restarts.

Set DC_TF_SCREENSHOTS to a folder to keep a picture of how each test ends.
"""

import io
import json
import os
import types
from pathlib import Path

import numpy as np
import pytest
from editor_page import CHROMIUM, Page, chromium
from editor_tab import A, B, C, Tab, is_red, png, stl, textured_obj
from PIL import Image
from playwright.sync_api import expect
from trees import random_tree

from dc_tf.editor.server import Editor, listen
from dc_tf.geometry.patches import bounds_of
from dc_tf.io.limits import LIMITS

SCREENSHOTS = os.environ.get("DC_TF_SCREENSHOTS")
MARKUP = "<img src=x onerror=alert(1)>.stl"
# Most of what a test costs is WebGL in software, and clicks and drags work without it.
NO_WEBGL = """{
  const {getContext} = HTMLCanvasElement.prototype;
  HTMLCanvasElement.prototype.getContext = function (kind) {
    return kind === "2d" ? getContext.call(this, kind) : null;
  };
}"""
with_webgl = pytest.mark.parametrize("page", [True], ids=["webgl"], indirect=True)

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on PATH")


@pytest.fixture(scope="module")
def context():
    with chromium(1 if SCREENSHOTS else 0.5) as context:
        yield context


@pytest.fixture
def tab(library, tmp_path):
    """The same design, seen without the browser."""
    return Tab(library, tmp_path / "designs")


@pytest.fixture
def page(context, tab, request):
    page = Page(context)
    if not (SCREENSHOTS or getattr(request, "param", False)):
        page.page.add_init_script(NO_WEBGL)
    page.editor = Editor(tab.store, tab.library, listen(port=0))
    page.open(page.editor.address(tab.id))
    yield page
    if SCREENSHOTS:
        Path(SCREENSHOTS, f"{request.node.name}.png").write_bytes(page.screenshot())
    page.page.close()
    page.editor.stop()
    assert not page.faults


def select(page, part):
    page.page.locator("#parts button", has_text=part).first.click()


def first_guess(request):
    edits = request.post_data_json["edits"] if request.url.endswith("/foreseen") else []
    return edits and edits[0]["type"]


def middle(page):
    """The pixels of the large view, as int [N, 3]."""
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB").resize((320, 200))
    return np.asarray(picture, int)[30:185, 75:240].reshape(-1, 3)


def test_building_by_clicking_dragging_and_typing(page, tab):
    page.click_part("back", B)
    assert tab.sources["back"] == B
    centre = bounds_of(tab.shape.parts["back"]).mean(axis=0)
    page.drag(centre + np.array([0, 0.15, 0]), centre + np.array([0, 0.25, 0]))
    assert tab.bench.state.nudges["back"].shift == pytest.approx((0, 0.1, 0), abs=0.01)

    def typed(label, *keys):
        page.type(label, *keys)
        page.settle()
        return page.field(label).input_value()

    def nudge():
        return tab.bench.state.nudges["back"]

    assert typed("Move Y", "-0.05", "Enter") == "-0.05"
    assert nudge().shift[1] * tab.view["unit"] == pytest.approx(-0.05)
    assert typed("Scale X", "1,2", "Tab", "0.8", "Enter") == "1.2" and nudge().scale == (1.2, 0.8, 1)
    assert typed("Scale X", "End", "Backspace", "5", "Enter") == "1.5" and nudge().scale[0] == 1.5
    before = tab.bench.design
    for label, text, reason in [
        ("Scale X", "0", "A scale is from 0.01"),
        ("Blend, %", "700", "A blend is from 0 to 100%"),
        ("Height", "1,200", "could be 1200 or 1.2"),
    ]:
        assert typed(label, text, "Enter") == text
        page.shows(reason)
        page.page.keyboard.press("Escape")
    page.choose("Blend with", A)
    assert tab.bench.design == before
    typed("Blend, %", "50%", "Enter")
    page.choose("Blend with", C)
    assert (
        tab.sources["back"] == f"50% from {B} to {A}, moved" and page.field("Blend, %").input_value() == "0"
    )
    page.page.keyboard.press("Control+z")
    page.settle()
    assert tab.bench.state == before.state

    for control, kind in (("#redraw", "redraw"), ("#slider", "blend")):
        page.page.mouse.move(0, 0)
        with page.page.expect_request(lambda request, kind=kind: first_guess(request) == kind) as foreseen:
            page.page.locator(control).hover()
        with page.page.expect_request("**/edits") as clicked:
            page.page.locator(control).click()
        page.settle()
        edit = {name: value for name, value in clicked.value.post_data_json.items() if name != "gesture"}
        assert edit in foreseen.value.post_data_json["edits"]

    page.type("Name of the design", "my chair", "Enter")
    page.type("Height", "120")  # The click on a format must count it.
    assert page.download("STL") == ("my chair.stl", tab.download("stl"))
    assert tab.mesh("stl").extents[2] == pytest.approx(120)


@with_webgl
def test_drops_verdicts_textures_and_trees(page, tab, tmp_path, monkeypatch):
    tree = random_tree(0, depth=3)
    monkeypatch.setitem(
        vars(tab.library), "tree_model", types.SimpleNamespace(from_image=lambda *_, **__: tree)
    )
    files = {f"chair/{path}": data for path, data in textured_obj().items()}
    for path, data in (files | {MARKUP: stl(), "notes.doc": b"words", "photo.png": png()}).items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_bytes(data)
    with (tmp_path / "huge.ply").open("wb") as huge:
        huge.truncate(LIMITS["bytes"] + 1)

    page.drop([tmp_path / "chair"])
    page.press("Use all", page.card("chair"))
    page.settle()
    red, green, _ = middle(page).T
    assert is_red(tab.shape) and np.mean((red > 100) & (green < 60)) > 0.05
    page.field("Part colours").check()
    page.settle()
    red, green, _ = middle(page).T
    assert np.mean((red > 100) & (green < 60)) < 0.01 < np.mean(red < 100)
    page.field("Part colours").uncheck()

    page.drop([tmp_path / name for name in ("huge.ply", "notes.doc", MARKUP, "photo.png")])
    for verdict in (
        "huge.ply: is too large",
        "notes.doc: is not of a known",
        f"{MARKUP}: recognised a chair",
    ):
        page.shows(verdict)
    page.press("Its tree")
    page.shows("8 primitives for photo.png")
    page.field("Depth").fill("1")
    page.shows("2 primitives for photo.png")
    assert json.loads(page.download("Tree JSON")[1])["primitives"] == 2


@with_webgl
def test_correcting_by_a_click_and_by_a_plane(page, tab):
    tab.drop({"mine.stl": stl(arms=True)})
    page.press("Correct parts", page.card("mine.stl"))
    page.type("Name of a new part", "tray", "Enter")
    page.shows("give it to “tray”")
    page.click_part("arm")
    assert np.ptp(bounds_of(tab.shelved("mine.stl").parts["tray"])[:, 0]) < 0.1

    page.type("Name of a new part", "foot", "Enter")
    page.field("what lies beyond a plane").check()
    page.choose("Out of", "leg")
    page.drag((0, -0.1, 0), (0, -0.4, 0))
    page.press("Cut")
    page.settle()
    assert bounds_of(tab.shelved("mine.stl").parts["foot"])[1, 1] == pytest.approx(-0.3, abs=0.01)


def test_a_file_dropped_on_the_list_opens_in_a_design_of_its_own(page, tmp_path):
    (tmp_path / "mine.stl").write_bytes(stl())
    page.page.get_by_role("link", name="Designs").click()
    page.shows(f"{A}, {B}, {C}")
    page.drop([tmp_path / "mine.stl"])
    page.shows("mine.stl: recognised a chair")
    page.shows("seat mine.stl")
    expect(page.card(C)).to_be_visible()


def test_nothing_is_lost_to_a_reload_back_a_second_tab_or_a_restart(page, tab, tmp_path):
    select(page, "leg")
    page.press("leg", page.card(B))
    page.field("Solid, for printing").check()
    page.settle()
    page.page.reload()
    page.shows(f"leg {B}")
    page.page.get_by_role("link", name="Designs").click()
    page.shows(f"{A}, {B}, {C}")
    tab.edit("take", C, part="back")  # As another tab would.
    page.page.go_back()
    page.shows(f"back {C}")
    expect(page.field("Solid, for printing")).to_be_checked()

    (tmp_path / "late.stl").write_bytes(stl())
    page.editor.stop()
    page.shows("server is gone")
    page.drop([tmp_path / "late.stl"])
    page.shows("late.stl: did not arrive")
    page.editor = Editor(tab.store, tab.library, listen(port=page.editor.port))
    expect(page.page.locator("#gone")).to_be_hidden()
    page.press("Undo")
    page.shows(f"back {A}")
    page.press("Send again")
    page.shows("late.stl: recognised a chair")
