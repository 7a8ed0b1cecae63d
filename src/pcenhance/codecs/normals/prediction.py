"""Predicting a normal from those already coded and from the surface, with weights that learn.

The prediction is the neighbours' mean normal plus a weighted sum of hints, each a vector that
points from that mean towards another guess. Least squares finds the weights as coding goes.
"""

import math

import numpy as np

from pcenhance.codecs.normals.neighbours import COUNT
from pcenhance.grid.vectors import Vector, cross, dot, moved, scaled, vector
from pcenhance.jit import helper

Matrix = tuple[Vector, Vector, Vector]

ZERO = (0.0, 0.0, 0.0)
UP = (0.0, 0.0, 1.0)
_SINGLES = 3  # the nearest coded normals are hints of their own
_SLOPE, _NEAR_PLANE, _NEAR_BEND, _WIDE_PLANE, _WIDE_BEND, HINTS = range(_SINGLES, _SINGLES + 6)
_NEAR = 6  # the neighbours in the smaller of the two planes
_CODED = 8  # the most coded neighbours that are used
_SOFTENING = 0.25  # of the third neighbour's squared distance, added to each before weighting
_SLOPE_RIDGE, _PLANE_RIDGE = 0.0625, 0.015625  # shares of a scatter matrix's trace
_MEMORY = 1 - 1 / 1024
_WEIGHT_RIDGE = 0.25
_WEIGHT_BOUND = 4.0
# The columns of what is kept for each point, after its normal.
NEAR_PLANE, WIDE_PLANE, MISS, KNOWN, COLUMNS = 3, 6, 9, 10, 11


@helper
def unit(a: Vector, otherwise: Vector) -> Vector:
    length = math.sqrt(dot(a, a))
    return scaled(a, 1 / length) if length > 1e-100 else otherwise


@helper
def store(table: np.ndarray, row: int, column: int, a: Vector) -> None:
    table[row, column], table[row, column + 1], table[row, column + 2] = a


@helper
def _load(table: np.ndarray, row: int, column: int) -> Vector:
    return table[row, column], table[row, column + 1], table[row, column + 2]


@helper
def _grown(matrix: Matrix, a: Vector, weight: float) -> Matrix:
    """`matrix + weight × a aᵀ`."""
    x, y, z = scaled(a, weight)
    return moved(matrix[0], a, x), moved(matrix[1], a, y), moved(matrix[2], a, z)


@helper
def _solved(scatter: Matrix, ridge: float, a: Vector) -> Vector:
    """`a` divided by the scatter matrix, whose diagonal is first raised so that it can be."""
    x, y, z = scatter
    lift = ridge * abs(x[0] + y[1] + z[2]) + 1e-6
    x, y, z = (x[0] + lift, x[1], x[2]), (y[0], y[1] + lift, y[2]), (z[0], z[1], z[2] + lift)
    first = cross(y, z)
    return scaled((dot(first, a), dot(cross(z, x), a), dot(cross(x, y), a)), 1 / dot(x, first))


@helper
def _fit_planes(
    xyz: np.ndarray, table: np.ndarray, row: int, mean: Vector, kept: np.ndarray
) -> None:
    """Two steps of inverse iteration turn `mean` towards the normal of the points around, as far
    as they have one."""
    scatter, total, count = (ZERO, ZERO, ZERO), ZERO, 1
    for rank in range(COUNT):
        if table[row, rank] >= 0:
            offset = moved(vector(xyz, table[row, rank]), vector(xyz, row), -1.0)
            scatter, total = _grown(scatter, offset, 1.0), moved(total, offset, 1.0)
            count += 1
        if rank == _NEAR - 1 or rank == COUNT - 1:
            centred, normal = _grown(scatter, total, -1 / count), mean
            for _ in range(2):
                normal = unit(_solved(centred, _PLANE_RIDGE, normal), mean)
            store(kept, row, NEAR_PLANE if rank < _NEAR else WIDE_PLANE, normal)


@helper
def survey(
    xyz: np.ndarray,
    table: np.ndarray,
    row: int,
    last: int,
    kept: np.ndarray,
    coded: np.ndarray,
    hints: np.ndarray,
) -> tuple[Vector, float, float, int]:
    """Fill in the hints. Return the mean normal, the neighbours' spread about it and their mean
    miss, both as squared chords, and how many of them face the other way.

    `last` is the latest row with a direction, or -1, and `coded` is room for (COUNT, 5) numbers.
    """
    count, own = 0, vector(xyz, row)
    for rank in range(COUNT):
        other = table[row, rank]
        coded[count, 4] = other
        count += (other >= 0) & (kept[other, KNOWN] > 0) & (count < _CODED)
    if not count and last >= 0:
        coded[0, 4], count = last, 1
    third = moved(vector(xyz, table[row, 2]), own, -1.0)
    softening = _SOFTENING * dot(third, third) + 1
    lead = vector(kept, int(coded[0, 4])) if count else UP

    total = miss = 0.0
    opposed = 0
    mean = centre = near = wide = ZERO
    for at in range(count):
        other = int(coded[at, 4])
        offset = moved(vector(xyz, other), own, -1.0)
        closeness = softening / (dot(offset, offset) + softening)
        weight = closeness * closeness
        side = -1.0 if dot(vector(kept, other), lead) < 0 else 1.0
        opposed += side < 0
        store(coded, at, 0, scaled(vector(kept, other), side))
        coded[at, 3] = weight
        total, miss = total + weight, miss + weight * kept[other, MISS]
        mean, centre = moved(mean, vector(coded, at), weight), moved(centre, offset, weight)
        near = moved(near, _load(kept, other, NEAR_PLANE), weight * side)
        wide = moved(wide, _load(kept, other, WIDE_PLANE), weight * side)
    share = 1 / total if count else 0.0
    mean, centre = unit(scaled(mean, share), UP), scaled(centre, share)

    scatter = ZERO, ZERO, ZERO
    for at in range(count):
        offset = moved(moved(vector(xyz, int(coded[at, 4])), own, -1.0), centre, -1.0)
        scatter = _grown(scatter, offset, coded[at, 3] * share)
    lever = _solved(scatter, _SLOPE_RIDGE, centre)
    slope, spread = ZERO, 0.0
    for at in range(count):
        offset = moved(moved(vector(xyz, int(coded[at, 4])), own, -1.0), centre, -1.0)
        change, weight = moved(vector(coded, at), mean, -1.0), coded[at, 3] * share
        slope = moved(slope, change, -weight * min(max(dot(offset, lever), -4.0), 4.0))
        spread += weight * dot(change, change)

    _fit_planes(xyz, table, row, mean, kept)
    for at in range(_SINGLES):
        store(hints, at, 0, vector(coded, at) if at < count else ZERO)
    store(hints, _SLOPE, 0, slope)
    store(hints, _NEAR_PLANE, 0, _load(kept, row, NEAR_PLANE))
    store(hints, _NEAR_BEND, 0, scaled(near, share))
    store(hints, _WIDE_PLANE, 0, _load(kept, row, WIDE_PLANE))
    store(hints, _WIDE_BEND, 0, scaled(wide, share))
    for at in range(HINTS):  # only what lies across the mean can turn it
        store(hints, at, 0, moved(vector(hints, at), mean, -dot(vector(hints, at), mean)))
    return mean, spread, miss * share, opposed


@helper
def predict(mean: Vector, hints: np.ndarray, fit: np.ndarray) -> Vector:
    """`fit` is (HINTS, HINTS + 2): the normal equations, their right side, and the weights."""
    guess = mean
    for at in range(HINTS):
        guess = moved(guess, vector(hints, at), fit[at, HINTS + 1])
    return unit(guess, mean)


@helper
def learn(hints: np.ndarray, fit: np.ndarray, normal: Vector, trust: float) -> None:
    """Add one point to the normal equations, and take one Gauss-Seidel sweep over the weights."""
    for at in range(HINTS):
        hint = scaled(vector(hints, at), trust)
        rest = fit[at, HINTS] = fit[at, HINTS] * _MEMORY + dot(hint, normal)
        fit[at, HINTS + 1] = 0.0
        for other in range(HINTS):
            fit[at, other] = fit[at, other] * _MEMORY + dot(hint, vector(hints, other))
            rest -= fit[at, other] * fit[other, HINTS + 1]
        weight = rest / (fit[at, at] + _WEIGHT_RIDGE)
        fit[at, HINTS + 1] = min(max(weight, -_WEIGHT_BOUND), _WEIGHT_BOUND)
