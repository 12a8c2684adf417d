"""Working ahead changes nothing, gives way to requests, and leaves the edit nothing to do."""

import threading

import numpy as np
import pytest
from editor_tab import B, C, Tab

from dc_tf.editor import app, bench
from dc_tf.editor.foresight import Foresight, Job
from dc_tf.geometry.patches import norm


@pytest.fixture
def foresight():
    yield (made := Foresight())
    made.stop()


@pytest.fixture
def tab(library, tmp_path, foresight, monkeypatch):
    monkeypatch.setattr(app, "MOST_FORESEEN", 9)
    library.trace("chair")
    return Tab(library, tmp_path, foresight=foresight)


def test_foreseen_edits_keep_nothing_and_are_not_worked_out_again(tab, foresight, monkeypatch):
    take, redraw = (
        {"type": "take", "shape": tab.shelf[B], "part": "leg"},
        {"type": "redraw", "parts": ["leg"], "seed": 5},
    )
    blends = [{"type": "blend", "parts": ["arm"], "shape": tab.shelf[C], "share": s} for s in (0.3, 0.6)]
    design, files = tab.bench.design, set(tab.bench.folder.path.rglob("*"))
    tab.ask("foreseen", edits=[take | {"part": "wing"}, take, redraw, *blends])
    foresight.wait()
    assert tab.bench.design == design and set(tab.bench.folder.path.rglob("*")) == files

    for name in ("mix", "decode", "decode_redrawn"):
        monkeypatch.setattr(bench, name, lambda *_: pytest.fail("it was worked out again"))
    for edits in ([take], [redraw], blends):
        for edit in edits:
            tab.ask("edits", **edit, gesture=edit["type"])
        assert tab.bench.state != design.state
        assert all(tab.bench.folder.file(name).exists() for name in tab.bench.design.files)
        tab.edit("undo")


def endless(began, may_end, log):
    def work():
        log.append("began")
        began.set()
        while not may_end.is_set():
            norm(np.ones(3))
        log.append("ended")

    return work


def test_a_job_gives_way_to_a_request_and_is_done_afterwards(foresight):
    began, may_end, log = threading.Event(), threading.Event(), []
    foresight.plan([Job("aim", endless(began, may_end, log))])
    began.wait()
    with foresight.held("another"):
        may_end.set()
        log.append("request")
    foresight.wait()
    assert log == ["began", "request", "began", "ended"]


def test_a_request_for_what_is_being_done_waits_for_it(foresight):
    began, may_end, log = threading.Event(), threading.Event(), []
    foresight.plan([Job("aim", endless(began, may_end, log))])
    began.wait()
    threading.Timer(0.02, may_end.set).start()
    with foresight.held("aim"):
        assert log == ["began", "ended"]


def test_an_edit_that_was_broken_off_leaves_no_file_and_gives_the_same_shape(
    tab, foresight, tmp_path, monkeypatch
):
    began, mix = threading.Event(), bench.mix
    monkeypatch.setattr(bench, "mix", lambda *words: began.set() or mix(*words))
    files, edit = set(tab.bench.folder.path.rglob("*")), {"type": "redraw", "parts": ["seat"], "seed": 1}
    tab.ask("foreseen", edits=[edit])
    began.wait()
    with foresight.held():
        assert set(tab.bench.folder.path.rglob("*")) == files
    other = Tab(tab.library, tmp_path)
    for each in (tab, other):
        each.ask("edits", **edit)
    assert tab.download("stl") == other.download("stl")
