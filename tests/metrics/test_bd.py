import math

import numpy as np
import pytest

from pcenhance.errors import InputError
from pcenhance.metrics.bd import bd_psnr, bd_rate, least_margin

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

RATES = np.array([1.0, 2, 4, 8, 16])
PSNRS = np.array([30.0, 33, 36, 39, 42])


def test_half_the_rate():
    assert bd_rate(RATES, PSNRS, RATES / 2, PSNRS) == pytest.approx(-50)
    assert bd_psnr(RATES, PSNRS, RATES / 2, PSNRS) == pytest.approx(3)


def test_order_and_beaten_or_lossless_points_do_not_count():
    rates, psnrs = [4, 1, 2, 2, 3, 9, 0.5], [39, 33, 35, 36, 36, math.inf, 30]
    assert bd_rate(RATES[::-1], PSNRS[::-1], rates, psnrs) == pytest.approx(-50)
    assert bd_psnr(RATES[::-1], PSNRS[::-1], rates, psnrs) == pytest.approx(3)


def test_two_points_with_a_small_overlap():
    assert bd_rate(RATES, PSNRS, [1, 2], [41.7, 44.7]) == pytest.approx(100 * (2**-3.9 - 1))


def test_no_overlap():
    assert bd_rate(RATES, PSNRS, RATES, PSNRS + 12) is None
    assert bd_psnr(RATES, PSNRS, RATES, PSNRS + 12) == pytest.approx(12)
    assert bd_psnr(RATES, PSNRS, RATES * 100, PSNRS) is None
    assert bd_rate(RATES, PSNRS, [3], [35]) is None
    assert bd_rate(RATES, PSNRS, [], []) is None


def test_the_least_margin_is_taken_at_equal_rate_even_beyond_the_curve():
    assert least_margin(RATES, PSNRS, [8**0.5, 4], [34.3, 37]) == pytest.approx(-0.2)
    assert least_margin(RATES, PSNRS, [0.5, 32], [28, 45.5]) == pytest.approx(0.5)
    assert least_margin(RATES, PSNRS, RATES, PSNRS) == pytest.approx(0)
    assert least_margin([1, 1], [30, 31], RATES, PSNRS) is None
    assert least_margin(RATES, PSNRS, [2], [math.inf]) is None


def test_unequal_lengths_are_refused():
    with pytest.raises(InputError, match="5 rates but 4"):
        bd_rate(RATES, PSNRS[1:], RATES, PSNRS)
