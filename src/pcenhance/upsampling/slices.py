"""How work on many rows is handed out. `workers.in_slices` shares it among threads."""

from collections.abc import Callable
from typing import Any

Job = Callable[[slice], tuple[Any, ...]]
Over = Callable[[int, Job], tuple[Any, ...]]
"""`over(count, job)` joins the arrays or tensors that `job` returns for slices of `count` rows."""


def at_once(count: int, job: Job) -> tuple[Any, ...]:
    return job(slice(0, count))
