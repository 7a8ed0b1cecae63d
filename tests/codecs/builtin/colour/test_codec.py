import hashlib
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

from pcenhance.codecs.builtin import colour
from pcenhance.errors import StreamError
from pcenhance.grid import morton
from pcenhance.nn.devices import CpuDevice
from pcenhance.nn.exact import ExactOps
from pcenhance.nn.torch_device import TorchDevice

TOP = morton.EXTENT - 1


def grid(*sides):
    return np.indices(sides).reshape(3, -1).T


SHAPES = {
    "point": lambda rng: np.array([[3, 0, 1]]),
    "far corners": lambda rng: np.array([[0, 0, 0], [TOP, TOP, TOP]]),
    "line": lambda rng: grid(1, 700, 1),
    "plane": lambda rng: grid(45, 1, 37),
    "cube": lambda rng: grid(16, 16, 16),
    "thin": lambda rng: rng.integers(0, 40, (1500, 3)),
    "scattered": lambda rng: rng.integers(0, TOP + 1, (1500, 3)),
    "cube and strays": lambda rng: np.vstack([grid(9, 9, 9), rng.integers(0, TOP + 1, (300, 3))]),
}
PAINTS = {
    "noise": lambda rng, count: rng.integers(0, 256, (count, 3)),
    "extremes": lambda rng, count: 255 * rng.integers(0, 2, (count, 3)),
    "white": lambda rng, count: np.full((count, 3), 255),
}


def rms(a, b):
    return np.sqrt(np.mean((a.astype(float) - b) ** 2))


@pytest.mark.parametrize("paint", PAINTS)
@pytest.mark.parametrize("shape", SHAPES)
def test_round_trip(ops, shape, paint):
    rng = np.random.default_rng(1)
    voxels = morton.voxel_set(SHAPES[shape](rng))
    rgb = PAINTS[paint](rng, len(voxels)).astype(np.uint8)
    for qp, largest_error in (None, 0), (4, 1), (51, 130):
        data, promised = colour.encode(ops, voxels, rgb, qp)
        decoded = colour.decode(ops, data, voxels, qp)
        assert decoded.dtype == np.uint8
        np.testing.assert_array_equal(decoded, promised)
        assert rms(decoded, rgb) <= largest_error
        assert len(data) <= 12 + 4.2 * len(voxels)


def test_rate_falls_and_error_grows_with_qp(ops, ball):
    voxels, rgb = ball
    results = [colour.encode(ops, voxels, rgb, qp) for qp in (4, 16, 28, 40, 51)]
    for (finer, sharper), (coarser, duller) in pairwise(results):
        assert len(coarser) < len(finer) / 2
        assert rms(duller, rgb) > rms(sharper, rgb)
    data, decoded = results[2]
    assert 8 * len(data) / len(voxels) < 0.65
    assert rms(decoded, rgb) < 4.5


@pytest.mark.parametrize(("qp", "most_bytes"), [(28, 24), (51, 24), (None, 600)])
def test_one_colour_costs_next_to_nothing(ops, ball, qp, most_bytes):
    rgb = np.tile(np.uint8([200, 40, 90]), (len(ball[0]), 1))
    data, decoded = colour.encode(ops, ball[0], rgb, qp)
    assert len(data) <= most_bytes
    assert rms(decoded, rgb) < 2


def test_lossless_uses_neighbours_and_other_channels(ops, ball):
    voxels, rgb = ball
    assert 8 * len(colour.encode(ops, voxels, rgb, None)[0]) / len(voxels) < 7


@pytest.mark.parametrize(("qp", "digest"), [(28, "e5b2360d0f42"), (None, "13cb2a9aa13a")])
@pytest.mark.parametrize("device", [CpuDevice(1), CpuDevice(3), TorchDevice("cpu")])
def test_bytes_and_colours_are_the_same_everywhere(ops, ball, device, qp, digest):
    data, decoded = colour.encode(ExactOps(ops.model, device), *ball, qp)
    assert hashlib.sha256(data + decoded.tobytes()).hexdigest()[:12] == digest


@pytest.mark.parametrize("qp", [None, 4, 51])
def test_damaged_bytes_give_an_error_or_some_colours(ops, ball, qp):
    voxels, rgb = (array[:1500] for array in ball)
    data, _ = colour.encode(ops, voxels, rgb, qp)
    rng = np.random.default_rng(2)
    noise = [data[:keep] + rng.bytes(4000) for keep in (0, 4, 8, 12, 16, 20)]
    for damaged in b"", data[:-1], data[:4], bytes(400), b"\xff" * 400, *noise:
        try:
            decoded = colour.decode(ops, damaged, voxels, qp)
        except StreamError:
            continue
        assert (decoded.shape, decoded.dtype) == (rgb.shape, np.uint8)


@pytest.mark.parametrize("qp", [None, 28])
def test_inputs_may_be_strided_and_are_left_alone(ops, ball, qp):
    voxels, rgb = (array[:4000:2] for array in ball)
    before = voxels.copy(), rgb.copy()
    assert colour.encode(ops, voxels, rgb, qp)[0] == colour.encode(ops, *before, qp)[0]
    np.testing.assert_array_equal(rgb, before[1])


def test_the_codec_does_not_import_torch():
    code = "import sys, pcenhance.codecs.builtin.colour; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
