"""Searching a grid of scales and QPs for the pairs that give the best Y for all their bits."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction

import numpy as np

SCALES = tuple(
    map(Fraction, ("1/16", "1/8", "3/16", "1/4", "1/3", "1/2", "2/3", "3/4", "7/8", "1"))
)
QPS = (*range(4, 50, 3), 51)
_FIRST_QPS = (46, 37, 34, 31, 28, 25, 22, 22, 19, 16)
"""Where each scale's search starts. They change its cost, not its rule for stopping."""

Pair = tuple[Fraction, int]
Figures = tuple[float, float]
"""Bytes and PSNR."""


def search(measure: Callable[[Fraction, int], Figures]) -> list[Pair]:
    """The pairs on the upper hull, smallest first. No pair is measured twice.

    It ends when the QPs on both sides have been tried for every pair on the hull, and for each
    other scale's pair that comes nearest to it.
    """
    found: dict[Pair, Figures] = {}
    wanted = list(zip(SCALES, _FIRST_QPS, strict=True))
    while True:
        found |= {pair: measure(*pair) for pair in wanted}
        hull = upper_hull(found)
        leads = _leads(found, hull)
        # Each scale takes one step, so that the hull rises everywhere before any goes far.
        steps = {
            scale: qp for scale, lead in leads for qp in _beside(lead) if (scale, qp) not in found
        }
        if not (wanted := list(steps.items())):
            return hull


def upper_hull(found: Mapping[Pair, Figures]) -> list[Pair]:
    """The rising part of the convex hull of PSNR over bytes, without perfect copies."""
    hull: list[Pair] = []
    for pair in sorted(found, key=lambda pair: (found[pair][0], -found[pair][1])):
        size, psnr = found[pair]
        if not math.isfinite(psnr) or (hull and psnr <= found[hull[-1]][1]):
            continue
        while len(hull) > 1:
            (size0, psnr0), (size1, psnr1) = found[hull[-2]], found[hull[-1]]
            if (psnr1 - psnr0) * (size - size0) > (psnr - psnr0) * (size1 - size0):
                break
            hull.pop()
        hull.append(pair)
    return hull


def _leads(found: Mapping[Pair, Figures], hull: list[Pair]) -> list[Pair]:
    if not hull:
        return []
    sizes, psnrs = np.array([found[pair] for pair in hull]).T

    def shortfall(pair: Pair) -> float:
        size, psnr = found[pair]
        return float(np.interp(size, sizes, psnrs)) - psnr

    by_scale = ([pair for pair in found if pair[0] == scale] for scale in SCALES)
    return hull + [min(pairs, key=shortfall) for pairs in by_scale]


def _beside(qp: int) -> tuple[int, ...]:
    place = QPS.index(qp)
    return QPS[max(place - 1, 0) : place + 2]
