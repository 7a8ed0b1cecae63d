"""From whole levels to coefficients, and the encoder's rate-distortion search the other way."""

from functools import cache

import numpy as np

from pcenhance.codecs.builtin.colour.haar import STEP
from pcenhance.codecs.builtin.colour.network import OFFSETS, SLOPES, UNIT
from pcenhance.codecs.builtin.colour.symbols import ANY, FLOORS, terms
from pcenhance.jit import helper, kernel
from pcenhance.nn.ops import LIMIT
from pcenhance.nn.tables import PROBABILITY_BITS, log2_fixed

PRICE = 0.11
"""The squared error, in steps, that one bit is worth."""
_NEGLIGIBLE = STEP * 9 // 16  # a block of coefficients below this is never worth coding
_WORTH_TRYING = 3  # lowering a larger magnitude hardly ever pays


def bit_prices(sigmoid: np.ndarray) -> np.ndarray:
    """What a 1 costs at each logit + LIMIT, as squared error."""
    return _bit_prices(tuple(sigmoid.tolist()))


@cache
def _bit_prices(sigmoid: tuple[int, ...]) -> np.ndarray:
    sixty_fourths = [64 * PROBABILITY_BITS - log2_fixed(one, 64) for one in sigmoid]
    return np.array(sixty_fourths) * int(PRICE * STEP * STEP / 64)


@helper
def _coefficient(levels: np.ndarray, outputs: np.ndarray, row: int, index: int) -> int:
    level, channel = int(levels[row, index]), index >> 3
    total = level * (UNIT + (abs(level) == 1) * outputs[row, OFFSETS + min(channel, 1)])
    for earlier in range(channel):
        slope = outputs[row, SLOPES + channel - 1 + earlier]
        total += slope * levels[row, 8 * earlier + (index & 7)]
    return total * STEP // UNIT


@kernel
def dequantise(levels: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Each level, offset if it is ±1, plus what the same slot of earlier channels predicts."""
    coefficients = np.empty(levels.shape, np.int64)
    for row in range(len(levels)):
        for index in range(24):
            coefficients[row, index] = _coefficient(levels, outputs, row, index)
    return coefficients


def quantise(
    coefficients: np.ndarray, outputs: np.ndarray, slots: np.ndarray, prices: np.ndarray
) -> np.ndarray:
    """(n, 24) levels: round, lower each by one where that pays, then try dropping the block."""
    levels = np.zeros(coefficients.shape, np.int32)
    _quantise(coefficients, outputs, slots, prices, levels)
    return levels


@kernel
def _quantise(
    coefficients: np.ndarray,
    outputs: np.ndarray,
    slots: np.ndarray,
    prices: np.ndarray,
    levels: np.ndarray,
) -> None:
    listed = np.empty(24, np.int64)
    for row in range(len(levels)):
        count = energy = largest = 0
        for index in range(24):
            exists = slots[row] >> (index & 7) & 1
            listed[count] = index
            count += exists
            size = min(abs(coefficients[row, index]), 1 << 28) * exists
            energy += size * size
            largest = max(largest, size)
        if largest < _NEGLIGIBLE:
            continue
        for at in range(count):
            index = listed[at]
            rest = coefficients[row, index] - _coefficient(levels, outputs, row, index)
            levels[row, index] = (abs(rest) + STEP // 2) // STEP * (1 if rest > 0 else -1)
        best = 1 << 62
        for at in range(count, -1, -1):  # the first turn prices the levels as they are
            index = listed[min(at, count - 1)]
            level = levels[row, index]
            if at < count:
                if not 0 < abs(level) <= _WORTH_TRYING:
                    continue
                levels[row, index] -= 1 if level > 0 else -1
            cost = _cost(coefficients, levels, outputs, row, slots[row], listed, count, prices)
            if cost < best:
                best = cost
            else:
                levels[row, index] = level
        if energy + _price(prices, 3 * outputs[row, ANY], False) <= best:
            for index in range(24):
                levels[row, index] = 0


@helper
def _price(prices: np.ndarray, logit: int, bit: bool) -> int:
    return prices[LIMIT + min(max(logit if bit else -logit, -LIMIT), LIMIT)]


@helper
def _cost(
    coefficients: np.ndarray,
    levels: np.ndarray,
    outputs: np.ndarray,
    row: int,
    slots: int,
    listed: np.ndarray,
    count: int,
    prices: np.ndarray,
) -> int:
    """The squared error and the priced bits of a block that is coded."""
    cost = _price(prices, 3 * outputs[row, ANY], True)
    for at in range(count):
        error = coefficients[row, listed[at]] - _coefficient(levels, outputs, row, listed[at])
        cost += error * error
    reached = 0
    for rung in range(_WORTH_TRYING + 1):
        higher = 0
        for at in range(count):
            index = listed[at]
            if rung == 0 or reached >> index & 1:
                first, second, third = terms(slots, reached if rung else higher, index, rung)
                bit = abs(levels[row, index]) >= FLOORS[rung + 1]
                logit = outputs[row, first] + outputs[row, second] + outputs[row, third]
                cost += _price(prices, logit, bit) + prices[LIMIT] * (bit and rung == 0)  # a sign
                higher |= bit << index
        reached = higher
        if not reached:
            break
    return cost
