"""The k nearest of some points in float64, with the same answer on every machine.

A library's tree may round distances differently on another CPU, and leaves ties open. Here a
neighbour is ranked by one integer: its squared distance as float32, and then its row.
"""

import numpy as np

from pcenhance.grid.vectors import between, dot, vector
from pcenhance.jit import helper, kernel
from pcenhance.upsampling.exact import signed, unsigned

_LEAF_POINTS = 20
_DEEPEST = 256  # halvings, after which points are as good as equal
_START, _STOP, _CHILD, _AXIS = range(4)  # the columns of a node, whose children are side by side
_RUN = 16  # keys that are compared at once
_HINTS = 16
_NO_HINTS = np.empty((0, _HINTS + 1), np.int32)
_NO_KEY = (1 << 63) - 1
_ROW_BITS = 32
_ROW_MASK = (1 << _ROW_BITS) - 1


class Tree:
    """A k-d tree of (N, 3) points. It is quickest when each query lies near the one before."""

    def __init__(self, xyz: np.ndarray) -> None:
        self.xyz = np.ascontiguousarray(xyz, np.float64)
        self._points, self._rows = self.xyz.copy(), np.arange(len(xyz), dtype=np.uint32)
        nodes = np.empty((2 * len(xyz) + 1, 4), np.int32)  # mostly never touched
        boxes = np.empty((len(nodes), 6))
        count = _build(self._points, self._rows, nodes, boxes)
        self._nodes, self._boxes = nodes[:count].copy(), boxes[:count].copy()

    def nearest(
        self, xyz: np.ndarray, count: int, hints: np.ndarray = _NO_HINTS
    ) -> tuple[np.ndarray, np.ndarray]:
        """Float32 squared distances and int32 rows, nearest first. The tree has `count` points.

        `hints` only saves time: for each query, over 16 nearest of one of the points close to it.
        """
        if not 0 < count <= len(self.xyz):  # the kernel would read out of bounds
            raise ValueError(f"a tree of {len(self.xyz)} points has no {count} nearest")
        bits, rows = (np.empty((len(xyz), count), np.int32) for _ in range(2))
        tree = self.xyz, self._points, self._rows, self._nodes, self._boxes
        _search(*tree, np.ascontiguousarray(xyz, np.float64), hints, bits, rows)
        return bits.view(np.float32), rows

    def across(
        self, xyz: np.ndarray, tangents: np.ndarray, least: np.ndarray, most: np.ndarray
    ) -> np.ndarray:
        """(n, 2) the nearest point that lies square to each tangent, within 30° and between two
        distances; then the nearest on another side. -1 stands for none."""
        tree = self._points, self._rows, self._nodes, self._boxes
        return _across(*tree, xyz, tangents, least, most)

    def spread(self, count: int) -> np.ndarray:
        """At most so many of the points, from all over."""
        return self._points[:: len(self._points) // count + 1]

    def diagonals(self) -> np.ndarray:
        """(N,) of each point's leaf, which holds about a dozen: a quick measure of sparseness."""
        leaves = np.flatnonzero(self._nodes[:, _CHILD] == 0)
        leaves = leaves[np.argsort(self._nodes[leaves, _START])]
        sides = self._boxes[leaves, 3:] - self._boxes[leaves, :3]
        sizes = self._nodes[leaves, _STOP] - self._nodes[leaves, _START]
        result = np.empty(len(self.xyz))
        result[self._rows] = np.repeat(np.sqrt(sum(np.square(sides).T)), sizes)
        return result


@kernel
def _build(points: np.ndarray, rows: np.ndarray, nodes: np.ndarray, boxes: np.ndarray) -> int:
    """Halve each box across its longest side, and return the number of nodes."""
    nodes[0, _START], nodes[0, _STOP] = 0, len(points)
    waiting, depth, count = np.zeros(_DEEPEST, np.int64), 1, 1
    while depth:
        depth -= 1
        node = waiting[depth]
        start, stop = unsigned(nodes[node, _START]), unsigned(nodes[node, _STOP])
        x0 = y0 = z0 = np.inf
        x1 = y1 = z1 = -np.inf
        for at in range(start, stop):
            x, y, z = points[at, 0], points[at, 1], points[at, 2]
            x0, y0, z0 = min(x0, x), min(y0, y), min(z0, z)
            x1, y1, z1 = max(x1, x), max(y1, y), max(z1, z)
        for column, value in enumerate((x0, y0, z0, x1, y1, z1)):
            boxes[node, column] = value
        nodes[node, _CHILD] = 0
        if stop - start <= _LEAF_POINTS or depth > _DEEPEST - 3:
            continue
        axis = 0 if x1 - x0 >= max(y1 - y0, z1 - z0) else 1 if y1 - y0 >= z1 - z0 else 2
        cut, middle = (boxes[node, axis] + boxes[node, 3 + axis]) / 2, start
        for at in range(start, stop):
            below = points[at, axis] < cut
            for each in range(3):
                points[at, each], points[middle, each] = points[middle, each], points[at, each]
            rows[at], rows[middle] = rows[middle], rows[at]
            middle = unsigned(middle + below)
        if start < middle < stop:
            nodes[node, _CHILD], nodes[node, _AXIS] = count, axis
            nodes[count, _START], nodes[count, _STOP] = start, middle
            nodes[count + 1, _START], nodes[count + 1, _STOP] = middle, stop
            waiting[depth], waiting[depth + 1] = count + 1, count
            depth, count = depth + 2, count + 2
    return count


@kernel
def _search(
    xyz: np.ndarray,
    points: np.ndarray,
    rows: np.ndarray,
    nodes: np.ndarray,
    boxes: np.ndarray,
    queries: np.ndarray,
    hints: np.ndarray,
    bits: np.ndarray,
    found: np.ndarray,
) -> None:
    count = found.shape[1]
    crowded = 2 * count + 8
    keys, best = np.empty(crowded + _HINTS + _RUN, np.int64), np.arange(count + 1)
    waiting = np.empty(2 * _DEEPEST, np.uint32)
    for query in range(len(queries)):
        x, y, z = vector(queries, query)
        waiting[0], depth, held, bound = 0, 1, 0, 0
        if len(hints):
            for rank in range(_HINTS):
                row = unsigned(hints[query, rank])
                keys[rank] = _key(xyz[row, 0] - x, xyz[row, 1] - y, xyz[row, 2] - z, row)
            _least(keys, _HINTS, best)
            bound, centre = best[count - 1], hints[query, 0]
            reach = _apart(queries, query, xyz, bound & _ROW_MASK)
            reach += _apart(queries, query, xyz, centre)
            depth = signed(reach > 0.999 * _apart(xyz, centre, xyz, hints[query, _HINTS]))
        else:  # no neighbour is farther than all those of the last query
            for rank in range(count):
                row = unsigned(best[rank] & _ROW_MASK)
                bound = max(bound, _key(xyz[row, 0] - x, xyz[row, 1] - y, xyz[row, 2] - z, row))
        while depth:
            depth -= 1
            node = waiting[unsigned(depth)]
            if _ranked(_to_box(boxes, node, x, y, z), 0) > bound:
                continue
            while nodes[node, _CHILD]:
                child, axis = unsigned(nodes[node, _CHILD]), unsigned(nodes[node, _AXIS])
                past = queries[query, axis] - boxes[child, 3 + axis]
                short = boxes[child + 1, axis] - queries[query, axis]
                waiting[unsigned(depth)] = child + (past <= short)
                depth += _key(max(past, short), 0.0, 0.0, 0) <= bound
                node = unsigned(child + (past > short))
            for at in range(unsigned(nodes[node, _START]), unsigned(nodes[node, _STOP])):
                key = _key(points[at, 0] - x, points[at, 1] - y, points[at, 2] - z, rows[at])
                keys[unsigned(held)] = key
                held += key <= bound
                if held == crowded:
                    _least(keys, held, best)
                    for rank in range(count):
                        keys[rank] = best[rank]
                    held, bound = count, best[count - 1]
        _least(keys, held, best)
        for rank in range(count):
            bits[query, rank], found[query, rank] = best[rank] >> _ROW_BITS, best[rank] & _ROW_MASK


@kernel
def _across(
    points: np.ndarray,
    rows: np.ndarray,
    nodes: np.ndarray,
    boxes: np.ndarray,
    queries: np.ndarray,
    tangents: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
) -> np.ndarray:
    found, waiting = np.full((len(queries), 2), -1, np.int32), np.empty(2 * _DEEPEST, np.int64)
    for query in range(len(queries)):
        x, y, z = vector(queries, query)
        tangent, first, shortest = vector(tangents, query), (0.0, 0.0, 0.0), least[query]
        for side in range(2):
            best, chosen = most[query] * most[query], first
            waiting[0], depth = 0, 1
            while depth:
                depth -= 1
                node = waiting[depth]
                if _to_box(boxes, node, x, y, z) >= best:
                    continue
                if nodes[node, _CHILD]:
                    child = nodes[node, _CHILD]
                    later = _to_box(boxes, child, x, y, z) > _to_box(boxes, child + 1, x, y, z)
                    waiting[depth], waiting[depth + 1] = child + 1 - later, child + later
                    depth += 2
                    continue
                for at in range(unsigned(nodes[node, _START]), unsigned(nodes[node, _STOP])):
                    edge = points[at, 0] - x, points[at, 1] - y, points[at, 2] - z
                    square, along = dot(edge, edge), dot(edge, tangent)
                    fits = (shortest * shortest < square) & (4 * along * along < square)
                    if fits & (square < best) & (dot(edge, first) <= 0):
                        best, chosen, found[query, side] = square, edge, rows[at]
            if found[query, side] < 0:
                break
            first = chosen
    return found


@helper
def _apart(starts: np.ndarray, start: int, ends: np.ndarray, end: int) -> float:
    edge = between(starts, start, ends, end, 1.0)
    return np.sqrt(dot(edge, edge))


@helper
def _to_box(boxes: np.ndarray, node: int, x: float, y: float, z: float) -> float:
    dx = max(boxes[node, 0] - x, x - boxes[node, 3], 0.0)
    dy = max(boxes[node, 1] - y, y - boxes[node, 4], 0.0)
    dz = max(boxes[node, 2] - z, z - boxes[node, 5], 0.0)
    return dx * dx + dy * dy + dz * dz


@helper
def _key(x: float, y: float, z: float, row: int) -> int:
    return _ranked(x * x + y * y + z * z, row)


@helper
def _ranked(square: float, row: int) -> int:
    return signed(np.float32(square).view(np.int32)) << _ROW_BITS | row


@helper
def _least(keys: np.ndarray, held: int, best: np.ndarray) -> None:
    """Sort the least keys into `best`, whose last place is spare. Counting needs no branch."""
    for at in range(_RUN):
        keys[unsigned(held + at)] = _NO_KEY
    for at in range(held):
        key, rank = keys[at], 0
        for run in range(unsigned((held + _RUN - 1) // _RUN)):
            for other in range(_RUN):
                rank += keys[np.uint64(run * _RUN + other)] < key
        best[unsigned(min(rank, len(best) - 1))] = key
