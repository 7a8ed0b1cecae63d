"""Where exact networks run. The CPU needs no torch, which saves importing it."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from pcenhance.errors import InputError
from pcenhance.nn.cpu_device import CpuDevice
from pcenhance.nn.gpu import AutoDevice, has_driver, open_gpu
from pcenhance.nn.ops import Tensor


class Device(Protocol):
    name: str
    threads: int

    def each(self, start: int, stop: int, work: Callable[[slice], object]) -> None:
        """Call `work` on slices of some rows, perhaps in parallel."""

    def store(self, x: Tensor, out: np.ndarray) -> None:
        """Work out a tensor of `pending`. A layer may read `out`, whose rows are contiguous."""


def open_device(name: str, threads: int) -> Device:
    """The device called `auto`, `cpu` or `cuda`."""
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"unknown device {name!r}: use auto, cpu or cuda")
    if name == "cuda":
        return open_gpu(threads)
    return AutoDevice(threads) if name == "auto" and has_driver() else CpuDevice(threads)
