"""Upsampling one region of a cloud, which is all of a small one."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.upsampling.allotment import Density
from pcenhance.upsampling.attributes import Blending
from pcenhance.upsampling.frame import Framed
from pcenhance.upsampling.network import ExactPointOps
from pcenhance.upsampling.patches import Patches
from pcenhance.upsampling.positions import dense_positions
from pcenhance.upsampling.slices import in_slices
from pcenhance.upsampling.spans import Spans
from pcenhance.upsampling.surface import Surface

_CPU_ROWS, _GPU_ROWS = 3072, 16384  # to stay in cache, or to fill a GPU
_PLAIN_ROWS = 1 << 14


@dataclass(frozen=True, eq=False)
class Upsampler:
    """What all the regions of a cloud share."""

    ops: ExactPointOps
    scales: np.ndarray
    """(3,) which bring the axes to the unit of z."""
    blending: Blending

    def run(
        self,
        cloud: PointCloud,
        count: int,
        density: Density,
        seed: int,
        progress: Callable[[float], None],
    ) -> tuple[PointCloud, np.ndarray]:
        """New points in float64 for the first `count` rows, and which of those rows to keep.

        Further rows are those of the regions around, which show how the surface goes on.
        """
        device = self.ops.device
        plain = in_slices(device.threads, _PLAIN_ROWS)
        over = in_slices(device.threads, _CPU_ROWS if device.name == "cpu" else _GPU_ROWS)
        framed = Framed.of(cloud.xyz, self.scales, plain)
        own, strays = framed.rows < count, framed.strays[framed.strays < count]
        kept = np.arange(count) if density.keep_input else strays
        if not own.any():
            return cloud.take(np.arange(0)), repeated(count, density)
        # Strays, and duplicates that are kept, are part of the total but not of the surface.
        apart = len(kept) - np.count_nonzero(own) * density.keep_input
        square = framed.size * framed.size
        density = replace(
            density,
            total=density.total and density.total - int(apart),
            cell=density.cell and density.cell / square,
            usual=density.usual and density.usual / square,
        )
        patches = Patches.of(framed.xyz, plain)
        surface = Surface(self.ops, patches, over)
        progress(first := 2 / (2 + density.ratio))  # an input point takes as long as two new ones
        xyz = dense_positions(
            surface,
            Spans.of(patches, framed.zero, plain),
            density,
            own,
            seed,
            over,
            device.threads,
            lambda done: progress(first + (1 - first) * done),
        )
        del surface
        carried = self.blending.carry_over(cloud.take(framed.rows), patches.tree, xyz, plain)
        return PointCloud(framed.placed(xyz), *carried), kept


def repeated(count: int, density: Density) -> np.ndarray:
    """The rows to give for a region that has no surface."""
    return np.arange(density.total or count) % count
