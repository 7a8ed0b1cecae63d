"""Options and output that the commands share. Heavy modules are imported inside commands."""

import json
import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import click

from pcenhance.batch.ends import Source, read_bytes
from pcenhance.batch.tools import Tools
from pcenhance.cli import pipes
from pcenhance.codecs.tmc13 import locate
from pcenhance.compiling import listeners, when_compiling

Command = Callable[..., None]
FILE = click.Path(path_type=Path, readable=False)

force_option = click.option("--force", "-f", is_flag=True, help="Replace an existing output.")
ascii_option = click.option("--ascii", is_flag=True, help="Write PLY or PCD as text.")
device_option = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    help="Where networks run. auto uses a GPU if there is one.",
)
threads_option = click.option(
    "--threads", type=click.IntRange(1), help="CPU threads.  [default: every core]"
)
tmc3_option = click.option("--tmc3", type=FILE, help="TMC13's program.")
weights_option = click.option(
    "--weights", type=FILE, multiple=True, help="A model from `pcenhance train`. Repeatable."
)


def _names(context: click.Context, option: click.Parameter, given: Sequence[str]) -> Any:
    names = [name.strip() for names in given for name in names.split(",") if name.strip()]
    return names or (() if option.name == "drop" else None)


drop_option = click.option(
    "--drop", metavar="NAME", multiple=True, callback=_names, help="Leave out a property, or rgb."
)
only_option = click.option(
    "--only", metavar="NAMES", multiple=True, callback=_names, help="Keep only these, as xyz,rgb."
)
columns_option = click.option(
    "--columns", metavar="NAMES", help="The layout of a table or a raw .bin, as x,y,z,intensity."
)


@dataclass(frozen=True)
class Console:
    json: bool
    quiet: bool
    to_stderr: bool = False
    """For when standard output carries data."""

    @contextmanager
    def progress(self, label: str) -> Iterator[Callable[[float], None]]:
        """Yields a function that takes the share done. A bar shows only on a terminal."""
        if self.quiet or not sys.stderr.isatty():
            yield lambda done: None
            return
        from tqdm import tqdm

        with tqdm(total=1.0, desc=label, leave=False, bar_format="{l_bar}{bar}| {elapsed}") as bar:
            yield lambda done: bar.update(min(done, 1) - bar.n)

    @contextmanager
    def over_bar(self) -> Iterator[None]:
        """Lines printed inside this do not run into a progress bar."""
        from tqdm import tqdm

        with tqdm.external_write_mode(nolock=True):
            yield

    def report(
        self, summary: str, facts: Mapping[str, Any], details: Mapping[str, str] = {}
    ) -> None:
        """End a command: `facts` as JSON, or a table of `details` and the summary line."""
        if self.json:
            click.echo(json.dumps(_finite(facts), default=str), err=self.to_stderr)
        elif not self.quiet:
            width = max(map(len, details), default=0)
            lines = [f"{name:<{width}}  {value}" for name, value in details.items()]
            click.echo("\n".join(map(_printable, [*lines, summary])), err=self.to_stderr)


def with_console(command: Command) -> Command:
    """Adds `--json` and `--quiet`, which the command gets as `console`."""

    @click.option("--json", is_flag=True, help="Print the result as one line of JSON.")
    @click.option("--quiet", "-q", is_flag=True, help="Print only errors.")
    @wraps(command)
    def wrapped(json: bool, quiet: bool, **options: Any) -> None:
        if not quiet and _say_compiling not in listeners():
            when_compiling(_say_compiling)
        try:
            command(console=Console(json, quiet), **options)
        except BrokenPipeError:  # the reader has had enough, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the last flush
            sys.exit(141)

    return wrapped


def _say_compiling() -> None:
    complain("compiling for this machine, which only a first run does")


def with_tools(command: Command) -> Command:
    """Adds the options of a `Toolkit`, which the command gets, not yet loaded, as `tools`."""

    @device_option
    @threads_option
    @tmc3_option
    @weights_option
    @wraps(command)
    def wrapped(
        device: str, threads: int | None, tmc3: Path | None, weights: list[Path], **options: Any
    ) -> None:
        tools = Tools(device=device, threads=threads, tmc3=tmc3, weights=tuple(weights))
        if getattr(options.get("files"), "scheduler", None) is None:  # workers have their own
            _check_named(tools)
        command(tools=tools, **options)

    return wrapped


def _check_named(tools: Tools) -> None:
    """Refuse a program or a device that is not there, even if this input does not need it."""
    if tools.tmc3 is not None:
        locate.configured(tools.tmc3)
    if tools.device == "cuda":
        _ = tools.toolkit.device


def with_toolkit(command: Command) -> Command:
    """Adds the options of a `Toolkit`, which the command gets as `toolkit`."""

    @with_tools
    @wraps(command)
    def wrapped(tools: Tools, **options: Any) -> None:
        command(toolkit=tools.toolkit, **options)

    return wrapped


def read_stream(path: Path) -> bytes:
    return read_bytes(source_named(str(path)))


def source_named(name: str, piped_suffix: str | None = None) -> Source:
    return pipes.standard_input(piped_suffix or ".ply") if name == pipes.DASH else Path(name)


def complain(message: str) -> None:
    click.echo(_printable(f"pcenhance: {' '.join(message.split())}"), err=True)


def left_out_note(left_out: Mapping[str, int]) -> list[str]:
    counts = [f"{count:,} {name}" for name, count in left_out.items() if count]
    return [f"left out {', '.join(counts)}"] if counts else []


def _finite(value: Any) -> Any:
    """JSON has no infinity, which is the PSNR of a perfect copy; it becomes "inf"."""
    if isinstance(value, Mapping):
        return {name: _finite(item) for name, item in value.items()}
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _printable(line: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
