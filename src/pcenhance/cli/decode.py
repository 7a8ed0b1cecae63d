"""`pcenhance decode`."""

from typing import Any

import click

from pcenhance.batch.jobs import Decode, Facts
from pcenhance.cli import common
from pcenhance.cli.files import Files, to_option, with_files


def _box(context: click.Context, option: click.Parameter, given: str | None) -> list[float] | None:
    if given is None:
        return None
    try:
        x0, y0, z0, x1, y1, z1 = map(float, given.split(","))
    except ValueError:
        raise click.BadParameter("give six numbers with commas: X0,Y0,Z0,X1,Y1,Z1") from None
    return [x0, y0, z0, x1, y1, z1]


@click.command("decode")
@click.option(
    "--box", metavar="X0,Y0,Z0,X1,Y1,Z1", callback=_box, help="Only the points in this box."
)
@common.only_option
@click.option(
    "--preview", type=click.IntRange(1), metavar="N", help="About N points from all over, quickly."
)
@click.option("--salvage", is_flag=True, help="Write the sound chunks of a damaged stream.")
@to_option
@common.ascii_option
@with_files
@common.with_tools
def command(files: Files, **options: Any) -> None:
    """Decompress the stream IN to the cloud OUT, whose extension chooses the format.

    Either may be - for a pipe. With --out-dir, every path is an input file or folder.
    Both write PLY unless --to says otherwise.
    """
    files.process(Decode(**options), "decoding", _notes, _warnings)


def _notes(facts: Facts) -> list[str]:
    notes = [f"{facts['points']:,} points", f"{facts['codec']} codec"]
    return notes + ["salvaged from a damaged stream"] * bool(facts["lost"])


def _warnings(facts: Facts) -> list[str]:
    lines = []
    for loss in facts["lost"]:
        what = "" if loss["chunk"] is None else f"lost chunk {loss['chunk']}"
        if loss["bounds"]:
            box = ",".join(f"{value:.12g}" for corner in loss["bounds"] for value in corner)
            what += f", with {loss['points']:,} points in the box {box}"
        lines.append(what or loss["cause"])
    return lines
