"""Principal component analysis of a few points, inside kernels."""

import math

import numpy as np

from pcenhance.grid.vectors import Vector, cross, dot, moved, scaled, vector
from pcenhance.jit import kernel

Matrix = tuple[Vector, Vector, Vector]


@kernel
def moments(offsets: np.ndarray, weights: np.ndarray, count: int) -> tuple[Vector, Matrix]:
    """The weighted sum of the first `count` offsets, and their scatter about their mean.

    Offsets from a nearby point keep their precision far from the origin, as positions would not.
    """
    total = 0.0
    first = x = y = z = (0.0, 0.0, 0.0)
    for row in range(count):
        offset, weight = vector(offsets, row), weights[row]
        total += weight
        first = moved(first, offset, weight)
        x = moved(x, offset, weight * offset[0])
        y = moved(y, offset, weight * offset[1])
        z = moved(z, offset, weight * offset[2])
    return first, (
        _centred(x, first, first[0], total),
        _centred(y, first, first[1], total),
        _centred(z, first, first[2], total),
    )


@kernel
def _centred(row: Vector, first: Vector, own: float, total: float) -> Vector:
    x, y, z = scaled(first, own)
    return row[0] - x / total, row[1] - y / total, row[2] - z / total


@kernel
def least_axis(scatter: Matrix) -> Vector:
    """A unit eigenvector for the least eigenvalue of a symmetric matrix, in closed form."""
    a, b, c = _less_diagonal(scatter, (scatter[0][0] + scatter[1][1] + scatter[2][2]) / 3)
    spread = math.sqrt((dot(a, a) + dot(b, b) + dot(c, c)) / 6)
    if spread == 0:
        return 1.0, 0.0, 0.0
    a, b, c = scaled(a, 1 / spread), scaled(b, 1 / spread), scaled(c, 1 / spread)
    cosine = min(max(dot(a, cross(b, c)) / 2, -1.0), 1.0)
    # The eigenvector is perpendicular to these rows.
    a, b, c = _less_diagonal((a, b, c), 2 * math.cos((math.acos(cosine) + 2 * math.pi) / 3))
    length, axis = _longest(cross(a, b), cross(a, c), cross(b, c))
    if length < 1e-6:
        # The points form a line, and so do the rows: any perpendicular will do.
        return _perpendicular(_longest(a, b, c)[1])
    return scaled(axis, 1 / length)


@kernel
def principal_axes(scatter: Matrix) -> Matrix:
    """Unit eigenvectors, longest axis first, with arbitrary signs."""
    normal = least_axis(scatter)
    u = _perpendicular(normal)
    v = cross(normal, u)
    along_u, along_v = _times(scatter, u), _times(scatter, v)
    angle = math.atan2(2 * dot(v, along_u), dot(u, along_u) - dot(v, along_v)) / 2
    longest = moved(scaled(u, math.cos(angle)), v, math.sin(angle))
    return longest, cross(normal, longest), normal


@kernel
def _times(matrix: Matrix, a: Vector) -> Vector:
    return dot(matrix[0], a), dot(matrix[1], a), dot(matrix[2], a)


@kernel
def _less_diagonal(matrix: Matrix, value: float) -> Matrix:
    a, b, c = matrix
    return (a[0] - value, a[1], a[2]), (b[0], b[1] - value, b[2]), (c[0], c[1], c[2] - value)


@kernel
def _perpendicular(a: Vector) -> Vector:
    length, axis = _longest((a[1], -a[0], 0.0), (a[2], 0.0, -a[0]), (0.0, a[2], -a[1]))
    return scaled(axis, 1 / length)


@kernel
def _longest(a: Vector, b: Vector, c: Vector) -> tuple[float, Vector]:
    best = b if dot(b, b) > dot(a, a) else a
    best = c if dot(c, c) > dot(best, best) else best
    return math.sqrt(dot(best, best)), best
