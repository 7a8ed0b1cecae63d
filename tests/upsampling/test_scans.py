"""Strays, thin things, scan lines and a depth camera's terraces."""

import numpy as np
import pytest
from pykdtree.kdtree import KDTree

from pcenhance import upsample


def rms(xyz, cloud):
    return np.sqrt(KDTree(cloud).query(xyz, sqr_dists=True)[0].mean())


def rays(degrees, azimuths):
    up, round_ = np.meshgrid(np.radians(degrees), np.radians(azimuths))
    flat = np.cos(up)
    return np.stack([flat * np.cos(round_), flat * np.sin(round_), np.sin(up)], -1).reshape(-1, 3)


@pytest.mark.parametrize("reach", [2, 30])
def test_strays_are_kept_and_draw_no_others(sphere, reach):
    strays = np.random.default_rng(0).uniform(-reach, reach, (60, 3))
    strays = strays[np.abs(np.linalg.norm(strays, axis=1) - 1) > 0.2]
    xyz = upsample(np.vstack([sphere(2048), strays]), 16).xyz
    off = xyz[np.abs(np.linalg.norm(xyz, axis=1) - 1) > 0.02]
    assert np.array_equal(off, strays)


@pytest.mark.parametrize(("step", "height"), [(0.5, 3), (3, 4), (6, 20)])
def test_a_wire_is_no_stray_and_stays_thin(sheet, step, height):
    wire = np.arange(0, 60, step)[:, None] * [1, 0, 0] + [0, 30, height]
    xyz = upsample(np.vstack([sheet(60), wire]), 8).xyz
    above = xyz[xyz[:, 2] > 1]
    assert len(above) > 1.3 * len(wire)
    assert np.hypot(above[:, 1] - 30, above[:, 2] - height).mean() < 0.2 * step


def test_a_railing_is_not_filled(sheet):
    bars = np.indices((60, 1, 5)).reshape(3, -1).T * [0.5, 0, 4] + [10, 30, 4]
    heights = upsample(np.vstack([sheet(60), bars]), 8).xyz[:, 2]
    assert (np.abs(heights[heights > 3] % 4 - 2) < 1.7).mean() < 0.01


@pytest.mark.parametrize("origin", [0, 500])
def test_a_floor_is_filled_between_its_rings_and_nowhere_else(origin):
    beams = rays(np.linspace(-25, -5, 16), np.arange(0, 360, 0.6))
    rings = beams * (-1.7 / beams[:, 2:])
    xyz = upsample(rings + origin, 4).xyz - origin
    floor = np.random.default_rng(0).uniform(-20, 20, (9000, 3)) * [1, 1, 0] - [0, 0, 1.7]
    floor = floor[np.abs(np.hypot(*floor.T[:2]) - 11.5) < 7.8]
    assert rms(floor, xyz) < 0.2 * rms(floor, rings)
    assert np.abs(np.hypot(*xyz.T[:2]) - 11.5).max() < 8.3
    assert np.abs(xyz[:, 2] + 1.7).max() < 0.03


def test_neither_a_depth_edge_nor_an_opening_is_filled():
    beams = rays(np.arange(-15, 16, 1.5), np.arange(-30, 30, 0.15))
    xyz = beams / beams[:, :1] * np.where(beams[:, 2:] < -0.15, 6, 10)  # a low wall before a high
    window = (np.abs(xyz[:, 1]) < 2) & (np.abs(xyz[:, 2] - 0.7) < 0.5)
    given = xyz[~window] + np.random.default_rng(0).normal(0, 0.002, (np.sum(~window), 3))
    x, y, z = (xyz := upsample(given, 8).xyz).T
    assert not (np.abs(x - 8) < 1.7).any()
    assert not ((np.abs(y) < 1.7) & (np.abs(z - 0.7) < 0.35)).any()
    wall = np.random.default_rng(1).uniform([10, -5, 1.6], [10, 5, 2.5], (500, 3))
    assert rms(wall, xyz) < 0.4 * rms(wall, given)


def test_a_depth_cameras_terraces_are_smoothed():
    u, v = (np.indices((90, 90)).reshape(2, -1) - 45) / 525
    depth = 1 / (np.rint((0.3 + 0.3 * u + 0.1 * v) / 0.003) * 0.003)
    given = np.stack([u * depth, v * depth, depth], axis=1)
    before, after = (np.std(xyz @ [0.3, 0.1, 0.3]) for xyz in (given, upsample(given, 2).xyz))
    assert after < 0.3 * before


def test_real_steps_stay():
    xyz = np.indices((200, 20, 1), float).reshape(3, -1).T
    xyz[:, 2] = 10 + xyz[:, 0] // 10 * 6
    assert np.quantile(np.abs((upsample(xyz, 2).xyz[:, 2] - 7) % 6 - 3), 0.9) < 0.3
