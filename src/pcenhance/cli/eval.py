"""`pcenhance eval`."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

import pcenhance
from pcenhance.batch.tools import Tools
from pcenhance.cli import clouds, common

if TYPE_CHECKING:
    from pcenhance.metrics import Quality

_NAMED = 4  # columns in the summary line
_SIEVE = 0.002  # the see-through share above which the summary line gives it


@click.command("eval")
@click.argument("reference", metavar="REF", type=common.FILE)
@click.argument("decoded", metavar="REC", type=common.FILE)
@click.option("--peak", type=float, help="For geometry PSNR.  [default: 2^bits − 1, or the extent]")
@click.option("--stream", type=common.FILE, help="Also show this file's bits per point of REF.")
@click.option("--no-d2", is_flag=True, help="Skip D2, and so estimating normals.")
@click.option("--no-perceptual", is_flag=True, help="Skip PCQM and IW-SSIMp, the slowest measures.")
@click.option("--shape", is_flag=True, help="Add the upsampling measures CD, HD and JSD.")
@click.option("--mesh", type=common.FILE, help="Add those and P2F, the distance to this mesh.")
@common.columns_option
@common.with_tools
@common.with_console
def command(
    reference: Path,
    decoded: Path,
    peak: float | None,
    stream: Path | None,
    no_d2: bool,
    no_perceptual: bool,
    shape: bool,
    mesh: Path | None,
    columns: str | None,
    tools: Tools,
    console: common.Console,
) -> None:
    """Measure the cloud REC against the original REF, by the rules of MPEG's pc_error.

    Either may be a stream. --columns is for REF.
    """
    from pcenhance.threads import available_cores, limited_openmp

    size = None if stream is None else len(common.read_stream(stream))
    if size is None and clouds.is_stream(decoded):
        size = decoded.stat().st_size
    original, result = clouds.read([reference, decoded], tools, columns)
    threads = tools.threads or available_cores()
    with console.progress("measuring") as progress, limited_openmp(threads):
        quality = pcenhance.evaluate(
            original, result, peak=peak, d2=not no_d2, perceptual=not no_perceptual
        )
        progress(0.8)
        shapes = _shape_figures(original, result, mesh) if shape or mesh else {}

    facts = asdict(quality) | shapes
    details = _details(quality)
    details |= {name.upper(): f"{value * 1000:.4f} × 1e-3" for name, value in shapes.items()}
    notes = [f"D1 {quality.d1_psnr:.2f} dB at peak {quality.peak:.10g}"]
    if quality.y_psnr is not None:
        notes.append(f"Y {quality.y_psnr:.2f} dB")
    notes += _warnings(quality)
    if size is not None:
        facts |= {"bytes": size, "bpp": 8 * size / len(original)}
        notes.append(f"{size:,} bytes ({facts['bpp']:.4g} bpp)")
    console.report(f"{decoded}: {', '.join(notes)}", facts, details)


def _details(quality: "Quality") -> dict[str, str]:
    details = {
        "points": f"{quality.reference_points:,} → {quality.decoded_points:,}",
        "peak": f"{quality.peak:.10g}",
        "D1": f"{quality.d1_psnr:.4f} dB",
    }
    if quality.d2_psnr is not None:
        estimated = " (estimated normals)" * quality.normals_estimated
        details["D2"] = f"{quality.d2_psnr:.4f} dB{estimated}"
    details["RMS"] = (
        f"{quality.rms_to_decoded:.4g} from REF, {quality.rms_to_reference:.4g} from REC"
    )
    details["Hausdorff"] = f"{quality.hausdorff:.4g}"
    if quality.see_through is not None:
        details["see-through"] = f"{quality.see_through:.3%} of inner pixels"
    for axis, rms, worst in zip("xyz", quality.axis_rms, quality.axis_worst, strict=True):
        details[f"along {axis}"] = f"RMS {rms:.4g}, worst {worst:.4g}"
    if set(quality.axis_scales) != {1}:
        x, y, _ = quality.axis_scales
        details["units"] = (
            f"the axes are in different units, so x × {x:.6g} and y × {y:.6g} are measured: "
            "all but the three lines above is in z's unit"
        )
    if quality.colour_range not in (None, (0, 255)):
        details["colour"] = "measured on {:.10g} to {:.10g}".format(*quality.colour_range or ())
    if any(quality.colour_strays or ()):
        ours, theirs = quality.colour_strays or (0, 0)
        details["strays"] = f"{ours:,} colours of REF and {theirs:,} of REC are outside its range"
    if quality.y_psnr is not None:
        for name in *"yuv", "yuv":
            details[name.upper()] = f"{getattr(quality, f'{name}_psnr'):.4f} dB"
    if quality.pcqm is not None:
        details["PCQM"] = f"{quality.pcqm:.6f} (0 is perfect)"
        details["IW-SSIMp"] = f"{quality.iw_ssim:.4f} (pcenhance's own approximation; 1 is perfect)"
    return details | _property_details(quality)


def _property_details(quality: "Quality") -> dict[str, str]:
    from pcenhance.roles import normal_names

    details = {}
    if quality.properties:
        details["properties"] = "row for row" if quality.row_for_row else "of the nearest points"
    for name, found in quality.properties.items():
        # Rounded down, so that one wrong value in millions does not read as 100%.
        text = f"{math.floor(found.equal * 1e4) / 100:g}% equal"
        if found.worst and normal_names(name.split(",")):
            text += f", mean {found.mean:.4g}°, RMS {found.rms:.4g}°, worst {found.worst:.4g}°"
        elif found.worst:
            text += f", RMS {found.rms:.4g}, worst {found.worst:.4g}"
        details[f"  {name}"] = text
    for label, names in ("missing", quality.missing), ("added", quality.added):
        if names:
            details[label] = ", ".join(names)
    return details


def _warnings(quality: "Quality") -> list[str]:
    """What no PSNR shows."""

    def listed(names: Sequence[str]) -> str:
        more = f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)
        return " ".join(names[:_NAMED]) + more

    notes = ["axes brought to z's unit"] * (set(quality.axis_scales) != {1})
    if (quality.see_through or 0) > _SIEVE:
        notes.append(f"{quality.see_through:.1%} see-through")
    if changed := [name for name, found in quality.properties.items() if found.worst]:
        notes.append(f"differs in {listed(changed)}")
    return notes + [f"lacks {listed(quality.missing)}"] * bool(quality.missing)


def _shape_figures(
    original: "pcenhance.PointCloud", result: "pcenhance.PointCloud", mesh: Path | None
) -> dict[str, float]:
    from pcenhance.metrics.shape import point_to_face, shape_metrics

    figures = asdict(shape_metrics(original.xyz, result.xyz))
    return figures if mesh is None else figures | {"p2f": point_to_face(result.xyz, mesh)}
