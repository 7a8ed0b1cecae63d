"""Adapting a network's probabilities to the cloud at hand, from the bits already coded.

This is online logistic regression in integers. A bit's logit is the network's, plus a learned bias
for each of its hashed contexts, plus a learned weighting of its features. Encoder and decoder learn
from the same bits, so nothing is signalled. `docs/format/mixer.md` specifies it.
"""

from collections.abc import Sequence
from typing import Final

import numpy as np

from pcenhance.intrinsics import int32, int64, prefetch, uint64
from pcenhance.jit import helper, inlined, kernel
from pcenhance.nn import range_coder
from pcenhance.nn.entropy import Coder
from pcenhance.nn.ops import LIMIT, ONE_BITS
from pcenhance.nn.tables import PROBABILITY_BITS

_FRACTION_BITS: Final = 16  # below an activation's unit, in biases and weights
_MEAN_BITS: Final = 8  # the same, in the features' running means
_MEAN_SLOWNESS: Final = 18  # a mean moves by its feature's offset × evidence / 2^this
_RATE_BITS: Final = 10
_GAIN_BITS: Final = 20  # the fraction bits that a step's gain has beyond a weight's
_TRUST_SLOWNESS: Final = 32  # a trust moves by error × bias / 2^this
_LEAST_ENERGY: Final = 1 << 2 * ONE_BITS
_BIAS_BOUND: Final = LIMIT << _FRACTION_BITS
_WEIGHT_BOUND: Final = 1 << 20
_NO_SURPRISE: Final = 1 << PROBABILITY_BITS - 9  # errors under this teach too little for their time
_MAX_EVIDENCE: Final = 256 << PROBABILITY_BITS  # old evidence fades, so biases can drift
_COLUMNS: Final = 16  # of contexts, at most
_HASH_FACTOR: Final = uint64(0x9E3779B97F4A7C15)
_HASH_SHIFT: Final = uint64(36)

_BIAS, _EVIDENCE = range(2)  # the columns of a slot
# The rows of a set: each feature's weight and running mean, and each context's extra trust.
_WEIGHT, _MEAN, _TRUST = range(3)


class Mixer:
    def __init__(
        self,
        sigmoid: np.ndarray,
        priors: Sequence[int],
        *,
        run: int,
        table_bits: int,
        sets: int = 1,
        features: int = 0,
        rate: int = 0,
    ) -> None:
        """`priors` has, for each column of contexts, the evidence that its biases start with.

        It learns after every `run` bits. There are `sets` separate weightings of `features`
        features. One bit moves its own logit by about `rate` / 2^_RATE_BITS nats times its error.
        With a `rate`, each set also learns how far to trust each column of contexts.
        """
        self.run, self.slot_count, self._sigmoid, self._rate = run, 1 << table_bits, sigmoid, rate
        self._priors = np.array(priors, np.int64) << PROBABILITY_BITS
        self._biases = np.zeros((self.slot_count, 2), np.int32)
        self._sets = np.zeros((sets, 3, max(features, len(priors))), np.int32)

    def code(
        self, coder: Coder, logits: np.ndarray, contexts: np.ndarray, bits: np.ndarray | None
    ) -> np.ndarray:
        """Code bits without features, and return them as booleans. `contexts` is (n, K)."""
        coded = np.empty(len(logits), bool) if bits is None else bits.astype(bool)
        slots = np.empty(contexts.shape, np.uint32)
        _hash(np.ascontiguousarray(contexts, np.int64), self.slot_count, slots)
        self.code_rows(
            coder, np.arange(len(logits)), logits.astype(np.int16)[:, None], slots, coded
        )
        return coded

    def code_rows(
        self,
        coder: Coder,
        rows: np.ndarray,
        inputs: np.ndarray,
        slots: np.ndarray,
        bits: np.ndarray,
        which: int = 0,
    ) -> None:
        """Code some rows of the booleans `bits`, which a decoder fills in, with one of the sets.

        A row of the int16 `inputs` is a logit and then features, and `slots` come from `slot_of`.
        """
        learned = self._biases, self._sets[which], self._priors, self._rate
        with coder.lend(len(rows)) as state:
            _code(state, rows, inputs, slots, bits, self.run, self._sigmoid, *learned)


@helper
def slot_of(context: int, column: int, slot_count: int) -> int:
    mixed = uint64(context * _COLUMNS + column) * _HASH_FACTOR
    return int64(mixed >> _HASH_SHIFT) & slot_count - 1


@kernel
def _hash(contexts: np.ndarray, slot_count: int, slots: np.ndarray) -> None:
    for row in range(len(contexts)):
        for column in range(contexts.shape[1]):
            slots[row, column] = slot_of(contexts[row, column], column, slot_count)


@kernel
def _code(
    coder: np.ndarray,
    rows: np.ndarray,
    inputs: np.ndarray,
    slots: np.ndarray,
    bits: np.ndarray,
    run: int,
    sigmoid: np.ndarray,
    biases: np.ndarray,
    weights: np.ndarray,
    priors: np.ndarray,
    rate: int,
) -> None:
    ones, last = np.empty(run, np.int64), len(rows) - 1
    for start in range(0, len(rows), run):
        count = min(run, len(rows) - start)
        # Apart from the coder, whose branches would keep the memory reads from overlapping.
        for at in range(count):
            row, ahead = uint64(rows[start + at]), uint64(rows[min(start + at + 8, last)])
            ones[at] = sigmoid[_mixed(inputs, slots, row, ahead, biases, weights)]
        for at in range(count):
            row = uint64(rows[start + at])
            bits[row] = range_coder.code_bit(coder, ones[at], bits[row])
        if range_coder.has_failed(coder):
            return
        for at in range(count):
            row, ahead = uint64(rows[start + at]), uint64(rows[min(start + at + run, last)])
            one = int64(sigmoid[_mixed(inputs, slots, row, ahead, biases, weights)])
            error = (int64(bits[row]) << PROBABILITY_BITS) - one
            if abs(error) >= _NO_SURPRISE:
                evidence = one * ((1 << PROBABILITY_BITS) - one) >> PROBABILITY_BITS
                if rate:
                    _learn_weights(inputs, row, weights, error * rate, evidence)
                _learn_biases(slots, row, biases, weights, priors, error, evidence, rate > 0)


@inlined
def _mixed(
    inputs: np.ndarray,
    slots: np.ndarray,
    row: int,
    ahead: int,
    biases: np.ndarray,
    weights: np.ndarray,
) -> int:
    """The row's place in the sigmoid table. What the row `ahead` needs is sent for."""
    total, features = 1 << _FRACTION_BITS - 1, inputs[row, 1:]
    prefetch(int64(inputs.ctypes.data) + (int64(ahead) + 1) * inputs.strides[0] - 1)
    for column in range(slots.shape[1]):
        prefetch(int64(biases.ctypes.data) + slots[ahead, column] * biases.strides[0])
        bias = biases[slots[row, column], _BIAS]
        total += bias + (bias * weights[_TRUST, column] >> _FRACTION_BITS)
    for column in range(len(features)):
        total += int32(weights[_WEIGHT, column] * _centred(features, weights, column))
    return uint64(min(max(inputs[row, 0] + (total >> _FRACTION_BITS), -LIMIT), LIMIT) + LIMIT)


@helper
def _centred(features: np.ndarray, weights: np.ndarray, column: int) -> int:
    return features[column] - (weights[_MEAN, column] >> _MEAN_BITS)


@inlined
def _learn_biases(
    slots: np.ndarray,
    row: int,
    biases: np.ndarray,
    weights: np.ndarray,
    priors: np.ndarray,
    error: int,
    evidence: int,
    trusts: bool,
) -> None:
    """A Newton step on each. Its quotient is below 2^53, so floating point floors it exactly."""
    push = np.float64(error << _FRACTION_BITS + ONE_BITS)
    for column in range(slots.shape[1]):
        slot = slots[row, column]
        bias, seen = biases[slot, _BIAS], min(biases[slot, _EVIDENCE] + evidence, _MAX_EVIDENCE)
        if trusts:
            change = error * bias + (1 << _TRUST_SLOWNESS - 1) >> _TRUST_SLOWNESS
            trust = weights[_TRUST, column] + change
            weights[_TRUST, column] = min(max(trust, -_WEIGHT_BOUND), _WEIGHT_BOUND)
        bias += int64(np.floor(push / (seen + priors[column])))
        biases[slot, _BIAS], biases[slot, _EVIDENCE] = (
            min(max(bias, -_BIAS_BOUND), _BIAS_BOUND),
            seen,
        )


@inlined
def _learn_weights(
    inputs: np.ndarray, row: int, weights: np.ndarray, push: int, evidence: int
) -> None:
    """A normalised gradient step. All that is cast to 32 bits fits them, for a rate below 64."""
    energy, features = _LEAST_ENERGY, inputs[row, 1:]
    for column in range(len(features)):
        centred = _centred(features, weights, column)
        energy += int32(centred * centred)
    gain = int64(np.floor((push << _FRACTION_BITS + ONE_BITS - _RATE_BITS) / energy))
    for column in range(len(features)):
        centred = _centred(features, weights, column)
        change = int32(gain * centred + (1 << _GAIN_BITS - 1)) >> _GAIN_BITS
        weight = int32(weights[_WEIGHT, column] + change)
        weights[_WEIGHT, column] = min(max(weight, int32(-_WEIGHT_BOUND)), int32(_WEIGHT_BOUND))
        weights[_MEAN, column] += int32(centred * evidence) >> _MEAN_SLOWNESS
