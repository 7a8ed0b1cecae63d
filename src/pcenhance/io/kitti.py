"""KITTI Velodyne sweeps: rows of x, y, z and intensity as float32, with no header."""

from pathlib import Path

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.io import columns
from pcenhance.limits import check_size

_ROW = np.dtype([(name, "<f4") for name in (*columns.XYZ, "intensity")])
_LARGEST_POSITION = 1e7  # metres; other bytes taken for floats pass it within a few rows
_LARGEST_INTENSITY = 65535


def read(path: Path) -> PointCloud:
    """Read a sweep. Many other things are named .bin, so the values must be plausible."""
    count, spare = divmod(path.stat().st_size, _ROW.itemsize)
    if spare:
        raise InputError("it is truncated or not a KITTI sweep, which has 16 bytes a point")
    check_size(count)
    cloud = columns.to_cloud(columns.split_records(np.memmap(path, _ROW, "r")))
    intensity = cloud.properties["intensity"]
    with np.errstate(invalid="ignore"):
        odd = ((intensity < 0) | (intensity > _LARGEST_INTENSITY)).any()
    if odd or max(cloud.xyz.max(), -cloud.xyz.min()) > _LARGEST_POSITION:
        raise InputError("it is not a KITTI sweep: its rows are not float32 x, y, z and intensity")
    return cloud
