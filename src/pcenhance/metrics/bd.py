"""Bjøntegaard deltas between two rate-distortion curves, with Akima interpolation."""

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


def _front(rates: Values, psnrs: Values) -> np.ndarray:
    """(2, N) log rates and PSNRs, both strictly ascending: the finite points that none beats."""
    if len(rates) != len(psnrs):
        raise InputError(f"a curve has {len(rates)} rates but {len(psnrs)} PSNRs")
    points = np.array([rates, psnrs], np.float64)
    points = points[:, np.isfinite(points).all(axis=0) & (points[0] > 0)]
    points[0] = np.log10(points[0])
    points = points[:, np.lexsort((-points[1], points[0]))]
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
        raise PcenhanceError("BD figures need: pip install 'pcenhance[report]'") from error
    options = {"method": "akima", "require_matching_points": False, "min_overlap": 0}
    return float(bjontegaard.bd_linear(*anchor, *test, **options))
