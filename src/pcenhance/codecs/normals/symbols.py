"""Bits and small signed numbers, each under two contexts that count what they have seen."""

from collections.abc import Callable

import numpy as np

from pcenhance.jit import helper
from pcenhance.nn.range_coder import code_bit, code_uniform
from pcenhance.nn.tables import PROBABILITY_BITS

_CERTAIN = 1 << PROBABILITY_BITS
_LEAST = 64  # of a probability
_SLOWEST = 400  # the count at which a context stops slowing down
_LONGEST = 15  # a magnitude's bits
_SIGN, _LENGTH, _TOP_BIT = 0, 1, 1 + _LONGEST
_DECISIONS = _TOP_BIT + _LONGEST + 1

integer: Callable[[float], int] = np.int64  # type: ignore[assignment]
"""A literal or a boolean in its place would make Numba compile each callee once more."""


def new_counts(contexts: int) -> np.ndarray:
    """(contexts, decisions, 2): the probability of a 1, and the bits seen."""
    return np.full((contexts, _DECISIONS, 2), (_CERTAIN // 2, 0), np.int32)


@helper
def code_decision(
    coder: np.ndarray, counts: np.ndarray, first: int, second: int, decision: int, bit: int
) -> int:
    """A context that has seen little counts for little."""
    a, b = min(counts[first, decision, 1], 32) + 1, min(counts[second, decision, 1], 32) + 1
    one = (a * counts[first, decision, 0] + b * counts[second, decision, 0]) // (a + b)
    bit = code_bit(coder, min(max(one, _LEAST), _CERTAIN - _LEAST), bit)
    for context in first, second:
        seen, chance = counts[context, decision, 1], counts[context, decision, 0]
        counts[context, decision, 0] += (bit * _CERTAIN - chance) // (seen + 2)
        counts[context, decision, 1] = min(seen + 1, _SLOWEST)
    return bit


@helper
def code_number(coder: np.ndarray, counts: np.ndarray, first: int, second: int, value: int) -> int:
    """The magnitude's bit length in unary, the bit under its top one, the rest, and the sign."""
    size, length = abs(value), integer(0)
    while length < _LONGEST:
        longer = integer(size >> length > 0)
        if not code_decision(coder, counts, first, second, _LENGTH + length, longer):
            break
        length += 1
    if not length:
        return 0
    found = 1
    if length > 1:
        found = 2 + code_decision(
            coder, counts, first, second, _TOP_BIT + length, size >> length - 2 & 1
        )
    if length > 2:
        rest = 1 << length - 2
        found = found * rest + code_uniform(coder, rest, size & rest - 1)
    negative = code_decision(coder, counts, first, second, integer(_SIGN), integer(value < 0))
    return -found if negative else found
