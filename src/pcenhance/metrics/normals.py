"""Unit normals by principal component analysis, turned to agree with their neighbours.

The sign matters: D2 averages normals as they are, so opposed ones would cancel and hide errors.
"""

import math

import numpy as np

from pcenhance.jit import kernel
from pcenhance.metrics.matching import CHUNK, PointSet

NEIGHBOURS = 16  # the point itself included
_GRADES = 8  # of agreement between two normals, in place of a priority queue

Vector = tuple[float, float, float]


def estimate_normals(points: PointSet) -> np.ndarray:
    """(N, 3), in the order of `points.xyz`."""
    chunks = (points.xyz[start : start + CHUNK] for start in range(0, len(points), CHUNK))
    neighbours = np.concatenate([points.nearest(chunk, NEIGHBOURS)[1] for chunk in chunks])
    normals = _fit_planes(points.xyz, neighbours)
    _orient(normals, neighbours)
    return normals


@kernel
def _fit_planes(xyz: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    normals = np.empty_like(xyz)
    count = neighbours.shape[1]
    for row in range(len(xyz)):
        sx = sy = sz = xx = yy = zz = xy = xz = yz = 0.0
        for rank in range(count):
            # Offsets from the point keep their precision far from the origin.
            other = neighbours[row, rank]
            x = xyz[other, 0] - xyz[row, 0]
            y = xyz[other, 1] - xyz[row, 1]
            z = xyz[other, 2] - xyz[row, 2]
            sx, sy, sz = sx + x, sy + y, sz + z
            xx, yy, zz = xx + x * x, yy + y * y, zz + z * z
            xy, xz, yz = xy + x * y, xz + x * z, yz + y * z
        xx, yy, zz = xx - sx * sx / count, yy - sy * sy / count, zz - sz * sz / count
        xy, xz, yz = xy - sx * sy / count, xz - sx * sz / count, yz - sy * sz / count
        normals[row, 0], normals[row, 1], normals[row, 2] = _least_axis(xx, yy, zz, xy, xz, yz)
    return normals


@kernel
def _least_axis(xx: float, yy: float, zz: float, xy: float, xz: float, yz: float) -> Vector:
    """A unit eigenvector for the least eigenvalue of a symmetric matrix, in closed form."""
    mean = (xx + yy + zz) / 3
    xx, yy, zz = xx - mean, yy - mean, zz - mean
    spread = math.sqrt((xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz)) / 6)
    if spread == 0:
        return 0.0, 0.0, 1.0
    xx, yy, zz = xx / spread, yy / spread, zz / spread
    xy, xz, yz = xy / spread, xz / spread, yz / spread
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    least = 2 * math.cos((math.acos(min(max(determinant / 2, -1.0), 1.0)) + 2 * math.pi) / 3)
    # The eigenvector is perpendicular to these rows.
    a, b, c = (xx - least, xy, xz), (xy, yy - least, yz), (xz, yz, zz - least)
    length, axis = _longest(_cross(a, b), _cross(a, c), _cross(b, c))
    if length < 1e-6:
        # The points form a line, and so do the rows: any perpendicular will do.
        _, line = _longest(a, b, c)
        length, axis = _longest(
            (0.0, line[2], -line[1]), (line[2], 0.0, -line[0]), (line[1], -line[0], 0.0)
        )
    return axis[0] / length, axis[1] / length, axis[2] / length


@kernel
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def _longest(a: Vector, b: Vector, c: Vector) -> tuple[float, Vector]:
    best, most = a, 0.0
    for vector in (a, b, c):
        square = vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2
        if square > most:
            best, most = vector, square
    return math.sqrt(most), best


@kernel
def _orient(normals: np.ndarray, neighbours: np.ndarray) -> None:
    """Spread one sign over each surface, along the most nearly parallel neighbours first."""
    done = np.zeros(len(normals), np.bool_)
    grades = np.full(len(normals), _GRADES, np.int8)  # the best offer so far; 0 is parallel
    stacks = np.empty((_GRADES, len(normals)), np.uint32)
    heights = np.zeros(_GRADES, np.int64)
    for seed in range(len(normals)):
        if done[seed]:
            continue
        # A stray point is nobody's neighbour, but has neighbours to follow.
        for other in neighbours[seed]:
            if done[other]:
                _turn(normals, seed, _dot(normals, seed, other))
                break
        stacks[0, 0], heights[0] = seed, 1
        grade = 0
        while grade < _GRADES:
            if heights[grade] == 0:
                grade += 1
                continue
            heights[grade] -= 1
            row = stacks[grade, heights[grade]]
            if done[row]:
                continue
            done[row] = True
            for other in neighbours[row]:
                if done[other]:
                    continue
                agreement = _dot(normals, row, other)
                offer = min(int((1 - abs(agreement)) * _GRADES), _GRADES - 1)
                if offer < grades[other]:
                    _turn(normals, other, agreement)
                    grades[other] = offer
                    stacks[offer, heights[offer]] = other
                    heights[offer] += 1
                    grade = min(grade, offer)


@kernel
def _dot(normals: np.ndarray, a: int, b: int) -> float:
    return (
        normals[a, 0] * normals[b, 0]
        + normals[a, 1] * normals[b, 1]
        + normals[a, 2] * normals[b, 2]
    )


@kernel
def _turn(normals: np.ndarray, row: int, agreement: float) -> None:
    if agreement < 0:
        for axis in range(3):
            normals[row, axis] = -normals[row, axis]
