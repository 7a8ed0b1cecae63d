"""Finer grids for the points that lie too close together for a region's own."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from pcenhance.grid import scaling
from pcenhance.grid.choosing import spaced
from pcenhance.grid.voxelising import Grid
from pcenhance.stream.contents import Box, Header
from pcenhance.tools.placement import leave_grid, middles

_MOST_LAYERS = 8
_FEWEST_POINTS = 200  # for a layer; fewer are cheaper kept exactly
_SHRINKS = 0.5 ** (np.arange(13) / 2)
_BITS_A_SHRINK, _BITS_A_LAYER = 1.4, 20
"""What a point costs for each of those, and for being among the scattered points of a layer."""
_SAMPLE = 1 << 15


@dataclass(frozen=True, eq=False)
class Layer:
    rows: np.ndarray
    grid: Grid


def worst_error(grid: Grid, scale: Fraction) -> float:
    """The furthest that a point can be from a decoded point in its cell."""
    with np.errstate(over="ignore"):
        diagonal = float(np.sqrt(np.square(grid.lattice.scale).sum()))
    return diagonal * (scaling.widest_cell(scale) - grid.whole)


def layered(
    xyz: np.ndarray,
    tolerances: np.ndarray,
    grid: Grid,
    scale: Fraction,
    header: Header,
    misses: int,
) -> tuple[list[Layer], np.ndarray]:
    """Layers on which all but `misses` points are within their tolerances of their cells' middles,
    and the rows that no grid serves."""
    layers, rows = list[Layer](), np.arange(len(xyz))

    def risky(rows: np.ndarray, grid: Grid) -> np.ndarray:
        found = tolerances[rows] < np.inf
        if len(near := rows[found]):
            found[found] = _errors(xyz.take(near, axis=0), grid, scale, header) > tolerances[near]
        return found

    if np.count_nonzero(risky(rows, grid)) <= misses:
        return [Layer(rows, grid)], rows[:0]
    unserved, rows = rows[tolerances == 0], rows[tolerances > 0]
    while len(rows) >= _FEWEST_POINTS and len(layers) < _MOST_LAYERS:
        steps = np.abs(grid.lattice.scale)
        if layers:
            typical = float(np.quantile(tolerances[rows], 0.75, method="lower"))
            steps *= min(4 * typical / worst_error(grid, scale), 0.7)
        grids = [
            grid if shrink == 1 and not layers else spaced(steps * shrink) for shrink in _SHRINKS
        ]
        # The order of the tolerances makes a sample that the order of the rows does not affect.
        sample = rows[np.lexsort((*xyz[rows].T, tolerances[rows]))[:: -(-len(rows) // _SAMPLE)]]
        shares = np.array([risky(sample, each).mean() for each in grids])
        shares[shares * len(rows) <= misses] = 0
        grid = grids[np.argmin(_BITS_A_SHRINK * np.arange(len(grids)) + _BITS_A_LAYER * shares)]
        crowded = risky(rows, grid)
        if np.count_nonzero(crowded) <= misses:
            layers, rows = [*layers, Layer(rows, grid)], rows[:0]
            break
        crowded |= tolerances[rows] < worst_error(grid, scale) / 8  # a dense part goes as a whole
        layers.append(Layer(rows[~crowded], grid))
        rows = rows[crowded]
    return [layer for layer in layers if len(layer.rows)], np.append(unserved, rows)


def _errors(xyz: np.ndarray, grid: Grid, scale: Fraction, header: Header) -> np.ndarray:
    positions = middles(scaling.cells_of(grid.voxels(xyz), scale), scale, grid)
    decoded = leave_grid(positions, grid, header, Box((-np.inf,) * 3, (np.inf,) * 3))
    with np.errstate(over="ignore"):
        return np.sqrt(np.square(np.subtract(decoded, xyz, dtype=np.float64)).sum(axis=1))
