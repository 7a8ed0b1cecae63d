"""Simulated sweeps of a spinning LiDAR over a made-up street."""

import numpy as np
from scipy.spatial.transform import Rotation

from pcenhance.training.surfaces import waves

_REACH = 80.0  # metres
# Each kind of box: how many, its half sizes, its distance from the road's axis, its porosity.
_THINGS = (
    (10, (9.0, 4.0, 5.0), (11, 30), 0.0),  # buildings
    (14, (2.1, 0.9, 0.8), (2.5, 8), 0.0),  # cars
    (10, (0.15, 0.15, 3.0), (4, 12), 0.0),  # poles and trunks
    (4, (14.0, 0.1, 0.6), (4, 12), 0.0),  # fences
    (20, (2.0, 2.0, 1.8), (6, 30), 0.7),  # bushes
)


def sweep(rng: np.random.Generator) -> np.ndarray:
    """Integer positions, on a grid of one to a few centimetres."""
    beams, shots = rng.choice([32, 64, 64]), rng.integers(1200, 2100)
    elevation = np.radians(np.linspace(-25, 3, beams) + rng.normal(0, 0.05, beams))[:, None]
    azimuth = (np.arange(shots) + rng.random((beams, 1))) * 2 * np.pi / shots
    flat, up = np.cos(elevation), np.sin(elevation) + 0 * azimuth
    rays = np.stack([flat * np.cos(azimuth), flat * np.sin(azimuth), up], axis=2).reshape(-1, 3)
    height = rng.uniform(1.5, 2.2)
    ranges = np.where(rays[:, 2] < 0, -height / rays[:, 2], np.inf)
    for most, size, offset, porosity in _THINGS:
        for _ in range(rng.integers(most // 3, most + 1)):
            half = size * rng.uniform(0.6, 1.4, 3)
            side = rng.choice([-1, 1]) * (rng.uniform(*offset) + half[1] / 2)
            centre = np.array([rng.normal(0, 22), side, half[2] - height])
            hit = _box_ranges(rays, centre, half, rng.normal(0, 0.15))
            ranges = np.minimum(ranges, hit + rng.exponential(porosity, len(rays)))
    seen = (ranges < _REACH) & (rng.random(len(rays)) > rng.uniform(0, 0.1))
    noise = rng.normal(0, rng.uniform(0.003, 0.02), seen.sum())
    xyz = rays[seen] * (ranges[seen] + noise)[:, None]
    xyz += rays[seen] * waves(xyz, (0.5, 20), rng.uniform(0.01, 0.08), rng)[:, :1]
    tilt = Rotation.from_euler("zxy", [rng.uniform(0, 7), *rng.normal(0, 0.015, 2)]).as_matrix()
    return np.rint(xyz @ tilt / np.exp(rng.uniform(np.log(0.008), np.log(0.05)))).astype(np.int64)


def _box_ranges(rays: np.ndarray, centre: np.ndarray, half: np.ndarray, yaw: float) -> np.ndarray:
    turn = Rotation.from_euler("z", yaw).as_matrix()
    inverse = 1 / (rays @ turn).T
    middle, reach = (centre @ turn)[:, None] * inverse, half[:, None] * np.abs(inverse)
    enter, leave = (middle - reach).max(axis=0), (middle + reach).min(axis=0)
    return np.where((enter > 0) & (enter < leave), enter, np.inf)
