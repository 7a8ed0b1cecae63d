"""The types that numbers read from text are given: the smallest that keep them as typed."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from pcenhance.io import lines
from pcenhance.io.columns import COLOUR_NAMES, Columns, Types, find
from pcenhance.io.spool import Spool
from pcenhance.roles import RGB, XYZ, Role, role_of

LARGEST_EXACT = 2**53
"""Beyond it, float64 rounds whole numbers."""


@dataclass
class Span:
    """What has been seen of a column."""

    low: float = math.inf
    high: float = -math.inf
    whole: bool = True
    long: bool = False
    """Whether some were parsed as 64-bit integers."""

    def add(self, values: np.ndarray) -> None:
        if values.dtype.kind != "f":
            self.long = True
        elif self.whole:
            exact = (values == np.rint(values)) & (np.abs(values) < LARGEST_EXACT)
            self.whole = bool((exact & (np.signbit(values) == (values < 0))).all())  # not -0.0
        if len(values):
            self.low = min(self.low, np.fmin.reduce(values).item())
            self.high = max(self.high, np.fmax.reduce(values).item())

    def fits(self, dtype: str) -> bool:
        return self.whole and np.iinfo(dtype).min <= self.low and self.high <= np.iinfo(dtype).max

    @property
    def is_empty(self) -> bool:
        """Whether there was only NaN."""
        return self.low > self.high


def natural_types(spans: Mapping[str, Span]) -> Types:
    """Integer types for the columns of whole numbers, and one type for position and colour."""
    coloured = set(RGB) <= set(spans)
    groups = [XYZ, *((name,) for name in spans if name not in (XYZ + RGB if coloured else XYZ))]
    if coloured and max(spans[name].high for name in RGB) != 1:  # 1 is a float's white
        groups.append(RGB)
    types = dict.fromkeys(spans, np.dtype(np.float64))
    for group in groups:
        choices = ["i4"] if group == XYZ else ["u1", "u2", "i4"]
        choices += ["i8", "u8"] if any(spans[name].long for name in group) else []
        dtype = next((t for t in choices if all(spans[name].fits(t) for name in group)), "f8")
        types |= dict.fromkeys(group, np.dtype(dtype))
    return types


def with_natural_types(table: Columns) -> Columns:
    spans = {name: Span() for name in table}
    for name, span in spans.items():
        span.add(table[name])
    return cast(table, natural_types(spans))


def cast(block: Columns, types: Types) -> Columns:
    with np.errstate(over="ignore"):
        return {name: block[name].astype(dtype, copy=False) for name, dtype in types.items()}


def read_declared(
    spool: Spool, text: Iterable[lines.Line], dtype: np.dtype, count: int
) -> tuple[Types, tuple[str, ...]]:
    """Spool `count` lines. It returns the types to `cast` to, and a note if not the declared ones.

    Many programs declare float32 and then print map coordinates or times that it cannot hold.
    """
    types = {name: dtype[name] for name in dtype.names or ()}
    narrow = [
        name
        for name in types
        if types[name] == np.float32
        and role_of(name) not in (Role.NORMAL, Role.COLOUR)
        and name not in (*find(types, COLOUR_NAMES), "rgb", "rgba")
    ]
    wide: set[str] = set()
    for _, block in lines.read_blocks(islice(text, count), dtype):
        wide |= {name for name in narrow if name not in wide and _loses_digits(block[name])}
        spool.add(block)
    lines.check_count(spool.count, count, "points")
    if wide & set(axes := find(types, [XYZ])):
        wide |= set(axes) & set(narrow)
    types |= dict.fromkeys(wide, np.dtype(np.float64))
    names = ", ".join([name for name in types if name in wide][:6])
    notes = (f"{names} read as float64, since float32 would lose typed digits",) if wide else ()
    return types, notes


def _loses_digits(values: np.ndarray) -> bool:
    """Whether a number is a whole unit of its last digit away from the nearest float32."""
    with np.errstate(all="ignore"):
        error = np.abs(values - values.astype(np.float32))
        rounded = error > 1e-12 * np.abs(values)  # less is the parsing's own rounding
        # The digit to be checked is the first that is worth more than the error.
        units = values[rounded] / 10.0 ** (np.floor(np.log10(error[rounded])) + 1)
        return bool((np.abs(units - np.rint(units)) > 1e-3).any() or np.isinf(error).any())
