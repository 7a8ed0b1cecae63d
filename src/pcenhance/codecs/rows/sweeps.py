"""Coding the positions of a scanner that spins at the origin.

Each beam keeps its elevation, and turns a little at each firing. So z gives the range, and the
other axes follow from a ray: an earlier row of the same beam, turned. The search is by direction.
"""

import numpy as np

from pcenhance.codecs.rows.curves import bounded
from pcenhance.codecs.rows.lanes import (
    Lanes,
    first_set,
    floats,
    lane,
    low_halves,
    lowest,
    magnitude,
    places,
    root,
    shuffler,
    where,
)
from pcenhance.codecs.rows.neighbours import Search, add_point
from pcenhance.codecs.rows.trail import Trail, code_axis, has_ended, skipped
from pcenhance.jit import helper, inlined, kernel

SWEEP_NETWORKS = ("sweep.z", "sweep.first", "sweep.second")

_MOST_TURN = 0.03
"""Radians from one firing to the next."""

# Which lanes become the guesses. Those from 8 and from 16 are of the second and third set given.
_of_height = shuffler([0, 0, 2, 8, 10, 16, 17, 4, 5, 6, 3, 13, 0, 0, 0, 0])
_of_first = shuffler([0, 0, 1, 2, 3, 8, 4, 16, 5, 10, 9, 12, 0, 0, 0, 0])
_of_second = shuffler([0, 16, 17, 8, 0, 18, 10, 1, 19, 4, 14, 2, 0, 0, 0, 0])
_last_four = shuffler([*range(12), *range(16, 20)])


@helper
def _gathered(array: np.ndarray, axis: int, rows: tuple[int, ...]) -> Lanes:
    a, b, c, d, e, f = rows
    own = array[axis]
    return floats((own[a], own[a], own[b], own[c], own[d], own[e], own[f]))


@inlined
def _candidates(search: Search, row: int, by_ring: bool) -> tuple[int, ...]:
    """The likeliest earlier row of this beam, the next and the one before, and three others."""
    before = row - 1
    old = max(row - search.stride, 0) if search.stride else min(search.lines[before] + 1, before)
    if by_ring:
        return before, old, max(row - 2, 0), old, min(old + 1, before), max(row - 2, 0)
    older = max(old - search.stride, 0) if search.stride else int(search.lines[old])
    return old, min(old + 1, before), max(old - 1, 0), before, min(old + 2, before), older


@kernel
def code_sweep(trail: Trail, search: Search, cell: float, lift: float) -> None:
    """Fill the trail and the search, whose `cell` is an angle."""
    values, units, steady, turn = trail.values, trail.units, 0.0, 0.0
    by_ring = lift == 1  # the beams come one after another, each for a whole turn
    for row in range(1, values.shape[1]):
        if skipped(trail, search, row):
            continue
        rows = _candidates(search, row, by_ring)
        # Lane 0 is the likeliest row turned by the usual angle, and the others by the last.
        turns = where(places() < 1, steady, where(places() == 4, 0, turn))
        z = _gathered(values, 0, rows) * units[0]
        u, v = _gathered(values, 1, rows) * units[1], _gathered(values, 2, rows) * units[2]
        ranges, level = root(z * z + u * u + v * v) + 1e-9, 1 - turns * turns * 0.5
        u, v = u * level - v * turns, v * level + u * turns
        last_range = lane(ranges, 0 if by_ring else 4)
        best, surprises, known_z, known_u = 0, (np.float32(0), np.float32(0)), 0.0, 0.0
        for axis in range(3):
            base, per_unit = values[axis, row - 1], 1 / units[axis]
            plain = z if axis == 0 else u if axis == 1 else v
            near = plain * last_range / ranges  # at the range of the row before
            if axis == 0:
                trend = lane(z, 0) * last_range / lane(ranges, 3)
                extras = floats((trend, 2 * lane(z, 0) - lane(z, 6)))
                likely = _of_height(low_halves(z, near), extras)
                slope = lane(z / ranges, 0)
            elif axis == 1:
                ray = u * where(magnitude(z) > 0, known_z / z, 1)
                likely = _of_first(low_halves(ray, u), near)
                slope = lane(u / (magnitude(z) + 1e-9), 0)
            else:
                along = (z * known_z + u * known_u) / (z * z + u * u + 1e-18)
                apart = magnitude(z * along - known_z) + magnitude(u * along - known_u)
                apart = where(places() < 7, apart + where(along > 0, 0, 1e30), 1e30)
                best, ray = first_set(apart == lowest(apart)), v * along
                stretch = where(magnitude(z) > 0, known_z / z, 1)
                squares = (u * u + v * v) * stretch * stretch - known_u * known_u
                cone = root(magnitude(squares)) * where(v < 0, -1, 1)
                extras = lane(ray, best), lane(cone, best), lane(v, 0), lane(v * stretch, best)
                likely = _of_second(low_halves(ray, cone), floats(extras))
                slope = lane(v / (magnitude(u) + 1e-9), best)
            misses, others = _gathered(trail.misses, axis, rows), trail.misses[:, row]
            follows = floats((lane(misses, 0), lane(misses, 4), others[0], others[1]))
            guesses = _last_four(likely * per_unit - base, follows)
            size = lane(ranges, best) * per_unit
            amounts = (
                abs(lane(misses, 0)),
                abs(lane(misses, 2)),
                abs(lane(misses, 3)),
                abs(lane(misses, 4)),
                abs(lane(misses, 6)),
                abs(others[0]),
                abs(others[1]),
                size * 0.01,
                size * abs(steady),
                abs(lane(plain, best)) * per_unit * 0.01,
                slope * units[0] * per_unit,
                (lane(ranges, 0) - lane(ranges, 6)) * per_unit,
                (lane(ranges, 0) - lane(ranges, 2)) * per_unit,
                (last_range - lane(ranges, 3)) * per_unit,
                size * (turn - steady),
                lane(plain, best) * per_unit * 0.01,
            )
            hints = (
                2 * by_ring,
                surprises[0],
                abs(surprises[0]),
                surprises[1],
                abs(surprises[1]),
                best > 1,
                best == 2,
                4 * slope,
                4 * abs(slope),
                64 * abs(lane(z / ranges, best)),
                8 * abs(lane(u / ranges, best)),
                8 * abs(lane(v / ranges, best)),
                search.distances[row - 1, 0],
                8 * (turn - steady) / (abs(steady) + 1e-9),
                (row - rows[0]) * 0.1,
                8 * (known_z - lane(z, 0)) / (abs(lane(z, 0)) + 1e-9) if axis else 0.0,
            )
            state = (1 if abs(surprises[0]) > 4 else 0) + 2 * (best > 1)
            surprise = code_axis(trail, axis, row, state, (guesses, floats(amounts), floats(hints)))
            if axis == 0:
                known_z, surprises = values[0, row] * units[0], (surprise, surprises[1])
            elif axis == 1:
                known_u, surprises = values[1, row] * units[1], (surprises[0], surprise)

        known_v = values[2, row] * units[2]
        scale = 1 / (
            np.sqrt(known_z * known_z + known_u * known_u + known_v * known_v) * cell + 1e-18
        )
        add_point(search, row, True, known_z * scale * lift, known_u * scale, known_v * scale)
        old = row - 1 if by_ring else rows[0] if search.stride else np.int64(search.lines[row])
        old_u, old_v = values[1, old] * units[1], values[2, old] * units[2]
        cosine = known_u * old_u + known_v * old_v
        found = (known_v * old_u - known_u * old_v) / cosine if cosine > 0 else 1.0
        turn = found if abs(found) < _MOST_TURN else steady
        steady += bounded(turn - steady, 0.05 * abs(steady) + 1e-5) * 0.05
        if has_ended(trail):
            return
