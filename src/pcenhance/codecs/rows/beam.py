"""Kalman filters that follow a scanner's beam over the ground.

A pulse's returns lie on a line from the scanner. So at a fixed height the beam moves smoothly with
time, a change of height moves a point by the beam's lean, and the lean changes in step with the
distance swept. Each filter has those five unknowns for one horizontal axis. Lanes 0 to 7 are of the
first axis and 8 to 15 of the second. Of each eight, four go by the clock and four count pulses,
each four from the steadiest to the quickest.
"""

import numpy as np

from pcenhance.codecs.rows.curves import within
from pcenhance.codecs.rows.lanes import (
    WIDTH,
    Lanes,
    constant,
    least,
    load,
    magnitude,
    most,
    store,
    to_doubles,
    total,
    where,
)
from pcenhance.jit import helper

PLACE, SPEED, ACCELERATION, LEAN, SPREAD = (WIDTH * at for at in range(5))
"""The unknowns. PLACE is from the last point, and SPREAD is the change of lean for each unit."""
_UNKNOWNS = 5 * WIDTH
_NOISE, JUMP, _COVARIANCE = (_UNKNOWNS + WIDTH * at for at in range(3))
"""The usual squared miss over its expected variance; the last miss if it was a jump, or zero."""
SIZE = _COVARIANCE + 5 * _UNKNOWNS

_OUTLIER = 25.0
_UNKNOWN = 1e6
"""A variance that lets one point decide. That of a measurement is 1."""

_place_drift = constant([1e-3, 1e-2, 0.1, 2] * 4)
_speed_drift = constant([1e-6, 3e-4, 2e-2, 1] * 4)
_acceleration_drift = constant([1e-9, 1e-6, 1e-4, 1e-3] * 4)
_lean_drift = constant([1e-9, 1e-8, 1e-7, 1e-5] * 4)


@helper
def _at(one: int, other: int) -> int:
    return _COVARIANCE + 5 * min(one, other) + max(one, other)


@helper
def _add(filters: np.ndarray, at: int, amount: Lanes) -> None:
    store(filters, at, load(filters, at) + amount)


@helper
def restart(filters: np.ndarray) -> None:
    for at in range(SIZE):
        filters[at] = 0
    store(filters, _NOISE, 100.0)
    store(filters, _at(PLACE, PLACE), 1.0)
    store(filters, _at(SPEED, SPEED), 1e4)
    store(filters, _at(ACCELERATION, ACCELERATION), 1e-2)
    store(filters, _at(LEAN, LEAN), 1e-2)
    store(filters, _at(SPREAD, SPREAD), 1e-9)


@helper
def _carry(filters: np.ndarray, target: int, source: int, factor: Lanes) -> None:
    """Add a multiple of one unknown to another."""
    _add(filters, target, load(filters, source) * factor)
    before = load(filters, _at(target, source))
    for other in range(0, _UNKNOWNS, WIDTH):
        if other != target:
            _add(filters, _at(target, other), load(filters, _at(source, other)) * factor)
    _add(filters, _at(target, target), (before + load(filters, _at(target, source))) * factor)


@helper
def advance(filters: np.ndarray, steps: Lanes, rise: float) -> Lanes:
    """Move on by so many pulses and so much height, and say where the point should be."""
    speed, elapsed = load(filters, SPEED), magnitude(steps)
    _carry(filters, LEAN, SPREAD, within(speed * steps + load(filters, JUMP), 1e6))
    _carry(filters, PLACE, SPEED, steps)
    _carry(filters, PLACE, ACCELERATION, steps * steps * 0.5)
    _carry(filters, PLACE, LEAN, steps * 0 + rise)
    _carry(filters, SPEED, ACCELERATION, steps)
    _add(filters, SPEED, speed * within(load(filters, SPREAD) * rise, 0.5))
    _add(filters, _at(PLACE, PLACE), to_doubles(_place_drift()) * elapsed)
    _add(filters, _at(SPEED, SPEED), to_doubles(_speed_drift()) * elapsed)
    _add(filters, _at(ACCELERATION, ACCELERATION), to_doubles(_acceleration_drift()) * elapsed)
    _add(filters, _at(LEAN, LEAN), to_doubles(_lean_drift()) * elapsed)
    _add(filters, _at(SPREAD, SPREAD), elapsed * 1e-17)
    return load(filters, PLACE)


@helper
def observe(filters: np.ndarray, steps: Lanes, moved: Lanes) -> None:
    """Learn from where the point was. One wild miss is a jump, and a second is a new speed."""
    miss, noise = moved - load(filters, PLACE), load(filters, _NOISE)
    surprise = miss * miss / (most(load(filters, _at(PLACE, PLACE)), 0) + 1)
    wild = surprise > noise * _OUTLIER
    store(filters, _NOISE, noise + (least(surprise, noise * 6) + 0.02 - noise) * 0.04)
    doubt = where(wild, steps * 0 + _UNKNOWN, 0)
    turning = where(magnitude(load(filters, JUMP)) > 0, doubt, 0) * steps / most(steps * steps, 1)
    store(filters, JUMP, where(wild, miss, 0))
    _add(filters, _at(PLACE, PLACE), doubt)
    _add(filters, _at(PLACE, SPEED), turning)
    _add(filters, _at(SPEED, SPEED), turning * turning * (1.000002 / _UNKNOWN))

    inverse = 1 / (most(load(filters, _at(PLACE, PLACE)), 0) + 1)
    for one in range(SPREAD, -1, -WIDTH):  # PLACE last, since every other line reads its line
        gain = load(filters, _at(PLACE, one)) * inverse
        _add(filters, one, gain * miss + 1e-30)  # which keeps it from becoming subnormal
        for other in range(SPREAD, one - 1, -WIDTH):
            _add(filters, _at(one, other), 1e-40 - gain * load(filters, _at(PLACE, other)))
    store(filters, PLACE, load(filters, PLACE) - moved)
    if not total(magnitude(load(filters, PLACE)) + magnitude(load(filters, SPEED))) < 1e18:
        restart(filters)
