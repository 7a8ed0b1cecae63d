"""Coding an integer under a mixture of logistic distributions, sixteen ways at a time.

A mixture is three sets of lanes whose first COMPONENTS lanes count: weights that add up to one,
means, and slopes. A component's distribution function is 1 / (1 + 2^(slope × (mean - x))).
"""

import numpy as np

from pcenhance.codecs.rows.curves import bounded, exp2, within
from pcenhance.codecs.rows.lanes import (
    WIDTH,
    Lanes,
    first_set,
    high_halves,
    highest,
    lane,
    least,
    load,
    low_halves,
    magnitude,
    most,
    places,
    shuffler,
    store,
    to_ints,
    total,
    where,
)
from pcenhance.jit import helper
from pcenhance.nn import range_coder
from pcenhance.nn.range_coder import FAILED, TOTAL

COMPONENTS = 8
REACH = 1 << 52
"""No value is further than this from zero."""

FAVOURS = 4096
"""Numbers that are this far apart share a favour."""

_FLOOR = 32
"""The least frequency of each of the sixteen choices."""
_SHARED = TOTAL - 16 * _FLOOR
_FLAT = 1.1 / 16
"""Once no choice is likelier than this, the value's remaining bits are sent as they are."""
_LAST_SHIFT = 56
_RAW_BITS = 16
_LN2 = 0.6931472

_up_1, _up_2, _up_4, _up_8 = (shuffler([16] * by + [*range(16 - by)]) for by in (1, 2, 4, 8))


@helper
def running_total(x: Lanes) -> Lanes:
    x += _up_1(x, 0)
    x += _up_2(x, 0)
    x += _up_4(x, 0)
    return x + _up_8(x, 0)


@helper
def code_choice(coder: np.ndarray, shares: Lanes, choice: int) -> int:
    """One of sixteen. `shares` is the probability of each choice and of all those before it.

    From one lane to the next it may fall by rounding, but by less than the floor.
    """
    ends = to_ints(least(most(shares, 0), 1) * _SHARED)
    ends = where(places() < 15, ends + to_ints((places() + 1) * _FLOOR), TOTAL)
    if range_coder.is_decoding(coder):
        choice = first_set(ends > range_coder.peek(coder))
    start = int(lane(_up_1(ends, 0), choice))
    range_coder.narrow(coder, start, lane(ends, choice) - start)
    return choice


@helper
def code_raw(coder: np.ndarray, bits: int, value: int) -> int:
    """The lowest `bits` bits of a value, up to 64, highest first."""
    found = 0
    while bits > 0:
        taken = min(bits, _RAW_BITS)
        bits -= taken
        part = range_coder.code_uniform(coder, 1 << taken, value >> bits & (1 << taken) - 1)
        found |= part << bits
    return found


@helper
def _code_favoured(
    coder: np.ndarray, favours: np.ndarray, first: int, rises: Lanes, choice: int
) -> int:
    """One of sixteen numbers from `first` on, allowing for a sensor's liking for some of them."""
    at = first & FAVOURS - 1
    logs, counts = load(favours, at), load(favours, FAVOURS + WIDTH + at)
    odds = most(rises, 1e-9) * exp2(logs)
    ends = running_total(odds)
    unit = np.float32(1) / lane(ends, 15)
    choice = code_choice(coder, ends * unit, choice)
    counts = least(counts + odds * unit, 500)
    store(favours, FAVOURS + WIDTH + at, counts)
    steps = (where(places() == choice, 1, 0) - odds * unit) * 1.5 / (counts + 30)
    store(favours, at, within(logs + steps, 8.0))
    return choice


@helper
def code_value(
    coder: np.ndarray,
    favours: np.ndarray,
    base: int,
    weights: Lanes,
    means: Lanes,
    slopes: Lanes,
    value: int,
) -> int:
    """Sixteen equal bins are laid about the likeliest component, the outer two without end.

    A value in an outer bin gets bins 16 times as wide, and any other gets bins 16 times as narrow.
    `favours` is empty, or has 2 × (FAVOURS + WIDTH) float32 that follow the numbers base + value.
    """
    likeliest = first_set(weights == highest(weights))
    centre = int(np.rint(bounded(np.float64(lane(means, likeliest)), 2.0 * REACH)))
    means -= centre
    shift, span = 0, lane(slopes, likeliest)
    while span < 0.8 and shift < _LAST_SHIFT - 4:
        shift, span = shift + 4, span * np.float32(16)
    start = -(8 << shift)
    below, above = np.float32(0), np.float32(1)
    open_below = open_above = True
    while shift <= _LAST_SHIFT:
        edges = (places() + 1) * (1 << shift) + (start - 0.5)
        mass = edges * 0
        for k in range(COMPONENTS):
            odds = exp2(within((lane(means, k) - edges) * lane(slopes, k), 40.0))
            mass += lane(weights, k) / (odds + 1)
        mass = where(places() < 15, mass, above)
        # The ramp shares out evenly a mass that is too small for float32 to divide.
        ramp = (places() + 1) * 2e-8
        shares = (mass - below + ramp) / (abs(above - below) + np.float32(16 * 2e-8))
        rises = shares - _up_1(shares, 0)
        if first_set(where(rises > -1e-6, 0, 1) > 0) < 15:
            shares = most(shares, 0)
            shares = most(shares, _up_1(shares, 0))
            shares = most(shares, _up_2(shares, 0))
            shares = most(shares, _up_4(shares, 0))
            shares = most(shares, _up_8(shares, 0))
        choice = min(max(value - centre - start >> shift, 0), 15)
        if len(favours) and shift == 0:
            choice = _code_favoured(coder, favours, base + centre + start, rises, choice)
        else:
            choice = code_choice(coder, shares, choice)
        below, above = lane(_up_1(mass, below), choice), lane(mass, choice)
        start += choice << shift
        open_below, open_above = open_below and choice == 0, open_above and choice == 15
        if open_below:
            start -= 255 << shift
        if open_below or open_above:
            shift += 4
        elif shift == 0 or highest(rises) < _FLAT:
            return centre + start + code_raw(coder, shift, value - centre - start)
        else:
            shift -= 4
    coder[FAILED] = 1
    return 0


@helper
def gradients(weights: Lanes, misses: Lanes, slopes: Lanes, moves: Lanes) -> tuple[Lanes, Lanes]:
    """How the log probability of a value grows with each logit and log width, and with each move.

    `misses` is the value less each mean. Both halves of the last three arguments are the same.
    """
    z = within(misses * slopes, 40.0)
    half = within(most(slopes * 0.5, 0.01), 40.0)  # a narrower bin would be lost in rounding
    edges = where(places() < 8, half, 0 - half) - magnitude(z)  # mirrored to the precise side
    below = 1 / (exp2(0 - edges) + 1)
    upper, lower = low_halves(below, below), high_halves(below, below)
    mass = most(upper - lower, 1e-20)
    shares = weights * most(mass * slopes / half, 1e-20)
    shares /= total(shares) + np.float32(1e-24)
    shares = most(low_halves(shares, shares), 1e-6)
    by_move = (1 - upper - lower) * where(z > 0, _LN2, -_LN2)
    density = edges * below * (1 - below) * _LN2
    by_width = (high_halves(density, density) - low_halves(density, density)) / mass
    by_width = within((by_width + by_move * moves) * _LN2, 3.0)
    return low_halves(shares - weights, shares * by_width), shares * by_move
