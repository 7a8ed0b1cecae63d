"""RAHT's orthonormal transform of one 2×2×2 block, as lifting steps on the children's means.

A block has eight slots a channel. Slot 0 is the mean's. Each other slot is the difference between
two groups of children, and exists only if both hold voxels. Coefficients are (n, 24), channel by
channel, in 1 / STEP of a quantiser step. Means are (n, 8, 3), and `weights` (n, 8) counts voxels.
"""

from typing import Final

import numpy as np

from pcenhance.jit import helper, kernel

STEP: Final = 256
_SHARE_BITS: Final = 20
_GAIN_BITS: Final = 12
_LARGEST: Final = 1 << 27  # far above any real difference; it keeps damaged data from overflowing
_PAIRS: Final = np.array([(0, 1), (2, 3), (4, 5), (6, 7), (0, 2), (4, 6), (0, 4)])  # z, y, then x


def _slot_masks() -> np.ndarray:
    occupied = np.arange(256)[:, None] >> np.arange(8) & 1
    masks = np.zeros(256, np.int64)
    for low, high in _PAIRS:
        masks |= (occupied[:, low] & occupied[:, high]) << high
        occupied[:, low] |= occupied[:, high]
    return masks


SLOT_MASKS = _slot_masks()
"""A bit for each difference that exists, by a bit for each child that does."""


@helper
def root(value: int) -> int:
    """The integer square root. IEEE 754 rounds `sqrt` correctly, so it is exact below 2^52."""
    return int(np.sqrt(np.float64(value)))


@kernel
def forward(means: np.ndarray, weights: np.ndarray, step: int) -> np.ndarray:
    coefficients = np.empty((len(means), 24), np.int64)
    lifting = np.empty((3, 8), np.int64)
    per_step = (STEP << 32) // step
    for row in range(len(means)):
        _butterflies(weights, row, lifting)
        for channel in range(3):
            at = channel * 8
            for place in range(8):
                coefficients[row, at + place] = means[row, place, channel]
            for pair in range(7):
                low, high = at + _PAIRS[pair, 0], at + _PAIRS[pair, 1]
                coefficients[row, high] -= coefficients[row, low]
                coefficients[row, low] += (
                    coefficients[row, high] * lifting[1, high - at] >> _SHARE_BITS
                )
            for slot in range(8):
                scaled = coefficients[row, at + slot] * lifting[2, slot] >> _GAIN_BITS
                coefficients[row, at + slot] = scaled * per_step + (1 << 31) >> 32
    return coefficients


def inverse(coefficients: np.ndarray, weights: np.ndarray, step: int) -> np.ndarray:
    """Slot 0 is taken to be zero. Slots that do not exist must be zero."""
    means = np.zeros((len(coefficients), 8, 3), np.int32)
    _inverse(coefficients, weights, step, means)
    return means


@kernel
def _inverse(coefficients: np.ndarray, weights: np.ndarray, step: int, means: np.ndarray) -> None:
    lifting = np.empty((3, 8), np.int64)
    unit = (step << _GAIN_BITS) // STEP
    for row in range(len(coefficients)):
        _butterflies(weights, row, lifting)
        for pair in range(6, -1, -1):
            low, high = _PAIRS[pair, 0], _PAIRS[pair, 1]
            gain = max(lifting[2, high], 1)
            for channel in range(3):
                difference = coefficients[row, channel * 8 + high] * unit // gain
                difference = min(max(difference, -_LARGEST), _LARGEST)
                means[row, low, channel] -= difference * lifting[1, high] >> _SHARE_BITS
                means[row, high, channel] = means[row, low, channel] + difference


@helper
def _butterflies(weights: np.ndarray, row: int, lifting: np.ndarray) -> None:
    """Fill in, for each slot: a weight, the second group's share of it, and the gain."""
    for place in range(8):
        lifting[0, place] = weights[row, place]
    for pair in range(7):
        low, high = _PAIRS[pair, 0], _PAIRS[pair, 1]
        first, second = lifting[0, low], lifting[0, high]
        lifting[0, low] = first + second
        share = (second << _SHARE_BITS) // max(first + second, 1)
        lifting[1, high] = share
        lifting[2, high] = root(first * share << 2 * _GAIN_BITS - _SHARE_BITS)
    lifting[2, 0] = root(lifting[0, 0] << 2 * _GAIN_BITS)
