#!/usr/bin/env python3
"""Compare lossless and bounded streams of CLOUDS with LAZ, or with xz where they are not LAS.

LAZ is lazrs on the same points, with no records but those that describe extra bytes. xz is
`xz -6` of the binary rows. Every stream is verified against its source.

\b
sizes    lossless
bounded  --max-error of 5 cm, against LAZ on the cubic lattice with that worst error
orders   lossless, with the rows shuffled, in tiles, and in the levels of an octree as COPC has them
speed    CPU time on one thread, on copies of each cloud side by side
"""

import io
import math
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import laspy
import numpy as np

import pcenhance
import pcenhance.io
from pcenhance.report import archives

BOUND = 0.05
"""Metres. A file that does not state its units is taken to be in metres."""
LAZRS = laspy.LazBackend.Lazrs
Figures = dict[str, float]


def bare(path: Path) -> laspy.LasData:
    las = laspy.read(path)
    las.header.vlrs = [vlr for vlr in las.header.vlrs if vlr.user_id == "LASF_Spec"]
    las.evlrs = None
    las.header.version = max(las.header.version, laspy.header.Version(1, 2))  # or it is not written
    return las


def laz_of(las: laspy.LasData) -> bytes:
    file = io.BytesIO()
    las.write(file, do_compress=True, laz_backend=LAZRS)
    return file.getvalue()


def stream_size(cloud: pcenhance.PointCloud, bound: float | None = None) -> int:
    stream = pcenhance.encode(cloud, lossless=bound is None, max_error=bound)
    pcenhance.verify(stream, cloud)
    return len(stream)


def lossless_share(las: laspy.LasData) -> float:
    laz = laz_of(las)
    return stream_size(pcenhance.io.from_bytes(laz, ".laz")) / len(laz)


def sizes(path: Path) -> Figures:
    cloud = pcenhance.read(path)
    size = stream_size(cloud)
    if "las.file" in cloud.metadata:
        return {"Bits a point": 8 * size / len(cloud), "Of LAZ": size / len(laz_of(bare(path)))}
    return {"Bits a point": 8 * size / len(cloud), "Of xz": size / len(archives.xz(cloud)[0])}


def bounded(path: Path) -> Figures:
    cloud, las = pcenhance.read(path), bare(path)
    bound = BOUND / max(cloud.metres or (1.0,))
    las.change_scaling(scales=[2 * bound / math.sqrt(3)] * 3)
    size = stream_size(cloud, bound)
    return {"Bits a point": 8 * size / len(cloud), "Of LAZ": size / len(laz_of(las))}


def orders(path: Path) -> Figures:
    las = bare(path)
    points, rng = las.points, np.random.default_rng(0)
    unit = las.xyz[:, :2] - las.xyz[:, :2].min(axis=0)
    unit /= np.maximum(unit.max(axis=0), 1e-9) * 1.000001
    levels = np.searchsorted([1 / 64, 1 / 16, 1 / 4], rng.random(len(points)))
    found = {}
    for name, order in {
        "Shuffled": rng.permutation(len(points)),
        "Tiled": np.lexsort((unit * 16).astype(int).T),
        "Octree": np.lexsort([*(unit * 2 ** levels[:, None]).astype(int).T, levels]),
    }.items():
        las.points = points[order]
        found[name] = lossless_share(las)
    return found


def copies(las: laspy.LasData, count: int) -> laspy.LasData:
    """At least `count` points: the file again and again, each time further east and later."""
    own, repeats = las.points.array, math.ceil(count / len(las.points))
    array, copy = np.tile(own, repeats), np.repeat(np.arange(repeats), len(own))
    array["X"] += copy * np.ptp(own["X"])
    if "gps_time" in own.dtype.names:
        array["gps_time"] += copy * np.ceil(np.ptp(own["gps_time"]))
    las.points = laspy.PackedPointRecord(array, las.point_format)
    return las


def cpu_seconds(work: Callable[[], object]) -> float:
    """The least of three runs, with that of any process that they start."""

    def now() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    costs = []
    for _ in range(3):
        start = now()
        work()
        costs.append(now() - start)
    return min(costs)


def speed(path: Path, count: int) -> Figures:
    """Both go from a LAS file to their own, and back to a LAS file."""
    with tempfile.TemporaryDirectory(prefix="pcenhance-rows-") as folder:
        source, packed, back = (Path(folder, name) for name in ("in.las", "packed", "out.las"))
        las = copies(bare(path), count)
        las.write(source)
        toolkit = pcenhance.Toolkit(device="cpu", threads=1)

        def with_laz() -> None:
            packed.write_bytes(laz_of(laspy.read(source)))
            laspy.read(packed, laz_backend=LAZRS).write(back, do_compress=False)

        def with_calls() -> None:
            packed.write_bytes(pcenhance.encode(pcenhance.read(source), toolkit=toolkit))
            cloud = pcenhance.decode(packed.read_bytes(), toolkit=toolkit)
            pcenhance.write(back, cloud, force=True)

        def with_commands() -> None:
            for words in ["encode", source, packed], ["decode", packed, back]:
                options = "--threads", "1", "--force", "--quiet"
                subprocess.run([sys.executable, "-m", "pcenhance", *words, *options], check=True)

        laz, calls, commands = map(cpu_seconds, (with_laz, with_calls, with_commands))
    return {
        "LAZ, µs a point": laz / len(las.points) * 1e6,
        "API, times that": calls / laz,
        "Commands, times that": commands / laz,
    }


def table(results: dict[str, Figures]) -> Iterator[str]:
    heads = list(dict.fromkeys(head for figures in results.values() for head in figures))
    columns = {head: [each[head] for each in results.values() if head in each] for head in heads}
    for name, summary in ("Mean", np.mean), ("Worst", max):
        results = results | {name: {head: summary(column) for head, column in columns.items()}}
    yield f"| | {' | '.join(heads)} |"
    yield "|---" * (len(heads) + 1) + "|"
    for name, figures in results.items():
        cells = (f"{figures[head]:#.3g}" if head in figures else "" for head in heads)
        yield f"| {name} | {' | '.join(cells)} |"


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("measure", type=click.Choice(["sizes", "bounded", "orders", "speed"]))
@click.argument(
    "clouds", type=click.Path(exists=True, dir_okay=False, path_type=Path), nargs=-1, required=True
)
@click.option("--points", type=click.IntRange(1), default=1_000_000, help="For speed.")
def main(measure: str, clouds: list[Path], points: int) -> None:
    measures: dict[str, Callable[[Path], Figures]] = {
        "sizes": sizes,
        "bounded": bounded,
        "orders": orders,
        "speed": lambda path: speed(path, points),
    }
    click.echo("\n".join(table({path.stem: measures[measure](path) for path in clouds})))


if __name__ == "__main__":
    main()
