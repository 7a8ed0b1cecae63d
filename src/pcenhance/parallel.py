"""Sharing work among threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache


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
