import os
import subprocess
import sys

import llvmlite.binding as llvm
import numpy as np
import pytest
import torch

from pcenhance.grid import morton
from pcenhance.grid.levels import Level
from pcenhance.nn import reference
from pcenhance.nn.devices import CpuDevice
from pcenhance.nn.exact import ExactOps
from pcenhance.nn.ops import LIMIT, ONE
from pcenhance.nn.tables import make_tables
from pcenhance.nn.torch_device import TorchDevice
from pcenhance.nn.trainable import TrainableOps
from pcenhance.nn.unet import Stage, unet
from pcenhance.nn.weights import Layer, Model
from pcenhance.pipeline.toolkit import KINDS

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture(params=["cpu", "torch", pytest.param("cuda", marks=needs_cuda)])
def device(request):
    if request.param == "cpu":
        return CpuDevice(2)
    return TorchDevice("cpu" if request.param == "torch" else "cuda")


class ReferenceDevice(CpuDevice):
    def store(self, x, out):
        out[:] = reference.value(x)


def ops_of(device, **layers):
    return ExactOps(Model("test", {}, layers, make_tables()), device)


def run(ops, function):
    return ops.output(function())


@pytest.mark.parametrize("kind", KINDS)
def test_every_shipped_layer_matches_int64(kind, device, toolkit):
    ops, rng = ExactOps(toolkit.network(kind).model, device), np.random.default_rng(0)
    for name, layer in ops.model.layers.items():
        worst = np.sign(layer.weight.T[:8]).astype(np.int64) * LIMIT
        x = np.concatenate([worst, rng.integers(-150, 150, (16, len(layer.weight)))])
        assert np.array_equal(reference.run_layer(ops, name, x), reference.linear(layer, x)), name


def test_halves_round_to_even_and_sums_clamp(device):
    halve = Layer(np.int8([[1]]), np.int32([0]), np.uint8([1]))
    ops, x = ops_of(device, halve=halve), np.array([[1], [3], [5], [-1], [-3], [1000]])

    def layer(**options):
        return run(ops, lambda: ops.linear("halve", ops.input(x), 1, **options)).ravel().tolist()

    assert layer() == [0, 2, 2, 0, -2, 500]
    assert layer(relu=True) == [0, 2, 2, 0, 0, 500]
    assert layer(add=ops.input(x)) == [1, 5, 7, -1, -5, LIMIT]


def test_sparse_convolution_matches_dense(device):
    rng = np.random.default_rng(1)
    level = Level(morton.voxel_set(rng.integers(0, 9, (300, 3))))
    x = rng.integers(-LIMIT, LIMIT, (len(level), 4))
    layer = Layer.rounded(rng.normal(0, 0.1, (27 * 4, 5)), rng.normal(size=5))
    ops = ops_of(device, conv=layer)
    found = run(ops, lambda: ops.conv("conv", ops.input(x), level.neighbours, 5))

    where = tuple(morton.to_xyz(level.keys).T)
    dense = np.zeros((9, 9, 9, 4))
    dense[where] = x
    kernel = torch.tensor(layer.weight.reshape(3, 3, 3, 4, 5)).permute(4, 3, 0, 1, 2).double()
    sums = torch.conv3d(torch.tensor(dense).permute(3, 0, 1, 2), kernel, padding=1)
    sums = sums.permute(1, 2, 3, 0).numpy()[where].astype(np.int64) + layer.bias
    expected = reference.divide_to_even(sums, 1 << layer.shift.astype(np.int64)).clip(0, LIMIT)
    assert np.array_equal(found, expected)


@pytest.mark.parametrize("reach", [60, LIMIT])
def test_attention_matches_int64(device, reach):
    qkv = np.random.default_rng(2).integers(-reach, reach + 1, (16, 3 * 32))
    qkv[0, :64] = reach  # the largest score there can be
    ops, table = ops_of(device), make_tables()["softmax"].astype(np.int64)
    found = run(ops, lambda: ops.attend(ops.input(qkv), 8))
    for start in (0, 8):
        for head in (0, 16):
            q, k, v = (qkv[start : start + 8, part + head :][:, :16] for part in (0, 32, 64))
            scores = q @ k.T
            shares = table[((scores.max(1, keepdims=True) - scores) >> 9).clip(0, len(table) - 1)]
            shares = (shares << 14) // shares.sum(1, keepdims=True)
            expected = reference.divide_to_even(shares @ v, 1 << 14)
            assert np.array_equal(found[start : start + 8, head : head + 16], expected)


def test_a_whole_network_is_close_to_its_float_self_and_equal_on_every_device(device):
    rng = np.random.default_rng(3)
    level = Level(morton.voxel_set(rng.integers(0, 24, (2500, 3))))
    features = rng.integers(-ONE, ONE, (len(level), 10))

    def network(ops):
        stages = [Stage(16, 8, 1, 1), Stage(32, 8, 2, 2, patch=16)]
        return unet(ops, "net", stages, level, [lambda rows: features[rows]])

    torch.manual_seed(0)
    trainable = TrainableOps(torch.device("cpu"))
    floats = network(trainable).detach().numpy() * ONE
    ops, plain = (
        ops_of(device, **trainable.export()),
        ops_of(ReferenceDevice(1), **trainable.export()),
    )
    exact = ops.output(network(ops))
    assert np.array_equal(exact, plain.output(network(plain)))
    assert (exact - floats).std() < 0.05 * floats.std()


@pytest.mark.parametrize(
    ("width", "taps"), [(1, 27), (2, 9), (7, 1), (24, 27), (64, 3), (65, 8), (130, 8)]
)
def test_any_shape_of_layers_matches_int64(device, width, taps):
    rng, rows = np.random.default_rng(width), 97 + width
    sizes = {"a": (taps * width, width), "b": (2 * width, 4 * width), "c": (2 * width, 3)}
    sizes |= {"d": (width, width)}
    layers = {
        name: Layer.rounded(rng.normal(0, size[0] ** -0.5, size), rng.normal(size=size[1]))
        for name, size in sizes.items()
    }
    ops = ops_of(device, **layers)
    x = ops.input(rng.integers(-LIMIT, LIMIT + 1, (rows, width)))
    a = ops.linear("a", ops.gather(x, rng.integers(-1, rows, (rows, taps))), width, add=x)
    b = ops.linear("b", ops.concat([a, x]), 4 * width, relu=True).reshape(-1, 2 * width)
    for y in a, b, ops.concat([ops.linear("c", b, 3).reshape(-1, 6), a]):
        assert np.array_equal(ops.output(y), reference.value(y))
    expected = reference.linear(layers["d"], x, x)
    assert np.array_equal(ops.update(x, lambda r: ops.linear("d", x[r], width, add=x[r])), expected)


CHECK_OF_A_CPU = """
import numpy as np
from pcenhance.nn import cpu_device, gpu, programs, reference, simd
from pcenhance.nn.pending import Linear
from pcenhance.nn.weights import Layer

gpu.tested(cpu_device.CpuDevice(1))
rng = np.random.default_rng(0)
for width in (1, 8, 24, 48, 65):
    layer = Layer.rounded(rng.normal(0, 0.1, (200, width)), rng.normal(size=width))
    x = (np.sign(layer.weight.T) * np.int16(1023)) >> np.arange(width, dtype=np.int16)[:, None] % 6
    y = Linear((width, width), layer, np.ascontiguousarray(x), None, -1023)
    assert np.array_equal(programs.value(y), reference.value(y))
print(simd.LANES)
"""


@pytest.mark.parametrize(
    ("name", "feature", "lanes"),
    [("generic", None, 8), ("haswell", "avx2", 8), ("skylake-avx512", "avx512bw", 16)],
)
def test_the_kernels_match_int64_when_compiled_for_other_cpus(name, feature, lanes):
    if feature and not llvm.get_host_cpu_features().get(feature):
        pytest.skip(f"this CPU has no {feature}")
    env = os.environ | {
        "NUMBA_CPU_NAME": name,
        "NUMBA_CPU_FEATURES": f"+{feature}" if feature else "",
    }
    assert int(subprocess.check_output([sys.executable, "-c", CHECK_OF_A_CPU], env=env)) == lanes
