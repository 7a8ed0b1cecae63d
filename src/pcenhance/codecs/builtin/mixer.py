"""Adapting a network's probabilities to the cloud at hand, from the bits already coded.

This is online logistic regression in integers. A bit's logit is the network's, plus a learned bias
for each of its hashed contexts, plus a learned weighting of its features. Encoder and decoder learn
from the same bits, so nothing is signalled.
"""

import numpy as np

from pcenhance.jit import kernel
from pcenhance.nn.entropy import Coder
from pcenhance.nn.ops import LIMIT
from pcenhance.nn.tables import PROBABILITY_BITS

_FRACTION = 16  # bits below an activation's unit, in biases and weights
_BIAS_BOUND = LIMIT << _FRACTION
_WEIGHT_BOUND = 1 << 20
_NO_SURPRISE = 1 << (PROBABILITY_BITS - 9)  # errors under this teach too little for their time
_MAX_EVIDENCE = 256 << PROBABILITY_BITS  # old evidence fades, so biases can drift
# The rows of a set: each feature's weight and running mean (× 2^8), and each context's extra trust.
_WEIGHT, _MEAN, _TRUST = range(3)


class Mixer:
    def __init__(
        self,
        sigmoid: np.ndarray,
        doubts: np.ndarray,
        *,
        sets: int = 1,
        features: int = 0,
        rate: int = 0,
        table_bits: int = 20,
    ) -> None:
        """`doubts` has, for each column of contexts, 1 / the prior variance of its biases in nats.

        There are `sets` separate weightings of `features` features. One bit moves its own logit by
        about `rate` / 1024 nats times its error. With a `rate`, each set also learns how far to
        trust each column of contexts.
        """
        self._sigmoid = sigmoid
        self._doubts = np.asarray(doubts, np.int64) << PROBABILITY_BITS
        self._rate = rate
        self._biases = np.zeros((1 << table_bits, 2), np.int32)  # the bias, and its evidence
        self._weights = np.zeros((sets, 3, max(features, len(doubts))), np.int32)

    def code(
        self,
        coder: Coder,
        logits: np.ndarray,
        contexts: np.ndarray,
        bits: np.ndarray | None,
        features: np.ndarray | None = None,
        weights: int = 0,
        run: int = 256,
    ) -> np.ndarray:
        """Code bits, learning after every `run` of them, and return them as booleans.

        `logits` is (n,) and `features` (n, F), in activation units; `contexts` is (n, K) integers.
        """
        logits = np.ascontiguousarray(logits, np.int16)
        slots = _slots(np.ascontiguousarray(contexts, np.int64), len(self._biases))
        if features is None:
            features = np.empty((len(logits), 0), np.int16)
        features = np.ascontiguousarray(features, np.int16)
        state = self._sigmoid, self._biases, self._weights[weights]
        coded = np.empty(len(logits), bool)
        for start in range(0, len(logits), run):
            rows = slice(start, start + run)
            inputs = logits[rows], slots[rows], features[rows]
            values = coder.bits(_predict(*inputs, *state), None if bits is None else bits[rows])
            _learn(*inputs, *state, values, self._doubts, self._rate)
            coded[rows] = values
        return coded


@kernel
def _slots(contexts: np.ndarray, size: int) -> np.ndarray:
    slots = np.empty(contexts.shape, np.uint32)
    for row in range(len(contexts)):
        for column in range(contexts.shape[1]):
            mixed = np.uint64(contexts[row, column] * 16 + column) * np.uint64(0x9E3779B97F4A7C15)
            slots[row, column] = (mixed >> np.uint64(36)) & np.uint64(size - 1)
    return slots


@kernel
def _predict(
    logits: np.ndarray,
    slots: np.ndarray,
    features: np.ndarray,
    sigmoid: np.ndarray,
    biases: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    ones = np.empty(len(logits), np.int32)
    for row in range(len(logits)):
        ones[row] = sigmoid[_mixed(row, logits, slots, features, biases, weights)]
    return ones


@kernel
def _mixed(
    row: int,
    logits: np.ndarray,
    slots: np.ndarray,
    features: np.ndarray,
    biases: np.ndarray,
    weights: np.ndarray,
) -> int:
    """The row's place in the sigmoid table."""
    total = 1 << (_FRACTION - 1)
    for column in range(slots.shape[1]):
        bias = biases[slots[row, column], 0]
        total += bias + (bias * weights[_TRUST, column] >> _FRACTION)
    for column in range(features.shape[1]):
        total += weights[_WEIGHT, column] * (features[row, column] - (weights[_MEAN, column] >> 8))
    return min(max(logits[row] + (total >> _FRACTION), -LIMIT), LIMIT) + LIMIT


@kernel
def _learn(
    logits: np.ndarray,
    slots: np.ndarray,
    features: np.ndarray,
    sigmoid: np.ndarray,
    biases: np.ndarray,
    weights: np.ndarray,
    bits: np.ndarray,
    doubts: np.ndarray,
    rate: int,
) -> None:
    for row in range(len(logits)):
        one = np.int64(sigmoid[_mixed(row, logits, slots, features, biases, weights)])
        error = (bits[row] << PROBABILITY_BITS) - one
        if abs(error) < _NO_SURPRISE:
            continue
        # A Newton step on each bias. A nat is 2^6 activation units.
        evidence = one * ((1 << PROBABILITY_BITS) - one) >> PROBABILITY_BITS
        for column in range(slots.shape[1]):
            slot = slots[row, column]
            if rate:
                trust = weights[_TRUST, column] + ((error * biases[slot, 0] + (1 << 31)) >> 32)
                weights[_TRUST, column] = min(max(trust, -_WEIGHT_BOUND), _WEIGHT_BOUND)
            biases[slot, 1] = min(biases[slot, 1] + evidence, _MAX_EVIDENCE)
            step = (error << (_FRACTION + 6)) // (biases[slot, 1] + doubts[column])
            biases[slot, 0] = min(max(biases[slot, 0] + step, -_BIAS_BOUND), _BIAS_BOUND)
        # A normalised gradient step on the weights; `gain` has 20 more fraction bits than they do.
        energy = 1 << 12
        for column in range(features.shape[1]):
            energy += (features[row, column] - (weights[_MEAN, column] >> 8)) ** 2
        gain = (error * rate << (_FRACTION + 6 - 10)) // energy
        for column in range(features.shape[1]):
            centred = features[row, column] - (weights[_MEAN, column] >> 8)
            weight = weights[_WEIGHT, column] + ((gain * centred + (1 << 19)) >> 20)
            weights[_WEIGHT, column] = min(max(weight, -_WEIGHT_BOUND), _WEIGHT_BOUND)
            weights[_MEAN, column] += centred * evidence >> 18
