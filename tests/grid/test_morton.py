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
