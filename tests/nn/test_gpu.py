"""What keeps a GPU safe, tried through torch on the CPU."""

from contextlib import contextmanager

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from pcenhance.errors import DeviceError
from pcenhance.nn import devices, gpu, reference
from pcenhance.nn.cpu_device import CpuDevice
from pcenhance.nn.torch_device import TorchDevice

SPECIMEN = reference.specimen(128)
EXPECTED = reference.value(SPECIMEN)


def is_exact(device):
    found = np.empty(SPECIMEN.shape, np.int16)
    device.store(SPECIMEN, found)
    return np.array_equal(found, EXPECTED)


class Products(TorchFunctionMode):
    """Passes each float32 input of a matrix product through a function."""

    def __init__(self, change):
        super().__init__()
        self.change, self.types = change, set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if "matmul" in function.__name__:
            self.types.add(args[0].dtype)
            args = [self.change(x) if x.dtype == torch.float32 else x for x in args]
        return function(*args, **kwargs or {})


def keeping(bits):
    def rounded(x):
        mantissa, exponent = torch.frexp(x)
        return torch.ldexp((mantissa * 2**bits).round(), exponent - bits)

    return Products(rounded)


def out_of_memory(_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB.\nSee the manual")


def test_tf32_rounds_nothing():
    with keeping(11) as mode:
        assert is_exact(TorchDevice("cpu"))
    assert mode.types == {torch.float32}


def test_the_specimen_would_show_attention_that_is_inexact_under_tf32(monkeypatch):
    monkeypatch.setattr("pcenhance.nn.torch_device._HALF_BITS", 0)
    with keeping(11), pytest.raises(DeviceError, match="does not compute exactly"):
        gpu.tested(TorchDevice("cpu"))


def test_bfloat16_products_are_avoided():
    with keeping(8) as mode:
        assert is_exact(TorchDevice("cpu"))
    assert torch.float64 in mode.types


@contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "setting",
    [
        lambda: torch.autocast("cpu", dtype=torch.bfloat16),
        lambda: torch.device("meta"),
        lambda: default_dtype(torch.float16),
        lambda: default_dtype(torch.float64),
    ],
)
def test_a_host_programs_settings_change_nothing(setting):
    with setting():
        assert is_exact(TorchDevice("cpu"))


def test_a_failure_is_one_line():
    with Products(out_of_memory), pytest.raises(DeviceError) as raised:
        is_exact(TorchDevice("cpu"))
    assert str(raised.value) == "the cpu device failed (CUDA out of memory): use --device cpu"


@pytest.fixture
def auto(monkeypatch):
    """Makes an `auto` that is due to try a GPU, which is so many times as fast as one core."""

    def make(speed):
        def opener(threads):
            device = gpu.tested(TorchDevice("cpu", threads))
            device.most_rows = 12345 * 256  # which shows when it is in use
            return device

        monkeypatch.setattr(gpu, "_START_SECONDS", 0)
        monkeypatch.setattr(gpu, "available_cores", lambda: 4)
        monkeypatch.setattr(gpu, "_seconds", lambda d: 1 if type(d) is CpuDevice else 1 / speed)
        return gpu.AutoDevice(1, opener)

    return make


def is_on_gpu(device):
    assert is_exact(device)
    return device.most_rows != CpuDevice.most_rows


def test_auto_takes_only_a_gpu_that_beats_all_cores(auto):
    assert is_on_gpu(auto(10))
    assert not is_on_gpu(auto(3))


def test_auto_leaves_the_gpu_alone_for_a_short_job():
    assert not is_on_gpu(gpu.AutoDevice(1, lambda threads: pytest.fail("it was opened")))


@pytest.mark.parametrize("fault", [out_of_memory, lambda x: x + (x.dim() > 2)])
def test_auto_passes_over_a_gpu_that_fails_its_self_test(auto, fault):
    with Products(fault):
        assert not is_on_gpu(auto(10))


def test_auto_goes_on_with_the_cpu_when_the_gpu_fails(auto):
    assert is_on_gpu(device := auto(10))
    with Products(out_of_memory):
        assert not is_on_gpu(device)
    assert not is_on_gpu(device)


def test_timing_runs_the_device():
    assert gpu._seconds(CpuDevice(1)) > 0


def test_a_driver_without_torch_asks_for_the_extra_and_leaves_auto_on_the_cpu(monkeypatch):
    monkeypatch.setattr(gpu, "has_driver", lambda: True)
    monkeypatch.setattr(gpu, "find_spec", lambda name: None)
    monkeypatch.setattr(gpu, "_START_SECONDS", 0)
    with pytest.raises(DeviceError, match=r"\[cuda\]"):
        devices.open_device("cuda", 1)
    assert not gpu.has_cuda() and not is_on_gpu(gpu.AutoDevice(1))
