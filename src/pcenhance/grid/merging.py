"""Merging the points that share a voxel."""

from dataclasses import dataclass

import numpy as np

from pcenhance.grid import morton


@dataclass(frozen=True, eq=False)
class Merged:
    voxels: np.ndarray
    order: np.ndarray
    """The points' rows, voxel by voxel. Within a voxel their order is arbitrary."""
    starts: np.ndarray
    """Where each voxel's rows start in `order`."""

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts, append=len(self.order))

    def mean_colours(self, rgb: np.ndarray) -> np.ndarray:
        """Each voxel's rounded mean of its points' uint8 colours."""
        ordered = rgb.take(self.order, axis=0)
        if len(self.voxels) == len(self.order):
            return ordered
        sums, counts = np.add.reduceat(ordered, self.starts, dtype=np.int64), self.counts[:, None]
        return ((sums + counts // 2) // counts).astype(np.uint8)


def merge(xyz: np.ndarray) -> Merged:
    """Group points whose integer coordinates lie in [0, morton.EXTENT)."""
    keys, order = morton.sort(morton.to_keys(xyz))
    starts = morton.run_starts(keys)
    return Merged(keys[starts], order, starts)
