"""A tab's worker thread. It keeps the tab's clicks in order, and a slow one out of other tabs' way."""

import collections
import threading
import traceback
from collections.abc import Callable, Hashable, Iterator


class Jobs:
    def __init__(self) -> None:
        self._waiting: collections.deque[tuple[Hashable, Callable[[], None]]] = collections.deque()
        self._chores: collections.deque[Iterator[None]] = collections.deque()
        self._changed, self._closed = threading.Condition(), False
        self._thread = threading.Thread(target=self._work, name="editor tab", daemon=True)
        self._thread.start()

    @property
    def pending(self) -> bool:
        return bool(self._waiting)

    def add(self, job: Callable[[], None], key: Hashable = None) -> None:
        """A job replaces the last one waiting if both have one key, so that a slider never lags."""
        with self._changed:
            if key is not None and self._waiting and self._waiting[-1][0] == key:
                self._waiting.pop()
            self._waiting.append((key, job))
            self._changed.notify()

    def add_chore(self, steps: Iterator[None]) -> None:
        """Takes a step of it whenever no job waits."""
        with self._changed:
            self._chores.append(steps)
            self._changed.notify()

    def close(self) -> None:
        """Waits for the jobs that are left, and drops the chores."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._chores or self._closed)
                if self._closed and not self._waiting:
                    return
                job = self._waiting.popleft()[1] if self._waiting else self._take_step
            try:
                job()
            except Exception:  # The tab must outlive a fault in one job.
                traceback.print_exc()

    def _take_step(self) -> None:
        try:
            next(self._chores[0])
        except StopIteration:
            self._chores.popleft()
