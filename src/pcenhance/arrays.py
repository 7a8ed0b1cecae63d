"""Taking bare positions wherever the API takes a cloud."""

import os

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError

CloudLike = PointCloud | np.ndarray
"""A cloud, or its (N, 3) positions."""


def as_cloud(cloud: CloudLike) -> PointCloud:
    if isinstance(cloud, str | os.PathLike):
        raise InputError(f"give a cloud, not a file's name: pcenhance.read({os.fspath(cloud)!r})")
    return cloud if isinstance(cloud, PointCloud) else PointCloud(cloud)
