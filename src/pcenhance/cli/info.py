"""`pcenhance info`."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

import pcenhance
from pcenhance.batch.ends import on_disk
from pcenhance.cli import common

if TYPE_CHECKING:
    from pcenhance.pipeline.describing import Description


@click.command("info")
@click.argument("source", metavar="STREAM", type=click.Path(readable=False))
@common.with_console
def command(source: str, console: common.Console) -> None:
    """Show a stream's settings and bounds, and what each part of it costs."""
    with on_disk(common.source_named(source)) as path, pcenhance.open(path) as stream:
        about = stream.describe()
    needs = ", ".join(f"{name} {value}" for name, value in about.identities.items())
    details = {
        "format": str(about.format_version or "plain G-PCC"),
        "coding": _coding(about),
        "needs": needs or "tmc3" * (about.codec == "g-pcc") or "no model",
        "types": f"xyz {about.position_type}"
        + f", rgb {about.colour_type}" * bool(about.colour_type),
    }
    if not about.lossless and about.fidelity == "resampled":
        details["voxel size"] = " × ".join(f"{size:g}" for size in about.voxel_size)
    if about.bounds:
        details["bounds"] = ",".join(f"{value:.12g}" for corner in about.bounds for value in corner)
    details["chunks"] = f"{about.chunks:,}" + f" ({', '.join(about.tools)})" * bool(about.tools)
    columns = {"geometry": "xyz", "colour": "rgb"}
    for section, size in about.section_bytes.items():
        details[section] = _cost(size, about.column_bits.get(columns.get(section, "")))
        if section == "properties":
            for name, part in about.property_bytes.items():
                details[f"  {name}"] = _cost(part, about.column_bits[name])
    summary = f"{source}: {about.points:,} points, {about.total_bytes:,} bytes, {about.codec} codec"
    console.report(summary, asdict(about), details)


def _coding(about: "Description") -> str:
    if about.lossless:
        return "lossless" + ", in another order" * (about.fidelity == "unordered")
    parts = []
    if about.fidelity == "resampled":
        parts.append(f"scale {about.scale}" + (f", QP {about.qp}" if about.qp else ""))
    if about.max_error is not None:
        parts.append(f"error at most {about.max_error:.3g}" + " m" * about.max_error_in_metres)
    parts += [f"{name} in steps of {step:g}" for name, step in about.precisions.items()]
    return ", ".join(parts)


def _cost(size: int, bits: float | None) -> str:
    return f"{size:,} bytes" + ("" if bits is None else f", {bits:.3f} bits a point")
