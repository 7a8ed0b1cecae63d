#!/usr/bin/env python3
"""Write the project's made-up coloured sample cloud."""

from pathlib import Path

import click

import pcenhance
from pcenhance.sample import sample_cloud


@click.command(help=__doc__)
@click.argument("target", type=click.Path(path_type=Path))
@click.option("--size", type=click.IntRange(16, 512), default=256, help="Voxels along a side.")
@click.option("--force", is_flag=True, help="Replace an existing file.")
def main(target: Path, size: int, force: bool) -> None:
    cloud = sample_cloud(size)
    try:
        pcenhance.write(target, cloud, force=force)
    except pcenhance.PcenhanceError as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"{target}: {len(cloud):,} points, {target.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
