import numpy as np

from pcenhance import PointCloud
from pcenhance.grid.voxelising import INTEGERS, choose_grid, spacing


def sheet(step):
    u, v = np.indices((60, 60)).reshape(2, -1)
    return np.stack([u, v, 0 * u], axis=1) * step + 0.123456789


def test_integers_keep_their_grid():
    grid = choose_grid(PointCloud(np.float32([[0, 5, 1000], [7, 7, 7]])), None, lossless=False)
    assert (grid.lattice, grid.whole, grid.bounds) == (INTEGERS, True, (0, 1023))


def test_the_grid_follows_the_spacing_and_not_an_outlier_or_duplicates():
    xyz = sheet(0.03)
    grid = choose_grid(PointCloud(xyz), None, lossless=False)
    assert grid.lattice.scale == (0.01,) * 3
    spoiled = np.concatenate([xyz, xyz, [[1e9, 0, 0]]])
    assert choose_grid(PointCloud(spoiled), None, lossless=False) == grid


def test_decimal_text_is_its_own_lossless_grid():
    grid = choose_grid(PointCloud(sheet(0.0371).round(3)), None, lossless=True)
    assert grid.lattice.scale == (0.001,) * 3


def test_one_position_has_unit_spacing():
    assert spacing(np.full((5, 3), 0.5)).median == 1
