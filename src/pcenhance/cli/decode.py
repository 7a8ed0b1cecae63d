"""`pcenhance decode`."""

import time
from pathlib import Path

import click

import pcenhance
from pcenhance.cli import common


@click.command("decode")
@click.argument("source", metavar="IN", type=common.FILE)
@click.argument("target", metavar="OUT", type=common.FILE)
@common.ascii_option
@common.force_option
@common.with_toolkit
@common.with_console
def command(
    source: Path,
    target: Path,
    ascii: bool,
    force: bool,
    toolkit: "pcenhance.Toolkit",
    console: common.Console,
) -> None:
    """Decompress the stream IN to the cloud OUT, whose extension chooses the format."""
    from pcenhance.io import check_format, check_output

    began = time.perf_counter()
    check_output(target, force=force, inputs=[source])
    check_format(target, ascii=ascii)
    data = common.read_stream(source)
    about = pcenhance.describe(data)
    with console.progress("decoding") as progress:
        cloud = pcenhance.decode(data, toolkit=toolkit, progress=progress)
    pcenhance.write(target, cloud, ascii=ascii, force=force)

    seconds = time.perf_counter() - began
    notes = [f"{len(cloud):,} points", f"{about.codec} codec", f"{seconds:.1f} s"]
    if "las.crs" in cloud.metadata and target.suffix.lower() not in (".las", ".laz"):
        notes.append("without its coordinate system, which only .las and .laz hold")
    facts = {"input": source, "output": target, "points": len(cloud), "codec": about.codec}
    console.report(f"{target}: {', '.join(notes)}", facts | {"seconds": seconds})
