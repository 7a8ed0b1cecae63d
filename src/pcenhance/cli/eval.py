"""`pcenhance eval`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

import pcenhance
from pcenhance.cli import common

if TYPE_CHECKING:
    from pcenhance.metrics import Quality


@click.command("eval")
@click.argument("reference", metavar="REF", type=common.FILE)
@click.argument("decoded", metavar="REC", type=common.FILE)
@click.option("--peak", type=float, help="For geometry PSNR.  [default: 2^bits − 1, or the extent]")
@click.option("--stream", type=common.FILE, help="Also show this file's bits per point of REF.")
@click.option("--no-d2", is_flag=True, help="Skip D2, and so estimating normals.")
@click.option("--no-perceptual", is_flag=True, help="Skip PCQM and IW-SSIMp, the slowest measures.")
@click.option("--shape", is_flag=True, help="Add the upsampling measures CD, HD and JSD.")
@click.option("--mesh", type=common.FILE, help="Add those and P2F, the distance to this mesh.")
@common.threads_option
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
    threads: int | None,
    console: common.Console,
) -> None:
    """Measure the cloud REC against the original REF, by the rules of MPEG's pc_error."""
    from pcenhance.threads import available_cores, limited_openmp

    size = None if stream is None else len(common.read_stream(stream))
    original, result = pcenhance.read(reference), pcenhance.read(decoded)
    with console.progress("measuring") as progress, limited_openmp(threads or available_cores()):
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
    if quality.y_psnr is not None:
        for name in *"yuv", "yuv":
            details[name.upper()] = f"{getattr(quality, f'{name}_psnr'):.4f} dB"
    if quality.pcqm is not None:
        details["PCQM"] = f"{quality.pcqm:.6f} (0 is perfect)"
        details["IW-SSIMp"] = f"{quality.iw_ssim:.4f} (pcenhance's own approximation; 1 is perfect)"
    return details


def _shape_figures(
    original: "pcenhance.PointCloud", result: "pcenhance.PointCloud", mesh: Path | None
) -> dict[str, float]:
    from pcenhance.metrics.shape import point_to_face, shape_metrics

    figures = asdict(shape_metrics(original.xyz, result.xyz))
    return figures if mesh is None else figures | {"p2f": point_to_face(result.xyz, mesh)}
