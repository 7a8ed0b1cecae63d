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
from pcenhance.nn.devices import with_float_device
from pcenhance.threads import available_cores
from pcenhance.upsampling.attributes import carry_over
from pcenhance.upsampling.frame import Framed, check_enough
from pcenhance.upsampling.patches import Patches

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
    threads = threads or available_cores()
    framed = Framed.of(cloud, threads)

    from pcenhance.upsampling.network import LearnedSurface
    from pcenhance.upsampling.positions import dense_positions
    from pcenhance.upsampling.workers import in_slices

    report = progress or (lambda done: None)

    def run_on(name: str) -> tuple[np.ndarray, np.ndarray | None, Mapping[str, np.ndarray]]:
        network = load_network(weights, name)
        with in_slices(threads, name) as over:
            patches = Patches.of(framed.xyz, over)
            surface = LearnedSurface(network, patches, over)
            report(first := 0.95 * 2 / (2 + ratio))  # an input point takes as long as two new ones
            xyz = dense_positions(
                surface,
                total - len(framed.strays),
                np.random.default_rng(seed),
                over,
                progress=lambda done: report(first + (0.95 - first) * done),
            )
            del surface
            return xyz, *carry_over(cloud.take(framed.rows), patches.tree, xyz, over)

    xyz, rgb, properties = with_float_device(device, run_on)
    report(1.0)
    dense = PointCloud(framed.placed(xyz), rgb, properties)
    if len(framed.strays):
        dense = PointCloud.joined([dense, replace(cloud, gaps=None).take(framed.strays)])
    return _like(cloud, dense)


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
    check_enough(count)
    total = round(float(ratio) * count)
    for what, points, limit in (("input", count, MAX_INPUT), ("output", total, MAX_OUTPUT)):
        if points > limit:
            raise InputError(
                f"an {what} of {points:,} points is over the upsampler's limit of {limit:,}: "
                "split the cloud"
            )
    return total


def _like(source: PointCloud, dense: PointCloud) -> PointCloud:
    """New positions in the source's precision. Integers become floats, to lie between voxels."""
    xyz, kind, lattice = dense.xyz, source.xyz.dtype, source.lattice
    if kind.kind != "f":
        kind, lattice = np.dtype("f4" if np.abs(xyz).max() < _FLOAT32_REACH else "f8"), None
    if lattice is not None:
        xyz = lattice.positions(lattice.nearest(xyz))
    return PointCloud(
        xyz.astype(kind, copy=False),
        dense.rgb,
        dense.properties,
        source.metadata,
        lattice=lattice,
        measured=source.measured,
        metres=source.metres,
    )
