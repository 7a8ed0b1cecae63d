"""`pcenhance info`."""

from dataclasses import asdict
from pathlib import Path

import click

import pcenhance
from pcenhance.cli import common


@click.command("info")
@click.argument("source", metavar="STREAM", type=common.FILE)
@common.with_console
def command(source: Path, console: common.Console) -> None:
    """Show a stream's settings, and what each part of it costs."""
    about = pcenhance.describe(common.read_stream(source))
    quality = f"scale {about.scale}" + (f", QP {about.qp}" if about.qp else "")
    needs = ", ".join(f"{name} {value}" for name, value in about.identities.items())
    details = {
        "format": str(about.format_version or "plain G-PCC"),
        "coding": "lossless" if about.lossless else quality,
        "needs": needs or "tmc3",
        "voxel size": " × ".join(f"{size:g}" for size in about.voxel_size),
        "types": f"xyz {about.position_type}"
        + f", rgb {about.colour_type}" * bool(about.colour_type),
        "tiles": str(about.tiles),
    }
    for section, size in about.section_bytes.items():
        details[section] = f"{size:,} bytes"
        if section == "properties":
            details |= {
                f"  {name}": f"{part:,} bytes" for name, part in about.property_bytes.items()
            }
    summary = f"{source}: {about.points:,} points, {about.total_bytes:,} bytes, {about.codec} codec"
    console.report(summary, asdict(about), details)
