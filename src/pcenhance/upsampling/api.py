"""Upsampling a whole cloud: the checks, the change of frame, and the types of the result."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pcenhance.arrays import CloudLike, as_cloud
from pcenhance.cloud import PointCloud
from pcenhance.errors import InputError
from pcenhance.io.output import PathLike
from pcenhance.metrics.matching import PointSet
from pcenhance.nn.devices import with_float_device
from pcenhance.threads import available_cores
from pcenhance.upsampling.attributes import carry_over
from pcenhance.upsampling.patches import NEIGHBOURS, Patches

if TYPE_CHECKING:
    from pcenhance.upsampling.network import SSPUFENet

MAX_RATIO = 64
MAX_INPUT = 5_000_000
MAX_OUTPUT = 50_000_000
_FLOAT32_REACH = 1 << 14  # below which float32 resolves a thousandth of a voxel


def upsample(
    cloud: CloudLike,
    ratio: float,
    *,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
    weights: PathLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> PointCloud:
    """round(ratio × N) points spread evenly over the cloud's surface, with all that it carries.

    `weights` is a file from `pcenhance train upsample`. `progress` is told the share done.
    """
    cloud = as_cloud(cloud)
    total = _output_size(len(cloud), ratio)
    if seed < 0:
        raise InputError(f"the seed must not be negative, not {seed}")
    if threads is not None and threads < 1:
        raise InputError(f"the number of threads must be at least 1, not {threads}")
    origin = cloud.xyz.min(axis=0).astype(np.float64)
    with np.errstate(over="ignore"):
        extent = (cloud.xyz.max(axis=0) - origin).max() or 1.0
    if extent == np.inf:
        raise InputError("the cloud's extent is too large for float64")
    # Rounding merges points so close that the squares of their distances would vanish.
    points = PointSet(np.round((cloud.xyz - origin) / extent, 14))
    _check_enough(len(points))

    from pcenhance.upsampling.network import LearnedSurface
    from pcenhance.upsampling.positions import dense_positions
    from pcenhance.upsampling.workers import in_slices

    report = progress or (lambda done: None)

    def run_on(name: str) -> tuple[np.ndarray, np.ndarray | None, Mapping[str, np.ndarray]]:
        network = load_network(weights, name)
        with in_slices(threads or available_cores(), name) as over:
            patches = Patches.of(points.xyz, over)
            surface = LearnedSurface(network, patches, over)
            report(first := 0.95 * 2 / (2 + ratio))  # an input point takes as long as two new ones
            xyz = dense_positions(
                surface,
                total,
                np.random.default_rng(seed),
                over,
                progress=lambda done: report(first + (0.95 - first) * done),
            )
            del surface
            return xyz, *carry_over(cloud.take(points.rows), patches.tree, xyz, over)

    xyz, rgb, properties = with_float_device(device, run_on)
    report(1.0)
    return replace(_placed(cloud, xyz * extent + origin), rgb=rgb, properties=properties)


def load_network(weights: PathLike | None, device: str) -> "SSPUFENet":
    """A weights file is loaded once, and again only when it has changed."""
    from pcenhance.upsampling.network import SHIPPED

    path, stamp = SHIPPED if weights is None else Path(weights), None
    with suppress(OSError):  # which loading reports
        status = path.stat()
        stamp = status.st_ino, status.st_size, status.st_mtime_ns
    return with_float_device(device, partial(_network, path, stamp))


@lru_cache(maxsize=4)
def _network(path: Path, stamp: object, device: str) -> "SSPUFENet":
    from pcenhance.upsampling.network import SSPUFENet

    return SSPUFENet.load(path).to(device)


def check_ratio(ratio: float) -> None:
    if not 1 < ratio <= MAX_RATIO:
        raise InputError(f"the ratio must be above 1 and at most {MAX_RATIO}, not {ratio:g}")


def _output_size(count: int, ratio: float) -> int:
    check_ratio(ratio)
    _check_enough(count)
    total = round(float(ratio) * count)
    for what, points, limit in (("input", count, MAX_INPUT), ("output", total, MAX_OUTPUT)):
        if points > limit:
            raise InputError(
                f"an {what} of {points:,} points is over the upsampler's limit of {limit:,}: "
                "split the cloud"
            )
    return total


def _check_enough(count: int) -> None:
    if count < NEIGHBOURS:
        raise InputError(f"upsampling needs at least {NEIGHBOURS} distinct points, not {count}")


def _placed(source: PointCloud, xyz: np.ndarray) -> PointCloud:
    """New positions in the source's precision. Integers become floats, to lie between voxels."""
    if source.xyz.dtype.kind != "f":
        kind = np.float32 if np.abs(xyz).max() < _FLOAT32_REACH else np.float64
        return PointCloud(xyz.astype(kind), metadata=source.metadata)
    if source.lattice is not None:
        xyz = source.lattice.positions(source.lattice.nearest(xyz))
    xyz = xyz.astype(source.xyz.dtype, copy=False)
    return PointCloud(xyz, metadata=source.metadata, lattice=source.lattice)
