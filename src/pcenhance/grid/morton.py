"""Morton keys. A set of voxels is an ascending array of distinct keys: the canonical order.

A key interleaves 21 bits of each coordinate, x highest, so `key >> 3` is the parent voxel and
`key & 7` is the child's place in it, 4x + 2y + z.
"""

from typing import Final

import numpy as np

from pcenhance.intrinsics import int64, leading_zeros
from pcenhance.jit import helper, kernel

BITS: Final = 21
EXTENT = 1 << BITS
_SIDE_BY_SIDE = 256


@helper
def spread(value: int) -> int:
    """One coordinate's bits, three apart."""
    value = (value | value << 32) & 0x1F00000000FFFF
    value = (value | value << 16) & 0x1F0000FF0000FF
    value = (value | value << 8) & 0x100F00F00F00F00F
    value = (value | value << 4) & 0x10C30C30C30C30C3
    return (value | value << 2) & 0x1249249249249249


@helper
def squeeze(value: int) -> int:
    value &= 0x1249249249249249
    value = (value | value >> 2) & 0x10C30C30C30C30C3
    value = (value | value >> 4) & 0x100F00F00F00F00F
    value = (value | value >> 8) & 0x1F0000FF0000FF
    value = (value | value >> 16) & 0x1F00000000FFFF
    return (value | value >> 32) & 0x1FFFFF


@helper
def highest_bit(value: int) -> int:
    """`floor(log2(value))` of a positive integer."""
    return 63 - leading_zeros(int64(value))


# Coordinates are flat in these two, which lets their loops be vectorised.


@kernel
def _interleave(xyz: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(keys)):
        x, y, z = xyz[3 * row], xyz[3 * row + 1], xyz[3 * row + 2]
        keys[row] = spread(x) << 2 | spread(y) << 1 | spread(z)


@kernel
def _separate(keys: np.ndarray, xyz: np.ndarray) -> None:
    for row in range(len(keys)):
        key = keys[row]
        xyz[3 * row], xyz[3 * row + 1], xyz[3 * row + 2] = (
            squeeze(key >> 2),
            squeeze(key >> 1),
            squeeze(key),
        )


def to_keys(xyz: np.ndarray) -> np.ndarray:
    """The int64 key of each row of `xyz`, whose integers lie in [0, EXTENT)."""
    keys = np.empty(len(xyz), np.int64)
    _interleave(np.ascontiguousarray(xyz, np.int64).ravel(), keys)
    return keys


def to_xyz(keys: np.ndarray) -> np.ndarray:
    """The (N, 3) int64 coordinates of `keys`."""
    xyz = np.empty((len(keys), 3), np.int64)
    _separate(np.ascontiguousarray(keys), xyz.ravel())
    return xyz


def run_starts(keys: np.ndarray) -> np.ndarray:
    """The first row of each run of equal keys."""
    first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    return np.flatnonzero(first)


def sort(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keys in ascending order, and the row that each came from. Ties come in any order."""
    if (keys[1:] >= keys[:-1]).all():
        return keys, np.arange(len(keys))
    bits = len(keys).bit_length()
    if keys.min() < 0 or int(keys.max()).bit_length() + bits > 63:
        order = np.argsort(keys)
        return keys[order], order
    # Sorting values is several times quicker than `argsort`, so each key carries its row.
    both, order = keys << bits, np.arange(len(keys))
    both |= order
    both.sort()
    np.bitwise_and(both, (1 << bits) - 1, out=order)
    both >>= bits
    return both, order


def voxel_set(xyz: np.ndarray) -> np.ndarray:
    """The distinct keys of `xyz`, ascending."""
    keys = np.sort(to_keys(xyz))
    return keys[run_starts(keys)]


@kernel
def find(voxels: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The row of each of the ascending `keys` in `voxels`, or -1."""
    rows = np.empty(len(keys), np.int64)
    other = 0
    for row in range(len(keys)):
        while other < len(voxels) - 1 and voxels[other] < keys[row]:
            other += 1
        rows[row] = other if voxels[other] == keys[row] else -1
    return rows


def child_masks(nodes: np.ndarray, voxels: np.ndarray, shift: int) -> np.ndarray:
    """Each node's children as bits by place. Voxels under none of `nodes` are passed over."""
    masks = np.zeros(len(nodes), np.uint8)
    _child_masks(nodes, voxels, shift, masks)
    return masks


@kernel
def _child_masks(nodes: np.ndarray, voxels: np.ndarray, shift: int, masks: np.ndarray) -> None:
    row = 0
    for voxel in voxels:
        child = voxel >> shift
        while row < len(nodes) - 1 and nodes[row] < child >> 3:
            row += 1
        if nodes[row] == child >> 3:
            masks[row] |= 1 << (child & 7)


def low_corner(xyz: np.ndarray) -> np.ndarray:
    """The least value of each column, many times quicker than `xyz.min(axis=0)`."""
    return _by_column(np.minimum, xyz)


def high_corner(xyz: np.ndarray) -> np.ndarray:
    return _by_column(np.maximum, xyz)


def _by_column(function: np.ufunc, xyz: np.ndarray) -> np.ndarray:
    """NumPy is quick only along long rows, so many points are laid side by side."""
    whole, width = len(xyz) - len(xyz) % _SIDE_BY_SIDE, xyz.shape[1]
    if not whole or not xyz.flags.c_contiguous:
        return np.array([function.reduce(column) for column in xyz.T])
    folded = function.reduce(xyz[:whole].reshape(-1, _SIDE_BY_SIDE * width)).reshape(-1, width)
    return function.reduce(np.concatenate([folded, xyz[whole:]]))
