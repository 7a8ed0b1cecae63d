"""Cutting a cloud into tiles, and showing each tile the edge of its neighbours."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from pcenhance.grid import morton, scaling
from pcenhance.grid.voxelising import REACH, Grid

TILE_POINTS = 1_100_000
"""A cloud of up to so many is one tile."""
TILE_EXTENT = 1 << 20
"""In voxels. It leaves room in a Morton key for a halo."""
HALO = 16
"""In cells."""
_CHUNK = 1 << 20
_FEW = 200  # a codec's fixed costs would outweigh so few points


@dataclass(frozen=True, eq=False)
class Split:
    tiles: list[np.ndarray]
    """The rows of each tile. No cell is in two tiles."""
    strays: np.ndarray
    """The rows of points that lie too far from the rest to be worth a tile."""


@dataclass(frozen=True, eq=False)
class CoarseTile:
    origin: np.ndarray
    """(3,) the lowest cell coordinate on each axis."""
    cells: np.ndarray
    """Keys, from the origin."""

    @classmethod
    def of(cls, cells: np.ndarray) -> "CoarseTile":
        """From (N, 3) cell coordinates, which may repeat."""
        origin = morton.low_corner(cells)
        return cls(origin, morton.voxel_set(cells - origin))

    @property
    def last(self) -> np.ndarray:
        """(3,) the highest cell coordinate on each axis."""
        return self.origin + morton.high_corner(morton.to_xyz(self.cells))


def split(xyz: np.ndarray, grid: Grid, scale: Fraction, most: int) -> Split:
    """Halve the cloud until each tile is narrow enough, and is `most` points or one cell."""
    corners = grid.voxels(np.stack([morton.low_corner(xyz), morton.high_corner(xyz)]))
    narrow = np.ptp(corners, axis=0).max() < TILE_EXTENT // 2 and np.abs(corners).max() < REACH
    if narrow and len(xyz) <= most:
        return Split([np.arange(len(xyz))], np.arange(0))
    cells, near = np.empty((3, len(xyz)), np.int64), np.empty(len(xyz), bool)
    for start in range(0, len(xyz), _CHUNK):
        voxels = grid.voxels(xyz[start : start + _CHUNK])
        near[start : start + _CHUNK] = (np.abs(voxels) < REACH).all(axis=1)
        cells[:, start : start + _CHUNK] = scaling.cells_of(voxels, scale).T
    tiles: list[np.ndarray] = []
    strays = [np.flatnonzero(~near)]
    for rows in _halve(cells, np.flatnonzero(near), int(TILE_EXTENT * scale), most):
        (tiles if len(rows) >= min(_FEW, most) else strays).append(rows)
    return Split(tiles, np.concatenate(strays))


def _halve(cells: np.ndarray, rows: np.ndarray, widest: int, most: int) -> Iterator[np.ndarray]:
    pending, few = [rows], min(_FEW, most)
    while pending:
        rows = pending.pop()
        extents = [np.ptp(column[rows]) for column in cells] if len(rows) >= few else [0]
        if max(extents) == 0 or (max(extents) < widest and len(rows) <= most):
            yield rows
            continue
        column = cells[np.argmax(extents)][rows]
        if max(extents) >= widest:
            cut = column.min() + max(extents) // 2
        else:  # into whole numbers of equal tiles
            tiles = -(-len(rows) // most)
            rank = len(rows) * (tiles // 2) // tiles
            cut = max(np.partition(column, rank)[rank], column.min() + 1)
        pending += [rows[column >= cut], rows[column < cut]]


class Mosaic:
    """The cells of some tiles."""

    def __init__(self, tiles: Sequence[CoarseTile]) -> None:
        self.tiles = tiles
        self._lows = np.array([tile.origin for tile in tiles]).reshape(-1, 3)
        self._highs = np.array([tile.last for tile in tiles]).reshape(-1, 3)

    def touching(self, tile: CoarseTile) -> list[int]:
        """The tiles that come within HALO of one's box."""
        near = (self._highs >= tile.origin - HALO) & (self._lows <= tile.last + HALO)
        return np.flatnonzero(near.all(axis=1)).tolist()

    def around(self, tile: CoarseTile) -> np.ndarray:
        """(n, 3) the other tiles' cells within HALO of one's box."""
        parts = [np.empty((0, 3), np.int64)]
        for other in (self.tiles[index] for index in self.touching(tile)):
            if other is not tile:
                xyz = morton.to_xyz(other.cells) + other.origin
                parts.append(xyz[in_halo(tile, xyz)])
        return np.concatenate(parts)


def in_halo(tile: CoarseTile, cells: np.ndarray) -> np.ndarray:
    """(n,) whether each of some (n, 3) cells is within HALO of a tile's box."""
    return ((cells >= tile.origin - HALO) & (cells <= tile.last + HALO)).all(axis=1)
