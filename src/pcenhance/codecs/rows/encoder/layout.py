"""Finding how the rows lie in space, so that the search meets their neighbours."""

from dataclasses import replace

import numpy as np

from pcenhance.codecs.rows.encoder.samples import sampled_rows
from pcenhance.codecs.rows.lanes import WIDTH
from pcenhance.codecs.rows.neighbours import Layout
from pcenhance.codecs.rows.pulses import LAST
from pcenhance.codecs.rows.scene import searched

_LONGEST_STRIDE = 256
_TRIAL_ROWS = 4096


def choose_layout(points: np.ndarray, width: int) -> Layout:
    """`points` is (3, rows): z, x and y."""
    count = points.shape[1]
    start = max(count - _TRIAL_ROWS, 0) // 2
    trial = points[:, start : start + _TRIAL_ROWS].astype(np.float64).clip(-1e25, 1e25)
    moves = np.abs(np.diff(trial))
    lengths = np.sort((moves[1] + moves[2])[moves[1] + moves[2] > 0])
    if len(lengths) < 2 * WIDTH:
        return Layout(stride=width, image=width > 0)
    layout = Layout(
        _round(lengths[len(lengths) // 2]),
        stride=width or _stride(trial),
        image=width > 0,
        swapped=bool(np.count_nonzero(moves[2] > moves[1]) > np.count_nonzero(moves[2] < moves[1])),
    )
    flags = np.full(trial.shape[1], LAST, np.uint8)

    def cost(layout: Layout) -> int:
        """Grows with the logarithms of the distances to the nearest old rows."""
        apart = trial - trial[:, searched(trial, flags, replace(layout, stride=0)).lines]
        return int(np.frexp((apart * apart).sum(axis=0) + 1e-60)[1].sum())

    least = cost(layout)
    for factor in 2.0, 0.5:
        first = layout
        while (found := cost(other := replace(layout, cell=_round(layout.cell * factor)))) < least:
            layout, least = other, found
        if layout is not first:
            break
    # A trial is sparser than the whole when the rows are in no order.
    if lengths[len(lengths) // 2] > 8 * layout.cell and not layout.stride:
        layout = replace(layout, cell=_round(layout.cell * (trial.shape[1] / count) ** 0.5))
    slabs = replace(layout, slabs=True)
    return slabs if cost(slabs) < least - trial.shape[1] // 8 else layout


def _round(cell: float) -> float:
    """To three bits, which makes a short field."""
    fraction, exponent = np.frexp(min(max(cell, 1e-25), 1e25))
    return float(np.ldexp(np.rint(fraction * 8) / 8, exponent))


def _stride(points: np.ndarray) -> int:
    """The number of beams that fire in turn, if rows that far apart are much the closest."""
    longest = min(_LONGEST_STRIDE, points.shape[1] // 4)
    rows = longest + sampled_rows(points.shape[1] - longest, 96)
    earlier = rows - np.arange(1, longest + 1)[:, None]
    distances = sum(np.abs(axis[rows] - axis[earlier]) for axis in points)
    usual = np.sort(distances, axis=1)[:, len(rows) * 2 // 3]
    best = int(usual.argmin())
    return best + 1 if best and 3 * usual[best] < usual[0] else 0
