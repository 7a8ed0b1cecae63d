"""Choosing how to code a series."""

import numpy as np

from pcenhance.codecs.rows.encoder.samples import entropy, places_in, sample, tally
from pcenhance.codecs.rows.mixture import REACH
from pcenhance.codecs.rows.series import LOW_BITS, Method, Series, changes, repeated, whole_periods
from pcenhance.codecs.rows.symbols import MOST_SYMBOLS

FEW_ROWS = 48
"""Too few for anything to be learnt from."""
_LONG_RUN = 200
_PHASE_BITS = 0.3
"""About what following a clock's phase saves."""
_FEW_VALUES = 20
_CHEAP_STEPS = 2.0
"""Bits a row below which a column's changes are symbols."""


def choose_series(values: np.ndarray, present: np.ndarray, *, smooth: bool = False) -> Series:
    """Absent rows must repeat the row before. `smooth` values are like those close by."""
    if simple := _simple(values):
        return simple
    some = sample(values if present.all() else values[present], 4096)
    distinct = len(tally(some)[0])
    if not smooth:
        steps = changes(values)
        some_steps = sample(steps if present.all() else steps[present], 4096)
        moves = some_steps[some_steps != 0]
        creeping = distinct > 10 and np.count_nonzero(np.abs(moves) == 1) > 0.7 * len(moves)
        if (creeping or distinct > _FEW_VALUES) and entropy(some_steps) < min(
            _CHEAP_STEPS, entropy(some)
        ):
            return _symbols(Method.STEPS, values, steps, present)
    if distinct <= _FEW_VALUES or tally(some)[1].max() > 0.9 * len(some):
        return _symbols(Method.SYMBOLS, values, values, present)
    if 4 * distinct < 3 * len(some) or len(some) == 4096 > distinct:
        table, counts = tally(values)
        if _palette_pays(table, counts):
            return _with_palette(values, table)
    return _measures(values, present)


def choose_axis(values: np.ndarray) -> Series:
    """Positions that were once float32, or lie on a raster, are on the teeth of a comb."""
    gaps = np.diff(np.sort(values[:4096]))
    if 4 * np.count_nonzero(gaps == 0) > len(gaps) and 4 * np.sum(gaps == 1) < np.sum(gaps > 0):
        table, counts = tally(values)
        gaps = np.diff(table)
        pitch = np.median(gaps)
        # Places in an uneven palette would bend the shape that the guesses rely on.
        if np.mean(np.abs(gaps / pitch - 1) < 0.35) > 0.6 and _palette_pays(table, counts):
            teeth = np.append(0, np.cumsum(np.rint(gaps / pitch).clip(1, 64)))
            if teeth[-1] < len(values) // 2:
                filled = np.interp(np.arange(teeth[-1] + 1), teeth, table - table[0])
                table = np.union1d(table, table[0] + np.rint(filled).astype(np.int64))
            return _with_palette(values, table)
    return Series(Method.MEASURES, values)


def _with_palette(values: np.ndarray, table: np.ndarray) -> Series:
    places = Series(Method.MEASURES, places_in(table, values))
    return Series(Method.PALETTE, values, table, parts=(places,))


def _measures(values: np.ndarray, present: np.ndarray) -> Series:
    if max(-int(values.min()), int(values.max())) <= REACH:
        return Series(Method.MEASURES, values)
    low = choose_series(values & (1 << LOW_BITS) - 1, present)
    return Series(Method.WIDE, values, parts=(Series(Method.MEASURES, values >> LOW_BITS), low))


def choose_clock(values: np.ndarray) -> Series | None:
    """A clock, if the times mostly go forward with the rows."""
    steps = changes(values)
    some = sample(steps, 8192)
    forward = np.sort(some[some > 0])
    if simple := _simple(values):
        return simple
    if np.count_nonzero(some < 0) > 0.2 * len(some) or not len(forward):
        return None

    def split(steps: np.ndarray, period: float) -> tuple[np.ndarray, np.ndarray]:
        counts = np.rint(steps / period) if period else np.zeros(len(steps))
        counts = np.where(np.abs(counts) < 250, counts, 0).astype(np.int64)
        ticks = np.where(steps == 0, 0, counts + (counts >= 0))
        return ticks, steps - whole_periods(ticks, period)

    def cost(period: float) -> float:
        ticks, rest = split(some[some != 0], period)
        return entropy(ticks) + entropy(rest) - (_PHASE_BITS if period else 0)

    period = min(_period(forward, 4), _period(forward, 40), 0.0, key=cost)
    ticks, rest = split(steps, period)
    moving, everywhere = ticks != 0, np.ones(len(values), bool)
    parts = (
        _simple(ticks) or _symbols(Method.SYMBOLS, ticks, ticks, everywhere),
        _rest(rest, moving),
    )
    return Series(Method.CLOCK, values, period=period, parts=parts)


def _period(forward: np.ndarray, place: int) -> float:
    """The period near the step that one in `place` of these sorted steps are below."""
    usual = float(forward[len(forward) // place])
    period = float(forward[np.abs(forward - usual) <= 0.3 * usual].mean())
    for most in 4, 32:  # each estimate is good enough to count more periods by
        counts = np.rint(forward / period)
        close = (counts > 0) & (counts <= most) & (np.abs(forward - counts * period) < 0.3 * period)
        if close.any():
            period = float(forward[close].astype(np.float64).sum() / counts[close].sum())
    return period


def _rest(rest: np.ndarray, moving: np.ndarray) -> Series:
    rest = repeated(rest, moving)
    counts = np.sort(tally(sample(rest[moving], 4096))[1])
    if counts[-100:].sum() > 0.85 * counts.sum():
        return _simple(rest) or _symbols(Method.SYMBOLS, rest, rest, moving)
    return choose_series(rest, moving, smooth=True)


def _simple(values: np.ndarray) -> Series | None:
    runs = np.count_nonzero(values[1:] != values[:-1])
    if runs == 0:
        return Series(Method.CONSTANT, values)
    return Series(Method.RUNS, values) if runs < max(FEW_ROWS, len(values) / _LONG_RUN) else None


def _symbols(method: Method, values: np.ndarray, coded: np.ndarray, present: np.ndarray) -> Series:
    distinct, counts = tally(coded if present.all() else coded[present])
    size = min(max(np.count_nonzero(counts > 2), 1), MOST_SYMBOLS - 1)
    table = distinct[np.argsort(-counts, kind="stable")[:size]]
    return Series(method, values, table, places_in(table, coded).astype(np.uint8))


def _palette_pays(table: np.ndarray, counts: np.ndarray) -> bool:
    """Each row saves the bits of the gap beside its value, and the palette costs them once."""
    gaps = np.diff(table).view(np.uint64).astype(np.float64)
    bits = np.frexp(np.minimum(np.append(gaps, gaps[-1]), np.append(gaps[0], gaps)))[1] - 1.0
    uneven = np.count_nonzero(gaps[np.minimum(counts[1:], counts[:-1]) > 8] > 1) / len(gaps)
    saved = (counts - 1) @ bits + uneven * counts.sum()
    return bool(saved > 3 * len(table) + 0.05 * counts.sum() and 2 * len(table) < counts.sum())
