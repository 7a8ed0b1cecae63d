import numpy as np
import pytest

from pcenhance.grid.nearest import Nearest, squared_distances


def squares_between(xyz, others):
    return ((xyz[:, None] - others) ** 2).sum(axis=2)


@pytest.mark.parametrize("bits", [0, 2, 5, 12, 24, 28])
@pytest.mark.parametrize("count", [1, 17, 900])
def test_distances_are_exact_inside_and_outside_the_points(bits, count):
    rng = np.random.default_rng(bits)
    others = (rng.random((count, 3)) ** 5 * (1 << bits)).astype(np.int64) - 10**12
    others[count // 2 :] += 1 << bits
    xyz = rng.integers(-1 << bits, 3 << bits, (500, 3)) - 10**12
    xyz = np.concatenate([xyz, others, others + rng.integers(-2, 3, others.shape)])
    expected = squares_between(xyz, others).min(axis=1)
    assert np.array_equal(squared_distances(xyz, others), expected)


def test_ties_are_the_lowest_rows():
    rng = np.random.default_rng(0)
    others = rng.permutation(np.unique(rng.integers(0, 9, (500, 3)), axis=0)) * 2
    xyz = rng.integers(-3, 20, (2000, 3))
    for found, squares in zip(
        Nearest(others).ties(xyz, 3), squares_between(xyz, others), strict=True
    ):
        assert found.tolist() == [*np.flatnonzero(squares == squares.min()), -1, -1][:3]


def test_threads_and_slices_change_nothing():
    rng = np.random.default_rng(1)
    others, xyz = rng.integers(0, 99, (40, 3)), rng.integers(0, 99, (70_000, 3))
    expected = squares_between(xyz, others).min(axis=1)
    assert np.array_equal(squared_distances(xyz, others, threads=2), expected)
    assert not len(squared_distances(xyz[:0], others))
