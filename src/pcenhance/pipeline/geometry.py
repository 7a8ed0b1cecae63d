"""From a tile's coarse cells to its points: the part that encoder and decoder both run."""

import zlib
from dataclasses import dataclass

import numpy as np

from pcenhance.enhance import poge
from pcenhance.enhance.poge import SUBSTEPS
from pcenhance.grid import morton, scaling
from pcenhance.grid.tiles import HALO, Mosaic
from pcenhance.grid.voxelising import Grid


@dataclass(frozen=True, eq=False)
class Placed:
    """A tile's decoded points."""

    voxels: np.ndarray
    """The set, from its own low corner, that carries their colours."""
    positions: np.ndarray
    """(N, 3) in the same order, in SUBSTEPS of a voxel of the whole grid."""

    def xyz(self, grid: Grid, dtype: np.dtype) -> np.ndarray:
        voxels = poge.nearest_voxels(self.positions) if grid.whole else self.positions / SUBSTEPS
        return grid.positions(voxels, dtype)


def content_check(voxels: np.ndarray, rgb: np.ndarray | None, so_far: int) -> int:
    """Continue the stream's content check."""
    so_far = zlib.crc32(voxels.astype("<i8", copy=False).data, so_far)
    return so_far if rgb is None else zlib.crc32(np.ascontiguousarray(rgb).data, so_far)


def plain(mosaic: Mosaic, index: int, grid: Grid) -> Placed:
    """Without PoGE: a point in the middle of each cell."""
    tile, scale = mosaic.tiles[index], mosaic.scale
    cells = morton.to_xyz(tile.cells) + tile.origin
    return Placed(tile.cells, middles(cells, mosaic, grid) if scale < 1 else cells * SUBSTEPS)


def middles(cells: np.ndarray, mosaic: Mosaic, grid: Grid) -> np.ndarray:
    if grid.whole:
        return scaling.middle_voxels(cells, mosaic.scale).clip(*grid.bounds) * SUBSTEPS
    ends = scaling.first_voxels(cells, mosaic.scale) + scaling.first_voxels(cells + 1, mosaic.scale)
    return (ends - 1) * (SUBSTEPS // 2)


@dataclass(frozen=True, eq=False)
class Frame:
    """A tile and its halo near the origin, moved by whole periods of the cells' widths."""

    cells: poge.Cells
    first_cell: np.ndarray
    first_voxel: np.ndarray

    @classmethod
    def of(cls, mosaic: Mosaic, index: int, grid: Grid) -> "Frame":
        tile, scale = mosaic.tiles[index], mosaic.scale
        periods = (tile.origin - HALO - 1) // scale.numerator
        first_cell, first_voxel = periods * scale.numerator, periods * scale.denominator
        own = morton.to_keys(morton.to_xyz(tile.cells) + (tile.origin - first_cell))
        own.sort()
        keys = np.sort(np.append(own, morton.to_keys(mosaic.halo(index) - first_cell)))
        keys = keys[morton.run_starts(keys)]
        bounds = np.array(grid.bounds)[:, None] - first_voxel
        return cls(poge.Cells(keys, morton.find(keys, own), scale, bounds), first_cell, first_voxel)

    def place(self, positions: np.ndarray) -> Placed:
        """PoGE's output, which is in this frame."""
        voxels = poge.nearest_voxels(positions)
        if len(voxels) == len(self.cells.own):  # the cells are denser, so colour costs less on them
            voxels = scaling.cells_of(voxels, self.cells.scale)
        voxels -= morton.low_corner(voxels)
        keys = morton.to_keys(voxels)
        order = np.argsort(keys)
        return Placed(keys[order], positions.take(order, axis=0) + self.first_voxel * SUBSTEPS)
