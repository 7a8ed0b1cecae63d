"""Telling a program that loops are being compiled. This module is light: it imports no Numba."""

from collections.abc import Callable

_listeners: list[Callable[[], object]] = []


def when_compiling(listener: Callable[[], object]) -> None:
    """Call `listener` once, before the first loop that is not in the cache is compiled.

    A batch passes it on to its worker processes, so it must be picklable.
    """
    _listeners.append(listener)


def listeners() -> list[Callable[[], object]]:
    """Those that have not been called yet."""
    return list(_listeners)


def announce() -> None:
    while _listeners:
        _listeners.pop()()
