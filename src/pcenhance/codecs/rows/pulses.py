"""What return numbers and times tell of the pulses that made the rows."""

from typing import NamedTuple

import numpy as np

from pcenhance.jit import kernel

CONTINUES, LAST, AFTER_LAST = 1, 2, 4
"""Flags: of the same pulse as the row before; its pulse's last return; the row before was one."""
PACE_SHIFT, GAP_PACE = 3, 6
"""Above the flags: 0 to 4 for that many pulses since the last row, 5 for more, 6 for a gap."""
GAP = 64.0
"""More pulses than this, or time that runs backwards, is a gap."""

_SAMPLE = 4096


class Pulses(NamedTuple):
    returns: np.ndarray
    """(rows + 1,) uint8: the return's number, plus 16 times the pulse's number of returns."""
    flags: np.ndarray  # (rows,) uint8
    elapsed: np.ndarray
    """(rows,) float32: the time since the row before, in usual periods."""
    counted: np.ndarray
    """(rows,) float32: the same in whole pulses."""


def find_pulses(
    count: int, numbers: np.ndarray | None, totals: np.ndarray | None, times: np.ndarray | None
) -> Pulses:
    """Any of the three int64 columns may be unknown."""
    returns = np.zeros(count + 1, np.uint8)
    for shift, column in (0, numbers), (4, totals):
        if column is not None:
            returns[:count] |= (column.astype(np.uint8) & 15) << shift
    steps, period = np.zeros(count), 0.0
    if times is not None:
        steps[1:] = np.diff(times)
        stride = count // _SAMPLE | 1
        sample, later = steps[::stride], returns[:count:stride] & 15 > 1
        forward = np.sort(sample[(sample > 0) & ~later])
        if 5 * len(forward) > 4 * np.count_nonzero(~later):  # or the clock is too coarse to help
            period = float(forward[len(forward) // 10])
    pulses = Pulses(returns, np.zeros(count, np.uint8), *np.zeros((2, count), np.float32))
    _follow(pulses, steps, period, totals is None)
    return pulses


@kernel
def _follow(pulses: Pulses, steps: np.ndarray, usual: float, guess_totals: bool) -> None:
    returns, count = pulses.returns, len(steps)
    if guess_totals:
        for row in range(count - 1, -1, -1):
            own, after = np.int64(returns[row]), np.int64(returns[row + 1])
            returns[row] = own | (after & 0xF0 if after & 15 > own else own << 4)
    period, flags = usual, LAST
    for row in range(count):
        number, before = returns[row] & 15, returns[max(row - 1, 0)] & 15
        continues = number > before
        elapsed = counted = 0.0 if continues else 1.0
        if usual:
            elapsed, counted = steps[row] / usual, np.rint(steps[row] / period)
            continues = counted == 0 and (continues or elapsed == 0)
            if counted == 1:
                period += (steps[row] - period) * (1 / 64)
        pace = np.int64(min(counted, 5.0)) if 0 <= elapsed <= GAP and counted <= GAP else GAP_PACE
        last = number >= returns[row] >> 4
        flags = CONTINUES * continues + LAST * last + AFTER_LAST * (flags & LAST != 0)
        pulses.flags[row] = flags | pace << PACE_SHIFT
        pulses.elapsed[row], pulses.counted[row] = elapsed, counted
