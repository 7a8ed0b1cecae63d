"""The lossless stream: the residuals of `lms`, coded in rounds under their neighbours' sizes.

No context depends on a colour, so the decoder reads every residual before it predicts any voxel.
"""

from typing import Final

import numpy as np

from pcenhance.codecs.builtin.colour import lms
from pcenhance.codecs.builtin.colour.nodes import log2
from pcenhance.codecs.builtin.mixer import Mixer
from pcenhance.grid import morton
from pcenhance.grid.levels import cube
from pcenhance.jit import kernel
from pcenhance.nn.entropy import Coder

_ROUNDS: Final = 32  # round t has every voxel whose row is t modulo this
_FLOORS: Final = np.array([0, 1, 2, 3, 4, 5, 7, 10, 14, 20, 28, 40, 56, 80, 129])
"""The least magnitude of each rank. The last entry only closes the rank before it."""
_CLOSENESS: Final = np.array([0, 4, 2, 1])[np.abs(cube(-1, 1)).sum(axis=1)]
_PRIORS: Final = (3, 8, 8, 8)
_RUN: Final = 512
_TABLE_BITS: Final = 18
_RUNG_LOGIT: Final = 12  # taken off the prior logit on each rung
_EARLIER_VOXELS: Final = 12  # whose magnitudes make the wide mean
_WIDE_WEIGHT: Final = 6  # of that mean, beside the neighbours' closeness
_SIGN: Final = 15  # in place of a rung


def code(
    sigmoid: np.ndarray, coder: Coder, voxels: np.ndarray, rgb: np.ndarray | None
) -> np.ndarray:
    """Encode `rgb`, or decode if it is `None`, and return the colours."""
    table, height = lms.neighbourhood(voxels)
    colours = np.empty((len(voxels), 3), np.uint8) if rgb is None else np.array(rgb, order="C")
    residuals = np.zeros((len(voxels), 3), np.int16)
    state = morton.to_xyz(voxels), table, height, colours, residuals
    if rgb is not None:
        lms.run(*state, False)
    mixer = Mixer(sigmoid, _PRIORS, run=_RUN, table_bits=_TABLE_BITS)
    for turn in range(min(_ROUNDS, len(voxels))):
        around, current = _surroundings(residuals, table, turn), residuals[turn::_ROUNDS]
        for channel in range(3):
            values = None if rgb is None else current[:, channel]
            current[:, channel] = _code_values(
                coder, mixer, *_contexts(around, current, channel), values
            )
    if rgb is None:
        lms.run(*state, True)
    return colours


def _code_values(
    coder: Coder, mixer: Mixer, logits: np.ndarray, contexts: np.ndarray, values: np.ndarray | None
) -> np.ndarray:
    """A rank in unary, the sign, and the magnitude's place in its rank."""

    def decide(
        rung: int, rows: np.ndarray, prior: np.ndarray, bits: np.ndarray | None
    ) -> np.ndarray:
        return mixer.code(coder, prior, 16 * contexts.take(rows, axis=0) + rung, bits)

    sizes = None if values is None else np.abs(values)
    ranks = np.zeros(len(logits), np.int64)
    rows = np.arange(len(logits))
    for rung in range(len(_FLOORS) - 2):
        bits = None if sizes is None else sizes[rows] >= _FLOORS[rung + 1]
        rows = rows[decide(rung, rows, logits[rows] - _RUNG_LOGIT * rung, bits)]
        ranks[rows] += 1
    result, widths = _FLOORS[ranks], np.diff(_FLOORS)[ranks]
    rows = np.flatnonzero(widths > 1)
    result[rows] += coder.uniform(
        widths[rows], None if sizes is None else sizes[rows] - result[rows]
    )
    rows = np.flatnonzero(ranks)
    negative = decide(
        _SIGN, rows, np.zeros(len(rows)), None if values is None else values[rows] < 0
    )
    result[rows[negative]] *= -1
    return result


@kernel
def _surroundings(residuals: np.ndarray, table: np.ndarray, turn: int) -> np.ndarray:
    """For each voxel of a round, (7,): the mean magnitudes in 1/16 of its coded neighbours and of
    the voxels before it, by channel, and how close the neighbours that it is predicted from are.
    """
    around = np.zeros(((len(table) - turn + _ROUNDS - 1) // _ROUNDS, 7), np.int64)
    known = np.empty(27, np.uint32)
    for at in range(len(around)):
        row = at * _ROUNDS + turn
        count = total = 0
        for column in range(27):
            other = table[row, column]
            known[count] = column
            count += (other >= 0) & (other % _ROUNDS < turn)
            around[at, 6] += _CLOSENESS[column] * ((other >= 0) & (other < row))
        for index in range(count):
            closeness = _CLOSENESS[known[index]]
            total += closeness
            for channel in range(3):
                around[at, channel] += closeness * abs(residuals[table[row, known[index]], channel])
        before = min(turn, _EARLIER_VOXELS)
        for channel in range(3):
            wide = 0
            for other in range(row - before, row):
                wide += abs(residuals[other, channel])
            wide = (16 * wide + 16) // (before + 1)
            around[at, 3 + channel] = wide
            around[at, channel] = (16 * around[at, channel] + _WIDE_WEIGHT * wide) // (
                total + _WIDE_WEIGHT
            )
    return around


@kernel
def _contexts(
    around: np.ndarray, current: np.ndarray, channel: int
) -> tuple[np.ndarray, np.ndarray]:
    """The prior logit of a residual that is not zero, and the mixer's contexts."""
    logits = np.empty(len(around), np.int16)
    contexts = np.empty((len(around), 4), np.int64)
    first, second = (channel + 2) % 3, (channel + 1) % 3
    for at in range(len(around)):
        near = log2(around[at, channel] + 1)
        logits[at] = near * 3 // 2 - 160
        one = log2(1 + abs(current[at, first])) >> 4 if channel > 0 else 0
        two = log2(1 + abs(current[at, second])) >> 4 if channel > 1 else 0
        other = log2(around[at, first] + 2) >> 4
        contexts[at, 0] = near >> 3
        contexts[at, 1] = (one * 32 + other) * 16 + two // 2
        contexts[at, 2] = (log2(around[at, 3 + channel] + 2) >> 4) * 32 + min(
            around[at, 6] >> 1, 12
        )
        contexts[at, 3] = (log2(around[at, second] + 2) >> 4) * 32 + (near >> 5)
        for column in range(4):
            contexts[at, column] = 3 * contexts[at, column] + channel
    return logits, contexts
