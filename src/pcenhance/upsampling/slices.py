"""Running a function over slices of rows, which bounds its memory and shares it among threads."""

import threading
from collections.abc import Callable

import numpy as np

from pcenhance.parallel import each_slice

Job = Callable[[slice], tuple[np.ndarray, ...]]
Over = Callable[[int, Job], tuple[np.ndarray, ...]]
"""`over(count, job)` joins the arrays that `job` returns for slices of `count` rows."""


def at_once(count: int, job: Job) -> tuple[np.ndarray, ...]:
    return job(slice(0, count))


def in_slices(threads: int, size: int) -> Over:
    """The slices are the same however many threads there are."""

    def over(count: int, job: Job) -> tuple[np.ndarray, ...]:
        if count <= size:
            return at_once(count, job)
        wholes, making = list[np.ndarray](), threading.Lock()

        def store(rows: slice) -> None:
            parts = job(rows)
            with making:
                if not wholes:
                    wholes.extend(np.empty((count, *part.shape[1:]), part.dtype) for part in parts)
            for whole, part in zip(wholes, parts, strict=True):
                whole[rows] = part

        each_slice(range(0, count, size), threads, store)
        return tuple(wholes)

    return over
