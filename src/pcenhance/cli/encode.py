"""`pcenhance encode`."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import pcenhance
from pcenhance.cli import common
from pcenhance.pipeline.settings import (
    CODECS,
    DEFAULT_QUALITY,
    ENHANCEMENTS,
    LADDER,
    RATES,
    Settings,
)


def _names(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    return [name.strip() for names in given for name in names.split(",") if name.strip()]


@click.command("encode")
@click.argument("source", metavar="IN", type=common.FILE)
@click.argument("target", metavar="OUT", type=common.FILE)
@click.option(
    "--codec",
    type=click.Choice(CODECS),
    default="auto",
    help="auto is tmc13 if tmc3 is set up for this tool, and otherwise builtin.",
)
@click.option(
    "--quality",
    type=click.IntRange(min(LADDER), max(LADDER)),
    help=f"From smallest to best.  [default: {DEFAULT_QUALITY}]",
)
@click.option("--target-bpp", type=float, metavar="B", help="At most B bits for each input point.")
@click.option("--target-size", metavar="SIZE", help="At most this many bytes, as in 500k or 2M.")
@click.option("--rate", type=click.Choice(list(RATES)), help="A scale and QP from the UGAE paper.")
@click.option("--scale", metavar="S", help="Geometry scale, such as 0.25 or 3/4.  [default: 1/2]")
@click.option("--qp", type=int, help="Colour step, from 4 (finest) to 51.  [default: 28]")
@click.option("--lossless", is_flag=True, help="Keep every point and value exactly.")
@click.option(
    "--enhance",
    type=click.Choice(ENHANCEMENTS),
    default="all",
    help="all, geometry (PoGE and DA-KNN without PoAE), or none.",
)
@click.option("--voxel-size", type=float, help="In the cloud's units.  [default: from its spacing]")
@click.option(
    "--drop", metavar="NAME", multiple=True, callback=_names, help="Leave out a property, or rgb."
)
@click.option(
    "--only", metavar="NAMES", multiple=True, callback=_names, help="Keep only these, as xyz,rgb."
)
@common.force_option
@common.with_toolkit
@common.with_console
def command(
    source: Path,
    target: Path,
    force: bool,
    toolkit: "pcenhance.Toolkit",
    console: common.Console,
    **settings: Any,
) -> None:
    """Compress the cloud IN to the stream OUT."""
    from pcenhance.io import atomic_output, check_output

    began = time.perf_counter()
    settings["only"] = settings["only"] or None
    Settings(**settings)  # a bad setting is refused before a large file is read
    check_output(target, force=force, inputs=[source])
    cloud = pcenhance.read(source)
    with console.progress("encoding") as progress:
        data = pcenhance.encode(cloud, **settings, toolkit=toolkit, progress=progress)
    with atomic_output(target, force=force) as file:
        file.write(data)

    about, seconds = pcenhance.describe(data), time.perf_counter() - began
    bpp = 8 * len(data) / len(cloud)
    notes = [
        f"lossless, {len(cloud):,} points"
        if about.lossless
        else f"lossy, {len(cloud):,} → {about.points:,} points",
        f"{len(data):,} bytes ({bpp:.4g} bpp)",
        f"{about.codec} codec" + " (decoding needs tmc3)" * (about.codec == "tmc13"),
        *common.left_out_note(cloud.left_out),
        f"{seconds:.1f} s",
    ]
    facts = {"input": source, "output": target, "input_points": len(cloud), "bpp": bpp}
    facts |= asdict(about) | {"left_out": dict(cloud.left_out), "seconds": seconds}
    console.report(f"{target}: {', '.join(notes)}", facts)
