"""Where exact networks run. The CPU needs no torch, which saves importing it."""

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np

from pcenhance.errors import DeviceError, InputError
from pcenhance.nn.cpu_device import CpuDevice
from pcenhance.nn.gpu import AutoDevice, failures_reported, has_driver, open_gpu
from pcenhance.nn.ops import Tensor

T = TypeVar("T")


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


def with_float_device(name: str, work: Callable[[str], T]) -> T:
    """Call `work` with torch's name for a device. A floating-point network needs torch anyway and
    gains much from a GPU, so `auto` tries one at once, and starts again on the CPU if it fails."""
    if name in ("auto", "cuda"):
        try:
            with failures_reported("cuda"):
                return work(open_gpu(1).name)
        except DeviceError:
            if name == "cuda":
                raise
    return work(open_device("cpu" if name == "auto" else name, 1).name)
