"""Near neighbours at any density, in bounded time and with every tie broken by row.

A point's candidates are those beside it along a few Morton curves. The curves are shifted against
each other, so that where one jumps the others do not.
"""

import numpy as np

from pcenhance.grid import morton
from pcenhance.jit import kernel

COUNT = 16
_CURVES = 3
_WINDOW = 10  # candidates on each side, along each curve
_BITS = 20  # of a coordinate before it is shifted


def nearest(xyz: np.ndarray) -> np.ndarray:
    """(N, COUNT) other rows of the int64 `xyz`, nearest first, then -1. It starts at zero."""
    cells = xyz >> max(int(xyz.max()).bit_length() - _BITS, 0)
    # A third of the way along a cell of any size.
    shifts = (curve * (1 << _BITS) // _CURVES for curve in range(_CURVES))
    orders = np.stack([np.argsort(morton.to_keys(cells + by), kind="stable") for by in shifts])
    return _nearest(xyz.astype(np.float64), orders)


@kernel
def _nearest(xyz: np.ndarray, orders: np.ndarray) -> np.ndarray:
    count = len(xyz)
    places = np.empty(orders.shape, np.int32)
    for curve in range(_CURVES):
        for place in range(count):
            places[curve, orders[curve, place]] = place
    table, seen_by = np.empty((count, COUNT), np.int32), np.empty(count, np.int32)
    seen_by[:] = -1
    size = 2 * _WINDOW * _CURVES + 1
    rows, squares = np.empty(size, np.int64), np.empty(size, np.float64)
    for row in range(count):
        seen_by[row], found = row, 0
        for curve in range(_CURVES):
            own = places[curve, row]
            for place in range(max(own - _WINDOW, 0), min(own + _WINDOW + 1, count)):
                rows[found] = other = orders[curve, place]
                found += seen_by[other] != row
                seen_by[other] = row
        for at in range(found):
            square = 0.0
            for axis in range(3):
                offset = xyz[rows[at], axis] - xyz[row, axis]
                square += offset * offset
            squares[at] = square
        table[row] = -1
        for at in range(found):  # counting, unlike sorting, has no branch to mispredict
            rank, square, other = 0, squares[at], rows[at]
            for rival in range(found):
                tied = (squares[rival] == square) & (rows[rival] < other)
                rank += (squares[rival] < square) | tied
            if rank < COUNT:
                table[row, rank] = other
    return table
