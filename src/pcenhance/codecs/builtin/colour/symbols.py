"""A block's quantised coefficients as binary decisions, and the logits of those.

A magnitude has a rank, coded in unary: its nth decision, on rung n, is whether the rank exceeds n.
A decision's logit is the sum of three of the network's outputs, which the decisions before it pick.
Masks have bit 8 × channel + slot for a coefficient; `slots` is the mask of one channel's.
"""

from collections.abc import Callable
from typing import Final

import numpy as np

from pcenhance.codecs.builtin.colour.network import LOGITS
from pcenhance.jit import helper, kernel
from pcenhance.nn.entropy import Coder

FLOORS: Final = np.array([0, 1, 2, 3, *(3 + (1 << bits) for bits in range(22))])
"""The least magnitude of each rank. The last entry only closes the rank before it."""

ANY = LOGITS  # whether the block has a coefficient that is not zero; all three terms
_NONZERO = LOGITS  # (24,) by coefficient; slot 0 is never coded, so it is free for ANY
_FIRST = LOGITS + 24  # (3, 3) while all are zero: by channel, and its slots left
_SEEN = LOGITS + 33  # (3, 5) after that: by channel, and its coefficients that were not zero
_ZEROS = LOGITS + 48  # (4,) luma: by its coefficients that were zero
_BELOW = LOGITS + 52  # (6, 3) chroma: by this slot in earlier channels, and luma's count
_LARGER = LOGITS + 70  # (24,) by coefficient
_RUNG = LOGITS + 94  # (2, 9) by luma or chroma, and rung
_PEERS = LOGITS + 112  # (2, 8) by first rung or later, and coefficients that reached it

_ONES = np.array([byte.bit_count() for byte in range(256)])

Decide = Callable[[np.ndarray, np.ndarray, np.ndarray | None], np.ndarray]
"""Codes one decision for some blocks: (rows, (n, 3) columns, bits or None) to bits."""


@helper
def terms(slots: int, reached: int, index: int, rung: int) -> tuple[int, int, int]:
    """The columns of a decision on coefficient `index`.

    `reached` masks the ranks of at least `rung`; on rung 0, the ranks above 0 before `index`.
    """
    channel, slot = index >> 3, index & 7
    if rung:
        peers = _ONES[reached & 255] + _ONES[reached >> 8 & 255] + _ONES[reached >> 16]
        return (
            _LARGER + index,
            _RUNG + 9 * min(channel, 1) + min(rung, 9) - 1,
            _PEERS + 8 * (rung > 1) + min(peers, 8) - 1,
        )
    seen = _ONES[reached >> 8 * channel]
    if reached:
        state = _SEEN + 5 * channel + min(seen, 4)
    else:
        state = _FIRST + 3 * channel + min(_ONES[slots >> slot], 3) - 1
    if channel:
        below = 2 * (channel - 1) + (reached >> slot & 1) + 2 * (reached >> 8 + slot & 1)
        return _NONZERO + index, state, _BELOW + 3 * below + min(_ONES[reached & 255], 2)
    return _NONZERO + index, state, _ZEROS + min(_ONES[slots & (1 << slot) - 1] - seen, 3)


@kernel
def _columns(
    slots: np.ndarray,
    reached: np.ndarray,
    rows: np.ndarray,
    indices: np.ndarray,
    rung: int,
    columns: np.ndarray,
) -> None:
    for at in range(len(rows)):
        picked = terms(slots[rows[at]], reached[rows[at]], indices[at], rung)
        columns[at, 0], columns[at, 1], columns[at, 2] = picked


def code_ranks(
    decide: Decide, slots: np.ndarray, levels: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The block, the index and the rank of each of the (n, 24) `levels` that is not zero."""
    flags = None if levels is None else nonzero_rows(levels)
    blocks = np.flatnonzero(decide(np.arange(len(slots)), np.full((len(slots), 3), ANY), flags))
    slots, reached = slots[blocks], np.zeros(len(blocks), np.int64)
    sizes = None if levels is None else np.abs(levels.take(blocks, axis=0))

    def reaches(rung: int, rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
        columns = np.empty((len(rows), 3), np.int64)
        _columns(slots, reached, rows, indices, rung, columns)
        bits = None if sizes is None else sizes.take(24 * rows + indices) >= FLOORS[rung + 1]
        return decide(blocks[rows], columns, bits)

    holders = [np.flatnonzero((slots & 1 << slot) > 0) for slot in range(8)]
    nonzero = np.zeros((len(blocks), 24), bool)
    for index in range(24):
        if len(rows := holders[index & 7]):
            rows = rows[reaches(0, rows, np.full(len(rows), index))]
            nonzero[rows, index] = True
            reached[rows] |= 1 << index

    owners, indices = np.divmod(np.flatnonzero(nonzero), 24)
    ranks = np.ones(len(owners), np.int64)
    climbing = np.arange(len(owners))
    for rung in range(1, len(FLOORS) - 2):
        if not len(climbing):
            break
        rows, at = owners[climbing], indices[climbing]
        higher = reaches(rung, rows, at)
        np.subtract.at(reached, rows[~higher], 1 << at[~higher])
        climbing = climbing[higher]
        ranks[climbing] += 1
    return blocks[owners], indices, ranks


def nonzero_rows(levels: np.ndarray) -> np.ndarray:
    """`levels.any(axis=1)` of (n, 24) levels, several times quicker."""
    words = (levels != 0).view(np.uint64)
    return (words[:, 0] | words[:, 1] | words[:, 2]) > 0


def code_within_ranks(coder: Coder, ranks: np.ndarray, values: np.ndarray | None) -> np.ndarray:
    """Signed values, given their ranks above 0. All of a rank are taken to be equally likely."""
    floors = FLOORS[ranks]
    rest = None if values is None else 2 * (np.abs(values) - floors) + (values < 0)
    rest = coder.uniform(2 * (FLOORS[ranks + 1] - floors), rest)
    return (floors + (rest >> 1)) * (1 - 2 * (rest & 1))
