"""Exact networks on the CPU's cores."""

from collections.abc import Callable

import numpy as np

from pcenhance.nn import programs
from pcenhance.nn.ops import PATCH_LIMIT, Tensor
from pcenhance.parallel import each_slice

_FEWEST_ROWS = 2 * PATCH_LIMIT  # that are worth waking a thread for


class CpuDevice:
    name = "cpu"
    most_rows = 24 * PATCH_LIMIT
    """In a slice, whose features should stay in cache."""

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def each(self, start: int, stop: int, work: Callable[[slice], object]) -> None:
        rounds = -((start - stop) // (self.most_rows * self.threads))  # so threads end together
        patches = -((start - stop) // max(rounds * self.threads * PATCH_LIMIT, 1))
        each_slice(range(start, stop, max(patches * PATCH_LIMIT, _FEWEST_ROWS)), self.threads, work)

    def store(self, x: Tensor, out: np.ndarray) -> None:
        programs.store(x, out)
