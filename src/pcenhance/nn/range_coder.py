"""The range coder, for use inside compiled loops. `docs/format/range-coder.md` specifies it.

A coder is one uint64 array: its registers, then its 32-bit words. `entropy.Encoder` and
`entropy.Decoder` make one and own it. Each `code_` function serves both directions: it returns the
value that it was given when encoding, and ignores that value when decoding.

Nothing here raises. A decoder that meets impossible data, or runs out of it, goes on returning
values that are in range, and `has_failed` tells the loop to stop.
"""

from typing import Final

import numpy as np

from pcenhance.intrinsics import int64, uint64
from pcenhance.jit import helper
from pcenhance.nn.tables import PROBABILITY_BITS

TOTAL_BITS: Final = 24
TOTAL = 1 << TOTAL_BITS
"""What the frequencies of a symbol's values add up to."""

# The registers. LOW is the interval's start, or when decoding how far the data lies above it.
LOW, RANGE, POSITION, DECODING, FAILED, FIRST_WORD = range(6)

_WORD_BITS = uint64(32)
_WORD = uint64(1 << 32)
_TOTAL_BITS = uint64(TOTAL_BITS)
_ONE = uint64(1)


@helper
def is_decoding(coder: np.ndarray) -> bool:
    return coder[DECODING] != 0


@helper
def has_failed(coder: np.ndarray) -> bool:
    return coder[FAILED] != 0


@helper
def carry(coder: np.ndarray) -> None:
    """Add one to the words written so far."""
    at = int64(coder[POSITION]) - 1
    while coder[at] == _WORD - _ONE:
        coder[at] = 0
        at -= 1
    coder[at] += _ONE


@helper
def peek(coder: np.ndarray) -> int:
    """When decoding, a number below TOTAL that lies in the next value's interval."""
    return int64(min(coder[LOW] // (coder[RANGE] >> _TOTAL_BITS), uint64(TOTAL - 1)))


@helper
def narrow(coder: np.ndarray, start: int, frequency: int) -> None:
    """Write, or pass over, the value that has `frequency` (1 or more) of TOTAL from `start` on."""
    unit = coder[RANGE] >> _TOTAL_BITS
    skipped, width = unit * uint64(start), unit * uint64(frequency)
    at = int64(coder[POSITION])
    if is_decoding(coder):
        low = coder[LOW] - skipped
        if low >= width:
            coder[FAILED], low = 1, uint64(0)
    else:
        low = coder[LOW] + skipped
        if low < skipped and not has_failed(coder):
            carry(coder)
    if width < _WORD:
        word = uint64(0)
        if at == len(coder):
            coder[FAILED] = 1
        else:
            coder[POSITION] = at + 1
            if is_decoding(coder):
                word = coder[at]
            else:
                coder[at] = low >> _WORD_BITS
        low, width = low << _WORD_BITS | word, width << _WORD_BITS
    coder[LOW], coder[RANGE] = low, width


@helper
def code_bit(coder: np.ndarray, one: int, bit: int) -> int:
    """`one` / 2^PROBABILITY_BITS, strictly between 0 and 1, is the probability of a 1."""
    zeros = (((1 << PROBABILITY_BITS) - one) * (TOTAL - 2) >> PROBABILITY_BITS) + 1
    value = int64(bit)
    if is_decoding(coder):
        value = int64(coder[LOW] >= (coder[RANGE] >> _TOTAL_BITS) * uint64(zeros))
    narrow(coder, zeros * value, zeros + (TOTAL - 2 * zeros) * value)
    return value


@helper
def code_uniform(coder: np.ndarray, size: int, value: int) -> int:
    """Any number below `size`, which is from 2 to TOTAL. The last one takes what is left over."""
    each = TOTAL // size
    found = min(peek(coder) // each, size - 1) if is_decoding(coder) else int64(value)
    narrow(coder, found * each, each if found < size - 1 else TOTAL - found * each)
    return found


@helper
def code_symbol(coder: np.ndarray, cumulative: np.ndarray, symbol: int) -> int:
    """Symbol s has the interval from `cumulative[s]` to `cumulative[s + 1]`, of 0 to TOTAL."""
    found = int64(symbol)
    if is_decoding(coder):
        point, found, above = peek(coder), 0, len(cumulative) - 1
        while above - found > 1:
            middle = (found + above) >> 1
            if cumulative[middle] <= point:
                found = middle
            else:
                above = middle
    narrow(coder, cumulative[found], cumulative[found + 1] - cumulative[found])
    return found
