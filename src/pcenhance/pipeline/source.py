"""A tile's part of the input, on the grid and in canonical order."""

from dataclasses import dataclass, replace

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.grid import morton
from pcenhance.grid.merging import Merged, merge
from pcenhance.grid.rows import row_hashes
from pcenhance.grid.voxelising import Grid
from pcenhance.pipeline.exact_rows import columns_of


@dataclass(frozen=True, eq=False)
class Source:
    cloud: PointCloud
    voxels: np.ndarray
    """(N, 3) each point's voxel on the whole grid."""
    merged: Merged

    @classmethod
    def of(cls, cloud: PointCloud, grid: Grid) -> "Source":
        voxels = grid.voxels(cloud.xyz)
        merged = merge(voxels - morton.low_corner(voxels))
        # Points that share a voxel are ordered by their values.
        order, counts = merged.order, merged.counts
        crowded = np.flatnonzero(np.repeat(counts > 1, counts))
        rows, voxel = order[crowded], np.searchsorted(merged.starts, crowded, "right")
        order[crowded] = rows[np.lexsort((row_hashes(c[rows] for c in columns_of(cloud)), voxel))]
        merged = replace(merged, order=np.arange(len(order)))
        return cls(cloud.take(order), voxels.take(order, axis=0), merged)

    @property
    def distinct_voxels(self) -> np.ndarray:
        return self.voxels.take(self.merged.starts, axis=0)
