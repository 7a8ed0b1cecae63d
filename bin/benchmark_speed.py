#!/usr/bin/env python3
"""Time whole `pcenhance` processes, on CLOUD or on copies of it. Use an idle machine.

\b
single    CLOUD at the default quality
batch     the same, for each frame of a batch
sparse    the scan given as --sparse, and ten million points of its copies, at quality 6
rates     every quality and several targets, against the default quality
first     an encode with no loops compiled yet
large     copies of CLOUD
commands  every command, and the API call behind it

CLOUD holds coloured voxels. T is plain TMC13's encode plus decode of it, as binary PLY at r05, in
the same run. Peak memory is that of the largest process.
"""

import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click

import pcenhance
from pcenhance.pipeline.settings import DEFAULT_QUALITY, LADDER, RATES
from pcenhance.report.plan import OURS

TABLES = ("single", "batch", "sparse", "rates", "first", "large", "commands")
SPARSE_POINTS = 10_000_000
TARGETS = (0.02, 0.1, 0.3, 1, 3)
"""In bits a point."""
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
SMALL = 300_000
Rows = Iterator[Sequence[object]]
"""The heads, then the rows."""


class Cost(NamedTuple):
    seconds: float
    mb: float


Trip = Callable[[], tuple[Cost, Cost]]
"""Encodes and decodes."""


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    """Call in another process. A child's peak memory starts from ours, which must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def write_copies(cloud: Path, ply: Path, count: int | None = None, floats: bool = False) -> None:
    """`count` points of copies side by side; as `floats`, scattered within their voxels."""
    import numpy as np

    original = pcenhance.read(cloud)
    copy, rows = np.divmod(np.arange(count or len(original)), len(original))
    # A part of the cloud is a slab of it, and so as dense as the whole.
    rows = np.argsort(original.xyz[:, 1], kind="stable")[rows] if count else rows
    xyz, pitch = original.xyz[rows].astype(np.float32), np.ceil(1.02 * np.ptp(original.xyz, axis=0))
    xyz[:, 0] += copy % 5 * pitch[0]
    xyz[:, 2] += copy // 5 * pitch[2]
    if floats:
        xyz += np.random.default_rng(0).random(xyz.shape, np.float32) - 0.5
        xyz *= 0.002
    rgb = None if original.rgb is None else original.rgb[rows]
    pcenhance.write(ply, pcenhance.PointCloud(xyz, rgb), force=True)


def plain_seconds(ply: Path) -> float:
    from pcenhance.codecs.tmc13 import anchor, locate

    tmc3 = locate.find(None)
    stream = anchor.encode(tmc3, ply, *RATES["r05"], planar=False, colour=True)
    return stream.seconds + anchor.decode(tmc3, stream)[1]


def run(*arguments: object, **variables: str) -> Cost:
    force = ["--force"] * (arguments[0] not in ("info", "eval"))
    words = [sys.executable, "-m", "pcenhance", *map(str, arguments), *force, "--quiet"]
    began = time.perf_counter()
    with subprocess.Popen(words, env=os.environ | variables) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise click.ClickException(f"{' '.join(words)} failed")
    unit = 1 if sys.platform == "darwin" else 1024  # bytes in ru_maxrss
    return Cost(time.perf_counter() - began, usage.ru_maxrss * unit / 1e6)


def round_trip(ply: Path, codec: str, *options: object) -> tuple[Cost, Cost]:
    stream, decoded = ply.with_name("stream.bin"), ply.with_name("decoded.ply")
    return run("encode", ply, stream, "--codec", codec, *options), run("decode", stream, decoded)


def batch_trip(ply: Path, codec: str, frames: int) -> tuple[Cost, Cost]:
    """Seconds are for each frame."""
    clouds, streams, decoded = (ply.with_name(name) for name in ("frames", "streams", "decoded"))
    if not clouds.exists():
        clouds.mkdir()
        for frame in range(frames):
            (clouds / f"{frame}.ply").hardlink_to(ply)
    encode = run("encode", clouds, "--out-dir", streams, "--jobs", 2, "--codec", codec)
    decode = run("decode", streams, "--out-dir", decoded, "--jobs", 2)
    return Cost(encode.seconds / frames, encode.mb), Cost(decode.seconds / frames, decode.mb)


def medians(trips: Sequence[Sequence[Cost]]) -> list[float]:
    return [statistics.median(cost.seconds for cost in costs) for costs in zip(*trips, strict=True)]


def against_plain(ply: Path, trips: dict[str, Trip], repeats: int) -> Rows:
    """Medians of the times, each beside a run of plain TMC13."""
    yield ["", "T", "Encode", "Decode", "Encode, peak", "Decode, peak"]
    for name, trip in trips.items():
        runs = [(Cost(apart(plain_seconds, ply), 0), *trip()) for _ in range(repeats)]
        plain, *times = medians(runs)
        peaks = [f"{max(costs[step].mb for costs in runs):.0f} MB" for step in (1, 2)]
        yield [name, f"{plain:.2f} s", *(f"{t:.2f} s, {t / plain:.2f} T" for t in times), *peaks]


def sparse(scan: Path, ply: Path, codec: str, repeats: int) -> Rows:
    """The large one is a single run."""
    own = ply.with_stem("sparse")
    trip = partial(round_trip, own, codec, "--quality", 6)
    apart(write_copies, scan, own)
    trip()  # which compiles
    yield from against_plain(ply, {scan.stem: trip}, repeats)
    apart(write_copies, scan, own, 1_500_000)  # enough for tiles, which compile more
    trip()
    apart(write_copies, scan, own, SPARSE_POINTS)
    yield list(against_plain(ply, {f"{SPARSE_POINTS:,} points": trip}, 1))[-1]


def rates(ply: Path, codec: str, repeats: int) -> Rows:
    """Medians, after a run that compiles."""

    def seconds(*options: object) -> list[float]:
        return medians([round_trip(ply, codec, *options) for _ in range(1 + repeats)][1:])

    yield ["", "Encode", "Decode"]
    usual = seconds("--quality", DEFAULT_QUALITY)
    for option, values in ("--quality", LADDER), ("--target-bpp", TARGETS):
        for value in values:
            times = zip(seconds(option, value), usual, strict=True)
            yield [f"`{option} {value}`", *(f"{t:.2f} s, {t / u:.2f}×" for t, u in times)]


def first(ply: Path, codecs: Sequence[str]) -> Rows:
    """Single runs."""
    yield ["", "Encode"]
    for codec in codecs:
        with tempfile.TemporaryDirectory(dir=ply.parent) as cache:
            words = "encode", ply, ply.with_name("stream.bin"), "--codec", codec
            yield [codec, f"{run(*words, NUMBA_CACHE_DIR=cache).seconds:.1f} s"]


def hold_to_avx2() -> None:
    """In the processes started from now on."""
    import numpy as np

    found = np.show_config(mode="dicts")["SIMD Extensions"]["found"]
    wide = [name for name in found if name.startswith(("AVX512", "X86_V4"))]
    os.environ["NPY_DISABLE_CPU_FEATURES"] = " ".join(wide)
    os.environ |= {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2"}


def large(
    cloud: Path, ply: Path, codecs: Sequence[str], counts: Sequence[int], floats: bool
) -> Rows:
    """Single runs."""
    yield ["", "Points", "Encode", "Decode", "Both, for each point"]
    for count in counts:
        apart(write_copies, cloud, ply, count, floats)
        for codec in codecs:
            costs = round_trip(ply, codec)
            each = f"{1e6 * sum(cost.seconds for cost in costs) / count:.1f} µs"
            yield [codec, f"{count:,}", *(f"{s:.1f} s, {mb:.0f} MB" for s, mb in costs), each]


def calls(cloud: "pcenhance.PointCloud", codec: str, ply: Path) -> dict[str, float]:
    """The seconds of the API call behind each command, and of writing and reading a file."""
    from pcenhance.report.render import comparison

    seconds = {}

    def timed(name: str, call: Callable[..., Any], *arguments: object, **options: object) -> Any:
        began = time.perf_counter()
        result = call(*arguments, **options)
        seconds[name] = time.perf_counter() - began
        return result

    data = timed("encode", pcenhance.encode, cloud, codec=codec)
    decoded = timed("decode", pcenhance.decode, data)
    timed("info", pcenhance.describe, data)
    timed("eval", pcenhance.evaluate, cloud, decoded, perceptual=True)
    timed("view", comparison, cloud, decoded)
    if len(cloud) <= SMALL:
        timed("upsample", pcenhance.upsample, cloud, 4)
    timed("write", pcenhance.write, ply, decoded, force=True)
    timed("read", pcenhance.read, ply)
    return seconds


def warm_calls(ply: Path, codec: str) -> dict[str, float]:
    cloud, out = pcenhance.read(ply), ply.with_stem("api")
    calls(cloud.take(slice(20_000)), codec, out)
    return calls(cloud, codec, out)


def commands(cloud: Path, ply: Path, codec: str, counts: Sequence[int]) -> Rows:
    """Single runs. Only clouds of up to SMALL points are upsampled."""
    yield ["", "Points", "Process", "API"]
    stream, decoded = ply.with_name("stream.bin"), ply.with_name("decoded.ply")
    for count in counts:
        apart(write_copies, cloud, ply, count)
        api = apart(warm_calls, ply, codec)  # which also compiles
        for words in (
            ["encode", ply, stream, "--codec", codec],
            ["decode", stream, decoded],
            ["info", stream],
            ["eval", ply, decoded],
            ["view", ply, decoded, "--out", ply.with_suffix(".png")],
            *[["upsample", ply]] * (count <= SMALL),
        ):
            seconds, mb = run(*words)
            cost = f"{seconds:.1f} s, {mb:.0f} MB"
            yield [words[0], f"{count:,}", cost, f"{api.pop(words[0]):.3f} s"]
        yield from ([name, f"{count:,}", "", f"{seconds:.3f} s"] for name, seconds in api.items())


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("cloud", type=FILE)
@click.argument("tables", type=click.Choice(TABLES), nargs=-1, required=True)
@click.option("--codec", "codecs", type=click.Choice(OURS), multiple=True, default=OURS)
@click.option("--repeats", type=click.IntRange(1), default=3, help="Of all but large clouds.")
@click.option("--frames", type=click.IntRange(1), default=8, help="In a batch.")
@click.option(
    "--points",
    type=click.IntRange(1),
    multiple=True,
    default=(2_000_000, 20_000_000),
    help="For large and commands.",
)
@click.option("--floats", is_flag=True, help="Give large clouds positions on no grid.")
@click.option("--sparse", "scan", type=FILE, help="A coloured scan, for sparse.")
@click.option("--avx2", is_flag=True, help="Use no wider vectors than AVX2's.")
def main(
    cloud: Path,
    tables: Sequence[str],
    codecs: Sequence[str],
    repeats: int,
    frames: int,
    points: Sequence[int],
    floats: bool,
    scan: Path | None,
    avx2: bool,
) -> None:
    if "sparse" in tables and scan is None:
        raise click.UsageError("the sparse table needs --sparse")
    if avx2:
        hold_to_avx2()
    with tempfile.TemporaryDirectory(prefix="pcenhance-speed-") as folder:
        ply, big = Path(folder, "cloud.ply"), Path(folder, "large.ply")
        apart(write_copies, cloud, ply)
        # Installing a package compiles its Python, so no timed run should have to.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        for codec in codecs:  # nor its loops
            round_trip(ply, codec)
            if floats:
                apart(write_copies, cloud, big, 20_000, floats)
                round_trip(big, codec)
        singles = {codec: partial(round_trip, ply, codec) for codec in codecs}
        batches = {codec: partial(batch_trip, ply, codec, frames) for codec in codecs}
        rows = {
            "single": against_plain(ply, singles, repeats),
            "batch": against_plain(ply, batches, repeats),
            "sparse": sparse(scan or cloud, ply, codecs[0], repeats),
            "rates": rates(ply, codecs[0], repeats),
            "first": first(ply, codecs),
            "large": large(cloud, big, codecs, points, floats),
            "commands": commands(cloud, big, codecs[0], points),
        }
        for name in dict.fromkeys(tables):
            heads = next(rows[name])
            click.echo(f"\n| {' | '.join([name, *heads[1:]])} |\n{'|---' * len(heads)}|")
            for row in rows[name]:
                click.echo(f"| {' | '.join(map(str, row))} |")


if __name__ == "__main__":
    try:
        main()
    except pcenhance.PcenhanceError as error:
        sys.exit(str(error))
