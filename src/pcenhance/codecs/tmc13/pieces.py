"""The sets of voxels that `tmc3` is given. It uses one core, so a large set goes in two halves."""

from dataclasses import dataclass

import numpy as np

from pcenhance.codecs.tmc13 import stored
from pcenhance.codecs.tmc13.exchange import Points
from pcenhance.errors import InputError, Tmc13Error
from pcenhance.grid import morton

HALVED_FROM = 400_000
_HIGHEST_HALVED_QP = 30  # above it there are so few bytes that a second run adds too large a share


@dataclass(frozen=True, eq=False)
class Piece:
    voxels: np.ndarray
    rows: np.ndarray
    """The row of the whole set from which each voxel takes its colour."""
    xyz: np.ndarray
    origin: np.ndarray
    pinned: bool

    @classmethod
    def of(cls, voxels: np.ndarray, rows: np.ndarray, *, pin: bool) -> "Piece":
        """`tmc3` lays RAHT's blocks from the corner of what it is given. With `pin`, a voxel at the
        origin keeps them where PoAE expects them."""
        voxels, pinned = voxels[rows], pin and bool(voxels[rows[0]])
        if pinned:
            voxels, rows = np.append(0, voxels), np.append(rows[0], rows)
        return cls(voxels, rows, *from_corner(voxels), pinned)

    def colours_in(self, points: Points) -> np.ndarray:
        return ordered_colours(self.voxels, points, self.origin)[int(self.pinned) :]


def colour_pieces(voxels: np.ndarray, qp: float | None) -> list[Piece]:
    rows = np.arange(len(voxels))
    if len(voxels) < HALVED_FROM or (qp or 0) > _HIGHEST_HALVED_QP:
        return [Piece.of(voxels, rows, pin=False)]
    # Near the middle, between the largest blocks there are.
    low, high = len(voxels) * 9 // 20, len(voxels) * 11 // 20
    cut = low + int(np.argmax(voxels[low - 1 : high - 1] ^ voxels[low:high]))
    return [Piece.of(voxels, half, pin=True) for half in (rows[:cut], rows[cut:])]


def from_corner(voxels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coordinates from the low corner of the bounding box, and that corner."""
    if len(voxels) > stored.MAX_COUNT:
        raise InputError(f"TMC13 codes at most {stored.MAX_COUNT} voxels at once")
    xyz = morton.to_xyz(voxels)
    origin = morton.low_corner(xyz)
    if origin.any():
        xyz -= origin
    return xyz, origin


def ordered_colours(voxels: np.ndarray, points: Points, origin: np.ndarray | int = 0) -> np.ndarray:
    """The colours of a reconstruction in the order of `voxels`, which it must match exactly."""
    xyz = points.xyz.astype(np.int64)
    xyz += origin
    keys, order = morton.sort(morton.to_keys(xyz))
    if points.rgb is None or not np.array_equal(keys, voxels):
        raise Tmc13Error("tmc3 did not return a colour for each voxel it was given")
    return points.rgb.take(order, axis=0)
