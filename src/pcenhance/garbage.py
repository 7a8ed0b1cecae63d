"""Garbage collection in the processes that are this package's own. The library leaves it alone."""

import atexit
import gc


def collect_rarely() -> None:
    """Searching Numba's objects for cycles, on loading and at exit, takes about 0.4 s."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
