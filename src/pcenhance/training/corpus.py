"""A folder of meshes or clouds as voxel clouds to train on, and random crops of those."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import numpy as np

from pcenhance.colours import ColourRange
from pcenhance.errors import InputError
from pcenhance.grid import morton, tiles
from pcenhance.grid.choosing import choose_grid
from pcenhance.grid.merging import merge
from pcenhance.io import READABLE, atomic_output, read

MESH_SUFFIXES = {".glb", ".gltf", ".obj", ".off", ".ply", ".stl"}
DENSE_STYLES = ("sampled", "rasterised", "fused")
_STYLE_SHARES = {"sampled": 0.27, "rasterised": 0.33, "fused": 0.2, "frame": 0.06, "thinned": 0.14}
_BLOCK_BITS = 3 * 4
_FEWEST_POINTS = 1000
_WIDEST = 1 << 15  # so that many crops fit side by side in one Morton key


@dataclass(frozen=True, eq=False)
class Sample:
    """A voxel cloud whose lowest coordinate on each axis is 0."""

    style: str
    """How it was captured: a key of `captures.CAPTURES`, "lidar", or "cloud" for a user's own."""
    voxels: np.ndarray
    rgb: np.ndarray | None

    def near(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The ascending rows of whole 16³ blocks, about `count` of them, round a random voxel."""
        starts, sizes, corners = self._blocks
        centre = corners[np.searchsorted(starts, rng.integers(len(self.voxels)), "right") - 1]
        order = np.argsort(((corners - centre) ** 2).sum(axis=1), kind="stable")
        chosen = np.sort(order[: np.searchsorted(np.cumsum(sizes[order]), count) + 1])
        taken = sizes[chosen]
        return np.repeat(starts[chosen] - (np.cumsum(taken) - taken), taken) + np.arange(
            taken.sum()
        )

    @cached_property
    def _blocks(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        starts = morton.run_starts(self.voxels >> _BLOCK_BITS)
        sizes = np.diff(starts, append=len(self.voxels))
        return starts, sizes, morton.to_xyz(self.voxels[starts] >> _BLOCK_BITS)


@dataclass(frozen=True)
class Corpus:
    training: Sequence[Sample]
    validation: Sequence[Sample]


def reorient(xyz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Swap, flip and shift the axes at random. No coordinate is negative afterwards."""
    columns = [xyz[:, axis] * rng.choice([-1, 1]) for axis in rng.permutation(3)]
    return np.stack([column - (column.min() - rng.integers(16, 80)) for column in columns], axis=1)


def side_by_side(crops: Sequence[np.ndarray], period: int = 1) -> np.ndarray:
    """Several sets of voxels as one, in the same order, far enough apart not to touch.

    Each moves by a multiple of `period`, after which the widths of cells repeat.
    """
    bits = max(int(crop[-1]).bit_length() for crop in crops) // 3 + 2
    shifts = [(0, 0, index * period << bits) for index in range(len(crops))]
    return np.concatenate(crops) + np.repeat(
        morton.to_keys(np.array(shifts)), [len(crop) for crop in crops]
    )


def load_corpus(folder: Path, cache: Path, *, seed: int, poses: int) -> Corpus:
    """Capture each mesh under `folder` in `poses` ways, keeping the results in `cache`."""
    paths = data_files(folder)
    held_out = validation_files(paths)
    training: list[Sample] = []
    validation: list[Sample] = []
    for path in paths:
        samples = _cached_samples(path, cache, seed, poses)
        (validation if path in held_out else training).extend(samples)
    return Corpus(training or validation, validation)


def data_files(folder: Path) -> list[Path]:
    """The meshes and clouds under `folder`."""
    paths = sorted(p for p in folder.rglob("*") if p.suffix.lower() in MESH_SUFFIXES | READABLE)
    if not paths:
        raise InputError(f"{folder} holds no meshes or clouds")
    return paths


def validation_files(paths: Sequence[Path]) -> set[Path]:
    """About a tenth of the files. Those whose names share their first two words stay together."""

    def group(path: Path) -> int:
        return zlib.crc32("_".join(path.stem.split("_")[:2]).encode())

    groups = sorted({group(path) for path in paths})
    chosen = groups[: max(1, len(groups) // 10)]
    return {path for path in paths if group(path) in chosen}


def _cached_samples(path: Path, cache: Path, seed: int, poses: int) -> Iterator[Sample]:
    content = zlib.crc32(path.read_bytes())
    stored = cache / f"{path.stem}-{content:08x}-{seed}-{poses}.npz"
    if not stored.exists():
        arrays = {}
        for index, sample in enumerate(
            _samples(path, np.random.default_rng([seed, content]), poses)
        ):
            arrays[f"{sample.style}-{index}"] = sample.voxels
            if sample.rgb is not None:
                arrays[f"{sample.style}-{index}.rgb"] = sample.rgb
        cache.mkdir(parents=True, exist_ok=True)
        with atomic_output(stored, force=True) as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]
    with np.load(stored) as found:
        for name in found:
            if not name.endswith(".rgb"):
                yield Sample(name.split("-")[0], found[name], found.get(f"{name}.rgb"))


def _samples(path: Path, rng: np.random.Generator, poses: int) -> Iterator[Sample]:
    from pcenhance.training import captures, lidar, surfaces

    surface = surfaces.load_surface(path) if path.suffix.lower() in MESH_SUFFIXES else None
    if surface is None:
        yield _users_cloud(path, rng)
        return
    # Bare meshes, often machine parts, teach less than textured scans do.
    for _ in range(poses if surface.texture is not None else -(-poses // 3)):
        style = str(rng.choice(list(_STYLE_SHARES), p=list(_STYLE_SHARES.values())))
        yield _voxelised(style, *captures.capture(surface, style, rng), rng)
    if rng.random() < 0.25:
        yield _voxelised("lidar", lidar.sweep(rng), None, rng)


def _users_cloud(path: Path, rng: np.random.Generator) -> Sample:
    """On the grid that the encoder would give it; without any far outliers."""
    cloud = read(path)
    grid = choose_grid(cloud)
    parts = tiles.split(cloud.xyz, grid, Fraction(1), len(cloud)).tiles
    cloud = cloud.take(max(parts, key=len, default=np.arange(0)))
    voxels = grid.voxels(cloud.xyz)
    if len(cloud) < _FEWEST_POINTS or np.ptp(voxels, axis=0).max() >= _WIDEST:
        raise InputError(
            f"cannot train on {path}: a cloud needs {_FEWEST_POINTS:,} points or more, "
            f"within {_WIDEST:,} voxels on each axis"
        )
    rgb = None if cloud.rgb is None else ColourRange.of(cloud.rgb).to_8bit(cloud.rgb).astype(float)
    return _voxelised("cloud", voxels, rgb, rng)


def _voxelised(
    style: str, xyz: np.ndarray, rgb: np.ndarray | None, rng: np.random.Generator
) -> Sample:
    merged = merge(xyz - morton.low_corner(xyz))
    if rgb is not None:
        mean = np.add.reduceat(rgb[merged.order], merged.starts) / merged.counts[:, None]
        grain = 0 if style == "cloud" else rng.choice([0, 0.5, 1, 2])  # a camera's noise
        mean += rng.normal(0, grain, (len(mean), 1)) + rng.normal(0, grain / 2, mean.shape)
        rgb = np.clip(np.rint(mean), 0, 255).astype(np.uint8)
    return Sample(style, merged.voxels, rgb)
