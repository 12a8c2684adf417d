"""Does a command's work for many files on every core."""

import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from dc_tf import parallel

T = TypeVar("T")

_LEAST_EACH = 4  # Files for a process, which takes about as long to start as one file does.
_work: Callable[[int], Any]  # In a worker.


def count_for(files: int) -> int:
    return max(min(parallel.cores(), files // _LEAST_EACH), 1)


def each(start: Callable[[], Callable[[int], T]], count: int, workers: int) -> Iterator[T]:
    """The results for 0 to count - 1, in order, of the function that `start` gives in each new process."""
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    # Pickled here, so that each process has taken its copy before it begins its slow imports.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _begin, (pickle.dumps(start),))
    try:  # So far ahead that one slow file leaves no core idle.
        yield from parallel.in_order(pool, _do, range(count), 64 * workers)
    except BrokenExecutor as error:
        raise OSError("a worker was killed, perhaps for lack of memory; try fewer --jobs") from error


def _begin(start: bytes) -> None:
    global _work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The command reports Ctrl-C, once.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _work = pickle.loads(start)()


def _end_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do(index: int) -> Any:
    return _work(index)
