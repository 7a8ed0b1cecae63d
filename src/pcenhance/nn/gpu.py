"""Whether to use a GPU. Every device gives the same bits, so a run may change over at any point."""

import ctypes
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from timeit import repeat

import numpy as np

from pcenhance.errors import DeviceError
from pcenhance.nn import reference
from pcenhance.nn.cpu_device import CpuDevice
from pcenhance.nn.ops import Tensor
from pcenhance.threads import available_cores

_START_SECONDS = 5.0  # about what importing torch and making a CUDA context take
_WORTHWHILE = 1.5  # times the speed of all cores
_TESTED_ROWS, _TIMED_ROWS = 256, 1 << 15


def has_driver() -> bool:
    """Without one, there is no need to spend seconds on importing torch."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def has_cuda() -> bool:
    if not has_driver() or not find_spec("torch"):
        return False
    import torch

    with warnings.catch_warnings(action="ignore"):  # of a driver that is too old
        return torch.cuda.is_available()


@contextmanager
def failures_reported(name: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # all that torch raises for a device, lack of memory too
        cause = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise DeviceError(f"the {name} device failed ({cause}): use --device cpu") from error


def open_gpu(threads: int) -> CpuDevice:
    """A GPU that has passed its self-test."""
    if has_driver() and not find_spec("torch"):
        raise DeviceError('a GPU needs torch: pip install ".[cuda]", or use --device cpu')
    if not has_cuda():
        raise DeviceError("no CUDA device is available: use --device cpu")
    from pcenhance.nn.torch_device import TorchDevice

    return tested(TorchDevice("cuda", threads))


def tested(device: CpuDevice) -> CpuDevice:
    x = reference.specimen(_TESTED_ROWS)
    found = np.empty(x.shape, np.int16)
    device.store(x, found)
    if not np.array_equal(found, reference.value(x)):
        raise DeviceError(f"the {device.name} device does not compute exactly: use --device cpu")
    return device


class AutoDevice(CpuDevice):
    """The CPU, until networks have taken as long there as starting a GPU would.

    A GPU then takes over if it passes its self-test and is faster, until it first fails.
    """

    def __init__(self, threads: int, opener: Callable[[int], CpuDevice] = open_gpu) -> None:
        super().__init__(threads)
        self._opener, self._untried = opener, threading.Lock()
        self._seconds = 0.0
        self._gpu: CpuDevice | None = None

    def store(self, x: Tensor, out: np.ndarray) -> None:
        if (gpu := self._gpu) is not None:
            try:
                return gpu.store(x, out)
            except DeviceError:  # which leaves `out` as it was
                self._use(None)
        began = time.perf_counter()
        super().store(x, out)
        self._seconds += (time.perf_counter() - began) / self.threads
        if self._seconds > _START_SECONDS and self._untried.acquire(blocking=False):
            with suppress(DeviceError, ImportError, OSError):  # the last two from a broken torch
                gpu = self._opener(self.threads)
                cores = max(self.threads, available_cores())  # other tiles may be on the rest
                if _WORTHWHILE * _seconds(gpu) < _seconds(CpuDevice(1)) / cores:
                    self._use(gpu)

    def _use(self, gpu: CpuDevice | None) -> None:
        model = gpu or CpuDevice
        self._gpu, self.name, self.most_rows = gpu, model.name, model.most_rows


def _seconds(device: CpuDevice) -> float:
    x = reference.specimen(_TIMED_ROWS, attention=False)  # which networks use little
    return min(repeat(partial(device.store, x, np.empty(x.shape, np.int16)), number=1, repeat=3))
