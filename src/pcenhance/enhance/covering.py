"""Ranking doubtful voxels by how much each would lower the expected error, given those before it.

Plain Top-K thickens the surface where the network is sure, and leaves holes where it is not. Here
a voxel is worth less once its neighbours have been taken, so the points spread over the doubt.
"""

import numpy as np

from pcenhance.grid import morton
from pcenhance.grid.levels import Level, cube
from pcenhance.jit import kernel
from pcenhance.nn.tables import PROBABILITY_BITS

_BITS = 10  # of a probability, and so of an expected squared distance
_SQUARES = (cube(-1, 1) ** 2).sum(axis=1).astype(np.int8)
_FAR = 5  # the squared distance of a voxel with no point among its 26 neighbours
_STRAY_WEIGHT = 16  # of a wrong point's error against a hole's; each step of evenness halves it
_SHIFT = 4  # from a worth to a score
_STEP = 32  # of the threshold between sweeps, in scores, at its finest


def scores(voxels: np.ndarray, chances: np.ndarray, taken: np.ndarray, evenness: int) -> np.ndarray:
    """An int16 for each of the distinct (N, 3) `voxels`, higher for those to be taken sooner.

    `chances` are their probabilities, and `taken` marks the ones that are in from the start.
    """
    keys = morton.to_keys(voxels)
    order = np.argsort(keys)
    shares = (chances[order] >> PROBABILITY_BITS - _BITS).astype(np.int16)
    neighbours, result = Level(keys[order]).neighbours, np.empty(len(keys), np.int16)
    result[order] = _sweep(neighbours, shares, taken[order], _STRAY_WEIGHT >> evenness, _SQUARES)
    return result


@kernel
def _sweep(
    neighbours: np.ndarray, shares: np.ndarray, taken: np.ndarray, weight: int, squares: np.ndarray
) -> np.ndarray:
    """Under a falling threshold, take each voxel in turn whose worth reaches it."""
    count, one = len(shares), 1 << _BITS
    shares = np.append(shares, np.int16(0))  # row -1, for absent neighbours
    nearest = np.full(count + 1, _FAR, np.int8)
    costs, scores = np.empty(count, np.int32), np.full(count, (1 << 15) - 2, np.int16)
    for row in range(count):
        alone = one  # the chance that no voxel shares a face with it
        for column in range(27):
            other = neighbours[row, column]
            if squares[column] == 1:
                alone = alone * (one - shares[other]) >> _BITS
            if taken[row]:
                nearest[other] = min(nearest[other], squares[column])
        costs[row] = weight * (one - shares[row]) * (one + alone) >> _BITS
    waiting, ceiling, threshold = np.flatnonzero(~taken), (1 << 15) - 2, 1 << 11
    while len(waiting):
        left = 0
        for place in range(len(waiting)):
            row = waiting[place]
            if scores[row] >= threshold:  # a worth only falls, so the last one bounds it
                worth = -costs[row]
                for column in range(27):
                    other = neighbours[row, column]
                    worth += shares[other] * max(nearest[other] - squares[column], 0)
                scores[row] = min(worth >> _SHIFT, ceiling)
            if scores[row] >= threshold:
                for column in range(27):
                    other = neighbours[row, column]
                    nearest[other] = min(nearest[other], squares[column])
            else:
                waiting[left] = row
                left += 1
        waiting, ceiling = waiting[:left], threshold - 1
        threshold -= max(_STEP, abs(threshold) >> 3)
    return scores
