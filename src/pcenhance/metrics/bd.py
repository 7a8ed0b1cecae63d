"""Gaps between two rate-distortion curves. Bjøntegaard deltas use Akima interpolation."""

from collections.abc import Sequence

import numpy as np

from pcenhance.errors import InputError, PcenhanceError

Values = Sequence[float] | np.ndarray


def bd_rate(
    anchor_rates: Values, anchor_psnrs: Values, rates: Values, psnrs: Values
) -> float | None:
    """The mean change of rate at equal quality, in percent: negative is better.

    `None` if the curves share no range of PSNR.
    """
    anchor, test = _front(anchor_rates, anchor_psnrs), _front(rates, psnrs)
    change = _mean_gap(anchor[::-1], test[::-1])
    return None if change is None else 100 * (10**change - 1)


def bd_psnr(
    anchor_rates: Values, anchor_psnrs: Values, rates: Values, psnrs: Values
) -> float | None:
    """The mean change of quality at equal rate, in dB: positive is better.

    `None` if the curves share no range of rate.
    """
    return _mean_gap(_front(anchor_rates, anchor_psnrs), _front(rates, psnrs))


def least_margin(
    anchor_rates: Values, anchor_psnrs: Values, rates: Values, psnrs: Values
) -> float | None:
    """The least height of a point above the anchor's curve at the same rate, in dB.

    That curve is straight lines over log rate, the outer two continued. `None` if there is none.
    """
    anchor, test = _finite(anchor_rates, anchor_psnrs), _finite(rates, psnrs)
    x, y = anchor[:, np.unique(anchor[0], return_index=True)[1]]
    if len(x) < 2 or not test.size:
        return None
    line = (np.searchsorted(x, test[0]) - 1).clip(0, len(x) - 2)
    heights = y[line] + (np.diff(y) / np.diff(x))[line] * (test[0] - x[line])
    return float((test[1] - heights).min())


def _finite(rates: Values, psnrs: Values) -> np.ndarray:
    """(2, N) log rates and PSNRs, ascending in rate with the better of equals first."""
    if len(rates) != len(psnrs):
        raise InputError(f"a curve has {len(rates)} rates but {len(psnrs)} PSNRs")
    points = np.array([rates, psnrs], np.float64)
    points = points[:, np.isfinite(points).all(axis=0) & (points[0] > 0)]
    points[0] = np.log10(points[0])
    return points[:, np.lexsort((-points[1], points[0]))]


def _front(rates: Values, psnrs: Values) -> np.ndarray:
    """Those of the finite points that none beats, so that both rows strictly ascend."""
    points = _finite(rates, psnrs)
    best_before = np.maximum.accumulate(np.append(-np.inf, points[1]))[:-1]
    return points[:, points[1] > best_before]


def _mean_gap(anchor: np.ndarray, test: np.ndarray) -> float | None:
    """The mean of `test` less `anchor`, each (x, y), over the x that both cover."""
    if not (anchor.size and test.size):
        return None
    if max(anchor[0, 0], test[0, 0]) >= min(anchor[0, -1], test[0, -1]):
        return None
    try:
        import bjontegaard  # slow, since it loads matplotlib and SciPy
    except ImportError as error:
        raise PcenhanceError('BD figures need bjontegaard: pip install ".[report]"') from error
    options = {"method": "akima", "require_matching_points": False, "min_overlap": 0}
    return float(bjontegaard.bd_linear(*anchor, *test, **options))
