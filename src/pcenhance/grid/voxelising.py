"""Choosing the grid that a cloud is coded on."""

from dataclasses import dataclass

import numpy as np
from pykdtree.kdtree import KDTree

from pcenhance.cloud import Lattice, PointCloud
from pcenhance.grid import morton
from pcenhance.grid.rows import row_hashes

INTEGERS = Lattice((1, 1, 1), (0, 0, 0))
REACH = 1 << 44
"""Voxel coordinates stay within ± this. Points beyond it are stored as they are."""
_SAMPLE = 20_000
_CHUNK = 1 << 20
_FINEST_USEFUL = 1 / 256  # of the spacing; on a finer grid, a wide cloud falls into many tiles


@dataclass(frozen=True)
class Grid:
    lattice: Lattice = INTEGERS
    whole: bool = True
    """Whether the input lay on the lattice, so that decoded points must too."""
    bits: int = 0
    """If not 0, every coordinate lies in [0, 2^bits)."""

    @property
    def bounds(self) -> tuple[int, int]:
        return (0, (1 << self.bits) - 1) if self.bits else (-2 * REACH, 2 * REACH)

    def voxels(self, xyz: np.ndarray) -> np.ndarray:
        """The int64 voxel of each position; coordinates out of reach become ±REACH."""
        with np.errstate(over="ignore"):
            nearest = xyz if self.lattice == INTEGERS and self.bits else self.lattice.nearest(xyz)
        return (nearest if self.bits else nearest.clip(-REACH, REACH)).astype(np.int64)

    def positions(self, voxels: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Voxel coordinates, whole or not, in the input's frame and type."""
        if self.lattice == INTEGERS and self.bits and dtype.kind == "f" and dtype.itemsize > 2:
            return voxels.astype(dtype)
        with np.errstate(over="ignore"):
            xyz = self.lattice.positions(voxels)
        if dtype.kind == "f":
            top = float(np.finfo(dtype).max)
            return xyz.clip(-top, top, out=xyz).astype(dtype, copy=False)
        limits = np.iinfo(dtype)
        return np.rint(xyz).clip(limits.min, np.nextafter(limits.max + 1.0, 0)).astype(dtype)


@dataclass(frozen=True)
class Spacing:
    """Distances from distinct points to their nearest neighbours."""

    median: float
    close: float
    """The 12th percentile."""


def choose_grid(cloud: PointCloud, voxel_size: float | None, *, lossless: bool) -> Grid:
    """Integers keep their grid. Others get one from their spacing, which no outlier moves."""
    if voxel_size is not None:
        return cubic(voxel_size)
    xyz = cloud.xyz
    low, high = float(xyz.min()), float(xyz.max())
    integers = None
    if _has_decimals(xyz, 0):
        integers = Grid(bits=max(int(high).bit_length(), 1) if low >= 0 and high < REACH else 0)
        if high - low <= morton.EXTENT:
            return integers
    found = spacing(xyz)
    if integers is not None and _FINEST_USEFUL * found.median <= 1:
        return integers
    # At the default scale of 1/2, cells are then 2/3 of the spacing and few points share one.
    size = max(min(found.median / 3, found.close / 2), found.median / 32)
    own = cloud.lattice or (_decimal_lattice(xyz) if lossless else None)
    if own is not None:
        step = min(map(abs, own.scale))
        wide = high - low > morton.EXTENT * step and step < _FINEST_USEFUL * found.median
        if step >= size or (lossless and not wide):
            return Grid(own)
    return cubic(float(f"{size:.2g}"))


def spacing(xyz: np.ndarray) -> Spacing:
    """Measured on a sample that the rows' order does not affect; 1 if there is none to measure."""
    _, distinct = np.unique(row_hashes(xyz.T), return_index=True)
    sample = xyz[distinct[:_SAMPLE]].astype(np.float64)
    distinct.sort()
    tree = KDTree(xyz[distinct].astype(np.float64, copy=False))
    distances = tree.query(sample, k=2)[0][:, 1]
    distances = distances[(distances > 1e-150) & (distances < 1e150)]
    if not len(distances):
        return Spacing(1, 1)
    return Spacing(*np.quantile(distances, [0.5, 0.12]).tolist())


def cubic(size: float) -> Grid:
    return Grid(Lattice((size, size, size), (0, 0, 0)), whole=False)


def _decimal_lattice(xyz: np.ndarray) -> Lattice | None:
    """For positions that were once text with few decimals."""
    for decimals in range(1, 8):
        if _has_decimals(xyz, decimals):
            step = float(f"1e-{decimals}")
            return Lattice((step, step, step), (0, 0, 0))
    return None


def _has_decimals(xyz: np.ndarray, decimals: int) -> bool:
    """Whether every coordinate is, in its type, the nearest to a number with so many decimals."""
    if xyz.dtype.kind != "f":
        return True
    for start in (0, *range(64, len(xyz), _CHUNK)):  # most clouds fail on their first rows
        part = xyz[start : start + (_CHUNK if start else 64)]
        with np.errstate(over="ignore", invalid="ignore"):
            rounded = np.round(part.astype(np.float64), decimals) if decimals else np.rint(part)
            if not np.array_equal(rounded.astype(xyz.dtype, copy=False), part):
                return False
    return True
