"""Whether a few points form a line, a sheet or a lump."""

import numpy as np

from pcenhance.grid.pca import moments
from pcenhance.grid.vectors import between
from pcenhance.jit import kernel
from pcenhance.upsampling.patches import eigen, put


@kernel
def shapes(xyz: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each row's points: (n, 3) variances, largest first, and the (n, 3, 3) axes of those."""
    rows, count = table.shape
    variances, frames = np.empty((rows, 3)), np.empty((rows, 3, 3))
    edges, weights = np.empty((count, 3)), np.full(count, 1 / count)
    for row in range(rows):
        for rank in range(count):
            put(edges, rank, between(xyz, table[row, 0], xyz, table[row, rank], 1.0))
        values, axes = eigen(moments(edges, weights, count)[1])
        for axis in range(3):
            variances[row, axis] = max(values[axis], 0.0)
            put(frames[row], axis, axes[axis])
    return variances, frames


def shapes_of(xyz: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`shapes` for any slice of a table, which would otherwise be compiled for again."""
    return shapes(xyz, np.ascontiguousarray(table))


def dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Along the last axis, in a fixed order."""
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2]
