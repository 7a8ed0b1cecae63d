"""Ranking doubtful voxels by how much each would lower the expected error, given those before it.

Plain Top-K thickens the surface where the network is sure, and leaves holes where it is not. Here
a voxel is worth less once its neighbours have been taken, so the points spread over the doubt.
"""

from typing import Final

import numpy as np

from pcenhance.grid import morton
from pcenhance.grid.levels import AROUND, Level, cube
from pcenhance.intrinsics import int64, prefetch, uint8, uint32
from pcenhance.jit import inlined, kernel
from pcenhance.nn.tables import PROBABILITY_BITS
from pcenhance.parallel import each_slice

_BITS: Final = 10  # of a probability, and so of an expected squared distance
_FAR: Final = 5  # the squared distance of a voxel with no point among its 26 neighbours
_STRAY_WEIGHT: Final = 16  # of a wrong point's error against a hole's; evenness halves it
_SHIFT: Final = 4  # from a worth to a score
_FIRST_THRESHOLD: Final = 1 << 11
_LEAST_STEP: Final = 32  # of the threshold between sweeps
_STEP_BITS: Final = 3  # a larger step is the threshold / 2^this
_HIGHEST = (1 << 15) - 2
_SQUARES = (cube(-1, 1) ** 2).sum(axis=1).astype(np.int8)
_FACES = np.flatnonzero(_SQUARES == 1)
SLICE_ROWS = 1 << 15
# A state is a probability, above the squared distance to the nearest voxel that is taken.
_NEAREST_BITS = 3
_NEAREST = (1 << _NEAREST_BITS) - 1


def scores(
    keys: np.ndarray,
    chances: np.ndarray,
    taken: np.ndarray,
    evenness: int,
    most: int,
    threads: int,
) -> np.ndarray:
    """An int16 for each of some distinct voxels, higher for those to be taken sooner.

    `chances` are their probabilities, and `taken` marks the ones that are in from the start. Only
    the first `most` are put in order.
    """
    keys, order = morton.sort(keys)
    level, weight = Level(keys), _STRAY_WEIGHT >> evenness
    # States lie by family, led by an empty one, so that no table of neighbours is needed.
    states = np.full(8 + level.families.size, _FAR, np.int16)
    states[8:][level.entries] = chances[order] >> PROBABILITY_BITS - _BITS << _NEAREST_BITS | _FAR
    taken, grid = taken[order], (states, level.above.neighbours)
    _take_all(*grid, level.entries[taken])
    entries = level.entries[~taken]
    costs, ranks = np.empty(len(entries), np.int32), np.empty(len(entries), np.int16)

    def appraise(rows: slice) -> None:
        _appraise(*grid, entries[rows], weight, costs[rows], ranks[rows])

    each_slice(range(0, len(entries), SLICE_ROWS), threads, appraise)
    # Until it is taken, a voxel's rank is only a bound: a worth can only fall.
    waiting, wanted = np.ones(len(entries), bool), most - len(keys) + len(entries)
    ceiling, threshold = _HIGHEST, _FIRST_THRESHOLD
    while wanted > 0 and waiting.any():
        due = np.flatnonzero((ranks >= threshold) & waiting)
        wanted -= _sweep(*grid, entries, costs, due, threshold, ceiling, ranks, waiting)
        ceiling, threshold = (
            threshold - 1,
            threshold - max(_LEAST_STEP, abs(threshold) >> _STEP_BITS),
        )
    result = np.full(len(keys), _HIGHEST, np.int16)
    result[order[~taken]] = ranks
    return result


@inlined
def _neighbour(above: np.ndarray, entry: int, column: int) -> int:
    """Where the state of a voxel's neighbour is."""
    where = AROUND[uint8(entry & 7), column]
    return uint32(8 + 8 * above[uint32(entry >> 3), uint8(where >> 3)] + (where & 7))


@inlined
def _saving(states: np.ndarray, above: np.ndarray, entry: int) -> int:
    total = 0
    for column in range(27):
        state = states[_neighbour(above, entry, column)]
        total += (state >> _NEAREST_BITS) * max((state & _NEAREST) - _SQUARES[column], 0)
    return total


@inlined
def _take(states: np.ndarray, above: np.ndarray, entry: int) -> None:
    for column in range(27):
        other = _neighbour(above, entry, column)
        states[other] = min(states[other], states[other] & ~_NEAREST | _SQUARES[column])


@kernel
def _take_all(states: np.ndarray, above: np.ndarray, entries: np.ndarray) -> None:
    for row in range(len(entries)):
        _take(states, above, entries[row])


@kernel
def _appraise(
    states: np.ndarray,
    above: np.ndarray,
    entries: np.ndarray,
    weight: int,
    costs: np.ndarray,
    ranks: np.ndarray,
) -> None:
    one = 1 << _BITS
    for row in range(len(entries)):
        alone = one  # the chance that no voxel shares a face with it
        for face in range(len(_FACES)):
            share = states[_neighbour(above, entries[row], _FACES[face])] >> _NEAREST_BITS
            alone = alone * (one - share) >> _BITS
        share = states[8 + entries[row]] >> _NEAREST_BITS
        costs[row] = weight * (one - share) * (one + alone) >> _BITS
        ranks[row] = _saving(states, above, entries[row]) - costs[row] >> _SHIFT


@kernel
def _sweep(
    states: np.ndarray,
    above: np.ndarray,
    entries: np.ndarray,
    costs: np.ndarray,
    due: np.ndarray,
    threshold: int,
    ceiling: int,
    ranks: np.ndarray,
    waiting: np.ndarray,
) -> int:
    """Take in turn each row that is `due` and still reaches the threshold, and count them."""
    count = 0
    for at in range(len(due)):
        coming, further = uint32(due[min(at + 6, len(due) - 1)]), due[min(at + 16, len(due) - 1)]
        prefetch(int64(entries.ctypes.data) + 4 * further)
        prefetch(int64(costs.ctypes.data) + 4 * further)
        prefetch(int64(states.ctypes.data) + 2 * entries[coming])
        for offset in (0, 54, 107):
            prefetch(int64(above.ctypes.data) + (entries[coming] >> 3) * above.strides[0] + offset)
        row = uint32(due[at])
        ranks[row] = min(_saving(states, above, entries[row]) - costs[row] >> _SHIFT, ceiling)
        if ranks[row] >= threshold:
            _take(states, above, entries[row])
            waiting[row], count = False, count + 1
    return count
