"""Coding a column of measurements from nearby rows, and from up to two columns that it follows."""

from typing import NamedTuple

import numpy as np

from pcenhance.codecs.rows.curves import bounded
from pcenhance.codecs.rows.lanes import floats
from pcenhance.codecs.rows.numbers import Learners, code_number
from pcenhance.codecs.rows.pulses import AFTER_LAST, CONTINUES, LAST, Pulses
from pcenhance.codecs.rows.scene import Surroundings
from pcenhance.jit import helper, kernel
from pcenhance.nn.range_coder import has_failed

MEASURE_NETWORK = "measure"
GROUPS = 1024
"""Rows with the same return numbers and label are a group, which has a running mean."""


class Levels(NamedTuple):
    """A column as context for later ones."""

    values: np.ndarray  # (rows,) int64
    misses: np.ndarray  # (rows,) float32
    surprises: np.ndarray
    """(rows,) float32: the sizes of the misses, over their usual size."""
    unrest: np.ndarray
    """(rows,) float32: a running mean of the surprises along the row."""


def plain_levels(values: np.ndarray) -> Levels:
    return Levels(values, *np.zeros((3, len(values)), np.float32))


@helper
def _blend(column: np.ndarray, row: int, near: tuple[int, ...], shares: tuple[float, ...]) -> float:
    """The neighbours' weighted mean, less the value at `row`."""
    origin, mean = np.float64(column[row]), 0.0
    for rank in range(len(near)):
        mean += (column[near[rank]] - origin) * shares[rank]
    return mean


@kernel
def code_measures(
    coder: np.ndarray,
    learners: Learners,
    source: np.ndarray,
    present: np.ndarray,
    pulses: Pulses,
    around: Surroundings,
    parents: tuple[Levels, ...],
    groups: np.ndarray,
    levels: Levels,
) -> None:
    """Fill `levels` from row 1 on. `groups` is (GROUPS, 3) zeros. See `series.PARENTS`."""
    values, misses, z = levels.values, levels.misses, around.z
    first, second, labels = parents[0], parents[1], parents[2].values
    near_rows, far = around.near, around.distances
    unrest = parents[3].unrest
    low = high = values[0]
    for row in range(1, len(values)):
        before, back, base = row - 1, max(row - 2, 0), values[row - 1]
        if not present[row]:
            values[row] = base
            continue
        a, b, c, d = near_rows[row, 0], near_rows[row, 1], near_rows[row, 2], near_rows[row, 3]
        far_a, far_b, far_c, far_d = far[row, 0], far[row, 1], far[row, 2], far[row, 3]
        weights = 1 / (far_a + 0.05), 1 / (far_b + 0.05), 1 / (far_c + 0.05), 1 / (far_d + 0.05)
        unit = 1 / (weights[0] + weights[1] + weights[2] + weights[3])
        near = a, b, c, d
        shares = weights[0] * unit, weights[1] * unit, weights[2] * unit, weights[3] * unit
        mean = _blend(values, before, near, shares)
        flags, returns = pulses.flags[row], pulses.returns[row]
        group = (returns + (labels[row] & 255) * 261) & GROUPS - 1
        usual, seen, alike = groups[group, 0], groups[group, 1], np.int64(groups[group, 2])
        usual = usual if seen else np.float64(base)
        change = np.float64(first.values[row]) - first.values[a]
        guesses = floats(
            (
                0,
                mean,
                values[a] - base,
                values[b] - base,
                0,
                values[alike] - base,
                usual - base,
                values[a] - base + change if change else np.float64(base - values[back]),
                values[c] - base,
                values[d] - base,
                values[back] - base,
                values[max(row - 3, 0)] - base,
                _blend(first.values, row, near, shares),
                first.misses[row],
                _blend(second.values, row, near, shares),
                second.misses[row],
            )
        )
        amounts = floats(
            (
                misses[a],
                misses[b],
                abs(misses[a]),
                abs(misses[b]),
                abs(misses[c]) + abs(misses[d]),
                abs(misses[before]),
                abs(values[a] - values[b]),
                abs(values[a] - values[c]) + abs(values[b] - values[d]),
                base - low + mean,
                high - base - mean,
                usual - low,
                base - low,
                change,
                np.float64(first.values[row]) - first.values[b],
                np.float64(first.values[row]) - first.values[before],
                np.float64(second.values[row]) - second.values[a],
            )
        )
        after = min(row + 1, len(values) - 1)
        hints = floats(
            (
                (flags & CONTINUES) * 2 - (flags & AFTER_LAST) // 4,
                flags & LAST,
                returns >> 4,
                (returns != pulses.returns[a]) + 2 * (labels[row] != labels[a]),
                (returns != pulses.returns[b]) + 2 * (labels[row] != labels[b]),
                (returns != pulses.returns[before]) + 2 * (labels[row] != labels[before]),
                4 * far_a,
                4 * unrest[row],
                8 * (z[row] - z[a]),
                8 * (z[row] - z[before]),
                8 * (z[after] - z[row]),
                4 * around.heights[row],
                first.surprises[row],
                second.surprises[row],
                bounded(np.float64(pulses.counted[row]), 100.0),
                (a == before) + 2 * (b == before),
            )
        )
        state = flags & (CONTINUES | LAST)
        value, misses[row], surprise = code_number(
            coder, learners, 0, row, state, base, (guesses, amounts, hints), source[row]
        )
        size = levels.surprises[row] = abs(surprise)
        levels.unrest[row] = unrest[row] + (min(size, np.float32(12)) - unrest[row]) * 0.15
        values[row], low, high = value, min(low, value), max(high, value)
        groups[group, 0] = usual + (value - usual) / min(seen + 1, 32.0) + 1e-30
        groups[group, 1], groups[group, 2] = seen + 1, row
        if has_failed(coder):
            return
