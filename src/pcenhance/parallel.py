"""Sharing work on many rows among threads, a cache-sized slice at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from pcenhance.threads import single_threaded_blas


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

    helpers = min(threads - 1, len(rows) // 2)
    with single_threaded_blas(), ThreadPoolExecutor(max(helpers, 1)) as pool:
        running = [pool.submit(drain) for _ in range(helpers)]
        drain()
        for helper in running:
            helper.result()
