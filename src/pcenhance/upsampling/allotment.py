"""How many new points each piece of the surface gets."""

from dataclasses import dataclass

import numpy as np

MAX_RATIO = 64
_LEVELLED = 2.0  # densities within this factor of the usual one come out equal
_LARGEST_SHARE = 8.0  # of one input point, in usual shares, so that a lone one draws no crowd


@dataclass(frozen=True)
class Density:
    """What is asked of one region. Areas are in the square of z's unit."""

    total: int | None
    """The number of points to end with, unless `cell` is given."""
    cell: float | None = None
    """The area for each point."""
    usual: float | None = None
    """The median area of an input point, where the cloud has other regions."""
    ratio: float = MAX_RATIO
    keep_input: bool = False


def levelled(around: np.ndarray, usual: float, ratio: float) -> np.ndarray:
    """The area that earns one share, where input points have the areas `around`.

    Density is levelled only so far: otherwise a LiDAR sweep's far field would take every point.
    """
    factor = min(_LEVELLED, ratio)  # a low ratio has few points to spare
    return np.clip(usual, around / factor, around * factor)


def allot(
    areas: np.ndarray, around: np.ndarray, own: np.ndarray, density: Density
) -> tuple[np.ndarray, np.ndarray]:
    """For each input point, its share of the new points and the area of an output point there.

    `around` is the mean of its neighbours' `areas`. The total is that of the points that are `own`.
    """
    if density.cell is not None:
        cells = np.clip(density.cell, around / MAX_RATIO, around)
        shares = np.minimum(areas / around, _LARGEST_SHARE) * (around / cells)
        wanted = total_of(shares[own])
    else:
        assert density.total is not None
        cells = levelled(around, density.usual or float(np.median(around)), density.ratio)
        shares, wanted = np.minimum(areas / cells, _LARGEST_SHARE), density.total
        scale = max(wanted, 1) / total_of(shares[own])
        shares, cells = shares * scale, cells / scale
    if density.keep_input:  # each input point fills one of its own places
        shares = np.maximum(shares - 1, 1e-6)
        shares *= max(wanted - np.count_nonzero(own), 0) / total_of(shares[own])
    return shares, cells


def whole(shares: np.ndarray) -> np.ndarray:
    """Integers with the same sum. Points lie along a curve, so each error is made up for nearby."""
    return np.diff(np.rint(np.cumsum(shares)).astype(np.int64), prepend=0)


def total_of(values: np.ndarray) -> float:
    """Summed in order, which `sum` does not promise."""
    return float(np.cumsum(values)[-1])
