"""Morton keys. A set of voxels is an ascending array of distinct keys: the canonical order.

A key interleaves 21 bits of each coordinate, x highest, so `key >> 3` is the parent voxel and
`key & 7` is the child's place in it, 4x + 2y + z.
"""

import numpy as np

from pcenhance.jit import kernel

BITS = 21
EXTENT = 1 << BITS


@kernel
def _spread(value: int) -> int:
    value = (value | value << 32) & 0x1F00000000FFFF
    value = (value | value << 16) & 0x1F0000FF0000FF
    value = (value | value << 8) & 0x100F00F00F00F00F
    value = (value | value << 4) & 0x10C30C30C30C30C3
    return (value | value << 2) & 0x1249249249249249


@kernel
def _squeeze(value: int) -> int:
    value &= 0x1249249249249249
    value = (value | value >> 2) & 0x10C30C30C30C30C3
    value = (value | value >> 4) & 0x100F00F00F00F00F
    value = (value | value >> 8) & 0x1F0000FF0000FF
    value = (value | value >> 16) & 0x1F00000000FFFF
    return (value | value >> 32) & 0x1FFFFF


@kernel
def _interleave(xyz: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(keys)):
        keys[row] = _spread(xyz[row, 0]) << 2 | _spread(xyz[row, 1]) << 1 | _spread(xyz[row, 2])


@kernel
def _separate(keys: np.ndarray, xyz: np.ndarray) -> None:
    for row in range(len(keys)):
        for axis in range(3):
            xyz[row, axis] = _squeeze(keys[row] >> (2 - axis))


def to_keys(xyz: np.ndarray) -> np.ndarray:
    """The int64 key of each row of `xyz`, whose integers lie in [0, EXTENT)."""
    keys = np.empty(len(xyz), np.int64)
    _interleave(np.ascontiguousarray(xyz, np.int64), keys)
    return keys


def to_xyz(keys: np.ndarray) -> np.ndarray:
    """The (N, 3) int64 coordinates of `keys`."""
    xyz = np.empty((len(keys), 3), np.int64)
    _separate(np.ascontiguousarray(keys), xyz)
    return xyz


def run_starts(keys: np.ndarray) -> np.ndarray:
    """The first row of each run of equal keys."""
    first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    return np.flatnonzero(first)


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


@kernel
def child_masks(nodes: np.ndarray, voxels: np.ndarray, shift: int) -> np.ndarray:
    """Each node's children as bits by place. Voxels under none of `nodes` are passed over."""
    masks = np.zeros(len(nodes), np.uint8)
    row = 0
    for voxel in voxels:
        child = voxel >> shift
        while row < len(nodes) - 1 and nodes[row] < child >> 3:
            row += 1
        if nodes[row] == child >> 3:
            masks[row] |= 1 << (child & 7)
    return masks


def low_corner(xyz: np.ndarray) -> np.ndarray:
    """The least value of each column, several times quicker than `xyz.min(axis=0)`."""
    return np.array([column.min() for column in xyz.T])


def high_corner(xyz: np.ndarray) -> np.ndarray:
    return np.array([column.max() for column in xyz.T])
