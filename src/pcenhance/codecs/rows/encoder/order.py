"""Putting a survey's rows back in the order of time, where a program has shuffled or tiled them."""

from collections.abc import Sequence

import numpy as np

from pcenhance.codecs.rows.encoder.samples import sampled_rows

_FEW_TURNS = 0.01
"""If time runs backwards at a smaller share of rows than this, the order is good as it is."""
_CLOCK_BITS = 12
"""About what a row loses when time runs backwards, and the beam cannot be followed."""


def choose_order(
    times: np.ndarray, numbers: np.ndarray | None, axes: Sequence[np.ndarray]
) -> np.ndarray | None:
    """The rows by time and return number, if that saves more than their places cost."""
    rows = 2 + sampled_rows(len(times) - 2, 4096)
    backwards = np.mean(times[rows] < times[rows - 1])
    if backwards < _FEW_TURNS:
        return None
    order = np.argsort(times, kind="stable") if numbers is None else np.lexsort((numbers, times))

    def bits(series: np.ndarray, rows: Sequence[np.ndarray], bends: bool = True) -> float:
        own, last, older = (series[each].astype(np.float64) for each in rows)
        steps = np.frexp(own - last)[1].mean()
        return min(steps, np.frexp(own - 2 * last + older)[1].mean()) if bends else steps

    kept = rows, rows - 1, rows - 2
    moved = [order[each] for each in kept]
    saved = sum(bits(series, kept) - bits(series, moved) for series in (times, *axes))
    saved += 1 + _CLOCK_BITS * min(backwards, 0.25)
    return order if saved > bits(order, kept, bends=False) else None
