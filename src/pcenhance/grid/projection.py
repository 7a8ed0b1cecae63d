"""Orthographic projection of points into a z-buffer."""

import math
from dataclasses import dataclass

import numpy as np
from pykdtree.kdtree import KDTree

from pcenhance.grid import morton
from pcenhance.grid.rows import row_hashes
from pcenhance.jit import kernel

_SAMPLE = 60_000
_PROBES = 2_000
_NEIGHBOURS = 16
COVER = 1.5  # in spacings: discs of this radius leave 0.1% of a randomly sampled surface open
_MOST_LAYERS = 200  # discs over the mean pixel, which bounds the time


@dataclass(frozen=True, eq=False)
class Camera:
    centre: np.ndarray
    """(3,) what the middle of the picture shows."""
    axes: np.ndarray
    """(3, 3), whose rows point right, up and at the viewer."""
    pixel: float
    """A pixel's side, in the cloud's units."""
    width: int
    height: int


@dataclass(frozen=True, eq=False)
class Projection:
    rows: np.ndarray
    """(H, W) the point that each pixel shows, or -1."""
    nearness: np.ndarray
    """(H, W) that point's offset towards the viewer, in pixels."""

    @property
    def covered(self) -> np.ndarray:
        return self.rows >= 0


def sample(xyz: np.ndarray) -> np.ndarray:
    """A repeatable float64 sample, large enough to judge a cloud's extent and density by."""
    if len(xyz) > _SAMPLE:
        xyz = xyz[np.sort(np.random.default_rng(0).choice(len(xyz), _SAMPLE, replace=False))]
    return np.ascontiguousarray(xyz, np.float64)


def bulk(xyz: np.ndarray) -> np.ndarray:
    """The points, less any few that lie far from the rest."""
    low = np.quantile(xyz, 0.02, axis=0, method="higher" if len(xyz) > 10 else "lower")
    high = np.quantile(xyz, 0.98, axis=0, method="lower" if len(xyz) > 10 else "higher")
    slack = (high - low).max() / 2 or math.inf
    return xyz[((xyz >= low - slack) & (xyz <= high + slack)).all(axis=1)]


def box(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bounding box's centre and sides."""
    low, high = morton.low_corner(xyz), morton.high_corner(xyz)
    return (low + high) / 2, high - low


def spacing(xyz: np.ndarray) -> float:
    """The side of the square of surface that a typical point has to itself."""
    some = sample(xyz)
    if len(np.unique(row_hashes(some.T))) < 0.99 * len(some):  # twins cover nothing more
        xyz = xyz[np.unique(row_hashes(xyz.T), return_index=True)[1]]
        some = sample(xyz)
    count = min(_NEIGHBOURS, len(some))
    probes = np.ascontiguousarray(some[:: len(some) // _PROBES + 1])
    reach = KDTree(some).query(probes, k=count)[0].reshape(len(probes), -1)[:, -1]
    area = math.pi * np.quantile(reach, 0.6, method="lower") ** 2 / count * len(some) / len(xyz)
    return math.sqrt(area)


def project(xyz: np.ndarray, camera: Camera, radius: float, *, square: bool = False) -> Projection:
    """Draw each point as a disc of `radius`, in the cloud's units, and at least as one pixel.

    If `square`, it is the square round that disc.
    """
    pixels = radius / camera.pixel
    border = math.ceil(pixels)  # a point outside the picture may reach into it
    shape = camera.height + 2 * border, camera.width + 2 * border
    rows, places = np.full(shape, -1, np.int32), np.zeros((*shape, 3), np.float32)
    xyz = np.ascontiguousarray(xyz, np.float64)
    _nearest_in_pixels(xyz, camera.centre, camera.axes / camera.pixel, rows, places)
    # Only each pixel's nearest point is spread, so the cost follows the picture, not the cloud.
    pixels = min(pixels, math.sqrt(_MOST_LAYERS * rows.size / (math.pi * (rows >= 0).sum() + 1)))
    return Projection(*_spread(rows, places, pixels, border, square))


@kernel
def _nearest_in_pixels(
    xyz: np.ndarray, centre: np.ndarray, axes: np.ndarray, rows: np.ndarray, places: np.ndarray
) -> None:
    height, width = rows.shape
    for row in range(len(xyz)):
        x, y, near = width / 2, height / 2, 0.0
        for axis in range(3):
            offset = xyz[row, axis] - centre[axis]
            x += offset * axes[0, axis]
            y -= offset * axes[1, axis]
            near += offset * axes[2, axis]
        if 0 <= x < width and 0 <= y < height and abs(near) < 1e30:
            j, i = int(y), int(x)
            if rows[j, i] < 0 or near > places[j, i, 2]:
                rows[j, i] = row
                places[j, i, 0], places[j, i, 1], places[j, i, 2] = x - 0.5, y - 0.5, near


@kernel
def _spread(
    rows: np.ndarray, places: np.ndarray, radius: float, border: int, is_square: bool
) -> tuple[np.ndarray, np.ndarray]:
    height, width = rows.shape[0] - 2 * border, rows.shape[1] - 2 * border
    shown = np.full((height, width), -1, np.int32)
    nearness = np.zeros((height, width), np.float32)
    reach = min(math.ceil(radius), border)
    front = np.full((height, width), -np.inf)
    for j in range(-border, height + border):
        for i in range(-border, width + border):
            row, place = rows[j + border, i + border], places[j + border, i + border]
            if row < 0:
                continue
            for v in range(max(j - reach, 0), min(j + reach + 1, height)):
                for u in range(max(i - reach, 0), min(i + reach + 1, width)):
                    x, y = (u + border - place[0]) ** 2, (v + border - place[1]) ** 2
                    square = x + y
                    if (max(x, y) if is_square else square) > radius**2 and (u != i or v != j):
                        continue
                    # A disc falls away steeply, so that it fills gaps but hides no neighbour.
                    near = place[2] - 3 * square / max(radius, 1.0)
                    if near > front[v, u]:
                        front[v, u], shown[v, u], nearness[v, u] = near, row, place[2]
    return shown, nearness
