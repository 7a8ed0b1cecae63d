"""Even density: allotting new points by area, and pushing apart those that crowd."""

import numpy as np
from pykdtree.kdtree import KDTree

from pcenhance.grid.vectors import between, dot, vector
from pcenhance.jit import kernel
from pcenhance.upsampling.slices import Over

HEXAGONAL = (4 / 3) ** 0.25  # the distance between points that have unit area each, at best
_LEVELLED = 2.0  # densities within this factor of the usual one come out equal
_LARGEST_SHARE = 8.0  # of one input point, in usual shares, so that a stray one draws no crowd
_RIVALS = 12
_SWEEPS = 8
_REACH = 1.15  # in distances: a slight squeeze, which closes gaps


def allot(
    areas: np.ndarray, neighbours: np.ndarray, total: int, over: Over
) -> tuple[np.ndarray, np.ndarray]:
    """Each input point's number of new points, `total` in all, and the distance between them.

    Density is levelled only so far: otherwise a LiDAR sweep's far field would take every point.
    """
    (around,) = over(len(areas), lambda rows: (areas[neighbours[rows]].mean(axis=1),))
    factor = min(_LEVELLED, total / len(areas))  # a low ratio has few points to spare
    usual = np.clip(np.median(around), around / factor, around * factor)
    shares = np.minimum(areas / usual, _LARGEST_SHARE)
    # The points lie along a curve, so each rounding error is made up for nearby.
    running = np.cumsum(shares)
    counts = np.diff(np.rint(running * (total / running[-1])).astype(np.int64), prepend=0)
    return counts, HEXAGONAL * np.sqrt(usual * (running[-1] / total))


def relax(xyz: np.ndarray, normals: np.ndarray, distances: np.ndarray, over: Over) -> np.ndarray:
    """The points, slid along their tangent planes towards being `distances` apart."""
    tree = KDTree(xyz)
    (rivals,) = over(len(xyz), lambda rows: (tree.query(xyz[rows], k=_RIVALS + 1)[1],))
    relaxed = xyz.copy()
    _repel(relaxed, normals, distances * _REACH, rivals, _SWEEPS)
    return relaxed


@kernel
def _repel(
    xyz: np.ndarray, normals: np.ndarray, reach: np.ndarray, rivals: np.ndarray, sweeps: int
) -> None:
    for _ in range(sweeps):
        for row in range(len(xyz)):
            x = y = z = 0.0
            for other in rivals[row]:
                # The lesser reach, or a sparse region's points would flee from a dense one.
                limit = min(reach[row], reach[other])
                away = between(xyz, other, xyz, row, limit)
                square = dot(away, away)
                if 0 < square < 1:
                    push = limit * (1 / np.sqrt(square) - 1) / 2
                    x, y, z = x + push * away[0], y + push * away[1], z + push * away[2]
            height = dot((x, y, z), vector(normals, row))
            for axis, step in enumerate((x, y, z)):
                xyz[row, axis] += step - height * normals[row, axis]
