"""What stands in for `exp` and for random numbers, whose bits differ between libraries, and
the casts that kernels share."""

from typing import Any

import numpy as np

from pcenhance.jit import helper
from pcenhance.nn.ops import LIMIT, ONE

# Casts for kernels. An unsigned index spares the check for a negative one.
unsigned: Any = np.uint32
signed: Any = np.int64
_short: Any = np.int16

_STEP = 1.0157477085866857  # e^(1 / ONE)
_RISING = np.cumprod(np.full(LIMIT, _STEP))
EXP = np.concatenate([1 / _RISING[::-1], [1], _RISING])
"""e^x for the activation x, at x + LIMIT."""


@helper
def exp(activation: int) -> float:
    return EXP[min(max(activation, -LIMIT), LIMIT) + LIMIT]


@helper
def activation(value: float) -> int:
    return _short(np.rint(min(max(value * ONE, -LIMIT), LIMIT)))


@helper
def uniform(seed: int, index: int, draw: int) -> float:
    """A number in [0, 1) that depends on nothing else, by SplitMix64's mixing. `draw` < 64."""
    bits = np.uint64(seed) + np.uint64(64 * index + draw + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53


@helper
def gaussian(seed: int, index: int, draw: int) -> float:
    """Nearly normal: the sum of this draw and the next two."""
    total = uniform(seed, index, draw) + uniform(seed, index, draw + 1)
    return 2 * (total + uniform(seed, index, draw + 2)) - 3
