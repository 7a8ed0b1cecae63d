import hashlib

import numpy as np
import pytest
import safetensors.numpy

import pcenhance
from pcenhance.errors import ModelError
from pcenhance.nn.torch_device import TorchDevice
from pcenhance.upsampling.network import SHIPPED, ExactPointOps, load_model, open_network
from pcenhance.upsampling.npm import draw_codes
from pcenhance.upsampling.patches import Patches
from pcenhance.upsampling.surface import Surface


def learned(xyz, ops=None):
    return Surface(ops or open_network(None, "cpu", 1), Patches.of(xyz))


def projected(surface, xyz):
    return surface.project(xyz, np.zeros(len(xyz), int))


def test_areas_add_up_to_the_surface_however_it_is_sampled():
    xyz = np.random.default_rng(0).normal(size=(1500, 3))
    xyz /= np.linalg.norm(xyz, axis=1, keepdims=True)
    areas = learned(xyz).areas
    assert areas.sum() == pytest.approx(4 * np.pi, rel=0.01)
    assert np.abs(areas @ xyz / areas.sum()).max() < 5e-4


def test_projection_lands_on_the_surface_with_its_normal(sphere):
    landed, normals, _ = projected(learned(sphere(600)), sphere(77) * 1.03)
    assert np.linalg.norm(landed, axis=1) == pytest.approx(1, abs=0.003)
    assert np.abs((normals * sphere(77)).sum(axis=1)).min() > 0.998


def test_projection_has_no_seams(sheet):
    xyz = sheet(12)
    xyz[:, 2] = np.sin(xyz[:, 0])
    path = np.linspace([2, 3, 0], [9, 8, 0], 4000)
    path[:, 2] = np.sin(path[:, 0]) + 0.1
    moves = projected(learned(xyz), path)[0] - path
    assert np.abs(np.diff(moves, axis=0)).max() < 0.02  # which rounding to integers accounts for


def test_the_network_turns_with_the_cloud(sheet):
    xyz = sheet(10) + np.random.default_rng(0).normal(0, 0.1, (100, 3))
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(3, 3)))[0]
    copies = np.arange(200) // 2, draw_codes(np.full(100, 2), np.ones(100), 2)
    expected = learned(xyz).copies(*copies) @ turn
    assert learned(xyz @ turn * 7).copies(*copies) / 7 == pytest.approx(expected, abs=0.02)


def test_torch_gives_the_same_bits(sphere):
    ops = ExactPointOps(load_model(), TorchDevice("cpu"))
    ours, theirs = (projected(learned(sphere(300), each), sphere(77)) for each in (None, ops))
    assert all(map(np.array_equal, ours, theirs))


def test_a_seed_gives_the_same_points_on_every_machine():
    """New weights or a new method change the digest. Another machine must not."""
    x, y = np.indices((40, 40)).reshape(2, -1)
    xyz = np.stack([7 * x + x * y % 3, 7 * y + x % 2, (x - 20) ** 2 // 4 + 30 * (y > 25)], axis=1)
    cloud = pcenhance.PointCloud(xyz.astype(float), (xyz % 256).astype(np.uint8))
    dense = pcenhance.upsample(cloud, 3, seed=5)
    digest = hashlib.sha256(dense.xyz.astype("<f8").tobytes() + dense.rgb.tobytes())
    assert digest.hexdigest()[:16] == "eafc271bee02181d"


def test_other_files_are_refused(tmp_path):
    for content, cause in (
        (b"not weights", "cannot read"),
        (SHIPPED.with_name("rows.safetensors").read_bytes(), "weights of an upsampler"),
        (safetensors.numpy.save({"npm.gain": np.zeros(3)}), "0.1.*train upsample DATA"),
    ):
        (tmp_path / "weights").write_bytes(content)
        with pytest.raises(ModelError, match=cause):
            load_model(tmp_path / "weights")
