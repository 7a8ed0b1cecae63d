"""`pcenhance decode`."""

import click

from pcenhance.batch.jobs import Decode, Facts
from pcenhance.batch.tools import Tools
from pcenhance.cli import common
from pcenhance.cli.files import Files, to_option, with_files


@click.command("decode")
@to_option
@common.ascii_option
@with_files
@common.with_tools
def command(files: Files, tools: Tools, suffix: str | None, ascii: bool) -> None:
    """Decompress the stream IN to the cloud OUT, whose extension chooses the format.

    Either may be - for a pipe. With --out-dir, every path is an input file or folder.
    Both write PLY unless --to says otherwise.
    """
    files.process(Decode(suffix=suffix, ascii=ascii, tools=tools), "decoding", _notes)


def _notes(facts: Facts) -> list[str]:
    notes = [f"{facts['points']:,} points", f"{facts['codec']} codec"]
    if facts["crs_lost"]:
        notes.append("without its coordinate system, which only .las and .laz hold")
    return notes
