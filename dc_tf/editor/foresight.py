"""Works ahead while the server is idle, so that the next edit finds its drawing and its fit remembered."""

import contextlib
import inspect
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import NamedTuple

# A job is broken off only as it calls into these. They keep a result only once it is whole.
_PURE = ("dc_tf.fitting.", "dc_tf.geometry.")


class Job(NamedTuple):
    aim: object  # Two jobs with equal aims do the same.
    work: Callable[[], object]


class _BrokenOff(BaseException):
    pass


class Foresight:
    """Does one job at a time in the background. None runs beside a request, which it would slow."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._jobs: list[Job] = []
        self._running: Job | None = None
        self._requests, self._must_yield, self._is_stopped = 0, False, False
        threading.Thread(target=self._work, daemon=True).start()

    def plan(self, jobs: Sequence[Job]) -> None:
        """In place of those that are still to do."""
        with self._changed:
            self._jobs = list(jobs)
            self._break_off(jobs[0].aim if jobs else None)
            self._changed.notify_all()

    @contextlib.contextmanager
    def held(self, aim: object = None) -> Iterator[None]:
        """Breaks off the present job, to do it again later. One with this aim is waited for instead."""
        with self._changed:
            self._requests += 1
            self._break_off(aim)
            self._changed.wait_for(lambda: self._running is None)
        try:
            yield
        finally:
            with self._changed:
                self._requests -= 1
                self._changed.notify_all()

    def wait(self) -> None:
        """Until every job is done."""
        with self._changed:
            self._changed.wait_for(lambda: not self._jobs and self._running is None)

    def stop(self) -> None:
        with self.held():
            self._jobs, self._is_stopped = [], True

    def _break_off(self, unless: object) -> None:
        self._must_yield |= self._running is not None and self._running.aim != unless

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._is_stopped or (self._jobs and not self._requests))
                if self._is_stopped:
                    return
                job = self._running = self._jobs[0]
                self._must_yield = False
            is_done = self._attempt(job)
            with self._changed:
                self._jobs = [other for other in self._jobs if not (is_done and other.aim == job.aim)]
                self._running = None
                self._changed.notify_all()

    def _attempt(self, job: Job) -> bool:
        sys.setprofile(self._heed)  # Python has no other way to stop a thread.
        try:
            with contextlib.suppress(Exception):  # If the edit comes, it will say what is wrong.
                job.work()
        except _BrokenOff:
            return False
        finally:
            sys.setprofile(None)
        return True

    def _heed(self, frame: FrameType, event: str, _: object) -> None:
        if self._must_yield and event == "call":
            is_function = (
                frame.f_code.co_name != "<module>" and not frame.f_code.co_flags & inspect.CO_GENERATOR
            )
            if is_function and frame.f_globals.get("__name__", "").startswith(_PURE):
                raise _BrokenOff
