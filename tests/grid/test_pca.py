import numpy as np
import pytest

from pcenhance.grid.pca import moments, principal_axes


def test_moments_are_weighted_and_stop_at_the_count():
    rng = np.random.default_rng(0)
    offsets, weights = rng.normal(size=(12, 3)) + 2, rng.random(12)
    first, scatter = moments(offsets, weights, 9)
    assert first == pytest.approx(weights[:9] @ offsets[:9])
    expected = np.cov(offsets[:9].T, aweights=weights[:9], ddof=0) * weights[:9].sum()
    assert np.array(scatter) == pytest.approx(expected)


@pytest.mark.parametrize("lengths", [(5, 2, 1), (3, 3, 0), (4, 0, 0), (1, 1, 1), (0, 0, 0)])
def test_axes_are_orthonormal_and_longest_first(lengths):
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(3, 3)))[0]
    scatter = turn @ np.diag(lengths) @ turn.T
    axes = np.array(principal_axes(tuple(map(tuple, scatter))))
    assert axes @ axes.T == pytest.approx(np.eye(3))
    assert axes @ scatter @ axes.T == pytest.approx(np.diag(lengths), abs=1e-6)
