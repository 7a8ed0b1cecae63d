"""PCQM (Meynet, Nehmé, Digne and Lavoué, QoMEX 2020): 0 is perfect."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from pcenhance.grid import merging, morton
from pcenhance.grid.vectors import between, dot, vector
from pcenhance.jit import kernel
from pcenhance.metrics.balls import Pillars, within
from pcenhance.metrics.matching import CHUNK, Matches, PointSet
from pcenhance.metrics.partners import partners
from pcenhance.metrics.quadrics import curvatures, projections

_RADIUS = 0.004  # of curvature, in sizes; the statistics reach twice as far
_PROJECTED_ON = 20  # nearest points
_WEIGHTS = np.array([0.0057, 0.9771, 0.0172])  # of f3, f4 and f6
_FARTHEST = 4  # the largest size, in extents, that is taken as it is
_CROWDED = 100  # points in a cube as wide as the radius, as the mean point sees it
_POOLS = 5  # to a radius, in a crowded cloud
_CENTRES = 100_000  # at least so many points are averaged over, and under twice as many


@dataclass(frozen=True, eq=False)
class _Sites:
    """A cloud's points or, if it is crowded, their means in small cubes: this bounds the work."""

    pillars: Pillars
    weights: np.ndarray
    """The number of points at each of `pillars.xyz`."""
    members: np.ndarray
    """Each point's place in `pillars.xyz`."""

    @classmethod
    def of(cls, xyz: np.ndarray, radius: float, *, pooled: bool) -> "_Sites":
        groups = np.arange(len(xyz))
        if pooled:
            merged = merging.merge(xyz * (_POOLS / radius))
            groups[merged.order] = np.repeat(np.arange(len(merged.voxels)), merged.counts)
            xyz = np.stack([_means(groups, column) for column in xyz.T], axis=1)
        pillars = Pillars.of(xyz, radius)
        places = np.empty_like(pillars.rows)
        places[pillars.rows] = np.arange(len(places))
        return cls(pillars, np.bincount(groups)[pillars.rows].astype(np.float64), places[groups])


class Pcqm:
    """An original's curvatures and lightness, to compare decodes with. Colours are uint8."""

    def __init__(self, points: PointSet, rgb: np.ndarray) -> None:
        low, high = morton.low_corner(points.xyz), morton.high_corner(points.xyz)
        extent, size = (high - low).max() or 1.0, (abs(low) + abs(high)).max()
        # The reference program's size grows with the distance from the origin.
        self._size = float(size if 0 < size <= _FARTHEST * extent else extent)
        self._radius = _RADIUS * self._size
        self._low, self._high = low - self._radius, high + self._radius
        # A whole corner keeps whole coordinates exact, unless the unit dwarfs the cloud.
        self._corner = np.floor(self._low) if extent > 1 else self._low
        self._points, self._lightness = points, lightness(rgb)
        xyz = points.xyz - self._corner
        self._pooled = _is_crowded(xyz, self._radius)
        self._sites = _Sites.of(xyz, self._radius, pooled=self._pooled)
        self._curvatures = self._curvatures_on(self._sites)

    def score(self, decoded: PointSet, rgb: np.ndarray, matches: Matches) -> float:
        """`matches` go from the original to `decoded`."""
        return float(_WEIGHTS @ self.features(decoded, rgb, matches))

    def features(self, decoded: PointSet, rgb: np.ndarray, matches: Matches) -> np.ndarray:
        """The paper's f3, f4 and f6, each 0 for a perfect copy."""
        near = ((decoded.xyz >= self._low) & (decoded.xyz <= self._high)).all(axis=1)
        xyz = decoded.xyz[near] - self._corner
        pooled = self._pooled or _is_crowded(xyz, self._radius)
        bends = self._curvatures_on(_Sites.of(xyz, self._radius, pooled=pooled and near.any()))
        projected, sites = self._projections_on(decoded), self._sites
        a, b = self._lightness, lightness(rgb)[partners(self._points, decoded, matches)]
        shades = [_means(sites.members, values) for values in (a, b, a * a, b * b, a * b)]
        fields = np.stack([self._curvatures, bends, *shades], axis=1)
        # The points lie along a curve, so a stride samples every part of the cloud alike.
        centres = np.sort(sites.members[:: max(len(a) // _CENTRES, 1)])
        return _mean_features(
            centres, sites.pillars, sites.weights, projected, fields, self._radius
        )

    def _curvatures_on(self, surface: _Sites) -> np.ndarray:
        centres = self._sites.pillars.xyz
        return self._size * curvatures(centres, surface.pillars, surface.weights, self._radius)

    def _projections_on(self, decoded: PointSet) -> np.ndarray:
        centres = self._sites.pillars.xyz + self._corner
        for start in range(0, len(centres), CHUNK):
            chunk = centres[start : start + CHUNK]
            chunk[:] = projections(chunk, decoded.xyz, decoded.nearest(chunk, _PROJECTED_ON)[1])
        return centres


def lightness(rgb: np.ndarray) -> np.ndarray:
    """The lightness of LAB2000HL, 0 to about 75, of uint8 sRGB colours."""
    levels = np.arange(256) / 255
    linear = np.where(levels > 0.04045, ((levels + 0.055) / 1.055) ** 2.4, levels / 12.92)
    y = sum(
        (share * linear)[row] for share, row in zip((0.2126, 0.7152, 0.0722), rgb.T, strict=True)
    )
    cielab = np.where(y > (6 / 29) ** 3, 116 * np.cbrt(y) - 16, y * (29 / 3) ** 3)
    return np.interp(cielab, *_evened())


@cache
def _evened() -> tuple[np.ndarray, np.ndarray]:
    """CIELAB lightnesses, and their distances from black by CIEDE2000: the integral of 1 / S_L."""
    steps = np.linspace(0, 100, 501)
    squares = ((steps[1:] + steps[:-1]) / 2 - 50) ** 2
    lengths = np.diff(steps) / (1 + 0.015 * squares / np.sqrt(20 + squares))
    return steps, np.append(0, np.cumsum(lengths))


def _is_crowded(xyz: np.ndarray, radius: float) -> bool:
    return bool((merging.merge(xyz / radius).counts ** 2).sum() > _CROWDED * len(xyz))


def _means(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(groups, values) / np.bincount(groups)


@kernel
def _mean_features(
    centres: np.ndarray,
    pillars: Pillars,
    weights: np.ndarray,
    projected: np.ndarray,
    fields: np.ndarray,
    radius: float,
) -> np.ndarray:
    """`fields` holds two curvatures c and d, then the means of lightnesses a, b, a², b² and ab.

    c and a are the original's. Gaussian weights follow the original's points for those, and the
    projected points for d and b.
    """
    f3 = f4 = f6 = 0.0
    found = np.empty(len(weights) + 1, np.int64)
    for centre in centres:
        total = a = b = aa = bb = ab = 0.0
        ours = our_a = our_c = our_d = our_cc = our_cd = 0.0
        theirs = their_b = their_d = their_dd = 0.0
        for rank in range(within(pillars, vector(pillars.xyz, centre), 2 * radius, found)):
            site = found[rank]
            weight = weights[site]
            offset = between(pillars.xyz, centre, pillars.xyz, site, radius)
            our = weight * math.exp(-dot(offset, offset) / 2)
            offset = between(projected, centre, projected, site, radius)
            their = weight * math.exp(-dot(offset, offset) / 2)
            c, d = fields[site, 0], fields[site, 1]
            total, ours, theirs = total + weight, ours + our, theirs + their
            a, b = a + weight * fields[site, 2], b + weight * fields[site, 3]
            aa, bb = aa + weight * fields[site, 4], bb + weight * fields[site, 5]
            ab += weight * fields[site, 6]
            our_a, their_b = our_a + our * fields[site, 2], their_b + their * fields[site, 3]
            our_c, our_d, their_d = our_c + our * c, our_d + our * d, their_d + their * d
            our_cc, our_cd = our_cc + our * c * c, our_cd + our * c * d
            their_dd += their * d * d
        spreads = _deviation(our_c, our_cc, ours) * _deviation(their_d, their_dd, theirs)
        f3 += min(abs(spreads - (our_cd - our_c * our_d / ours) / ours) / (spreads + 1), 1.0)
        f4 += 1 - 1 / (1 + 0.002 * (our_a / ours - their_b / theirs) ** 2)
        spreads = _deviation(a, aa, total) * _deviation(b, bb, total)
        f6 += max(spreads - (ab - a * b / total) / total, 0.0) / (spreads + 0.1)
    return np.array([f3, f4, f6]) / len(centres)


@kernel
def _deviation(values: float, squares: float, total: float) -> float:
    """The standard deviation, from weighted sums."""
    return math.sqrt(max(squares - values * values / total, 0.0) / total)
