#!/usr/bin/env python3
"""Fuzz the decoder behind the stream's checksum, with atheris (`pip install atheris`).

    bin/fuzz_stream.py FOLDER -max_total_time=600 -rss_limit_mb=2048 -timeout=60

FOLDER keeps the corpus. Anything but a cloud or a PcenhanceError is a fault.
"""

import inspect
import struct
import sys
import zlib
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np

import pcenhance
from pcenhance.sample import sample_cloud
from pcenhance.stream import columns, container, fields

MOST_POINTS = 5000  # larger streams are parsed but not decoded, which would only be slow
TOOLKIT = pcenhance.Toolkit(device="cpu", threads=1)


def try_one(body: bytes) -> None:
    data = body + struct.pack("<I", zlib.crc32(body))
    with suppress(pcenhance.PcenhanceError):
        if pcenhance.describe(data).points <= MOST_POINTS:
            pcenhance.decode(data, toolkit=TOOLKIT)


def write_seeds(folder: Path) -> None:
    voxels = sample_cloud(20)
    xyz = np.concatenate([voxels.xyz[:40] * 0.37, [[1e30, 0, 0]]])
    properties = {"label": np.arange(41) // 9, "time": np.arange(41.0)}
    scan = pcenhance.PointCloud(xyz, voxels.rgb[:41] / 255, properties, {"note": b"text"})
    cases = [(voxels, {"rate": "r02"}), (voxels, {"rate": "r04"}), (voxels, {"quality": 8})]
    cases += [(scan, {"qp": 40.5}), (scan, {}), (scan.take([40]), {})]
    folder.mkdir(parents=True, exist_ok=True)
    for index, (cloud, settings) in enumerate(cases):
        data = pcenhance.encode(cloud, codec="builtin", toolkit=TOOLKIT, **settings)
        (folder / f"seed{index}").write_bytes(data[:-4])


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    write_seeds(Path(sys.argv[1]))
    # Numba cannot compile instrumented code, so only the modules that read fields are traced.
    for owner in (container, columns, fields.Reader):
        for _, function in inspect.getmembers(owner, inspect.isfunction):
            if function.__module__.startswith("pcenhance.stream"):
                atheris.instrument_func(function)
    atheris.Setup(sys.argv, try_one)
    atheris.Fuzz()
