"""Google's Draco, through DracoPy, at the same scales as the other methods."""

from fractions import Fraction

import DracoPy
import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.grid import morton, scaling
from pcenhance.grid.merging import merge


def encode(voxels: PointCloud, scale: Fraction) -> bytes:
    """Draco would code every point that falls in a cell, so they are merged for it first."""
    merged = merge(scaling.cells_of(voxels.xyz.astype(np.int64), scale))
    cells = morton.to_xyz(merged.voxels)
    bits = max(int(cells.max()).bit_length(), 1)
    return DracoPy.encode(
        (cells / float(scale)).astype(np.float32),
        colors=None if voxels.rgb is None else merged.mean_colours(voxels.rgb),
        quantization_bits=bits,
        quantization_range=float((2**bits - 1) / scale),  # so that a step is one cell
        quantization_origin=[0, 0, 0],
        compression_level=10,
    )


def decode(data: bytes) -> PointCloud:
    decoded = DracoPy.decode(data)
    return PointCloud(decoded.points, decoded.colors)
