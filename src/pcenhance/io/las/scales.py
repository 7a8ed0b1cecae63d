"""The scale and offset that a cloud is written to LAS with."""

from collections.abc import Iterator

import numpy as np

from pcenhance.cloud import Lattice
from pcenhance.errors import OutputError
from pcenhance.io import columns
from pcenhance.io.table import Table, finite_rows
from pcenhance.roles import XYZ

_MAX_INT = 2**31 - 1
_FINEST_DIGITS = 30
_MIN_STEPS = 10_000
"""Steps across the middle half of the points, below which rounding would show."""


def choose_lattice(table: Table, source: Lattice | None) -> Lattice:
    """The source's or the cloud's own if it spans the points, or else a decimal step an axis."""
    if source and not table.is_held:
        return source
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    for axes in _positions(table):
        low = np.minimum(low, [float(values.min()) for values in axes])
        high = np.maximum(high, [float(values.max()) for values in axes])
    bounds = np.array([low, high]) if low[0] <= high[0] else np.zeros((2, 3))
    with np.errstate(over="ignore", invalid="ignore"):
        for known in (source, table.sample.lattice):
            if known and fits(known.nearest(bounds)):
                return known
        return _decimal_lattice(table, bounds)


def fits(ints: np.ndarray) -> bool:
    return bool(ints.min() >= -_MAX_INT - 1 and ints.max() <= _MAX_INT)


def _positions(table: Table) -> Iterator[list[np.ndarray]]:
    for block in table.again():
        if len((points := finite_rows({axis: block[axis] for axis in XYZ}))["x"]):
            yield list(points.values())


def _decimal_lattice(table: Table, bounds: np.ndarray) -> Lattice:
    """For each axis, the coarsest power of ten that holds it, or else the finest that spans it."""
    choices = [_steps(ends) for ends in bounds.T]
    sizes, rounded = np.abs(bounds).max(axis=0), set()
    stride, seen, samples = table.count() // columns.BLOCK_ROWS + 1, 0, []
    for axes in _positions(table):
        for axis, (values, steps) in enumerate(zip(axes, choices, strict=True)):
            # What one step holds, every finer one does.
            while axis not in rounded and not _holds(*steps[0], values, sizes[axis]):
                if len(steps) > 1:
                    del steps[0]
                else:
                    rounded.add(axis)
        samples.append(np.array([values[-seen % stride :: stride] for values in axes], float))
        seen += len(axes[0])
    scale, offset = zip(*(steps[0] for steps in choices), strict=True)
    if rounded:
        middle = np.quantile(np.hstack(samples), [0.25, 0.75], axis=1, method="nearest")
        spreads = middle[1] - middle[0]
        if any(0 < spreads.max() < scale[axis] * _MIN_STEPS for axis in rounded):
            raise _too_wide()
    return Lattice(scale, offset)


def _steps(ends: np.ndarray) -> list[tuple[float, float]]:
    """Each scale and offset that spans an axis, from the coarsest."""
    steps, centre = [], float((ends / 2).sum())
    for digits in range(_FINEST_DIGITS):
        scale, offset = float(f"1e-{digits}"), round(centre, digits) + 0.0
        if not fits(np.rint((ends - offset) / scale)) or abs(offset) >= 2**50 * scale:
            break
        steps.append((scale, offset))
    if not steps:
        raise _too_wide()
    return steps


def _holds(scale: float, offset: float, values: np.ndarray, size: float) -> bool:
    rounded = np.rint((values.astype(float) - offset) / scale) * scale + offset
    if values.itemsize < 8:
        return np.array_equal(rounded.astype(values.dtype), values)
    # Decimals that were parsed and decimals that were multiplied differ in their last bits.
    return bool(np.abs(rounded - values).max() <= 4 * np.spacing(size))


def _too_wide() -> OutputError:
    return OutputError("the points span too much for LAS's 32-bit coordinates: use .ply")
