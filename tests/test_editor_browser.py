"""The editor in headless Chromium, by real clicks, drags, uploads and downloads.

Set DC_TF_SCREENSHOTS to a folder to keep a picture of each stage.
"""

import io
import json
import os
import shutil
import time
import types
from pathlib import Path

import numpy as np
import pytest
import trimesh
from box_chairs import box_chair, one_mesh
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from trees import random_tree

from dc_tf.editor import stage
from dc_tf.editor.library import Library
from dc_tf.editor.server import Editor
from dc_tf.geometry import drawing
from dc_tf.geometry.patches import bounds_of

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
SOFTWARE_GL = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
PATIENCE = 120  # Seconds. No test depends on being quick.
SCREENSHOTS = os.environ.get("DC_TF_SCREENSHOTS")
MARKUP = "<img src=x onerror=alert(1)> *a*.stl"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on PATH")


class Page:
    """A tab, as a user sees it, and its state on the server."""

    def __init__(self, context, editor):
        self.editor, self.page, self.faults = editor, context.new_page(), []
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.on("dialog", lambda dialog: self.faults.append(dialog.message) or dialog.dismiss())
        self.page.on("request", self._check_request)
        self.load()

    def _check_request(self, request):
        if not request.url.startswith((f"{self.editor.url}/?", "blob:", "data:")):
            self.faults.append(request.url)

    def load(self):
        self.page.goto(f"{self.editor.url}/?fixedDpr={1 if SCREENSHOTS else 0.25}")
        self.shows("Click a part on the shelf")
        self.tab = self.editor.tabs[max(self.editor.tabs)][1]
        self.session = self.tab.session
        self.dismiss()

    def shows(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible(timeout=1000 * PATIENCE)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline
            self.page.wait_for_timeout(100)

    def dismiss(self):
        self.page.evaluate(
            "document.querySelectorAll('.mantine-Notification-closeButton').forEach(b => b.click())"
        )
        expect(self.page.locator(".mantine-Notification-root")).to_have_count(0, timeout=1000 * PATIENCE)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def choose(self, label, option):
        self.page.get_by_label(label, exact=True).first.click()
        self.page.get_by_role("option", name=option, exact=True).click()

    def slide(self, control, share):
        track = self.page.locator(f'[id="{control._impl.uuid}"] .mantine-Slider-track')
        track.scroll_into_view_if_needed()
        box = track.bounding_box()
        self.page.mouse.click(box["x"] + share * box["width"], box["y"] + box["height"] / 2)

    def upload(self, name, data):
        with self.page.expect_file_chooser() as chooser:
            self.press("Upload a shape or an image")
        chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": data})

    def download(self, button):
        with self.page.expect_download() as download:
            self.press(button)
        return download.value.suggested_filename, download.value.path().read_bytes()

    def pixel(self, exhibit, point):
        """Where a point of an exhibit is on the screen."""
        box, camera = self.page.locator("canvas").first.bounding_box(), np.array(stage.CAMERA_POSITION)
        ahead = (stage.CAMERA_TARGET - camera) / np.linalg.norm(stage.CAMERA_TARGET - camera)
        offset = exhibit._frame.position + stage._TURN.apply(exhibit._scale * point) - camera
        zoom = box["height"] / 2 / np.tan(stage.FIELD_OF_VIEW / 2) / (offset @ ahead)
        down = np.cross(ahead, (1, 0, 0))
        return box["x"] + box["width"] / 2 + zoom * offset[0], box["y"] + box[
            "height"
        ] / 2 + zoom * offset @ down

    def click_back_of(self, name):
        _, exhibit = self.tab._stage._shelf[name]
        low, high = bounds_of(exhibit._shown["back"][0])
        vertices = np.concatenate([patch.vertices for patch in exhibit._shown["back"][0]])
        top = vertices[vertices[:, 1] > high[1] - 0.2 * (high[1] - low[1])]
        self.page.mouse.click(*self.pixel(exhibit, top.mean(axis=0)))

    def screenshot(self, name):
        path = SCREENSHOTS and Path(SCREENSHOTS, f"{name}.png")
        return np.asarray(Image.open(io.BytesIO(self.page.screenshot(path=path))).convert("RGB"))


@pytest.fixture(scope="module")
def editor(chair, library):
    library = Library(chair, library.shapes)
    tree = random_tree(0, depth=3)
    library.tree_model = types.SimpleNamespace(
        category="chair", from_image=lambda _: tree, from_shape=lambda _: tree
    )
    library.trace()
    editor = Editor(library, port=0)
    yield editor
    editor.stop()


@pytest.fixture(scope="module")
def context():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE + SOFTWARE_GL)
        context = browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce")
        context.set_default_timeout(1000 * PATIENCE)
        yield context
        browser.close()


@pytest.fixture(scope="module")
def first(context, editor):
    return Page(context, editor)


@pytest.fixture
def page(first):
    """One tab serves every test, since opening it is slow. Each starts from the first demo shape."""
    if first.session.past:
        first.choose("Part", "(all parts)")
        first.choose("Take from", "demo A")
        first.shows("back: demo A")
    first.dismiss()
    yield first
    assert not first.faults


def test_building_a_shape_by_clicking_and_dragging(page):
    before = page.screenshot("start")
    page.click_back_of("demo B")
    page.shows("back: demo B")
    view = np.s_[400:, :900]
    page.until(lambda: np.mean(page.screenshot("swapped")[view] != before[view]) > 0.01)

    view, centre = page.tab._stage._design, page.tab._stage._centre
    page.page.mouse.move(*page.pixel(view, centre + np.array([0, 0.17, 0])))
    page.page.mouse.down()
    page.page.mouse.move(*page.pixel(view, centre + np.array([0, 0.27, 0])), steps=2)
    page.page.mouse.up()
    page.until(lambda: page.session.nudge.shift == pytest.approx((0, 0.1, 0), abs=0.02))
    page.page.locator(f'[id="{page.tab._scale._impl.uuid}"]').first.fill("0.8")
    page.until(lambda: page.session.nudge.scale == (0.8, 1, 1))
    page.screenshot("moved")
    page.press("Undo")
    page.press("Undo")
    page.until(lambda: not page.session.design.nudges)
    assert page.session.source_of("back") == "demo B"

    page.slide(page.tab._share, 0.5)
    page.shows("back: 50% from demo B to demo C")
    page.page.mouse.click(
        *page.pixel(view, bounds_of(view._shown["seat"][0]).mean(axis=0) + np.array([0, 0, 0.1]))
    )
    page.until(lambda: page.session.selected == ("seat",))
    page.choose("Part", "leg")
    page.press("Redraw")
    page.shows("leg: drawn")
    page.choose("Part", "arm")
    page.press("Remove")
    page.shows("arm: none")
    page.screenshot("drawn")
    page.choose("Geometry", "decoded")
    page.until(lambda: page.session.design.recipe.geometry == "decoded")
    page.press("Undo")
    page.until(lambda: page.session.design.recipe.geometry == "original")

    for button in ("GLB", "OBJ", "STL"):
        name, data = page.download(button)
        assert (name, data) == page.session.download(button.lower())
        assert len(trimesh.load_mesh(io.BytesIO(data), button.lower()).faces) > 1000


def test_uploads_good_and_bad_and_trees(page):
    design = page.session.design
    page.upload(MARKUP, b"solid nothing")
    page.shows("Nothing was changed")
    page.shows(f"{MARKUP}: ")
    assert page.session.design is design and len(page.session.shelf) == 3

    page.upload(MARKUP, one_mesh(box_chair(arms=True)).export(file_type="stl"))
    page.shows(f"{MARKUP}: found up +y")
    page.screenshot("uploaded")
    page.dismiss()
    page.click_back_of(MARKUP)
    page.shows(f"back: {MARKUP}")

    page.choose("Tree of", "your shape")
    page.until(lambda: page.session.tree)
    page.upload("photo.png", drawing.png_bytes(page.session.design.shape.picture(64)))
    page.shows("photo.png: taken to show one chair")
    page.slide(page.tab._depth, 1 / 3)
    page.until(lambda: page.session.tree.depth == 1)
    assert json.loads(page.download("JSON")[1])["primitives"] == 2
    page.screenshot("tree")


def test_a_second_tab_is_on_its_own_and_a_reload_loses_nothing(page, context, editor):
    before = page.session.design, dict(page.session.shelf)
    second = Page(context, editor)
    assert list(second.session.shelf) == ["demo A", "demo B", "demo C"]
    second.click_back_of("demo C")
    second.shows("back: demo C")
    assert (page.session.design, page.session.shelf) == before
    assert not page.page.get_by_text("back: demo C").count()

    session = second.session
    second.load()
    assert second.session is session and not second.faults
    second.shows("back: demo C")
    second.page.close()
