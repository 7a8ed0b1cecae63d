"""`-` as standard input or output."""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

import click

from pcenhance.batch.ends import Made, Piped
from pcenhance.errors import OutputError

DASH = "-"
_BLOCK = 1 << 20


def standard_input(suffix: str) -> Piped:
    """Nothing is read yet, so that a refusal consumes nothing."""
    if sys.stdin is None or sys.stdin.isatty():
        raise click.UsageError("nothing is piped to standard input")
    return Piped("standard input", suffix, sys.stdin.buffer)


def check_output(*, text: bool) -> None:
    if sys.stdout is None:
        raise OutputError("standard output is closed")
    if sys.stdout.isatty() and not text:
        raise click.UsageError("binary data is not written to a terminal: redirect or pipe it")


@dataclass(frozen=True)
class StandardOutput:
    """It gets nothing unless all goes well."""

    suffix: str
    name: str = "standard output"

    def fill(self, write: Callable[[BinaryIO], Made]) -> tuple[Made, None]:
        with tempfile.TemporaryFile(prefix="pcenhance-") as file:
            made = write(file)
            file.seek(0)
            while rest := memoryview(file.read(_BLOCK)):
                while rest:  # with PYTHONUNBUFFERED a write may take only part
                    rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()
        return made, None
