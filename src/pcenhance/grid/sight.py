"""How much of a surface of voxels can be seen through, in integers alone."""

from functools import cached_property

import numpy as np

from pcenhance.grid import morton
from pcenhance.jit import kernel

DEPTH = 15
"""A pixel sees through if what it shows lies more than this many voxels past the true surface."""
_REACH = 2  # pixels from an inner pixel in which the surface has no edge and no hole
_NOTHING = 1 << 30  # the depth of an empty pixel
_PIXELS_FOR_EACH_VOXEL, _FEW_PIXELS = 16, 1 << 22  # a cloud that needs more is no surface


class Sight:
    """An original, seen from both ends of its two shorter axes at one voxel a pixel."""

    def __init__(self, voxels: np.ndarray) -> None:
        """`voxels` are (N, 3) whole numbers, less than `morton.EXTENT` apart."""
        self._voxels = np.ascontiguousarray(voxels, np.int64)
        self._low = morton.low_corner(self._voxels)
        sides = morton.high_corner(self._voxels) - self._low + 1
        self._axes = np.argsort(sides, kind="stable")[:2].tolist()
        # Each stretch that no voxel lies in takes one pixel, so that far strays cost nothing.
        used = _used(self._voxels, self._low, int(sides.max()))
        kept = used.copy()
        kept[:, 1:] |= used[:, :-1]
        self._pixels = np.cumsum(kept, axis=1)
        self._pixels[~used] = 0

    def see_through(self, voxels: np.ndarray) -> float | None:
        """The share of inner pixels that see through other voxels; None if none is inner."""
        inner = sum(int(np.count_nonzero(limits < _NOTHING)) for limits in self._limits)
        if not inner:
            return None
        voxels = np.ascontiguousarray(voxels, np.int64)
        pairs = zip(self._axes, self._limits, strict=True)
        return sum(int(np.count_nonzero(self._depths(voxels, a) > far)) for a, far in pairs) / inner

    @cached_property
    def _limits(self) -> list[np.ndarray]:
        """For each axis, the depth past which each pixel sees through."""
        most = max(_PIXELS_FOR_EACH_VOXEL * len(self._voxels), _FEW_PIXELS)
        if max(np.prod(self._shape(axis)) for axis in self._axes) > most:
            return []
        return [_inner_limits(self._depths(self._voxels, axis)) for axis in self._axes]

    def _shape(self, axis: int) -> np.ndarray:
        return np.roll(self._pixels.max(axis=1), -axis)[1:] + 1

    def _depths(self, voxels: np.ndarray, axis: int) -> np.ndarray:
        """(2, H, W) the nearest voxel's depth, from the low end of `axis` and from the high."""
        depths = np.full((2, *self._shape(axis)), _NOTHING, np.int32)
        _draw(voxels, self._low, self._pixels, axis, depths)
        return depths


@kernel
def _used(voxels: np.ndarray, low: np.ndarray, side: int) -> np.ndarray:
    used = np.zeros((3, side), np.bool_)
    for row in range(len(voxels)):
        for axis in range(3):
            used[axis, voxels[row, axis] - low[axis]] = True
    return used


@kernel
def _draw(
    voxels: np.ndarray, low: np.ndarray, pixels: np.ndarray, axis: int, depths: np.ndarray
) -> None:
    down, across, side = (axis + 1) % 3, (axis + 2) % 3, pixels.shape[1]
    for row in range(len(voxels)):
        v, u = voxels[row, down] - low[down], voxels[row, across] - low[across]
        depth = voxels[row, axis] - low[axis]
        if 0 <= v < side and 0 <= u < side and abs(depth) < _NOTHING:
            j, i = pixels[down, v], pixels[across, u]
            depths[0, j, i] = min(depths[0, j, i], depth)
            depths[1, j, i] = min(depths[1, j, i], -depth)


def _inner_limits(depths: np.ndarray) -> np.ndarray:
    """_NOTHING at a pixel that is near one that sees past it in the original too."""
    farthest = depths
    for _ in range(_REACH):
        farthest = np.maximum(np.maximum(farthest[:, :-2], farthest[:, 2:]), farthest[:, 1:-1])
        farthest = np.maximum(
            np.maximum(farthest[..., :-2], farthest[..., 2:]), farthest[..., 1:-1]
        )
    middle = np.s_[:, _REACH:-_REACH, _REACH:-_REACH]
    limits, own = np.full_like(depths, _NOTHING), np.minimum(depths[middle] + DEPTH, _NOTHING)
    np.copyto(limits[middle], own, where=farthest <= own)
    return limits
