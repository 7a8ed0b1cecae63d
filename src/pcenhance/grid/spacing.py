"""How far apart a cloud's points lie."""

from dataclasses import dataclass

import numpy as np
from pykdtree.kdtree import KDTree

from pcenhance.grid.rows import distinct_rows

_SAMPLE = 20_000


@dataclass(frozen=True)
class Spacing:
    """Distances from distinct points to their nearest neighbours."""

    median: float
    close: float
    """The 12th percentile."""

    @property
    def voxel_size(self) -> float:
        """At the default scale of 1/2, cells are 2/3 of the spacing and few points share one."""
        return max(min(self.median / 3, self.close / 2), self.median / 32)


def spacing(xyz: np.ndarray) -> Spacing:
    """Measured on a sample that the rows' order does not affect; 1 if there is none to measure."""
    distinct, _ = distinct_rows(xyz)
    sample = xyz[distinct[:_SAMPLE]].astype(np.float64)
    distinct.sort()
    tree = KDTree(xyz.take(distinct, axis=0).astype(np.float64, copy=False))
    distances = tree.query(sample, k=2)[0][:, 1]
    distances = distances[(distances > 1e-150) & (distances < 1e150)]
    if not len(distances):
        return Spacing(1, 1)
    return Spacing(*np.quantile(distances, [0.5, 0.12]).tolist())


def neighbour_offsets(xyz: np.ndarray) -> np.ndarray:
    """(n, 3) on each axis, from a sample of points to their nearest neighbours."""
    # In the order of their hashes, so that the file's order breaks no tie.
    points = xyz.take(distinct_rows(xyz)[0], axis=0).astype(np.float64)
    found = KDTree(points).query(points[:_SAMPLE], k=2)[1][:, 1]
    with np.errstate(over="ignore"):
        return np.abs(points[np.minimum(found, len(points) - 1)] - points[:_SAMPLE])
