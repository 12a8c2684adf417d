"""Does a command's work for many files on every core."""

import collections
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")

_LEAST_EACH = 4  # Files for a process, which takes about as long to start as one file does.
_MOST_THREADS = 4  # Each holds a mesh's working memory.
_work: Callable[[int], Any]  # In a worker.


def count_for(files: int) -> int:
    return max(min(_cores(), files // _LEAST_EACH), 1)


def side_by_side(work: Callable[[int], T], indices: Sequence[int]) -> list[T]:
    """For a few files, in threads: four fifths of the work on a mesh is outside the GIL."""
    from concurrent.futures import ThreadPoolExecutor

    if len(indices) < 2 or _cores() < 2:
        return list(map(work, indices))
    with ThreadPoolExecutor(min(_cores() + 1, _MOST_THREADS)) as pool:
        return list(pool.map(work, indices))


def each(start: Callable[[], Callable[[int], T]], count: int, workers: int) -> Iterator[T]:
    """The results for 0 to count - 1, in order, of the function that `start` gives in each new process."""
    import multiprocessing
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor

    # Pickled here, so that each process has taken its copy before it begins its slow imports.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _begin, (pickle.dumps(start),))
    waiting: collections.deque[Future[T]] = collections.deque()
    try:
        for index in range(count):
            waiting.append(pool.submit(_do, index))
            if len(waiting) > 64 * workers:  # Enough that one slow file leaves no core idle.
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BrokenExecutor as error:
        raise OSError("a worker was killed, perhaps for lack of memory; try fewer --jobs") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
