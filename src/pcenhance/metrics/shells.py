"""Nearest voxels, found by looking outwards in a dense block: far quicker than a tree when near."""

import numpy as np

from pcenhance.grid import morton
from pcenhance.jit import kernel

_BITS = 5  # of a block's side
_REACH = 3
_FARTHEST = 13  # squared. The next shell has more voxels than may tie
_WIDEST = 30  # voxels in one shell
_SIDE = (1 << _BITS) + 2 * _REACH
_WORTHWHILE = 24  # voxels to the mean block, or else filling the blocks takes longer than a tree

_OFFSETS = np.indices((2 * _REACH + 1,) * 3).reshape(3, -1).T - _REACH
_OFFSETS = _OFFSETS[np.argsort((_OFFSETS**2).sum(axis=1), kind="stable")]
_SQUARES = (_OFFSETS**2).sum(axis=1)
_STEPS = (_OFFSETS @ (_SIDE**2, _SIDE, 1))[_SQUARES <= _FARTHEST]
_SHELL_ENDS = np.flatnonzero(np.diff(_SQUARES))[: len(np.unique(_SQUARES[: len(_STEPS)]))] + 1
_AROUND = np.indices((3, 3, 3)).reshape(3, -1).T - 1


def nearest_voxels(
    xyz: np.ndarray, keys: np.ndarray, others: np.ndarray, other_keys: np.ndarray, least: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Whole shells of `others` round each voxel, nearest first, until they hold `least` voxels.

    Both sets are in Morton order. Returns each voxel's count, its last shell's squared radius, and
    all the rows found, end to end. The count is 0 where a tree must be asked instead.
    """
    starts = morton.run_starts(keys >> 3 * _BITS)
    ends = np.append(starts[1:], len(keys))
    if len(keys) < _WORTHWHILE * len(starts):
        starts, ends = starts[:0], ends[:0]
    blocks = xyz[starts].astype(np.int64) >> _BITS
    around = (blocks[:, None] + _AROUND).reshape(-1, 3)
    first = morton.to_keys(around.clip(0, (morton.EXTENT >> _BITS) - 1)) << 3 * _BITS
    low = np.searchsorted(other_keys, first)
    high = np.searchsorted(other_keys, first | (1 << 3 * _BITS) - 1, "right")
    spans = np.stack([low, high], axis=1).reshape(-1, len(_AROUND), 2)
    corners = (blocks << _BITS) - _REACH
    return _scan(xyz, starts, ends, corners, others, spans, least)


@kernel
def _scan(
    xyz: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    corners: np.ndarray,
    others: np.ndarray,
    spans: np.ndarray,
    least: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    counts, squares = np.zeros(len(xyz), np.int64), np.zeros(len(xyz))
    found, size = np.empty(len(xyz) * (least + _WIDEST), np.int32), 0
    table, filled = np.full(_SIDE**3, -1, np.int32), np.empty(_SIDE**3, np.int32)
    for block in range(len(starts)):
        corner, held = (corners[block, 0], corners[block, 1], corners[block, 2]), 0
        for span in range(spans.shape[1]):
            for row in range(spans[block, span, 0], spans[block, span, 1]):
                cell = _cell(others, row, corner)
                if cell >= 0 and table[cell] < 0:
                    table[cell], filled[held] = row, cell
                    held += 1
        for row in range(starts[block], ends[block]):
            cell, count, begin = _cell(xyz, row, corner), 0, 0
            for end in _SHELL_ENDS:
                for step in range(begin, end):
                    other = table[np.uint64(cell + _STEPS[step])]
                    found[np.uint64(size + count)] = other
                    count += other >= 0
                if count >= least:
                    counts[row], squares[row] = count, _SQUARES[begin]
                    size += count
                    break
                begin = end
        for cell in filled[:held]:
            table[cell] = -1
    return counts, squares, found[:size].copy()


@kernel
def _cell(xyz: np.ndarray, row: int, corner: tuple[int, int, int]) -> int:
    """A voxel's place in the block's table, or -1."""
    x, y, z = (
        int(xyz[row, 0]) - corner[0],
        int(xyz[row, 1]) - corner[1],
        int(xyz[row, 2]) - corner[2],
    )
    return (x * _SIDE + y) * _SIDE + z if min(x, y, z) >= 0 and max(x, y, z) < _SIDE else -1
