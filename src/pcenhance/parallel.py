"""Sharing work among threads."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


def each_slice(rows: range, threads: int, work: Callable[[slice], object]) -> None:
    """Call `work` on each step of `rows`. It stores its own results, so order does not matter."""
    starts = iter(rows)

    def drain() -> None:
        try:
            for start in starts:
                work(slice(start, min(rows.stop, start + rows.step)))
        finally:  # after an error or Ctrl-C, the other threads find nothing left
            for _ in starts:
                pass

    helpers = [_pool(threads - 1).submit(drain) for _ in range(min(threads, len(rows)) - 1)]
    try:
        drain()
    finally:  # one that has not begun may be queued behind the very thread that is here
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in filter(None, errors):
        raise error


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "pcenhance")


if hasattr(os, "register_at_fork"):  # a forked child has none of the threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


class InOrder:
    """Work that must follow the order of the rows, done as threads finish their slices.

    Whichever thread is free takes it up, so it overlaps the work on later slices. `work` is given
    how many rows are ready, one call at a time.
    """

    def __init__(self, work: Callable[[int], object]) -> None:
        self._work, self._turn = work, threading.Lock()
        self._stops: dict[int, int] = {}
        self._ready = 0

    def finished(self, rows: slice) -> None:
        self._stops[rows.start] = rows.stop
        while self._ready in self._stops and self._turn.acquire(blocking=False):
            try:
                while self._ready in self._stops:
                    self._ready = self._stops.pop(self._ready)
                self._work(self._ready)
            finally:
                self._turn.release()


def side_by_side(here: Callable[[], A], beside: Callable[[], B], threads: int) -> tuple[A, B]:
    """Two results that do not depend on each other. Each fills the cores that the other leaves.

    Ctrl-C reaches only `here`, and then waits for `beside`, which must not wait for a program.
    """
    if threads < 2:
        return here(), beside()
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(beside)
        return here(), other.result()
