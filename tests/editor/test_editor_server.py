"""dc-tf edit, its server and its worker threads, without a browser."""

import importlib.util
import socket
import threading
import urllib.request

import msgspec
import pytest
import viser
import zstandard
from box_chairs import box_chair, one_mesh
from websockets.sync.client import connect

from dc_tf.cli import edit
from dc_tf.cli.main import main
from dc_tf.editor import server
from dc_tf.editor.jobs import Jobs
from dc_tf.models import part_model as part_model


@pytest.fixture(scope="module")
def editor(library):
    editor = server.Editor(library, port=0)
    yield editor
    editor.stop()


def test_jobs_keep_their_order_merge_a_sliders_moves_and_outlive_a_fault(capsys):
    jobs, done, gate = Jobs(), [], threading.Event()
    jobs.add(gate.wait)
    jobs.add_chore(done.append("chore") for _ in range(1))
    for word, key in [("a", 1), ("b", 1), ("c", None), ("d", None), ("e", 1), ("f", 2)]:
        jobs.add(lambda word=word: done.append(word), key)
    jobs.add(lambda: 1 / 0)
    idle = threading.Event()
    jobs.add_chore(idle.set() for _ in range(1))
    gate.set()
    assert idle.wait(60)
    jobs.close()
    assert done == [*"bcdef", "chore"] and "ZeroDivisionError" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("origin", "host", "is_local", "expected"),
    [
        ("http://127.0.0.1:8080", "127.0.0.1:8080", True, True),
        ("http://localhost:9000", "localhost:9000", True, True),
        ("http://[::1]:8080", "[::1]:8080", True, True),
        ("https://studio.example", "studio.example", False, True),
        ("https://other.example", "127.0.0.1:8080", True, False),
        ("http://127.0.0.1:3000", "127.0.0.1:8080", True, False),
        ("http://rebound.example:8080", "rebound.example:8080", True, False),
        ("null", "127.0.0.1:8080", True, False),
        ("", "", False, False),
    ],
)
def test_only_the_editors_own_page_is_served(origin, host, is_local, expected):
    assert server.is_own_page(origin, host, is_local) == expected


def test_another_sites_page_gets_no_shape(editor):
    camera = dict(wxyz=(1, 0, 0, 0), position=(0, 0, 1), look_at=(0, 0, 0), up_direction=(0, 1, 0))
    camera |= dict(type="ViewerCameraMessage", fov=1, near=0.1, far=9, image_height=9, image_width=9)
    options = dict(origin="https://other.example", subprotocols=[f"viser-v{viser.__version__}"], proxy=None)
    kinds = []
    with connect(editor.url.replace("http", "ws"), max_size=None, **options) as page:
        page.send(msgspec.msgpack.encode(camera))
        while "NotificationShowMessage" not in kinds:
            packet = page.recv(60)
            packed = packet[16 : 16 + int.from_bytes(packet[8:16], "little")]
            kinds += [
                each["type"] for each in msgspec.msgpack.decode(zstandard.decompress(packed))["messages"]
            ]
        assert not editor.tabs and "MeshMessage" not in kinds


def test_the_server_is_never_published_through_a_tunnel(editor, monkeypatch):
    monkeypatch.setattr(viser._viser, "ViserTunnel", lambda *_, **__: pytest.fail("it opened a tunnel"))
    assert editor._server.request_share_url() is None


def test_the_command_serves_its_files_on_loopback_and_steps_round_a_taken_port(
    chair, tmp_path, monkeypatch, capsys
):
    paths = [str(tmp_path / name) for name in ("a.obj", "b.stl")]
    for path in paths:
        one_mesh(box_chair()).export(path)
    started, pages = [], []
    monkeypatch.setattr(part_model, "load", lambda _: chair)
    monkeypatch.setattr(
        server, "Editor", lambda *a, real=server.Editor: started.append(real(*a)) or started[0]
    )
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    monkeypatch.setattr(edit, "wait_for_interrupt", lambda: pages.append(fetch(started[0].url).read()))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["edit", *paths, "--force", "--nobrowser", f"--port={port}"]) == 0
    (editor,) = started
    assert editor._server.get_host() == "127.0.0.1" and not editor.url.endswith(f":{port}")
    assert [shape.name for shape in editor.library.shapes] == paths and b"<html" in pages[0]
    assert capsys.readouterr().out.splitlines()[-1] == f"The editor is at {editor.url} (Ctrl-C stops it)"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--host="], "the host is empty"),
        (["--host=a..b"], "cannot listen on a..b"),
        (["--port=65536"], "port"),
        (["missing.obj", "--port=0"], "missing.obj: no such file"),
        (["a.obj"] * 13, "at most 12 files"),
    ],
)
def test_a_mistake_gets_one_line(capsys, words, message):
    assert main(["edit", *words]) in (1, 2)
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_without_viser_the_command_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert main(["edit"]) == 1 and 'pip install ".[editor]"' in capsys.readouterr().err
