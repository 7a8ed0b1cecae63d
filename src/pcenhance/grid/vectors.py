"""Three-vectors for kernels, as tuples, which cost no allocation."""

import numpy as np

from pcenhance.jit import kernel

Vector = tuple[float, float, float]
_widen = np.float64  # in a kernel `float` keeps float32, and a tuple of mixed types has no index


@kernel
def vector(rows: np.ndarray, row: int) -> Vector:
    return _widen(rows[row, 0]), _widen(rows[row, 1]), _widen(rows[row, 2])


@kernel
def between(starts: np.ndarray, start: int, ends: np.ndarray, end: int, unit: float) -> Vector:
    inverse = 1 / unit
    return (
        (ends[end, 0] - starts[start, 0]) * inverse,
        (ends[end, 1] - starts[start, 1]) * inverse,
        (ends[end, 2] - starts[start, 2]) * inverse,
    )


@kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@kernel
def moved(a: Vector, along: Vector, factor: float) -> Vector:
    """a + factor × along."""
    return a[0] + factor * along[0], a[1] + factor * along[1], a[2] + factor * along[2]
