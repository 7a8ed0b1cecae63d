"""Running a function over slices of rows, which bounds its memory and shares it among threads."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from pcenhance.threads import single_threaded_blas
from pcenhance.upsampling.slices import Job, Over


@contextmanager
def in_slices(threads: int, device: str) -> Iterator[Over]:
    """Each slice runs on one thread, so the result does not depend on how many there are."""
    size = 1024 if device == "cpu" else 32768  # to stay in cache, or to fill a GPU
    openmp = ThreadpoolController().select(user_api="openmp")
    before = torch.get_num_threads()

    def confine() -> None:
        torch.set_num_threads(1)
        openmp.limit(limits=1)

    def over(count: int, job: Job) -> tuple[Any, ...]:
        slices = [slice(start, min(count, start + size)) for start in range(0, count, size)]
        wholes: list[Any] = []
        for rows, parts in zip(slices, pool.map(job, slices), strict=True):
            wholes = wholes or [_with_rows(part, count) for part in parts]
            for whole, part in zip(wholes, parts, strict=True):
                whole[rows] = part
        return tuple(wholes)

    pool = ThreadPoolExecutor(threads, initializer=confine)
    try:
        with single_threaded_blas():
            torch.set_num_threads(1)
            yield over
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(before)


def _with_rows(like: np.ndarray | torch.Tensor, count: int) -> np.ndarray | torch.Tensor:
    shape = (count, *like.shape[1:])
    return np.empty(shape, like.dtype) if isinstance(like, np.ndarray) else like.new_empty(shape)
