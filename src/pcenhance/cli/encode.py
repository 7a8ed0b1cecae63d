"""`pcenhance encode`."""

from typing import Any

import click

from pcenhance.batch.jobs import Encode, Facts
from pcenhance.batch.tools import Tools
from pcenhance.cli import common
from pcenhance.cli.files import Files, from_option, with_files
from pcenhance.pipeline.settings import (
    CODECS,
    DEFAULT_QUALITY,
    ENHANCEMENTS,
    LADDER,
    RATES,
    TARGET_SHARE,
    Settings,
)


def _names(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    return [name.strip() for names in given for name in names.split(",") if name.strip()]


@click.command("encode")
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
@click.option("--qp", type=float, help="Colour step, from 4 (finest) to 51.  [default: 28]")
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
@from_option
@with_files
@common.with_tools
def command(files: Files, tools: Tools, **settings: Any) -> None:
    """Compress the cloud IN to the stream OUT.

    Either may be - for a pipe. With --out-dir, every path is an input file or folder.
    """
    settings["only"] = settings["only"] or None
    files.process(Encode(Settings(**settings), tools=tools), "encoding", _notes)


def _notes(facts: Facts) -> list[str]:
    if facts["lossless"]:
        coding = [f"lossless, {facts['input_points']:,} points"]
    else:
        coding = [f"lossy, {facts['input_points']:,} → {facts['points']:,} points"]
        coding += [f"scale {facts['scale']}" + " refined" * ("refinement" in facts["identities"])]
        coding += [f"QP {facts['qp']}"] * (facts["qp"] is not None)
    size = [f"{facts['total_bytes']:,} bytes ({facts['bpp']:.4g} bpp)"]
    if facts["total_bytes"] < TARGET_SHARE * (facts["target_bytes"] or 0):
        size += [f"the most that can be reached under the target of {facts['target_bytes']:,}"]
    return [
        *coding,
        *size,
        f"{facts['codec']} codec" + " (decoding needs tmc3)" * (facts["codec"] == "tmc13"),
    ]
