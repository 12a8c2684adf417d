"""Times the editor from a real click until the edit is on the page, in headless Chromium.

    python experiments/benchmark_editor.py                                    median milliseconds, as JSON
    python experiments/benchmark_editor.py --picture docs/images/editor.png   the manual's picture instead

The clock runs in the page. It starts with the mouse event, and stops when WebGL has finished the frame that
holds the last of the new meshes. So it includes the WebSocket both ways, the server's work, viser's unpacking
of the meshes and the wait for a frame, but not a screen's own delay. Headless Chromium draws in software, on
the cores that the server needs, so each edit is timed twice: "drawn" as it is, and "undrawn" with the meshes'
draw calls skipped, which is the work that a GPU would take over.
"""

import argparse
import contextlib
import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from editor_page import Page, chromium

import dc_tf
from dc_tf.editor.library import Library
from dc_tf.editor.server import Editor
from dc_tf.editor.session import BUILT

_STOPWATCH = """() => {
  const gl = WebGL2RenderingContext.prototype, {bufferData, clear} = gl;
  window.watch = {shown: 0, busy: 0};
  for (const type of ["pointerdown", "pointerup"]) {
    addEventListener(type, (event) => (watch[type] = event.timeStamp), true);
  }
  gl.clear = function (...words) {
    watch.busy = performance.now();
    clear.apply(this, words);
  };
  gl.bufferData = function (...words) {  // A mesh goes to WebGL in the first frame that draws it.
    bufferData.apply(this, words);
    queueMicrotask(() => {  // After the frame's calls. Reading a pixel waits until they are carried out.
      this.readPixels(0, 0, 1, 1, this.RGBA, this.UNSIGNED_BYTE, new Uint8Array(4));
      watch.shown = performance.now();
    });
  };
}"""
_IS_QUIET = "performance.now() > Math.max(watch.shown, watch.busy) + 300"


def clicks(drawn: bool, rounds: int = 8) -> dict[str, float]:
    """The median milliseconds of each kind of edit on the demo chairs."""
    with _open_editor() as page:
        page.set_drawing(drawn)
        return {kind: statistics.median(times) for kind, times in _edit(page, rounds).items()}


def picture(path: str) -> None:
    """The first demo chair on the legs of the second, and its tree."""
    with _open_editor() as page:
        _click(page, page.on_shelf("demo B", "leg"))
        page.choose("Tree of", BUILT)
        page.until(lambda: page.tab._stage._shown_tree)
        page.dismiss()
        page.page.evaluate("document.activeElement.blur()")
        Path(path).write_bytes(page.screenshot())


@contextlib.contextmanager
def _open_editor() -> Iterator[Page]:
    library = Library(dc_tf.load("chair"))
    library.trace()
    editor = Editor(library, port=0)
    try:
        with chromium() as context:
            page = Page(context, editor)
            page.page.evaluate(_STOPWATCH)
            page.until(lambda: not page.tab.jobs._chores)  # A tab prepares its shapes while the user looks.
            yield page
    finally:
        editor.stop()


def _edit(page: Page, rounds: int) -> dict[str, list[float]]:
    """Takes each part in turn from another chair. It then redraws and blends that part, and undoes both."""
    session = page.session
    times: dict[str, list[float]] = {kind: [] for kind in ("take", "redraw", "blend", "decoded")}
    for geometry, kind in (("original", "take"), ("decoded", "decoded")):
        page.choose("Geometry", geometry)
        for turn in range(rounds):
            part = session.part_names[turn % len(session.part_names)]
            donor = "demo A" if session.source_of(part) == "demo B" else "demo B"
            times[kind].append(_click(page, page.on_shelf(donor, part)))
            assert session.source_of(part) == donor, f"the click missed the {part} of {donor}"
            if geometry == "original":
                box = page.page.get_by_role("button", name="Redraw").bounding_box()
                assert box is not None
                times["redraw"].append(_click(page, (box["x"] + 10, box["y"] + 10)))
                page.press("Undo")
                times["blend"].append(_click(page, page.on_slider(page.tab._share, 0.5), "pointerdown"))
                page.press("Undo")
    return times


def _click(page: Page, place: tuple[float, float], event: str = "pointerup") -> float:
    """The milliseconds until a click there has its meshes on the page, from the event that acts."""
    page.page.mouse.move(*place)
    page.page.wait_for_timeout(500)  # For the outline that hovering draws, and any edit before this one.
    page.page.wait_for_function(_IS_QUIET, polling=50)
    before = page.session.design
    page.page.mouse.down()
    page.page.mouse.up()
    page.until(lambda: page.session.design is not before)
    page.page.wait_for_timeout(500)
    page.page.wait_for_function(f"watch.shown > watch.{event} && {_IS_QUIET}", polling=50)
    return page.page.evaluate(f"watch.shown - watch.{event}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=8, help="clicks of each kind")
    parser.add_argument("--picture", help="a PNG file to write, in place of timing")
    args = parser.parse_args()
    if args.picture:
        picture(args.picture)
    else:
        print(json.dumps({"undrawn": clicks(False, args.rounds), "drawn": clicks(True, args.rounds)}))


if __name__ == "__main__":
    main()
