"""What `encode`, `decode` and `upsample` share: one file, a pipe, or a batch."""

import logging
import time
import warnings
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass, fields, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pcenhance import io
from pcenhance.batch.ends import File, Source, Target
from pcenhance.batch.jobs import Facts, Job, Upsample
from pcenhance.batch.plan import plan
from pcenhance.cli import common, pipes
from pcenhance.errors import OutputError, PcenhanceError

if TYPE_CHECKING:
    from pcenhance.batch.run import Outcome

Notes = Callable[[Facts], list[str]]
"""The parts of a file's summary line."""
Warn = Callable[[object, Facts], None]
_BATCH_HINT = "for several inputs, give --out-dir DIR"


def _format_option(flag: str, name: str, suffixes: Collection[str], help: str) -> Any:
    return click.option(
        flag,
        name,
        type=click.Choice(sorted(suffix[1:] for suffix in suffixes), case_sensitive=False),
        callback=lambda context, option, given: given and f".{given}",
        help=help,
    )


from_option = _format_option(
    "--from", "piped_suffix", io.READABLE, "The format of standard input.  [default: ply]"
)
to_option = _format_option(
    "--to", "suffix", io.WRITABLE, "The format for --out-dir or standard output."
)


@dataclass(frozen=True)
class Files:
    paths: tuple[str, ...]
    out_dir: Path | None
    force: bool
    skip_existing: bool
    jobs: int | None
    scheduler: str | None
    piped_suffix: str | None
    console: common.Console

    def process(self, job: Job, label: str, notes: Notes, alerts: Notes = lambda _: []) -> None:
        """`alerts` go to standard error, even under --quiet."""
        if self.piped_suffix and self.paths[0] != pipes.DASH:
            raise click.UsageError("--from is for standard input: a file's extension is its format")

        def warn(name: object, facts: Facts) -> None:
            for line in alerts(facts):
                common.complain(f"{name}: {line}")

        if self.out_dir is None:
            self._single(job, label, notes, warn)
        else:
            self._batch(job, self.out_dir, label, notes, warn)

    def _single(self, job: Job, label: str, notes: Notes, warn: Warn) -> None:
        first, second = self._in_and_out(job)
        source = common.source_named(first, self.piped_suffix)
        target = self._target(job, source, second)
        with self.console.progress(label) as progress:
            facts = job.run(source, target, progress).facts
        warn(source, facts)
        replace(self.console, to_stderr=second == pipes.DASH).report(
            _line(second, notes, facts), {"input": first, "output": second, **facts}
        )

    def _in_and_out(self, job: Job) -> tuple[str, str]:
        if self.skip_existing or self.jobs or self.scheduler is not None:
            raise click.UsageError("--jobs, --scheduler and --skip-existing need --out-dir DIR")
        first = self.paths[0]
        if first != pipes.DASH and Path(first).is_dir():
            raise click.UsageError(f"{first} is a folder: give --out-dir DIR")
        if len(self.paths) > 2:
            raise click.UsageError(f"there is more than IN and OUT: {_BATCH_HINT}")
        if len(self.paths) == 2:
            return first, self.paths[1]
        if not isinstance(job, Upsample) or first == pipes.DASH:
            raise click.UsageError("give OUT, or --out-dir DIR")
        return first, str(Path(first).parent / job.output_name(Path(first)))

    def _target(self, job: Job, source: Source, name: str) -> Target:
        asked = getattr(job, "suffix", None)
        if name == pipes.DASH:
            suffix = Path(job.output_name(Path(f"in{source.suffix}"))).suffix
            pipes.check_output(text=io.is_text(suffix, ascii=getattr(job, "ascii", False)))
            return pipes.StandardOutput(suffix)
        target = File(Path(name), self.force)
        if asked and asked != target.suffix.lower():
            raise click.UsageError(f"--to {asked[1:]} contradicts the extension of {name}")
        # A wildcard cannot have made a pair that has `-` in it, or a name that we chose.
        pair = len(self.paths) == 2 and source != target.path
        if pair and isinstance(source, Path) and job.would_lose(source, target.path):
            raise OutputError(
                f"{name} looks like a second input, so it is not written even with --force: "
                f"choose another OUT or, {_BATCH_HINT}"
            )
        job.check(source, target)
        return target

    def _batch(self, job: Job, folder: Path, label: str, notes: Notes, warn: Warn) -> None:
        from pcenhance.batch.run import run

        if pipes.DASH in (*self.paths, str(folder)):
            raise click.UsageError("a batch needs files and a folder, not -")
        if self.force and self.skip_existing:
            raise click.UsageError("give only one of --force and --skip-existing")
        if self.scheduler is not None:  # Dask logs tracebacks of what we report in a line
            logging.disable()
            warnings.filterwarnings("ignore", module="distributed")
        began, console = time.perf_counter(), self.console
        work = plan(job, self.paths, folder, force=self.force, skip_existing=self.skip_existing)
        if work.ignored and not console.quiet:
            names = ", ".join(path.name for path in work.ignored[:3])
            more = f" and {len(work.ignored) - 3:,} more" * (len(work.ignored) > 3)
            common.complain(f"ignoring what are not {job.takes}: {names}{more}")

        counts = Counter({"done": 0, "skipped": 0, "failed": 0})
        outcomes = run(work, jobs=self.jobs, scheduler=self.scheduler)
        with closing(outcomes), console.progress(label) as progress:
            for each in outcomes:
                counts[each.status] += 1
                with console.over_bar():
                    if each.status == "done":
                        warn(each.source, each.facts)
                    _report(each, notes, console)
                progress(counts.total() / len(work.tasks))
        tally = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
        summary = f"{folder}: {tally}, {time.perf_counter() - began:.1f} s"
        if counts["failed"]:
            raise PcenhanceError(summary)
        if not console.json:
            console.report(summary, {})


def _report(outcome: "Outcome", notes: Notes, console: common.Console) -> None:
    source, target, error = outcome.source, outcome.target, outcome.error
    if error:
        common.complain(error if f" {source}:" in error else f"{source}: {error}")
    if console.json:
        facts = {"input": source, "output": target, "status": outcome.status}
        console.report("", {**facts, **({"error": error} if error else outcome.facts)})
    elif outcome.status == "done":
        console.report(_line(target, notes, outcome.facts), {})


def _line(target: Path | str, notes: Notes, facts: Facts) -> str:
    left_out = common.left_out_note(facts.get("left_out", {}))
    name = "standard output" if target == pipes.DASH else target
    parts = [*notes(facts), *facts.get("notes", ()), *left_out]
    return f"{name}: {', '.join(parts)}, {facts['seconds']:.1f} s"


def with_files(command: common.Command) -> common.Command:
    """Adds the inputs and outputs, `--json` and `--quiet`, which the command gets as `files`."""

    # Text and not Path, which would make a file called ./- into standard input.
    @click.argument(
        "paths", nargs=-1, required=True, metavar="IN [OUT]", type=click.Path(readable=False)
    )
    @click.option(
        "--out-dir",
        type=click.Path(path_type=Path, file_okay=False, readable=False),
        help="Take every IN as an input file or folder, and write into this folder.",
    )
    @click.option(
        "--jobs",
        "-j",
        type=click.IntRange(1),
        help="Files at once.  [default: one a core, if memory allows]",
    )
    @click.option("--skip-existing", is_flag=True, help="Resume: keep the outputs already there.")
    @click.option("--scheduler", metavar="ADDRESS", help="Run the batch on this Dask cluster.")
    @common.force_option
    @common.with_console
    @wraps(command)
    def wrapped(**options: Any) -> None:
        own = {field.name: options.pop(field.name, None) for field in fields(Files)}
        command(files=Files(**own), **options)

    return wrapped
