import numpy as np
import pytest

from pcenhance import PointCloud
from pcenhance.grid.axes import Axes
from pcenhance.grid.choosing import choose_grid
from pcenhance.grid.spacing import spacing
from pcenhance.grid.voxelising import Grid


def sheet(step):
    u, v = np.indices((60, 60)).reshape(2, -1)
    return np.stack([u, v, 0 * u], axis=1) * step + 0.123456789


def hills(count=4000):
    x, y = np.random.default_rng(0).random((2, count)) * 800
    return np.stack([x, y, 20 * np.sin(x / 90) * np.cos(y / 70)], axis=1)


def test_integers_keep_their_grid_whatever_one_far_point_does():
    xyz = np.random.default_rng(0).integers(0, 100_000, (3000, 3))
    assert choose_grid(PointCloud(xyz)) == Grid()
    assert choose_grid(PointCloud(np.concatenate([xyz, [[10**9, 0, 0]]]))) == Grid()


def test_the_grid_follows_the_spacing_and_not_an_outlier_or_duplicates():
    xyz = sheet(0.03)
    grid = choose_grid(PointCloud(xyz))
    assert grid.lattice.scale == (0.01,) * 3
    assert choose_grid(PointCloud(np.concatenate([xyz, xyz, [[1e9, 0, 0]]]))) == grid


@pytest.mark.parametrize(
    ("units", "short"),
    [((1, 1, 1), ()), ((1e-5, 1e-5, 1), (0, 1)), ((0.01, 0.01, 1), (0, 1)), ((1000, 1, 1), (1, 2))],
)
def test_axes_in_a_larger_unit_are_found(units, short):
    assert Axes.of(PointCloud(hills() * units)).short == short


def test_a_standing_figure_is_in_one_unit(cloud):
    assert Axes.of(PointCloud(cloud.xyz[:, [0, 2, 1]] * (0.01, 0.01, 0.02))).short == ()


def test_one_position_has_unit_spacing():
    assert spacing(np.full((5, 3), 0.5)).median == 1
