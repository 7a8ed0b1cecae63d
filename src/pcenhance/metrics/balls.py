"""Every point within a radius, found inside kernels."""

from typing import NamedTuple

import numpy as np

from pcenhance.grid.vectors import Vector
from pcenhance.jit import kernel


class Pillars(NamedTuple):
    """Points in square pillars, each sorted by z. A tuple, so that kernels can take it."""

    xyz: np.ndarray
    rows: np.ndarray
    """Where each point came from."""
    starts: np.ndarray
    """Where each pillar starts in `xyz`, by x and then y, and where the last one ends."""
    across: int
    side: float

    @classmethod
    def of(cls, xyz: np.ndarray, side: float) -> "Pillars":
        """`xyz` must be non-negative, and span a few thousand sides at most."""
        x, y = (xyz[:, :2] / side).astype(np.int64).T
        across = int(max(x.max(initial=0), y.max(initial=0))) + 1
        pillars = x * across + y
        rows = np.argsort(pillars + xyz[:, 2] / (2 * xyz[:, 2].max(initial=side)), kind="stable")
        starts = np.searchsorted(pillars[rows], np.arange(across**2 + 1))
        return cls(xyz.take(rows, axis=0), rows, starts, across, side)


@kernel
def within(pillars: Pillars, centre: Vector, radius: float, found: np.ndarray) -> int:
    """Fill `found` with the places in `pillars.xyz` nearer than `radius`; return how many."""
    xyz, _, starts, across, side = pillars
    x, y, z = centre
    count = 0
    for i in range(max(int((x - radius) / side), 0), min(int((x + radius) / side) + 1, across)):
        for j in range(max(int((y - radius) / side), 0), min(int((y + radius) / side) + 1, across)):
            place, end = starts[i * across + j], starts[i * across + j + 1]
            high = end
            while place < high:
                middle = (place + high) >> 1
                if xyz[middle, 2] <= z - radius:
                    place = middle + 1
                else:
                    high = middle
            while place < end and xyz[place, 2] < z + radius:
                square = (xyz[place, 0] - x) ** 2 + (xyz[place, 1] - y) ** 2
                found[count] = place
                count += square + (xyz[place, 2] - z) ** 2 < radius * radius
                place += 1
    return count
