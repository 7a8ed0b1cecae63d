"""Worker processes on this machine, which end with their parent however it ends.

They are processes because threads wait for each other's GIL, and cannot be stopped mid-file.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.synchronize import Semaphore
from typing import Any, NoReturn, TypeVar

from pcenhance import compiling, own_process
from pcenhance.batch.workers import Workers

T = TypeVar("T")
_GRACE_SECONDS = 5  # for a worker that is told to stop inside a long compiled loop
_STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def processes(count: int, threads: int) -> Iterator[Workers]:
    with _Lanes(threads) as lanes:
        yield Workers(lanes, lambda: count, threads, remote=False)


class _Lanes(Executor):
    """Runs each call at once, on an idle worker or a new one. Shutting down stops the calls.

    Each worker is a pool of one: in a shared pool, one death would fail every worker's file.
    """

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._context = multiprocessing.get_context("spawn")
        # Nothing is ever sent. Only we hold the writing end, so it closes even on SIGKILL.
        self._lifeline, self._held = self._context.Pipe(duplex=False)
        self._may_announce = self._context.Semaphore(1)
        self._latest: dict[ProcessPoolExecutor, Future[Any]] = {}

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        call = partial(fn, *args, **kwargs)
        for lane in [lane for lane, latest in self._latest.items() if latest.done()]:
            try:
                return self._submit_to(lane, call)
            except BrokenExecutor:
                del self._latest[lane]
                lane.shutdown()
        announce = partial(_announce, self._may_announce, compiling.listeners())
        start = partial(_begin, self._lifeline, self._threads, announce)
        lane = ProcessPoolExecutor(1, self._context, start)
        with _ctrl_c_deferred():
            return self._submit_to(lane, call)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._held.close()
        for lane in self._latest:
            lane.shutdown(wait)
        self._lifeline.close()

    def _submit_to(self, lane: ProcessPoolExecutor, call: Callable[[], T]) -> Future[T]:
        self._latest[lane] = lane.submit(_unwinding, call)
        return self._latest[lane]


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """A child inherits the mask, so Ctrl-C during its start-up cannot print a traceback."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _begin(lifeline: Connection, threads: int, announce: Callable[[], None]) -> None:
    own_process.tune()
    compiling.when_compiling(announce)
    os.environ["OMP_NUM_THREADS"] = str(threads)  # libraries size their pools when they load
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    threading.Thread(target=_watch, args=(lifeline,), daemon=True).start()


def _announce(first: Semaphore, listeners: list[Callable[[], object]]) -> None:
    """Only the first worker to compile speaks for the batch."""
    if first.acquire(block=False):
        for listener in listeners:
            listener()


def _watch(lifeline: Connection) -> NoReturn:
    wait([lifeline])
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    os._exit(1)


def _unwinding(call: Callable[[], T]) -> T:
    """During a call SIGTERM and SIGHUP unwind, which ends `tmc3` and removes temporary files."""
    heeded = [  # under `nohup`, SIGHUP stays ignored
        stop
        for stop in _STOPS
        if stop == signal.SIGTERM or signal.getsignal(stop) != signal.SIG_IGN
    ]

    def handle(handler: Any) -> None:
        for stop in heeded:
            signal.signal(stop, handler)

    def unwind(*_: object) -> NoReturn:
        handle(signal.SIG_IGN)  # a second would cut the cleaning short
        raise SystemExit

    try:
        handle(unwind)
        try:
            return call()
        finally:
            handle(signal.SIG_DFL)
    except SystemExit:
        os._exit(1)  # the pool would report it as a result, and wait for more
