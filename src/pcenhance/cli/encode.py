"""`pcenhance encode`."""

from collections.abc import Sequence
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
    NO_LARGER,
    ORDERS,
    RATES,
    TARGET_SHARE,
    Settings,
)

_MOST = 0.5  # of a stream, for a column to be named


def _steps(context: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    pairs = [pair.rpartition("=") for pairs in given for pair in pairs.split(",")]
    if not all(name.strip() for name, _, _ in pairs):
        raise click.BadParameter("give NAME=STEP, as in intensity=4 or gps_time=0.001")
    return {name.strip(): step for name, _, step in pairs}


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
    help=f"From smallest to best.  [default: {DEFAULT_QUALITY} for a picture]",
)
@click.option("--target-bpp", type=float, metavar="B", help="At most B bits for each input point.")
@click.option("--target-size", metavar="SIZE", help="At most this many bytes, as in 500k or 2M.")
@click.option("--rate", type=click.Choice(list(RATES)), help="A scale and QP from the UGAE paper.")
@click.option("--scale", metavar="S", help="Geometry scale, such as 0.25 or 3/4.  [default: 1/2]")
@click.option("--qp", type=float, help="Colour step, from 4 (finest) to 51.  [default: 28]")
@click.option("--lossless", is_flag=True, help="Keep every point and value exactly.")
@click.option(
    "--max-error", metavar="D", help="Keep every point within D, in the cloud's units or as 5mm."
)
@click.option(
    "--precision",
    metavar="NAME=STEP",
    multiple=True,
    callback=_steps,
    help="Round a column to this step. Repeatable.",
)
@click.option(
    "--order",
    type=click.Choice(ORDERS),
    help="Of a lossless stream's points.  [default: keep, except in a plain voxel cloud]",
)
@click.option(
    "--enhance",
    type=click.Choice(ENHANCEMENTS),
    default="all",
    help="all, geometry (PoGE and DA-KNN without PoAE), or none.",
)
@click.option("--voxel-size", type=float, help="In the cloud's units.  [default: from its spacing]")
@common.drop_option
@common.only_option
@common.columns_option
@from_option
@with_files
@common.with_tools
def command(files: Files, tools: Tools, columns: str | None, **settings: Any) -> None:
    """Compress the cloud IN to the stream OUT.

    With no options, a picture (positions with colour, alpha or normals) is lossy, and a measurement
    (LAS, LAZ, a sweep, a table, or any other property) is lossless.

    Either may be - for a pipe. With --out-dir, every path is an input file or folder.
    """
    files.process(Encode(Settings(**settings), columns, tools=tools), "encoding", _notes)


def _notes(facts: Facts) -> list[str]:
    size = [f"{facts['total_bytes']:,} bytes ({facts['bpp']:.4g} bpp)"]
    if facts["total_bytes"] < TARGET_SHARE * (facts["target_bytes"] or 0):
        size += [f"the most that can be reached under the target of {facts['target_bytes']:,}"]
    for name, spent in facts["property_bytes"].items():
        if spent > _MOST * facts["total_bytes"]:
            size += [f"{spent / facts['total_bytes']:.0%} of it {name}"]
    codec = f"{facts['codec']} codec" + " (decoding needs tmc3)" * (facts["codec"] == "tmc13")
    return [*_coding(facts), *size, codec, *_reason(facts)]


def _coding(facts: Facts) -> list[str]:
    count = f"{facts['input_points']:,}"
    if facts["lossless"]:
        return [f"lossless, {count} points" + " in another order" * (facts["fidelity"] != "exact")]
    if facts["fidelity"] == "rounded":
        notes = [f"lossy, all {count} points in order"]
    else:
        notes = [f"lossy, {count} → {facts['points']:,} points"]
        notes += [f"scale {facts['scale']}" + " refined" * ("refinement" in facts["identities"])]
        notes += [f"QP {facts['qp']}"] * (facts["qp"] is not None)
    unit = " m" * facts["max_error_in_metres"]
    notes.append(f"distance RMS {facts['rms']:.3g}{unit} and worst {facts['worst']:.3g}{unit}")
    if rounded := [name for name in facts["precisions"] if name not in ("x", "y", "z")]:
        more = f" and {len(rounded) - 4} more" * (len(rounded) > 4)
        notes.append(f"rounded {' '.join(rounded[:4])}{more}")
    return notes


def _reason(facts: Facts) -> list[str]:
    if (reason := facts["reason"]) is None:
        return []
    if not facts["lossless"]:
        return [f"lossy as {reason} (--lossless keeps every value)"]
    hint = " (--max-error or --quality makes it lossy)" * (reason != NO_LARGER)
    return [f"lossless as {reason}{hint}"]
