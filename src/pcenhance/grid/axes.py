"""Which axes of a cloud need voxels of their own size.

A finer step than needed only costs bits, so this suspects more than `units` does.
"""

from dataclasses import dataclass

import numpy as np

from pcenhance.cloud import PointCloud
from pcenhance.grid.units import axis_scales, is_ground

_SAMPLE = 1 << 16
_THIN = 64  # times narrower than the widest axis
_NEEDLE = (32, 32, 8)  # times wider than both others; it is z that usually has its own unit
_STEEP = 1.5  # the same for z, if the cloud is ground
_LARGER_UNIT = 4  # times z's


@dataclass(frozen=True, eq=False)
class Axes:
    extents: np.ndarray
    """(3,) the length that the points fill on each axis, without strays and the widest gaps."""
    short: tuple[int, ...] = ()
    """Two axes that may be in a larger unit than the third, as degrees are beside metres."""

    @classmethod
    def of(cls, cloud: PointCloud) -> "Axes":
        """From the cloud, or from a fair sample of it."""
        sample = cloud.xyz[:: -(-len(cloud) // _SAMPLE)].astype(np.float64).clip(-1e150, 1e150)
        extents = filled_extents(sample)
        long = int(extents.argmax())
        others = tuple(axis for axis in range(3) if axis != long)
        narrow, wide = sorted(extents[list(others)].tolist())
        if not narrow:
            return cls(extents)
        ratio = float(extents[long]) / wide
        if ratio > _NEEDLE[long]:
            return cls(extents, others)
        steep = (
            long == 2
            and ratio > _STEEP
            and is_ground(sample[:: len(sample) // 4096 + 1], extents[2])
        )
        return cls(extents, (0, 1) if steep or axis_scales(cloud)[0] > _LARGER_UNIT else ())

    @property
    def thin(self) -> tuple[int, ...]:
        """Other axes that are nearly flat, or in a much larger unit than the widest."""
        most = self.extents.max() / _THIN
        return tuple(a for a in range(3) if 0 < self.extents[a] < most and a not in self.short)

    @property
    def stretch(self) -> np.ndarray:
        """(3,) factors after which the `short` axes are as wide as terrain usually is."""
        factors = np.ones(3)
        if short := list(self.short):
            factors[short] = max(
                8 * np.delete(self.extents, short)[0] / self.extents[short].max(), 1
            )
        return factors


def filled_extents(xyz: np.ndarray) -> np.ndarray:
    return np.array(
        [_filled(np.sort(axis).astype(np.float64).clip(-1e150, 1e150)) for axis in xyz.T]
    )


def _filled(ascending: np.ndarray) -> float:
    marks = ascending[np.rint(np.linspace(0.01, 0.99, 65) * (len(ascending) - 1)).astype(int)]
    gaps = np.sort(np.diff(marks))
    trim = len(ascending) // 1000
    return float(gaps[:-3].sum() or gaps.sum() or ascending[-1 - trim] - ascending[trim])
