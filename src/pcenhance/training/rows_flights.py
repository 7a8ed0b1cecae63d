"""Simulated airborne scanners, for the kinds of scan pattern that measured files leave out."""

from collections.abc import Mapping

import numpy as np
from scipy.ndimage import gaussian_filter1d


def flown(columns: Mapping[str, np.ndarray], rng: np.random.Generator) -> dict[str, np.ndarray]:
    """A real file's returns and heights, at the times and places that another scanner gives."""

    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    number = columns["return_number"].astype(np.int64)
    pulse = np.cumsum(np.diff(number, prepend=99) <= 0) - 1
    rate, per_line = between(2e4, 4e5), between(150, 1500)
    reach = np.radians(rng.uniform(8, 30))
    altitude = between(0.25, 2.0) * per_line / (2 * np.tan(reach))  # metres
    pattern = rng.choice(["zigzag", "sine", "parallel", "circle"], p=[0.45, 0.25, 0.2, 0.1])

    # A file holds the pulses that hit its tile, less those that found nothing.
    share, lost = (
        min(between(0.12, 2.0), 1.0),
        rng.choice([0, 0.002, 0.02, 0.3], p=[0.4, 0.3, 0.2, 0.1]),
    )
    fired = np.arange(int(3 * (pulse[-1] + 4 * per_line) / share))
    across, along = _mirror(pattern, fired / per_line)
    edge = rng.uniform(-1, 1 - 2 * share + 1e-9)
    kept = (across >= edge) & (across <= edge + 2 * share) & (rng.random(len(fired)) >= lost)
    fired = fired[kept][: pulse[-1] + 1]
    pulse = pulse[pulse < len(fired)]

    def wobble(size: float, pulses: float) -> np.ndarray:
        noise = gaussian_filter1d(rng.normal(size=len(fired)), pulses)
        return size * noise / noise.std()

    tick = between(1e-6, 1e-4)  # the angle encoder's step, in radians
    roll = across[kept][: len(fired)] * reach + wobble(between(1e-6, 5e-5), between(0.3, 8))
    roll = np.rint(roll / tick) * tick + wobble(between(1e-4, 3e-3), 600)
    pitch = along[kept][: len(fired)] * reach + wobble(between(1e-4, 2e-3), 600)
    pitch += rng.normal(0, 0.05) + wobble(between(1e-7, 1e-5), 0.3)

    z = columns["z"][: len(pulse)].astype(np.float64)
    z = (z - np.median(z)) * between(2, 35) / (np.ptp(np.percentile(z, [2, 98])) + 1)
    z = z.clip(-altitude / 3, altitude / 3)
    seconds, heading = fired / rate, rng.uniform(0, 2 * np.pi)
    u = (altitude - z) * np.tan(roll)[pulse]
    v = (altitude - z) * np.tan(pitch)[pulse] + 60 * seconds[pulse]
    step = rng.choice([0.01, 0.001, between(2e-4, 0.1)], p=[0.55, 0.1, 0.35])
    clock = rng.choice([1e-6, 1e-7, 1e-9], p=[0.5, 0.2, 0.3])
    seconds = np.rint((seconds + wobble(between(1e-9, 2e-7), 0.3)) / clock) * clock
    turned = u * np.cos(heading) - v * np.sin(heading), u * np.sin(heading) + v * np.cos(heading), z
    found = {name: np.rint(axis / step + 1e6) for name, axis in zip("xyz", turned, strict=True)}
    for name in columns.keys() & {"return_number", "number_of_returns"}:
        found[name] = columns[name][: len(pulse)]
    if rng.random() < 0.9:
        found["gps_time"] = 3e5 + seconds[pulse]
    return dict(sorted(found.items(), reverse=True))


def _mirror(pattern: str, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The beam's angles across and along the flight, from -1 to 1, after so many scan lines."""
    level, sine = np.zeros(len(lines)), np.sin(np.pi * lines)
    if pattern == "zigzag":
        return np.arcsin(0.995 * sine) / np.arcsin(0.995), level
    if pattern == "parallel":
        return 2 * (lines % 1) - 1, level
    return sine, np.cos(np.pi * lines) if pattern == "circle" else level
