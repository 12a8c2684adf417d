"""Listens for the page."""

import errno
import html
import ipaddress
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from werkzeug.serving import WSGIRequestHandler, make_server

from dc_tf.editor.app import create_app
from dc_tf.editor.foresight import Foresight
from dc_tf.editor.library import Library
from dc_tf.editor.storage import Store
from dc_tf.errors import InputError


class _Handler(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def log(self, *_: Any) -> None:
        """Every address holds the token."""


class Editor:
    """Serves the page on a socket from `listen`, from a background thread, until `stop`."""

    def __init__(self, store: Store, library: Library, listener: socket.socket) -> None:
        self.store, token = store, store.token()
        host, self.port = listener.getsockname()[:2]
        self.is_local = ipaddress.ip_address(host).is_loopback
        shown = "127.0.0.1" if ipaddress.ip_address(host).is_unspecified else host
        self.url = f"http://{f'[{shown}]' if ':' in shown else shown}:{self.port}/{token}/"
        self._chores, self._foresight = ThreadPoolExecutor(1), Foresight()
        app = create_app(store, library, token, self._foresight, self._chores)
        with listener:  # The server makes its own copy.
            self._server = make_server(host, self.port, app, True, 1, _Handler, fd=listener.fileno())
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True)
        self._thread.start()

    def address(self, id: str | None = None) -> str:
        """Of a design, or of their list."""
        return f"{self.url}designs/{id}/" if id else self.url

    def launcher(self, id: str | None = None) -> str:
        """A private file that leads to an address. Other accounts can read a browser's command line."""
        page = f'<meta http-equiv="refresh" content="0; url={html.escape(self.address(id))}">'
        return self.store.write_private("dc-tf-editor.html", page).as_uri()

    def stop(self) -> None:
        self._server.shutdown()
        self._thread.join()
        self._foresight.stop()
        self._chores.shutdown(wait=False, cancel_futures=True)


def listen(host: str = "127.0.0.1", port: int = 8080) -> socket.socket:
    """If the port is taken it tries the next, so that an address is likely to hold after a restart."""
    if not host.strip():
        raise InputError("the host is empty; 127.0.0.1 is this machine alone")
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        for each in range(port, min(port + 20, 2**16)):
            try:
                return socket.create_server((address[0], each), family=family)
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
        return socket.create_server((address[0], 0), family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error}") from error
