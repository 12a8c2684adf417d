"""The editor in headless Firefox. Playwright needs its own build of that, so this speaks WebDriver BiDi."""

import base64
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from editor_tab import B, Tab, is_red, textured_obj
from websockets.sync.client import connect

from dc_tf.editor.server import Editor, listen

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
PATIENCE = 120  # Seconds.
BACKSPACE, ENTER = "\ue003", "\ue007"
OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.connectivity-service.enabled": False,
}

pytestmark = pytest.mark.skipif(not FIREFOX, reason="there is no Firefox on PATH")


class Firefox:
    def __init__(self, socket):
        self.socket, self.errors = socket, []
        self.call("session.new", capabilities={})
        self.call("session.subscribe", events=["log.entryAdded"])
        self.tab = self.call("browsingContext.getTree")["contexts"][0]["context"]
        self.call("browsingContext.setViewport", context=self.tab, viewport={"width": 1280, "height": 800})

    def call(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (message := json.loads(self.socket.recv(PATIENCE)))["type"] == "event":
            if message["params"]["type"] == "javascript" and message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def evaluate(self, script):
        target = {"context": self.tab}
        return self.call("script.evaluate", expression=script, target=target, awaitPromise=True)["result"]

    def element(self, selector):
        return {"sharedId": self.evaluate(f"document.querySelector({selector!r})")["sharedId"]}

    def shows(self, text):
        deadline = time.monotonic() + PATIENCE
        while text not in (shown := " ".join(self.evaluate("document.body.innerText")["value"].split())):
            assert time.monotonic() < deadline, shown
            time.sleep(0.2)

    def act(self, kind, actions):
        sources = [{"type": kind, "id": kind, "actions": actions}]
        self.call("input.performActions", context=self.tab, actions=sources)

    def click(self, selector, times=1):
        origin = {"type": "element", "element": self.element(selector)}
        press = [{"type": step, "button": 0} for step in ("pointerDown", "pointerUp")]
        self.act("pointer", [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}, *press * times])

    def type(self, selector, keys):
        self.click(selector, times=3)
        self.act("key", [{"type": step, "value": key} for key in keys for step in ("keyDown", "keyUp")])


@pytest.fixture
def firefox(tmp_path):
    (profile := tmp_path / "profile").mkdir()
    (profile / "user.js").write_text(
        "".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in OFFLINE.items())
    )
    words = [FIREFOX, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
    home = os.environ | {"HOME": str(tmp_path)}
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, env=home) as process:
        try:
            address = next(line.split()[-1] for line in process.stderr if "BiDi listening on" in line)
            with connect(f"{address}/session", proxy=None, max_size=None, open_timeout=PATIENCE) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


def test_files_typing_and_a_restart(firefox, library, tmp_path):
    tab = Tab(library, tmp_path / "designs")
    editor = Editor(tab.store, library, listen(port=0))
    firefox.call("browsingContext.navigate", context=firefox.tab, url=editor.address(tab.id), wait="complete")
    firefox.shows("Saved")
    for name, data in textured_obj().items():
        (tmp_path / name).write_bytes(data)
    files = [str(tmp_path / name) for name in textured_obj()]
    firefox.call("input.setFiles", context=firefox.tab, element=firefox.element("#files"), files=files)
    firefox.shows("wood.png: used by chair.obj")
    firefox.click('[aria-label="chair.obj"] [title="Use its back"]')
    firefox.shows("back chair.obj")
    firefox.type('[aria-label="Move Y"]', f"-0.09{BACKSPACE}5{ENTER}")
    firefox.shows("back chair.obj, moved")
    assert tab.bench.state.nudges["back"].shift[1] * tab.view["unit"] == pytest.approx(-0.05)
    assert is_red(tab.shelved("chair.obj"))

    editor.stop()
    firefox.shows("server is gone")
    tab.edit("take", B, part="leg")
    editor = Editor(tab.store, library, listen(port=editor.port))
    firefox.shows(f"leg {B}")
    if folder := os.environ.get("DC_TF_SCREENSHOTS"):
        picture = firefox.call("browsingContext.captureScreenshot", context=firefox.tab)["data"]
        Path(folder, "firefox.png").write_bytes(base64.b64decode(picture))
    editor.stop()
    assert not firefox.errors
