"""The octree above a set of voxels, with the tables that sparse convolutions gather by.

A table holds row numbers, and -1 where there is no voxel.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcenhance.grid import morton
from pcenhance.jit import kernel

_Z_BITS = 0x1249249249249249


def cube(low: int, high: int) -> np.ndarray:
    """The (n³, 3) offsets from `low` to `high` inclusive, z fastest."""
    return np.indices((high - low + 1,) * 3).reshape(3, -1).T + low


def locate(offsets: np.ndarray) -> np.ndarray:
    """Where children lie among those of a parent's 27 neighbours: 8 × neighbour + place.

    `offsets` is (..., 3), from -2 to 3, in child voxels from the parent's low corner.
    """
    return (((offsets >> 1) + 1) @ (9, 3, 1) * 8 + (offsets & 1) @ (4, 2, 1)).astype(np.int32)


CENTRE = 13
"""A voxel's own column in its row of neighbours."""
PLACES = cube(0, 1)
_AROUND = locate(PLACES[:, None] + cube(-1, 1))  # (8, 27)
_WINDOW = locate(PLACES[:, None] + cube(-2, 2))  # (8, 125)


@dataclass(frozen=True, eq=False)
class Level:
    """A set of voxels. Its tables and the levels above it are made when first used."""

    keys: np.ndarray
    depth: int = 4
    """How many levels above this one are worth making to find its neighbours."""

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def starts(self) -> np.ndarray:
        """The row of each parent's first child."""
        return morton.run_starts(self.keys >> 3)

    @cached_property
    def above(self) -> "Level":
        return Level(self.keys[self.starts] >> 3, self.depth - 1)

    @cached_property
    def seats(self) -> np.ndarray:
        """(N,) 8 × the parent's row + the place in the parent."""
        counts = np.diff(self.starts, append=len(self))
        return (np.repeat(np.arange(len(counts)) * 8, counts) + (self.keys & 7)).astype(np.int32)

    @cached_property
    def families(self) -> np.ndarray:
        """(parents, 8) the rows of each parent's children."""
        table = np.full(len(self.starts) * 8, -1, np.int32)
        table[self.seats] = np.arange(len(self), dtype=np.int32)
        return table.reshape(-1, 8)

    @cached_property
    def neighbours(self) -> np.ndarray:
        """(N, 27) the rows at the offsets `cube(-1, 1)`."""
        if self.depth <= 0:
            return _search(self.keys)
        return _inherit(self.seats, self.above.neighbours, self.families, _AROUND)

    def window(self, rows: slice) -> np.ndarray:
        """(n, 125) whether each of the offsets `cube(-2, 2)` is occupied."""
        return _inherit(self.seats[rows], self.above.neighbours, self.families, _WINDOW) >= 0

    def prepared(self, levels: int) -> "Level":
        """This level with the tables of `levels` levels made, so that threads can share it."""
        level = self
        for _ in range(levels):
            _ = level.neighbours, level.families, level.above.neighbours
            level = level.above
        return self


@kernel
def _inherit(
    seats: np.ndarray, uncles: np.ndarray, families: np.ndarray, where: np.ndarray
) -> np.ndarray:
    table = np.empty((len(seats), where.shape[1]), np.int32)
    cousins = np.empty(27 * 8, np.int32)
    parent = -1
    for row in range(len(seats)):
        if seats[row] >> 3 != parent:
            parent = seats[row] >> 3
            for column in range(27):
                uncle = uncles[parent, column]
                for place in range(8):
                    cousins[column * 8 + place] = families[uncle, place] if uncle >= 0 else -1
        place = seats[row] & 7
        for column in range(where.shape[1]):
            table[row, column] = cousins[np.uint32(where[place, column])]
    return table


@kernel
def _search(keys: np.ndarray) -> np.ndarray:
    table = np.full((len(keys), 27), -1, np.int32)
    moved = np.empty((3, 3), np.int64)  # each axis's bits of a key after a step; -1 off the grid
    for row in range(len(keys)):
        table[row, CENTRE] = row
        for axis in range(3):
            mask = _Z_BITS << (2 - axis)
            bits = keys[row] & mask
            moved[axis, 0] = (bits - 1) & mask if bits else -1
            moved[axis, 1] = bits
            moved[axis, 2] = ((bits | ~mask) + 1) & mask if bits != mask else -1
        for column in range(CENTRE):
            key = moved[0, column // 9] | moved[1, column // 3 % 3] | moved[2, column % 3]
            low, high = 0, len(keys) - 1
            while low < high:
                middle = (low + high) >> 1
                if keys[middle] < key:
                    low = middle + 1
                else:
                    high = middle
            if keys[low] == key:
                table[row, column] = low
                table[low, 26 - column] = row
    return table
