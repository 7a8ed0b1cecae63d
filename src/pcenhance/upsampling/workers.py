"""Running a function over slices of rows, which bounds its memory and shares it among threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from pcenhance.parallel import each_slice
from pcenhance.threads import single_threaded_blas
from pcenhance.upsampling.slices import Job, Over


@contextmanager
def in_slices(threads: int, device: str) -> Iterator[Over]:
    """Each slice runs on one thread, so the result does not depend on how many there are."""
    size = 1024 if device == "cpu" else 32768  # to stay in cache, or to fill a GPU
    openmp = ThreadpoolController().select(user_api="openmp")
    before = torch.get_num_threads()

    def over(count: int, job: Job) -> tuple[Any, ...]:
        wholes: list[Any] = []

        def store(rows: slice) -> None:
            torch.set_num_threads(1)  # both limits belong to the calling thread
            openmp.limit(limits=1)
            parts = job(rows)
            if not rows.start:
                wholes.extend(_with_rows(part, count) for part in parts)
            for whole, part in zip(wholes, parts, strict=True):
                whole[rows] = part

        with openmp.limit(limits=1):
            each_slice(range(0, min(count, size), size), 1, store)
            each_slice(range(size, count, size), threads, store)
        return tuple(wholes)

    try:
        torch.set_num_threads(1)
        with single_threaded_blas():
            yield over
    finally:
        torch.set_num_threads(before)


def _with_rows(like: np.ndarray | torch.Tensor, count: int) -> np.ndarray | torch.Tensor:
    shape = (count, *like.shape[1:])
    return np.empty(shape, like.dtype) if isinstance(like, np.ndarray) else like.new_empty(shape)
