"""`pcenhance upsample`."""

import time
from pathlib import Path

import click

from pcenhance.cli import common


@click.command("upsample")
@click.argument("source", metavar="IN", type=common.FILE)
@click.argument("target", metavar="[OUT]", type=common.FILE, required=False)
@click.option(
    "--ratio", "-r", default=4.0, show_default=True, help="Above 1, up to 64, whole or not."
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, help="The same seed gives the same points."
)
@click.option("--weights", type=common.FILE, help="A model from `pcenhance train upsample`.")
@common.ascii_option
@common.force_option
@common.device_option
@common.threads_option
@common.with_console
def command(
    source: Path,
    target: Path | None,
    ratio: float,
    seed: int,
    weights: Path | None,
    ascii: bool,
    force: bool,
    device: str,
    threads: int | None,
    console: common.Console,
) -> None:
    """Make the cloud IN denser. OUT defaults to IN's name with the ratio, as in scan_x4.ply."""
    from pcenhance import io
    from pcenhance.upsampling import check_ratio, upsample

    began = time.perf_counter()
    check_ratio(ratio)
    if target is None:
        suffix = source.suffix if source.suffix.lower() in io.WRITABLE else ".ply"
        target = source.parent / f"{source.stem}_x{ratio:g}{suffix}"
    io.check_output(target, force=force, inputs=[source])
    io.check_format(target, ascii=ascii)
    sparse = io.read(source)
    with console.progress("upsampling") as progress:
        dense = upsample(
            sparse,
            ratio,
            seed=seed,
            device=device,
            threads=threads,
            weights=weights,
            progress=progress,
        )
    io.write(target, dense, ascii=ascii, force=force)

    seconds = time.perf_counter() - began
    notes = [f"{len(dense):,} points from {len(sparse):,}", f"{seconds:.1f} s"]
    facts = {"input": source, "output": target, "input_points": len(sparse), "points": len(dense)}
    console.report(
        f"{target}: {', '.join(notes + common.left_out_note(sparse.left_out))}",
        facts | {"ratio": ratio, "seed": seed, "seconds": seconds},
    )
