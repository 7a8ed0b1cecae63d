#!/usr/bin/env python3
"""Fuzz the decoder behind the stream's checksums, with atheris (`pip install atheris`).

    bin/fuzz_stream.py FOLDER -max_total_time=600 -rss_limit_mb=2048 -timeout=60

FOLDER keeps the corpus. Anything but a cloud or a PcenhanceError is a fault.
"""

import inspect
import struct
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import atheris
import numpy as np

import pcenhance
from pcenhance.grid import tiles
from pcenhance.pipeline.encoder import exact, previews, task
from pcenhance.sample import sample_cloud
from pcenhance.stream.container import INDEXED

TOOLKIT = pcenhance.Toolkit(device="cpu", threads=1)
TRACED = ("pcenhance.stream", "pcenhance.tools", "pcenhance.pipeline.decoder")
MOST_POINTS = 2_000_000  # a stream may honestly hold more in a few bytes, which is only slow


def sealed(data: bytes) -> bytes:
    """With right checksums, so that the damage reaches what lies behind them."""
    if not data.startswith(INDEXED):
        return data[:-4] + struct.pack("<I", zlib.crc32(data[:-4]))
    mended, at = bytearray(data), len(INDEXED)
    while (end := at + 8 + int.from_bytes(data[at + 4 : at + 8], "little")) + 4 <= len(data):
        mended[end : end + 4] = struct.pack("<I", zlib.crc32(data[at:end]))
        at = end + 4
    return bytes(mended)


def try_one(data: bytes) -> None:
    with suppress(pcenhance.PcenhanceError):
        stream = pcenhance.open(sealed(data), toolkit=TOOLKIT, salvage=len(data) % 2 == 0)
        with suppress(pcenhance.PcenhanceError):
            stream.describe()
        if stream.points <= MOST_POINTS:
            if stream.chunk_count > 1:
                with suppress(pcenhance.PcenhanceError):
                    stream.read(preview=12)
            stream.read()


def seeds() -> Iterator[bytes]:
    def encode(cloud: pcenhance.PointCloud, **settings: object) -> bytes:
        return pcenhance.encode(cloud, codec="builtin", toolkit=TOOLKIT, **settings)

    rng, voxels = np.random.default_rng(0), sample_cloud(20)
    xyz = voxels.xyz * 0.37 + rng.random(voxels.xyz.shape) / 9
    normals = (xyz - xyz.mean(axis=0)) / np.linalg.norm(xyz - xyz.mean(axis=0), axis=1)[:, None]
    properties = dict(zip(("nx", "ny", "nz"), normals.T, strict=True))
    properties["label"] = np.arange(len(xyz)) // 9
    xyz[-1] = 1e30
    scan = pcenhance.PointCloud(xyz, voxels.rgb / 400 + 0.2, properties, {"note": b"text"})
    times = {"gps_time": np.arange(60) / 7, "intensity": rng.integers(999, size=60, dtype="u2")}
    xyz = xyz[:60].round(2)
    xyz[7] = np.nan
    rows = pcenhance.PointCloud.from_rows(xyz, voxels.rgb[:60], times, width=6)
    for settings in {"rate": "r02"}, {"rate": "r04"}, {"quality": 8}, {"lossless": True}:
        yield encode(voxels, **settings)
    yield from (encode(scan, qp=40.5), encode(rows), encode(rows, max_error=0.1))
    with (
        patch.object(tiles, "TILE_POINTS", 400),
        patch.object(task, "REGION_POINTS", 400),
        patch.object(exact, "RUN_ROWS", 24),
        patch.object(previews, "_SHARE", 0.5),
    ):
        yield from (encode(sample_cloud(32), quality=6), encode(rows))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds()):
        (folder / f"seed{index}").write_bytes(seed)
        try_one(seed)  # which compiles
    # Numba cannot compile instrumented code, so only the modules that read fields are traced.
    modules = [module for name, module in sys.modules.items() if name.startswith(TRACED)]
    classes = [
        kind for module in modules for _, kind in inspect.getmembers(module, inspect.isclass)
    ]
    found = (member for owner in modules + classes for _, member in inspect.getmembers(owner))
    functions = {
        inspect.unwrap(getattr(each, "__func__", each)) for each in found if inspect.isroutine(each)
    }
    for function in filter(inspect.isfunction, functions):
        if function.__module__.startswith(TRACED):
            atheris.instrument_func(function)
    atheris.Setup(sys.argv, try_one)
    atheris.Fuzz()
