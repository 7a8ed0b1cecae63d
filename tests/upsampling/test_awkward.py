"""Clouds that are no plain surface in one unit."""

import laspy
import numpy as np
import pytest
from pykdtree.kdtree import KDTree

import pcenhance
from pcenhance import PointCloud


def upsampled(cloud):
    return pcenhance.upsample(cloud, 4, device="cpu", threads=1)


def hills(xyz, height):
    return height * np.sin(xyz[:, 0] / 4) * np.cos(xyz[:, 1] / 5)


@pytest.mark.parametrize(
    ("units", "origin"), [((7.9e4, 1.1e5, 1), (11, 45, 0)), ((1, 1, 1e-3), (5e5, 4e6, 0))]
)
def test_axes_in_different_units_do_as_well_as_in_one(sheet, units, origin):
    ground = sheet(30)
    ground[:, 2] = hills(ground, 2)

    def error(xyz):
        assert KDTree(ground).query(xyz)[0].max() < 1.5
        return np.sqrt(np.mean((xyz[:, 2] - hills(xyz, 2)) ** 2))

    mixed = (upsampled(ground / units + origin).xyz - origin) * units
    assert error(mixed) < 2 * error(upsampled(ground).xyz)


def test_a_low_relief_is_not_drowned():
    grid = np.indices((30, 30, 1), float).reshape(3, -1).T
    grid[:, 2] = hills(grid, 0.1)
    xyz = upsampled(grid * 30).xyz / 30
    assert np.abs(xyz[:, 2] - hills(xyz, 0.1)).max() < 0.02  # a tenth of its range


def test_a_plane_stays_one(sheet):
    assert (upsampled(sheet(10) + np.array([0, 0, 7.3])).xyz[:, 2] == 7.3).all()


def test_a_far_point_is_kept_and_draws_no_others(sphere):
    xyz = np.append(sphere(300), [[900, 0, 0]], axis=0)
    dense = upsampled(PointCloud(xyz, properties={"class": np.uint8([1] * 300 + [7])}))
    assert len(dense) == 1204
    assert (dense.xyz[-1].tolist(), dense.properties["class"][-1]) == ([900, 0, 0], 7)
    assert np.allclose(np.linalg.norm(dense.xyz[:-1], axis=1), 1, atol=0.02)


def test_declared_no_data_is_never_blended(sheet, tmp_path):
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.add_extra_dim(laspy.ExtraBytesParams("height", "f4", no_data=[-9999]))
    las, xyz = laspy.LasData(header), sheet(20)
    las.xyz, las.height = xyz, np.where(np.arange(400) % 7, 5 + xyz[:, 0] / 20, -9999)
    las.write(tmp_path / "a.las")
    heights = upsampled(pcenhance.read(tmp_path / "a.las")).properties["height"]
    assert 0.1 < (heights == -9999).mean() < 0.2
    assert heights[heights != -9999].min() > 4.9


def test_a_stray_colour_is_not_blended(sheet):
    rgb = np.random.default_rng(0).integers(0, 1024, (400, 3), np.uint16)
    rgb[210] = 65535
    red = upsampled(PointCloud(sheet(20), rgb)).rgb[:, 0]
    assert set(red[red > 1023]) == {65535}
