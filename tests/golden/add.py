#!/usr/bin/env python3
"""Add a golden stream for each mode to a new folder, named for the release or model it holds.

    tests/golden/add.py NAME

A file's name ends with the start of its decoded cloud's SHA-256. `tmc3` must be set up or on PATH.
"""

import runpy
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

from pcenhance import PointCloud, decode, encode
from pcenhance.grid import tiles
from pcenhance.sample import sample_cloud

digest = runpy.run_path(str(Path(__file__).with_name("digest.py")))["digest"]


def modes():
    rng, voxels, small = np.random.default_rng(0), sample_cloud(64), sample_cloud(24)
    sparse = sample_cloud(128).take(rng.random(len(sample_cloud(128))) < 0.12)
    xyz = (small.xyz + rng.normal(0, 0.2, small.xyz.shape)) * 0.013 + (636_000, 4_850_000, -120)
    xyz[-1], xyz[-2] = 1e30, xyz[0]  # an outlier and a duplicate
    properties = {"class": (small.xyz[:, 1] // 6).astype(np.uint8), "time": np.arange(len(xyz)) / 8}
    scan = PointCloud(xyz, small.rgb.astype(np.uint16) * 257, properties, {"note": b"golden"})

    for quality in range(1, 10):
        yield f"quality{quality}", voxels, {"quality": quality}
    yield "r04", voxels, {"rate": "r04"}
    yield "unenhanced", voxels, {"enhance": "none"}
    yield "colourless", PointCloud(voxels.xyz.astype(np.int16) - 30), {"scale": "1/20"}
    yield "eighths", voxels, {"scale": "5/11", "qp": 36.375}
    yield "sparse", sparse, {"rate": "r02"}
    yield "moved", PointCloud(sparse.xyz * 0.37), {"scale": "1/4", "voxel_size": 0.2}
    yield "scan", scan, {"quality": 3}
    yield "scan_lossless", scan, {"lossless": True}
    yield "lossless", small, {"lossless": True}


def streams():
    for codec in ("builtin", "tmc13"):
        for name, cloud, settings in modes():
            yield f"{codec}-{name}", encode(cloud, codec=codec, **settings)
        with patch.object(tiles, "TILE_POINTS", 1500):
            for quality in (4, 7):
                data = encode(sample_cloud(64), codec=codec, quality=quality)
                yield f"{codec}-tiles{quality}", data
    sheet = np.indices((640, 640, 1)).reshape(3, -1).T  # enough voxels for colour in two halves
    banded = PointCloud(sheet, (sheet[:, [0, 1, 0]] // 64 * 25).astype(np.uint8))
    yield "tmc13-halves", encode(banded, codec="tmc13", scale=1, qp=30, enhance="none")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(__file__).parent / sys.argv[1]
    folder.mkdir()  # an existing folder is never written to
    for name, data in streams():
        (folder / f"{name}-{digest(decode(data))}.bin").write_bytes(data)
