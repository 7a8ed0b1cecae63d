"""Coding positions row by row: the height, then the axis across the flight, then that along it.

It is made for airborne scanners, and falls back on plainer guesses for any other order of rows.
"""

from typing import NamedTuple

import numpy as np

from pcenhance.codecs.rows import beam, heights
from pcenhance.codecs.rows.curves import bounded, log2, within
from pcenhance.codecs.rows.lanes import (
    Lanes,
    constant,
    first_set,
    floats,
    high_halves,
    lane,
    load,
    low_halves,
    lowest,
    magnitude,
    places,
    to_doubles,
    to_floats,
    where,
)
from pcenhance.codecs.rows.neighbours import Search, add_point
from pcenhance.codecs.rows.pulses import (
    AFTER_LAST,
    CONTINUES,
    GAP,
    GAP_PACE,
    LAST,
    PACE_SHIFT,
    Pulses,
)
from pcenhance.codecs.rows.trail import Trail, code_axis, has_ended, mean_or, skipped
from pcenhance.jit import inlined, kernel

SURVEY_NETWORKS = ("survey.z", "survey.first", "survey.second")

_by_count = constant([0, 0, 0, 0, 1, 1, 1, 1] * 2)


class _Course(NamedTuple):
    """What the filters and the earlier lines say of a row whose height is known."""

    expected: Lanes
    speeds: Lanes
    leans: Lanes
    ahead: Lanes
    """The move that the speed alone would make."""
    ratios: Lanes
    """How far the second axis has missed for each unit that the first has."""
    best: int
    """The filter that has lately done best."""
    jumped: bool
    match: int
    line_start: int
    older_start: int


def code_survey(trail: Trail, pulses: Pulses, search: Search) -> None:
    """Fill the trail and the search."""
    _code(trail, pulses, search, np.zeros(heights.LATEST_SIZE, np.int64), np.zeros(beam.SIZE))


@kernel
def _code(
    trail: Trail, pulses: Pulses, search: Search, latest: np.ndarray, filters: np.ndarray
) -> None:
    values, units = trail.values, trail.units
    beam.restart(filters)
    scores = shared = own = places() * 0  # of each filter: log misses, and their regression
    best, line_start, older_start, surface_miss = 0, 0, 0, 0.0
    for row in range(1, values.shape[1]):
        if skipped(trail, search, row):
            continue
        before, flags = row - 1, pulses.flags[row]
        gap, kind = flags >> PACE_SHIFT == GAP_PACE, flags & (CONTINUES | LAST)
        steps = where(_by_count() > 0, pulses.counted[row], pulses.elapsed[row])
        steps = where(magnitude(steps) > GAP, 0, steps)
        speeds = to_floats(load(filters, beam.SPEED))
        ahead, jumped = speeds * steps, lane(load(filters, beam.JUMP), best) != 0
        match = line_start if gap else _match(search, row)

        heading = lane(ahead, best), lane(ahead, best + 8)
        told = heights.tell_height(trail, pulses, search, latest, row, match, heading, surface_miss)
        after_echo = flags & AFTER_LAST != 0 and pulses.returns[before] & 15 > 1
        surprise = code_axis(trail, 0, row, 7 if gap else kind + 4 * after_echo, told)
        rise = np.float64(values[0, row] - values[0, before])
        surface_miss = rise - lane(told[0], heights.PLANE_LANE)

        expected = beam.advance(filters, to_doubles(steps), bounded(rise, 1e6))
        expected, leans = to_floats(within(expected, 1e16)), to_floats(load(filters, beam.LEAN))
        ratios = shared / (own + 1)
        course = _Course(
            expected, speeds, leans, ahead, ratios, best, jumped, match, line_start, older_start
        )
        surprises = abs(surprise), np.float32(0)
        for axis in range(1, 3):
            told = _tell_axis(trail, pulses, search, course, row, axis, surprises)
            surprises = (
                surprises[0],
                code_axis(trail, axis, row, 4 if gap else 5 if jumped else kind, told),
            )

        across = values[1, row] - values[1, before]
        moved = where(places() < 8, across, values[2, row] - values[2, before])
        misses = moved - expected
        one, two = low_halves(misses, misses), high_halves(misses, misses)
        trust = 16 / (one * one + two * two + 4)
        shared = shared * 0.98 + one * two * trust + 1e-9
        own = own * 0.98 + one * one * trust + 1e-9
        scores += (log2((magnitude(one) + 0.5) * (magnitude(two) + 0.5)) - scores) * 0.03 + 1e-9
        beam.observe(filters, to_doubles(steps), to_doubles(moved))
        if gap or abs(across) > 16 * (abs(heading[0]) + abs(rise) + 1):
            line_start, older_start = row, line_start
        best = first_set(scores == lowest(scores)) & 7
        heights.note_row(latest, row, pulses.returns[row], flags)
        z = (values[0, row] - values[0, 0]) * units[0]
        u = (values[1, row] - values[1, 0]) * units[1]
        add_point(search, row, flags & LAST != 0, z, u, (values[2, row] - values[2, 0]) * units[2])
        if has_ended(trail):
            return


@inlined
def _match(search: Search, row: int) -> int:
    """The earlier row that should be most like this: the one after the last row's neighbour."""
    if search.stride:
        return max(row - search.stride, 0)
    nearest = search.near[row - 1, 0]
    return min((nearest if nearest < row - 2 else search.lines[row - 1]) + 1, row - 1)


@inlined
def _tell_axis(
    trail: Trail,
    pulses: Pulses,
    search: Search,
    course: _Course,
    row: int,
    axis: int,
    surprises: tuple[np.float32, np.float32],
) -> tuple[Lanes, Lanes, Lanes]:
    """`surprises` are the size of the height's, and the first axis's once it is known."""
    values, misses, best, match = trail.values, trail.misses, course.best, course.match
    before, back, flags = row - 1, max(row - 2, 0), np.int64(pulses.flags[row])
    base, own, gap = values[axis, before], best + 8 * (axis - 1), flags >> PACE_SHIFT == GAP_PACE
    rise, expected = values[0, row] - values[0, before], course.expected
    speed, other_speed = lane(course.speeds, best), lane(course.speeds, best + 8)
    if axis == 1:
        # The mirror may have turned back, or a pulse may have found nothing.
        stray = np.float32(-2) * lane(course.ahead, best) if course.jumped else speed
        filtered, slide = expected, np.float32(0)
        follows = np.float32(rise), misses[0, row]
    else:
        first_misses = (values[1, row] - values[1, before]) - low_halves(expected, expected)
        filtered = high_halves(expected, expected) + first_misses * course.ratios
        slide = speed * other_speed / (speed * speed + np.float32(1))
        stray = lane(first_misses, best) * slide
        follows = misses[1, row], misses[1, row] * slide
    start, anchor, matched = best & 4, lane(filtered, best), values[axis, match]
    guesses = (
        0,
        anchor,
        lane(filtered, start + 3),
        values[axis, course.older_start] - base
        if gap
        else matched - values[axis, max(match - 1, 0)],
        base - values[axis, back],
        0,
        matched - base,
        lane(expected, own) + stray,
        lane(filtered, start),
        lane(filtered, start + 1),
        mean_or(trail, axis, row, lane(filtered, start + 2)),
        lane(filtered, best ^ 4),
        follows[0],
        follows[1],
        misses[axis, match],
        values[axis, back] - values[axis, max(row - 3, 0)] - anchor,
    )
    amounts = (
        lane(course.ahead, own),
        lane(course.speeds, own),
        rise * lane(course.leans, own),
        abs(rise),
        abs(misses[0, row]),
        abs(misses[axis - 1, row]),
        abs(misses[axis, before]),
        abs(misses[axis, back]),
        abs(misses[axis, match]),
        misses[3 - axis, before],
        anchor - lane(expected, own),
        abs(lane(course.speeds, own)),
        values[axis, course.line_start] - base - anchor,
        abs(misses[3 - axis, before]),
        abs(values[0, before] - values[0, back]),
        1 / trail.units[axis],
    )
    hints = (
        flags & CONTINUES,
        flags & LAST,
        flags & AFTER_LAST,
        3 * gap,
        3 * course.jumped,
        pulses.counted[row],
        8 * bounded(np.float64(pulses.elapsed[row] - pulses.counted[row]), 1.0),
        surprises[0],
        surprises[1],
        abs(surprises[1]),
        4 * slide,
        best & 3,
        (row - course.line_start) / (course.line_start - course.older_start + 1),
        (row - course.line_start) * 0.25,
        (row - match) * 0.25,
        search.distances[before, 0],
    )
    return floats(guesses), floats(amounts), floats(hints)
