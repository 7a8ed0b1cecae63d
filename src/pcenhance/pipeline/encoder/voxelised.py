"""A tile's part of the input, on the grid and in canonical order."""

from dataclasses import dataclass, replace

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.grid import morton
from pcenhance.grid.merging import Merged, merge
from pcenhance.grid.voxelising import Grid
from pcenhance.pipeline.survey import hashes_of
from pcenhance.stream.contents import Box


@dataclass(frozen=True, eq=False)
class Voxelised:
    cloud: PointCloud
    rows: np.ndarray
    """The row that each point had before."""
    box: Box
    grid: Grid
    """Bounded by the box."""
    voxels: np.ndarray
    """(N, 3) each point's voxel on the whole grid."""
    merged: Merged

    @classmethod
    def of(cls, cloud: PointCloud, grid: Grid, box: Box | None = None) -> "Voxelised":
        box = box or Box.around(cloud.xyz)
        grid = grid.between(box.low, box.high)
        voxels = grid.voxels(cloud.xyz)
        voxels -= grid.low
        merged = merge(voxels)
        order = merged.order
        if len(merged.voxels) < len(order):  # points that share a voxel go in order of their values
            crowded = np.flatnonzero(np.repeat(merged.counts > 1, merged.counts))
            rows, voxel = order[crowded], np.searchsorted(merged.starts, crowded, "right")
            order[crowded] = rows[np.lexsort((hashes_of(cloud.take(rows)), voxel))]
        voxels = voxels.take(order, axis=0)
        voxels += grid.low
        merged = replace(merged, order=np.arange(len(order)))
        return cls(cloud.take(order), order, box, grid, voxels, merged)

    @property
    def distinct_voxels(self) -> np.ndarray:
        if len(self.merged.starts) == len(self.voxels):
            return self.voxels
        return self.voxels.take(self.merged.starts, axis=0)


def morton_order(cloud: PointCloud) -> np.ndarray:
    """The rows along a curve through the cloud, which their own order does not affect."""
    xyz = cloud.xyz.astype(np.float64) / 2
    ordered, trim = np.sort(xyz, axis=0), len(xyz) // 1000
    low, high = ordered[trim], ordered[-1 - trim]
    step = np.ldexp(1.0, np.frexp((high - low).max() or 1)[1] - morton.BITS)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        cells = np.nan_to_num((xyz - low) / step).clip(0, morton.EXTENT - 1)
    return np.lexsort((hashes_of(cloud), morton.to_keys(cells.astype(np.int64))))


def patch_of(cloud: PointCloud, count: int) -> PointCloud:
    """About `count` points that lie together, near the cloud's middle, in their own order."""
    if len(cloud) <= count:
        return cloud
    middle = [np.partition(axis, len(axis) // 2)[len(axis) // 2] for axis in cloud.xyz.T]
    reach = np.zeros(len(cloud))
    with np.errstate(over="ignore"):
        for axis, centre in zip(cloud.xyz.T, middle, strict=True):
            np.maximum(reach, np.abs(axis - np.float64(centre)), out=reach)
    return cloud.take(np.flatnonzero(reach <= np.partition(reach, count)[count])[: 4 * count])
