"""The look-up tables that every weights file carries. Made at export, never at inference."""

from typing import Final

import numpy as np

from pcenhance.nn.ops import LIMIT, ONE

SOFTMAX_BITS: Final = 14
SOFTMAX_STEPS = 32
"""Entries of the softmax table for each factor of e."""
SCORE_BITS: Final = 9
"""From QKᵀ, which is in 1 / ONE² and is to be divided by √HEAD_WIDTH, to entries of that table."""
PROBABILITY_BITS: Final = 20


def make_tables() -> dict[str, np.ndarray]:
    below_best = np.arange(11 * SOFTMAX_STEPS) / SOFTMAX_STEPS
    logits = np.arange(-LIMIT, LIMIT + 1) / ONE
    certain = 1 << PROBABILITY_BITS
    sigmoid = np.clip(np.rint(certain / (1 + np.exp(-logits))), 1, certain - 1)
    return {
        "softmax": np.rint(np.exp(-below_best) * 2**SOFTMAX_BITS).astype(np.int32),
        # Indexed by logit + LIMIT.
        "sigmoid": sigmoid.astype(np.int32),
    }


def log2_fixed(value: int, one: int = ONE) -> int:
    """`floor(one × log2(value))` of a positive integer, in integers alone."""
    return (value**one).bit_length() - 1
