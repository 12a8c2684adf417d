"""Shares work on many shapes among the cores, and gives the results in order."""

import collections
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 4  # A fifth of the work on a mesh needs the GIL, so more would only take memory.


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, in threads. Warnings are off meanwhile, since each reader's own silence would undo another's."""
    if cores() < 2:
        yield from map(work, items)
        return
    with warnings.catch_warnings(action="ignore"):
        yield from in_order(ThreadPoolExecutor(min(cores() + 1, _MOST_THREADS)), work, items, 32)


def in_order(
    pool: Executor, work: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """`pool.map`, with no more than so many results held. It shuts the pool down."""
    waiting: collections.deque[Future[Result]] = collections.deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
