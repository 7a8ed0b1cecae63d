"""Coding positions row by row: the height, then the axis across the flight, then that along it."""

from typing import NamedTuple

import numpy as np

from pcenhance.codecs.rows import beam
from pcenhance.codecs.rows.curves import bounded, log2, within
from pcenhance.codecs.rows.lanes import (
    WIDTH,
    Lanes,
    constant,
    first_set,
    floats,
    high_halves,
    highest,
    lane,
    load,
    low_halves,
    lowest,
    magnitude,
    places,
    to_doubles,
    to_floats,
    total,
    where,
)
from pcenhance.codecs.rows.neighbours import FAR, Search, add_point, skip_point, window
from pcenhance.codecs.rows.numbers import Learners, code_number
from pcenhance.codecs.rows.pulses import AFTER_LAST, CONTINUES, GAP, LAST, PACE_SHIFT, Pulses
from pcenhance.jit import helper, kernel
from pcenhance.nn.range_coder import has_failed

_by_count = constant([0, 0, 0, 0, 1, 1, 1, 1] * 2)


class Trail(NamedTuple):
    """What is known of the rows so far. Axis 0 is the height."""

    values: np.ndarray  # (3, rows) int64
    misses: np.ndarray  # (3, rows) float32
    latest: np.ndarray
    """(256 + 4,) int64: the last row with each pair of return numbers, then with each state."""
    filters: np.ndarray  # see `beam`


def new_trail(count: int, first: list[int]) -> Trail:
    values = np.zeros((3, count), np.int64)
    values[:, 0] = first
    misses, latest = np.zeros((3, count), np.float32), np.zeros(256 + 4, np.int64)
    return Trail(values, misses, latest, np.zeros(beam.SIZE))


@kernel
def code_positions(
    coder: tuple[np.ndarray, np.ndarray, np.ndarray],
    learners: Learners,
    source: np.ndarray,
    present: np.ndarray,
    pulses: Pulses,
    search: Search,
    cell: float,
    trail: Trail,
) -> None:
    """Fill the trail and the search from row 1 on. Only an encoder reads `source`."""
    _code_positions(coder, learners, source, present, pulses, search, cell, trail)


@helper
def _code_positions(
    coders: tuple[np.ndarray, np.ndarray, np.ndarray],
    learners: Learners,
    source: np.ndarray,
    present: np.ndarray,
    pulses: Pulses,
    search: Search,
    cell: float,
    trail: Trail,
) -> None:
    values, filters, per_cell = trail.values, trail.filters, 1 / cell
    beam.restart(filters)
    scores = shared = own = places() * 0  # of each filter: log misses, and their regression
    best, line_start, older_start, surface_miss = 0, 0, 0, 0.0
    for row in range(1, values.shape[1]):
        before = row - 1
        if not present[row]:
            for axis in range(3):
                values[axis, row] = values[axis, before]
            skip_point(search, row)
            continue
        flags = np.int64(pulses.flags[row])
        gap, kind = flags >> PACE_SHIFT == 6, flags & (CONTINUES | LAST)
        steps = to_doubles(where(_by_count() > 0, pulses.counted[row], pulses.elapsed[row]))
        if gap:
            steps = where(magnitude(steps) > GAP, 0, steps)
        speeds = to_floats(load(filters, beam.SPEED))
        ahead = speeds * to_floats(steps)
        match = _match(search, row)
        jumped = lane(load(filters, beam.JUMP), best) != 0

        guesses, amounts, hints, surface = _height(
            pulses, search, cell, trail, row, match, lane(ahead, best), lane(ahead, best + 8)
        )
        guesses = where(places() == 14, surface_miss, guesses)
        guesses = where(
            places() == 7, values[0, line_start if gap else match] - values[0, before], guesses
        )
        state = (
            1
            if gap
            else kind + (4 if flags & AFTER_LAST and pulses.returns[before] & 15 > 1 else 0)
        )
        values[0, row], trail.misses[0, row], surprise = code_number(
            coders[0],
            learners,
            0,
            row,
            state,
            values[0, before],
            guesses,
            amounts,
            hints,
            source[0, row],
        )
        rise = np.float64(values[0, row] - values[0, before])
        surface_miss = rise - surface

        expected = to_floats(within(beam.advance(filters, steps, bounded(rise, 1e6)), 1e16))
        rays = _rays(values, row, match), _rays(values, row, before)
        state = 4 if gap else 5 if jumped else kind
        across = earlier_surprise = np.float32(0)
        for axis in range(1, 3):
            line, base = values[axis], values[axis, before]
            speed, other_speed = lane(speeds, best), lane(speeds, best + 8)
            if axis == 1:
                filtered, slide = expected, np.float32(0)
                stray = lane(expected, best) + (-2 * lane(ahead, best) if jumped else speed)
                known = 0
            else:
                first_misses = across - low_halves(expected, expected)
                filtered = high_halves(expected, expected) + first_misses * shared / (own + 1)
                slide = speed * other_speed / (speed * speed + np.float32(1))
                stray = lane(expected, best + 8) + lane(first_misses, best) * slide
                known = 1
            start, anchor = best & 4, lane(filtered, best)
            matched = line[match] - line[max(match - 1, 0)]
            guesses = floats(
                (
                    0,
                    anchor,
                    lane(filtered, start + 3),
                    line[older_start] - base if gap else matched,
                    _on_ray(values, row, rays[0], axis) - base,
                    _on_ray(values, row, rays[1], axis) - base if search.stride else 0.0,
                    line[line_start if gap or not search.stride else match] - base,
                    stray,
                    lane(filtered, start),
                    lane(filtered, start + 1),
                    lane(filtered, start + 2),
                    lane(filtered, best ^ 4),
                    rise if axis == 1 else trail.misses[1, row],
                    trail.misses[0, row] if axis == 1 else trail.misses[1, row] * slide,
                    trail.misses[axis, match],
                    line[max(row - 2, 0)] - base,
                )
            )
            amounts = floats(
                (
                    lane(ahead, best + 8 * known),
                    lane(speeds, best + 8 * known),
                    rise * lane(load(filters, beam.LEAN), best + 8 * known),
                    abs(rise),
                    abs(trail.misses[0, row]),
                    abs(trail.misses[known, row]),
                    abs(trail.misses[axis, before]),
                    abs(trail.misses[axis, max(row - 2, 0)]),
                    abs(trail.misses[axis, match]),
                    trail.misses[3 - axis, before],
                    anchor - lane(expected, best + 8 * known),
                    abs(lane(speeds, best + 8 * known)),
                    line[match] - base - anchor,
                    _on_ray(values, row, rays[1], axis) - base - anchor,
                    abs(values[0, before] - values[0, max(row - 2, 0)]),
                    cell,
                )
            )
            hints = floats(
                (
                    flags & CONTINUES,
                    flags & LAST,
                    flags & AFTER_LAST,
                    3 * gap,
                    3 * jumped,
                    pulses.counted[row],
                    8 * bounded(np.float64(pulses.elapsed[row] - pulses.counted[row]), 1.0),
                    abs(surprise),
                    earlier_surprise,
                    abs(earlier_surprise),
                    4 * slide,
                    best & 3,
                    (row - line_start) / (line_start - older_start + 1),
                    (row - line_start) * 0.25,
                    (row - match) * 0.25,
                    search.distances[before, 0],
                )
            )
            line[row], trail.misses[axis, row], earlier_surprise = code_number(
                coders[axis],
                learners,
                axis,
                row,
                state,
                base,
                guesses,
                amounts,
                hints,
                source[axis, row],
            )
            if axis == 1:
                across = np.float32(line[row] - base)

        moved = where(places() < 8, across, values[2, row] - values[2, before])
        misses = moved - expected
        one, two = low_halves(misses, misses), high_halves(misses, misses)
        trust = 1 / (one * one + two * two + 4)
        shared = shared * 0.98 + one * two * trust * 16 + 1e-9
        own = own * 0.98 + one * one * trust * 16 + 1e-9
        scores += (log2(magnitude(one) + 0.5) + log2(magnitude(two) + 0.5) - scores) * 0.03 + 1e-9
        beam.observe(filters, steps, to_doubles(moved))
        far = abs(across) > 16 * (abs(lane(ahead, best)) + abs(rise) + 1)
        if gap or far:
            line_start, older_start = row, line_start
        best = first_set(scores == lowest(scores)) & 7
        trail.latest[pulses.returns[row]] = trail.latest[256 + (kind & LAST)] = row
        if kind & CONTINUES:
            trail.latest[256 + CONTINUES] = row
        add_point(
            search,
            row,
            flags & LAST != 0,
            (values[0, row] - values[0, 0]) * per_cell,
            (values[1, row] - values[1, 0]) * per_cell,
            (values[2, row] - values[2, 0]) * per_cell,
        )
        if has_failed(coders[0]) or has_failed(coders[1]) or has_failed(coders[2]):
            return


@helper
def _match(search: Search, row: int) -> int:
    """The earlier row that should be most like this: the one after the last row's neighbour."""
    if search.stride:
        return max(row - search.stride, 0)
    nearest = search.near[row - 1, 0]
    return min((nearest if nearest < row - 2 else search.lines[row - 1]) + 1, row - 1)


@helper
def _rays(values: np.ndarray, row: int, like: int) -> tuple[float, float, float]:
    """Row `like`, turned about the z axis as a spinning scanner at the origin has turned since."""
    old = max(like - 1, 0)
    u, v = np.float64(values[1, row - 1]), np.float64(values[2, row - 1])
    old_u, old_v = np.float64(values[1, old]), np.float64(values[2, old])
    cosine, sine = u * old_u + v * old_v, v * old_u - u * old_v
    turn = bounded(sine / cosine, 0.05) if cosine > 0 else 0.0
    u, v = np.float64(values[1, like]), np.float64(values[2, like])
    return np.float64(values[0, like]), u - turn * v, v + turn * u


@helper
def _on_ray(values: np.ndarray, row: int, ray: tuple[float, float, float], axis: int) -> float:
    """Where a ray from the origin has this axis, given the row's earlier axes."""
    z, u, v = ray
    along, length = z * values[0, row], z * z
    if axis == 2:
        along, length = along + u * values[1, row], length + u * u
    return (u if axis == 1 else v) * (along / length if length > 0 else 1.0)


@helper
def _height(
    pulses: Pulses,
    search: Search,
    cell: float,
    trail: Trail,
    row: int,
    match: int,
    ahead_u: float,
    ahead_v: float,
) -> tuple[Lanes, Lanes, Lanes, float]:
    """Guesses from the rows before, and from the points about where the beam is heading."""
    heights, misses, before = trail.values[0], trail.misses[0], row - 1
    base, flags, returns = heights[before], pulses.flags[row], pulses.returns[row]
    z = np.float64(search.points[0, WIDTH + before])
    u = bounded(search.points[1, WIDTH + before] + ahead_u / cell, FAR)
    v = bounded(search.points[2, WIDTH + before] + ahead_v / cell, FAR)
    dz, du, dv, rows = window(search, np.int64(flags & LAST != 0), z, u, v)
    flat = du * du + dv * dv
    close = flat < 16
    dz, du, dv = where(close, dz, 0), where(close, du, 0), where(close, dv, 0)
    old = where(rows < row - 3, flat, 1e30)
    distance = lowest(old)
    nearest = np.int64(lane(rows, first_set(old == distance))) if distance < 16 else before
    alike = trail.latest[256 + (flags & LAST)]

    weights = where(close, 1 / (flat * flat + 0.1), 1e-6)
    weights /= total(weights)
    mean = total(weights * dz)
    roughness = total(weights * magnitude(dz - mean))
    apart = within(dz - (search.points[0, WIDTH + alike] - z), 1e3)
    plane, unevenness = _plane(weights / (apart * apart * 4 + 1), within(dz, 1e4), du, dv)

    echo = trail.latest[256 + CONTINUES]
    back = max(row - 2, 0)
    guesses = floats(
        (
            0,
            0,
            heights[alike] - base,
            heights[nearest] - base,
            plane * cell,
            lowest(dz) * cell,
            heights[match] - heights[max(match - 1, 0)],
            0,
            mean * cell,
            highest(dz) * cell,
            heights[back] - base,
            heights[max(row - 3, 0)] - base,
            heights[max(row - 4, 0)] - base,
            heights[trail.latest[returns]] - base,
            0,
            heights[min(match + 1, before)] - heights[match],
        )
    )
    amounts = floats(
        (
            roughness * cell,
            unevenness * cell,
            misses[nearest],
            misses[match],
            abs(misses[nearest]),
            abs(misses[match]),
            abs(misses[min(match + 1, before)]),
            abs(misses[before]),
            abs(misses[back]),
            abs(misses[alike]),
            heights[echo] - heights[max(echo - 1, 0)],
            search.heights[before] * cell,
            search.heights[nearest] * cell,
            heights[min(nearest + 1, before)] - heights[nearest],
            heights[max(nearest - 1, 0)] - heights[nearest],
            cell,
        )
    )
    hints = floats(
        (
            flags & CONTINUES,
            flags & LAST,
            flags & AFTER_LAST,
            3 * (flags >> PACE_SHIFT == 6),
            pulses.counted[row],
            returns & 15,
            returns >> 4,
            pulses.returns[before] >> 4,
            pulses.returns[row + 1] >> 4,
            pulses.returns[nearest] >> 4,
            pulses.returns[alike] >> 4,
            4 * min(distance, np.float32(16)),
            row - alike,
            (row - match) * 0.25,
            4 * search.distances[before, 0],
            total(where(close, 0.25, 0)),
        )
    )
    return guesses, amounts, hints, np.float64(plane * cell)


@helper
def _plane(weights: Lanes, z: Lanes, u: Lanes, v: Lanes) -> tuple[float, float]:
    """The height at the origin of the plane that fits best, and the points' mean miss of it."""
    weights /= total(weights)
    mean_z, mean_u, mean_v = total(weights * z), total(weights * u), total(weights * v)
    z, u, v = z - mean_z, u - mean_u, v - mean_v
    by_u, by_v = weights * u, weights * v
    uu, vv, uv = total(by_u * u) + 0.01, total(by_v * v) + 0.01, np.float64(total(by_u * v))
    uz, vz, inverse = total(by_u * z), total(by_v * z), 1 / (uu * vv - uv * uv)
    slope_u, slope_v = (uz * vv - vz * uv) * inverse, (vz * uu - uz * uv) * inverse
    miss = total(weights * magnitude(z - u * slope_u - v * slope_v))
    return mean_z - mean_u * slope_u - mean_v * slope_v, np.float64(miss)
