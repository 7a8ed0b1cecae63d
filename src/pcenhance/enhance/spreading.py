"""Colouring PoGE's voxels from the cells that they came from, where the source is not at hand.

A cell's colour is the mean of the source's voxels in it. Interpolating blurs that once more, so
what each cell's voxels then lack of its colour is interpolated and added: one back-projection.
"""

import numpy as np

from pcenhance.enhance.poge import SUBSTEPS, Cells
from pcenhance.grid import morton, scaling
from pcenhance.grid.levels import Level
from pcenhance.jit import kernel

_STEPS = 16  # in one 8-bit level


def parents_of(cells: Cells, voxels: np.ndarray) -> np.ndarray:
    """The row of the cell that each voxel lies in."""
    return np.searchsorted(cells.keys, morton.to_keys(scaling.cells_of(voxels, cells.scale)))


def spread(cells: Cells, rgb: np.ndarray, voxels: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """uint8 colours for `voxels`, from one for each of the cells."""
    counts = np.bincount(parents, minlength=len(cells.keys))[:, None]

    def excess(fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
        """Each cell's mean of `fine`, less `coarse`; 0 for one that is only context."""
        sums = np.stack([np.bincount(parents, column, len(counts)) for column in fine.T], axis=1)
        return (sums.astype(np.int64) - coarse * counts + counts // 2) // np.maximum(counts, 1)

    positions, width = voxels * SUBSTEPS, SUBSTEPS / cells.scale
    # A cell's colour belongs between its own position and the middle of its voxels.
    centres = scaling.cells_of(morton.to_xyz(cells.keys), width)
    centres += excess(positions, centres) // 2
    layout = positions, parents, Level(cells.keys).neighbours, centres, int(3 * width**2 / 2)
    coarse = rgb.astype(np.int64) * _STEPS
    fine = _interpolate(coarse, *layout)
    fine -= _interpolate(excess(fine, coarse), *layout)
    return ((fine + _STEPS // 2) // _STEPS).clip(0, 255).astype(np.uint8)


@kernel
def _interpolate(
    values: np.ndarray,
    positions: np.ndarray,
    parents: np.ndarray,
    neighbours: np.ndarray,
    centres: np.ndarray,
    reach: int,
) -> np.ndarray:
    """Means over the 27 cells around, weighted by (1 − distance² / reach)³."""
    result = np.empty((len(positions), 3), np.int64)
    for row in range(len(positions)):
        total = red = green = blue = 0
        for cell in neighbours[parents[row]]:
            if cell >= 0:
                room = reach
                for axis in range(3):
                    room -= (positions[row, axis] - centres[cell, axis]) ** 2
                weight = max(room, 1) ** 3
                total += weight
                red += weight * values[cell, 0]
                green += weight * values[cell, 1]
                blue += weight * values[cell, 2]
        for channel, weighted in enumerate((red, green, blue)):
            result[row, channel] = (weighted + total // 2) // total
    return result
