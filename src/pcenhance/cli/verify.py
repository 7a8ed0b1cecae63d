"""`pcenhance verify`."""

from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

import click

import pcenhance
from pcenhance.batch.ends import on_disk
from pcenhance.cli import common, pipes
from pcenhance.cli.files import from_option

_KEPT = {
    "exact": "reproduces {source} exactly",
    "unordered": "reproduces every point of {source}, in another order",
    "rounded": "keeps every point of {source} within its stated errors",
    "resampled": "is a lossy copy of {source}, within its stated distance",
}


@click.command("verify")
@click.argument("stream", type=click.Path(readable=False))
@click.argument("source", type=click.Path(readable=False), required=False)
@common.drop_option
@common.only_option
@common.columns_option
@from_option
@common.with_toolkit
@common.with_console
def command(
    stream: str, source: str | None, piped_suffix: str | None, console: common.Console, **how: Any
) -> None:
    """Decode STREAM without writing it, and check it against the SOURCE that it was made from.

    The status is 0 only if a lossless stream reproduces SOURCE, or a lossy one keeps its promise.
    Give --drop, --only and --columns as they were given to encode.
    """
    if source is None and (how["drop"] or how["only"] or how["columns"]):
        raise click.UsageError("--drop, --only and --columns are for reading SOURCE")
    if stream == source == pipes.DASH or (piped_suffix and source != pipes.DASH):
        raise click.UsageError("only one input can be piped, and --from is for a piped SOURCE")
    with ExitStack() as stack, console.progress("verifying") as progress:
        coded = stack.enter_context(on_disk(common.source_named(stream)))
        original = source and stack.enter_context(
            on_disk(common.source_named(source, piped_suffix))
        )
        verdict = pcenhance.verify(coded, original, progress=progress, **how)
    notes = [f"{verdict.points:,} points"]
    notes.append(_KEPT[verdict.fidelity].format(source=source) if verdict.compared else "sound")
    notes += [] if verdict.worst is None else [f"worst distance {verdict.worst:.3g}"]
    facts = {"input": stream, "source": source, "ok": True} | asdict(verdict)
    console.report(f"{stream}: {', '.join(notes)}", facts)
