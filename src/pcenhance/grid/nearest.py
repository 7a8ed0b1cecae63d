"""Exact nearest neighbours among points with integer coordinates.

Points in Morton order are already the leaves of a k-d tree, which cuts at each bit of the key. A
search starts in the leaf that its own key falls in, and climbs only until it is sure.
"""

import numpy as np

from pcenhance.grid import morton
from pcenhance.intrinsics import int64, uint32
from pcenhance.jit import helper, kernel
from pcenhance.parallel import each_slice

_LEAF_POINTS = 24
_SLICE_ROWS = 1 << 15
_FAR = (1 << 31) - 1
# The columns of a node. Its two children are side by side, and the first has an odd row.
_BOX = 0  # (2, 3) the least and greatest coordinates of its points
_CELL = 6  # (2, 3) the least and greatest that lie nearer than the cuts that made it
_START, _STOP, _CHILD, _PARENT = range(12, 16)


def squared_distances(xyz: np.ndarray, others: np.ndarray, threads: int = 1) -> np.ndarray:
    """From each of the (N, 3) integers `xyz` to the nearest of `others`, as int64."""
    return Nearest(others).squares(xyz, threads)


class Nearest:
    """Some (N, 3) integer points, at least one. With all queries they span less than 2^30."""

    def __init__(self, xyz: np.ndarray) -> None:
        self._corner, high = morton.low_corner(xyz).astype(np.int64), morton.high_corner(xyz)
        self._shift = max(int((high - self._corner).max()).bit_length() - morton.BITS, 0)
        self._keys, self._rows, self._points = self._sorted(xyz)
        self._leaves = np.empty(len(xyz), np.int32)
        self._nodes = np.empty((2 * len(xyz), _PARENT + 1), np.int32)  # mostly never touched
        _build(self._keys, self._points, self._shift, self._nodes, self._leaves)

    def squares(self, xyz: np.ndarray, threads: int = 1) -> np.ndarray:
        """The squared distance from each of `xyz` to the nearest point."""
        return self._search(xyz, 0, threads)[0]

    def ties(self, xyz: np.ndarray, most: int, threads: int = 1) -> np.ndarray:
        """(n, most) the lowest rows of the points, which must be distinct, that are nearest to
        each of `xyz`; then -1."""
        return self._search(xyz, most, threads)[1]

    def _search(self, xyz: np.ndarray, most: int, threads: int) -> tuple[np.ndarray, np.ndarray]:
        keys, order, points = self._sorted(xyz)
        squares, ties = np.empty(len(xyz), np.int64), np.empty((len(xyz), most), np.int32)

        def search(rows: slice) -> None:
            first = int(np.searchsorted(self._keys[:-1], keys[rows.start]))
            tree = self._keys, self._points, self._rows, self._nodes, self._leaves
            _search(*tree, first, keys[rows], points[rows], order[rows], squares, ties)

        each_slice(range(0, len(xyz), _SLICE_ROWS), threads, search)
        return squares, ties

    def _sorted(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Ascending keys, the row of each, and its int32 position from the corner."""
        points, keys = np.empty((len(xyz), 3), np.int32), np.empty(len(xyz), np.int64)
        flat = np.ascontiguousarray(xyz, np.int64).ravel()
        _from_corner(flat, tuple(self._corner.tolist()), self._shift, points.ravel(), keys)
        ordered, order = morton.sort(keys)
        return ordered, order, points if ordered is keys else points.take(order, axis=0)


@kernel
def _from_corner(
    xyz: np.ndarray, corner: tuple[int, ...], shift: int, points: np.ndarray, keys: np.ndarray
) -> None:
    """Coordinates are flat, which lets the loop be vectorised."""
    for row in range(len(keys)):
        x, y, z = (
            xyz[3 * row] - corner[0],
            xyz[3 * row + 1] - corner[1],
            xyz[3 * row + 2] - corner[2],
        )
        points[3 * row], points[3 * row + 1], points[3 * row + 2] = x, y, z
        keys[row] = _bits(x >> shift) << 2 | _bits(y >> shift) << 1 | _bits(z >> shift)


@helper
def _bits(value: int) -> int:
    return morton.spread(min(max(value, 0), morton.EXTENT - 1))


@kernel
def _build(
    keys: np.ndarray, points: np.ndarray, shift: int, nodes: np.ndarray, leaves: np.ndarray
) -> None:
    for axis in range(3):
        nodes[0, _CELL + axis], nodes[0, _CELL + 3 + axis] = -_FAR, _FAR
    nodes[0, _START], nodes[0, _STOP] = 0, len(keys)
    node, count = 0, 1
    while node < count:
        start, stop = int64(nodes[node, _START]), int64(nodes[node, _STOP])
        differences, nodes[node, _CHILD] = keys[start] ^ keys[stop - 1], 0
        if stop - start > _LEAF_POINTS and differences:
            bit = morton.highest_bit(differences)
            below, middle = start, stop - 1
            while middle - below > 1:
                probe = (below + middle) >> 1
                if keys[probe] >> bit & 1:
                    middle = probe
                else:
                    below = probe
            for column in range(_CELL, _CHILD):
                nodes[count, column] = nodes[count + 1, column] = nodes[node, column]
            axis, level = 2 - bit % 3, bit // 3 + shift
            cut = points[middle, axis] >> level << level
            nodes[count, _CELL + 3 + axis], nodes[count + 1, _CELL + axis] = cut - 1, cut
            nodes[count, _STOP] = nodes[count + 1, _START] = middle
            nodes[count, _PARENT] = nodes[count + 1, _PARENT] = node
            nodes[node, _CHILD] = count
            count += 2
        node += 1
    for node in range(count - 1, -1, -1):
        child = nodes[node, _CHILD]
        if child:
            for low in range(_BOX, _BOX + 3):
                nodes[node, low] = min(nodes[child, low], nodes[child + 1, low])
                nodes[node, low + 3] = max(nodes[child, low + 3], nodes[child + 1, low + 3])
            continue
        box = _FAR, _FAR, _FAR, 0, 0, 0
        for at in range(uint32(nodes[node, _START]), uint32(nodes[node, _STOP])):
            x, y, z, leaves[at] = points[at, 0], points[at, 1], points[at, 2], node
            least = min(box[0], x), min(box[1], y), min(box[2], z)
            box = least + (max(box[3], x), max(box[4], y), max(box[5], z))  # noqa: RUF005
        for column in range(6):
            nodes[node, _BOX + column] = box[column]


@kernel
def _search(
    keys: np.ndarray,
    points: np.ndarray,
    rows: np.ndarray,
    nodes: np.ndarray,
    leaves: np.ndarray,
    near: int,
    query_keys: np.ndarray,
    queries: np.ndarray,
    order: np.ndarray,
    squares: np.ndarray,
    ties: np.ndarray,
) -> None:
    """`near` is a point whose key is not beyond those of the ascending queries."""
    waiting = np.empty(3 * morton.BITS + 2, np.uint32)
    most = ties.shape[1]
    slack = int64(most > 0)  # a node at just the best distance may hold a tie
    for query in range(len(queries)):
        while near < len(keys) - 1 and keys[near] < query_keys[query]:
            near += 1
        x, y, z, own = queries[query, 0], queries[query, 1], queries[query, 2], order[query]
        if (points[near, 0] == x) & (points[near, 1] == y) & (points[near, 2] == z):
            squares[own] = 0
            for place in range(most):
                ties[own, place] = -1 if place else rows[near]
            continue
        best, tied, searched = 1 << 62, 0, uint32(leaves[near])
        waiting[0], depth = searched, 1
        while True:
            while depth:
                depth -= 1
                node = waiting[depth]
                if _to_box(nodes, node, x, y, z) >= best + slack:
                    continue
                child = int64(nodes[node, _CHILD])
                if child:  # the one on the query's side of the cut goes first
                    beyond = (x >= nodes[child + 1, _CELL]) & (y >= nodes[child + 1, _CELL + 1])
                    beyond &= z >= nodes[child + 1, _CELL + 2]
                    waiting[depth], waiting[depth + 1] = child + 1 - beyond, child + beyond
                    depth += 2
                    continue
                start, stop, least = (
                    uint32(nodes[node, _START]),
                    uint32(nodes[node, _STOP]),
                    best + 1,
                )
                for at in range(start, stop):
                    least = min(least, _to_point(points, at, x, y, z))
                if least < best:
                    best, tied = least, 0
                if most and least == best:
                    for at in range(start, stop):
                        if _to_point(points, at, x, y, z) == best:
                            tied = _note_tie(ties, own, tied, rows[at])
            room = _FAR
            for axis in range(3):
                value = queries[query, axis]
                room = min(
                    room,
                    value - nodes[searched, _CELL + axis],
                    nodes[searched, _CELL + 3 + axis] - value,
                )
            if searched == 0 or max(room + 1, 0) * (room + 1) >= best + slack:
                break
            waiting[0], depth = (searched - 1 ^ 1) + 1, 1
            searched = uint32(nodes[searched, _PARENT])
        squares[own] = best
        for place in range(tied, most):
            ties[own, place] = -1


@helper
def _to_point(points: np.ndarray, at: int, x: int, y: int, z: int) -> int:
    dx, dy, dz = points[at, 0] - x, points[at, 1] - y, points[at, 2] - z
    return dx * dx + dy * dy + dz * dz


@helper
def _to_box(nodes: np.ndarray, node: int, x: int, y: int, z: int) -> int:
    dx = max(nodes[node, _BOX] - x, x - nodes[node, _BOX + 3], 0)
    dy = max(nodes[node, _BOX + 1] - y, y - nodes[node, _BOX + 4], 0)
    dz = max(nodes[node, _BOX + 2] - z, z - nodes[node, _BOX + 5], 0)
    return dx * dx + dy * dy + dz * dz


@helper
def _note_tie(ties: np.ndarray, own: int, count: int, row: int) -> int:
    """Insert a row among the ascending ones so far, and return how many are kept."""
    for place in range(count):
        ties[own, place], row = min(ties[own, place], row), max(ties[own, place], row)
    if count == ties.shape[1]:
        return count
    ties[own, count] = row
    return count + 1
