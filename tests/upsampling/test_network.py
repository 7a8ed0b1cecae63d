import numpy as np
import pytest
import safetensors.numpy

from pcenhance.errors import ModelError
from pcenhance.upsampling.network import SHIPPED, LearnedSurface, SSPUFENet
from pcenhance.upsampling.npm import draw_codes
from pcenhance.upsampling.patches import Patches


def learned(xyz):
    return LearnedSurface(SSPUFENet.load(SHIPPED), Patches.of(xyz))


def test_areas_add_up_to_the_surface(sphere):
    assert learned(sphere(600)).areas.sum() == pytest.approx(4 * np.pi, rel=0.03)


def test_projection_lands_on_the_surface_with_its_normal(sphere):
    start = sphere(77) * 1.03
    moves, normals, _ = learned(sphere(600)).project(start)
    assert np.linalg.norm(start + moves.numpy(), axis=1) == pytest.approx(1, abs=0.003)
    assert np.abs((normals.numpy() * sphere(77)).sum(axis=1)).min() > 0.998


def test_projection_has_no_seams(sheet):
    xyz = sheet(12)
    xyz[:, 2] = np.sin(xyz[:, 0])
    path = np.linspace([2, 3, 0], [9, 8, 0], 4000)
    path[:, 2] = np.sin(path[:, 0]) + 0.1
    moves = learned(xyz).project(path)[0].numpy()
    assert np.abs(np.diff(moves, axis=0)).max() < 0.003


def test_the_network_turns_with_the_cloud(sheet):
    xyz = sheet(10) + np.random.default_rng(0).normal(0, 0.1, (100, 3))
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(3, 3)))[0]
    copies = draw_codes(np.full(100, 2), np.random.default_rng(2))
    offsets = learned(xyz).offsets(*copies).numpy()
    assert learned(xyz @ turn * 7).offsets(*copies).numpy() == pytest.approx(
        offsets @ turn, abs=1e-3
    )


def test_the_weights_file_is_small_and_round_trips():
    assert SSPUFENet.load(SHIPPED).to_bytes() == SHIPPED.read_bytes()
    assert SHIPPED.stat().st_size < 10**6


def test_other_files_are_refused(tmp_path):
    broken = SSPUFENet.load(SHIPPED)
    broken.npm.gain[0] = np.nan
    for content, cause in (
        (b"not weights", "cannot read"),
        (safetensors.numpy.save({"x": np.zeros(2)}), "weights of an upsampler"),
        (broken.to_bytes(), "NaN"),
    ):
        (tmp_path / "weights").write_bytes(content)
        with pytest.raises(ModelError, match=cause):
            SSPUFENet.load(tmp_path / "weights")
