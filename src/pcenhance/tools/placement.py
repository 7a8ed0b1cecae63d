"""From a tile's cells to its points: the part that encoder and decoder both run."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from pcenhance.enhance import poge
from pcenhance.enhance.poge import SUBSTEPS
from pcenhance.grid import morton, scaling
from pcenhance.grid.tiles import HALO, CoarseTile
from pcenhance.grid.voxelising import INTEGERS, Grid
from pcenhance.stream.contents import POSITION, Box, Header


@dataclass(frozen=True, eq=False)
class Placed:
    """A tile's decoded points."""

    voxels: np.ndarray
    """The set, from its own low corner, that carries their colours."""
    positions: np.ndarray
    """(N, 3) in the same order, in SUBSTEPS of a voxel of the whole grid."""

    @classmethod
    def in_middles(cls, tile: CoarseTile, scale: Fraction, grid: Grid) -> "Placed":
        return cls(tile.cells, middles(morton.to_xyz(tile.cells) + tile.origin, scale, grid))


def middles(cells: np.ndarray, scale: Fraction, grid: Grid) -> np.ndarray:
    """Where a cell's point lies when nothing better is known, in SUBSTEPS."""
    if scale == 1:
        return cells * SUBSTEPS
    if grid.whole:
        return scaling.middle_voxels(cells, scale).clip(grid.low, grid.high) * SUBSTEPS
    ends = scaling.first_voxels(cells, scale) + scaling.first_voxels(cells + 1, scale)
    return (ends - 1) * (SUBSTEPS // 2)


def leave_grid(positions: np.ndarray, grid: Grid, header: Header, box: Box | None) -> np.ndarray:
    """Positions in SUBSTEPS, in the source's frame and type."""
    voxels = poge.nearest_voxels(positions) if grid.whole else positions / SUBSTEPS
    if box is None or (grid.whole and grid.lattice == (header.lattice or INTEGERS)):
        return grid.positions(voxels, header.columns[POSITION].dtype)
    return header.positions(grid.positions(voxels, np.dtype(np.float64)), box)


@dataclass(frozen=True, eq=False)
class Window:
    """A tile and its halo near the origin, moved by whole periods of the cells' widths."""

    cells: poge.Cells
    first_cell: np.ndarray
    first_voxel: np.ndarray

    @classmethod
    def of(cls, tile: CoarseTile, halo: np.ndarray, scale: Fraction, grid: Grid) -> "Window":
        periods = (tile.origin - HALO - 1) // scale.numerator
        first_cell, first_voxel = periods * scale.numerator, periods * scale.denominator
        keys = own = morton.voxel_set(morton.to_xyz(tile.cells) + (tile.origin - first_cell))
        if len(halo):
            keys = np.sort(np.append(own, morton.to_keys(halo - first_cell)))
            keys = keys[morton.run_starts(keys)]
        bounds = np.array([grid.low, grid.high]) - first_voxel
        return cls(poge.Cells(keys, morton.find(keys, own), scale, bounds), first_cell, first_voxel)

    def place(self, positions: np.ndarray) -> Placed:
        """PoGE's output, which is in this window."""
        voxels = poge.nearest_voxels(positions)
        if len(voxels) == len(self.cells.own):  # the cells are denser, so colour costs less on them
            voxels = scaling.cells_of(voxels, self.cells.scale)
        voxels -= morton.low_corner(voxels)
        keys, order = morton.sort(morton.to_keys(voxels))
        ordered = positions.take(order, axis=0)
        ordered += self.first_voxel * SUBSTEPS
        return Placed(keys, ordered)
