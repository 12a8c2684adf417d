"""dc-tf edit and its server, without a browser."""

import importlib.util
import json
import re
import socket
import stat
import urllib.request

import pytest
from box_chairs import box_chair, one_mesh
from editor_tab import Tab

from dc_tf.cli import edit
from dc_tf.cli.main import main
from dc_tf.editor import app, library
from dc_tf.editor.storage import Store
from dc_tf.models import loading

fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


@pytest.fixture
def run(chair, tmp_path, monkeypatch, capsys):
    """Runs the command, and returns the address that it printed and the JSON at `page` below that."""
    monkeypatch.setattr(loading, "load", lambda *_: chair)
    monkeypatch.setattr(library, "DEMO_FINENESS", 32)

    def run(page, *words):
        seen = []

        def look():
            line = capsys.readouterr().out.splitlines()[-1]
            address = re.fullmatch(r"The editor is at (\S+) \(Ctrl-C stops it\)", line)[1]
            seen.extend([address, json.load(fetch(address + page))])

        monkeypatch.setattr(edit, "wait_for_interrupt", look)
        assert main(["edit", f"--designs={tmp_path / 'designs'}", "--nobrowser", "--port=0", *words]) == 0
        return seen

    return run


def test_every_address_needs_the_token(library, tmp_path):
    tab = Tab(library, tmp_path)
    token, rules = tab.store.token(), list(tab.client.application.url_map.iter_rules())
    assert len(rules) > 15 and all(rule.rule.startswith(f"/{token}/") for rule in rules)
    for address in ("/", f"/designs/{tab.id}/view", f"/{token[:-1]}/designs", f"/{token}0/", "/ä/"):
        response = tab.client.get(address)
        assert response.status_code == 403 and token not in f"{response.text} {response.headers}"
    for address in ("page/..%2Fapp.py", "page/missing.js", "designs/../view", f"designs/{'0' * 12}/view"):
        assert tab.client.get(tab.root + address).status_code == 404
    assert Store(tmp_path / "other").token() != token


def test_the_page_names_only_its_own_files(library, tmp_path):
    tab = Tab(library, tmp_path, category=None)
    assert tab.ask("/").headers["Content-Security-Policy"].startswith("default-src 'self';")
    texts = "".join(file.read_text(encoding="utf-8") for file in app.PAGE.iterdir())
    assert "://" not in texts and "innerHTML" not in texts
    for name in set(re.findall(r'from "\./(\S+)"', texts)):
        assert tab.ask(f"/page/{name}").mimetype == "text/javascript"
    exported = tab.ask("/page/three.js").text.rpartition("export")[2]
    assert all(name in exported for name in ("THREE", "GLTFLoader", "OrbitControls"))


def test_the_command_serves_its_files_on_loopback_and_steps_round_a_taken_port(run, tmp_path):
    paths = [str(tmp_path / name) for name in ("a.obj", "b.stl")]
    for path in paths:
        one_mesh(box_chair()).export(path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        address, view = run("view", *paths, f"--port={port}")
    assert address.startswith("http://127.0.0.1:") and f":{port}/" not in address
    assert view["title"] == "a" and [shape["name"] for shape in view["shelf"]] == ["a.obj", "b.stl"]

    (tmp_path / "a.dctf").write_bytes(next(iter(Store(tmp_path / "designs"))).packed())
    assert run("view", str(tmp_path / "a.dctf"))[1]["meshes"] == view["meshes"]
    assert len(run("designs")[1]["designs"]) == 2


def test_the_first_run_opens_examples_and_the_browser_is_not_told_the_token(run, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setattr(edit.webbrowser, "open", opened.append)
    address, view = run("view", "--browser")
    launcher = tmp_path / "designs" / "dc-tf-editor.html"
    assert len(view["shelf"]) == 3 and opened == [launcher.as_uri()]
    assert address in launcher.read_text() and stat.S_IMODE(launcher.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--host="], "the host is empty"),
        (["--host=a..b"], "cannot listen on a..b"),
        (["--port=65536"], "port"),
        (["missing.obj"], "missing.obj: no such file"),
        (["missing.dctf"], "missing.dctf: no such file"),
        ([f"--designs={__file__}"], "is a file"),
        (["a.obj"] * 25, "at most 24 files"),
    ],
)
def test_a_mistake_gets_one_line(run, tmp_path, capsys, words, message):
    assert main(["edit", "--port=0", f"--designs={tmp_path}", *words]) in (1, 2)
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_without_the_extra_the_command_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert main(["edit"]) == 1 and 'pip install ".[editor]"' in capsys.readouterr().err
