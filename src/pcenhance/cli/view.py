"""`pcenhance view`."""

from pathlib import Path
from typing import Any

import click

from pcenhance.batch.tools import Tools
from pcenhance.cli import clouds, common
from pcenhance.errors import OutputError


@click.command("view")
@click.argument("first", metavar="A", type=common.FILE)
@click.argument("second", metavar="[B]", type=common.FILE, required=False)
@click.option("--out", "-o", type=common.FILE, required=True, help="The PNG file to write.")
@click.option("--size", default=800, show_default=True, help="A panel's longer side, in pixels.")
@click.option(
    "--up",
    type=click.Choice(["x", "y", "z", "-x", "-y", "-z"]),
    help="The upward axis.  [default: z for land and rooms, else y]",
)
@click.option("--azimuth", type=float, help="Degrees round the cloud from its front.")
@click.option("--elevation", type=float, help="Degrees above the horizon.")
@click.option("--zoom", default=1.0, help="Magnify by this factor.")
@click.option(
    "--focus",
    type=(float, float),
    default=(0.5, 0.5),
    metavar="X Y",
    help="Where to zoom: 0 0 is top left, 1 1 bottom right.",
)
@common.force_option
@common.columns_option
@common.with_tools
@common.with_console
def command(
    first: Path,
    second: Path | None,
    out: Path,
    force: bool,
    columns: str | None,
    tools: Tools,
    console: common.Console,
    **camera: Any,
) -> None:
    """Draw the cloud A, or A and B side by side with a map of the distance between them.

    Either may be a stream. --columns is for A.
    """
    from pcenhance.io import atomic_output, check_output
    from pcenhance.report.render import View, comparison
    from pcenhance.threads import available_cores, limited_openmp

    sources = [first] if second is None else [first, second]
    view = View(**camera)
    check_output(out, force=force, inputs=sources)
    if out.suffix.lower() != ".png":
        raise OutputError(f"cannot write {out}: its extension is not .png")
    reference, *others = clouds.read(sources, tools, columns)
    labels = first.name, sources[-1].name
    if labels[0] == labels[1]:
        labels = str(first), str(second)
    with limited_openmp(tools.threads or available_cores()):
        picture = comparison(reference, next(iter(others), None), view, labels=labels)
    with atomic_output(out, force=force) as file:
        picture.save(file, "PNG")
    facts = {"inputs": sources, "output": out, "width": picture.width, "height": picture.height}
    console.report(f"{out}: {picture.width} × {picture.height} pixels", facts)
