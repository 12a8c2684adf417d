"""The editor's web server. Each tab gets a session of its own, and only the lights are shared."""

import collections
import contextlib
import errno
import importlib.resources
import io
import ipaddress
import secrets
import socket
import threading
from typing import Any
from urllib.parse import urlsplit

import viser
from viser._messages import RunJavascriptMessage

from dc_tf.editor import stage
from dc_tf.editor.library import Library
from dc_tf.editor.session import Session
from dc_tf.editor.tab import Tab
from dc_tf.errors import InputError
from dc_tf.io.limits import LIMITS

_DROPPING = importlib.resources.files("dc_tf.editor") / "dropping.js"
# viser's messages would cover the shelf.
_STYLE = "<style>.mantine-Notifications-root {top: auto !important; bottom: 1em}</style>"
_BROWSER_KEY = "dc_tf browser"
_MOST_CLOSED = 4  # Sessions of closed tabs that are kept, for a reload or a dropped connection.


class _LocalServer(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """viser would publish the server through a tunnel whenever a client asked."""

    def headers_of(self, client: viser.ClientHandle) -> Any:
        request = self._websock_server._live_connections[client.client_id].request
        return request.headers if request else {}

    def run_on_every_page(self, script: str) -> None:
        self._websock_server.queue_message(RunJavascriptMessage(source=script))


class Editor:
    """Serves the page from a background thread until `stop`. If the port is taken it picks a free one."""

    def __init__(self, library: Library, host: str = "127.0.0.1", port: int = 8080) -> None:
        self.library, self.tabs = library, dict[int, tuple[str, Tab]]()
        self._closed: collections.deque[tuple[str, Tab]] = collections.deque(maxlen=_MOST_CLOSED)
        self._lock = threading.Lock()
        address, port = free_address(host, port)
        self.is_local = ipaddress.ip_address(address).is_loopback
        with contextlib.redirect_stdout(io.StringIO()):
            self._server = server = _LocalServer(address, port, "dc_tf", verbose=False)
        shown = "127.0.0.1" if ipaddress.ip_address(address).is_unspecified else address
        self.url = f"http://{f'[{shown}]' if ':' in shown else shown}:{server.get_port()}"
        server.gui.configure_theme(show_logo=False, show_share_button=False, brand_color=(31, 106, 168))
        server.gui.main_panel.dock_right()
        server.gui.main_panel.set_width(340)
        stage.set_up(server)
        server.run_on_every_page(f"const MOST_BYTES = {LIMITS['bytes']};\n{_DROPPING.read_text('utf-8')}")
        server.gui.add_html(_STYLE)
        server.on_client_disconnect(self._close_tab)
        server.on_client_connect(self._open_tab)

    def stop(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            self._server.stop()

    def _open_tab(self, client: viser.ClientHandle) -> None:
        try:
            headers = self._server.headers_of(client)
            if not is_own_page(headers.get("Origin", ""), headers.get("Host", ""), self.is_local):
                client.add_notification("Refused", f"Open the editor at {self.url}", color="red")
                return
            browser = client.local_storage.get_item(_BROWSER_KEY)
        except KeyError:  # It has gone already.
            return
        except RuntimeError:  # It has gone, or it keeps no storage.
            browser = None
        if browser is None:
            client.local_storage.set_item(_BROWSER_KEY, browser := secrets.token_hex(16))
        session = self._resumed(browser) or Session(self.library)
        with self._lock:
            if client.client_id in self._server.get_clients():
                self.tabs[client.client_id] = browser, Tab(client, session)

    def _resumed(self, browser: str) -> Session | None:
        """The session of the tab that this browser closed last, if it is still kept."""
        with self._lock:
            closed = next((each for each in reversed(self._closed) if each[0] == browser), None)
            if closed is None:
                return None
            self._closed.remove(closed)
        closed[1].jobs.close()
        return closed[1].session

    def _close_tab(self, client: viser.ClientHandle) -> None:
        with self._lock:
            if (closed := self.tabs.pop(client.client_id, None)) is None:
                return
            self._closed.append(closed)
        closed[1].jobs.close()


def free_address(host: str, port: int) -> tuple[str, int]:
    """An IP address and a port to listen on. viser would wait for ever on a host that it cannot use."""
    if not host.strip():
        raise InputError("the host is empty; 127.0.0.1 is this machine alone")
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        try:
            socket.create_server(address, family=family).close()
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            port = 0
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error}") from error
    return str(address[0]), port


def is_own_page(origin: str, host: str, is_local: bool) -> bool:
    """Whether a WebSocket comes from the editor's page. A browser lets any site open one to loopback.

    A site could also point its own name at loopback, so a local editor answers only to local names.
    """
    try:
        page = urlsplit(origin)
        if not host or page.netloc != host:
            return False
        return (
            not is_local
            or page.hostname == "localhost"
            or ipaddress.ip_address(page.hostname or "").is_loopback
        )
    except ValueError:
        return False
