#!/usr/bin/env python3
"""Measure what `pcenhance decode` gains over `tmc3` on plain TMC13 streams of some CLOUDS.

Each is a PLY file with integer positions stored as `float`, and any colours as `uchar`. It is coded
at r01 to r05 under the common test conditions. Gains are in dB.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import click
import numpy as np

import pcenhance
from pcenhance.codecs.tmc13 import flags, locate, plain, process
from pcenhance.codecs.tmc13.survey import survey
from pcenhance.metrics import Reference
from pcenhance.pipeline.settings import RATES

METRICS = {"D1": "d1_psnr", "D2": "d2_psnr", "Y": "y_psnr"}


@click.command(help=__doc__)
@click.argument("clouds", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--streams", type=click.Path(path_type=Path), help="Keep and reuse them here.")
@click.option("--jobs", default=1, type=click.IntRange(1), help="Clouds at once, a core each.")
def main(clouds: tuple[Path, ...], streams: Path | None, jobs: int) -> None:
    heads = [f"{name} {column}" for name in METRICS for column in ("mean", "least")]
    heads = [f"D1 {rate}" for rate in RATES] + heads
    click.echo(f"| Cloud | {' | '.join(heads)} |\n|---|{'---|' * len(heads)}")
    with ProcessPoolExecutor(jobs) as pool:
        results = pool.map(partial(gains, streams=streams), clouds)
        for path, table in zip(clouds, results, strict=True):
            figures = [*table[0], *np.stack([table.mean(axis=1), table.min(axis=1)]).T.ravel()]
            cells = ("" if np.isnan(figure) else f"{figure:.2f}" for figure in figures)
            click.echo(f"| {path.stem} | {' | '.join(cells)} |")


def gains(path: Path, streams: Path | None) -> np.ndarray:
    """(metrics, rates), with NaN for the Y of a cloud without colour."""
    program, toolkit = locate.find(None), pcenhance.Toolkit(threads=1)
    cloud = pcenhance.read(path)
    reference = Reference(cloud)
    table = np.full((len(METRICS), len(RATES)), np.nan)
    for column, (rate, (scale, qp)) in enumerate(RATES.items()):
        options = flags.anchor_geometry(scale, planar=False)
        options += () if cloud.rgb is None else flags.colour(qp)
        data = encoded(program, path, options, streams and streams / f"{path.stem}.{rate}.bin")
        before = reference.evaluate(plain.decode(program, data, survey(data)))
        after = reference.evaluate(pcenhance.decode(data, toolkit=toolkit))
        for row, metric in enumerate(METRICS.values()):
            if getattr(before, metric) is not None:
                table[row, column] = getattr(after, metric) - getattr(before, metric)
    return table


def encoded(program: Path, path: Path, options: flags.Flags, kept: Path | None) -> bytes:
    if kept and kept.exists():
        return kept.read_bytes()
    with process.encode(program, path, options) as run:
        data = run.stream()
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(data)
    return data


if __name__ == "__main__":
    main()
