"""How many files to work on at once on this machine."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pcenhance.batch.jobs import Job
from pcenhance.machine import free_memory, usable_cores

_TILE_BYTES = 1_700_000_000  # a worker's peak on a full tile of a sparse cloud


def share_cores(job: Job, sources: Sequence[Path], jobs: int | None) -> tuple[int, int]:
    """The number of workers, and the threads of each."""
    cores = job.tools.threads or usable_cores()
    workers = min(jobs or cores, len(sources))
    if jobs is None and workers > 1 and job.tools.device == "cuda":
        workers = 1  # each process would need a CUDA context of its own
    if jobs is None and workers > 1:
        workers = max(1, min(workers, free_memory() // _TILE_BYTES))
    return workers, max(1, cores // workers)


def with_device(job: Job, workers: int) -> Job:
    """With several workers, `auto` is the CPU: they fill its cores, and open no CUDA contexts."""
    if workers > 1 and job.tools.device == "auto":
        return replace(job, tools=replace(job.tools, device="cpu"))
    return job
