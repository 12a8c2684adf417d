"""Times the editor from a real click until the edit is on the page, in headless Chromium.

    python experiments/benchmark_editor.py                      median milliseconds, as JSON
    python experiments/benchmark_editor.py --start              seconds until the first shape shows
    python experiments/benchmark_editor.py --picture PNG A B    the manual's picture, of two chairs' files

The clock runs in the page. It starts with the mouse event, and stops when WebGL has finished the frame that
holds the last of the new meshes. So it includes the requests, the server's work, saving the design, unpacking
the meshes and the wait for a frame, but not a screen's own delay. Headless Chromium draws in software, on the
cores that the server needs, so each edit is timed twice: "drawn" as it is, and "undrawn" with the meshes'
draw calls skipped, which is the work that a GPU would take over. A click comes as soon as the pointer
is there, a second after the last edit showed. The server works ahead in that second, and begins with what the
pointer rests on, so a third run points for 250 ms first. `edits` times the server with no such head start.
"""

import argparse
import contextlib
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from editor_page import Page, chromium

import dc_tf
from dc_tf.editing.demo import plain_chairs
from dc_tf.editor.app import create_app
from dc_tf.editor.bench import Bench, start_design
from dc_tf.editor.library import Library
from dc_tf.editor.server import Editor, listen
from dc_tf.editor.storage import Store

PARTS = ("back", "seat", "leg", "arm")
DONORS = ("chair B", "chair C", "chair A")
_STOPWATCH = """() => {
  const gl = WebGL2RenderingContext.prototype, {bufferData} = gl;
  window.watch = {shown: 0};
  for (const type of ["pointerdown", "pointerup"]) {
    addEventListener(type, (event) => (watch[type] = event.timeStamp), true);
  }
  gl.bufferData = function (...words) {  // A mesh goes to WebGL in the first frame that draws it.
    bufferData.apply(this, words);
    queueMicrotask(() => {  // After the frame's calls. Reading a pixel waits until they are carried out.
      this.readPixels(0, 0, 1, 1, this.RGBA, this.UNSIGNED_BYTE, new Uint8Array(4));
      watch.shown = performance.now();
    });
  };
}"""


def edits() -> dict[str, list[tuple[float, float]]]:
    """The wall and CPU seconds of each edit on the server, until it is saved and its meshes are ready."""
    with tempfile.TemporaryDirectory() as folder:
        store, library = Store(folder), Library()
        design = start_design(store, library, "chair", _chairs(library))
        _prepare(Bench(library, design))
        address = f"/t/designs/{design.id}/"
        client = create_app(store, library, "t").test_client()
        shelf = {shape["name"]: shape["id"] for shape in client.get(address + "view").get_json()["shelf"]}

        def timed(type: str, **fields: Any) -> tuple[float, float]:
            began, cpu = time.perf_counter(), time.process_time()
            response = client.post(address + "edits", json={"type": type, **fields})
            assert response.status_code == 200, response.text
            return time.perf_counter() - began, time.process_time() - cpu

        times: dict[str, list[Any]] = {kind: [] for kind in ("take", "move", "redraw", "blend", "decoded")}
        for geometry, kind in (("original", "take"), ("decoded", "decoded")):
            timed("geometry", geometry=geometry)
            for turn, part in enumerate(PARTS * len(DONORS)):
                donor, other = (shelf[DONORS[(turn // len(PARTS) + step) % len(DONORS)]] for step in (0, 1))
                taken = timed("take", shape=donor, part=part)
                if part != PARTS[-1]:  # That one completes a chair, and leaves nothing to fit.
                    times[kind].append(taken)
                changes: dict[str, dict[str, Any]] = {
                    "move": {"part": part, "axis": 1, "shift": 0.05},
                    "redraw": {"parts": [part], "seed": turn},
                    "blend": {"parts": [part], "shape": other, "share": 0.5},
                }
                for change, fields in changes.items() if geometry == "original" else ():
                    times[change].append(timed(change, **fields))
                    timed("undo")
        return times


def clicks(drawn: bool, rounds: int = 8, pause: int = 0) -> dict[str, float]:
    """The median milliseconds of each kind of edit, with the pointer resting `pause` ms before a click."""
    times: dict[str, list[float]] = {kind: [] for kind in ("take", "redraw", "blend", "decoded")}
    with _open_editor() as page:
        page.page.evaluate(_STOPWATCH)
        page.set_drawing(drawn)
        turns = itertools.count()
        for geometry, kind in (("The shapes’ own", "take"), ("Drawn by the model", "decoded")):
            page.choose("Geometry", geometry)
            for turn in itertools.islice(turns, rounds):
                part, donor = PARTS[turn % len(PARTS)], DONORS[turn // len(PARTS) % len(DONORS)]
                taken = _click(page, page.on_part(part, donor), pause=pause)
                if part != PARTS[-1]:
                    times[kind].append(taken)
                if kind == "take":
                    times["redraw"].append(_click(page, _place(page, "#redraw"), pause=pause))
                    page.press("Undo")
                    page.settle()
                    page.choose("Blend with", DONORS[DONORS.index(donor) - 1])
                    slider = _place(page, "#slider", 0.2 + 0.75 * (0.618 * turn % 1))
                    times["blend"].append(_click(page, slider, "pointerdown", pause))
                    page.press("Undo")
    return {kind: statistics.median(filter(None, some)) for kind, some in times.items()}


def start() -> float:
    """The seconds from the command, with no files and no designs, until an open browser has its shape."""
    with tempfile.TemporaryDirectory() as folder, chromium() as context:
        command = [sys.executable, "-m", "dc_tf", "edit", "--nobrowser", "--port=0", f"--designs={folder}"]
        page, began = Page(context), time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                page.open(
                    next(word for line in server.stdout or () for word in line.split() if "://" in word)
                )
                return time.perf_counter() - began
            finally:
                server.kill()


def picture(path: str, chairs: Sequence[str]) -> None:
    """The first chair with the back of the second, and its tree."""
    with _open_editor(chairs) as page:
        page.click_part("back", Path(chairs[1]).name)
        page.choose("Tree of", "your shape")
        page.shows("primitives for your shape")
        Path(path).write_bytes(page.screenshot())


@contextlib.contextmanager
def _open_editor(files: Sequence[str] = ()) -> Iterator[Page]:
    with tempfile.TemporaryDirectory() as folder, chromium() as context:
        store, library, page = Store(folder), Library(), Page(context)
        shapes = [(Path(file).name, dc_tf.take_apart(library.model("chair"), file)) for file in files]
        design = start_design(store, library, "chair", shapes or _chairs(library))
        editor = Editor(store, library, listen(port=0))
        try:
            _prepare(Bench(library, design))
            page.open(editor.address(design.id))
            yield page
        finally:
            editor.stop()


def _prepare(bench: Bench) -> None:
    """The editor does this while it waits for the first click."""
    bench.prepare_shelf()
    bench.prepare_model()


def _chairs(library: Library) -> list[tuple[str, dc_tf.Assembly]]:
    """Single surfaces of 20,000 to 44,000 triangles. They take longer to fit than the editor's examples."""
    return [
        (f"chair {letter}", dc_tf.take_apart(library.model("chair"), mesh, "+y", "+z", force=True))
        for letter, mesh in plain_chairs(68).items()
    ]


def _place(page: Page, selector: str, across: float = 0.5) -> tuple[float, float]:
    box: Any = page.page.locator(selector).bounding_box()
    return box["x"] + across * box["width"], box["y"] + box["height"] / 2


def _click(page: Page, place: tuple[float, float], event: str = "pointerup", pause: int = 0) -> float:
    """The milliseconds until a click there has its meshes on the page, or 0 if the page had them all."""
    page.settle()
    page.page.wait_for_timeout(1000)
    if pause:
        page.page.mouse.move(*place)
        page.page.wait_for_timeout(pause)
    page.page.mouse.click(*place)
    page.settle()
    page.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    return page.page.evaluate(f"Math.max(watch.shown - watch.{event}, 0)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=8, help="clicks of each kind")
    parser.add_argument("--picture", nargs=3, help="a PNG file to write, and two chairs")
    parser.add_argument("--start", action="store_true", help="time the start")
    args = parser.parse_args()
    if args.start:
        print(f"{start():.2f}")
    elif args.picture:
        picture(args.picture[0], args.picture[1:])
    else:
        ways = {"undrawn": (False, 0), "drawn": (True, 0), "undrawn, after pointing": (False, 250)}
        print(json.dumps({way: clicks(drawn, args.rounds, pause) for way, (drawn, pause) in ways.items()}))


if __name__ == "__main__":
    main()
