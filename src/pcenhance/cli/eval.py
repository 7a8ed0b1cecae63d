"""`pcenhance eval`."""

from dataclasses import asdict
from pathlib import Path

import click

import pcenhance
from pcenhance.cli import common


@click.command("eval")
@click.argument("reference", metavar="REF", type=common.FILE)
@click.argument("decoded", metavar="REC", type=common.FILE)
@click.option("--peak", type=float, help="For geometry PSNR.  [default: 2^bits − 1, or the extent]")
@click.option("--stream", type=common.FILE, help="Also show this file's bits per point of REF.")
@click.option("--shape", is_flag=True, help="Add the upsampling measures CD, HD and JSD.")
@click.option("--mesh", type=common.FILE, help="Add those and P2F, the distance to this mesh.")
@common.threads_option
@common.with_console
def command(
    reference: Path,
    decoded: Path,
    peak: float | None,
    stream: Path | None,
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
        quality = pcenhance.evaluate(original, result, peak=peak)
        progress(0.8)
        shapes = _shape_figures(original, result, mesh) if shape or mesh else {}

    estimated = " (estimated normals)" * quality.normals_estimated
    details = {
        "points": f"{quality.reference_points:,} → {quality.decoded_points:,}",
        "D1": f"{quality.d1_psnr:.4f} dB",
        "D2": f"{quality.d2_psnr:.4f} dB{estimated}",
        "RMS": f"{quality.rms_to_decoded:.4g} from REF, {quality.rms_to_reference:.4g} from REC",
        "Hausdorff": f"{quality.hausdorff:.4g}",
    }
    facts = asdict(quality) | shapes
    notes = [f"D1 {quality.d1_psnr:.2f} dB at peak {quality.peak:g}"]
    if quality.y_psnr is not None:
        details |= {name.upper(): f"{facts[f'{name}_psnr']:.4f} dB" for name in (*"yuv", "yuv")}
        notes.append(f"Y {quality.y_psnr:.2f} dB")
    details |= {name.upper(): f"{value * 1000:.4f} × 1e-3" for name, value in shapes.items()}
    if size is not None:
        facts |= {"bytes": size, "bpp": 8 * size / len(original)}
        notes.append(f"{size:,} bytes ({facts['bpp']:.4g} bpp)")
    console.report(f"{decoded}: {', '.join(notes)}", facts, details)


def _shape_figures(
    original: "pcenhance.PointCloud", result: "pcenhance.PointCloud", mesh: Path | None
) -> dict[str, float]:
    from pcenhance.metrics.shape import point_to_face, shape_metrics

    figures = asdict(shape_metrics(original.xyz, result.xyz))
    return figures if mesh is None else figures | {"p2f": point_to_face(result.xyz, mesh)}
