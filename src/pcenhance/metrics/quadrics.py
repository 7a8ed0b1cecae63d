"""Least-squares quadrics over the tangent plane, for PCQM's curvatures and projections."""

import numpy as np

from pcenhance.grid.pca import moments, principal_axes
from pcenhance.grid.vectors import Vector, between, dot, moved, vector
from pcenhance.jit import kernel
from pcenhance.metrics.balls import Pillars, within

_TERMS = 6  # x², y², xy, x, y and 1
_TIE = 1 + 1e-9  # terms often tie on voxels, and rounding must not choose among them
_NEGLIGIBLE = 1e-12  # of a term's sum of squares, were every point as far away as the mean


@kernel
def curvatures(
    centres: np.ndarray, pillars: Pillars, weights: np.ndarray, radius: float
) -> np.ndarray:
    """The absolute mean curvature at each centre, or 0 where no point is within `radius`."""
    result = np.zeros(len(centres))
    found = np.empty(len(weights) + 1, np.int64)
    offsets, shares = np.empty((len(weights), 3)), np.empty(len(weights))
    system = np.empty((_TERMS + 2, _TERMS + 1))
    for row in range(len(centres)):
        count = within(pillars, vector(centres, row), radius, found)
        if not count:
            continue
        for rank in range(count):
            for axis in range(3):
                offsets[rank, axis] = pillars.xyz[found[rank], axis] - centres[row, axis]
            shares[rank] = weights[found[rank]]
        _fit(offsets, shares, count, system)
        xx, yy, xy, x, y = system[-1, 0], system[-1, 1], system[-1, 2], system[-1, 3], system[-1, 4]
        steepness = 1 + x * x + y * y
        bend = (1 + x * x) * yy + (1 + y * y) * xx - xy * x * y
        result[row] = abs(bend) / (steepness * np.sqrt(steepness))
    return result


@kernel
def projections(centres: np.ndarray, xyz: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Each centre moved onto its neighbours' quadric, or onto the first if that is nearer."""
    result = np.empty_like(centres)
    count = neighbours.shape[1]
    offsets, shares = np.empty((count, 3)), np.ones(count)
    system = np.empty((_TERMS + 2, _TERMS + 1))
    for row in range(len(centres)):
        step = between(centres, row, xyz, neighbours[row, 0], 1.0)
        if dot(step, step) > 0:
            for rank in range(count):
                for axis in range(3):
                    offsets[rank, axis] = xyz[neighbours[row, rank], axis] - centres[row, axis]
            normal = _fit(offsets, shares, count, system)
            if system[-1, 5] ** 2 <= dot(step, step):
                step = moved((0.0, 0.0, 0.0), normal, system[-1, 5])
        for axis in range(3):
            result[row, axis] = centres[row, axis] + step[axis]
    return result


@kernel
def _fit(offsets: np.ndarray, weights: np.ndarray, count: int, system: np.ndarray) -> Vector:
    """The normal. The terms' coefficients are left in the last row of `system`."""
    along, aside, normal = principal_axes(moments(offsets, weights, count)[1])
    # Sums of monomials, three to a tuple, of which the normal equations are made.
    squares = cubes = fourths = rest = low = high = (0.0, 0.0, 0.0)
    first = (0.0, 0.0, 0.0)
    for row in range(count):
        offset, weight = vector(offsets, row), weights[row]
        x, y, z = dot(offset, along), dot(offset, aside), dot(offset, normal)
        second = x * x, y * y, x * y
        first, squares = moved(first, (x, y, 1.0), weight), moved(squares, second, weight)
        cubes, fourths = moved(cubes, second, weight * x), moved(fourths, second, weight * x * x)
        rest = moved(rest, (y * y, x * y, y), weight * y * y)
        low, high = moved(low, (x, y, 1.0), weight * z), moved(high, second, weight * z)
    (x, y, total), (xx, yy, xy), (xxx, xyy, xxy) = first, squares, cubes
    (xxxx, xxyy, xxxy), (yyyy, xyyy, yyy) = fourths, rest
    equations = (
        (xxxx, xxyy, xxxy, xxx, xxy, xx, high[0]),
        (xxyy, yyyy, xyyy, xyy, yyy, yy, high[1]),
        (xxxy, xyyy, xxyy, xxy, xyy, xy, high[2]),
        (xxx, xyy, xxy, xx, xy, x, low[0]),
        (xxy, yyy, xyy, xy, yy, y, low[1]),
        (xx, yy, xy, x, y, total, low[2]),
    )
    reach = (xx + yy) / total
    for term in range(_TERMS):
        for column in range(_TERMS + 1):
            system[term, column] = equations[term][column]
        system[-2, term] = (
            _NEGLIGIBLE * total * (reach**2 if term < 3 else reach if term < 5 else 1)
        )
    _solve(system)
    return normal


@kernel
def _solve(system: np.ndarray) -> None:
    """Gauss-Jordan elimination, largest term first, in which terms that add nothing stay 0.

    Most fits to a coarse decode have too few points. This picks the solution that QR with column
    pivoting would. The last row but one holds each term's threshold.
    """
    used = 0
    for _ in range(_TERMS):
        pivot, largest = -1, 0.0
        for term in range(_TERMS):
            if not used >> term & 1 and system[term, term] > max(_TIE * largest, system[-2, term]):
                pivot, largest = term, system[term, term]
        if pivot < 0:
            break
        used |= 1 << pivot
        inverse = 1 / largest
        for term in range(_TERMS):
            if term != pivot:
                factor = system[term, pivot] * inverse
                for column in range(_TERMS + 1):
                    system[term, column] -= factor * system[pivot, column]
    for term in range(_TERMS):
        system[-1, term] = system[term, -1] / system[term, term] if used >> term & 1 else 0.0
