"""Coding short lists of any 64-bit integers, and bits that have no pattern."""

import numpy as np

from pcenhance.codecs.rows.mixture import code_raw
from pcenhance.jit import kernel
from pcenhance.nn.entropy import Coder
from pcenhance.nn.range_coder import FAILED, code_bit, has_failed
from pcenhance.nn.tables import PROBABILITY_BITS

_LENGTH_BITS, _LEARNT_BITS = 7, 3
"""A number is its length in bits, then so many learnt bits after its leading one, then the rest."""
_MOST_COUNT = 255


def code_list(coder: Coder, source: np.ndarray | None, count: int) -> np.ndarray:
    """int64 values. The nearer to zero, and the more alike in size, the cheaper."""
    folded = np.zeros(count, np.int64) if source is None else source << 1 ^ source >> 63
    if count:
        counts = np.zeros(((1 << _LENGTH_BITS) + (65 << _LEARNT_BITS), 2), np.int64)
        with coder.lend(16 * count) as state:
            _code_list(state, folded, counts)
    return (folded.view(np.uint64) >> 1).view(np.int64) ^ -(folded & 1)


def code_bits(coder: Coder, source: np.ndarray | None, lengths: np.ndarray) -> np.ndarray:
    """int64 values that are each so many bits long, up to 64."""
    values = np.zeros(len(lengths), np.int64) if source is None else source.copy()
    with coder.lend(4 * len(lengths)) as state:
        _code_bits(state, values, lengths.astype(np.int64))
    return values


@kernel
def _code_list(coder: np.ndarray, values: np.ndarray, counts: np.ndarray) -> None:
    for at in range(len(values)):
        value, length = values[at], 0
        while length < 64 and value >> length:
            length += 1
        tree, depth, wanted, node = 0, _LENGTH_BITS, length, 1
        for stage in range(2):
            node = 1
            for place in range(depth - 1, -1, -1):
                zeros, ones = counts[tree + node, 0], counts[tree + node, 1]
                one = (3 * ones + 1 << PROBABILITY_BITS) // (3 * (zeros + ones) + 2)
                bit = code_bit(coder, one, wanted >> place & 1)
                counts[tree + node, bit] += 1
                if zeros + ones == _MOST_COUNT:
                    counts[tree + node, 0], counts[tree + node, 1] = zeros >> 1, ones >> 1
                node = 2 * node + bit
            if stage == 0:
                length = node - (1 << _LENGTH_BITS)
                if length > 64:
                    coder[FAILED], length = 1, 0
                tree = (1 << _LENGTH_BITS) + (length << _LEARNT_BITS)
                depth = min(max(length - 1, 0), _LEARNT_BITS)
                wanted = value >> max(length - 1 - depth, 0)
        rest = max(length - 1 - depth, 0)
        values[at] = node << rest | code_raw(coder, rest, value) if length else 0
        if has_failed(coder):
            return


@kernel
def _code_bits(coder: np.ndarray, values: np.ndarray, lengths: np.ndarray) -> None:
    for at in range(len(values)):
        values[at] = code_raw(coder, lengths[at], values[at])
        if has_failed(coder):
            return
