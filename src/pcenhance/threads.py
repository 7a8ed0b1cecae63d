"""How many threads to use, and keeping libraries from adding their own."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import OpenBLASController, ThreadpoolController

_lock = threading.Lock()
_users = 0
_limit = ExitStack()


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _blas() -> ThreadpoolController:
    import numpy  # noqa: F401  (a library must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The limit is the whole process's, so the last thread to leave is the one that lifts it."""
    global _users
    with _lock:
        if not _users:
            _limit.callback(_blas().limit(limits=1).restore_original_limits)
            OpenBLASController.clear_controlling_thread()  # or no other thread could lift it
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
                OpenBLASController.clear_controlling_thread()


@contextmanager
def limited_openmp(threads: int) -> Iterator[None]:
    """Hold the calling thread's k-d tree searches to `threads`."""
    with _openmp().limit(limits=threads):
        yield


@cache
def _openmp() -> ThreadpoolController:
    import pykdtree.kdtree  # noqa: F401  (as in `_blas`)

    return ThreadpoolController().select(user_api="openmp")
