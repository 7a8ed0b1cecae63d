"""The grid that a cloud is coded on, and the way onto it and back."""

from dataclasses import dataclass, replace

import numpy as np

from pcenhance.cloud import Lattice
from pcenhance.colours import nearest_in_type

INTEGERS = Lattice((1, 1, 1), (0, 0, 0))
REACH = 1 << 44
"""Voxel coordinates stay within ± this. Points beyond it are stored as they are."""


@dataclass(frozen=True)
class Grid:
    lattice: Lattice = INTEGERS
    whole: bool = True
    """Whether the input lay on the lattice, so that decoded points must too."""
    low: tuple[int, ...] = (-2 * REACH,) * 3
    high: tuple[int, ...] = (2 * REACH,) * 3
    """The lowest and highest coordinates that a decoded voxel may have."""

    @classmethod
    def spaced(cls, steps: np.ndarray | float) -> "Grid":
        """For points that lie anywhere, with a voxel size for all axes or for each."""
        return cls(Lattice(tuple(np.broadcast_to(steps, 3)), (0, 0, 0)), whole=False)

    def between(self, first: tuple[float, ...], second: tuple[float, ...]) -> "Grid":
        """Bounded by two opposite corners."""
        low, high = np.sort(self.voxels(np.array([first, second])), axis=0).tolist()
        return replace(self, low=tuple(low), high=tuple(high))

    def voxels(self, xyz: np.ndarray) -> np.ndarray:
        """The int64 voxel of each position; coordinates out of reach become ±REACH."""
        if self.lattice == INTEGERS and self.whole and max(-min(self.low), *self.high) < REACH:
            return xyz.astype(np.int64)
        with np.errstate(over="ignore"):
            nearest = self.lattice.nearest(xyz)
        return nearest.clip(-REACH, REACH, out=nearest).astype(np.int64)

    def positions(self, voxels: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Voxel coordinates, whole or not, in the input's frame and type."""
        if self.lattice == INTEGERS and dtype.kind == "f" and dtype.itemsize > 2:
            return voxels.astype(dtype)
        with np.errstate(over="ignore"):
            return nearest_in_type(self.lattice.positions(voxels), dtype)
