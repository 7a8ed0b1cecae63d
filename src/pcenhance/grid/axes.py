"""Whether a cloud's axes are in one unit. Few files say, so its shape must."""

from dataclasses import dataclass

import numpy as np

from pcenhance.grid.spacing import neighbour_offsets

_SAMPLE = 1 << 16
_THIN = 64  # times narrower than the widest axis
_NEEDLE = (32, 32, 8)  # times wider than both others; it is z that usually has its own unit
_STEEP_FIELD = 1.5  # the same for z, if it is a smooth function of x and y
_SMOOTH = 0.05  # of z's extent, between neighbours in x and y
_FAR_OUT = 30  # extents from the origin, as any site in degrees is


@dataclass(frozen=True, eq=False)
class Axes:
    extents: np.ndarray
    """(3,) the length that the points fill on each axis, without strays and the widest gaps."""
    short: tuple[int, ...] = ()
    """Two axes that seem to be in a larger unit than the third, as degrees are beside metres."""
    degrees: bool = False
    """Whether x and y seem to be longitude and latitude."""

    @classmethod
    def of(cls, xyz: np.ndarray) -> "Axes":
        """From the cloud, or from a fair sample of it."""
        sample = xyz[:: -(-len(xyz) // _SAMPLE)].astype(np.float64).clip(-1e300, 1e300)
        extents = np.array([_filled(np.sort(axis)) for axis in sample.T])
        long = int(extents.argmax())
        others = tuple(axis for axis in range(3) if axis != long)
        narrow, wide = sorted(extents[list(others)])
        if not narrow:
            return cls(extents)
        ratio = float(extents[long]) / float(wide)
        x, y = (abs(float(np.median(axis))) for axis in sample.T[:2])
        on_earth = max(x, y) <= 360 and min(x, y) <= 90
        degrees = bool(long == 2 and on_earth and max(x, y) > _FAR_OUT * wide)
        mixed = degrees or ratio > _NEEDLE[long]
        if not mixed and long == 2 and ratio > _STEEP_FIELD:
            mixed = np.median(neighbour_offsets(sample, [0, 1])[:, 2]) < _SMOOTH * extents[2]
        return cls(extents, others if mixed else (), degrees)

    @property
    def thin(self) -> tuple[int, ...]:
        """Other axes that are nearly flat, or in a much larger unit than the widest."""
        most = self.extents.max() / _THIN
        return tuple(a for a in range(3) if 0 < self.extents[a] < most and a not in self.short)

    @property
    def stretch(self) -> np.ndarray:
        """(3,) factors after which the `short` axes are as wide as terrain usually is."""
        factors = np.ones(3)
        if self.short:
            factors[list(self.short)] = (
                8 * self.extents.max() / self.extents[list(self.short)].max()
            )
        return factors


def _filled(ascending: np.ndarray) -> float:
    marks = ascending[np.rint(np.linspace(0.01, 0.99, 65) * (len(ascending) - 1)).astype(int)]
    gaps = np.sort(np.diff(marks))
    trim = len(ascending) // 1000
    return float(gaps[:-3].sum() or gaps.sum() or ascending[-1 - trim] - ascending[trim])
