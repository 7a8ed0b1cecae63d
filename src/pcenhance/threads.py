"""How many threads to use, and keeping libraries from adding their own."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def limited_openmp(threads: int) -> Iterator[None]:
    """Hold the calling thread's k-d tree searches to `threads`."""
    with _openmp().limit(limits=threads):
        yield


@cache
def _openmp() -> ThreadpoolController:
    import pykdtree.kdtree  # noqa: F401  (a library must be loaded to be found)

    return ThreadpoolController().select(user_api="openmp")
