"""Settings for the processes that are this package's own. The library leaves these alone."""

import atexit
import gc
import os


def tune() -> None:
    """Call it before NumPy is imported."""
    # Searching Numba's objects for cycles, on loading and at exit, takes about 0.4 s.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # No product here is large, and idle BLAS threads spin on the other cores after they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
