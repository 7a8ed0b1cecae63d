import numpy as np
import pytest

from pcenhance.grid import morton
from pcenhance.grid.curves import curve_order
from pcenhance.grid.levels import cube


def test_keys_interleave_with_x_highest():
    assert morton.to_keys(np.array([[1, 0, 0], [0, 1, 0], [0, 0, 3]])).tolist() == [4, 2, 9]


def test_keys_round_trip_at_full_width():
    xyz = np.random.default_rng(0).integers(0, morton.EXTENT, (1000, 3))
    assert np.array_equal(morton.to_xyz(morton.to_keys(xyz)), xyz)


def test_find_gives_rows_or_minus_one():
    assert morton.find(np.array([2, 5, 9]), np.array([1, 2, 6, 9, 10])).tolist() == [
        -1,
        0,
        -1,
        2,
        -1,
    ]


@pytest.mark.parametrize("curve", [1, 3])
def test_hilbert_curves_move_one_voxel_at_a_time(curve):
    keys = morton.voxel_set(cube(0, 15))
    steps = np.diff(morton.to_xyz(keys[curve_order(keys, curve)]), axis=0)
    assert (np.abs(steps).sum(axis=1) == 1).all()


@pytest.mark.parametrize("low, high", [(0, 50), (0, 1 << 62), (-50, 50)])
def test_sorting_gives_each_keys_row(low, high):
    keys = np.random.default_rng(0).integers(low, high, 1000)
    for given in keys, np.sort(keys), keys[:0]:
        ordered, rows = morton.sort(given)
        assert np.array_equal(ordered, np.sort(given)) and np.array_equal(given[rows], ordered)
        assert np.array_equal(np.sort(rows), np.arange(len(given)))


@pytest.mark.parametrize("count", [1, 256, 1000])
def test_corners_are_the_extremes(count):
    xyz = np.random.default_rng(0).normal(size=(count, 3))
    for given in xyz, xyz[:, ::-1]:
        assert np.array_equal(morton.low_corner(given), given.min(axis=0))
        assert np.array_equal(morton.high_corner(given), given.max(axis=0))
