"""`pcenhance bench`."""

import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import click

import pcenhance
from pcenhance.cli import common
from pcenhance.errors import InputError, OutputError, PcenhanceError
from pcenhance.report.plan import DEFAULT_SWEEPS, METHODS, OUTPUTS, PARTS, SWEEPS, Selection


def _names_option(flag: str, name: str, choices: Collection[str], default: Collection[str]) -> Any:
    def parse(context: click.Context, option: click.Parameter, given: Sequence[str]) -> list[str]:
        names = (name.strip() for names in given for name in names.split(","))
        return [click.Choice(list(choices)).convert(name, option, context) for name in names]

    return click.option(
        flag,
        name,
        metavar="NAMES",
        multiple=True,
        default=[",".join(default)],
        show_default=True,
        callback=parse,
        help=f"Some of {', '.join(choices)}.",
    )


@click.command("bench")
@click.argument("clouds", nargs=-1, required=True, type=common.FILE)
@click.option("--out", required=True, metavar="DIR", type=common.FILE, help="Keeps the results.")
@_names_option("--sweep", "sweeps", SWEEPS, DEFAULT_SWEEPS)
@_names_option("--codec", "methods", METHODS, METHODS)
@click.option("--only", type=click.Choice(PARTS), help="Only encodes without, or with, colour.")
@click.option(
    "--curve",
    "own",
    metavar="CSV",
    multiple=True,
    type=common.FILE,
    help="Add your own curves: bytes or bpp, with d1_psnr, y_psnr and so on.",
)
@click.option("--perceptual", is_flag=True, help="Add PCQM and IW-SSIMp, which are slow.")
@common.force_option
@common.with_toolkit
@common.with_console
def command(
    clouds: Sequence[Path],
    out: Path,
    sweeps: list[str],
    methods: list[str],
    only: str | None,
    own: Sequence[Path],
    perceptual: bool,
    force: bool,
    toolkit: "pcenhance.Toolkit",
    console: common.Console,
) -> None:
    """Compare the codecs with TMC13, Draco, LAZ and xz on CLOUDS: files or folders.

    Writes results.csv, results.json and report.html in DIR. Run it again to resume or to add.
    """
    from pcenhance.report import given
    from pcenhance.report.bench import Bench

    if only == "geometry" and perceptual:
        raise InputError("--perceptual needs colour, which --only geometry leaves out")
    began = time.perf_counter()
    added = {path.resolve() for path in own}
    if added & {(out / name).resolve() for name in OUTPUTS}:
        raise OutputError("a --curve is also an output: copy it, or give another --out")
    sources = [source for source in _files(clouds, out) if source.resolve() not in added]
    tables = {path: given.read(path, sources) for path in own}
    bench = Bench(out, toolkit, force=force)
    for path, table in tables.items():
        bench.add(path, table)
    skipped = {method: why for method, why in bench.unavailable.items() if method in methods}
    if skipped.keys() == set(methods):
        raise InputError(f"there is nothing to run: {'; '.join(set(skipped.values()))}")
    if not console.quiet:
        for method, why in skipped.items():
            common.complain(f"skipping {METHODS[method]}: {why}")

    selection, failures = Selection(sweeps, methods, [only] if only else PARTS), {}
    for place, source in enumerate(sources, 1):
        try:
            with console.progress(f"cloud {place} of {len(sources)}") as progress:
                curves = bench.measure(source, selection, perceptual=perceptual, progress=progress)
            if not (curves or console.quiet):
                common.complain(f"skipping {source}: the options leave it no curve")
        except OutputError:
            raise
        except PcenhanceError as error:
            failures[str(source)] = str(error)
            common.complain(str(error))
    results = bench.write()

    seconds = time.perf_counter() - began
    curves = sum(len(cloud.curves) for cloud in results.clouds)
    facts: dict[str, Any] = {
        "outputs": [out / name for name in OUTPUTS],
        "clouds": len(results.clouds),
    }
    facts |= {"curves": curves, "measured": bench.measured, "skipped": skipped, "failed": failures}
    console.report(
        f"{out / OUTPUTS[-1]}: {curves:,} curves of {len(results.clouds):,} clouds, "
        f"{bench.measured:,} new points, {seconds:.1f} s",
        facts | {"seconds": seconds},
    )
    if failures:
        raise PcenhanceError(f"{len(failures):,} of {len(sources):,} clouds failed")


def _files(clouds: Sequence[Path], out: Path) -> list[Path]:
    """Each file once, and the clouds directly inside each folder."""
    from pcenhance.batch.recognise import seems_cloud

    outputs, files = {(out / name).resolve() for name in OUTPUTS}, []
    for path in clouds:
        if path.is_dir():
            entries = (entry for entry in sorted(path.iterdir()) if not entry.name.startswith("."))
            found = [e for e in entries if e.resolve() not in outputs and e.is_file()]
            if not (found := list(filter(seems_cloud, found))):
                raise InputError(f"there are no clouds directly inside {path}")
            files += found
        elif path.resolve() in outputs:
            raise OutputError(f"{path} is also an output: give another --out")
        else:
            files.append(path)
    return list(dict.fromkeys(files))
