"""The ways to code a series of 64-bit integers, one for each row. Some are made of other series."""

from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from pcenhance.codecs.rows import symbols
from pcenhance.codecs.rows.channel import Channel
from pcenhance.codecs.rows.lists import code_list
from pcenhance.codecs.rows.measures import (
    GROUPS,
    MEASURE_NETWORK,
    Levels,
    code_measures,
    plain_levels,
)
from pcenhance.codecs.rows.mixture import REACH
from pcenhance.codecs.rows.numbers import Learners, learners
from pcenhance.codecs.rows.scene import Scene
from pcenhance.nn.weights import Model
from pcenhance.stream.fields import damaged

PARENTS = 4
"""Two columns that a column follows, a label, and a column whose unrest it carries on."""
LOW_BITS = 12
"""What WIDE takes off, so that the rest is within REACH."""
SYMBOLS_A_VALUE = 36
"""The most that `code_value` needs: out to the widest bins, back, and the raw bits."""
_DEEPEST = 4


class Method(IntEnum):
    """The numbers are part of the stream format."""

    CONSTANT = 0
    RUNS = 1
    """Lists of the runs' lengths and values."""
    SYMBOLS = 2
    """Ranks in a table of the commonest values, and a list of the others."""
    STEPS = 3
    """The same of the changes from row to row."""
    MEASURES = 4
    PALETTE = 5
    """A table of all the values in order, and a series of places in it."""
    CLOCK = 6
    """The changes, as a series of whole periods and a series of what is left."""
    WIDE = 7
    """A series of the high bits and a series of the low."""


@dataclass(frozen=True, eq=False)
class Series:
    """The encoder's choice. A row that is absent repeats the row before it."""

    method: Method = Method.CONSTANT
    values: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))
    table: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    ranks: np.ndarray | None = None
    """uint8 places in the table, or its length for a value that it lacks."""
    period: float = 0.0
    parts: tuple["Series", ...] = ()

    def part(self, index: int) -> "Series":
        return self.parts[index] if self.parts else UNKNOWN


UNKNOWN = Series()
"""What a decoder passes."""


@dataclass(frozen=True, eq=False)
class Context:
    model: Model
    scene: Scene
    present: np.ndarray
    parents: tuple[Levels | None, ...] = (None,) * PARENTS
    drifts: np.ndarray | None = None
    """For a clock's remainders, how much each row's whole periods were rounded up by."""
    examples: list[tuple[str, np.ndarray]] | None = None
    """If a list, the networks' examples are added to it for training, in place of being coded."""

    def learners(self, *names: str) -> Learners:
        made = learners(self.model, names, 0 if self.examples is None else self.scene.count)
        if self.examples is not None:
            self.examples.extend(zip(names, made.examples, strict=True))
        return made


def code_series(
    channel: Channel, series: Series, context: Context, depth: int = 0
) -> tuple[np.ndarray, Levels]:
    """The values, and what later columns get to see of them."""
    count = context.scene.count
    last = Method.MEASURES if depth == _DEEPEST else max(Method)
    method = channel.number(series.method, "method for a column", last)

    def part(index: int, own: Context = context) -> tuple[np.ndarray, Levels]:
        return code_series(channel, series.part(index), own, depth + 1)

    if method == Method.PALETTE:
        palette = code_palette(channel, series, count)
        places, levels = part(0)
        return looked_up(palette, places), levels
    if method == Method.WIDE:
        high, levels = part(0)
        return (high << LOW_BITS) + part(1)[0], levels
    if method == Method.SYMBOLS:
        values = _symbols(channel, series, series.values, context, steps=False)
        return values, plain_levels(values)
    if method == Method.RUNS:
        values = _runs(channel, series.values, count)
        return values, plain_levels(values)

    reach = REACH if method == Method.MEASURES else 1 << 63
    first = channel.signed(series.values[0], "first value of a column", reach)
    if method == Method.MEASURES:
        levels = _measures(channel, series, first, context)
        return levels.values, levels
    if method == Method.CONSTANT:
        values = np.full(count, first, np.int64)
        return values, plain_levels(values)
    if method == Method.STEPS:
        steps = _symbols(channel, series, changes(series.values), context, steps=True)
        steps[~context.present] = 0
    else:
        period = channel.real(series.period, "period of a clock")
        ticks, levels = part(0)
        moving = (ticks != 0) & context.present
        whole = whole_periods(ticks, period)
        drifts = (whole - _periods(ticks, period)).astype(np.float32) if period else None
        parents = (levels,) + (None,) * (PARENTS - 1)
        rest, _ = part(1, replace(context, present=moving, parents=parents, drifts=drifts))
        steps = np.where(moving, whole + rest, 0)
    steps[0] = first
    values = np.cumsum(steps)
    return values, plain_levels(values)


def code_palette(channel: Channel, series: Series, count: int) -> np.ndarray:
    size = channel.number(len(series.table), "size of a palette", count, 1)
    usual = channel.signed(_usual_gap(series.table), "gap in a palette")
    return np.cumsum(_list(channel, np.diff(series.table, prepend=0) - usual, size) + usual)


def _usual_gap(table: np.ndarray) -> int:
    return int(np.sort(changes(table))[len(table) // 4]) if len(table) else 0


def looked_up(palette: np.ndarray, places: np.ndarray) -> np.ndarray:
    if places.min() < 0 or places.max() >= len(palette):
        raise damaged("a value is not in its palette")
    return palette[places]


def changes(values: np.ndarray) -> np.ndarray:
    return np.diff(values, prepend=values[:1])


def whole_periods(ticks: np.ndarray, period: float) -> np.ndarray:
    return np.rint(_periods(ticks, period)).astype(np.int64)


def _periods(ticks: np.ndarray, period: float) -> np.ndarray:
    """A tick of 0 is no change at all, so ticks above it stand for one period fewer."""
    with np.errstate(over="ignore"):
        return ((ticks - (ticks > 0)) * period).clip(-REACH, REACH)


def _list(channel: Channel, values: np.ndarray, count: int) -> np.ndarray:
    return code_list(channel.coder, None if channel.decoding else values, count)


def _runs(channel: Channel, values: np.ndarray, count: int) -> np.ndarray:
    steps = changes(values)
    starts = np.flatnonzero(steps)
    size = channel.number(len(starts), "number of runs", count - 1)
    first = channel.signed(values[0], "first value of a column")
    lengths = _list(channel, np.diff(starts, prepend=0) - 1, size) + 1
    if size and (lengths.min() < 1 or lengths.max() >= count or lengths.sum() >= count):
        raise damaged("a column's runs do not fit its rows")
    heads = np.cumsum(np.append(first, _list(channel, steps[starts], size)))
    return np.repeat(heads, np.append(lengths, count - lengths.sum()))


def _symbols(
    channel: Channel, series: Series, values: np.ndarray, context: Context, *, steps: bool
) -> np.ndarray:
    scene, present = context.scene, context.present
    size = channel.number(len(series.table), "size of a table", symbols.MOST_SYMBOLS - 1, 1)
    table = _list(channel, series.table, size)
    known = scene.known
    if (parent := context.parents[0]) is not None:
        known = known.copy()
        known[:, 6], known[:, 7] = parent.values, changes(parent.values).clip(-2, 2)
    setting = symbols.setting_of(scene, present, known, table, context.drifts, steps=steps)
    ranks = symbols.code_symbols(channel.coder, series.ranks, setting)
    found = np.append(table, 0).take(ranks)
    others = np.flatnonzero((ranks == size) & present)
    found[others] = _list(channel, values if channel.decoding else values[others], len(others))
    return found if steps else repeated(found, present)


def repeated(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Each absent row takes the value of the last present one, or else of the first."""
    if present.all():
        return values
    rows = np.where(present, np.arange(len(values)), present.argmax())
    return values[np.maximum.accumulate(rows)]


def _measures(channel: Channel, series: Series, first: int, context: Context) -> Levels:
    scene = context.scene
    levels, nothing = (plain_levels(np.zeros(scene.count, np.int64)) for _ in range(2))
    levels.values[0] = first
    with channel.coder.lend(SYMBOLS_A_VALUE * scene.count) as coder:
        code_measures(
            coder,
            context.learners(MEASURE_NETWORK),
            levels.values if channel.decoding else series.values,
            context.present,
            scene.pulses,
            scene.around,
            tuple(parent or nothing for parent in context.parents),
            np.zeros((GROUPS, 3)),
            levels,
        )
    return levels
