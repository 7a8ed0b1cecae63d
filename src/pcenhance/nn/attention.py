"""Exact softmax attention on the CPU. `docs/format/arithmetic.md` specifies it."""

import numpy as np

from pcenhance.intrinsics import int32, uint32
from pcenhance.jit import kernel
from pcenhance.nn.ops import HEAD_WIDTH
from pcenhance.nn.tables import SCORE_BITS, SOFTMAX_BITS


@kernel
def attend(qkv: np.ndarray, patch: int, softmax: np.ndarray, out: np.ndarray) -> None:
    """See `Ops.attend`. Casts keep the loops in 32 bits, which doubles their vectors' lanes."""
    width = out.shape[1]
    keys = np.empty((HEAD_WIDTH, patch), np.int32)
    values = np.empty((HEAD_WIDTH, patch), np.int32)
    shares = np.empty(patch, np.int32)
    for start in range(0, len(qkv), patch):
        for head in range(0, width, HEAD_WIDTH):
            for other in range(patch):
                for channel in range(HEAD_WIDTH):
                    keys[channel, other] = qkv[start + other, width + head + channel]
                    values[channel, other] = qkv[start + other, 2 * width + head + channel]
            for row in range(start, start + patch):
                query, best = qkv[row, head:], int32(-1 << 31)
                for other in range(patch):
                    score = 0
                    for channel in range(HEAD_WIDTH):
                        score += query[channel] * keys[channel, other]
                    shares[other] = score
                    best = max(best, int32(score))
                total = 0
                for other in range(patch):
                    below = best - shares[other] >> SCORE_BITS
                    shares[other] = softmax[uint32(min(below, len(softmax) - 1))]
                    total += shares[other]
                for other in range(patch):  # no quotient is near enough to a whole one to round up
                    shares[other] = int32(shares[other] * 2.0**SOFTMAX_BITS / total)
                for channel in range(HEAD_WIDTH):
                    mixed = int32(0)
                    for other in range(patch):
                        mixed = int32(mixed + shares[other] * values[channel, other])
                    mixed += (1 << SOFTMAX_BITS - 1) - 1 + (mixed >> SOFTMAX_BITS & 1)
                    out[row, head + channel] = mixed >> SOFTMAX_BITS
