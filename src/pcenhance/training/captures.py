"""Simulated ways of capturing a surface, from solid voxelisation to noisy depth cameras."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from pcenhance.grid import morton
from pcenhance.training import surfaces
from pcenhance.training.surfaces import Hits, Surface

Sweep = tuple[Hits, np.ndarray]
"""Points on the surface, and the (N, 3) positions at which they were measured."""


def _sampled(surface: Surface, rng: np.random.Generator) -> Iterator[Sweep]:
    """Random samples, dense enough to leave no holes."""
    hits = surfaces.scatter(surface, rng.uniform(4, 11), rng)
    yield hits, surfaces.positions_at(surface, hits)


def _rasterised(surface: Surface, rng: np.random.Generator) -> Iterator[Sweep]:
    """Rays along the three axes, as a graphics card voxelises; more rays give a thicker skin."""
    rays = rng.choice([1, 2, 2, 2, 3])
    for plane in ([0, 1], [1, 2], [2, 0]):
        hits, _ = surfaces.rasterise((surface.positions[:, :, plane] + 0.5) * rays - 0.5)
        yield hits, surfaces.positions_at(surface, hits)


def _depth_maps(
    surface: Surface, rng: np.random.Generator, pitch: float, cameras: int
) -> Iterator[Sweep]:
    """Cameras with `pitch` voxels between rays, each with its own distortion and noise."""
    distance = np.abs(surface.positions).max() * rng.uniform(2.5, 6)
    spread = rng.choice([0.3, 0.6, 2.0])
    ripple, grain = rng.uniform(0.03, 0.3), rng.choice([0, 0.15, 0.4]) * max(pitch, 1)
    step = rng.choice([0.01, 0.01, rng.uniform(1, 2.5)]) * max(pitch, 1)
    for _ in range(cameras):
        turn = Rotation.from_rotvec(rng.normal(size=3) * (spread / 2, spread, 0.03))
        axes = turn.as_matrix().astype(np.float32)
        seen = surface.positions @ axes
        hits, pixel = surfaces.rasterise(seen[:, :, :2] / (1 + seen[:, :, 2:] / distance) / pitch)
        xyz = surfaces.positions_at(surface, hits)
        depth = xyz @ axes[:, 2] + distance
        ray = pixel[:, 0] * 16384 + pixel[:, 1]
        order = np.argsort(ray * 16384.0 + depth)
        front = order[morton.run_starts(ray[order])]
        xyz, depth = xyz[front], depth[front]
        measured = depth + surfaces.waves(xyz, (4, 40), ripple, rng)[:, 0] + rng.normal(0, 0.7)
        measured = np.rint((measured + rng.normal(0, grain, len(front))) / step) * step
        eye = -distance * axes[:, 2]
        yield hits.take(front), eye + (xyz - eye) * (measured / depth)[:, None]


def _fused(surface: Surface, rng: np.random.Generator) -> Iterator[Sweep]:
    """A few depth cameras whose rays are finer than the voxels."""
    return _depth_maps(surface, rng, rng.uniform(0.45, 0.9), int(rng.integers(1, 5)))


def _frame(surface: Surface, rng: np.random.Generator) -> Iterator[Sweep]:
    """One or two depth cameras whose rays are further apart than the voxels."""
    return _depth_maps(surface, rng, rng.uniform(1.1, 2.6), int(rng.integers(1, 3)))


def _thinned(surface: Surface, rng: np.random.Generator) -> Iterator[Sweep]:
    """Scattered points, evenly spaced like a mesh's vertices or not, in patches of any density."""
    spacing = rng.uniform(1.1, 3.2)
    even = rng.random() < 0.7
    hits = surfaces.scatter(surface, (5 if even else 0.8) / spacing**2, rng)
    xyz = surfaces.positions_at(surface, hits)
    field = surfaces.waves(xyz, (60, 300), 1.0, rng)[:, 0]
    kept = rng.random(len(xyz)) < np.exp(rng.uniform(0, 1) * (field / field.std() - 1))
    rows = np.flatnonzero(kept)
    if even:  # the sample nearest the middle of each cell of a turned lattice
        lattice = xyz[rows] @ Rotation.random(rng=rng).as_matrix() / (spacing * 1.25)
        off_centre = ((lattice % 1 - 0.5) ** 2).sum(axis=1)
        cells = morton.to_keys(np.floor(lattice - np.floor(lattice.min(axis=0))))
        order = np.argsort(cells + off_centre)
        best = order[morton.run_starts(cells[order])]
        rows = rows[best[off_centre[best] < 0.36]]
    noise = rng.choice([0, 0, 0.1, 0.3]) * spacing
    yield hits.take(rows), xyz[rows] + rng.normal(0, noise, (len(rows), 3))


CAPTURES: dict[str, Callable[[Surface, np.random.Generator], Iterator[Sweep]]] = {
    "sampled": _sampled,
    "rasterised": _rasterised,
    "fused": _fused,
    "frame": _frame,
    "thinned": _thinned,
}


def capture(
    surface: Surface, style: str, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None]:
    """Integer positions, with repeats, and their colours as floats if the surface has any."""
    posed = surfaces.pose(surface, np.exp(rng.uniform(np.log(1.2e5), np.log(6e5))), rng)
    sweeps = list(CAPTURES[style](posed, rng))
    xyz = np.floor(np.concatenate([xyz for _, xyz in sweeps]) + 0.5).astype(np.int64)
    if surface.texture is None:
        return xyz, None
    light = rng.normal(size=3) * rng.uniform(0, 0.15)
    exposure = rng.uniform(0.7, 1.2, 1) * rng.uniform(0.93, 1.07, 3)
    rgb = np.concatenate([surfaces.colours_at(posed, hits, light) for hits, _ in sweeps])
    return xyz, rgb * exposure.astype(np.float32)
