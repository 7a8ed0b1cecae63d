#!/usr/bin/env python3
"""Write payloads that between them use every form, method and network, to a new folder.

tests/codecs/rows/add_golden.py FOLDER
"""

import runpy
import sys
from pathlib import Path

import numpy as np

shared = runpy.run_path(str(Path(__file__).with_name("conftest.py")))


def samples():
    rng, survey = np.random.default_rng(0), shared["make_survey"]()
    yield "survey", survey, {}
    order = rng.permutation(2000)
    yield "shuffled", {name: values[order] for name, values in survey.items()}, {}
    comb = {name: np.rint(np.rint(survey[name][:4000] * 6) / 6 * 1000) for name in "xyz"}
    yield "comb", comb, {}
    voxels = {name: (survey[name][:1500] % 1000).astype("i4") for name in "xyz"}
    others = {name: survey[name][:1500] for name in ("red", "classification")}
    yield "given", voxels | others, {"given": 3}

    for name, indexing in ("rings", "ij"), ("firings", "xy"):
        beam, firing = map(np.ravel, np.meshgrid(np.arange(12), np.arange(150), indexing=indexing))
        elevation, azimuth = np.radians(2 * beam - 31), np.radians(firing * 0.2)
        ranges = 10 + np.sin(azimuth * 9) + rng.random(len(beam)) * 0.2
        flat = ranges * np.cos(elevation)
        xyz = np.array([flat * np.cos(azimuth), flat * np.sin(azimuth), ranges * np.sin(elevation)])
        xyz = xyz.round(3) if name == "rings" else xyz[:, rng.random(len(beam)) > 0.1]
        yield name, dict(zip("xyz", xyz.astype("f4"), strict=True)), {}

    v, u = np.divmod(np.arange(40 * 48, dtype="f4"), 48)
    z = ((1000 + 3 * u + v + rng.integers(3, size=len(u))) / 1000).astype("f4")
    z[(u - 20) ** 2 + (v - 20) ** 2 < 60] = np.nan
    image = {"x": (u - 23.5) * z / 525, "y": (v - 19.5) / 525 * z, "z": z}
    yield "image", image | {"red": (u * v // 9).astype("u1")}, {"width": 48}

    normals = rng.normal(size=(3, 600))
    normals = (normals / np.linalg.norm(normals, axis=0)).astype("f4")
    wide = dict(zip(("nx", "ny", "nz"), normals, strict=True))
    scales = rng.lognormal(size=600)
    wide |= {f"f{at}": (rng.normal(size=600) * scales).astype("f2") for at in range(6)}
    wide["single"] = normals[0].astype("f8")
    wide["huge"] = rng.integers(1 << 64, size=600, dtype="u8")
    wide["listed"] = np.sqrt(rng.integers(40, size=600))
    yield "wide", wide, {}


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder, tables = Path(sys.argv[1]), shared["Tables"]()
    folder.mkdir()  # an existing folder is never written to
    for name, table, options in samples():
        payloads, given = tables.encode(table, **options), options.get("given", 0)
        # A given column is stored whole, and any other as its type.
        columns = {
            key: table[key] if at < given else table[key][:0] for at, key in enumerate(table)
        }
        values = list(table.values())
        np.savez_compressed(
            folder / f"{name}-{len(values[0])}-{tables.digest(values[given:])[:32]}.npz",
            *(np.frombuffer(payload, np.uint8) for payload in payloads),
            **columns,
        )
