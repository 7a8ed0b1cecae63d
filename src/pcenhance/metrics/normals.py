"""Unit normals by principal component analysis, turned to agree with their neighbours.

The sign matters: D2 averages normals as they are, so opposed ones would cancel and hide errors.
"""

import numpy as np

from pcenhance.grid.pca import least_axis, moments
from pcenhance.grid.vectors import dot, vector
from pcenhance.jit import kernel
from pcenhance.metrics.matching import CHUNK, PointSet

NEIGHBOURS = 16  # the point itself included
_GRADES = 8  # of agreement between two normals, in place of a priority queue


def estimate_normals(points: PointSet) -> np.ndarray:
    """(N, 3), in the order of `points.xyz`."""
    starts = range(0, len(points), CHUNK)
    neighbours = np.concatenate([_nearest(points, slice(row, row + CHUNK)) for row in starts])
    normals = _fit_planes(points.xyz, neighbours)
    _orient(normals, neighbours)
    return normals


def _nearest(points: PointSet, rows: slice) -> np.ndarray:
    counts, _, voxels = points.shells(points, rows, NEIGHBOURS)
    neighbours = np.empty((len(counts), min(NEIGHBOURS, len(points))), np.int32)
    found = counts > 0
    firsts = (np.cumsum(counts) - counts)[found]
    neighbours[found] = voxels[firsts[:, None] + np.arange(neighbours.shape[1])]
    if not found.all():
        neighbours[~found] = points.nearest(points.xyz[rows][~found], NEIGHBOURS)[1]
    return neighbours


@kernel
def _fit_planes(xyz: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    normals = np.empty_like(xyz)
    count = neighbours.shape[1]
    offsets, weights = np.empty((count, 3)), np.ones(count)
    for row in range(len(xyz)):
        for rank in range(count):
            for axis in range(3):
                offsets[rank, axis] = xyz[neighbours[row, rank], axis] - xyz[row, axis]
        normal = least_axis(moments(offsets, weights, count)[1])
        normals[row, 0], normals[row, 1], normals[row, 2] = normal
    return normals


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
                _turn(normals, seed, dot(vector(normals, seed), vector(normals, other)))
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
                agreement = dot(vector(normals, row), vector(normals, other))
                offer = min(int((1 - abs(agreement)) * _GRADES), _GRADES - 1)
                if offer < grades[other]:
                    _turn(normals, other, agreement)
                    grades[other] = offer
                    stacks[offer, heights[offer]] = other
                    heights[offer] += 1
                    grade = min(grade, offer)


@kernel
def _turn(normals: np.ndarray, row: int, agreement: float) -> None:
    if agreement < 0:
        for axis in range(3):
            normals[row, axis] = -normals[row, axis]
