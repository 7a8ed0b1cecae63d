"""Telling a caller how far a job has come."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Told the share of the work done, from 0 to 1."""


def unwatched(done: float) -> None:
    pass


def part_of(progress: Progress, index: int, parts: int) -> Progress:
    """The progress of one of several equal parts."""
    return lambda done: progress((index + done) / parts)


def rising(progress: Progress) -> Progress:
    """For a job that may start again."""
    most = 0.0

    def told(done: float) -> None:
        nonlocal most
        progress(most := max(most, done))

    return told
