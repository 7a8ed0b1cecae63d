"""What a batch needs of this machine's processes, or of a cluster."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass

from pcenhance.errors import PcenhanceError


class WorkerError(PcenhanceError):
    """A worker or a cluster is missing, lost or unfit."""


@dataclass(frozen=True)
class Workers:
    executor: Executor
    slots: Callable[[], int]
    """How many calls to keep submitted just now. It raises if there is no one left to run them."""
    threads: int
    """For each call."""
    remote: bool
    """Whether files must travel to them and back."""
