"""The rule that the default quality keeps, for the encoder and for `verify`.

All but one point in a thousand have a decoded point no further away than their fourth-nearest
neighbour, or than 2 voxels on a voxel cloud.
"""

import math
from dataclasses import dataclass

import numpy as np
from pykdtree.kdtree import KDTree

from pcenhance.grid.rows import distinct_rows

RANK = 4
VOXELS = 2
POINTS_FOR_EACH_MISS = 1000
_BLOCK = 1 << 17


@dataclass(frozen=True)
class Distances:
    """From the input's points to the decoded ones."""

    points: int = 0
    squares: float = 0.0
    worst: float = 0.0

    @classmethod
    def of(cls, errors: np.ndarray) -> "Distances":
        return cls(len(errors), float(np.square(errors).sum()), float(errors.max(initial=0)))

    def __add__(self, other: "Distances") -> "Distances":
        worst = max(self.worst, other.worst)
        return Distances(self.points + other.points, self.squares + other.squares, worst)

    @property
    def rms(self) -> float:
        return math.sqrt(self.squares / max(self.points, 1))


def distances(xyz: np.ndarray, decoded: np.ndarray) -> np.ndarray:
    """(N,) from each point to the nearest decoded one."""
    tree = KDTree(np.ascontiguousarray(decoded, np.float64))
    return tree.query(np.ascontiguousarray(xyz, np.float64))[0]


def tolerances(xyz: np.ndarray, most: float, *, integral: bool) -> np.ndarray:
    """(N,) how far each point's decoded one may be. Any that is over `most` is infinite."""
    if integral and most <= VOXELS:
        return np.full(len(xyz), np.inf)
    distinct, places = distinct_rows(xyz)
    order = np.argsort(distinct)  # the file's order is usually kinder to the cache
    points = xyz.take(distinct[order], axis=0).astype(np.float64)
    counts = np.append(np.bincount(places)[order], RANK + 1)  # the last is for no neighbour
    tree, found = KDTree(points), np.empty(len(points))
    for start in range(0, len(points), _BLOCK):
        block = slice(start, start + _BLOCK)
        lengths, rows = tree.query(points[block], k=RANK + 1, distance_upper_bound=most)
        if len(points) < len(xyz):
            reached = counts[np.minimum(rows, len(points))].cumsum(axis=1) > RANK
            lengths = np.take_along_axis(lengths, reached.argmax(axis=1)[:, None], axis=1)
        found[order[block]] = lengths[:, -1]
    return np.maximum(found[places], VOXELS * integral)


def differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Absolute, as float64, and right even for 64-bit integers."""
    if first.dtype.kind == "f":
        return np.abs(np.subtract(first, second, dtype=np.float64))
    unsigned = np.dtype(f"u{first.itemsize}")
    larger, smaller = np.maximum(first, second), np.minimum(first, second)
    return (larger.view(unsigned) - smaller.view(unsigned)).astype(np.float64)
