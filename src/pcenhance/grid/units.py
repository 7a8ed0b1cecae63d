"""Noticing that a cloud's axes are in different units, such as degrees and metres."""

import math

import numpy as np
from pykdtree.kdtree import KDTree

from pcenhance.cloud import PointCloud

SAME = (1.0, 1.0, 1.0)
_METRES_IN_A_DEGREE = 111_320.0
DEGREES_FROM = 10_000
"""A unit of this many metres is an angle."""
_SAMPLE = 20_000
_FEWEST = 16
# How many times taller than wide a cloud is. Towers and poles reach the first, but are no ground.
_TALL, _NEEDLE = 10, 300
_SMOOTH = 0.05  # of its height: how far ground rises from one point to the next beside it
_ROLLING = 0.2  # the height of ground whose units are unknown, as a share of its width


def axis_scales(cloud: PointCloud) -> tuple[float, float, float]:
    """What to multiply each axis by, for all to be in the unit of z.

    Where the file does not state its units, the shape tells: no real object is hundreds of times
    taller than wide, and no ground is ten times.
    """
    xyz = cloud.xyz[:: len(cloud) // _SAMPLE + 1].astype(np.float64)
    if not len(xyz):
        return SAME
    if cloud.metres is not None and cloud.metres[0] != cloud.metres[2]:
        x, y, z = cloud.metres
        x, y = _degrees(xyz) if x > DEGREES_FROM else (x, y)
        return x / z, y / z, 1.0
    if cloud.metres is not None or len(xyz) < _FEWEST or not (xyz[:, :2] % 1).any():
        return SAME
    with np.errstate(over="ignore", invalid="ignore"):
        low, high = np.quantile(xyz, [0.02, 0.98], axis=0)
        width, height = float((high - low)[:2].max()), float(high[2] - low[2])
    if not 0 < _TALL * width < height < math.inf:
        return SAME
    needle = height > _NEEDLE * width
    on_earth = max(-low[:2].min(), high[:2].max()) <= 360 and np.abs(low[:2]).min() <= 90
    if needle and on_earth:
        return *_degrees(xyz), 1.0
    if needle or is_ground(xyz, height):
        return height / width / _ROLLING, height / width / _ROLLING, 1.0
    return SAME


def _degrees(xyz: np.ndarray) -> tuple[float, float]:
    """The metres in a degree of x and of y. Latitude is y, unless it cannot be."""
    x, y = np.median(xyz[:, :2], axis=0)
    east = _METRES_IN_A_DEGREE * max(math.cos(math.radians(y if abs(y) <= 90 else x)), 0.01)
    return (east, _METRES_IN_A_DEGREE) if abs(y) <= 90 else (_METRES_IN_A_DEGREE, east)


def is_ground(xyz: np.ndarray, height: float) -> bool:
    """Whether z follows from x and y, and these cover an area and not a line."""
    flat = xyz[:, :2] - np.median(xyz[:, :2], axis=0)
    beside = KDTree(flat).query(flat, k=2)[1][:, 1].clip(0, len(xyz) - 1)
    if np.median(np.abs(xyz[beside, 2] - xyz[:, 2])) > _SMOOTH * height:
        return False
    inner = flat[np.hypot(*flat.T) <= np.quantile(np.hypot(*flat.T), 0.95)]
    narrow, wide = np.linalg.eigvalsh(np.cov(inner.T))
    return bool(narrow > 0.01 * wide)
