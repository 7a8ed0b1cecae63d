"""The row coder's networks: a trunk of two integer layers, and a head that goes on learning.

Each value hangs on the one before, so they run on one row at a time. `nn.layers` gives the same
numbers, but is built for blocks of rows.
"""

from collections.abc import Sequence

import numpy as np

from pcenhance.codecs.rows.lanes import (
    WIDTH,
    Lanes,
    high_halves,
    lane,
    least,
    load,
    low_halves,
    most,
    pair_products,
    places,
    store,
    store_pairs,
    to_floats,
    total,
    where,
)
from pcenhance.codecs.rows.mixture import COMPONENTS
from pcenhance.errors import ModelError
from pcenhance.jit import helper
from pcenhance.nn.layers import aligned
from pcenhance.nn.ops import LIMIT, ONE
from pcenhance.nn.weights import Layer, Model

FEATURES, HIDDEN, SUMMARY, OUTPUTS = 5 * WIDTH, 4 * WIDTH, 2 * WIDTH, 3 * COMPONENTS
"""The widths. The outputs are each component's logit, then log2 of width, then move."""
HEAD_SIZE = SUMMARY * OUTPUTS

_RATE, _BIAS_RATE, _DAMPING = 0.12, 8.0, 8.0

# Packed trunks start with room for the features and hidden units, as pairs of int16.
_HIDDEN_AT, _TRUNKS_AT = 3 * WIDTH, 5 * WIDTH
_SECOND_AT = (2 + FEATURES // 2) * HIDDEN
_TRUNK_SIZE = _SECOND_AT + (2 + HIDDEN // 2) * SUMMARY


def _layer(model: Model, name: str, inputs: int, outputs: int) -> Layer:
    layer = model.layers.get(name)
    if layer is None or layer.weight.shape != (inputs, outputs):
        raise ModelError("these weights are not those of a row coder")
    return layer


def pack(model: Model, names: Sequence[str]) -> np.ndarray:
    """int32. A layer is its biases, its shifts, and its weights for each pair of inputs."""
    parts = [np.zeros(_TRUNKS_AT, np.int32)]
    for name in names:
        for part, inputs, outputs in ("first", FEATURES, HIDDEN), ("second", HIDDEN, SUMMARY):
            layer = _layer(model, f"{name}.{part}", inputs, outputs)
            pairs = layer.weight.reshape(-1, 2, outputs).transpose(0, 2, 1).astype(np.int16)
            parts += [layer.bias, layer.shift, pairs.ravel().view(np.int32)]
    return np.concatenate(parts, out=aligned(sum(map(len, parts)), np.int32))


def head_of(model: Model, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Weights and biases as floats. Units i and i + 16 share a line: shapes first, then moves."""
    head = _layer(model, f"{name}.head", SUMMARY, OUTPUTS)
    unit = 1 / (1 << head.shift.astype(np.int64))
    early, late = np.split(head.weight * unit, 2)
    weights = early[:, :WIDTH], late[:, :WIDTH], early[:, WIDTH:], late[:, WIDTH:]
    return np.hstack(weights).ravel(), head.bias * unit / ONE


@helper
def _activations(trunks: np.ndarray, at: int, outputs: int, sums: Lanes) -> Lanes:
    """Add the biases at `at`, round half to even, and clamp."""
    doubled, shifts = (sums + load(trunks, at)) << 1, load(trunks, at + outputs)
    rounded = (doubled + (1 << shifts) - 1 + (doubled >> shifts + 1 & 1)) >> shifts + 1
    return least(most(rounded, 0), LIMIT)


@helper
def summarise(trunks: np.ndarray, which: int) -> tuple[Lanes, Lanes]:
    """A trunk's outputs, from the features at the start of `trunks`."""
    first = _TRUNKS_AT + which * _TRUNK_SIZE
    zero = load(trunks, first) & 0
    a = b = c = d = e = f = g = h = zero  # eight sums, so that none waits for another
    for pair in range(0, FEATURES // 2, 2):
        at, one, other = first + (2 + pair) * HIDDEN, trunks[pair], trunks[pair + 1]
        a += pair_products(load(trunks, at), one)
        b += pair_products(load(trunks, at + WIDTH), one)
        c += pair_products(load(trunks, at + 2 * WIDTH), one)
        d += pair_products(load(trunks, at + 3 * WIDTH), one)
        e += pair_products(load(trunks, at + 4 * WIDTH), other)
        f += pair_products(load(trunks, at + 5 * WIDTH), other)
        g += pair_products(load(trunks, at + 6 * WIDTH), other)
        h += pair_products(load(trunks, at + 7 * WIDTH), other)
    sums = a + e, b + f, c + g, d + h
    for part in range(len(sums)):
        hidden = _activations(trunks, first + part * WIDTH, HIDDEN, sums[part])
        store_pairs(trunks, _HIDDEN_AT + part * WIDTH // 2, hidden)

    second = first + _SECOND_AT
    a = b = c = d = e = f = g = h = zero
    for pair in range(0, HIDDEN // 2, 4):
        at, own = second + (2 + pair) * SUMMARY, _HIDDEN_AT + pair
        a += pair_products(load(trunks, at), trunks[own])
        b += pair_products(load(trunks, at + WIDTH), trunks[own])
        c += pair_products(load(trunks, at + 2 * WIDTH), trunks[own + 1])
        d += pair_products(load(trunks, at + 3 * WIDTH), trunks[own + 1])
        e += pair_products(load(trunks, at + 4 * WIDTH), trunks[own + 2])
        f += pair_products(load(trunks, at + 5 * WIDTH), trunks[own + 2])
        g += pair_products(load(trunks, at + 6 * WIDTH), trunks[own + 3])
        h += pair_products(load(trunks, at + 7 * WIDTH), trunks[own + 3])
    early = _activations(trunks, second, SUMMARY, a + c + e + g)
    late = _activations(trunks, second + WIDTH, SUMMARY, b + d + f + h)
    return to_floats(early) * (1 / ONE), to_floats(late) * (1 / ONE)


@helper
def apply_head(
    memory: np.ndarray, head: int, bias: int, early: Lanes, late: Lanes
) -> tuple[Lanes, Lanes]:
    """Logits and log widths; and the moves, in both halves."""
    shapes, moves, more = load(memory, bias), load(memory, bias + WIDTH), places() * 0
    for unit in range(WIDTH):
        at, one, other = head + 3 * WIDTH * unit, lane(early, unit), lane(late, unit)
        shapes += load(memory, at) * one
        more += load(memory, at + WIDTH) * other
        moves += load(memory, at + 2 * WIDTH) * where(places() < 8, one, other)
    return shapes + more, low_halves(moves, moves) + high_halves(moves, moves)


@helper
def teach_head(
    memory: np.ndarray,
    head: int,
    bias: int,
    early: Lanes,
    late: Lanes,
    by_shape: Lanes,
    by_move: Lanes,
) -> None:
    """One step of normalised gradient ascent."""
    rate = np.float32(_RATE) / (total(early * early + late * late) + np.float32(_DAMPING))
    by_shape, by_move = by_shape * rate, by_move * rate
    store(memory, bias, load(memory, bias) + by_shape * _BIAS_RATE)
    store(memory, bias + WIDTH, load(memory, bias + WIDTH) + by_move * (_BIAS_RATE / 2))
    for unit in range(WIDTH):
        at, one, other = head + 3 * WIDTH * unit, lane(early, unit), lane(late, unit)
        store(memory, at, load(memory, at) + by_shape * one)
        store(memory, at + WIDTH, load(memory, at + WIDTH) + by_shape * other)
        both = where(places() < 8, one, other)
        store(memory, at + 2 * WIDTH, load(memory, at + 2 * WIDTH) + by_move * both)
