#!/usr/bin/env python3
"""Measure the tables of docs/results.md from files that the commands write.

DATA holds voxelised/ and scans/, with the files named below. `tmc3` must be set up or on PATH.
Results are kept in OUT and reused while the weights are the same; empty it after changing code.
Run `timing` and `large` on an idle machine, and `memory` and `large` on their own, since a child's
peak memory starts from its parent's.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any

import click
import numpy as np
from scipy.interpolate import make_interp_spline

import pcenhance
from pcenhance.cli.main import program
from pcenhance.codecs.tmc13 import locate
from pcenhance.codecs.tmc13.anchor import run_anchor
from pcenhance.grid import morton, voxelising
from pcenhance.metrics import Reference
from pcenhance.metrics.bd import bd_psnr, bd_rate
from pcenhance.pipeline.settings import RATES

LOOT, SOLDIER = "loot_vox10_1200", "soldier_vox10_0536"
EIGHT_I = ["longdress_vox10_1051", LOOT, "redandblack_vox10_1450", SOLDIER]
MVUB = [f"{name}9_frame0000" for name in ("andrew", "david", "phil", "ricardo", "sarah")]
COLOUR = [LOOT, "ricardo9_frame0001"] + [
    f"{name}_vox10" for name in ("shoe", "head", "venus", "lunch_bag")
]
SCANS = ["guanyin.ply", "scannet_scene0011_00.ply", "kitti_11_000000.bin"]
CODECS = ("tmc13", "builtin")
COLOUR_QPS = (22, 28, 34, 40, 46)

Point = dict[str, Any]


class Bench:
    def __init__(self, data: Path, out: Path) -> None:
        self.data, self.out = data, out
        self.tmc3, self.toolkit = locate.find(None), pcenhance.Toolkit()
        out.mkdir(parents=True, exist_ok=True)

    def ply(self, name: str | Path) -> Path:
        """The cloud as binary PLY; a scan goes on a grid of half its point spacing."""
        if isinstance(name, Path):  # a file to use as it is
            return name
        path = self.out / f"{Path(name).stem}.ply"
        if not path.exists():
            if name in SCANS:
                xyz = pcenhance.read(self.data / "scans" / name).xyz.astype(float)
                voxels = np.rint((xyz - xyz.min(axis=0)) * 2 / voxelising.spacing(xyz).median)
                cloud = pcenhance.PointCloud(morton.to_xyz(morton.voxel_set(voxels)))
            else:
                cloud = pcenhance.read(self.data / "voxelised" / f"{name}.npz")
            pcenhance.write(path, pcenhance.PointCloud(cloud.xyz.astype(np.float32), cloud.rgb))
        return path

    def anchor(self, name: str, scale: Fraction, qp: int | None, *, colour: bool) -> Point:
        def measure() -> Point:
            planar = name in SCANS
            result = run_anchor(self.tmc3, self.ply(name), scale, qp, planar=planar, colour=colour)
            sizes = {"bytes": result.total_bytes, "colour_bytes": result.colour_bytes}
            return sizes | self._quality(name, pcenhance.PointCloud(result.xyz, result.rgb))

        return self._kept(f"{name} anchor {float(scale)} {qp} {colour}", measure)

    def ours(self, name: str | Path, codec: str, options: str) -> Point:
        def measure() -> Point:
            stream, decoded = self.out / f"{os.getpid()}.bin", self.out / f"{os.getpid()}.ply"
            # In this process, to save start-ups; on one thread, so that runs can share the cores.
            encode = ["encode", self.ply(name), stream, "--codec", codec, *options.split()]
            for words in (encode, ["decode", stream, decoded]):
                program([*map(str, words), "--threads=1", "--force", "-q"], standalone_mode=False)
            about = pcenhance.describe(stream.read_bytes())
            sizes = {"bytes": about.total_bytes, "colour_bytes": about.section_bytes["colour"]}
            quality = self._quality(name, pcenhance.read(decoded))
            stream.unlink()
            decoded.unlink()
            return sizes | quality

        coloured = not options.endswith("--only xyz")
        used = {
            "octree": codec == "builtin",
            "colour": codec == "builtin" and coloured,
            "poge": "--rate" in options and "none" not in options,
            "poae": coloured and "--enhance" not in options and "--lossless" not in options,
        }
        models = self._identities(kind for kind in used if used[kind])
        label = name if isinstance(name, str) else f"raw {name.name}"
        return self._kept(" ".join([label, codec, options, *models]), measure)

    def sweep(self, source: str | Path, codec: str, enhance: str) -> list[Point]:
        """The five rates: of a voxelised cloud's name, or of a scan's own file."""
        only = (
            "--only xyz,rgb" if isinstance(source, Path) else "--only xyz" * (source not in COLOUR)
        )
        extra = f"{only} --enhance {enhance}".removesuffix("--enhance all")
        return [
            self.ours(source, codec, " ".join(["--rate", rate, *extra.split()])) for rate in RATES
        ]

    def _identities(self, kinds: Iterable[str]) -> list[str]:
        return [self.toolkit.network(kind).model.identity.hex() for kind in kinds]

    def _quality(self, name: str | Path, decoded: pcenhance.PointCloud) -> Point:
        return asdict(reference(self.ply(name)).evaluate(decoded))

    def _kept(self, key: str, measure: Callable[[], Point]) -> Point:
        path = self.out / f"{key}.json"
        if not path.exists():
            path.write_text(json.dumps(measure()))
        return json.loads(path.read_text())


@lru_cache(maxsize=1)
def reference(ply: Path) -> Reference:
    return Reference(pcenhance.read(ply))


def command(*arguments: object) -> tuple[float, float]:
    """Run `pcenhance`, and return its seconds and its peak memory in MB."""
    began = time.perf_counter()
    words = [sys.executable, "-m", "pcenhance", *map(str, arguments), "--force", "--quiet"]
    _, status, usage = os.wait4(subprocess.Popen(words).pid, 0)
    if status:
        raise click.ClickException(f"{' '.join(words)} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def bd(anchor: list[Point], ours: list[Point], metric: str, size: str = "bytes") -> list[float]:
    curves = [[point[key] for point in curve] for curve in (anchor, ours) for key in (size, metric)]
    return [np.nan if value is None else value for value in (bd_rate(*curves), bd_psnr(*curves))]


def table(heads: Sequence[str], rows: Iterable[Sequence[Any]], mean: bool = True) -> None:
    rows = list(rows)
    if mean:
        rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    lines = [heads, ["---"] * len(heads)]
    lines += [[f"{x:.4g}" if isinstance(x, float) else str(x) for x in row] for row in rows]
    click.echo("".join(f"| {' | '.join(line)} |\n" for line in lines))


def geometry(bench: Bench, codec: str, groups: Sequence[list[str]] = (EIGHT_I, MVUB)) -> None:
    for names in groups:
        rows, points = [], []
        for name in names:
            anchor = [bench.anchor(name, scale, None, colour=False) for scale, _ in RATES.values()]
            ours = [bench.ours(name, codec, f"--rate {rate} --only xyz") for rate in RATES]
            rows.append([name, *bd(anchor, ours, "d1_psnr"), *bd(anchor, ours, "d2_psnr")])
            points += [
                [name, *(f"{bpp(p):.4f}, {p['d1_psnr']:.2f}" for p in curve)]
                for curve in (anchor, ours)
            ]
        table([codec, "D1 %", "D1 dB", "D2 %", "D2 dB"], rows)
        table(["bpp, D1: plain TMC13, then ours", *RATES], points, mean=False)


def scans(bench: Bench, codec: str) -> None:
    geometry(bench, codec, [SCANS[:2]])


def colour(bench: Bench, codec: str) -> None:
    rows = []
    for name in COLOUR:
        anchor = [bench.anchor(name, *pair, colour=True) for pair in RATES.values()]
        ours, without = (bench.sweep(name, codec, enhance) for enhance in ("all", "geometry"))
        gains = [a["y_psnr"] - b["y_psnr"] for a, b in zip(ours, without, strict=True)]
        rows.append([name, *bd(anchor, ours, "y_psnr"), *gains, statistics.mean(gains)])
    table([codec, "Y %", "Y dB", *(f"PoAE dB {rate}" for rate in RATES), "PoAE dB"], rows)


def lossless(bench: Bench, codec: str) -> None:
    for names in (EIGHT_I, MVUB, SCANS):
        rows = []
        for name in names:
            anchor = bench.anchor(name, Fraction(1), None, colour=False)
            ours = bench.ours(name, codec, "--lossless --only xyz")
            assert ours["d1_mse"] == 0
            rows.append([name, bpp(anchor), bpp(ours), ours["bytes"] / anchor["bytes"]])
        table(["geometry", "plain TMC13 bpp", f"{codec} bpp", "share"], rows)
    rows = [[name, bpp(bench.ours(name, codec, "--lossless"), "colour_bytes")] for name in COLOUR]
    table(["colour", f"{codec} bpp"], rows)


def raht(bench: Bench, codec: str) -> None:
    """Colour bytes alone, on the original geometry, against TMC13's payload without headers."""
    rows = []
    for name in COLOUR:
        curves = [
            [bench.ours(name, which, f"--scale 1 --qp {qp} --enhance none") for qp in COLOUR_QPS]
            for which in ("tmc13", codec)
        ]
        rates = [bd(*curves, f"{plane}_psnr", "colour_bytes")[0] for plane in ("yuv", *"yuv")]
        rows.append([name, *rates])
    table([codec, "YUV %", "Y %", "U %", "V %"], rows)


def harm(bench: Bench, codec: str) -> None:
    """The least margin, over the five rates, above the curve of `--enhance none` at equal size."""
    metrics, rows = ("d1_psnr", "d2_psnr", "y_psnr"), []
    scans = sorted(p for p in bench.data.glob("scans/*") if p.suffix in pcenhance.io.READABLE)
    for source in [*scans, *dict.fromkeys(EIGHT_I + MVUB + COLOUR)]:
        plain, ours = (bench.sweep(source, codec, enhance) for enhance in ("none", "all"))
        sizes = [np.log([point["bytes"] for point in curve]) for curve in (plain, ours)]
        rows.append([Path(source).stem])
        for metric in metrics[: 2 + (plain[0]["y_psnr"] is not None)]:
            curve = make_interp_spline(sizes[0], [point[metric] for point in plain], k=1)
            rows[-1].append(min(np.array([point[metric] for point in ours]) - curve(sizes[1])))
    table([codec, "D1 dB", "D2 dB", "Y dB"], rows, mean=False)


def timing(bench: Bench, codec: str) -> None:
    """Medians of three, each beside a run of plain TMC13."""
    stream, decoded, rows = bench.out / "timed.bin", bench.out / "timed.ply", []
    for options in ("--rate r03", ""):
        runs = []
        for _ in range(3):
            plain = run_anchor(
                bench.tmc3, bench.ply(LOOT), *RATES["r05"], planar=False, colour=True
            )
            encode, _ = command(
                "encode", bench.ply(LOOT), stream, "--codec", codec, *options.split()
            )
            decode, _ = command("decode", stream, decoded)
            runs.append([plain.encode_seconds + plain.decode_seconds, encode, decode])
        plain_time, *ours = np.median(runs, axis=0)
        rows.append([options or "default", plain_time, *ours, *(ours / plain_time)])
    table([codec, "T", "encode s", "decode s", "encode / T", "decode / T"], rows, mean=False)


def memory(bench: Bench, codec: str) -> None:
    stream, decoded, rows = bench.out / "timed.bin", bench.out / "timed.ply", []
    for name in (LOOT, SOLDIER):
        peaks = [
            max(
                command("encode", bench.ply(name), stream, "--codec", codec, "--rate", rate)[1],
                command("decode", stream, decoded)[1],
            )
            for rate in RATES
        ]
        rows.append([name, *map(round, peaks)])
    table([f"{codec}, peak MB", *RATES], rows, mean=False)


def large(bench: Bench, codec: str) -> None:
    """Copies of loot side by side, with the default settings."""
    loot, rows = pcenhance.read(bench.ply(LOOT)), []
    source, stream, decoded = (bench.out / name for name in ("large.ply", "timed.bin", "timed.ply"))
    for count in (2_000_000, 20_000_000):
        copy, row = np.divmod(np.arange(count), len(loot))
        cloud = loot.take(row)
        cloud.xyz[:, 0] += copy % 5 * 400
        cloud.xyz[:, 2] += copy // 5 * 500
        pcenhance.write(source, cloud, force=True)
        del copy, row, cloud
        seconds, peaks = zip(
            command("encode", source, stream, "--codec", codec),
            command("decode", stream, decoded),
            strict=True,
        )
        rows.append([count, *seconds, 1e6 * sum(seconds) / count, *map(round, peaks)])
    heads = ["encode s", "decode s", "µs a point", "encode MB", "decode MB"]
    table([f"{codec}, points", *heads], rows, mean=False)


def bpp(point: Point, size: str = "bytes") -> float:
    return 8 * point[size] / point["reference_points"]


TABLES = {
    f.__name__: f for f in (geometry, scans, colour, lossless, raht, harm, timing, memory, large)
}


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--table", "tables", type=click.Choice(list(TABLES)), multiple=True)
@click.option("--codec", "codecs", type=click.Choice(CODECS), multiple=True)
def main(data: Path, out: Path, tables: Sequence[str], codecs: Sequence[str]) -> None:
    bench = Bench(data, out)
    for name in tables or TABLES:
        for codec in codecs or CODECS:
            if (name, codec) != ("raht", "tmc13"):
                TABLES[name](bench, codec)


if __name__ == "__main__":
    main()
