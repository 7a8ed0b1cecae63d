"""The time and memory of one step in a process that does many.

`ru_maxrss` is of no use here: it never falls, and a child's starts from its parent's. Linux has a
mark in /proc that a process can reset, and that starts afresh in each program it runs.
"""

import ctypes
import os
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
_SELF = Path("/proc/self")
_SAMPLE_SECONDS = 0.01


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    """Of every thread, and of the programs that the step ran."""
    mb: float | None
    """The peak that the step added, with those programs; `None` where the system cannot tell."""


def metered(step: Callable[[], T], *, runs_programs: bool) -> tuple[T, Cost]:
    """Run `step`. Nothing else in the process should be at work meanwhile."""
    before, done = _reset_peak(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        watcher = pool.submit(_watch, done) if before and runs_programs else None
        wall, cpu = time.perf_counter(), _cpu_seconds()
        try:
            result = step()
            wall = time.perf_counter() - wall
        finally:
            done.set()
    cpu = _cpu_seconds() - cpu
    if before is None:
        return result, Cost(wall, cpu, None)
    with_children, watching = watcher.result() if watcher else (0, 0)
    peak = max(with_children, _bytes(_SELF, "VmHWM"))
    return result, Cost(wall, max(cpu - watching, 0), max(peak - before, 0) / 1e6)


def _cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _reset_peak() -> int | None:
    """The resident bytes, from which the mark now starts."""
    try:
        # Freed memory that stayed resident would be reused unseen.
        with suppress(AttributeError):  # only glibc holds it back, and only glibc has this
            ctypes.CDLL(None).malloc_trim(0)
        (_SELF / "clear_refs").write_text("5")
        return _bytes(_SELF, "VmRSS")
    except (OSError, TypeError):  # Windows has no CDLL(None)
        return None


def _watch(done: threading.Event) -> tuple[int, float]:
    """The most that this process and its children held together, and the CPU time to see it."""
    began, peak, own = time.thread_time(), 0, (_SELF / "cmdline").read_bytes()
    while not done.wait(_SAMPLE_SECONDS):
        with suppress(OSError):  # a thread or a child has just ended
            lists = [(task / "children").read_bytes() for task in (_SELF / "task").iterdir()]
            children = [Path("/proc", child.decode()) for child in b" ".join(lists).split()]
            # Until a child starts its own program, it shows this process's memory.
            started = [child for child in children if (child / "cmdline").read_bytes() != own]
            if started:
                peak = max(peak, _bytes(_SELF, "VmRSS") + sum(_bytes(c, "VmHWM") for c in started))
    return peak, time.thread_time() - began


def _bytes(process: Path, name: str) -> int:
    found = re.search(rf"{name}:\s*(\d+) kB".encode(), (process / "status").read_bytes())
    return 1024 * int(found[1]) if found else 0
