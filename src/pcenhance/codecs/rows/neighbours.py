"""Each row's nearest earlier rows, among a few dozen that are quick to look at.

The candidates are the latest rows, the rows about a pointer that follows the previous scan line,
and the latest row in each of 4 × 4 cells of a raster. Last returns have a raster to themselves.
"""

import math
from typing import NamedTuple

import numpy as np

from pcenhance.codecs.rows.curves import bounded
from pcenhance.codecs.rows.lanes import (
    WIDTH,
    Lanes,
    bits_of,
    high_halves,
    least,
    load,
    low_halves,
    lowest,
    most,
    places,
    shuffler,
    to_ints,
    where,
)
from pcenhance.codecs.rows.layout import Layout
from pcenhance.codecs.rows.pulses import LAST
from pcenhance.jit import helper, inlined, kernel

NEAR = 4
OLD = 8
"""A row this far back or further is taken to be of an earlier scan line."""
FAR = 1e6
"""No point is further than this from the first, in cells."""

_LINE, _SLAB = 1237, 30011
"""How far apart in a raster its lines are, and its slabs. It wraps round."""
_SLAB_CELLS = 4
_MOST_CELLS = 1 << 17
_ROW_BITS = 0x3FF
_NONE = 0x7FFFFFFF

_first_fields = shuffler([*range(0, 32, 4), *range(1, 32, 4)])
_last_fields = shuffler([*range(2, 32, 4), *range(3, 32, 4)])


class Search(NamedTuple):
    points: np.ndarray
    """(3, WIDTH + rows) float32: z and the horizontal axes, in cells. Row r is at WIDTH + r."""
    rasters: np.ndarray  # (2, cells + 4, 4) float32: a point and its row
    near: np.ndarray  # (rows, NEAR) int32
    distances: np.ndarray  # (rows, NEAR) float32, squared
    lines: np.ndarray
    """(rows,) int32: the nearest old row."""
    heights: np.ndarray
    """(rows,) float32: above the lowest last return close by."""
    slabs: bool
    stride: int


def new_search(count: int, layout: Layout) -> Search:
    cells = min(1 << count.bit_length(), _MOST_CELLS)
    return Search(
        np.zeros((3, WIDTH + count), np.float32),
        np.zeros((2, cells + 4, 4), np.float32),
        np.zeros((count, NEAR), np.int32),
        np.zeros((count, NEAR), np.float32),
        np.zeros(count, np.int32),
        np.zeros(count, np.float32),
        layout.slabs,
        layout.stride,
    )


@inlined
def _cell(search: Search, z: float, u: float, v: float) -> int:
    slab = math.floor(z / _SLAB_CELLS) if search.slabs else 0
    return math.floor(u) + math.floor(v) * _LINE + slab * _SLAB


@inlined
def window(search: Search, raster: int, z: float, u: float, v: float) -> tuple[Lanes, ...]:
    """The points in the 4 × 4 cells about a place, from it, and their rows."""
    rasters, size = search.rasters, search.rasters.shape[1]
    corner, wrap, start = _cell(search, z, u - 1.5, v - 1.5), size - 5, raster * size
    a = load(rasters, 4 * (start + (corner & wrap)))
    b = load(rasters, 4 * (start + (corner + _LINE & wrap)))
    c = load(rasters, 4 * (start + (corner + 2 * _LINE & wrap)))
    d = load(rasters, 4 * (start + (corner + 3 * _LINE & wrap)))
    a, b, c, d = _first_fields(a, b), _last_fields(a, b), _first_fields(c, d), _last_fields(c, d)
    return low_halves(a, c) - z, high_halves(a, c) - u, low_halves(b, d) - v, high_halves(b, d)


@inlined
def _run(search: Search, end: int, z: float, u: float, v: float) -> tuple[Lanes, Lanes]:
    """The squared distances of the sixteen rows before `end`, and those rows."""
    points, size = search.points, search.points.shape[1]
    dz, du, dv = (
        load(points, end) - z,
        load(points, size + end) - u,
        load(points, 2 * size + end) - v,
    )
    return dz * dz + du * du + dv * dv, most(places() + (end - WIDTH), 0)


@helper
def _keys(distances: Lanes, rows: Lanes, row: int) -> Lanes:
    """Distances as integers whose low bits tell rows apart, the latest first."""
    return bits_of(distances) & ~_ROW_BITS | (row - to_ints(rows)) & _ROW_BITS


@helper
def _row_of(key: int, keys: tuple[Lanes, ...], rows: tuple[Lanes, ...]) -> int:
    found = rows[0] * 0 + np.float32(1 << 24)
    for at in range(len(keys)):
        found = least(found, where(keys[at] == key, rows[at], found))
    return int(lowest(found))


@helper
def add_point(search: Search, row: int, last: bool, z: float, u: float, v: float) -> None:
    """Find a row's neighbours, and make it one for later rows."""
    z, u, v = bounded(z, FAR), bounded(u, FAR), bounded(v, FAR)
    dz, du, dv, ground_rows = window(search, 1, z, u, v)
    flat = du * du + dv * dv
    search.heights[row] = -lowest(where(flat < 16, dz, 0))
    ground = _keys(flat + dz * dz, ground_rows, row)
    dz, du, dv, upper_rows = window(search, 0, z, u, v)
    upper = _keys(du * du + dv * dv + dz * dz, upper_rows, row)
    distances, latest_rows = _run(search, row, z, u, v)
    latest = _keys(distances, latest_rows, row)
    pointer = row - search.stride if search.stride else search.lines[row - 1] + 1
    distances, line_rows = _run(search, min(max(pointer + WIDTH // 2, 0), row), z, u, v)
    line = _keys(distances, line_rows, row)

    keys, rows = (ground, upper, latest, line), (ground_rows, upper_rows, latest_rows, line_rows)
    old = where(latest_rows > row - OLD, _NONE, latest)
    for at in 0, 1, 3:
        old = least(old, where(rows[at] > row - OLD, _NONE, keys[at]))
    key = lowest(old)
    search.lines[row] = 0 if key == _NONE else _row_of(key, keys, rows)
    key, found = np.int32(-1), 0
    for rank in range(NEAR):
        left = where(ground > key, ground, _NONE)
        for at in range(1, 4):
            left = least(left, where(keys[at] > key, keys[at], _NONE))
        if lowest(left) != _NONE:
            key = lowest(left)
            found = _row_of(key, keys, rows)
        search.near[row, rank] = found
        search.distances[row, rank] = np.int32(key & ~_ROW_BITS).view(np.float32)

    raster, cell = np.int64(last), _cell(search, z, u, v) & search.rasters.shape[1] - 5
    for axis, value in enumerate((z, u, v)):
        search.points[axis, WIDTH + row] = search.rasters[raster, cell, axis] = value
    search.rasters[raster, cell, 3] = row


@inlined
def skip_point(search: Search, row: int) -> None:
    """A row with no position stays where the last one was."""
    for axis in range(3):
        search.points[axis, WIDTH + row] = search.points[axis, WIDTH + row - 1]
    for rank in range(NEAR):
        search.near[row, rank] = max(row - 1 - rank, 0)
    search.lines[row] = min(search.lines[row - 1] + 1, row - 1)


@kernel
def add_points(search: Search, points: np.ndarray, flags: np.ndarray) -> None:
    """`points` is (3, rows) float64, in cells from the first."""
    for row in range(1, points.shape[1]):
        last = flags[row] & LAST != 0
        add_point(search, row, last, points[0, row], points[1, row], points[2, row])
