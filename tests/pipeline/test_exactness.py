"""The same bytes, whatever the order of the rows, the threads, the processor or the device."""

import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
import torch

import pcenhance
from pcenhance import PointCloud, Toolkit, decode, encode
from pcenhance.nn.torch_device import TorchDevice

SETTINGS = [{"rate": "r02"}, {"rate": "r04"}, {"quality": 7}, {"lossless": True}]


def outcome(cloud, toolkit, **settings):
    data = encode(cloud, toolkit=toolkit, **settings)
    decoded = decode(data, toolkit=toolkit)
    return data, decoded.xyz.tobytes(), decoded.rgb.tobytes()


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_threads_change_nothing(cloud, codec, settings):
    one, two = (outcome(cloud, Toolkit(threads=n), codec=codec, **settings) for n in (1, 2))
    assert one == two


@pytest.mark.parametrize(
    ("settings", "unit"), [*product(SETTINGS[:3], [1, 0.37]), (SETTINGS[3], 1)], ids=str
)
def test_shuffling_changes_nothing(cloud, codec, settings, unit):
    rng = np.random.default_rng(0)
    rows = np.append(np.arange(6000), rng.integers(0, 6000, 500))
    rgb, labels = cloud.rgb[rng.permutation(rows)], {"label": rng.integers(0, 9, len(rows))}
    # With a label, a lossless stream keeps the order.
    repeated = PointCloud(cloud.xyz[rows] * unit, rgb, {} if "lossless" in settings else labels)
    shuffled = repeated.take(rng.permutation(len(rows)))
    assert encode(shuffled, codec=codec, **settings) == encode(repeated, codec=codec, **settings)


def test_calls_from_many_threads_agree(cloud, codec):
    toolkit = Toolkit()
    with ThreadPoolExecutor(3) as pool:
        results = set(pool.map(lambda _: outcome(cloud, toolkit, codec=codec), range(3)))
    assert results == {outcome(cloud, toolkit, codec=codec)}


def test_old_instruction_sets_change_nothing(cloud, codec, toolkit, tmp_path):
    old = {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE"}
    if platform.machine() == "x86_64":
        old |= {"OPENBLAS_CORETYPE": "Nehalem", "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4"}
    pcenhance.write(tmp_path / "in.ply", cloud)
    for arguments in (
        ["encode", "in.ply", "s.bin", "--codec", codec],
        ["decode", "s.bin", "out.ply"],
    ):
        command = [sys.executable, "-m", "pcenhance", *arguments]
        subprocess.run(command, check=True, cwd=tmp_path, env=os.environ | old)
    decoded = pcenhance.read(tmp_path / "out.ply")
    found = (tmp_path / "s.bin").read_bytes(), decoded.xyz.tobytes(), decoded.rgb.tobytes()
    assert found == outcome(cloud, toolkit, codec=codec)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_torch_gives_numpys_bytes(cloud, toolkit, settings):
    other = Toolkit()
    other.device = TorchDevice("cpu")
    assert outcome(cloud, other, **settings) == outcome(cloud, toolkit, **settings)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_cuda_gives_the_cpus_bytes(cloud, toolkit, codec, settings):
    on_gpu = outcome(cloud, Toolkit(device="cuda"), codec=codec, **settings)
    assert on_gpu == outcome(cloud, toolkit, codec=codec, **settings)
