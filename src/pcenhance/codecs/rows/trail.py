"""What the two ways of coding positions share. Axis 0 is z, and then come the horizontal axes."""

from typing import NamedTuple

import numpy as np

from pcenhance.codecs.rows.lanes import Lanes
from pcenhance.codecs.rows.neighbours import Search, skip_point
from pcenhance.codecs.rows.numbers import Learners, code_number
from pcenhance.jit import inlined
from pcenhance.nn.range_coder import has_failed


class Trail(NamedTuple):
    """The positions so far, and the means to code more. Row 0 is known from the start."""

    coders: tuple[np.ndarray, np.ndarray, np.ndarray]
    learners: Learners
    source: np.ndarray
    """(3, rows) int64, which only an encoder reads."""
    present: np.ndarray
    values: np.ndarray  # (3, rows) int64
    misses: np.ndarray  # (3, rows) float32
    means: np.ndarray
    """(3, 3) float64: for each axis, running means of it, its distance from that, and its steps."""
    units: tuple[float, float, float]
    """The length of a step on each axis, in the search's cells."""


@inlined
def code_axis(trail: Trail, axis: int, row: int, state: int, told: tuple[Lanes, ...]) -> np.float32:
    """Code one number, given the guesses, amounts and hints. Returns the surprise."""
    base, value = trail.values[axis, row - 1], trail.source[axis, row]
    trail.values[axis, row], trail.misses[axis, row], surprise = code_number(
        trail.coders[axis], trail.learners, axis, row, state, base, told, value
    )
    means, value, rate = trail.means, trail.values[axis, row], 1 / min(row, 256)
    for at, seen in enumerate(
        (np.float64(value), abs(value - means[axis, 0]) * (row > 1), np.float64(abs(value - base)))
    ):
        means[axis, at] += (seen - means[axis, at]) * rate + 1e-30
    return surprise


@inlined
def mean_or(trail: Trail, axis: int, row: int, other: float) -> float:
    """The guess `other`, unless the rows are in so little order that their mean is a good one."""
    scattered = 2 * trail.means[axis, 2] > trail.means[axis, 1]
    return trail.means[axis, 0] - trail.values[axis, row - 1] if scattered else np.float64(other)


@inlined
def skipped(trail: Trail, search: Search, row: int) -> bool:
    """Pass over a row that has no position."""
    if trail.present[row]:
        return False
    for axis in range(3):
        trail.values[axis, row] = trail.values[axis, row - 1]
    skip_point(search, row)
    return True


@inlined
def has_ended(trail: Trail) -> bool:
    return has_failed(trail.coders[0]) | has_failed(trail.coders[1]) | has_failed(trail.coders[2])
