"""Nearest neighbours with their ties, between clouds whose coincident points are merged."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pykdtree.kdtree import KDTree

from pcenhance.grid import morton
from pcenhance.jit import kernel
from pcenhance.metrics.shells import nearest_voxels

TIE_TOLERANCE = 1e-8  # in squared distance
# Neighbours asked for: a point goes on to the next width only if all of them tie.
_WIDTHS = (3, 8, 30)
CHUNK = 1 << 16  # rows in one query, which bounds memory


class PointSet:
    """The distinct positions of a cloud, along a curve so that searches stay in cache."""

    def __init__(self, xyz: np.ndarray) -> None:
        xyz = np.ascontiguousarray(xyz, np.float32 if xyz.dtype == np.float32 else np.float64)
        low, high = xyz.min(), xyz.max()
        self.is_voxels = bool(low >= 0 and high < morton.EXTENT and is_integral(xyz))
        keys = morton.to_keys(xyz if self.is_voxels else _cells(xyz))
        self._order = _curve_order(keys, xyz)
        ordered = xyz.take(self._order, axis=0).astype(np.float64, copy=False)
        self._first = first = _differs_from_previous(ordered)
        self.rows: np.ndarray = self._order if first.all() else self._order[first]
        """For each position, the first row of the cloud that has it."""
        self.xyz: np.ndarray = ordered if first.all() else ordered[first]
        self.keys: np.ndarray = keys[self.rows]

    def __len__(self) -> int:
        return len(self.xyz)

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.xyz)

    @cached_property
    def places(self) -> np.ndarray:
        """For each row of the cloud, the row of its position here."""
        places = np.empty_like(self._order)
        places[self._order] = np.cumsum(self._first) - 1
        return places

    def merge(self, rgb: np.ndarray) -> np.ndarray:
        """Each position's mean colour. Bytes are truncated, as pc_error does."""
        if len(rgb) == len(self):
            return rgb.take(self.rows, axis=0)
        means = group_means(np.cumsum(self._first) - 1, self._order, rgb, len(self))
        return means.astype(rgb.dtype)

    def nearest(self, xyz: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Squared distances and rows, nearest first, each (len(xyz), at most count)."""
        squares, rows = self.tree.query(xyz, k=min(count, len(self)), sqr_dists=True)
        return squares.reshape(len(xyz), -1), rows.reshape(len(xyz), -1)

    def shells(self, source: "PointSet", rows: slice, least: int) -> tuple[np.ndarray, ...]:
        """`nearest_voxels` for some rows of `source`, which finds none unless both are voxels."""
        xyz = source.xyz[rows]
        if self.is_voxels and source.is_voxels:
            return nearest_voxels(xyz, source.keys[rows], self.xyz, self.keys, least)
        return np.zeros(len(xyz), np.int64), np.zeros(len(xyz)), np.empty(0, np.int32)


@dataclass(frozen=True, eq=False)
class Matches:
    """Every pair of a source point and one of its tied nearest target points."""

    squares: np.ndarray
    """(N,) each source point's squared distance to the target."""
    source: np.ndarray
    """(P,) rows."""
    target: np.ndarray
    """(P,) rows."""
    strict: np.ndarray
    """(P,) whether the pair ties without the tolerance."""

    @cached_property
    def strict_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        if self.strict.all():
            return self.source, self.target
        return self.source[self.strict], self.target[self.strict]


def match(source: PointSet, target: PointSet, *, ties: bool = True) -> Matches:
    """Without `ties`, which is quicker, a source point may get only one of its nearest."""
    squares = np.zeros(len(source))
    pairs = []
    widths = _WIDTHS if ties else (1,)
    for start in range(0, len(source), CHUNK):
        chunk = slice(start, start + CHUNK)
        counts, squares[chunk], voxels = target.shells(source, chunk, 1)
        rows = np.arange(start, start + len(counts), dtype=np.int32)
        pairs.append((np.repeat(rows, counts), voxels, np.ones(len(voxels), bool)))
        rows = rows[counts == 0]
        for width in widths:
            if not len(rows):
                break
            found, neighbours = target.nearest(source.xyz.take(rows, axis=0), width)
            squares[rows] = found[:, 0]
            last = width == widths[-1] or width >= len(target)
            unsettled = (found[:, -1] - found[:, 0] < TIE_TOLERANCE) & (not last)
            pairs.append(_tied_pairs(rows, found, neighbours, unsettled))
            rows = rows[unsettled]
    return Matches(squares, *map(np.concatenate, zip(*pairs, strict=True)))


def is_integral(xyz: np.ndarray) -> bool:
    parts = (xyz[start : start + CHUNK] for start in range(0, len(xyz), CHUNK))
    return xyz.dtype.kind in "iu" or all(np.array_equal(part, np.floor(part)) for part in parts)


@kernel
def group_means(groups: np.ndarray, rows: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """(size, 3): the mean of `values[rows]` in each of `groups`, or NaN in an empty one."""
    sums = np.zeros((size, 3))
    counts = np.zeros(size, np.int32)
    for pair in range(len(groups)):
        counts[groups[pair]] += 1
        for column in range(3):
            sums[groups[pair], column] += values[rows[pair], column]
    for group in range(size):
        for column in range(3):
            sums[group, column] /= counts[group]
    return sums


def _cells(xyz: np.ndarray) -> np.ndarray:
    """Positions on the finest grid that a Morton key can hold."""
    offsets = np.subtract(xyz, morton.low_corner(xyz), dtype=np.float64)
    offsets /= offsets.max() or 1.0
    offsets *= morton.EXTENT - 1
    return offsets


def _curve_order(keys: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """Rows by key, then position, then row. Few share a key, so only those pay for the rest."""
    order = np.argsort(keys)
    repeated = np.diff(keys[order]) == 0
    if repeated.any():
        crowded = np.append(repeated, False) | np.append(False, repeated)
        rows = order[crowded]
        order[crowded] = rows[np.lexsort((rows, *xyz[rows].T, keys[rows]))]
    return order


@kernel
def _differs_from_previous(xyz: np.ndarray) -> np.ndarray:
    differs = np.zeros(len(xyz), np.bool_)
    differs[0] = True
    for row in range(1, len(xyz)):
        for axis in range(3):
            differs[row] |= xyz[row, axis] != xyz[row - 1, axis]
    return differs


@kernel
def _tied_pairs(
    rows: np.ndarray, squares: np.ndarray, neighbours: np.ndarray, skipped: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    source = np.empty(squares.size, np.int32)
    target = np.empty(squares.size, np.int32)
    strict = np.empty(squares.size, np.bool_)
    size = 0
    for row in range(len(rows)):
        for rank in range(squares.shape[1]):
            excess = squares[row, rank] - squares[row, 0]
            if skipped[row] or excess >= TIE_TOLERANCE:
                break
            source[size], target[size], strict[size] = rows[row], neighbours[row, rank], excess == 0
            size += 1
    return source[:size].copy(), target[:size].copy(), strict[:size].copy()
