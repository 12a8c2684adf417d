"""What benchmark_features.py times within one process: `python benchmark_calls.py FUNCTION ARGUMENT...`.

Each function takes a folder of inputs, does whatever comes before the clock, and returns the call to time.
"""

import functools
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from benchmark import Figures, peak_bytes

import dc_tf

Call = Callable[[], object]


def swap(folder: Path) -> Call:
    def call() -> None:
        dc_tf.swap(*_parts(folder), "leg").save(folder / "new.glb")

    return call


def fit(folder: Path) -> Call:
    return functools.partial(dc_tf.swap, *_parts(folder), "leg")


def union(folder: Path) -> Call:
    return dc_tf.swap(*_parts(folder), "leg").solid


def recognise(folder: Path, name: str) -> Call:
    def call() -> None:
        assert dc_tf.recognise(folder / name) == "chair"

    return call


def take_apart(folder: Path, name: str) -> Call:
    return functools.partial(dc_tf.take_apart, folder / name)


def read(folder: Path, name: str) -> Call:
    from dc_tf.io.reading import read_shape

    return functools.partial(read_shape, folder / name)


def prepare(folder: Path) -> Call:
    from dc_tf.datasets import preparing

    return functools.partial(preparing.prepare, folder / "labelled", data_dir=tempfile.mkdtemp(dir=folder))


def served(folder: Path) -> Call:
    import tensorflow as tf

    grids = np.load(folder / "grids.npy")
    arrays = {"voxels": grids, "donor": np.roll(grids, 1, axis=0), "part": ["leg"] * len(grids)}
    return functools.partial(_served().signatures["swap"], **{k: tf.constant(v) for k, v in arrays.items()})


def drop(folder: Path, name: str) -> Call:
    """On the list of designs, so that its category is found, until its design's view is ready."""
    return functools.partial(_Design, folder, name)


def take(folder: Path) -> Call:
    """With the shelf prepared, but nothing foreseen."""
    design = _Design(folder, "a.obj", "b.obj")
    design.bench().prepare_shelf()
    return design.take_legs


def download(folder: Path) -> Call:
    design = _Design(folder, "a.obj", "b.obj")
    design.take_legs()
    design.ask("edits", json={"type": "solid", "solid": True})
    return functools.partial(design.ask, "shape.stl")


class _Design:
    """The editor's server, asked as its page asks."""

    def __init__(self, folder: Path, *names: str) -> None:
        from dc_tf.editor.app import create_app
        from dc_tf.editor.storage import Store

        self._store = Store(tempfile.mkdtemp(dir=folder))
        self._client = create_app(self._store, _library(), "t").test_client()
        form = {"paths": json.dumps(names), "files": [(folder / name).open("rb") for name in names]}
        self._id = self._client.post("/t/files", data=form).get_json()[0]["link"]
        self._shelf = self.ask("view").get_json()["shelf"]
        assert len(self._shelf) == len(names)

    def ask(self, address: str, **body: Any) -> Any:
        response = self._client.open(
            f"/t/designs/{self._id}/{address}", method="POST" if body else "GET", **body
        )
        assert response.status_code == 200, response.text
        return response

    def bench(self) -> Any:
        from dc_tf.editor.bench import Bench

        return Bench(_library(), self._store.folder(self._id))

    def take_legs(self) -> None:
        self.ask("edits", json={"type": "take", "shape": self._shelf[1]["id"], "part": "leg"})


def _parts(folder: Path) -> list[Any]:
    return [dc_tf.take_apart(folder / name) for name in ("a.obj", "b.obj")]


@functools.cache
def _library() -> Any:
    from dc_tf.editor.library import Library

    return Library()


@functools.cache
def _served() -> Any:
    import tensorflow as tf

    return tf.saved_model.load("served/1")


def timed(call: Call) -> Figures:
    """Its CPU time includes that of any reader in a process of its own."""
    began, cpu = time.perf_counter(), sum(os.times()[:4])
    call()
    seconds, cpu = time.perf_counter() - began, sum(os.times()[:4]) - cpu
    return {"seconds": seconds, "cpu_seconds": cpu, "peak_bytes": peak_bytes()}


if __name__ == "__main__":
    function, words = globals()[sys.argv[1]], sys.argv[2:]
    function(Path("small"), *words)()  # It imports, loads and traces.
    print(json.dumps({size: timed(function(Path(size), *words)) for size in ("small", "large")}))
