"""One nearest point among those that tie: the first that a sliding-midpoint k-d tree would find.

PCQM takes its colour from one nearest point, and on voxels most points tie. The choice is far from
neutral: PCQM's program and TMC13's recolouring both search with nanoflann, so they tend to agree,
and another rule scores a TMC13 decode worse. Within a leaf it follows the order of the rows.
"""

import numpy as np

from pcenhance.jit import kernel
from pcenhance.metrics.matching import Matches, PointSet

_LEAF = 10
# A node is a row of these. Its children are rows `_CHILD` and `_CHILD + 1`; a leaf has child 0.
_START, _END, _AXIS, _CHILD = range(4)


def partners(source: PointSet, target: PointSet, matches: Matches) -> np.ndarray:
    """For each source point, a row of `target`."""
    tree = _tree(target.xyz, np.argsort(target.rows))
    return _first_found(source.xyz, *matches.strict_pairs, *tree)


@kernel
def _first_found(
    xyz: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    places: np.ndarray,
    nodes: np.ndarray,
    dividers: np.ndarray,
) -> np.ndarray:
    best = np.full(len(xyz), -1)
    for pair in range(len(source)):
        row, rival = source[pair], target[pair]
        if best[row] < 0:
            best[row] = rival
            continue
        lower, upper = (
            (rival, best[row]) if places[rival] < places[best[row]] else (best[row], rival)
        )
        best[row], node = lower, 0
        # Down to the node that parts the two, where the point's own side is searched first.
        while nodes[node, _CHILD]:
            child = nodes[node, _CHILD]
            if places[upper] < nodes[child, _END]:
                node = child
            elif places[lower] >= nodes[child, _END]:
                node = child + 1
            else:
                if xyz[row, nodes[node, _AXIS]] >= dividers[node]:
                    best[row] = upper
                break
    return best


@kernel
def _tree(xyz: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's place in the leaves, the nodes, and the middle of the gap in each node."""
    nodes, dividers = np.zeros((2 * len(xyz), 4), np.int32), np.zeros(2 * len(xyz))
    nodes[0, _END], size = len(xyz), 1
    whole = np.empty((3, 2))
    for column in range(3):
        whole[column] = _range(order, xyz[:, column])
    pending = [(0, whole)]
    while pending:
        node, cell = pending.pop()
        start, end = nodes[node, _START], nodes[node, _END]
        if end - start <= _LEAF:
            continue
        axis = np.argmax(cell[:, 1] - cell[:, 0])
        rows, values = order[start:end], xyz[:, axis]
        least, most = _range(rows, values)
        cut = min(max((cell[axis, 0] + cell[axis, 1]) / 2, least), most)
        below = _partition(rows, values, cut)
        level = _partition(rows[below:], values, np.nextafter(cut, np.inf))
        split = min(max(len(rows) // 2, below), below + level)  # points on the cut even the halves
        dividers[node] = (_range(rows[:split], values)[1] + _range(rows[split:], values)[0]) / 2
        nodes[node, _AXIS], nodes[node, _CHILD] = axis, size
        nodes[size, _START], nodes[size + 1, _END] = start, end
        nodes[size, _END] = nodes[size + 1, _START] = start + split
        for side in range(2):
            half = cell.copy()
            half[axis, 1 - side] = cut
            pending.append((size, half))
            size += 1
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places, nodes[:size], dividers[:size]


@kernel
def _range(rows: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    least, most = np.inf, -np.inf
    for row in rows:
        least, most = min(least, values[row]), max(most, values[row])
    return least, most


@kernel
def _partition(rows: np.ndarray, values: np.ndarray, limit: float) -> int:
    """Hoare's: put the rows whose values are under `limit` first, and return how many they are."""
    front, back = 0, len(rows) - 1
    while front <= back:
        if values[rows[front]] < limit:
            front += 1
        elif values[rows[back]] >= limit:
            back -= 1
        else:
            rows[front], rows[back] = rows[back], rows[front]
    return front
