"""`pcenhance upsample`."""

from pathlib import Path
from typing import Any

import click

from pcenhance.batch.jobs import Facts, Upsample
from pcenhance.batch.tools import Tools
from pcenhance.cli import common
from pcenhance.cli.files import Files, from_option, to_option, with_files


@click.command("upsample")
@click.option("--ratio", "-r", type=float, help="Above 1, up to 64, whole or not.  [default: 4]")
@click.option(
    "--spacing",
    type=float,
    metavar="D",
    help="In place of a ratio: a point for each D × D of surface, in the cloud's units.",
)
@click.option(
    "--keep-input", is_flag=True, help="Include the input's points, with the property original = 1."
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, help="The same seed gives the same points."
)
@click.option("--weights", type=common.FILE, help="A model from `pcenhance train upsample`.")
@common.columns_option
@from_option
@to_option
@common.ascii_option
@common.device_option
@common.threads_option
@with_files
def command(
    files: Files, weights: Path | None, device: str, threads: int | None, **options: Any
) -> None:
    """Make the cloud IN denser. OUT defaults to IN's name with the ratio, as in scan_x4.ply.

    Either may be - for a pipe. With --out-dir, every path is an input file or folder.
    Both keep the input's format unless --to says otherwise.
    """
    tools = Tools(device=device, threads=threads, weights=(weights,) if weights else ())
    files.process(Upsample(**options, tools=tools), "upsampling", _notes)


def _notes(facts: Facts) -> list[str]:
    strays = [f"strays kept as they are: {facts['strays']:,}"] if facts["strays"] else []
    return [f"{facts['points']:,} points from {facts['input_points']:,}", *strays]
