"""Drives the editor in headless Chromium with a real mouse and keys, for the tests and the benchmark."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Sequence

from playwright.sync_api import BrowserContext, Locator, Request, expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
PATIENCE = 120_000  # Milliseconds.
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-gpu-compositing",  # Software is quicker at that than a GPU emulated in software.
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
]

_DRAWING_SWITCH = """{
  const gl = WebGL2RenderingContext.prototype, {drawElements} = gl;
  gl.drawElements = function (...words) {
    if (window.isDrawing) drawElements.apply(this, words);
  };
}"""
_REDRAW = """async () => {
  document.querySelectorAll("canvas").forEach((canvas) => canvas.view.draw());
  await new Promise(requestAnimationFrame);
}"""
_PIXEL = """(canvas, point) => {
  const {view} = canvas, box = canvas.getBoundingClientRect();
  view.update();
  const {x, y} = view.camera.position.clone().fromArray(point).project(view.camera);
  return [box.left + box.width * (1 + x) / 2, box.top + box.height * (1 - y) / 2];
}"""
# Tries the middles of some of the part's triangles, until a click there or a pixel away would hit the part.
_PART_PIXEL = f"""(canvas, name) => {{
  const {{view}} = canvas, part = view.content.children.find((each) => each.name === name);
  const hits = (clientX, clientY) =>
    view.caster({{clientX, clientY}}).intersectObject(view.content)[0]?.object.parent === part;
  for (let turn = 1; turn < 500; turn++) {{
    const {{index, attributes}} = part.children[turn % part.children.length].geometry;
    const first = 3 * Math.floor((turn * 0.618034 % 1) * index.count / 3), middle = part.position.clone();
    for (const corner of [0, 1, 2]) {{
      const vertex = middle.clone().fromBufferAttribute(attributes.position, index.getX(first + corner));
      middle.addScaledVector(vertex, 1 / 3);
    }}
    const [x, y] = ({_PIXEL})(canvas, middle.toArray()).map(Math.round);
    if (hits(x, y) && hits(x - 1, y - 1) && hits(x + 1, y + 1)) return [x, y];
  }}
  throw new Error(`the ${{name}} does not show`);
}}"""


@contextlib.contextmanager
def chromium(sharpness: float = 1) -> Iterator[BrowserContext]:
    """A window of 1280 × 800 points, of `sharpness` pixels each, that looks up no host's name."""
    with sync_playwright() as playwright:
        program = playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)
        context = program.new_context(viewport={"width": 1280, "height": 800}, device_scale_factor=sharpness)
        context.add_init_script(_DRAWING_SWITCH)
        context.set_default_timeout(PATIENCE)
        expect.set_options(timeout=PATIENCE)
        yield context
        program.close()


class Page:
    """A tab, as a user sees it.

    Software takes long to draw meshes, so they are drawn only for a `screenshot` or after `set_drawing`.
    """

    def __init__(self, context: BrowserContext) -> None:
        self.page = context.new_page()
        self.faults: list[object] = []  # Errors, dialogs and requests to other hosts.
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.on("dialog", lambda dialog: self.faults.append(dialog.message))
        self.page.on("dialog", lambda dialog: dialog.dismiss())
        self.page.on("request", self._check_request)

    def _check_request(self, request: Request) -> None:
        if not request.url.startswith(("http://127.0.0.1:", "blob:", "data:")):
            self.faults.append(request.url)

    def open(self, address: str) -> None:
        self.page.goto(address)
        self.settle()

    def settle(self) -> None:
        """Waits until every edit is saved and shown."""
        expect(self.page.locator("#status")).to_have_text("Saved")

    def set_drawing(self, draws: bool) -> None:
        self.page.evaluate("(draws) => (window.isDrawing = draws)", draws)

    def screenshot(self) -> bytes:
        self.set_drawing(True)
        self.page.evaluate(_REDRAW)
        png = self.page.screenshot()
        self.set_drawing(False)
        return png

    def shows(self, text: str) -> None:
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def card(self, name: str) -> Locator:
        return self.page.get_by_role("listitem", name=name, exact=True)

    def field(self, label: str) -> Locator:
        return self.page.get_by_label(label, exact=True)

    def press(self, name: str, within: Locator | None = None) -> None:
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def choose(self, label: str, option: str) -> None:
        self.field(label).select_option(label=option)

    def type(self, label: str, *keys: str) -> None:
        """Selects a box's text, then presses each key: a named one such as "Enter", or each of a text's."""
        self.field(label).click(click_count=3)
        for key in keys:
            (self.page.keyboard.press if key[0].isupper() else self.page.keyboard.type)(key)

    def on_part(self, part: str, card: str | None = None) -> tuple[float, float]:
        """A pixel at which a part shows, on a card of the shelf or else in the large view."""
        canvas = self.card(card).locator("canvas") if card else self.page.locator("#view")
        canvas.scroll_into_view_if_needed()
        return canvas.evaluate(_PART_PIXEL, part)

    def click_part(self, part: str, card: str | None = None) -> None:
        self.page.mouse.click(*self.on_part(part, card))
        self.settle()

    def drag(self, start: Sequence[float], end: Sequence[float]) -> None:
        """Between two points of the large view, given in the project's frame."""
        pixels = [self.page.locator("#view").evaluate(_PIXEL, list(point)) for point in (start, end)]
        self.page.mouse.move(*pixels[0])
        self.page.mouse.down()
        self.page.mouse.move(*pixels[1], steps=2)
        self.page.mouse.up()
        self.settle()

    def drop(self, paths: Sequence[os.PathLike[str]]) -> None:
        """Has the browser itself see files and folders come from the desktop."""
        session = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for event in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": event, "x": 600, "y": 400, "data": data})

    def download(self, button: str) -> tuple[str, bytes]:
        with self.page.expect_download() as download:
            self.press(button)
        return download.value.suggested_filename, download.value.path().read_bytes()
