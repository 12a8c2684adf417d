"""Lets Ctrl-C and SIGTERM end a run between two steps, after it has saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType


class Stopped(KeyboardInterrupt):
    """The run was asked to stop, and has saved. Like Ctrl-C itself, `except Exception` lets it through."""


@contextlib.contextmanager
def deferred_signals() -> Iterator[threading.Event]:
    """Yields an event that the first signal sets. After that, Ctrl-C stops at once."""
    asked = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # Only that one can handle signals.
        yield asked
        return
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def ask(number: int, frame: FrameType | None) -> None:
        asked.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    for number in before:
        signal.signal(number, ask)
    try:
        yield asked
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
