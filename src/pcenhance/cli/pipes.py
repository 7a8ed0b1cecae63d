"""`-` as standard input or output."""

import sys

import click

from pcenhance.errors import OutputError

DASH = "-"


def read() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise click.UsageError("nothing is piped to standard input")
    return sys.stdin.buffer.read()


def check_output(*, text: bool) -> None:
    if sys.stdout is None:
        raise OutputError("standard output is closed")
    if sys.stdout.isatty() and not text:
        raise click.UsageError("binary data is not written to a terminal: redirect or pipe it")


def write(data: bytes) -> None:
    rest = memoryview(data)
    while rest:  # with PYTHONUNBUFFERED a write may take only part
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()
