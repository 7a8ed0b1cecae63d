"""The frame in which the network sees a cloud, and the points that are no part of its surface."""

from dataclasses import dataclass

import numpy as np
from pykdtree.kdtree import KDTree

from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.grid.units import axis_scales
from pcenhance.metrics.matching import PointSet
from pcenhance.threads import limited_openmp
from pcenhance.upsampling.patches import NEIGHBOURS

_COMPANY = 8  # a point's reach is the distance to this neighbour
_STRAY = 10  # times the usual reach, and its neighbours' own
# The network's error is a share of the spacing, which would drown a relief much lower than that.
_RELIEF = 3.0  # in reaches
_STEEPEST = 0.4  # the RMS slope between neighbours that stretching a relief may bring about
_CHUNK = 1 << 18


@dataclass(frozen=True, eq=False)
class Framed:
    xyz: np.ndarray
    """(n, 3) float64: the surface's distinct points, along a curve."""
    rows: np.ndarray
    """(n,) their rows in the cloud."""
    strays: np.ndarray
    """The rows of points that lie far from all others."""
    origin: np.ndarray
    units: np.ndarray
    """(3,) a step of 1 here, in the cloud's own coordinates. It is 0 across a perfect plane."""

    @classmethod
    def of(cls, cloud: PointCloud, threads: int) -> "Framed":
        origin = cloud.xyz.min(axis=0).astype(np.float64)
        with np.errstate(over="ignore"):
            scales = np.array(axis_scales(cloud))
            units = (((cloud.xyz.max(axis=0) - origin) * scales).max() or 1.0) / scales
        if np.isinf(units).any():
            raise InputError("the cloud's extent is too large for float64")
        # Rounding merges points so close that the squares of their distances would vanish.
        points = PointSet(np.round((cloud.xyz - origin) / units, 14))
        check_enough(len(points))
        with limited_openmp(threads):
            reach, around = _company(points.xyz, points.tree)
        usual = float(np.median(reach))
        kept = reach <= _STRAY * usual
        kept[~kept] = reach[~kept] <= _STRAY * reach[around[~kept]].min(axis=1)
        if kept.sum() < NEIGHBOURS:
            kept[:] = True
        xyz = points.xyz[kept]
        heights = np.ptp(xyz, axis=0)
        if 0 < heights[axis := int(heights.argmin())] < _RELIEF * usual:
            rises = (points.xyz[around[kept, -1], axis] - xyz[:, axis]) / reach[kept]
            with np.errstate(divide="ignore"):
                gentle = _STEEPEST / np.sqrt((rises * rises).mean())
            stretch = max(min(_RELIEF * usual / heights[axis], gentle), 1)
            xyz[:, axis] *= stretch
            units[axis] /= stretch
        elif not heights[axis]:
            origin[axis], units[axis] = cloud.xyz[points.rows[kept][0], axis], 0
        return cls(xyz, points.rows[kept], points.rows[~kept], origin, units)

    def placed(self, xyz: np.ndarray) -> np.ndarray:
        """Positions in the cloud's own coordinates."""
        return xyz * self.units + self.origin


def check_enough(count: int) -> None:
    if count < NEIGHBOURS:
        raise InputError(f"upsampling needs at least {NEIGHBOURS} distinct points, not {count}")


def _company(xyz: np.ndarray, tree: KDTree) -> tuple[np.ndarray, np.ndarray]:
    """Each point's reach, and the (N, _COMPANY) neighbours within it."""
    reach, around = np.empty(len(xyz)), np.empty((len(xyz), _COMPANY), np.uint32)
    for start in range(0, len(xyz), _CHUNK):
        rows = slice(start, start + _CHUNK)
        distances, found = tree.query(xyz[rows], k=_COMPANY + 1)
        reach[rows], around[rows] = distances[:, -1], found[:, 1:]
    return reach, around
