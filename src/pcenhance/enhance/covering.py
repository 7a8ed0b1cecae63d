"""Ranking doubtful voxels by how much each would lower the expected error, given those before it.

Plain Top-K thickens the surface where the network is sure, and leaves holes where it is not. Here
a voxel is worth less once its neighbours have been taken, so the points spread over the doubt.
"""

from typing import Final

import numpy as np

from pcenhance.grid import morton
from pcenhance.grid.levels import Level, cube
from pcenhance.jit import inlined, kernel
from pcenhance.nn.tables import PROBABILITY_BITS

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


def scores(voxels: np.ndarray, chances: np.ndarray, taken: np.ndarray, evenness: int) -> np.ndarray:
    """An int16 for each of the distinct (N, 3) `voxels`, higher for those to be taken sooner.

    `chances` are their probabilities, and `taken` marks the ones that are in from the start.
    """
    keys, order = morton.sort(morton.to_keys(voxels))
    shares = np.zeros(1 + len(keys), np.int16)  # here and in `nearest`, 0 is for absent neighbours
    shares[1:] = chances[order] >> PROBABILITY_BITS - _BITS
    nearest, found = np.full(len(shares), _FAR, np.int8), np.full(len(keys), _HIGHEST, np.int16)
    work = np.empty((2, len(keys)), np.int32)
    _sweep(
        Level(keys).neighbours,
        shares,
        taken[order],
        _STRAY_WEIGHT >> evenness,
        nearest,
        work,
        found,
    )
    result = np.empty_like(found)
    result[order] = found
    return result


@kernel
def _sweep(
    neighbours: np.ndarray,
    shares: np.ndarray,
    taken: np.ndarray,
    weight: int,
    nearest: np.ndarray,
    work: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Under a falling threshold, take each voxel in turn whose worth reaches it."""
    one, costs, waiting, count = 1 << _BITS, work[0], work[1], 0
    for row in range(len(scores)):
        if taken[row]:
            _take(neighbours[row], nearest)
            continue
        alone = one  # the chance that no voxel shares a face with it
        for face in range(len(_FACES)):
            alone = alone * (one - shares[np.uint32(1 + neighbours[row, _FACES[face]])]) >> _BITS
        costs[row] = weight * (one - shares[1 + row]) * (one + alone) >> _BITS
        waiting[count], count = row, count + 1
    ceiling, threshold = _HIGHEST, _FIRST_THRESHOLD
    while count:
        left = 0
        for place in range(count):
            own = np.uint32(waiting[place])
            if scores[own] >= threshold:  # a worth only falls, so the last one bounds it
                worth = -np.int64(costs[own])
                for column in range(27):
                    other = np.uint32(1 + neighbours[own, column])
                    worth += shares[other] * max(nearest[other] - _SQUARES[column], 0)
                scores[own] = min(worth >> _SHIFT, ceiling)
                if scores[own] >= threshold:
                    _take(neighbours[own], nearest)
                    continue
            waiting[np.uint32(left)], left = own, left + 1
        count, ceiling = left, threshold - 1
        threshold -= max(_LEAST_STEP, abs(threshold) >> _STEP_BITS)


@inlined
def _take(around: np.ndarray, nearest: np.ndarray) -> None:
    for column in range(27):
        other = np.uint32(1 + around[column])
        nearest[other] = min(nearest[other], _SQUARES[column])
