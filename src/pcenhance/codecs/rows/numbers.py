"""From guesses at a number to its code: least squares, a network, and a head that keeps learning.

A predictor gives three sets of lanes. In `guesses`, lanes 1 to 11 guess the value less a base, and
the last four are any signed amounts that it may follow. Least squares over them fills lane 0.
`amounts` are hints in the value's own units, and `hints` are in none. Each of the first eight
guesses gets a component of the mixture, which the network weighs, widens and moves.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcenhance.codecs.rows import network
from pcenhance.codecs.rows.curves import bounded, exp2, log2, squash, within
from pcenhance.codecs.rows.lanes import (
    WIDTH,
    Lanes,
    high_halves,
    lane,
    load,
    low_halves,
    magnitude,
    most,
    places,
    shuffler,
    store,
    store_pairs,
    to_floats,
    to_ints,
    total,
    where,
)
from pcenhance.codecs.rows.mixture import COMPONENTS, FAVOURS, REACH, code_value, gradients
from pcenhance.codecs.rows.network import FEATURES, HEAD_SIZE, OUTPUTS
from pcenhance.jit import helper, inlined
from pcenhance.nn.layers import aligned
from pcenhance.nn.ops import LIMIT
from pcenhance.nn.range_coder import FAILED
from pcenhance.nn.weights import Model

SHAPE_REACH, MOVE_REACH, LEAST_LOG_WIDTH = 16.0, 8.0, -6.0
STATES = 8
"""Kinds of row, such as a pulse's first or last return, each with statistics of its own."""
EXAMPLE = FEATURES + WIDTH
"""The numbers in an example for training: the features, 8 misses and 8 log2 of widths."""

_GUESSES = 12
_FEATURE_UNIT = 24
_MEMORY = 0.996
_FAST, _SLOW = 0.15, 0.02
_SWEEP = 2
"""How many weights of the least squares are brought up to date at each row."""

# Where things lie in a learner's memory: the head and the last errors, then a block for each state.
_ERRORS, _BLOCKS = HEAD_SIZE, HEAD_SIZE + WIDTH
_BIAS, _SCALES, _WEIGHTS, _UNEXPLAINED, _SEEN, _PRODUCTS = (WIDTH * at for at in (0, 2, 3, 4, 5, 6))
_BLOCK = _PRODUCTS + WIDTH * WIDTH
_SIZE = _BLOCKS + STATES * _BLOCK

_aged = shuffler([*range(16, 24), 0, *range(8, 15)])


class Learners(NamedTuple):
    """One or more networks with what they have learnt of a column so far."""

    trunks: np.ndarray  # see `network.pack`
    memory: np.ndarray  # (learners × _SIZE,) float32
    favours: np.ndarray  # see `code_value`
    examples: np.ndarray
    """(learners, rows, EXAMPLE) float32. If it has rows, they are filled and nothing is coded."""


def learners(model: Model, names: Sequence[str], examples: int = 0) -> Learners:
    trunks = network.pack(model, names)
    memory = aligned(len(names) * _SIZE, np.int32).view(np.float32)
    memory[:] = 0
    for name, own in zip(names, memory.reshape(-1, _SIZE), strict=True):
        own[:_ERRORS], bias = network.head_of(model, name)
        blocks = own[_BLOCKS:].reshape(STATES, -1)
        blocks[:, _BIAS : _BIAS + OUTPUTS], blocks[:, _SCALES:_WEIGHTS] = bias, 4
    favours = np.zeros(2 * (FAVOURS + WIDTH) * (len(names) == 1), np.float32)  # none for positions
    return Learners(trunks, memory, favours, np.zeros((len(names), examples, EXAMPLE), np.float32))


@helper
def code_number(
    coder: np.ndarray,
    learners: Learners,
    which: int,
    row: int,
    state: int,
    base: int,
    told: tuple[Lanes, Lanes, Lanes],
    value: int,
) -> tuple[int, np.float32, np.float32]:
    """The value, how far least squares missed it, and that miss in its usual sizes."""
    memory, own = learners.memory, which * _SIZE
    block = own + _BLOCKS + state * _BLOCK
    guesses, amounts, hints = within(told[0], 2.0 * REACH), told[1], told[2]
    errors, scales = load(memory, own + _ERRORS), load(memory, block + _SCALES)

    anchor = lane(guesses, 1)
    inputs = where(places() < _GUESSES, guesses - anchor, guesses)
    inputs = where(places() < 2, where(places() < 1, lane(errors, 0), 1), inputs)
    fitted = anchor + total(inputs * load(memory, block + _WEIGHTS))
    guesses = where(places() < 1, fitted, guesses)

    log_widths = (low_halves(scales, scales) + high_halves(scales, scales)) * 0.5
    log_unit, per_unit = lane(log_widths, 0), lane(exp2(0 - log_widths), 0)
    apart = where(places() < _GUESSES, guesses - fitted, guesses) * per_unit
    features = (
        squash(where(places() < 1, (fitted - np.rint(fitted)) * per_unit, apart)),
        where(places() < 1, log_unit * np.float32(0.5), scales - log_unit),
        squash(errors * per_unit),
        squash(within(amounts * per_unit, 1e30)),
        squash(within(hints, 1e30)),
    )
    start = (which * learners.examples.shape[1] + row) * EXAMPLE
    for at in range(len(features)):
        whole = to_ints(within(features[at] * _FEATURE_UNIT, np.float64(LIMIT)))
        store_pairs(learners.trunks, at * WIDTH // 2, whole)
        if learners.examples.shape[1]:
            store(learners.examples, start + at * WIDTH, to_floats(whole))

    if learners.examples.shape[1]:
        store(learners.examples, start + FEATURES, low_halves((value - base) - guesses, log_widths))
    else:
        value = base + _code(coder, learners, which, block, base, guesses, log_widths, value - base)
        if abs(value) > REACH:
            coder[FAILED], value = 1, 0

    misses = (value - base) - guesses
    miss, seen = lane(misses, 0), memory[block + _SEEN]
    store(memory, own + _ERRORS, _aged(errors, misses))
    rates = most(where(places() < 8, _FAST, _SLOW), np.float32(1) / (seen + np.float32(2)))
    sizes = log2(magnitude(low_halves(misses, misses)) + 0.3)
    store(memory, block + _SCALES, scales + (sizes - scales) * rates)
    memory[block + _SEEN] = seen + np.float32(1)
    trust = per_unit / (np.float32(1) + abs(miss) * per_unit)
    _refit(memory, block, inputs * trust, miss * trust, int(seen) * _SWEEP)
    return value, miss, np.float32(bounded(np.float64(miss * per_unit), 1e6))


@inlined
def _code(
    coder: np.ndarray,
    learners: Learners,
    which: int,
    block: int,
    base: int,
    guesses: Lanes,
    log_widths: Lanes,
    value: int,
) -> int:
    memory, head = learners.memory, which * _SIZE
    early, late = network.summarise(learners.trunks, which)
    shapes, moves = network.apply_head(memory, head, block + _BIAS, early, late)
    shapes, moves = within(shapes, SHAPE_REACH), within(moves, MOVE_REACH)
    weights = where(places() < COMPONENTS, exp2(shapes), 0)
    weights /= total(weights)
    slopes = exp2(0 - most(log_widths + high_halves(shapes, shapes), LEAST_LOG_WIDTH))
    means = low_halves(guesses, guesses) + moves / slopes
    value = code_value(coder, learners.favours, base, weights, means, slopes, value)

    by_shape, by_move = gradients(weights, value - means, slopes, moves)
    network.teach_head(memory, head, block + _BIAS, early, late, by_shape, by_move)
    return value


@helper
def _refit(memory: np.ndarray, block: int, inputs: Lanes, miss: float, turn: int) -> None:
    """Add a row to the normal equations, and solve them a little further by Gauss-Seidel."""
    # The small additions keep idle sums from fading into subnormal numbers.
    inputs = within(inputs, 1e7) + 1e-6
    unexplained = load(memory, block + _UNEXPLAINED) * _MEMORY + inputs * miss + 1e-12
    for at in range(WIDTH):
        line = block + _PRODUCTS + at * WIDTH
        store(memory, line, load(memory, line) * _MEMORY + inputs * lane(inputs, at))
    weights = load(memory, block + _WEIGHTS)
    for step in range(_SWEEP):
        at = turn + step & WIDTH - 1
        line = block + _PRODUCTS + at * WIDTH
        change = lane(unexplained, at) / (memory[line + at] + np.float32(0.5))
        weights += where(places() == at, change, 0)
        unexplained -= load(memory, line) * change
    store(memory, block + _WEIGHTS, within(weights, 1e4))
    store(memory, block + _UNEXPLAINED, within(unexplained, 1e18))
