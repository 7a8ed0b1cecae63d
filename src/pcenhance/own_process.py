"""Settings for the processes that are this package's own. The library leaves these alone."""

import atexit
import ctypes
import gc
import os
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # the numbers of glibc's `mallopt`


def tune() -> None:
    """Call it before NumPy is imported."""
    # Searching Numba's objects for cycles, on loading and at exit, takes about 0.4 s.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # No product here is large, and idle BLAS threads spin on the other cores after they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if platform.libc_ver()[0] == "glibc":
        # Keep freed arrays' memory for the next ones: fresh pages cost a tenth of a decode.
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)  # the most that it takes
        libc.mallopt(_TRIM_THRESHOLD, 256 << 20)
        # A thread can reuse only what was freed in its own arena.
        libc.mallopt(_ARENA_MAX, 1 + (os.cpu_count() or 1) // 4)
