"""The editor in headless Chromium, by real clicks, drags, uploads and downloads.

Set DC_TF_SCREENSHOTS to a folder to keep a picture of each stage.
"""

import io
import json
import os
import types
from pathlib import Path

import numpy as np
import pytest
import trimesh
from box_chairs import box_chair, one_mesh
from editor_page import CHROMIUM, Page, chromium
from PIL import Image
from trees import random_tree

from dc_tf.editor.library import Library
from dc_tf.editor.server import Editor
from dc_tf.geometry.patches import bounds_of
from dc_tf.io.limits import LIMITS
from dc_tf.render import drawing

SCREENSHOTS = os.environ.get("DC_TF_SCREENSHOTS")
SHARPNESS = 1 if SCREENSHOTS else 0.25
MARKUP = "<img src=x onerror=alert(1)> *a*.stl"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on PATH")


def keep_picture(page, name):
    if SCREENSHOTS:
        Path(SCREENSHOTS, f"{name}.png").write_bytes(page.screenshot())


def your_shape(page):
    """The pixels of the view below the shelf."""
    return np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))[400:, :900]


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
    with chromium() as context:
        yield context


@pytest.fixture(scope="module")
def first(context, editor):
    return Page(context, editor, SHARPNESS)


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
    before = your_shape(page)
    page.page.mouse.click(*page.on_shelf("demo B", "back"))
    page.shows("back: demo B")
    page.until(lambda: np.mean(your_shape(page) != before) > 0.01)
    assert np.mean(before < 200) > 0.01
    keep_picture(page, "swapped")

    view, centre = page.tab._stage._design, page.tab._stage._centre
    page.page.mouse.move(*page.pixel(view, centre + np.array([0, 0.17, 0])))
    page.page.mouse.down()
    page.page.mouse.move(*page.pixel(view, centre + np.array([0, 0.27, 0])), steps=2)
    page.page.mouse.up()
    page.until(lambda: page.session.nudge.shift == pytest.approx((0, 0.1, 0), abs=0.02))
    page.page.locator(f'[id="{page.tab._scale._impl.uuid}"]').first.fill("0.8")
    page.until(lambda: page.session.nudge.scale == (0.8, 1, 1))
    keep_picture(page, "moved")
    page.press("Undo")
    page.press("Undo")
    page.until(lambda: not page.session.design.nudges)
    assert page.session.source_of("back") == "demo B"

    page.page.mouse.click(*page.on_slider(page.tab._share, 0.5))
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
    keep_picture(page, "drawn")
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
    keep_picture(page, "uploaded")
    page.dismiss()
    page.take(MARKUP, "back")
    page.shows(f"back: {MARKUP}")

    page.choose("Tree of", "your shape")
    page.until(lambda: page.session.tree)
    page.upload("photo.png", drawing.png_bytes(page.session.design.shape.picture(64)))
    page.shows("photo.png: taken to show one chair")
    page.page.mouse.click(*page.on_slider(page.tab._depth, 1 / 3))
    page.until(lambda: page.session.tree.depth == 1)
    assert json.loads(page.download("JSON")[1])["primitives"] == 2
    keep_picture(page, "tree")


def test_files_dropped_on_the_page_are_uploaded_in_order(page, tmp_path):
    paths = [tmp_path / name for name in ("first.stl", "notes.doc", "second.obj", "dropped.png")]
    for path in paths[::2]:
        one_mesh(box_chair()).export(path)
    paths[1].write_text("words")
    with (tmp_path / "huge.ply").open("wb") as huge:
        huge.truncate(LIMITS["bytes"] + 1)
    page.drag_files([huge.name], "dragEnter", "dragOver", "drop")
    page.page.get_by_text("huge.ply is too large").click()
    assert not page.page.get_by_text("Uploading huge.ply").count()

    drawing.save_png(page.session.design.shape.picture(64), paths[3])
    page.page.get_by_text("Files", exact=True).click()  # Folds the button away.
    page.drag_files(paths, "dragEnter", "dragOver")
    page.until(page.page.locator("#veil").is_visible)
    keep_picture(page, "dragging")
    page.drag_files(paths, "dragOver", "drop")
    page.until(lambda: page.session.tree and page.session.tree.name == "dropped.png")
    page.shows("notes.doc: is not of a known format")
    assert list(page.session.shelf)[-2:] == ["first.stl", "second.obj"]
    assert page.page.locator("#veil").is_hidden()
    keep_picture(page, "dropped")


def test_a_second_tab_is_on_its_own_and_a_reload_loses_nothing(page, context, editor):
    before = page.session.design, dict(page.session.shelf)
    second = Page(context, editor, SHARPNESS)
    assert list(second.session.shelf) == ["demo A", "demo B", "demo C"]
    second.take("demo C", "back")
    second.shows("back: demo C")
    assert (page.session.design, page.session.shelf) == before
    assert not page.page.get_by_text("back: demo C").count()

    session = second.session
    second.load()
    assert second.session is session and not second.faults
    second.shows("back: demo C")
    second.page.close()
