"""Where exact networks run. The CPU needs NumPy alone, which saves importing torch."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from pcenhance.errors import InputError
from pcenhance.jit import kernel
from pcenhance.nn.ops import LIMIT, Tensor
from pcenhance.parallel import each_slice


class Device(Protocol):
    name: str
    xp: Any
    """The array library: numpy or torch."""
    slice_rows: int
    """A multiple of 256, so that no patch of attention is cut."""

    def put(self, array: np.ndarray) -> Tensor: ...

    def get(self, x: Tensor) -> np.ndarray: ...

    def empty(self, rows: int, width: int) -> Tensor: ...

    def each(self, start: int, stop: int, work: Callable[[slice], object]) -> None:
        """Call `work` on slices of some rows, perhaps in parallel. Products are exact inside it."""

    def gather(self, x: Tensor, table: np.ndarray) -> Tensor:
        """See `Ops.gather`."""

    def settle(self, y: Tensor, bias: Tensor, add: Tensor | None, low: int) -> Tensor:
        """`clamp(round(y + bias) + add, low, LIMIT)`, in place."""


def open_device(name: str, threads: int) -> Device:
    """The device called `auto`, `cpu` or `cuda`."""
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"unknown device {name!r}: use auto, cpu or cuda")
    if name != "cpu" and has_cuda():
        from pcenhance.nn.torch_device import TorchDevice

        return TorchDevice("cuda")
    if name == "cuda":
        raise InputError("no CUDA device is available: use --device cpu")
    return CpuDevice(threads)


def has_cuda() -> bool:
    try:  # without a driver there is no need to spend a second on importing torch
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


class CpuDevice:
    name = "cpu"
    xp: Any = np
    slice_rows = 512  # a slice's tensors stay in the L2 cache

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def put(self, array: np.ndarray) -> np.ndarray:
        return array

    def get(self, x: np.ndarray) -> np.ndarray:
        return x

    def empty(self, rows: int, width: int) -> np.ndarray:
        return np.empty((rows, width), np.float32)

    def each(self, start: int, stop: int, work: Callable[[slice], object]) -> None:
        each_slice(range(start, stop, self.slice_rows), self.threads, work)

    def gather(self, x: np.ndarray, table: np.ndarray) -> np.ndarray:
        result = np.empty((*table.shape, x.shape[1]), np.float32)
        _gather(np.ascontiguousarray(x), table.ravel(), result.reshape(-1, x.shape[1]))
        return result.reshape(len(table), -1)

    def settle(
        self, y: np.ndarray, bias: np.ndarray, add: np.ndarray | None, low: int
    ) -> np.ndarray:
        _settle(y, bias, y[:0] if add is None else np.ascontiguousarray(add), low)
        return y


@kernel
def _gather(x: np.ndarray, rows: np.ndarray, result: np.ndarray) -> None:
    for row in range(len(rows)):
        # Multiplying row 0 by zero is quicker than a branch that cannot be predicted.
        source, present = max(rows[row], 0), np.float32(rows[row] >= 0)
        for channel in range(x.shape[1]):
            result[row, channel] = x[source, channel] * present


@kernel
def _settle(y: np.ndarray, bias: np.ndarray, add: np.ndarray, low: int) -> None:
    bottom, top = np.float32(low), np.float32(LIMIT)
    for row in range(len(y)):
        for channel in range(y.shape[1]):
            value = np.rint(y[row, channel] + bias[channel])
            if len(add):
                value += add[row, channel]
            y[row, channel] = min(max(value, bottom), top)
