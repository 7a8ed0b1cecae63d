"""Choosing the grid that a cloud is coded on."""

import math

import numpy as np

from pcenhance.cloud import Lattice, PointCloud
from pcenhance.grid import morton
from pcenhance.grid.axes import Axes, filled_extents
from pcenhance.grid.spacing import neighbour_offsets, spacing
from pcenhance.grid.voxelising import Grid

_FINEST_USEFUL = 1 / 256  # of the spacing; on a finer grid, a wide cloud falls into many tiles
_FEWEST_STEPS, _MOST_THIN_STEPS = 64, 4096
"""Across an axis that is not flat."""
_SOLID_SPACING = 2  # voxels
_FINEST_SHORT = 0.02  # of the spacing that as many points would have on a square
_BLOCK = 1 << 20


def choose_grid(cloud: PointCloud, axes: Axes | None = None) -> Grid:
    """Integers keep their grid. Others get one from their spacing, which no outlier moves.

    `axes` are those of the whole cloud, if this is a part of it.
    """
    xyz, axes = cloud.xyz, axes or Axes.of(cloud)
    extents = axes.extents
    few_steps = (extents > 0) & (extents < _FEWEST_STEPS) & (8 * extents < extents.max())
    integral = has_decimals(xyz, 0)
    if integral and extents.max() <= morton.EXTENT and not few_steps.any():
        return Grid()
    found = spacing(xyz)
    if integral and (extents.max() <= morton.EXTENT or _FINEST_USEFUL * found.median <= 1):
        if found.median <= _SOLID_SPACING:
            return Grid()
        halvings = [math.frexp(_FEWEST_STEPS / extent)[1] for extent in extents[few_steps]]
        steps = np.ones(3)
        steps[few_steps] = np.ldexp(1.0, -np.array(halvings, int))
        return Grid(Lattice((steps[0], steps[1], steps[2]), (0, 0, 0)))
    steps = _steps(xyz, axes, found.voxel_size)
    if cloud.lattice is not None:
        own = np.abs(cloud.lattice.scale)
        if ((own >= steps) & ((extents == 0) | (own * _FEWEST_STEPS <= extents))).all():
            return Grid(cloud.lattice)
    return spaced(steps)


def spaced(steps: np.ndarray) -> Grid:
    """A grid with about these voxel sizes, in round numbers."""
    return Grid.spaced(np.array([float(f"{step:.2g}") for step in steps.clip(1e-300, 1e300)]))


def _steps(xyz: np.ndarray, axes: Axes, size: float) -> np.ndarray:
    """A voxel size for each axis: `size`, or less where that would coarsen one axis unduly."""
    extents, steps = axes.extents, np.full(3, size)
    if short := list(axes.short):
        with np.errstate(over="ignore"):
            plan = (xyz[:, short] / extents[short]).clip(-1e300, 1e300)
        own = filled_extents(xyz)[short] / extents[short]
        least = _FINEST_SHORT * math.sqrt(own.prod() / len(xyz))
        steps[short] = np.minimum(size, max(spacing(plan).voxel_size, least) * extents[short])
    if thin := list(axes.thin):
        offsets = np.sort(neighbour_offsets(xyz)[:, thin], axis=0)
        usual = offsets[: len(offsets) - len(offsets) // 10].mean(axis=0)
        steps[thin] = np.minimum(size, np.maximum(usual / 2, extents[thin] / _MOST_THIN_STEPS))
    return np.where(extents > 0, np.minimum(steps, extents / _FEWEST_STEPS), steps)


def has_decimals(xyz: np.ndarray, decimals: int) -> bool:
    """Whether every coordinate is, in its type, the nearest to a number with so many decimals."""
    if xyz.dtype.kind != "f":
        return True
    for start in (0, *range(64, len(xyz), _BLOCK)):  # most clouds fail on their first rows
        part = xyz[start : start + (_BLOCK if start else 64)]
        with np.errstate(over="ignore", invalid="ignore"):
            rounded = np.round(part.astype(np.float64), decimals) if decimals else np.rint(part)
            if not np.array_equal(rounded.astype(xyz.dtype, copy=False), part):
                return False
    return True
