"""What the columns coded so far tell of each row, as context for the next column."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pcenhance.codecs.rows.lanes import WIDTH
from pcenhance.codecs.rows.layout import Layout
from pcenhance.codecs.rows.neighbours import FAR, NEAR, Search, add_points, new_search
from pcenhance.codecs.rows.pulses import Pulses
from pcenhance.jit import helper, kernel

_EXPONENT_OF_ONE = 127


class Surroundings(NamedTuple):
    """Lengths are in cells. See `Search`."""

    near: np.ndarray
    distances: np.ndarray
    z: np.ndarray
    heights: np.ndarray


@dataclass(frozen=True, eq=False)
class Scene:
    pulses: Pulses
    layout: Layout
    search: Search | None = None
    """As coding the positions left it."""
    points: np.ndarray | None = None
    """Or the positions, (3, rows) float64 with z first, to be searched when first needed."""

    @property
    def count(self) -> int:
        return len(self.pulses.flags)

    @property
    def spatial(self) -> bool:
        return self.layout.image or self.search is not None or self.points is not None

    @cached_property
    def around(self) -> Surroundings:
        search, count, width = self.search, self.count, self.layout.stride
        if search is None and self.points is not None and not self.layout.image:
            search = searched(self.points, self.pulses.flags, self.layout)
        z, heights = np.zeros((2, count), np.float32)
        if search is not None:
            z, heights = search.points[0, WIDTH:], search.heights
            if not self.layout.image:
                return Surroundings(search.near, search.distances, z, heights)
        lags = (1, width, width - 1, width + 1) if self.layout.image else (1, 2, 3, 4)
        near = np.empty((count, NEAR), np.int32)
        for rank, lag in enumerate(lags):
            near[:, rank] = np.arange(-lag, count - lag, dtype=np.int32)
        distances = np.tile(np.array([1, 1, 2, 2], np.float32), (count, 1))
        return Surroundings(np.maximum(near, 0, out=near), distances, z, heights)

    @cached_property
    def known(self) -> np.ndarray:
        """(rows, 8) uint8: the bytes that `symbols` takes contexts from, less the parents' two."""
        known = np.zeros((self.count, 8), np.uint8)
        known[:, 0], known[:, 1] = self.pulses.returns[:-1], self.pulses.flags
        if self.spatial:
            _describe(known, self.around)
        else:
            known[:, 5] = self.pulses.returns[1:]
        return known


def searched(points: np.ndarray, flags: np.ndarray, layout: Layout) -> Search:
    search = new_search(len(flags), layout)
    with np.errstate(all="ignore"):
        cells = np.nan_to_num((points - points[:, :1]) / layout.cell).clip(-FAR, FAR)
    add_points(search, np.ascontiguousarray(cells), flags)
    return search


@helper
def _size(length: float) -> int:
    """Its sign, and its exponent from a sixteenth of a cell up."""
    exponent = int(np.float32(abs(length) * 16 + 1).view(np.int32)) >> 23
    return 2 * min(exponent - _EXPONENT_OF_ONE, 9) + (length < 0)


@kernel
def _describe(known: np.ndarray, around: Surroundings) -> None:
    z = around.z
    for row in range(1, len(known)):
        known[row, 2] = _size(z[row] - z[around.near[row, 0]])
        known[row, 3] = _size(around.heights[row])
        known[row, 4] = _size(z[row] - z[row - 1])
        known[row, 5] = _size((z[min(row + 1, len(z) - 1)] - z[row]) * np.float32(0.5))
