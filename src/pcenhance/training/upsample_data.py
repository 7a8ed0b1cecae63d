"""Dense clouds for the upsampler to learn from, and the sparse ones that thinning makes of them."""

import heapq
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from pykdtree.kdtree import KDTree

from pcenhance import io
from pcenhance.errors import InputError
from pcenhance.jit import kernel
from pcenhance.metrics.matching import PointSet
from pcenhance.metrics.shape import in_unit_ball
from pcenhance.training import surfaces
from pcenhance.training.corpus import MESH_SUFFIXES
from pcenhance.upsampling.patches import fitted
from pcenhance.upsampling.spacing import HEXAGONAL

DENSE_POINTS = 40_000
FEWEST_POINTS = 1024
CELL_SAMPLES = 12
_MOST_PIECES = 16  # of one large cloud
_PLANE = 7  # points that a dense cloud's normals and areas are estimated from
_STYLE_SHARES = {
    "even": 0.5,
    "random": 0.33,
    "noisy": 0.06,
    "rings": 0.05,
    "voxels": 0.03,
    "terraces": 0.03,
}
_RING_NAMES = ("ring", "channel", "laser")


@dataclass(frozen=True, eq=False)
class Dense:
    """A cloud in the unit ball. Its normals and areas are estimated from its points alone."""

    xyz: np.ndarray
    normals: np.ndarray
    areas: np.ndarray
    rings: np.ndarray | None = None
    """(N,) in a sweep that numbers them, each point's ring."""

    @classmethod
    def of(cls, xyz: np.ndarray, rings: np.ndarray | None = None) -> "Dense":
        points = PointSet(in_unit_ball(xyz))
        squares, neighbours = points.nearest(points.xyz, _PLANE)
        areas = squares.mean(axis=1) * (2 * np.pi / _PLANE)
        normals = fitted(points.xyz, neighbours.astype(np.int32))[1][:, 2].copy()
        return cls(points.xyz, normals, areas, None if rings is None else rings[points.rows])

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.xyz)

    def closest(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The closest place on a small disc round the nearest point, and that disc's normal."""
        rows = self.tree.query(xyz)[1]
        normals, along = self.normals[rows], xyz - self.xyz[rows]
        along -= normals * (along * normals).sum(axis=1, keepdims=True)
        radius = 0.8 * np.sqrt(self.areas[rows])
        along *= (radius / np.maximum(np.linalg.norm(along, axis=1), radius))[:, None]
        return self.xyz[rows] + along, normals


@dataclass(frozen=True, eq=False)
class Sparse:
    """A thinned cloud. A point's cell is the part of the dense cloud that is nearest to it."""

    xyz: np.ndarray
    areas: np.ndarray
    """(N,) of the cells, 0 for a stray point."""
    cells: np.ndarray
    """(N, CELL_SAMPLES) rows of the dense cloud, spread over each cell."""


def load_dense(path: Path, rng: np.random.Generator) -> list[Dense]:
    """Samples of a mesh, as it is and distorted, or pieces of a cloud."""
    surface = surfaces.load_surface(path) if path.suffix.lower() in MESH_SUFFIXES else None
    if surface is not None:
        return [Dense.of(sample(surface, DENSE_POINTS, rng, 2)), _distorted(surface, rng)]
    cloud = io.read(path)
    points = PointSet(cloud.xyz)
    if len(points) < FEWEST_POINTS:
        raise InputError(f"{path} has too few points to train on: {FEWEST_POINTS:,} are needed")
    pieces = min(-(-len(points) // DENSE_POINTS), _MOST_PIECES)
    rings = next((cloud.properties[name] for name in _RING_NAMES if name in cloud.properties), None)
    balls = (points.rows[ball(points.xyz, DENSE_POINTS, rng)] for _ in range(pieces))
    return [Dense.of(cloud.xyz[rows], None if rings is None else rings[rows]) for rows in balls]


def scan_lines(rng: np.random.Generator) -> Dense:
    """Lone wavy lines, as wires and far LiDAR rings are, which must not grow into ribbons."""
    lines = 8
    angle = rng.uniform(0, rng.uniform(0.5, 3), DENSE_POINTS)
    radius = 1 + rng.integers(lines, size=DENSE_POINTS) * rng.uniform(0.2, 0.5)
    xyz = np.stack([np.cos(angle), np.sin(angle), 0 * angle], axis=1) * radius[:, None]
    step = 16 * lines * (radius * angle.max())[:, None] / DENSE_POINTS  # once thinned
    noise = rng.normal(size=xyz.shape) * rng.uniform(0.1, 1, 3) * step
    bends = surfaces.waves(xyz, (0.05, 3), rng.uniform(0, 0.1), rng)
    return Dense.of(xyz + bends + noise * np.exp(rng.uniform(np.log(0.01), np.log(0.7))))


def sample(
    surface: surfaces.Surface, count: int, rng: np.random.Generator, surplus: int = 5
) -> np.ndarray:
    """A Poisson-disk sample, from `surplus` times as many random points. 1 leaves it random."""
    area = float(surface.areas.sum())
    if not 0 < area < np.inf:
        raise InputError("a mesh has no area")
    hits = surfaces.scatter(surface, (1.1 * surplus * count + 100) / area, rng)
    hits = hits.take(np.sort(rng.permutation(len(hits.triangles))[: surplus * count]))
    return eliminate(surfaces.positions_at(surface, hits).astype(np.float64), count, area)


def ball(xyz: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The rows of the `count` points nearest to a random one, nearest first."""
    return np.argsort(((xyz - xyz[rng.integers(len(xyz))]) ** 2).sum(axis=1))[:count]


def thin(dense: Dense, rng: np.random.Generator) -> Sparse:
    """A sparse cloud of a random density, spread as by one of several kinds of source."""
    count = max(int(len(dense.xyz) / np.exp(rng.uniform(np.log(11), np.log(32)))), 256)
    style = rng.choice(list(_STYLE_SHARES), p=list(_STYLE_SHARES.values()))
    area = float(dense.areas.sum())
    spacing = np.sqrt(area / count)
    xyz = dense.xyz[order := rng.permutation(len(dense.xyz))]
    if dense.rings is not None:
        period = rng.integers(2, 5)
        kept = xyz[dense.rings[order] % period == rng.integers(period)]
        xyz = kept if len(kept) >= FEWEST_POINTS else xyz
        style, xyz = "sweep", xyz[: int(len(xyz) * rng.uniform(0.3, 1))]
    elif style == "rings":
        gap = spacing * rng.uniform(1.5, 3.5)
        xyz = xyz[np.argsort(np.linalg.norm(xyz - rng.normal(0, 2, 3), axis=1) % gap)]
        xyz = eliminate(xyz[: 2 * count], count, area / 3)
    elif style == "voxels":
        voxels = np.unique(np.rint(xyz / spacing), axis=0) * spacing
        xyz = voxels if len(voxels) >= 256 else xyz[:count]
    else:
        surplus = {"even": 5, "random": 1, "noisy": int(rng.integers(1, 4)), "terraces": 5}[style]
        xyz = eliminate(xyz[: surplus * count], count, area)
    if style == "noisy" or (style == "rings" and rng.random() < 0.5):
        usual = rng.uniform(0.03, 0.25 if style == "noisy" else 0.1)
        noise = np.where(rng.random((count, 1)) < 0.01, 3, usual)
        xyz = xyz + rng.normal(size=xyz.shape) * noise * spacing
    if style == "terraces":
        depth = rng.normal(size=3)
        depth *= spacing * rng.uniform(0.5, 1.8) / np.linalg.norm(depth)
        levels = xyz @ depth / (depth @ depth)
        xyz = xyz + (np.rint(levels) - levels)[:, None] * depth
    owners = KDTree(xyz).query(dense.xyz)[1].astype(np.int64)
    sizes = np.bincount(owners, minlength=len(xyz))
    places = (np.arange(CELL_SAMPLES) + rng.random((len(xyz), 1))) / CELL_SAMPLES * sizes[:, None]
    places += (np.cumsum(sizes) - sizes)[:, None]
    cells = np.argsort(owners, kind="stable").take(places.astype(np.int64), mode="clip")
    return Sparse(xyz, np.bincount(owners, dense.areas, len(xyz)), cells.astype(np.int32))


def eliminate(xyz: np.ndarray, count: int, area: float) -> np.ndarray:
    """Weighted sample elimination (Yuksel, 2015): drop the most crowded until `count` are left."""
    if len(xyz) <= count:
        return xyz
    reach = HEXAGONAL * np.sqrt(area / count)
    distances, neighbours = KDTree(xyz).query(xyz, k=6 * -(-len(xyz) // count))
    least = reach * 0.5 * (1 - (count / len(xyz)) ** 1.5)
    weights = (1 - distances.clip(least, reach) / reach) ** 8
    return xyz[_survivors(neighbours, weights, count)]


@kernel
def _survivors(neighbours: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    kept = np.ones(len(weights), np.bool_)
    heap = [(-weights[row].sum(), row) for row in range(len(weights))]
    heapq.heapify(heap)
    while len(heap) > count:
        stale, row = heapq.heappop(heap)
        crowding = 0.0
        for rank in range(weights.shape[1]):
            crowding += weights[row, rank] * kept[neighbours[row, rank]]
        # Crowding only falls, so an entry that is up to date at the top is the true maximum.
        if crowding < -stale - 1e-12:
            heapq.heappush(heap, (-crowding, row))
        else:
            kept[row] = False
    return kept


def _distorted(surface: surfaces.Surface, rng: np.random.Generator) -> Dense:
    """Stretched and sheared, and often cut open as a scan is."""
    corners = surface.corners.copy()
    corners[:, :, :3] = surface.positions @ (np.eye(3) + rng.normal(0, 0.2, (3, 3)))
    xyz = sample(surfaces.Surface(corners, None), DENSE_POINTS, rng, 2)
    if rng.random() < 0.4:
        for _ in range(3):
            xyz = np.delete(xyz, ball(xyz, int(len(xyz) * rng.uniform(0.02, 0.15)), rng), axis=0)
    return Dense.of(xyz)
