"""How many files to work on at once on this machine."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from pcenhance.batch.jobs import Job, Upsample
from pcenhance.threads import available_cores

_TILE_BYTES = 1_700_000_000  # a worker's peak on a full tile of a sparse cloud
_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def share_cores(job: Job, sources: Sequence[Path], jobs: int | None) -> tuple[int, int]:
    """The number of workers, and the threads of each."""
    cores = job.tools.threads or usable_cores()
    workers = min(jobs or cores, len(sources))
    if jobs is None and workers > 1 and _lives_on_gpu(job):
        workers = 1  # each process would need a CUDA context of its own
    if jobs is None and workers > 1:
        workers = max(1, min(workers, free_memory() // _peak_memory(job, sources)))
    return workers, max(1, cores // workers)


def _lives_on_gpu(job: Job) -> bool:
    if job.tools.device == "auto" and isinstance(job, Upsample):
        from pcenhance.nn.gpu import has_cuda

        return has_cuda()
    return job.tools.device == "cuda"


def with_device(job: Job, workers: int) -> Job:
    """With several workers, `auto` is the CPU: they fill its cores, and open no CUDA contexts."""
    if workers > 1 and job.tools.device == "auto" and not _lives_on_gpu(job):
        return replace(job, tools=replace(job.tools, device="cpu"))
    return job


def usable_cores() -> int:
    """A container sees every core of its host, whatever share of them it may use."""
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([available_cores(), *(math.ceil(quota / period) for quota, period in quotas)])


def free_memory() -> int:
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min([psutil.virtual_memory().available, *(limit for (limit,) in limits)])


def _peak_memory(job: Job, sources: Sequence[Path]) -> int:
    sizes = {}
    for source in sources:
        with suppress(OSError):
            if source.is_file():
                sizes[source] = source.stat().st_size
    points = job.points(max(sizes, key=sizes.__getitem__)) if sizes else 0
    return _TILE_BYTES + job.bytes_per_point * points


def _limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for our control group and each above it that sets a limit.

    Version 2 of Linux's control groups has one tree, whose controller is "".
    """
    with suppress(OSError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(group.lstrip("/"))
                for folder in own, *own.parents:
                    with suppress(OSError):
                        files = [_CGROUPS / controller / folder / name for name in names]
                        words = " ".join(file.read_text() for file in files).split()
                        if all(word.isdigit() for word in words):  # not "max" or -1
                            yield [int(word) for word in words]
