"""Finding how the rows lie in space, so that the search meets their neighbours."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pcenhance.codecs.rows.channel import Channel
from pcenhance.codecs.rows.encoder.samples import sampled_rows
from pcenhance.codecs.rows.layout import MOST_LENGTH, Layout
from pcenhance.codecs.rows.positions import code_positions
from pcenhance.codecs.rows.pulses import LAST, find_pulses
from pcenhance.codecs.rows.scene import Scene, searched
from pcenhance.codecs.rows.series import Context, Method, Series
from pcenhance.codecs.rows.table import points_of
from pcenhance.nn.weights import Model

_LONGEST_STRIDE = 160
_TRIAL_ROWS = 3000
_FEWEST_MOVES = 32
_LIFT = 8.0
"""Where beams fire in turn, it keeps the search to a row's own beam."""


def choose_layout(axes: Sequence[np.ndarray], width: int) -> Layout:
    """For searching positions that are already known: z, x and y."""
    return _laid_out(Layout(stride=width, image=width > 0), _trial(axes), len(axes[0]))


def choose_layout_to_code(
    model: Model, series: Sequence[np.ndarray], steps: Sequence[float], width: int
) -> Layout:
    """For coding the series of z, x and y, whose steps have these lengths."""
    ratios = [_sane(step / steps[0]) for step in steps]
    trial, count = _trial(series) * np.array(ratios)[:, None], len(series[0])
    moves, plain = np.abs(np.diff(trial)), Layout(stride=width, image=width > 0)
    swapped = bool(np.count_nonzero(moves[2] > moves[1]) > np.count_nonzero(moves[2] < moves[1]))
    z, u, v = (0, 2, 1) if swapped else (0, 1, 2)
    survey = replace(plain, swapped=swapped, steps=(ratios[u], ratios[v]))
    survey = _laid_out(survey, trial[[z, u, v]], count)
    layouts = [replace(survey, stride=width)]
    if survey.stride != width:
        layouts.append(survey)
    if (found := _directions(trial)) is not None:
        sweep = replace(plain, sweep=True, lift=found[1], steps=(ratios[1], ratios[2]))
        layouts.append(_laid_out(sweep, found[0], count))

    def size(layout: Layout) -> int:
        axes = [_middle(series[at]) for at in ((z, u, v) if layout.swapped else range(3))]
        rows, channels = len(axes[0]), [Channel() for _ in axes]
        scene = Scene(find_pulses(rows, None, None, None), layout)
        measures = [Series(Method.MEASURES, axis) for axis in axes]
        code_positions(channels, measures, Context(model, scene, np.ones(rows, bool)))
        return sum(len(channel.payload()) for channel in channels)

    return min(layouts, key=size) if len(layouts) > 1 else layouts[0]


def _middle(axis: np.ndarray) -> np.ndarray:
    start = max(len(axis) - _TRIAL_ROWS, 0) // 2
    return axis[start : start + _TRIAL_ROWS]


def _trial(axes: Sequence[np.ndarray]) -> np.ndarray:
    return points_of([_middle(axis) for axis in axes]).clip(-MOST_LENGTH, MOST_LENGTH)


def _laid_out(layout: Layout, trial: np.ndarray, count: int) -> Layout:
    if np.count_nonzero(np.diff(trial[1:]).any(axis=0)) < _FEWEST_MOVES:
        return layout
    stride = layout.stride or _stride(trial, 0.9 if layout.sweep else 0.66)
    return _with_cell(replace(layout, stride=stride), trial, count)


def _with_cell(layout: Layout, trial: np.ndarray, count: int) -> Layout:
    flags = np.full(trial.shape[1], LAST, np.uint8)
    lag = layout.stride if layout.sweep and 0 < layout.stride < trial.shape[1] else 1
    moves = np.abs(trial[1:, lag:] - trial[1:, :-lag]).sum(axis=0)
    usual = np.median(moves[moves > 0]) if moves.any() else 1.0
    layout = replace(layout, cell=_rounded(usual), slabs=layout.sweep)

    def cost(layout: Layout) -> int:
        """Grows with the logarithms of the distances to the nearest old rows."""
        apart = trial - trial[:, searched(trial, flags, replace(layout, stride=0)).lines]
        return int(np.frexp((apart * apart).sum(axis=0) + 1e-60)[1].sum())

    least, first = cost(layout), layout
    for factor in 2.0, 0.5:
        while (found := cost(other := replace(layout, cell=_sane(layout.cell * factor)))) < least:
            layout, least = other, found
        if layout is not first:
            break
    if layout.sweep:
        return layout
    if usual > 8 * layout.cell and not layout.stride:
        # The rows are in no order, so the trial is sparser than the whole.
        layout = replace(layout, cell=_rounded(layout.cell * (trial.shape[1] / count) ** 0.5))
    slabs = replace(layout, slabs=True)
    return slabs if cost(slabs) < least - trial.shape[1] // 8 else layout


def _sane(length: float) -> float:
    return min(max(float(length), 1 / MOST_LENGTH), MOST_LENGTH)


def _rounded(length: float) -> float:
    """To three bits, which makes a short field."""
    fraction, exponent = np.frexp(length)
    return _sane(np.ldexp(np.rint(fraction * 8) / 8, exponent))


def _pairs(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Some rows; the rows 1, 2 and more before each; and the distances, as (lags, rows)."""
    longest = min(_LONGEST_STRIDE, points.shape[1] // 4)
    rows = longest + sampled_rows(points.shape[1] - longest, 96)
    earlier = rows - np.arange(1, longest + 1)[:, None]
    distances = np.sum([np.abs(axis[rows] - axis[earlier]) for axis in points], axis=0)
    distances[0, distances[0] < 1e-5] = np.inf  # a second return of one firing
    return rows, earlier, distances


def _stride(points: np.ndarray, share: float) -> int:
    """The number of beams that fire in turn, if rows that far apart are much the closest."""
    rows, _, distances = _pairs(points)
    usual = np.sort(distances, axis=1)[:, int(len(rows) * share)]
    best = int(usual.argmin())
    return best + 1 if 2 * usual[best] < usual[int(np.isinf(usual[0]))] else 0


def _directions(points: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Lifted unit vectors and their lift, if nearby rows keep their elevations and not ranges."""
    ranges = np.sqrt((points * points).sum(axis=0)) + 1e-9
    directions = points / ranges
    if np.ptp(directions[1:], axis=1).max() < 0.02:
        return None
    lifted = directions * np.array([[_LIFT], [1], [1]])
    rows, earlier, distances = _pairs(lifted)
    lags = distances.argmin(axis=0)
    nearest = earlier[lags, np.arange(len(rows))]
    tilts = np.abs(directions[0, rows] - directions[0, nearest])
    stretches = np.abs(1 - ranges[nearest] / ranges[rows])
    if not np.median(tilts) < np.median(stretches * np.abs(directions[0, rows])):
        return None
    return (lifted, _LIFT) if np.median(lags) > 3 else (directions, 1.0)
