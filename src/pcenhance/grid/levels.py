"""The octree above a set of voxels, with the tables that sparse convolutions gather by.

A table holds row numbers, and -1 where there is no voxel.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pcenhance.grid import morton
from pcenhance.intrinsics import uint32
from pcenhance.jit import kernel
from pcenhance.lazy import lazy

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
WINDOW = 125
AROUND = locate(PLACES[:, None] + cube(-1, 1)).astype(np.uint8)
"""(8, 27) where the neighbours of a child at each place are, as `locate` gives them."""
_WINDOW = locate(PLACES[:, None] + cube(-2, 2)).astype(np.uint8)  # (8, WINDOW)
_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.int16)

Each = Callable[[int, int, Callable[[slice], object]], object]
"""Calls a function on slices of the rows from a start to a stop, as `Device.each` does."""


@dataclass(frozen=True, eq=False)
class Level:
    """A set of voxels. Its tables and the levels above it are made when first used."""

    keys: np.ndarray
    depth: int = 4
    """How many levels above this one are worth making to find its neighbours."""

    def __len__(self) -> int:
        return len(self.keys)

    @lazy
    def _grouping(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        starts = morton.run_starts(self.keys >> 3)
        entries, families = (
            np.empty(len(self), np.int32),
            np.full(8 + 8 * len(starts), -1, np.int32),
        )
        _group(self.keys, entries, families[8:])
        return starts, entries, families  # led by an empty family, for absent parents

    @property
    def starts(self) -> np.ndarray:
        """The row of each parent's first child."""
        return self._grouping[0]

    @property
    def entries(self) -> np.ndarray:
        """(N,) where each voxel is in `families`: 8 × its parent's row + its place."""
        return self._grouping[1]

    @property
    def families(self) -> np.ndarray:
        """(parents, 8) the rows of each parent's children."""
        return self._grouping[2][8:].reshape(-1, 8)

    @lazy
    def masks(self) -> np.ndarray:
        """(1 + parents,) 0 for an absent parent, then each one's children as a bit by place."""
        return np.packbits(self._grouping[2] >= 0, bitorder="little")

    @lazy
    def above(self) -> "Level":
        return Level(self.keys[self.starts] >> 3, self.depth - 1)

    @lazy
    def neighbours(self) -> np.ndarray:
        """(N, 27) the rows at the offsets `cube(-1, 1)`."""
        return self._neighbours(lambda start, stop, work: work(slice(start, stop)))

    def _neighbours(self, each: Each) -> np.ndarray:
        table = np.empty((len(self), 27), np.int32)
        if self.depth <= 0:
            table.fill(-1)
            _search(self.keys, table)
        else:
            known = self.above.shared(each).neighbours, self._grouping[2], AROUND
            each(0, len(self), lambda rows: _inherit(self.entries[rows], *known, table[rows]))
        return table

    def is_alone(self) -> np.ndarray:
        """(N,) whether each voxel is its own only neighbour."""
        return np.einsum("ij->i", self.neighbours) == np.arange(-26, len(self) - 26)

    def window(self, rows: slice, width: int, one: int) -> np.ndarray:
        """(n, width) int16 that start with `one` for each occupied offset of `cube(-2, 2)`, and
        0 for the others. The columns from WINDOW on are for the caller to fill."""
        entries = self.entries[rows]
        found = np.empty((len(entries), width), np.int16)
        bits, occupied = (_BITS * np.int16(one)).view(np.int64), np.empty(27 * 8, np.int16)
        tables = self.above.neighbours, self.masks, _WINDOW, bits
        _window(entries, *tables, occupied.view(np.int64), occupied, found)
        return found

    def shared(self, each: Each) -> "Level":
        """This level with its neighbours found, by the threads that will then share them."""
        if "neighbours" not in vars(self):
            vars(self)["neighbours"] = self._neighbours(each)
        return self


@kernel
def _group(keys: np.ndarray, entries: np.ndarray, families: np.ndarray) -> None:
    family, last = -8, -1
    for row in range(len(keys)):
        family, last = family + 8 * (keys[row] >> 3 != last), keys[row] >> 3
        entries[row] = family + (keys[row] & 7)
        families[uint32(entries[row])] = row


@kernel
def _inherit(
    entries: np.ndarray,
    above: np.ndarray,
    families: np.ndarray,
    where: np.ndarray,
    table: np.ndarray,
) -> None:
    """A voxel's neighbours are children of its parent's, which are `above`."""
    for row in range(len(entries)):
        parent, place = uint32(entries[row] >> 3), uint32(entries[row] & 7)
        for column in range(27):
            entry = where[place, column]
            family = 8 + 8 * above[parent, uint32(entry >> 3)]
            table[row, column] = families[uint32(family + (entry & 7))]


@kernel
def _window(
    entries: np.ndarray,
    above: np.ndarray,
    masks: np.ndarray,
    where: np.ndarray,
    bits: np.ndarray,
    words: np.ndarray,
    occupied: np.ndarray,
    found: np.ndarray,
) -> None:
    """`occupied` is the int16 for each child of 27 parents, and `words` is the same memory."""
    parent = -1
    for row in range(len(entries)):
        if entries[row] >> 3 != parent:
            parent = entries[row] >> 3
            for column in range(27):
                mask = masks[uint32(1 + above[uint32(parent), column])]
                words[2 * column], words[2 * column + 1] = bits[mask, 0], bits[mask, 1]
        place = uint32(entries[row] & 7)
        for column in range(WINDOW):
            found[row, column] = occupied[where[place, column]]


@kernel
def _search(keys: np.ndarray, table: np.ndarray) -> None:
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
