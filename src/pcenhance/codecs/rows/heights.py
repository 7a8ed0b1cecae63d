"""Guessing a survey point's height, before its other axes are known."""

import numpy as np

from pcenhance.codecs.rows.curves import bounded, within
from pcenhance.codecs.rows.lanes import (
    WIDTH,
    Lanes,
    first_set,
    floats,
    highest,
    lane,
    lowest,
    magnitude,
    total,
    where,
)
from pcenhance.codecs.rows.neighbours import FAR, Search, window
from pcenhance.codecs.rows.pulses import AFTER_LAST, CONTINUES, GAP_PACE, LAST, PACE_SHIFT, Pulses
from pcenhance.codecs.rows.trail import Trail, mean_or
from pcenhance.jit import helper, inlined

PLANE_LANE = 4
_BY_KIND = 256
LATEST_SIZE = _BY_KIND + 3
"""The latest row with each pair of return numbers; then not last, continuing, and last."""


@helper
def note_row(latest: np.ndarray, row: int, returns: int, flags: int) -> None:
    latest[returns] = latest[_BY_KIND + (flags & LAST)] = row
    if flags & CONTINUES:
        latest[_BY_KIND + CONTINUES] = row


@inlined
def tell_height(
    trail: Trail,
    pulses: Pulses,
    search: Search,
    latest: np.ndarray,
    row: int,
    match: int,
    ahead: tuple[float, float],
    surface_miss: float,
) -> tuple[Lanes, Lanes, Lanes]:
    """Guesses from the rows before, and from the points about where the beam is heading."""
    heights, misses, before = trail.values[0], trail.misses[0], row - 1
    base, flags, returns = heights[before], pulses.flags[row], pulses.returns[row]
    cell, z = 1 / trail.units[0], np.float64(search.points[0, WIDTH + before])
    u = bounded(search.points[1, WIDTH + before] + ahead[0] * trail.units[1], FAR)
    v = bounded(search.points[2, WIDTH + before] + ahead[1] * trail.units[2], FAR)
    dz, du, dv, rows = window(search, 1 if flags & LAST else 0, z, u, v)
    flat = du * du + dv * dv
    close = flat < 16
    dz, du, dv = where(close, dz, 0), where(close, du, 0), where(close, dv, 0)
    old = where(rows < row - 3, flat, 1e30)
    distance = lowest(old)
    nearest = np.int64(lane(rows, first_set(old == distance))) if distance < 16 else before
    alike = latest[_BY_KIND + (flags & LAST)]

    weights = where(close, 1 / (flat * flat + 0.1), 1e-6)
    weights /= total(weights)
    mean = total(weights * dz)
    roughness = total(weights * magnitude(dz - mean))
    apart = within(dz - (search.points[0, WIDTH + alike] - z), 1e3)
    plane, unevenness = _plane(weights / (apart * apart * 4 + 1), within(dz, 1e4), du, dv)

    echo = latest[_BY_KIND + CONTINUES]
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
            heights[match] - base,
            mean * cell,
            highest(dz) * cell,
            heights[back] - base,
            heights[max(row - 3, 0)] - base,
            mean_or(trail, 0, row, heights[max(row - 4, 0)] - base),
            heights[latest[returns]] - base,
            surface_miss,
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
            3 * (flags >> PACE_SHIFT == GAP_PACE),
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
    return guesses, amounts, hints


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
