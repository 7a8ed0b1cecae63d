"""The frame in which the network sees a cloud, and the points that are no part of its surface."""

from dataclasses import dataclass

import numpy as np

from pcenhance.errors import InputError
from pcenhance.metrics.matching import PointSet
from pcenhance.upsampling import terraces
from pcenhance.upsampling.patches import NEIGHBOURS
from pcenhance.upsampling.search import Tree
from pcenhance.upsampling.slices import Over
from pcenhance.upsampling.strays import find_strays

_COMPANY = 8  # a point's reach is the distance to this neighbour
# The network's error is a share of the spacing, which would drown a relief much lower than that.
_RELIEF = 3.0  # in reaches
_STEEPEST = 0.4  # the RMS slope between neighbours that stretching a relief may bring about
_SAMPLE = 4096


class TooFewPoints(InputError):
    def __init__(self, count: int) -> None:
        super().__init__(f"upsampling needs at least {NEIGHBOURS} distinct points, not {count}")

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return InputError, (str(self),)


@dataclass(frozen=True, eq=False)
class Framed:
    xyz: np.ndarray
    """(n, 3) float64: the surface's distinct points, along a curve."""
    rows: np.ndarray
    """(n,) their rows in the cloud."""
    strays: np.ndarray
    """The ascending rows of the strays."""
    origin: np.ndarray
    units: np.ndarray
    """(3,) a step of 1 here, in the cloud's own coordinates. It is 0 across a perfect plane."""
    size: float
    """The same as a length, in the unit of z."""

    @classmethod
    def of(cls, given: np.ndarray, scales: np.ndarray, over: Over) -> "Framed":
        """`scales` bring the axes to the unit of z."""
        origin, size = box_of(given, scales)
        given, units = terraces.smoothed(given.astype(np.float64), over), size / scales
        # Rounding merges points so close that the squares of their distances would vanish.
        points = PointSet(np.round((given - origin) / units, 14))
        if len(points) < NEIGHBOURS:
            raise TooFewPoints(len(points))
        kept = ~find_strays(points.xyz, over)
        if kept.sum() < NEIGHBOURS:
            kept[:] = True
        xyz, rows = points.xyz[kept], points.rows[kept]
        heights = np.array([np.ptp(column) for column in xyz.T])
        if heights[axis := int(heights.argmin())]:
            stretch = _stretch(xyz, axis, heights)
            xyz[:, axis] *= stretch
            units[axis] /= stretch
        else:
            origin[axis], units[axis] = given[rows[0], axis], 0
        return cls(xyz, rows, np.flatnonzero(~kept[points.places]), origin, units, size)

    @property
    def zero(self) -> np.ndarray | None:
        """Where the cloud's own origin is, if that is near it."""
        near = (np.abs(self.origin) < 2 * self.units).all()
        return -self.origin / self.units if near else None

    def placed(self, xyz: np.ndarray) -> np.ndarray:
        """Positions in the cloud's own coordinates."""
        return xyz * self.units + self.origin


def box_of(xyz: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, float]:
    """The lowest corner, and the longest side in the unit of z."""
    low, high = np.array([(column.min(), column.max()) for column in xyz.T], np.float64).T
    with np.errstate(over="ignore"):
        size = float(((high - low) * scales).max()) or 1.0
        if np.isinf(size / scales).any():
            raise InputError("the cloud's extent is too large for float64")
    return low.copy(), size


def _stretch(xyz: np.ndarray, axis: int, heights: np.ndarray) -> float:
    """How much to heighten a low relief."""
    if heights[axis] * np.sqrt(len(xyz)) > 10 * _RELIEF * heights.max():  # plainly not low
        return 1.0
    sample = xyz[:: len(xyz) // _SAMPLE + 1]
    squares, around = Tree(xyz).nearest(sample, _COMPANY + 1)
    reach = np.sqrt(squares[:, -1], dtype=np.float64)
    rises = (xyz[around[:, -1], axis] - sample[:, axis]) / reach
    with np.errstate(divide="ignore"):
        gentle = _STEEPEST / np.sqrt(np.cumsum(rises * rises)[-1] / len(rises))
    return max(min(_RELIEF * np.median(reach) / heights[axis], gentle), 1.0)
