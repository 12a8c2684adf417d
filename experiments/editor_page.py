"""Drives the editor in headless Chromium with a real mouse, for the tests and for benchmark_editor.py."""

import contextlib
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import trimesh
from playwright.sync_api import BrowserContext, Request, expect, sync_playwright
from scipy import ndimage

from dc_tf.editor import stage
from dc_tf.editor.server import Editor
from dc_tf.geometry.patches import join, norm

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
PATIENCE = 120  # Seconds.
_SAMPLES = 30_000  # Of a part's surface, to find where it shows.
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_SOFTWARE_GL = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]

_DRAWING_SWITCH = """{
  const gl = WebGL2RenderingContext.prototype, {drawElements} = gl;
  gl.drawElements = function (...words) {
    if (window.isDrawing) drawElements.apply(this, words);
  };
}"""


@contextlib.contextmanager
def chromium() -> Iterator[BrowserContext]:
    """A window of 1280 × 800 pixels that reaches only loopback."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE + _SOFTWARE_GL)
        context = browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce")
        context.add_init_script(_DRAWING_SWITCH)
        context.set_default_timeout(1000 * PATIENCE)
        yield context
        browser.close()


class Page:
    """A tab, as a user sees it, and its state on the server. `sharpness` scales the 3D view's pixels.

    Software takes long to draw meshes, so they are drawn only for a `screenshot` or after `set_drawing`.
    """

    def __init__(self, context: BrowserContext, editor: Editor, sharpness: float = 1) -> None:
        self.editor, self.sharpness, self.page = editor, sharpness, context.new_page()
        self.faults: list[object] = []  # Errors, dialogs and requests to other addresses.
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.on("dialog", lambda dialog: self.faults.append(dialog.message))
        self.page.on("dialog", lambda dialog: dialog.dismiss())
        self.page.on("request", self._check_request)
        self.load()

    def _check_request(self, request: Request) -> None:
        if not request.url.startswith((f"{self.editor.url}/?", "blob:", "data:")):
            self.faults.append(request.url)

    def load(self) -> None:
        self.page.goto(f"{self.editor.url}/?fixedDpr={self.sharpness}")
        self.shows("Click a part in the top row")
        self.tab = self.editor.tabs[max(self.editor.tabs)][1]
        self.session = self.tab.session
        self.dismiss()

    def set_drawing(self, draws: bool) -> None:
        self.page.evaluate("(draws) => (window.isDrawing = draws)", draws)

    def screenshot(self) -> bytes:
        """A PNG of the page, after two frames with their meshes."""
        self.set_drawing(True)
        self.page.evaluate("__viserMutable.requestRender()")
        for _ in range(2):
            self.page.evaluate("new Promise(requestAnimationFrame)")
        png = self.page.screenshot()
        self.set_drawing(False)
        return png

    def shows(self, text: str) -> None:
        expect(self.page.get_by_text(text).first).to_be_visible(timeout=1000 * PATIENCE)

    def take(self, shape: str, part: str) -> None:
        """Clicks a part on the shelf until it is in use. A mesh that has only just come takes no click."""

        def is_taken() -> bool:
            self.page.mouse.click(*self.on_shelf(shape, part))
            self.page.wait_for_timeout(1000)
            return self.session.source_of(part) == shape

        self.until(is_taken)

    def until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline
            self.page.wait_for_timeout(100)

    def dismiss(self) -> None:
        self.page.evaluate(
            "document.querySelectorAll('.mantine-Notification-closeButton').forEach(b => b.click())"
        )
        expect(self.page.locator(".mantine-Notification-root")).to_have_count(0, timeout=1000 * PATIENCE)

    def press(self, name: str) -> None:
        self.page.get_by_role("button", name=name, exact=True).click()

    def choose(self, label: str, option: str) -> None:
        self.page.get_by_label(label, exact=True).first.click()
        self.page.get_by_role("option", name=option, exact=True).click()

    def upload(self, name: str, data: bytes) -> None:
        with self.page.expect_file_chooser() as chooser:
            self.press("Upload a shape or an image")
        chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": data})

    def drag_files(self, paths: Sequence[os.PathLike[str]], *events: str) -> None:
        """Has the browser itself see files come from the desktop: dragEnter, dragOver, drop or dragCancel."""
        browser = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for event in events:
            browser.send("Input.dispatchDragEvent", {"type": event, "x": 300, "y": 400, "data": data})

    def download(self, button: str) -> tuple[str, bytes]:
        with self.page.expect_download() as download:
            self.press(button)
        return download.value.suggested_filename, download.value.path().read_bytes()

    def on_slider(self, control: Any, share: float) -> tuple[float, float]:
        """Where a share of a slider's track is on the screen."""
        track = self.page.locator(f'[id="{control._impl.uuid}"] .mantine-Slider-track')
        track.scroll_into_view_if_needed()
        box: Any = track.bounding_box()
        return box["x"] + share * box["width"], box["y"] + box["height"] / 2

    def on_shelf(self, name: str, part: str) -> tuple[float, float]:
        """The pixel that lies deepest inside what shows of one part of a shape on the shelf."""
        _, exhibit = self.tab._stage._shelf[name]
        meshes = [trimesh.Trimesh(*join(patches), process=False) for patches, _ in exhibit._shown.values()]
        points = np.concatenate([trimesh.sample.sample_surface(mesh, _SAMPLES, seed=0)[0] for mesh in meshes])
        is_wanted = np.repeat([other == part for other in exhibit._shown], _SAMPLES)
        far_first = np.argsort(-norm(_from_camera(exhibit, points)))
        pixels = np.array(self.pixel(exhibit, points[far_first])).astype(int)
        seen = np.zeros(pixels.max(axis=1) + 2, bool)
        seen[tuple(pixels)] = is_wanted[far_first]
        x, y = np.unravel_index(ndimage.gaussian_filter(seen * 1.0, 3).argmax(), seen.shape)
        return float(x), float(y)

    def pixel(self, exhibit: Any, points: np.ndarray) -> tuple[Any, Any]:
        """Where points [..., 3] of an exhibit are on the screen: x and y."""
        box: Any = self.page.locator("canvas").first.bounding_box()
        offsets, ahead = (
            _from_camera(exhibit, points),
            np.subtract(stage.CAMERA_TARGET, stage.CAMERA_POSITION),
        )
        ahead /= norm(ahead)
        zoom = box["height"] / 2 / np.tan(stage.FIELD_OF_VIEW / 2) / (offsets @ ahead)
        right, down = zoom * offsets[..., 0], zoom * (offsets @ np.cross(ahead, (1, 0, 0)))
        return box["x"] + box["width"] / 2 + right, box["y"] + box["height"] / 2 + down


def _from_camera(exhibit: Any, points: np.ndarray) -> np.ndarray:
    return exhibit._frame.position + stage._TURN.apply(exhibit._scale * points) - stage.CAMERA_POSITION
