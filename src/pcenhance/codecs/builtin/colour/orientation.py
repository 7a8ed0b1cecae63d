"""Turning each block so that its surface faces one way, which leaves a network less to learn.

An orientation is one of the cube's 48 symmetries: 8 × the order of the axes + a bit for each new
axis that is mirrored.
"""

from itertools import permutations

import numpy as np

from pcenhance.grid.levels import PLACES, cube
from pcenhance.intrinsics import int64, uint8
from pcenhance.jit import helper

_ORDERS = np.array(list(permutations(range(3))))
# The first of them that sorts three spreads, by a bit for each of x > y, x > z and y > z.
_ORDER_OF = np.array([0, 1, 0, 4, 2, 0, 3, 5], np.uint8)
_OFFSETS = cube(-1, 1)


def turned(width: int) -> np.ndarray:
    """(48, width³) where each orientation moves each cell of a cube, in the order of `cube`."""
    cells = cube(0, width - 1)[:, _ORDERS].swapaxes(0, 1)[:, None]
    moved = np.where(PLACES[:, None], width - 1 - cells, cells)
    return (moved @ (width**2, width, 1)).reshape(48, -1).astype(np.uint8)


def _moments(offsets: np.ndarray, weight: int) -> np.ndarray:
    """(n, 12): each offset's three coordinates, then their nine products."""
    products = (offsets[:, :, None] * offsets[:, None]).reshape(-1, 9)
    return weight * np.concatenate([offsets, products], axis=1)


# The summed moments of each byte of a mask of 8 children and 27 neighbours.
_EACH = np.concatenate([_moments(2 * PLACES - 1, 1), _moments(_OFFSETS, 2), np.zeros((5, 12), int)])
_EACH[8:, :3] //= 2
_SUMS = ((np.arange(256)[:, None] >> np.arange(8) & 1) @ _EACH.reshape(5, 8, 12)).astype(np.int16)


@helper
def orientation(children: int, neighbours: int) -> int:
    """Of a block, from a bit for each of its children and neighbours.

    The axis of least spread comes first; mirrors make its offset and its tilts positive.
    """
    mask = int64(children) | neighbours << 8

    def moment(at: int) -> int:
        total = 0
        for byte in range(5):
            total += _SUMS[byte, mask >> 8 * byte & 255, uint8(at)]
        return total

    first, second, third = moment(3), moment(7), moment(11)
    order = _ORDER_OF[(first > second) * 4 + (first > third) * 2 + (second > third)]
    x, y, z = _ORDERS[order, 0], _ORDERS[order, 1], _ORDERS[order, 2]
    side = -1 if moment(x) < 0 else 1
    tilt_y, tilt_z = side * moment(3 + 3 * x + y), side * moment(3 + 3 * x + z)
    return uint8(8 * order + 4 * (side < 0) + 2 * (tilt_y < 0) + (tilt_z < 0))
